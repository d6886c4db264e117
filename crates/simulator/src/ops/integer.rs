//! Integer arithmetic. Every value is widened to `i128`, which holds signed and unsigned types alike.

use npuscope_neuron::isa::AluOp;
use npuscope_tensor::Dtype;
use npuscope_tensor::convert::{from_f32, to_f32};

use crate::Problem;
use crate::decode::Decoder;
use crate::fault::refuse;
use crate::memory::Memory;
use crate::simd::Aligned;
use crate::view::View;

/// Whether an operation works on integers even in an arithmetic instruction.
pub(super) fn is_integer_op(op: AluOp) -> bool {
    op.0 >= AluOp::INT_ADD.0
}

/// An operation on integers of some width.
#[derive(Clone, Copy)]
pub(super) struct IntegerOp {
    function: fn(i128, i128, u32) -> i128,
    bits: u32,
    /// For the codes that impose a signedness on their operands, whether that is signed.
    signed: Option<bool>,
}

fn unsigned(value: i128, bits: u32) -> i128 {
    value & ((1 << bits) - 1)
}

fn signed(value: i128, bits: u32) -> i128 {
    value << (128 - bits) >> (128 - bits)
}

/// A shift by the width or more moves every bit out.
fn distance(amount: i128, bits: u32) -> u32 {
    amount.clamp(0, bits.into()) as u32
}

impl IntegerOp {
    /// `op` on values as wide as `dtype`.
    pub fn decode(op: AluOp, dtype: Dtype, decoder: &mut Decoder) -> Result<Self, Problem> {
        use AluOp as Op;
        let function: fn(i128, i128, u32) -> i128 = match op {
            Op::BYPASS => |a, _, _| a,
            Op::ADD | Op::INT_ADD => |a, b, _| a.wrapping_add(b),
            Op::SUBTRACT | Op::INT_SUBTRACT => |a, b, _| a.wrapping_sub(b),
            Op::MULTIPLY | Op::INT_MULTIPLY | Op::UINT_MULTIPLY => |a, b, _| a.wrapping_mul(b),
            Op::DIVIDE | Op::INT_DIVIDE | Op::UINT_DIVIDE => |a, b, _| a.checked_div(b).unwrap_or(-1),
            Op::MOD | Op::INT_MOD | Op::UINT_MOD => |a, b, _| a.checked_rem(b).unwrap_or(a),
            Op::MAX | Op::INT_MAX | Op::UINT_MAX => |a, b, _| a.max(b),
            Op::MIN | Op::INT_MIN | Op::UINT_MIN => |a, b, _| a.min(b),
            Op::ABS | Op::INT_ABS => |a, _, _| a.wrapping_abs(),
            Op::ABS_DIFF | Op::INT_ABS_DIFF => |a, b, _| a.wrapping_sub(b).wrapping_abs(),
            Op::ABS_MAX | Op::INT_ABS_MAX => |a, b, _| a.wrapping_abs().max(b.wrapping_abs()),
            Op::ABS_MIN | Op::INT_ABS_MIN => |a, b, _| a.wrapping_abs().min(b.wrapping_abs()),
            Op::BIT_NOT => |a, _, _| !a,
            Op::BIT_AND => |a, b, _| a & b,
            Op::BIT_OR => |a, b, _| a | b,
            Op::BIT_XOR => |a, b, _| a ^ b,
            Op::ARITH_SHIFT_LEFT | Op::LOGICAL_SHIFT_LEFT => |a, b, bits| a << distance(b, bits),
            Op::ARITH_SHIFT_RIGHT => |a, b, bits| signed(a, bits) >> distance(b, bits),
            Op::LOGICAL_SHIFT_RIGHT => |a, b, bits| unsigned(a, bits) >> distance(b, bits),
            Op::LOGICAL_AND => |a, b, _| (a != 0 && b != 0).into(),
            Op::LOGICAL_OR => |a, b, _| (a != 0 || b != 0).into(),
            Op::LOGICAL_XOR => |a, b, _| ((a != 0) != (b != 0)).into(),
            Op::EQ | Op::INT_EQ => |a, b, _| (a == b).into(),
            Op::NE | Op::INT_NE => |a, b, _| (a != b).into(),
            Op::GT | Op::INT_GT | Op::UINT_GT => |a, b, _| (a > b).into(),
            Op::GE | Op::INT_GE | Op::UINT_GE => |a, b, _| (a >= b).into(),
            Op::LE | Op::INT_LE | Op::UINT_LE => |a, b, _| (a <= b).into(),
            Op::LT | Op::INT_LT | Op::UINT_LT => |a, b, _| (a < b).into(),
            _ => refuse!(Unsupported, "operation {op} on integers"),
        };
        let checked = [Op::BYPASS, Op::ARITH_SHIFT_RIGHT, Op::ADD, Op::MULTIPLY, Op::INT_ADD];
        decoder.assume_if(!checked.contains(&op), "an integer ALU operation that no real file uses");
        let bits = 8 * dtype.size() as u32;
        Ok(match is_integer_op(op) {
            // Narrow operands are widened before these codes read them as signed or unsigned.
            true => Self { function, bits: bits.max(32), signed: Some(op.0 < Op::UINT_MAX.0) },
            false => Self { function, bits, signed: None },
        })
    }

