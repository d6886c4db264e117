//! The 8-bit floating-point formats.

/// An 8-bit format: a sign, an exponent and a mantissa.
pub(crate) struct Fp8 {
    mantissa_bits: u32,
    /// The code of the largest finite value.
    largest: u8,
    /// The value of each code.
    pub values: [f32; 256],
}

pub(crate) static E3M4: Fp8 = Fp8::new(4, 0x6f);
pub(crate) static E4M3: Fp8 = Fp8::new(3, 0x77);
pub(crate) static E4M3_FN: Fp8 = Fp8::new(3, 0x7e);
pub(crate) static E5M2: Fp8 = Fp8::new(2, 0x7b);

/// A NaN in every format.
const NAN: u8 = 0x7f;

/// The exponent of the smallest normal value.
const fn min_exponent(mantissa_bits: u32) -> i32 {
    2 - (1 << (6 - mantissa_bits))
}

const fn power_of_two(exponent: i32) -> f32 {
    f32::from_bits(((exponent + 127) as u32) << 23)
}

impl Fp8 {
    const fn new(mantissa_bits: u32, largest: u8) -> Self {
        let mut values = [f32::NAN; 256];
        let mut code = 0;
        while code <= largest as usize {
            let binade = (code >> mantissa_bits).saturating_sub(1);
            let step = power_of_two(min_exponent(mantissa_bits) + binade as i32 - mantissa_bits as i32);
            values[code] = (code - (binade << mantissa_bits)) as f32 * step;
            values[code | 0x80] = -values[code];
            code += 1;
        }
        if code != NAN as usize {
            values[code] = f32::INFINITY;
            values[code | 0x80] = f32::NEG_INFINITY;
        }
        Self { mantissa_bits, largest, values }
    }

    /// The nearest code, ties to even. Overflow gives infinity, or NaN in a format without one.
    #[inline(always)]
    pub fn encode(&self, value: f32) -> u8 {
        let sign = (value.to_bits() >> 24) as u8 & 0x80;
        let lowest = min_exponent(self.mantissa_bits);
        let exponent = ((value.abs().to_bits() >> 23) as i32 - 127).clamp(lowest, 64);
        let steps = (value.abs() * power_of_two(self.mantissa_bits as i32 - exponent)).min(256.0).round_ties_even();
        let code = steps as i32 + ((exponent - lowest) << self.mantissa_bits);
        sign | if value.is_nan() { NAN } else { code.min(i32::from(self.largest) + 1) as u8 }
    }
}
