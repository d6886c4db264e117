//! Turns the operands of one instruction into checked values.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use npuscope_neuron::firmware::PoolDispatch;
use npuscope_neuron::isa::{self, DataType, PARTITIONS, PSUM_PARTITION_STEP, Pattern, Slot};
use npuscope_neuron::neff::{Neff, Subgraph};
use npuscope_tensor::Dtype;

use crate::dma::Transfer;
use crate::fault::refuse;
use crate::layout::Layout;
use crate::semaphores::Registers;
use crate::view::{Axis, View, Walk};
use crate::{Place, Problem, Space};

/// The most elements that an operand may have in one partition: four times what SBUF can hold.
pub(crate) const MAX_ELEMENTS: u64 = 1 << 20;
const ADDRESS_IN_REGISTER: u32 = 0x80 << 24;
const OTHER_ADDRESS_FLAGS: u32 = 0x60 << 24;

/// SBUF and PSUM are prepared in columns of this many bytes, and only where some instruction reaches.
pub(crate) const COLUMN_BYTES: usize = 4096;

/// A bit for each column of the two memories.
#[derive(Clone, Copy, Default)]
pub(crate) struct Columns {
    pub sbuf: u64,
    pub psum: u64,
}

/// What the decoding of one instruction can look at, and what it leaves behind.
pub(crate) struct Decoder<'a> {
    pub neff: &'a Neff,
    pub layout: &'a Layout,
    pub dispatch: &'a PoolDispatch,
    pub place: Place,
    /// The slot of each label in this stream.
    pub labels: &'a HashMap<u32, usize>,
    /// Known only when the instruction is about to execute.
    pub registers: Option<&'a Registers>,
    /// Set when an operand is in a register that is not known yet. The instruction is then decoded again each time
    /// that it executes.
    pub needs_registers: bool,
    /// The semantics that it relies on, and that no real file has checked.
    pub assumptions: Vec<&'static str>,
    /// The columns that the operands so far have reached.
    pub reached: Columns,
    /// The queued transfers that have been decoded, by their place in the subgraph's list.
    pub transfers: HashMap<usize, Result<Arc<Transfer>, Problem>>,
}

/// The host's type for a data type code.
pub(crate) fn element_type(code: DataType) -> Result<Dtype, Problem> {
    Ok(match code {
        DataType::U8 => Dtype::U8,
        DataType::I8 => Dtype::I8,
        DataType::U16 => Dtype::U16,
        DataType::I16 => Dtype::I16,
        DataType::U32 => Dtype::U32,
        DataType::I32 => Dtype::I32,
        DataType::U64 => Dtype::U64,
        DataType::I64 => Dtype::I64,
        DataType::FP8_E3M4 => Dtype::F8E3M4,
        DataType::FP8_E4M3 => Dtype::F8E4M3,
        DataType::FP8_E5M2 => Dtype::F8E5M2,
        DataType::FP16 => Dtype::F16,
        DataType::BF16 => Dtype::Bf16,
        DataType::FP32 | DataType::FP32R => Dtype::F32,
        _ => refuse!(Unsupported, "data type {code}"),
    })
}

/// A register number as an index.
pub(crate) fn register_index(number: impl Into<u32>) -> Result<usize, Problem> {
    let (number, count) = (number.into() as usize, size_of::<Registers>() / size_of::<u32>());
    if number >= count {
        refuse!(OutOfBounds, "register {number}, but an engine has {count}");
    }
    Ok(number)
}

/// Requires that two operands pair up element by element.
pub(crate) fn same_length(src: usize, dst: &View) -> Result<(), Problem> {
    if src != dst.len() {
        refuse!(Invalid, "it has {src} elements per partition for a destination of {}", dst.len());
    }
    Ok(())
}