    pub fn apply(self, a: i128, b: i128) -> i128 {
        let [a, b] = match self.signed {
            None => [a, b],
            Some(true) => [a, b].map(|value| signed(value, self.bits)),
            Some(false) => [a, b].map(|value| unsigned(value, self.bits)),
        };
        (self.function)(a, b, self.bits)
    }
}

/// The value of an integer type whose bits are the low ones of `bits`.
pub(crate) fn from_bits(dtype: Dtype, bits: u64) -> i128 {
    let is_signed = matches!(dtype, Dtype::I8 | Dtype::I16 | Dtype::I32 | Dtype::I64);
    let extend = if is_signed { signed } else { unsigned };
    extend(bits.into(), 8 * dtype.size() as u32)
}

/// The value of one element. A float is rounded.
pub(crate) fn read(dtype: Dtype, element: &[u8]) -> i128 {
    if dtype.is_float() {
        let mut value = [0.0];
        to_f32(dtype, element, &mut value);
        return value[0].round_ties_even() as i128;
    }
    let mut bits = [0; 8];
    bits[..element.len()].copy_from_slice(element);
    from_bits(dtype, u64::from_le_bytes(bits))
}

/// Stores one element. An integer type keeps the low bits.
pub(crate) fn write(dtype: Dtype, value: i128, element: &mut [u8]) {
    if dtype.is_float() {
        from_f32(dtype, &[value as f32], element);
    } else {
        element.copy_from_slice(&value.to_le_bytes()[..element.len()]);
    }
}

impl View {
    /// The same bytes, with a float type read as an unsigned integer.
    pub(super) fn raw_bits(self) -> Self {
        let dtype = match self.dtype.size() {
            _ if !self.dtype.is_float() => self.dtype,
            1 => Dtype::U8,
            2 => Dtype::U16,
            _ => Dtype::U32,
        };
        Self { dtype, ..self }
    }
}

impl Memory<'_> {
    /// One channel's elements as integers.
    pub(crate) fn integers<'s>(
        &self,
        view: &View,
        channel: usize,
        staging: &'s mut Aligned<u8>,
    ) -> impl Iterator<Item = i128> + Clone + use<'s> {
        let (row, dtype) = (staging.resized(view.row_bytes()), view.dtype);
        self.gather(view, channel, row);
        row.chunks_exact(dtype.size()).map(move |element| read(dtype, element))
    }

    /// Stores integers in one channel's elements.
    pub(super) fn store_integers(
        &mut self,
        view: &View,
        channel: usize,
        values: impl IntoIterator<Item = i128>,
        staging: &mut Aligned<u8>,
    ) {
        let row = staging.resized(view.row_bytes());
        for (element, value) in row.chunks_exact_mut(view.dtype.size()).zip(values) {
            write(view.dtype, value, element);
        }
        self.scatter(view, channel, row);
    }
}
