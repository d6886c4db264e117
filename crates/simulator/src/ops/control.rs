//! Instructions for registers, branches and semaphores.

use npuscope_neuron::isa::{self, BranchTest, ClearMode, Comparison, DataType, ScalarSource, Update};
use npuscope_neuron::neff::Dimension;
use npuscope_tensor::Dtype;

use super::integer::{self, IntegerOp};
use super::{Action, Context, Decoded, Flow, Operation};
use crate::decode::{Decoder, element_type, register_index};
use crate::dma::Side;
use crate::fault::refuse;
use crate::semaphores::Registers;
use crate::{AccessKind, Problem, Purpose};

/// An action whose meaning others have reported.
pub(super) fn reported(action: Action, decoder: &mut Decoder) -> Decoded {
    decoder.assume("barriers, halts and instructions without an effect on data");
    Ok(action)
}

/// A scalar operand of up to 64 bits.
#[derive(Clone, Copy)]
enum Scalar {
    Immediate(u64),
    /// The registers of the low half and, for a 64-bit type, the high half.
    Registers(usize, Option<usize>),
}

impl Scalar {
    fn registers([low, high]: [u8; 2], dtype: Dtype) -> Result<Self, Problem> {
        Ok(Self::Registers(register_index(low)?, (dtype.size() == 8).then(|| register_index(high)).transpose()?))
    }

    fn choose(source: ScalarSource, registers: [u8; 2], immediate: u64, dtype: Dtype) -> Result<Self, Problem> {
        match source {
            ScalarSource::REGISTER => Self::registers(registers, dtype),
            ScalarSource::IMMEDIATE => Ok(Self::Immediate(immediate)),
            other => refuse!(Unsupported, "operand source {other}"),
        }
    }

    fn bits(self, registers: &Registers) -> u64 {
        match self {
            Self::Immediate(bits) => bits,
            Self::Registers(low, high) => {
                u64::from(high.map_or(0, |high| registers[high])) << 32 | u64::from(registers[low])
            }
        }
    }
}

fn integer_type(code: DataType) -> Result<Dtype, Problem> {
    match element_type(code)? {
        dtype if dtype.is_float() => refuse!(Unsupported, "register arithmetic in {code}"),
        dtype => Ok(dtype),
    }
}

/// Each value, and the register that takes it.
struct Move(Vec<(Scalar, usize)>);

pub(super) fn move_registers(it: &isa::Move, decoder: &mut Decoder) -> Decoded {
    decoder.assume("Move");
    if usize::from(it.count) > it.dst.len() || element_type(it.data_type)?.size() != 4 {
        refuse!(Unsupported, "a move of {} registers of type {}", it.count, it.data_type);
    }
    let one = |index: usize| {
        let value = Scalar::choose(it.source, [it.src[index], 0], it.imm[index].0.into(), Dtype::U32)?;
        Ok((value, register_index(it.dst[index])?))
    };
    Ok(Move((0..it.count.into()).map(one).collect::<Result<_, _>>()?).into())
}

impl Operation for Move {
    fn observe(&self, _: &mut Context) {}

    fn execute(&self, context: &mut Context) -> Result<Flow, Problem> {
        let before = *context.registers;
        for &(value, register) in &self.0 {
            context.registers[register] = value.bits(&before) as u32;
        }
        Ok(Flow::Next)
    }
}

struct RegisterAlu {
    op: IntegerOp,
    dtype: Dtype,
    operands: [Scalar; 2],
    /// The registers for each 32 bits of the result, lowest first.
    dst: Vec<usize>,
}

pub(super) fn register_alu(it: &isa::RegisterAlu, decoder: &mut Decoder) -> Decoded {
    let dtype = integer_type(it.src_type)?;
    // Real files leave the result's type at zero.
    let dst_type = if it.dst_type == DataType::INVALID { dtype } else { integer_type(it.dst_type)? };
    let is_checked = dtype == Dtype::U32 && dst_type == dtype && it.src1_source == ScalarSource::IMMEDIATE;
    decoder.assume_if(!is_checked, "register arithmetic other than u32 with an immediate");
    let operands = [Scalar::registers(it.src0, dtype)?, Scalar::choose(it.src1_source, it.src1, it.imm.0, dtype)?];
    let dst = it.dst.into_iter().take(dst_type.size().div_ceil(4)).map(register_index).collect::<Result<_, _>>()?;
    Ok(RegisterAlu { op: IntegerOp::decode(it.op, dtype, decoder)?, dtype, operands, dst }.into())
}

impl Operation for RegisterAlu {
    fn observe(&self, _: &mut Context) {}

    fn execute(&self, context: &mut Context) -> Result<Flow, Problem> {
        let [a, b] = self.operands.map(|operand| integer::from_bits(self.dtype, operand.bits(context.registers)));
        let result = self.op.apply(a, b);
        for (half, &register) in self.dst.iter().enumerate() {
            context.registers[register] = (result >> (32 * half)) as u32;
        }
        Ok(Flow::Next)
    }
}

struct Branch {
    comparison: Comparison,
    dtype: Dtype,
    operands: [Scalar; 2],
    target: usize,
}