impl<'a> Decoder<'a> {
    pub fn subgraph(&self) -> &'a Subgraph {
        &self.neff.subgraphs[self.place.core]
    }

    /// The slot that is being decoded, and all that follow it.
    pub fn code_from_here(&self) -> &'a [Slot] {
        &isa::slots(self.subgraph().code(self.place.engine))[self.place.slot..]
    }

    /// Notes that the instruction relies on `what`, which no real file has checked.
    pub fn assume(&mut self, what: &'static str) {
        if !self.assumptions.contains(&what) {
            self.assumptions.push(what);
        }
    }

    pub fn assume_if(&mut self, condition: bool, what: &'static str) {
        if condition {
            self.assume(what);
        }
    }

    /// The value of a register, or a placeholder while the program is being loaded.
    pub fn register(&mut self, number: impl Into<u32>) -> Result<u32, Problem> {
        let index = register_index(number)?;
        self.needs_registers |= self.registers.is_none();
        Ok(self.registers.map_or(0, |registers| registers[index]))
    }

    /// Like [`element_type`], and notes the types that no real file has checked.
    pub fn dtype(&mut self, code: DataType) -> Result<Dtype, Problem> {
        let dtype = element_type(code)?;
        self.assume_if(dtype.is_float() && dtype.size() == 1, "the fp8 formats and their rounding");
        self.assume_if(code == DataType::FP32R, "fp32r computed as fp32");
        Ok(dtype)
    }

    /// An operand with this pattern in each of `channels` partitions.
    pub fn view<const N: usize>(
        &mut self,
        pattern: &Pattern<N>,
        code: DataType,
        channels: u8,
    ) -> Result<View, Problem> {
        let dtype = self.dtype(code)?;
        let axes = (pattern.steps.iter().zip(pattern.counts))
            .map(|(&step, count)| Axis { step: i32::from(step) * dtype.size() as i32, count: count.into() });
        let (mut len, mut low, mut high) = (1, 0, dtype.size() as i64);
        for axis in axes.clone() {
            let reach = i64::from(axis.step) * (i64::from(axis.count) - 1);
            (low, high) = (low + reach.min(0), high + reach.max(0));
            len *= u64::from(axis.count);
        }
        if len == 0 || channels == 0 {
            refuse!(Invalid, "an operand has no elements");
        }
        if len > MAX_ELEMENTS {
            refuse!(Unsupported, "an operand of {len} elements per partition");
        }
        let (space, partition, start) = self.locate(pattern.address)?;
        self.check_extent(space, partition..partition + i64::from(channels), start + low..start + high)?;
        let plane = if matches!(space, Space::Sbuf(_)) { self.layout.sbuf } else { self.layout.psum };
        Ok(View {
            block: self.layout.block(space) as u32,
            pitch: plane.pitch as u32,
            offset: (start + low) as u32,
            len: len as u32,
            walk: Walk::new(axes, dtype.size()),
            dtype,
            partition: partition as u8,
            channels,
        })
    }

    /// An operand of one element in each partition.
    pub fn scalars(&mut self, address: u32, code: DataType, channels: u8) -> Result<View, Problem> {
        self.view(&Pattern::<1>::contiguous(address, 1), code, channels)
    }

    pub fn is_psum(&self, view: &View) -> bool {
        matches!(self.layout.space(view.block as usize), Space::Psum(_))
    }

    /// The memory, partition and offset of an on-chip address.
    fn locate(&mut self, mut address: u32) -> Result<(Space, i64, i64), Problem> {
        if address & OTHER_ADDRESS_FLAGS != 0 {
            refuse!(Unsupported, "address {address:#x}, which is indirect or has its shape in a register");
        }
        if address & ADDRESS_IN_REGISTER != 0 {
            self.assume("an operand's address in a register");
            address = self.register(address & 0xff)?;
        }
        let (space, address, step) = match address.checked_sub(isa::PSUM_BASE) {
            None => (Space::Sbuf(self.place.core), address, isa::SBUF_PARTITION_STEP),
            Some(address) => {
                self.assume_if(address >= PSUM_PARTITION_STEP, "PSUM partitions 32 KiB apart");
                (Space::Psum(self.place.core), address, PSUM_PARTITION_STEP)
            }
        };
        Ok((space, (address / step).into(), (address % step).into()))
    }

    /// Requires that the box around an on-chip operand lie inside its memory.
    pub fn check_extent(&mut self, space: Space, partitions: Range<i64>, bytes: Range<i64>) -> Result<(), Problem> {
        let (name, width, reached) = match space {
            Space::Psum(_) => ("PSUM", self.layout.psum.width, &mut self.reached.psum),
            _ => ("SBUF", self.layout.sbuf.width, &mut self.reached.sbuf),
        };
        if partitions.start < 0 || partitions.end > PARTITIONS as i64 {
            refuse!(OutOfBounds, "it reaches partitions {partitions:?} of {name}, which has {PARTITIONS}");
        }
        if bytes.start < 0 || bytes.end > width as i64 {
            refuse!(OutOfBounds, "it reaches bytes {bytes:?} of each {name} partition, which has {width}");
        }
        let (first, last) = (bytes.start as usize / COLUMN_BYTES, (bytes.end as usize - 1) / COLUMN_BYTES);
        *reached |= u64::MAX << first & u64::MAX >> (63 - last);
        Ok(())
    }
}
