use npuscope_neuron::isa::*;
use npuscope_neuron::neff::{Neff, NeffWriter, Span, SubgraphWriter};
use npuscope_neuron::{Engine, Generation};
use npuscope_tensor::{Dtype, seeded};

use super::*;
use crate::{Options, Space};

const FP32: DataType = DataType::FP32;
/// The program's input `x` and output `y` are both this many rows of this many floats.
const SIDE: u16 = 32;
const ROW_BYTES: u64 = 4 * SIDE as u64;

/// Runs the program that `describe` writes, and gives its defects.
fn sanitize(describe: impl FnOnce(&mut SubgraphWriter)) -> Vec<Defect> {
    let mut writer = NeffWriter::new("test", Generation::Sunda);
    let shape = [SIDE.into(); 2];
    describe(writer.input("x", Dtype::F32, &shape).output("y", Dtype::F32, &shape).subgraph());
    let program = Program::load(Neff::parse(&writer.finish()).unwrap()).unwrap();
    let mut sanitizer = Sanitizer::new(&program);
    let options = Options { observer: Some(&mut sanitizer), threads: 1, ..Options::default() };
    program.run(seeded(program.inputs(), 0).unwrap(), options).map(drop).unwrap();
    sanitizer.finish(true)
}

fn races(describe: impl FnOnce(&mut SubgraphWriter)) -> Vec<Race> {
    let race = |defect| if let Defect::Race(race) = defect { Some(race) } else { None };
    sanitize(describe).into_iter().filter_map(race).collect()
}

fn place(engine: Engine, slot: usize) -> Place {
    Place { core: 0, engine, slot }
}

fn trigger(core: &mut SubgraphWriter, semaphore: u8, from: Span, to: Span) -> Instruction {
    let transfer = core.copy("q", semaphore, &from, &to);
    Instruction::new(Operands::PseudoDmaTrigger(DmaTrigger { queue: QueueName::new("q"), transfer, raw_count: 0 }))
}

/// Loads the first `rows` rows of `x`.
fn load(core: &mut SubgraphWriter, semaphore: u8, address: u64, rows: u64) -> Instruction {
    let to = Span::sbuf(Dtype::F32, address, ROW_BYTES, rows);
    trigger(core, semaphore, Span::device("x", Dtype::F32, 0, rows * ROW_BYTES), to)
}

fn store(core: &mut SubgraphWriter, address: u64, rows: u64) -> Instruction {
    let from = Span::sbuf(Dtype::F32, address, ROW_BYTES, rows);
    trigger(core, 20, from, Span::device("y", Dtype::F32, 0, rows * ROW_BYTES))
}

fn unary(from: u32, to: u32) -> Unary {
    let (src, dst) = (Pattern::contiguous(from, SIDE), Pattern::contiguous(to, SIDE));
    Unary { src, dst, src_type: FP32, dst_type: FP32, channels: SIDE as u8 }
}

fn copy(from: u32, to: u32) -> Instruction {
    Instruction::new(Operands::Copy(unary(from, to)))
}

/// Fills `count` floats that are `step` floats apart.
fn fill(address: u32, step: i16, count: u16, value: f32) -> Instruction {
    let dst = Pattern { address, steps: [step, 1, 1, 1], counts: [count, 1, 1, 1] };
    let it = Fill { dst, dst_type: FP32, channels: SIDE as u8, elements: count.into(), value: value.into() };
    Instruction::new(Operands::Memset(it))
}

fn on(core: &mut SubgraphWriter, engine: Engine, program: &[Instruction]) {
    core.code(engine, &assemble(program));
}

/// Loads `rows` rows to 0, runs `work` on the vector engine one instruction at a time, and stores 0x400.
fn pipeline(rows: u64, work: &[Instruction]) -> Vec<Defect> {
    sanitize(|core| {
        let transfers = [load(core, 8, 0, rows), store(core, 0x400, SIDE.into()).after(6, work.len() as u32)];
        on(core, Engine::Sp, &transfers);
        for (done, instruction) in (0..).zip(work) {
            let (semaphore, value) = if done == 0 { (8, 16) } else { (6, done) };
            on(core, Engine::Dve, &[instruction.after(semaphore, value).then_increment(6)]);
        }
    })
}