pub(super) fn branch(it: &isa::CompareBranch, decoder: &mut Decoder) -> Decoded {
    use Comparison::*;
    decoder.assume("branches");
    if it.target_registers != [0, 0] {
        refuse!(Unsupported, "a branch to an address in registers");
    }
    let Some(&target) = decoder.labels.get(&it.label) else {
        refuse!(Invalid, "it branches to label {}, which its stream does not have", it.label);
    };
    if it.test == BranchTest::ALWAYS {
        return Ok(Action::Flow(Flow::Jump(target)));
    }
    let dtype = integer_type(it.data_type)?;
    if it.test.name().is_none() || dtype.size() == 8 {
        refuse!(Unsupported, "branch test {} on {}", it.test, it.data_type);
    }
    let comparison = [Less, LessOrEqual, Equal, NotEqual, GreaterOrEqual, Greater][usize::from(it.test.0 % 8 - 1)];
    let source = if it.test.0 < BranchTest::LT_REGISTER.0 { ScalarSource::IMMEDIATE } else { ScalarSource::REGISTER };
    let operands =
        [Scalar::registers([it.src0, 0], dtype)?, Scalar::choose(source, [it.src1, 0], it.imm.0.into(), dtype)?];
    Ok(Branch { comparison, dtype, operands, target }.into())
}

impl Operation for Branch {
    fn observe(&self, _: &mut Context) {}

    fn execute(&self, context: &mut Context) -> Result<Flow, Problem> {
        let [a, b] = self.operands.map(|operand| integer::from_bits(self.dtype, operand.bits(context.registers)));
        Ok(if self.comparison.holds(a, b) { Flow::Jump(self.target) } else { Flow::Next })
    }
}

/// The memory of a load or store of registers, and its number of elements.
fn register_side(it: &isa::RegisterTransfer, decoder: &mut Decoder) -> Result<(Side, usize), Problem> {
    let dtype = element_type(it.data_type)?;
    let count = usize::from(it.counts[0]) * usize::from(it.counts[1]);
    if dtype.size() > 4 || dtype.is_narrow_float() || count == 0 || count > it.data.len() {
        refuse!(Unsupported, "a transfer of {count} elements of {} to or from registers", it.data_type);
    }
    decoder.assume_if(count > 1 || dtype.size() != 4, "register loads of other than one word");
    let size = dtype.size() as i64;
    let repeat = |axis: usize| Dimension { step: i64::from(it.steps[axis]) * size, count: it.counts[axis].into() };
    let dimensions = [Dimension { step: 1, count: size as u64 }, repeat(0), repeat(1)];
    let variable = decoder.variable(it.variable)?;
    Ok((decoder.side(variable, it.offset.0.into(), &dimensions, dtype)?, count))
}

struct LoadRegisters {
    src: Side,
    registers: Vec<usize>,
}

pub(super) fn load_registers(it: &isa::RegisterTransfer, decoder: &mut Decoder) -> Decoded {
    let (src, count) = register_side(it, decoder)?;
    let registers = it.data[..count].iter().map(|&number| register_index(number)).collect::<Result<_, _>>()?;
    Ok(LoadRegisters { src, registers }.into())
}

impl Operation for LoadRegisters {
    fn observe(&self, context: &mut Context) {
        self.src.report(context, AccessKind::Read, Purpose::Control);
    }

    fn execute(&self, context: &mut Context) -> Result<Flow, Problem> {
        let dtype = if self.src.dtype.is_float() { Dtype::U32 } else { self.src.dtype };
        let mut bytes = vec![0; self.src.bytes];
        self.src.cursor(0).read(&context.storage.memory(), &mut bytes);
        for (&register, element) in self.registers.iter().zip(bytes.chunks_exact(dtype.size())) {
            context.registers[register] = integer::read(dtype, element) as u32;
        }
        Ok(Flow::Next)
    }
}

struct StoreRegisters {
    dst: Side,
    bytes: Vec<u8>,
}

pub(super) fn store_registers(it: &isa::RegisterTransfer, decoder: &mut Decoder) -> Decoded {
    decoder.assume("stores from registers");
    let (dst, count) = register_side(it, decoder)?;
    let mut bytes = Vec::new();
    match (it.source, it.data.get(..dst.bytes)) {
        (ScalarSource::IMMEDIATE, Some(values)) => bytes.extend(values),
        (ScalarSource::REGISTER, _) => {
            for &number in &it.data[..count] {
                bytes.extend(&decoder.register(number)?.to_le_bytes()[..dst.dtype.size()]);
            }
        }
        (source, _) => refuse!(Unsupported, "a store of {} bytes from source {source}", dst.bytes),
    }
    Ok(StoreRegisters { dst, bytes }.into())
}

impl Operation for StoreRegisters {
    fn observe(&self, context: &mut Context) {
        self.dst.report(context, AccessKind::Write, Purpose::Data);
    }

    fn execute(&self, context: &mut Context) -> Result<Flow, Problem> {
        context.storage.make_writable(self.dst.block);
        self.dst.cursor(0).write(&mut context.storage.memory(), &self.bytes);
        Ok(Flow::Next)
    }
}

pub(super) fn clear(it: &isa::SemaphoreRangeClear, decoder: &mut Decoder) -> Decoded {
    decoder.assume("SemaphoreRangeClear");
    let is_in_mask = |index: &u8| it.mask[usize::from(index / 64)].0 >> (index % 64) & 1 == 1;
    Ok(Action::Updates(match it.mode {
        ClearMode::EVENTS => (it.first..=it.last).map(Update::clear_event).collect(),
        ClearMode::SEMAPHORES => (it.first..=it.last).map(Update::zero).collect(),
        ClearMode::SEMAPHORE_MASK => (0..=u8::MAX).filter(is_in_mask).map(Update::zero).collect(),
        other => refuse!(Unsupported, "clear mode {other}"),
    }))
}
