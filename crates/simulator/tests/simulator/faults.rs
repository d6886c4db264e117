//! A run that cannot give the right answer gives none, and says why.

use std::ops::ControlFlow;

use npuscope_fixtures::Random;
use npuscope_neuron::isa::*;
use npuscope_neuron::neff::{NeffWriter, Span};
use npuscope_neuron::{Engine, Generation};
use npuscope_simulator::{Fault, Observer, Options};
use npuscope_tensor::{Dtype, Tensor};

use crate::support::*;

fn fault(writer: &NeffWriter) -> Fault {
    load(writer).run(Vec::new(), Options::default()).err().unwrap()
}

#[test]
fn a_deadlock_names_every_engine_and_its_semaphore() {
    let mut writer = NeffWriter::new("test", Generation::Sunda);
    let second_wait = Operands::EventSemaphore(EventSemaphore::new(Wait::at_least(6, 2), Update::default()));
    let subgraph = writer.subgraph();
    subgraph.code(Engine::Pe, &assemble(&[Instruction::new(second_wait).after(6, 1).then_increment(5)]));
    subgraph.code(Engine::Dve, &assemble(&[nop().then_increment(6), nop().after(5, 1).then_increment(6)]));
    assert_eq!(fault(&writer).code(), "run.deadlock");
    assert_eq!(
        fault(&writer).to_string(),
        "deadlock: sg00 PE slot 0 (EventSemaphore) waits for semaphore 6 >= 2, which is at 1; \
         sg00 DVE slot 1 (Nop) waits for semaphore 5 >= 1, which is at 0"
    );
}

#[test]
fn a_bad_instruction_is_named_with_its_cause() {
    let copy = |src, dst, channels| Operands::Copy(unary(src, F32, dst, F32, channels));
    let backwards = Pattern { steps: [-1; 4], ..row(4, 3) };
    let cases = [
        (copy(row(0x3_7ffc, 2), row(OUT, 2), 1), "run.out_of_bounds", "bytes 229372..229380 of each SBUF partition"),
        (copy(backwards, row(OUT, 3), 1), "run.out_of_bounds", "bytes -4..8"),
        (copy(row(sbuf_address(96, 0), 1), row(OUT, 1), 64), "run.out_of_bounds", "partitions 96..160"),
        (copy(row(A, 2), row(psum_address(0x3ffc), 2), 1), "run.out_of_bounds", "of each PSUM partition"),
        (set_register(64, 0), "run.out_of_bounds", "register 64"),
        (copy(row(A, 2), row(OUT, 3), 1), "run.invalid_instruction", "2 elements per partition for a destination of 3"),
        (trigger("q", 9).operands, "run.invalid_instruction", "transfer 9 of queue q"),
        (Operands::Opaque(Opcode(0x6c), [0; _]), "run.unsupported", "(Max8): not modelled"),
        (Operands::CustomOpHeader(CustomOpHeader::default()), "run.unsupported", "custom operators"),
    ];
    for (operands, code, text) in cases {
        let fault = Core::default().try_run(&[operands]).err().unwrap();
        assert!(fault.to_string().starts_with("sg00 DVE slot 1 (") && fault.to_string().contains(text), "{fault}");
        assert_eq!((fault.code(), fault.blames_the_model()), (code, code != "run.unsupported"));
    }
}

#[test]
fn a_transfer_past_the_end_of_a_tensor_is_known_before_the_run() {
    let mut writer = NeffWriter::new("test", Generation::Sunda);
    let subgraph = writer.output("y", Dtype::F32, &[4]).subgraph();
    let id = subgraph.copy("q", 8, &Span::sbuf(Dtype::F32, 0, 16, 1), &Span::device("y", Dtype::F32, 4, 16));
    subgraph.code(Engine::Sp, &trigger("q", id).encode());
    let text = "out of bounds: it reaches bytes 4..20 of \"y\", which has 16";
    assert_eq!(load(&writer).problems().map(|(_, problem)| problem.to_string()).collect::<Vec<_>>(), [text]);
    assert!(fault(&writer).to_string().ends_with(text));
}

#[test]
fn inputs_memory_and_cancellation_are_checked() {
    let mut writer = NeffWriter::new("test", Generation::Sunda);
    writer.input("x", Dtype::F32, &[2]).subgraph().code(Engine::Sp, &nop().encode());
    let (program, input) = (load(&writer), |dtype| vec![Tensor::zeroed(dtype, &[2]).unwrap()]);
    let code = |inputs, options| program.run(inputs, options).err().unwrap().code();
    assert_eq!(code(Vec::new(), Options::default()), "run.inputs");
    assert_eq!(code(input(Dtype::I32), Options::default()), "run.inputs");
    assert_eq!(code(input(Dtype::F32), Options { memory_limit: 1 << 20, ..Options::default() }), "limit.size");
    let mut cancel = |_| ControlFlow::Break(());
    assert_eq!(code(input(Dtype::F32), Options { progress: Some(&mut cancel), ..Options::default() }), "run.cancelled");
}

struct Watcher;

impl Observer for Watcher {}

/// Slots whose fields are small numbers get past most checks, and so reach the code that executes them.
#[test]
fn no_slot_makes_the_simulator_panic() {
    let mut random = Random(5);
    let has_layout = |code: &u8| !matches!(Instruction::decode(&[*code; _]).operands, Operands::Opaque(..));
    let opcodes: Vec<u8> = (0..=255).filter(has_layout).collect();
    let plausible = [
        Operands::Copy(unary(row(A, 32), F32, row(PSUM_BASE, 32), F32, 32)),
        Operands::Matmul(Matmul {
            src: row(B, 4),
            dst: row(PSUM_BASE, 4),
            src_type: F32.0,
            rows: 4,
            columns: 4,
            ..Matmul::default()
        }),
    ];
    let weights = LdWeights { src: row(A, 4), src_type: F32.0, rows: 4, ..LdWeights::default() };
    let prologue =
        [Operands::LdWeights(weights), Operands::LoadMaskSelect(LoadMaskSelect::default())].map(Instruction::new);
    let mut writer = NeffWriter::new("test", Generation::Cayman);
    let subgraph = writer.output("y", Dtype::F32, &[64]).subgraph();
    let mut slots = Vec::new();
    for _ in 0..20_000 {
        let mut slot = Instruction::new(plausible[random.below(2)]).encode();
        slot[0] = opcodes[random.below(opcodes.len())];
        for _ in 0..random.below(12) {
            slot[12 + random.below(52)] = [0, 1, 1, 2, 3, 4, 6, 8, 10, 32, 0xaa, 128, 255][random.below(13)];
        }
        slots.push(slot);
    }
    subgraph.code(Engine::Dve, slots.as_flattened());
    let refused: std::collections::HashSet<_> = load(&writer).problems().map(|(place, _)| place.slot).collect();
    let accepted = slots.iter().enumerate().filter(|(slot, _)| !refused.contains(slot)).map(|(_, slot)| *slot);
    // Instructions without tensors would end each run early, and are covered by the decoding above.
    let accepted: Vec<_> = accepted.filter(|slot| slot[0] < 0x9f).collect();
    assert!(accepted.len() > 300, "{}", accepted.len());
    for slots in accepted.chunks(8).take(80) {
        let mut writer = NeffWriter::new("test", Generation::Cayman);
        writer.subgraph().code(Engine::Dve, &assemble(&prologue)).code(Engine::Dve, slots.as_flattened());
        let outcome = load(&writer).run(Vec::new(), Options { observer: Some(&mut Watcher), ..Options::default() });
        assert!(matches!(outcome, Ok(_) | Err(Fault::Instruction { .. })));
    }
}
