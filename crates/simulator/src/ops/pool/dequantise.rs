//! Widening packed 4-bit and 6-bit codes to fp8.

use npuscope_neuron::isa::{self, DataType, DequantizeFormat};
use npuscope_tensor::Dtype;
use npuscope_tensor::convert::from_f32;

use crate::decode::Decoder;
use crate::fault::refuse;
use crate::ops::context::Lane;
use crate::ops::{Context, Decoded, Flow, Operation};
use crate::view::View;
use crate::{Problem, Unknown};

/// The one group size there is, apart from none.
const SCALED_GROUP: u8 = 8;

struct Dequantise {
    src: View,
    dst: View,
    code_bits: usize,
    /// The fp8 value of each code.
    widened: [u8; 64],
}

/// The value of a code with a sign, two exponent bits with a bias of 1, and `fraction_bits`.
fn small_float(code: u8, fraction_bits: u8) -> f32 {
    let (sign, exponent) = (code >> (fraction_bits + 2) & 1, code >> fraction_bits & 3);
    let fraction = f32::from(code & ((1 << fraction_bits) - 1)) / f32::from(1u8 << fraction_bits);
    let magnitude = if exponent == 0 { fraction } else { (1.0 + fraction) * f32::from(1u8 << (exponent - 1)) };
    if sign == 0 { magnitude } else { -magnitude }
}

pub(super) fn decode(it: &isa::TensorDequantize, decoder: &mut Decoder) -> Decoded {
    if decoder.dispatch.generation == npuscope_neuron::Generation::Sunda {
        refuse!(Invalid, "sunda's firmware has no dequantisation");
    }
    let (code_bits, wide, value): (usize, _, fn(u8) -> f32) = match it.format {
        DequantizeFormat::E2M1_TO_E5M2 => (4, Dtype::F8E5M2, |code| small_float(code, 1)),
        DequantizeFormat::INT4_TO_E5M2 => (4, Dtype::F8E5M2, |code| f32::from((code << 4) as i8 >> 4)),
        DequantizeFormat::E2M3_TO_E4M3 => (6, Dtype::F8E4M3, |code| small_float(code, 3)),
        DequantizeFormat::NF4_TO_E4M3 => return Err(Problem::Unknown(Unknown::NF4_TABLE)),
        other => refuse!(Invalid, "there is no dequantisation format {other}"),
    };
    match it.group {
        0 => {}
        SCALED_GROUP if code_bits == 4 => return Err(Problem::Unknown(Unknown::GROUP_SCALE)),
        other => refuse!(Invalid, "codes of {code_bits} bits cannot come in groups of {other}"),
    }
    if [it.src_type, it.dst_type] != [DataType::U32; 2] {
        refuse!(Invalid, "both operands must be u32");
    }
    let (src, dst) =
        (decoder.view(&it.src, it.src_type, it.channels)?, decoder.view(&it.dst, it.dst_type, it.channels)?);
    if src.len() * 8 != dst.len() * code_bits {
        refuse!(Invalid, "{} words of {code_bits}-bit codes do not widen to {} words", src.len(), dst.len());
    }
    decoder.assume(Unknown::CODE_ORDER.why);
    let mut widened = [0; 64];
    from_f32(wide, &std::array::from_fn::<_, 64, _>(|code| value(code as u8)), &mut widened);
    Ok(Dequantise { src, dst, code_bits, widened }.into())
}

impl Operation for Dequantise {
    fn observe(&self, context: &mut Context) {
        context.reads(&self.src);
        context.writes(&self.dst);
    }

    fn execute(&self, context: &mut Context) -> Result<Flow, Problem> {
        let Self { src, dst, code_bits, widened } = self;
        context.for_each_group(dst, [src], |Lane { channels, mut memory, scratch, .. }| {
            // One spare byte, because each code is cut from the two bytes that it starts in.
            let (packed, row) = (scratch.staging.resized(src.row_bytes() + 1), scratch.bytes.resized(dst.row_bytes()));
            for channel in channels {
                memory.gather(src, channel, packed);
                for (element, bit) in row.iter_mut().zip((0..).step_by(*code_bits)) {
                    let pair = u16::from_le_bytes([packed[bit / 8], packed[bit / 8 + 1]]);
                    *element = widened[usize::from(pair >> (bit % 8)) & ((1 << code_bits) - 1)];
                }
                memory.scatter(dst, channel, row);
            }
        });
        Ok(Flow::Next)
    }
}
