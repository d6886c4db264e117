//! Element-wise instructions. Each is a chain: load the source, apply a few stages, store the result.

mod chain;

use npuscope_neuron::isa::{self, Accumulate, AluOp, BiasSource, DataType, ImmediateSource, Reverse};
use npuscope_tensor::Dtype;

use self::chain::{FloatChain, FloatStage, IntegerChain, IntegerStage, Operand, Sum};
use super::Decoded;
use super::activation::Function;
use super::alu::FloatOp;
use super::integer::{IntegerOp, is_integer_op};
use super::moves::Copy;
use crate::Problem;
use crate::decode::{Decoder, same_length};
use crate::fault::refuse;
use crate::view::View;

/// How an instruction reads its elements.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Domain {
    /// As fp32 values, unless its operations are integer ones.
    Arith,
    /// As integers; floats give their bits.
    Bitvec,
    /// As 64-bit integers.
    Address,
}

/// An operation and its second operand, before the chain is known to be of floats or of integers.
struct Link {
    op: AluOp,
    operand: Operand,
    swapped: bool,
}

/// An immediate as an instruction gives it.
#[derive(Clone, Copy)]
struct Immediate {
    bits: u64,
    source: ImmediateSource,
    data_type: DataType,
}

impl Immediate {
    fn operand(self, channels: u8, decoder: &mut Decoder) -> Result<Operand, Problem> {
        let is_in_register = matches!(self.source, ImmediateSource::REGISTER | ImmediateSource::REGISTER_POINTER);
        decoder.assume_if(is_in_register, "an immediate in a register");
        let bits = if is_in_register { decoder.register(self.bits as u8)?.into() } else { self.bits };
        Ok(match self.source {
            ImmediateSource::SLOT | ImmediateSource::REGISTER => {
                Operand::Constant(decoder.dtype(self.data_type)?, bits)
            }
            ImmediateSource::POINTER | ImmediateSource::REGISTER_POINTER => {
                Operand::Scalars(decoder.scalars(bits as u32, self.data_type, channels)?)
            }
            other => refuse!(Unsupported, "immediate source {other}"),
        })
    }
}

/// The links of `(src op0 imm0) op1 imm1`, without those that are bypassed.
fn scalar_links<const N: usize>(
    stages: [(AluOp, Immediate); N],
    reverse: Reverse,
    channels: u8,
    decoder: &mut Decoder,
) -> Result<Vec<Link>, Problem> {
    let used = (0..).zip(stages).filter(|(_, (op, _))| *op != AluOp::BYPASS);
    let link = |(stage, (op, immediate)): (u8, (AluOp, Immediate))| {
        Ok(Link { op, operand: immediate.operand(channels, decoder)?, swapped: reverse.swaps(stage) })
    };
    used.map(link).collect()
}

fn float_chain(src: View, stages: Vec<FloatStage>, sum: Option<Sum>, dst: View) -> Decoded {
    same_length(src.len(), &dst)?;
    if stages.is_empty() && sum.is_none() && src.dtype == dst.dtype && src.dtype.is_float() {
        return Ok(Copy { src, dst }.into());
    }
    Ok(FloatChain { src, stages, sum, dst }.into())
}

fn chain(domain: Domain, src: View, links: Vec<Link>, dst: View, decoder: &mut Decoder) -> Decoded {
    same_length(src.len(), &dst)?;
    for link in &links {
        if let Operand::Elements(view) = &link.operand {
            same_length(view.len(), &dst)?;
        }
    }
    if domain == Domain::Arith && !links.iter().any(|link| is_integer_op(link.op)) {
        let stage =
            |Link { op, operand, swapped }| Ok(FloatStage::Binary(FloatOp::decode(op, decoder)?, operand, swapped));
        return float_chain(src, links.into_iter().map(stage).collect::<Result<_, _>>()?, None, dst);
    }
    if domain == Domain::Arith && !links.iter().all(|link| is_integer_op(link.op)) {
        refuse!(Unsupported, "an integer and a floating-point operation in one instruction");
    }
    let raw = |view: View| if domain == Domain::Bitvec { view.raw_bits() } else { view };
    let width = if domain == Domain::Address { Dtype::I64 } else { src.dtype };
    let stage = |Link { op, operand, swapped }| {
        let operand = match operand {
            Operand::Scalars(view) => Operand::Scalars(raw(view)),
            Operand::Elements(view) => Operand::Elements(raw(view)),
            Operand::Constant(_, bits) if domain == Domain::Bitvec => Operand::Constant(raw(src).dtype, bits),
            constant => constant,
        };
        let rounds = domain == Domain::Arith && (operand.dtype().is_float() || src.dtype.is_float());
        decoder.assume_if(rounds, "floats rounded for an integer operation");
        Ok(IntegerStage { op: IntegerOp::decode(op, width, decoder)?, operand, swapped })
    };
    let stages = links.into_iter().map(stage).collect::<Result<_, _>>()?;
    Ok(IntegerChain { src: raw(src), stages, dst: raw(dst) }.into())
}

