//! The example models: one dense layer, `y = transpose(weights) @ x + bias`, and the same with a wait left out.

use npuscope_core::{
    neuron::{
        Engine, Generation,
        isa::*,
        neff::{NeffWriter, Span, SubgraphWriter},
    },
    tensor::{self, Dtype, FileFormat, Tensor},
};

const FEATURES: usize = 64;
const UNITS: usize = 16;
const BATCH: usize = 32;

// Places in each SBUF partition.
const X: u32 = 0x000;
const WEIGHTS: u32 = 0x100;
const BIAS: u32 = 0x200;
const Y: u32 = 0x300;

// Semaphores, numbered as compilers do.
const ACTIVATED: u8 = 4;
const MULTIPLIED: u8 = 5;
const LOADED: [u8; 3] = [8, 9, 10];
const STORED: u8 = 11;
const TRANSFER: u32 = SubgraphWriter::DMA_INCREMENT;

/// Multiples of an eighth, so that every sum is exact in any order.
fn values(count: usize, stride: usize) -> Vec<f32> {
    (0..count).map(|index| (index * stride % 17) as f32 / 8.0 - 1.0).collect()
}

fn weights() -> Vec<f32> {
    values(FEATURES * UNITS, 5)
}

fn bias() -> Vec<f32> {
    values(UNITS, 3)
}

fn x() -> Vec<f32> {
    values(FEATURES * BATCH, 7)
}

/// The layer, after `edit` has changed the instructions of PE, Activation and SP.
pub fn model(edit: impl FnOnce(&mut [Vec<Instruction>; 3])) -> NeffWriter {
    let mut writer = NeffWriter::new("dense", Generation::Sunda);
    writer.input("x", Dtype::F32, &[FEATURES, BATCH]).output("y", Dtype::F32, &[UNITS, BATCH]);
    let core = writer.subgraph();
    core.constant("weights", &Tensor::from_f32(Dtype::F32, &[FEATURES, UNITS], &weights()).data);
    core.constant("bias", &Tensor::from_f32(Dtype::F32, &[UNITS], &bias()).data);

    // A matrix has one row in each partition.
    let mut transfer = |semaphore, name, address: u32, rows: usize, columns: usize, is_load| {
        let on_chip = Span::sbuf(Dtype::F32, address.into(), 4 * columns as u64, rows as u64);
        let device = Span::device(name, Dtype::F32, 0, (4 * rows * columns) as u64);
        let (from, to) = if is_load { (&device, &on_chip) } else { (&on_chip, &device) };
        let (queue, transfer) = (QueueName::new("qSPIO0"), core.copy("qSPIO0", semaphore, from, to));
        Instruction::new(Operands::PseudoDmaTrigger(DmaTrigger { queue, transfer, raw_count: 0 }))
    };
    let sp = vec![
        transfer(LOADED[0], "weights", WEIGHTS, FEATURES, UNITS, true),
        transfer(LOADED[1], "x", X, FEATURES, BATCH, true),
        transfer(LOADED[2], "bias", BIAS, UNITS, 1, true),
        transfer(STORED, "y", Y, UNITS, BATCH, false).after(ACTIVATED, 1),
        Instruction::new(Operands::Nop(Nop::default())).after(STORED, TRANSFER),
    ];

    let (rows, columns, src_type) = (FEATURES as u8, UNITS as u8, DataType::FP32);
    let last_column_first =
        Pattern { address: WEIGHTS + 4 * (UNITS as u32 - 1), steps: [-1, 0, 0], counts: [UNITS as u16, 1, 1] };
    let load = LdWeights {
        src: last_column_first,
        src_type,
        rows,
        columns,
        row_groups: 3,
        column_groups: 1,
        ..Default::default()
    };
    let [src, sums, dst] = [X, psum_address(0), Y].map(|address| Pattern::contiguous(address, BATCH as u16));
    let multiply = Matmul {
        src,
        dst: sums,
        src_type,
        rows,
        columns,
        flags: 3,
        row_groups: 3,
        column_groups: 1,
        ..Default::default()
    };
    let pe = vec![
        Instruction::new(Operands::LdWeights(load)).after(LOADED[0], TRANSFER),
        Instruction::new(Operands::Matmul(multiply)).after(LOADED[1], TRANSFER).then_increment(MULTIPLIED),
    ];

    let activate = Activate {
        function: Activation::IDENTITY,
        src: sums,
        dst,
        src_bias_types: TypePair::new(src_type, src_type),
        dst_type: src_type,
        channels: columns,
        scale: 1.0.into(),
        bias: Word(BIAS),
        bias_source: BiasSource::POINTER,
        ..Default::default()
    };
    let activation = vec![
        Instruction::new(Operands::EventSemaphore(EventSemaphore::default())).after(LOADED[2], TRANSFER),
        Instruction::new(Operands::Activate(activate)).after(MULTIPLIED, 1).then_increment(ACTIVATED),
    ];

    let mut streams = [pe, activation, sp];
    edit(&mut streams);
    for (engine, program) in [Engine::Pe, Engine::Activation, Engine::Sp].into_iter().zip(&streams) {
        core.code(engine, &assemble(program));
    }
    writer
}

/// A `.npz` of one float32 matrix.
pub fn npz(name: &str, shape: [usize; 2], values: &[f32]) -> Vec<u8> {
    let mut file = Vec::new();
    tensor::write(FileFormat::Npz, &vec![(name.into(), Tensor::from_f32(Dtype::F32, &shape, values))], &mut file)
        .unwrap();
    file
}

/// The layer's result by its formula.
pub fn y() -> Vec<f32> {
    let (weights, bias, x) = (weights(), bias(), x());
    let element = |index: usize| {
        let (unit, sample) = (index / BATCH, index % BATCH);
        let products = (0..FEATURES).map(|feature| weights[feature * UNITS + unit] * x[feature * BATCH + sample]);
        products.sum::<f32>() + bias[unit]
    };
    (0..UNITS * BATCH).map(element).collect()
}

/// The files in `examples/`.
pub fn files() -> [(&'static str, Vec<u8>); 4] {
    [
        ("dense.neff", model(|_| {}).finish()),
        ("dense-racy.neff", model(|[_, activation, _]| activation[1].wait = Wait::default()).finish()),
        ("dense-inputs.npz", npz("x", [FEATURES, BATCH], &x())),
        ("dense-expected.npz", npz("y", [UNITS, BATCH], &y())),
    ]
}

#[test]
fn the_committed_examples_are_current() {
    for (name, content) in files() {
        crate::support::assert_example_is_current(name, &content);
    }
}
