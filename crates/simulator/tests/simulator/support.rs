//! Builds small models, and reads their memories after a run.

use npuscope_neuron::isa::*;
use npuscope_neuron::neff::{Neff, NeffWriter, Span, SubgraphWriter};
use npuscope_neuron::{Engine, Generation};
use npuscope_simulator::{Fault, Options, Outcome, Place, Program, Space};
use npuscope_tensor::convert::to_f32;
use npuscope_tensor::{Dtype, Tensor};

/// An element type under both its names.
pub type Type = (DataType, Dtype);
pub const F32: Type = (DataType::FP32, Dtype::F32);
pub const F16: Type = (DataType::FP16, Dtype::F16);
pub const BF16: Type = (DataType::BF16, Dtype::Bf16);
pub const FP8: Type = (DataType::FP8_E4M3, Dtype::F8E4M3);
pub const I32: Type = (DataType::I32, Dtype::I32);
pub const U8: Type = (DataType::U8, Dtype::U8);

/// Three places in SBUF that are far enough apart for any test.
pub const A: u32 = 0x0000;
pub const B: u32 = 0x8000;
pub const OUT: u32 = 0x1_0000;

pub fn load(writer: &NeffWriter) -> Program {
    Program::load(Neff::parse(&writer.finish()).unwrap()).unwrap()
}

pub fn trigger(queue: &str, transfer: u32) -> Instruction {
    Instruction::new(Operands::PseudoDmaTrigger(DmaTrigger { queue: QueueName::new(queue), transfer, raw_count: 0 }))
}

pub fn nop() -> Instruction {
    Instruction::new(Operands::Nop(Nop::default()))
}

pub fn set_register(register: u8, value: u32) -> Operands {
    let (dst, imm) = ([register; 8], [Word(value); 8]);
    Operands::Move(Move { count: 1, data_type: DataType::U32, source: ScalarSource::IMMEDIATE, src: [0; 8], imm, dst })
}

pub fn unary(src: Pattern<4>, from: Type, dst: Pattern<4>, to: Type, channels: usize) -> Unary {
    Unary { src, dst, src_type: from.0, dst_type: to.0, channels: channels as u8 }
}

pub fn row<const N: usize>(address: u32, len: usize) -> Pattern<N> {
    Pattern::contiguous(address, len as u16)
}

/// The element offsets that a pattern visits, in order.
pub fn offsets<const N: usize>(pattern: &Pattern<N>) -> Vec<isize> {
    (0..N).fold(vec![0], |inner, axis| {
        let shifts = (0..pattern.counts[axis] as isize).map(|index| index * pattern.steps[axis] as isize);
        shifts.flat_map(|shift| inner.iter().map(move |offset| offset + shift)).collect()
    })
}

/// A matrix whose small integers every element type holds exactly, and whose rows and columns all differ.
pub fn matrix(rows: usize, columns: usize, seed: usize) -> Vec<Vec<f32>> {
    let value = |row: usize, column: usize| ((row * 31 + column * 17 + seed) * (row + column + 7) % 101 % 13) as f32;
    (0..rows).map(|row| (0..columns).map(|column| value(row, column)).collect()).collect()
}

/// Fills SBUF, and then runs instructions one after the other on one engine.
#[derive(Default)]
pub struct Core {
    loads: Vec<(u32, usize, Tensor)>,
}

impl Core {
    /// Puts one row in each partition, from `address`.
    pub fn with(self, address: u32, (_, dtype): Type, rows: &[Vec<f32>]) -> Self {
        self.with_tensor(address, Tensor::from_f32(dtype, &[rows.len(), rows[0].len()], &rows.concat()))
    }

    /// Puts `values` in the first partition, bit for bit.
    pub fn with_words(self, address: u32, values: &[i32]) -> Self {
        let bytes: Vec<u8> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        self.with_tensor(address, Tensor { dtype: Dtype::I32, shape: vec![1, values.len()], data: bytes[..].into() })
    }

    fn with_tensor(mut self, address: u32, tensor: Tensor) -> Self {
        self.loads.push((address, tensor.shape[0], tensor));
        self
    }

    pub fn run(&self, program: &[Operands]) -> After {
        self.try_run(program).unwrap()
    }

    /// Also checks that the result is the same on one thread and on four.
    pub fn try_run(&self, program: &[Operands]) -> Result<After, Fault> {
        let mut writer = NeffWriter::new("test", Generation::Cayman);
        let subgraph = writer.subgraph();
        for (index, (address, partitions, tensor)) in self.loads.iter().enumerate() {
            let (name, bytes, partitions) = (format!("c{index}"), tensor.data.len() as u64, *partitions as u64);
            subgraph.constant(&name, &tensor.data);
            let to = Span::sbuf(tensor.dtype, (*address).into(), bytes / partitions, partitions);
            let id = subgraph.copy("q", 8, &Span::device(&name, tensor.dtype, 0, bytes), &to);
            subgraph.code(Engine::Sp, &trigger("q", id).encode());
        }
        let loaded = nop().after(8, self.loads.len() as u32 * SubgraphWriter::DMA_INCREMENT);
        let code: Vec<_> =
            [loaded].into_iter().chain(program.iter().copied().map(Instruction::new)).chain([nop()]).collect();
        subgraph.code(Engine::Dve, &assemble(&code));

        let (program, stop_at) = (load(&writer), Some(Place { core: 0, engine: Engine::Dve, slot: code.len() - 1 }));
        let run = |threads| program.run(Vec::new(), Options { threads, stop_at, ..Options::default() }).map(After);
        let (alone, together) = (run(1)?, run(4)?);
        for (address, partition) in [OUT, PSUM_BASE].into_iter().flat_map(|it| (0..PARTITIONS).map(move |p| (it, p))) {
            assert!(alone.bytes(address, partition, 0x4000) == together.bytes(address, partition, 0x4000));
        }
        Ok(together)
    }
}

pub struct After(pub Outcome);

impl After {
    fn bytes(&self, address: u32, channel: usize, len: usize) -> &[u8] {
        let space = if address >= PSUM_BASE { Space::Psum(0) } else { Space::Sbuf(0) };
        let address = address % PSUM_BASE;
        let (partition, offset) = ((address / SBUF_PARTITION_STEP) as usize, (address % SBUF_PARTITION_STEP) as usize);
        self.0.snapshot.as_ref().unwrap().read(space, partition + channel, offset..offset + len).unwrap()
    }

    pub fn rows(&self, address: u32, (_, dtype): Type, channels: usize, len: usize) -> Vec<Vec<f32>> {
        let row = |channel| {
            let mut row = vec![0.0; len];
            to_f32(dtype, self.bytes(address, channel, len * dtype.size()), &mut row);
            row
        };
        (0..channels).map(row).collect()
    }

    pub fn words(&self, address: u32, len: usize) -> Vec<i32> {
        self.bytes(address, 0, 4 * len).as_chunks().0.iter().map(|&word| i32::from_le_bytes(word)).collect()
    }
}

/// Applies `function` to the row, the column and the value of each element.
pub fn mapped(rows: &[Vec<f32>], function: impl Fn(usize, usize, f32) -> f32) -> Vec<Vec<f32>> {
    let row = |(r, row): (usize, &Vec<f32>)| row.iter().enumerate().map(|(c, &value)| function(r, c, value)).collect();
    rows.iter().enumerate().map(row).collect()
}