#[test]
fn a_synchronised_program_is_clean() {
    assert_eq!(pipeline(32, &[copy(0, 0x200), copy(0x200, 0x400)]), []);
}

#[test]
fn a_transfer_is_not_complete_at_its_trigger_nor_in_part() {
    for (value, expected) in [(0, 1), (15, 1), (16, 0)] {
        let found = races(|core| {
            let program = [load(core, 8, 0, 32), copy(0, 0x400).after(8, value)];
            on(core, Engine::Dve, &program);
        });
        assert_eq!(found.len(), expected, "{value}");
        for Race { parties: [transfer, reader], region, issued_in_order } in found {
            assert_eq!(
                (transfer.proof, reader.place),
                (Some(Proof { semaphore: 8, value: 16 }), place(Engine::Dve, 1))
            );
            assert_eq!(region, Region { space: Space::Sbuf(0), partitions: 0xffff_ffff, bytes: 0..128 });
            assert!(transfer.by_transfer && issued_in_order);
        }
    }
}

#[test]
fn a_queue_completes_in_order() {
    let found = races(|core| {
        let program = [load(core, 8, 0, 32), load(core, 9, 0x200, 32), copy(0, 0x400).after(9, 16)];
        on(core, Engine::Dve, &program);
    });
    assert_eq!(found, []);
}

#[test]
fn transfers_that_share_a_semaphore_are_proved_only_together() {
    let run = |value| {
        sanitize(|core| {
            let loads = [load(core, 8, 0, 32), load(core, 8, 0x200, 32)];
            on(core, Engine::Pool, &loads);
            on(core, Engine::Dve, &[copy(0, 0x400).after(8, value)]);
        })
    };
    assert!(matches!(run(32)[..], [Defect::Unwritten { .. }]));
    assert!(matches!(run(16)[0], Defect::Race(_)));
}

#[test]
fn a_later_signal_can_overtake_the_one_that_was_waited_for() {
    let defects = sanitize(|core| {
        on(core, Engine::Activation, &[fill(0, 1, 32, 1.0).then_increment(9)]);
        on(core, Engine::Pool, &[copy(0, 0x400).after(9, 1)]);
        on(core, Engine::Dve, &[fill(0x800, 1, 32, 1.0).then_increment(9)]);
    });
    let (waiter, overtaken, overtaker) = (place(Engine::Pool, 0), place(Engine::Activation, 0), place(Engine::Dve, 0));
    assert_eq!(
        defects[0],
        Defect::Overtaking { waiter, overtaken, overtaker, missing: Proof { semaphore: 9, value: 1 } }
    );
}

#[test]
fn interleaved_patterns_race_only_where_they_share_a_byte() {
    let run = |address| {
        races(|core| {
            on(core, Engine::Pool, &[fill(0, 2, 16, 1.0)]);
            on(core, Engine::Dve, &[fill(address, 2, 16, 2.0)]);
        })
    };
    assert_eq!(run(4), []);
    assert_eq!(run(120)[0].region.bytes, 120..124);
}

#[test]
fn program_order_counts_only_beyond_the_pipeline() {
    for (between, expected) in [(0, 1), (6, 1), (7, 0)] {
        let found = races(|core| {
            on(core, Engine::Dve, &[fill(0, 1, 32, 1.0)]);
            (0..between).for_each(|index| on(core, Engine::Dve, &[fill(0x800 + 4 * index, 1, 1, 0.0)]));
            on(core, Engine::Dve, &[copy(0, 0x400)]);
        });
        assert_eq!(found.len(), expected, "{between}");
    }
}

#[test]
fn a_barrier_and_a_drain_order_what_came_before() {
    let barrier = Instruction::new(Operands::PseudoSyncBarrier);
    let found = races(|core| {
        on(core, Engine::Dve, &[fill(0, 1, 32, 1.0), Instruction::new(Operands::Drain), copy(0, 0x200), barrier]);
        on(core, Engine::Pool, &[barrier, copy(0x200, 0x400)]);
    });
    assert_eq!(found, []);
}

