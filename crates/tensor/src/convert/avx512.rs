//! The common float types on AVX-512. A masked last vector makes a row of a few hundred elements as fast as a long one.

use std::arch::x86_64::*;

use crate::{Dtype, Vectors};

const LANES: usize = 16;

/// Whether this module converts `dtype` on this processor.
#[inline]
pub fn serves(dtype: Dtype) -> bool {
    matches!(dtype, Dtype::F32 | Dtype::F16 | Dtype::Bf16) && Vectors::Avx512.are_usable()
}

/// Calls `convert` with the first index and the lanes of each vector of `len` elements.
#[inline(always)]
fn for_each_vector(len: usize, convert: impl Fn(usize, __mmask16)) {
    let rest = len % LANES;
    (0..len / LANES).for_each(|vector| convert(vector * LANES, !0));
    if rest > 0 {
        convert(len - rest, (1 << rest) - 1);
    }
}

#[target_feature(enable = "avx512f,avx512bw,avx512vl")]
pub fn to_f32(dtype: Dtype, from: &[u8], to: &mut [f32]) {
    let len = to.len().min(from.len() >> if dtype == Dtype::F32 { 2 } else { 1 });
    let (from, to) = (from.as_ptr(), to.as_mut_ptr());
    // SAFETY: the lanes cover only the first `len` elements, which both slices have.
    unsafe {
        let halves = |at: usize, lanes| _mm256_maskz_loadu_epi16(lanes, from.add(2 * at).cast());
        let store = |at: usize, lanes, values| _mm512_mask_storeu_ps(to.add(at), lanes, values);
        match dtype {
            Dtype::F32 => for_each_vector(len, |at, lanes| {
                store(at, lanes, _mm512_maskz_loadu_ps(lanes, from.add(4 * at).cast()))
            }),
            Dtype::F16 => for_each_vector(len, |at, lanes| store(at, lanes, _mm512_cvtph_ps(halves(at, lanes)))),
            _ => for_each_vector(len, |at, lanes| {
                store(
                    at,
                    lanes,
                    _mm512_castsi512_ps(_mm512_slli_epi32::<16>(_mm512_cvtepu16_epi32(halves(at, lanes)))),
                );
            }),
        }
    }
}

/// [`bf16_bits`](super::bf16_bits) in each lane.
#[target_feature(enable = "avx512f")]
fn bf16_bits(values: __m512) -> __m256i {
    let bits = _mm512_castps_si512(values);
    let odd = _mm512_and_si512(_mm512_srli_epi32::<16>(bits), _mm512_set1_epi32(1));
    let rounded = _mm512_add_epi32(bits, _mm512_add_epi32(odd, _mm512_set1_epi32(0x7fff)));
    let is_nan = _mm512_cmp_ps_mask::<_CMP_UNORD_Q>(values, values);
    _mm512_cvtepi32_epi16(_mm512_srli_epi32::<16>(_mm512_mask_or_epi32(
        rounded,
        is_nan,
        bits,
        _mm512_set1_epi32(0x40_0000),
    )))
}

#[target_feature(enable = "avx512f,avx512bw,avx512vl")]
pub fn from_f32(dtype: Dtype, from: &[f32], to: &mut [u8]) {
    let len = from.len().min(to.len() >> if dtype == Dtype::F32 { 2 } else { 1 });
    let (from, to) = (from.as_ptr(), to.as_mut_ptr());
    // SAFETY: the lanes cover only the first `len` elements, which both slices have.
    unsafe {
        let load = |at: usize, lanes| _mm512_maskz_loadu_ps(lanes, from.add(at));
        let store = |at: usize, lanes, halves| _mm256_mask_storeu_epi16(to.add(2 * at).cast(), lanes, halves);
        match dtype {
            Dtype::F32 => {
                for_each_vector(len, |at, lanes| _mm512_mask_storeu_ps(to.add(4 * at).cast(), lanes, load(at, lanes)))
            }
            Dtype::F16 => for_each_vector(len, |at, lanes| {
                store(at, lanes, _mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(load(at, lanes)));
            }),
            _ => for_each_vector(len, |at, lanes| store(at, lanes, bf16_bits(load(at, lanes)))),
        }
    }
}
