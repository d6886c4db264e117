//! The ALU's floating-point operations, over whole rows.

use npuscope_neuron::isa::AluOp;

use crate::Problem;
use crate::decode::Decoder;
use crate::fault::refuse;
use crate::simd::{LINE, keep_loop_plain, vectorised};

/// An operation that has a meaning in fp32.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct FloatOp(AluOp);

/// Evaluates `$body` with `$f` bound to the scalar function of `$op`, or gives `$otherwise`.
/// Each arm is compiled separately, so that a loop in `$body` becomes vector code.
macro_rules! with_function {
    ($op:expr, $f:ident => $body:expr, _ => $otherwise:expr) => {
        with_function!(@ $op, $f, $body, $otherwise,
            BYPASS: |a, _| a,
            ADD: |a, b| a + b,
            SUBTRACT: |a, b| a - b,
            MULTIPLY: |a, b| a * b,
            DIVIDE: |a, b| a / b,
            MAX: max,
            MIN: min,
            LOGICAL_AND: |a, b| truth((a != 0.0) & (b != 0.0)),
            LOGICAL_OR: |a, b| truth((a != 0.0) | (b != 0.0)),
            LOGICAL_XOR: |a, b| truth((a != 0.0) ^ (b != 0.0)),
            EQ: |a, b| truth(a == b),
            NE: |a, b| truth(a != b),
            GT: |a, b| truth(a > b),
            GE: |a, b| truth(a >= b),
            LE: |a, b| truth(a <= b),
            LT: |a, b| truth(a < b),
            ABS_DIFF: |a, b| (a - b).abs(),
            ABS: |a, _| a.abs(),
            POW: libm::powf,
            MOD: libm::fmodf,
            RSQRT: |a, _| 1.0 / a.sqrt(),
            ABS_MAX: |a, b| max(a.abs(), b.abs()),
            ABS_MIN: |a, b| min(a.abs(), b.abs()),
            RELU: |a, _| max(a, 0.0),
            SQUARE: |a, _| a * a,
        )
    };
    (@ $op:expr, $f:ident, $body:expr, $otherwise:expr, $($code:ident: $function:expr,)*) => {
        match $op {
            $(AluOp::$code => {
                let $f = binary($function);
                $body
            })*
            _ => $otherwise,
        }
    };
}

/// Gives a closure its argument types.
#[inline(always)]
fn binary<F: Fn(f32, f32) -> f32 + Copy>(function: F) -> F {
    function
}

#[inline(always)]
fn truth(holds: bool) -> f32 {
    if holds { 1.0 } else { 0.0 }
}

/// Unlike [`f32::max`], it keeps a NaN, so that a read of unwritten memory shows in the result.
#[inline(always)]
pub(super) fn max(a: f32, b: f32) -> f32 {
    if (a > b) | a.is_nan() { a } else { b }
}

#[inline(always)]
fn min(a: f32, b: f32) -> f32 {
    if (a < b) | a.is_nan() { a } else { b }
}

impl FloatOp {
    pub const ADD: Self = Self(AluOp::ADD);
    pub const MULTIPLY: Self = Self(AluOp::MULTIPLY);
    pub const DIVIDE: Self = Self(AluOp::DIVIDE);
    pub const MAX: Self = Self(AluOp::MAX);

    pub fn decode(op: AluOp, decoder: &mut Decoder) -> Result<Self, Problem> {
        use AluOp as Op;
        if !with_function!(op, _function => true, _ => false) {
            refuse!(Unsupported, "operation {op} on floating-point values");
        }
        let checked = [Op::BYPASS, Op::ADD, Op::SUBTRACT, Op::MULTIPLY, Op::MAX, Op::MIN, Op::LOGICAL_XOR];
        let is_checked = checked.contains(&op) || [Op::EQ, Op::NE, Op::GT, Op::GE, Op::LT].contains(&op);
        decoder.assume_if(!is_checked, "a floating-point ALU operation that no real file uses");
        Ok(Self(op))
    }

    /// Whether a reduction may combine its elements in any order, up to rounding.
    fn is_associative(self) -> bool {
        matches!(self.0, AluOp::ADD | AluOp::MULTIPLY | AluOp::MAX | AluOp::MIN)
    }
}

/// `values[i] = f(values[i], operands[i])`, for as many as both have.
///
/// It goes line by line, since rows are too short for the long preamble and scalar ending of the compiler's own loops.
#[inline(always)]
fn update(values: &mut [f32], operands: &[f32], f: impl Fn(f32, f32) -> f32) {
    let len = values.len().min(operands.len());
    let (values, operands) = (&mut values[..len], &operands[..len]);
    let line = |mut values: [f32; LINE], operands: &[f32; LINE]| {
        for (value, &operand) in values.iter_mut().zip(operands) {
            *value = f(*value, operand);
        }
        values
    };
    // The last line overlaps the one before it, so it is computed before anything changes.
    let Some(last) = values.last_chunk().zip(operands.last_chunk()).map(|(&values, operands)| line(values, operands))
    else {
        return values.iter_mut().zip(operands).for_each(|(value, &operand)| *value = f(*value, operand));
    };
    for (values, operands) in values.as_chunks_mut().0.iter_mut().zip(operands.as_chunks().0) {
        *values = line(*values, operands);
        keep_loop_plain();
    }
    values[len - LINE..].copy_from_slice(&last);
}

vectorised! {
    /// `values[i] = values[i] op operands[i]`, or with the two `swapped`.
    pub(super) fn combine(op: FloatOp, swapped: bool, values: &mut [f32], operands: &[f32]) {
        with_function!(op.0, f => match swapped {
            true => update(values, operands, |value, operand| f(operand, value)),
            false => update(values, operands, f),
        }, _ => {})
    }
}

vectorised! {
    /// Like [`combine`], with one operand for each of the equally long rows of `values`, which are whole lines.
    pub(super) fn combine_scalars(op: FloatOp, swapped: bool, values: &mut [f32], scalars: &[f32]) {
        let lines = values.as_chunks_mut::<LINE>().0;
        let rows = lines.chunks_exact_mut(lines.len() / scalars.len()).zip(scalars);
        with_function!(op.0, f => {
            for (row, &scalar) in rows {
                for line in row {
                    match swapped {
                        true => line.iter_mut().for_each(|value| *value = f(scalar, *value)),
                        false => line.iter_mut().for_each(|value| *value = f(*value, scalar)),
                    }
                    keep_loop_plain();
                }
            }
        }, _ => {})
    }
}

vectorised! {
    /// Reduces `values`, which is not empty, and leaves rubbish in it. The order depends only on its length.
    pub(super) fn reduce(op: FloatOp, values: &mut [f32]) -> f32 {
        with_function!(op.0, f => {
            let mut len = values.len();
            // Folding the upper half onto the lower is vector code, and a pairwise sum is the more accurate one.
            while len > LINE && op.is_associative() {
                let kept = len.div_ceil(2).next_multiple_of(LINE);
                let (low, high) = values[..len].split_at_mut(kept);
                update(low, high, f);
                len = kept;
            }
            values[1..len].iter().fold(values[0], |result, &value| f(result, value))
        }, _ => f32::NAN)
    }
}

vectorised! {
    /// Reduces the rows of `values`, each `len` long, into the first.
    pub(super) fn reduce_rows(op: FloatOp, values: &mut [f32], len: usize) {
        let (results, rest) = values.split_at_mut(len);
        with_function!(op.0, f => {
            for row in rest.chunks_exact(len) {
                update(results, row, f);
            }
        }, _ => {})
    }
}