#[test]
fn a_range_check_has_read_before_the_transfer_that_it_guards_starts() {
    let check = Instruction::new(Operands::PseudoRangeCheck(RangeCheck {
        src: Pattern::contiguous(0x200, 1),
        src_dst_types: TypePair::new(DataType::U32, DataType::U8),
        channels: 32,
        size: LongWord(u64::MAX),
        ..Default::default()
    }));
    for (reader, expected) in [(check, 0), (copy(0x200, 0x400), 1)] {
        let found = races(|core| {
            let program = [reader, load(core, 8, 0, 32)];
            on(core, Engine::Pool, &program);
            on(core, Engine::Dve, &[fill(0x200, 1, 1, 0.0).after(8, 16)]);
        });
        assert_eq!(found.len(), expected);
    }
}

#[test]
fn an_unwritten_value_is_traced_to_the_read_that_brought_it_in() {
    let defects = pipeline(30, &[copy(0, 0x200), copy(0x200, 0x400)]);
    let region = Some(Region { space: Space::Sbuf(0), partitions: 0b11 << 30, bytes: 0..128 });
    let sink = Sink::Output { buffer: 1, span: 30 * ROW_BYTES..32 * ROW_BYTES, bytes: 2 * ROW_BYTES };
    let expected = Uninitialised { read: place(Engine::Dve, 0), region, user: place(Engine::Sp, 1), sink };
    assert_eq!(defects, [Defect::Uninitialised(expected)]);
}

#[test]
fn padding_that_is_dropped_is_no_fault() {
    // The two unwritten rows become the last two columns, which are then overwritten or not.
    let Unary { src, dst, src_type, dst_type, channels } = unary(0, 0x400);
    let transpose = Instruction::new(Operands::StreamTranspose(StreamTranspose {
        src,
        dst,
        src_type,
        dst_type,
        channels,
        masked: 0,
    }));
    assert_eq!(pipeline(30, &[transpose, fill(0x400 + 120, 1, 2, 0.0)]), []);
    let defects = pipeline(30, &[transpose, fill(0x400 + 120, 1, 1, 0.0)]);
    assert!(matches!(
        defects[..],
        [Defect::Uninitialised(Uninitialised { sink: Sink::Output { bytes: 128, .. }, .. })]
    ));
}

#[test]
fn a_predicate_decides_whether_a_value_is_taken() {
    let [src0, src1, dst] = [0x200, 0x800, 0x400].map(|address| Pattern::contiguous(address, SIDE));
    let it = TensorTensor {
        src0,
        src1,
        dst,
        src_types: TypePair::new(FP32, FP32),
        dst_type: FP32,
        channels: 32,
        op: AluOp::BYPASS,
    };
    let run = |predicate| {
        pipeline(32, &[copy(0, 0x400), fill(0x200, 1, 32, predicate), Instruction::new(Operands::CopyPredicated(it))])
    };
    assert_eq!(run(0.0), []);
    assert_eq!(run(1.0).len(), 1);
}

#[test]
fn an_output_must_be_written_whole() {
    let defects = sanitize(|core| {
        let transfers = [load(core, 8, 0, 32), store(core, 0, 31).after(8, 16)];
        on(core, Engine::Sp, &transfers);
    });
    let region = Region { space: Space::Device(1), partitions: 1, bytes: 31 * ROW_BYTES..32 * ROW_BYTES };
    assert_eq!(defects, [Defect::Unwritten { region, bytes: ROW_BYTES }]);
}

#[test]
fn an_unwritten_value_is_followed_through_registers_to_a_branch() {
    let defects = sanitize(|core| {
        let variable = core.scratch("count", 0, 4);
        let load = RegisterTransfer { variable, counts: [1, 1], data_type: DataType::U32, ..Default::default() };
        let add = RegisterAlu {
            op: AluOp::ADD,
            dst: [1, 0],
            src1_source: ScalarSource::IMMEDIATE,
            src_type: DataType::U32,
            ..Default::default()
        };
        let branch = CompareBranch { test: BranchTest::EQ, data_type: DataType::U32, src0: 1, ..Default::default() };
        let program = [
            Operands::PseudoTensorLoad(load),
            Operands::AluOp(add),
            Operands::CompareBranch(branch),
            Operands::PseudoBranchLabel(BranchLabel { label: 0 }),
        ];
        on(core, Engine::Sp, &program.map(Instruction::new));
    });
    let Defect::Uninitialised(Uninitialised { read, user, sink, .. }) = &defects[0] else { panic!("{defects:?}") };
    assert_eq!((*read, *user, sink), (place(Engine::Sp, 0), place(Engine::Sp, 2), &Sink::Branch));
}
