//! The Activation engine's functions. The chip looks them up in piecewise tables; here they are computed.

use npuscope_neuron::isa::Activation;

use super::alu::max;
use crate::Problem;
use crate::decode::Decoder;
use crate::fault::refuse;
use crate::simd::vectorised;

/// A function whose meaning is known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Function(Activation);

impl Function {
    /// `None` for the functions that change nothing.
    pub fn decode(function: Activation, decoder: &mut Decoder) -> Result<Option<Self>, Problem> {
        use Activation as F;
        if function.name().is_none() {
            refuse!(Unsupported, "activation function {function}");
        }
        let checked = [F::IDENTITY, F::COPY, F::SIGMOID, F::EXP, F::SQRT, F::RSQRT, F::SQUARE, F::SIGN, F::SILU];
        decoder.assume_if(!checked.contains(&function), "an activation function that no real file uses");
        Ok((function != F::IDENTITY && function != F::COPY).then_some(Self(function)))
    }

    /// Whether the function uses the instruction's immediate, as the slope for negative inputs.
    pub fn has_parameter(self) -> bool {
        self.0.has_parameter()
    }
}

/// `e^x` within two units in the last place, without branches or calls so that a loop over it becomes vector code.
#[inline(always)]
fn exp(x: f32) -> f32 {
    // ln 2 in two parts, the first with so few bits that its product with n is exact.
    const LN_2_HIGH: f32 = 355.0 / 512.0;
    const LN_2_LOW: f32 = (std::f64::consts::LN_2 - LN_2_HIGH as f64) as f32;
    // Adding this rounds to an integer, which then sits in the low bits.
    const ROUNDER: f32 = (3 << 22) as f32;
    const TAYLOR: [f32; 7] = [1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];

    // Beyond these the result is 0 or infinite anyway. A NaN passes through.
    let x = x.clamp(-105.0, 89.0);
    let shifted = x * std::f32::consts::LOG2_E + ROUNDER;
    let n = shifted - ROUNDER;
    let r = x - n * LN_2_HIGH - n * LN_2_LOW;
    let mut e_to_r = 1.0 / 5040.0;
    for coefficient in TAYLOR {
        e_to_r = e_to_r * r + coefficient;
    }
    // 2^n in two factors, since n can be outside the exponent's range.
    let n = shifted.to_bits().wrapping_sub(ROUNDER.to_bits()) as i32;
    let power = |n: i32| f32::from_bits((n.wrapping_add(127) as u32) << 23);
    e_to_r * power(n >> 1) * power(n - (n >> 1))
}

#[inline(always)]
fn each(values: &mut [f32], function: impl Fn(f32) -> f32) {
    for value in values {
        *value = function(*value);
    }
}

vectorised! {
    pub(super) fn apply(function: Function, slope: f32, values: &mut [f32]) {
        match function.0 {
            Activation::RELU => each(values, |x| max(x, 0.0)),
            Activation::LEAKY_RELU | Activation::PARAMETRIC_RELU => each(values, |x| if x > 0.0 { x } else { x * slope }),
            Activation::SIGMOID => each(values, #[inline(always)] |x| 1.0 / (1.0 + exp(-x))),
            Activation::SILU => each(values, #[inline(always)] |x| x / (1.0 + exp(-x))),
            Activation::EXP => each(values, exp),
            Activation::TANH => each(values, libm::tanhf),
            Activation::SQRT => each(values, f32::sqrt),
            Activation::RSQRT => each(values, |x| 1.0 / x.sqrt()),
            Activation::LN => each(values, libm::logf),
            Activation::SIN => each(values, libm::sinf),
            Activation::ERF => each(values, libm::erff),
            Activation::ARCTAN => each(values, libm::atanf),
            Activation::SQUARE => each(values, |x| x * x),
            Activation::SIGN => each(values, |x| if x == 0.0 { 0.0 } else { x.signum() }),
            Activation::ABS => each(values, f32::abs),
            Activation::IS_FINITE => each(values, |x| if x.is_finite() { 1.0 } else { 0.0 }),
            Activation::DERIVATIVE_IDENTITY => values.fill(1.0),
            Activation::DERIVATIVE_RELU => each(values, |x| if x > 0.0 { 1.0 } else { 0.0 }),
            Activation::DERIVATIVE_LEAKY_RELU => each(values, |x| if x > 0.0 { 1.0 } else { slope }),
            Activation::ZERO => values.fill(0.0),
            other => unreachable!("decoding lets no function through but those above: {other}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_is_within_two_units_in_the_last_place() {
        for x in (-110_000..95_000).map(|thousandths| thousandths as f32 / 1000.0) {
            let exact = f64::from(x).exp() as f32;
            assert!(exp(x).to_bits().abs_diff(exact.to_bits()) <= 2, "exp({x}) = {} and not {exact}", exp(x));
        }
        assert!(exp(f32::NAN).is_nan() && exp(f32::from_bits(u32::MAX)).is_nan());
        assert_eq!([exp(f32::NEG_INFINITY), exp(0.0), exp(f32::INFINITY)], [0.0, 1.0, f32::INFINITY]);
    }

    #[test]
    fn every_named_function_can_be_applied() {
        let changes =
            |code: &Activation| code.name().is_some() && ![Activation::IDENTITY, Activation::COPY].contains(code);
        for code in (0..=255).map(Activation).filter(changes) {
            let mut values = [0.25];
            apply(Function(code), 0.5, &mut values);
            assert!(values[0].is_finite(), "{code}");
        }
    }
}
