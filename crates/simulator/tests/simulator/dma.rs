//! The three kinds of DMA, and the tensors that they reach.

use npuscope_neuron::isa::*;
use npuscope_neuron::neff::{NeffWriter, Span};
use npuscope_neuron::{Engine, Generation};
use npuscope_simulator::{Access, AccessKind, DmaQueue, Fault, Observer, OnChip, Options, Place, Shuffled};
use npuscope_tensor::{Dtype, Tensor};
use serde_json::json;

use crate::support::*;

/// A model from `x` to `y`, whose ids are 1 and 2.
fn model(len: usize, output: Dtype) -> NeffWriter {
    let mut writer = NeffWriter::new("test", Generation::Sunda);
    writer.input("x", Dtype::F32, &[len]).output("y", output, &[len]);
    writer
}

fn ramp(len: usize) -> Vec<Tensor> {
    vec![Tensor::from_f32(Dtype::F32, &[len], &(0..len).map(|index| index as f32).collect::<Vec<_>>())]
}

fn outputs(writer: &NeffWriter, len: usize) -> Vec<Vec<f32>> {
    let outcome = load(writer).run(ramp(len), Options { threads: 2, ..Options::default() }).unwrap();
    outcome.outputs.iter().map(|(_, tensor)| tensor.to_f32()).collect()
}

fn whole(name: &str, len: u64) -> Span {
    Span::device(name, Dtype::F32, 0, 4 * len)
}

/// `x` goes to SBUF and from there to `y`. The store waits for the load if `waits`.
fn round_trip(waits: bool) -> NeffWriter {
    let (mut writer, sbuf) = (model(8, Dtype::F32), Span::sbuf(Dtype::F32, 0x40, 16, 2));
    let subgraph = writer.subgraph();
    let (load, store) = (subgraph.copy("in", 8, &whole("x", 8), &sbuf), subgraph.copy("out", 9, &sbuf, &whole("y", 8)));
    subgraph.code(Engine::Sp, &assemble(&[trigger("in", load), trigger("out", store).after(8, 16 * u32::from(waits))]));
    writer
}

#[test]
fn queued_transfers_pair_up_flat_streams_and_convert() {
    let (mut writer, sbuf) = (model(100 * 90, Dtype::I32), Span::sbuf(Dtype::F32, 0x100, 4 * 90, 100));
    let by_columns = Span { sizes: vec![4, 90, 100], steps: vec![1, 400, 4], ..whole("x", 1) };
    let subgraph = writer.subgraph();
    let load = subgraph.copy("q", 8, &by_columns, &sbuf);
    let store = subgraph.copy("q", 8, &sbuf, &Span::device("y", Dtype::I32, 0, 36_000));
    subgraph.code(Engine::Sp, &assemble(&[trigger("q", load), trigger("q", store).after(8, 16)]));
    let transposed: Vec<_> = (0..9000).map(|index| (index % 90 * 100 + index / 90) as f32).collect();
    assert_eq!(outputs(&writer, 9000), [transposed]);
}

#[test]
fn descriptors_can_sum_and_transpose() {
    let side = |side, name, mut fields| {
        whole(name, 6).describe(side, &mut fields);
        fields
    };
    let terms = [2.0, 0.5].map(|scale| side("from", "x", json!({"scale": scale})));
    let sum = side("to", "y", json!({"op": "fma", "from_arr": terms}));
    let tiles = json!({"transpose_op": "WZXY", "transpose_shape": [1, 1, 2, 3], "transpose_element_size": 4});
    let transpose = side("to", "y", side("from", "x", tiles));
    for (descriptor, expected) in [(sum, [0.0, 2.5, 5.0, 7.5, 10.0, 12.5]), (transpose, [0.0, 3.0, 1.0, 4.0, 2.0, 5.0])]
    {
        let mut writer = model(6, Dtype::F32);
        let subgraph = writer.subgraph();
        let id = subgraph.transfer("q", 8, vec![descriptor]);
        subgraph.code(Engine::Sp, &trigger("q", id).encode());
        assert_eq!(outputs(&writer, 6), [expected]);
    }
}