pub(super) fn activate(it: &isa::Activate, decoder: &mut Decoder) -> Decoded {
    let src = decoder.view(&it.src, it.src_bias_types.first(), it.channels)?;
    let dst = decoder.view(&it.dst, it.dst_type, it.channels)?;
    let float = |word: isa::Word, source| Immediate { bits: word.0.into(), source, data_type: DataType::FP32 };
    let bias = match it.bias_source {
        BiasSource::SLOT => float(it.bias, ImmediateSource::SLOT),
        BiasSource::POINTER => {
            Immediate { data_type: it.src_bias_types.second(), ..float(it.bias, ImmediateSource::POINTER) }
        }
        other => refuse!(Unsupported, "bias source {other}"),
    };
    let mut stages = Vec::new();
    for (op, immediate, neutral) in
        [(FloatOp::MULTIPLY, float(it.scale, it.scale_source), 1.0), (FloatOp::ADD, bias, 0.0)]
    {
        match immediate.operand(it.channels, decoder)? {
            Operand::Constant(_, bits) if f32::from_bits(bits as u32) == neutral => {}
            operand => stages.push(FloatStage::Binary(op, operand, false)),
        }
    }
    if let Some(function) = Function::decode(it.function, decoder)? {
        let parameter = function.has_parameter().then(|| float(it.imm, it.imm_source).operand(it.channels, decoder));
        stages.push(FloatStage::Function(function, parameter.transpose()?));
    }
    let sum = match it.accumulate {
        Accumulate::IDLE => None,
        Accumulate::ZERO => Some(Sum { zeroes: true, adds: false }),
        Accumulate::ADD => Some(Sum { zeroes: false, adds: true }),
        Accumulate::ZERO_THEN_ADD => Some(Sum { zeroes: true, adds: true }),
        other => refuse!(Unsupported, "accumulator command {other}"),
    };
    decoder.assume_if(it.accumulate == Accumulate::ZERO, "zeroing the accumulator without adding to it");
    float_chain(src, stages, sum, dst)
}

pub(super) fn tensor_tensor(it: &isa::TensorTensor, domain: Domain, decoder: &mut Decoder) -> Decoded {
    decoder.assume_if(domain == Domain::Bitvec, "TensorTensorBitvec");
    let src = decoder.view(&it.src0, it.src_types.first(), it.channels)?;
    let operand = Operand::Elements(decoder.view(&it.src1, it.src_types.second(), it.channels)?);
    let dst = decoder.view(&it.dst, it.dst_type, it.channels)?;
    chain(domain, src, vec![Link { op: it.op, operand, swapped: false }], dst, decoder)
}

pub(super) fn extended_tensor_tensor(it: &isa::Extended, decoder: &mut Decoder) -> Decoded {
    decoder.assume("the extended tensor-tensor instruction, on 16 channels for each active core");
    if it.op != AluOp::ADD && it.op != AluOp::MULTIPLY {
        refuse!(Invalid, "an extended tensor-tensor can add or multiply, but its operation is {}", it.op);
    }
    let channels = 16 * it.active_cores();
    let src = decoder.view(&it.src0, it.src_types.first(), channels)?;
    let operand = Operand::Elements(decoder.view(&it.src1, it.src_types.second(), channels)?);
    let dst = decoder.view(&it.dst, it.dst_type, channels)?;
    chain(Domain::Arith, src, vec![Link { op: it.op, operand, swapped: false }], dst, decoder)
}

// The vector engine's accumulator is left out below: the one instruction that reads it has no known layout, and faults.

pub(super) fn tensor_scalar(it: &isa::TensorScalar, domain: Domain, decoder: &mut Decoder) -> Decoded {
    let src = decoder.view(&it.src, it.src_type, it.channels)?;
    let dst = decoder.view(&it.dst, it.dst_type, it.channels)?;
    let data_type = if domain == Domain::Arith { DataType::FP32 } else { it.src_type };
    let stages = [(it.op0, it.imm0, it.imm0_source), (it.op1, it.imm1, it.imm1_source)]
        .map(|(op, word, source)| (op, Immediate { bits: word.0.into(), source, data_type }));
    let links = scalar_links(stages, it.reverse, it.channels, decoder)?;
    chain(domain, src, links, dst, decoder)
}

pub(super) fn scalar_tensor_tensor(it: &isa::ScalarTensorTensor, domain: Domain, decoder: &mut Decoder) -> Decoded {
    decoder.assume("ScalarTensorTensor");
    let src = decoder.view(&it.src0, it.src_types.first(), it.channels)?;
    let operand = Operand::Elements(decoder.view(&it.src1, it.src_types.second(), it.channels)?);
    let dst = decoder.view(&it.dst, it.dst_type, it.channels)?;
    let immediate = Immediate { bits: it.imm.0.into(), source: it.imm_source, data_type: it.imm_type };
    let mut links = scalar_links([(it.op0, immediate)], it.reverse, it.channels, decoder)?;
    links.push(Link { op: it.op1, operand, swapped: it.reverse.swaps(1) });
    chain(domain, src, links, dst, decoder)
}

pub(super) fn tensor_scalar_address(it: &isa::TensorScalarAddr, decoder: &mut Decoder) -> Decoded {
    let src = decoder.view(&it.src, it.src_dst_types.first(), it.channels)?;
    let dst = decoder.view(&it.dst, it.src_dst_types.second(), it.channels)?;
    let stages = [
        (it.op0, Immediate { bits: it.imm0.0, source: it.imm0_source, data_type: it.imm_types.first() }),
        (it.op1, Immediate { bits: it.imm1.0, source: it.imm1_source, data_type: it.imm_types.second() }),
    ];
    let links = scalar_links(stages, it.reverse, it.channels, decoder)?;
    chain(Domain::Address, src, links, dst, decoder)
}

pub(super) fn cast(it: &isa::Unary, decoder: &mut Decoder) -> Decoded {
    let (src, dst) = decoder.unary(it)?;
    float_chain(src, Vec::new(), None, dst)
}

pub(super) fn reciprocal(it: &isa::Unary, decoder: &mut Decoder) -> Decoded {
    let (src, dst) = decoder.unary(it)?;
    let one = Operand::Constant(Dtype::F32, 1f32.to_bits().into());
    float_chain(src, vec![FloatStage::Binary(FloatOp::DIVIDE, one, true)], None, dst)
}
