//! Branches, barriers and semaphores.

use npuscope_neuron::isa::*;
use npuscope_neuron::neff::NeffWriter;
use npuscope_neuron::{Engine, Generation};
use npuscope_simulator::{Fault, Options, Shuffled};
use npuscope_tensor::Dtype;

use crate::support::*;

/// A model with one output of two words, whose id is 1.
fn model() -> NeffWriter {
    let mut writer = NeffWriter::new("test", Generation::Cayman);
    writer.output("y", Dtype::I32, &[2]);
    writer
}

fn transfer(register: u8, word: u32) -> RegisterTransfer {
    let (offset, data_type) = (Word(4 * word), DataType::I32);
    RegisterTransfer {
        variable: 1,
        offset,
        counts: [1, 1],
        data_type,
        data: [register; 32],
        ..RegisterTransfer::default()
    }
}

fn store(register: u8, word: u32) -> Operands {
    Operands::PseudoTensorStore(transfer(register, word))
}

fn add(dst: u8, src1_source: ScalarSource, operand: u8) -> Operands {
    let (op, src_type, imm) = (AluOp::ADD, DataType::I32, LongWord(operand.into()));
    Operands::AluOp(RegisterAlu {
        op,
        src0: [dst, 0],
        src1: [operand, 0],
        imm,
        src1_source,
        dst: [dst, 0],
        src_type,
        dst_type: src_type,
    })
}

fn branch(test: BranchTest, register: u8, value: i32) -> Operands {
    let (data_type, imm) = (DataType::I32, Word(value as u32));
    Operands::CompareBranch(CompareBranch {
        test,
        data_type,
        src0: register,
        imm,
        label: 7,
        ..CompareBranch::default()
    })
}

const LABEL: Operands = Operands::PseudoBranchLabel(BranchLabel { label: 7 });

fn code(program: &[Operands]) -> Vec<u8> {
    assemble(&program.iter().copied().map(Instruction::new).collect::<Vec<_>>())
}

/// The output, which must be the same under many schedules.
fn result(writer: &NeffWriter) -> Vec<f32> {
    let program = load(writer);
    let run = |seed| {
        let options = Options { scheduler: Some(&mut Shuffled::new(seed)), ..Options::default() };
        program.run(Vec::new(), options).unwrap().outputs[0].1.to_f32()
    };
    assert!((1..10).all(|seed| run(seed) == run(0)));
    run(0)
}

#[test]
fn a_loop_counts_with_a_signed_comparison_and_a_halt_ends_the_stream() {
    let mut writer = model();
    let body = [add(2, ScalarSource::REGISTER, 1), add(1, ScalarSource::IMMEDIATE, 1), branch(BranchTest::LE, 1, 10)];
    let start = [set_register(1, -3i32 as u32), set_register(2, 0), LABEL];
    writer.subgraph().code(
        Engine::Sp,
        &code(&[&start[..], &body, &[store(1, 0), store(2, 1), Operands::Halt, store(1, 1)]].concat()),
    );
    assert_eq!(result(&writer), [11.0, 49.0]);
}

#[test]
fn an_endless_loop_meets_the_step_limit() {
    let mut writer = model();
    writer.subgraph().code(Engine::Sp, &code(&[LABEL, branch(BranchTest::ALWAYS, 0, 0)]));
    let fault = load(&writer).run(Vec::new(), Options { step_limit: 1001, ..Options::default() }).err().unwrap();
    assert!(matches!(&fault, Fault::StepLimit { limit: 1001, site } if site.place.slot == 1), "{fault}");
    assert!(!fault.blames_the_model());
}

#[test]
fn barriers_order_engines_and_cores() {
    let produce = |barrier| code(&[set_register(1, 5), store(1, 0), barrier]);
    let consume = |barrier| code(&[barrier, Operands::PseudoTensorLoad(transfer(3, 0)), store(3, 1)]);
    let (mut engines, barrier) = (model(), Operands::PseudoSyncBarrier);
    engines.subgraph().code(Engine::Sp, &produce(barrier)).code(Engine::Activation, &consume(barrier));
    assert_eq!(result(&engines), [5.0, 5.0]);

    let (mut cores, barrier) = (model(), Operands::PseudoCoreBarrier(CoreBarrier { id: 3, semaphore: 0 }));
    cores.subgraph().code(Engine::Sp, &consume(barrier));
    cores.subgraph().code(Engine::Sp, &produce(barrier));
    assert_eq!(result(&cores), [5.0, 5.0]);
}

#[test]
fn semaphores_can_be_added_to_compared_and_cleared() {
    let mut writer = model();
    let signal = Instruction { update: Update { mode: 21, index: 9, value: 6 }, ..Instruction::new(store(1, 0)) };
    let wait = |mode, value| Instruction { wait: Wait { mode, index: 9, value }, ..nop() };
    let clear =
        SemaphoreRangeClear { mode: ClearMode::SEMAPHORES, first: 8, last: 9, ..SemaphoreRangeClear::default() };
    let [six, read, clear, write] = [
        set_register(4, 6),
        Operands::PseudoTensorLoad(transfer(3, 0)),
        Operands::SemaphoreRangeClear(clear),
        store(3, 1),
    ]
    .map(Instruction::new);
    let (equals_register, equals) = (129, 1);
    let subgraph = writer.subgraph();
    subgraph.code(Engine::Sp, &assemble(&[Instruction::new(set_register(1, 8)), signal]));
    subgraph.code(Engine::Dve, &assemble(&[six, wait(equals_register, 4), read, clear, wait(equals, 0), write]));
    assert_eq!(result(&writer), [8.0, 8.0]);
}