#[test]
fn an_inline_transfer_takes_its_offset_from_a_register_that_memory_fills() {
    let mut writer = model(4, Dtype::F16);
    let subgraph = writer.subgraph();
    let index = subgraph.constant("index", &2u32.to_le_bytes());
    subgraph.variable("table", json!({"type": "dge-table", "list": [2, 1]}));
    let (data_type, counts) = (DataType::U32, [1, 1]);
    let read = RegisterTransfer { variable: index, counts, data_type, data: [5; 32], ..RegisterTransfer::default() };
    let scale = RegisterAlu {
        op: AluOp::MULTIPLY,
        src0: [5, 0],
        imm: LongWord(4),
        src1_source: ScalarSource::IMMEDIATE,
        dst: [6, 0],
        src_type: data_type,
        ..RegisterAlu::default()
    };
    let pattern =
        |base, offset, run| DmaPattern { address: DmaAddress::new(base, offset), steps: [0, 0], counts: [1, 1], run };
    let copy = DmaDirect2d {
        src: pattern(DmaBase::TableEntry(1), DmaOffset::Register(6), 8),
        dst: pattern(DmaBase::Variable(2), DmaOffset::Bytes(2), 4),
        src_type: F32.0,
        dst_type: F16.0,
        ..DmaDirect2d::default()
    };
    let program = [Operands::PseudoTensorLoad(read), Operands::AluOp(scale), Operands::PseudoDmaDirect2d(copy)];
    subgraph.code(Engine::Pool, &assemble(&program.map(Instruction::new)));
    assert_eq!(format!("{:?}", outputs(&writer, 4)), "[[NaN, 2.0, 3.0, NaN]]");
}

/// `y[i] = x[indices[i]]`, as the compiler writes it.
fn gather(indices: [i32; 4]) -> Result<Vec<f32>, Fault> {
    const BASE: u32 = 0x80;
    let mut writer = model(4, Dtype::F32);
    let subgraph = writer.subgraph();
    subgraph.constant("indices", indices.map(i32::to_le_bytes).as_flattened());
    subgraph.variable("pointer", json!({"type": "pointer", "referenced_var_id": 1, "size": 8}));
    subgraph.queue("indirect", json!({"indirect_memcpy": true, "num_queues": 4, "semaphore_set": [20]}));
    let in_every_partition = Span { sizes: vec![8, 4], steps: vec![1, 0], ..Span::device("pointer", Dtype::U64, 0, 8) };
    let loads = [
        subgraph.copy("q", 8, &Span::device("indices", Dtype::I32, 0, 16), &Span::sbuf(Dtype::I32, A.into(), 4, 4)),
        subgraph.copy("q", 8, &in_every_partition, &Span::sbuf(Dtype::U64, BASE.into(), 8, 4)),
    ];
    let addresses = TensorScalarAddr {
        op0: AluOp::MULTIPLY,
        op1: AluOp::ADD,
        src: row(A, 1),
        dst: row(B, 1),
        src_dst_types: TypePair::new(I32.0, DataType::U64),
        channels: 4,
        imm0: LongWord(4),
        imm1: LongWord(BASE.into()),
        imm1_source: ImmediateSource::POINTER,
        imm_types: TypePair::new(I32.0, DataType::U64),
        ..TensorScalarAddr::default()
    };
    let check = RangeCheck {
        src: row(B, 1),
        src_dst_types: TypePair::new(DataType::U64, U8.0),
        channels: 4,
        minimum: LongWord(BASE.into()),
        minimum_source: ImmediateSource::POINTER,
        size: LongWord(16),
        imm_types: TypePair::new(DataType::U64, DataType::U64),
        ..RangeCheck::default()
    };
    let copy = DmaIndirect {
        pointers: Word(B),
        pointer_steps: [1, SBUF_PARTITION_STEP as i32],
        pointer_counts: [1, 4],
        variable: 2,
        steps: [4, 4],
        counts: [1, 4],
        run: 4,
        ..DmaIndirect::default()
    };
    let [addresses, check, copy] = [
        Operands::TensorScalarAddr(addresses),
        Operands::PseudoRangeCheck(check),
        Operands::PseudoDmaMemcpyFullInd(copy),
    ]
    .map(Instruction::new);
    subgraph.code(Engine::Sp, &assemble(&loads.map(|id| trigger("q", id))));
    subgraph.code(Engine::Pool, &assemble(&[addresses.after(8, 32), check, copy, nop().after(20, 8)]));
    Ok(load(&writer).run(ramp(4), Options::default())?.outputs[0].1.to_f32())
}

