//! Inputs made from a seed.

use rayon::prelude::*;

use crate::{Dtype, Tensor, TensorError, TensorSpec, convert};

/// Makes the tensors that `wanted` describes.
///
/// Floats are uniform in [-0.5, 0.5). Integers are 0 or 1, since they are often indices. An element depends only
/// on the seed, the tensor's name and its place, so two builds of a model get the same inputs on any machine.
pub fn seeded(wanted: &[TensorSpec], seed: u64) -> Result<Vec<Tensor>, TensorError> {
    const PIECE: usize = 256 << 10;
    let make = |spec: &TensorSpec| {
        let mut tensor = Tensor::zeroed(spec.dtype, &spec.shape)?;
        let key =
            seed.to_le_bytes().into_iter().chain(spec.name.bytes()).fold(1, |key, byte| mix(key ^ u32::from(byte)));
        let fill_piece = |(index, piece): (usize, &mut [u8])| fill(spec.dtype, key, index * PIECE, piece);
        if tensor.elements() <= PIECE {
            fill_piece((0, &mut tensor.data));
        } else {
            tensor.data.par_chunks_mut(PIECE * spec.dtype.size()).enumerate().for_each(fill_piece);
        }
        Ok(tensor)
    };
    wanted.iter().map(make).collect()
}

fn fill(dtype: Dtype, key: u32, first: usize, bytes: &mut [u8]) {
    const BLOCK: usize = 1024;
    let mut values = [0.0; BLOCK];
    for (block, start) in bytes.chunks_mut(BLOCK * dtype.size()).zip((first..).step_by(BLOCK)) {
        let base = mix(key ^ mix((start / BLOCK) as u32));
        let values = &mut values[..block.len() / dtype.size()];
        for (value, place) in values.iter_mut().zip(0u32..) {
            let unit = (mix(base.wrapping_add(place)) >> 8) as i32 as f32 / (1 << 24) as f32;
            *value = if dtype.is_float() { unit - 0.5 } else { f32::from(unit >= 0.5) };
        }
        convert::from_f32(dtype, values, block);
    }
}

/// The 32-bit finaliser of MurmurHash3.
#[inline(always)]
fn mix(word: u32) -> u32 {
    let word = (word ^ word >> 16).wrapping_mul(0x85eb_ca6b);
    let word = (word ^ word >> 13).wrapping_mul(0xc2b2_ae35);
    word ^ word >> 16
}