#[test]
fn an_indirect_transfer_follows_computed_addresses() {
    assert_eq!(gather([3, 0, 0, 2]).unwrap(), [3.0, 0.0, 0.0, 2.0]);
    assert_eq!(
        gather([3, 4, 0, 2]).unwrap_err().to_string(),
        "sg00 Pool slot 1 (PseudoRangeCheck): out of bounds: an index in channel 1 selects byte 16 of a tensor that has 16"
    );
}

#[test]
fn an_aliased_output_starts_as_its_input_and_cores_share_tensors() {
    let mut writer = model(4, Dtype::F32);
    writer.alias("x", "y");
    for (from, to) in [(4, 0), (8, 12)] {
        let subgraph = writer.subgraph();
        let id = subgraph.copy("q", 8, &Span::device("x", Dtype::F32, from, 4), &Span::device("y", Dtype::F32, to, 4));
        subgraph.code(Engine::Sp, &trigger("q", id).encode());
    }
    assert_eq!(outputs(&writer, 4), [[1.0, 1.0, 2.0, 2.0]]);
}

#[test]
fn a_constant_that_a_run_overwrites_is_whole_again_in_the_next() {
    let mut writer = model(1, Dtype::F32);
    let subgraph = writer.subgraph();
    subgraph.constant("c", &5f32.to_le_bytes());
    let ids = [("c", "y"), ("x", "c")].map(|(from, to)| subgraph.copy("q", 8, &whole(from, 1), &whole(to, 1)));
    subgraph.code(Engine::Sp, &assemble(&ids.map(|id| trigger("q", id))));
    let program = load(&writer);
    for _ in 0..2 {
        assert_eq!(program.run(ramp(1), Options::default()).unwrap().outputs[0].1.to_f32(), [5.0]);
    }
}

#[test]
fn only_a_missing_wait_lets_the_schedule_change_the_result() {
    for waits in [true, false] {
        let program = load(&round_trip(waits));
        let is_right = |seed| {
            let options = Options { scheduler: Some(&mut Shuffled::new(seed)), ..Options::default() };
            program.run(ramp(8), options).unwrap().outputs[0].1 == ramp(8)[0]
        };
        assert_eq!((0..40).all(is_right), waits);
    }
}

#[derive(Default)]
struct Log(Vec<String>);

impl Observer for Log {
    fn begin(&mut self, place: Place, _: &OnChip) {
        self.0.push(format!("slot {}", place.slot));
    }

    fn wait(&mut self, wait: Wait) {
        self.0.push(wait.to_string());
    }

    fn dma_triggered(&mut self, id: u64, _: DmaQueue) {
        self.0.push(format!("trigger {id}"));
    }

    fn access(&mut self, access: &Access) {
        let mut runs = Vec::new();
        access.for_each_run(|start| runs.push(start));
        let verb = if access.kind == AccessKind::Read { "read" } else { "write" };
        self.0.push(format!("{verb} {:?} {runs:x?} x{}", access.space, access.run));
    }

    fn dma_end(&mut self, id: u64, semaphore: Option<u8>, increment: u32) {
        self.0.push(format!("done {id}: {semaphore:?} += {increment}"));
    }
}

#[test]
fn an_observer_sees_triggers_apart_from_completions() {
    let mut log = Log::default();
    load(&round_trip(true)).run(ramp(8), Options { observer: Some(&mut log), ..Options::default() }).unwrap();
    assert_eq!(
        log.0.join("; "),
        "slot 0; trigger 0; read Device(0) [0] x32; write Sbuf(0) [40, 40040] x16; done 0: Some(8) += 16; \
         slot 1; S[8]>=16; trigger 1; read Sbuf(0) [40, 40040] x16; write Device(1) [0] x32; done 1: Some(9) += 16"
    );
}
