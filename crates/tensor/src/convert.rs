//! Conversion between element types, through float32.
//!
//! Rounding is to nearest, ties to even. Floats overflow to infinity; integers saturate, and NaN becomes 0.
//! Each function converts as many elements as both slices hold, at any alignment.

#[cfg(target_arch = "x86_64")]
mod avx512;

use half::f16;

use crate::{Dtype, fp8};

/// Widens the elements in `from`.
#[inline]
pub fn to_f32(dtype: Dtype, from: &[u8], to: &mut [f32]) {
    #[cfg(target_arch = "x86_64")]
    if avx512::serves(dtype) {
        // SAFETY: the processor has the features that the function is compiled for.
        return unsafe { avx512::to_f32(dtype, from, to) };
    }
    #[cfg(target_arch = "x86_64")]
    if crate::Vectors::Avx2.are_usable() {
        // SAFETY: the processor has the features that the function is compiled for.
        return unsafe { avx2::to_f32(dtype, from, to) };
    }
    widen(dtype, from, to);
}

/// Rounds the values in `from` to `dtype`.
#[inline]
pub fn from_f32(dtype: Dtype, from: &[f32], to: &mut [u8]) {
    #[cfg(target_arch = "x86_64")]
    if avx512::serves(dtype) {
        // SAFETY: the processor has the features that the function is compiled for.
        return unsafe { avx512::from_f32(dtype, from, to) };
    }
    #[cfg(target_arch = "x86_64")]
    if crate::Vectors::Avx2.are_usable() {
        // SAFETY: the processor has the features that the function is compiled for.
        return unsafe { avx2::from_f32(dtype, from, to) };
    }
    narrow(dtype, from, to);
}

/// Converts through float32, or copies if the types are the same.
pub fn cast(from_type: Dtype, from: &[u8], to_type: Dtype, to: &mut [u8]) {
    const BLOCK: usize = 1024;
    if from_type == to_type {
        let len = from.len().min(to.len());
        return to[..len].copy_from_slice(&from[..len]);
    }
    let mut values = [0.0; BLOCK];
    for (from, to) in from.chunks(BLOCK * from_type.size()).zip(to.chunks_mut(BLOCK * to_type.size())) {
        let values = &mut values[..from.len() / from_type.size()];
        to_f32(from_type, from, values);
        from_f32(to_type, values, to);
    }
}

/// The bfloat16 nearest to `value`, as bits.
#[inline(always)]
pub fn bf16_bits(value: f32) -> u16 {
    let bits = value.to_bits();
    let rounded = if value.is_nan() { bits | 0x40_0000 } else { bits + 0x7fff + (bits >> 16 & 1) };
    (rounded >> 16) as u16
}

#[inline(always)]
pub(crate) fn read<const N: usize, T>(from: &[u8], to: &mut [T], value: impl Fn([u8; N]) -> T) {
    for (to, from) in to.iter_mut().zip(from.as_chunks::<N>().0) {
        *to = value(*from);
    }
}

#[inline(always)]
fn store<const N: usize>(from: &[f32], to: &mut [u8], bytes: impl Fn(f32) -> [u8; N]) {
    for (to, from) in to.as_chunks_mut::<N>().0.iter_mut().zip(from) {
        *to = bytes(*from);
    }
}

#[inline(always)]
fn widen(dtype: Dtype, from: &[u8], to: &mut [f32]) {
    match dtype {
        Dtype::Bool | Dtype::U8 => read(from, to, |[byte]| byte.into()),
        Dtype::I8 => read(from, to, |bytes| i8::from_le_bytes(bytes).into()),
        Dtype::U16 => read(from, to, |bytes| u16::from_le_bytes(bytes).into()),
        Dtype::I16 => read(from, to, |bytes| i16::from_le_bytes(bytes).into()),
        Dtype::U32 => read(from, to, |bytes| u32::from_le_bytes(bytes) as f32),
        Dtype::I32 => read(from, to, |bytes| i32::from_le_bytes(bytes) as f32),
        Dtype::U64 => read(from, to, |bytes| u64::from_le_bytes(bytes) as f32),
        Dtype::I64 => read(from, to, |bytes| i64::from_le_bytes(bytes) as f32),
        Dtype::F8E3M4 => read(from, to, |[code]| fp8::E3M4.values[usize::from(code)]),
        Dtype::F8E4M3 => read(from, to, |[code]| fp8::E4M3.values[usize::from(code)]),
        Dtype::F8E4M3Fn => read(from, to, |[code]| fp8::E4M3_FN.values[usize::from(code)]),
        Dtype::F8E5M2 => read(from, to, |[code]| fp8::E5M2.values[usize::from(code)]),
        Dtype::F16 => read(from, to, |bytes| f16::from_le_bytes(bytes).to_f32()),
        Dtype::Bf16 => read(from, to, |bytes| f32::from_bits(u32::from(u16::from_le_bytes(bytes)) << 16)),
        Dtype::F32 => read(from, to, f32::from_le_bytes),
        Dtype::F64 => read(from, to, |bytes| f64::from_le_bytes(bytes) as f32),
    }
}

#[inline(always)]
fn narrow(dtype: Dtype, from: &[f32], to: &mut [u8]) {
    match dtype {
        Dtype::Bool => store(from, to, |value| [u8::from(value != 0.0)]),
        Dtype::U8 => store(from, to, |value| (value.round_ties_even() as u8).to_le_bytes()),
        Dtype::I8 => store(from, to, |value| (value.round_ties_even() as i8).to_le_bytes()),
        Dtype::U16 => store(from, to, |value| (value.round_ties_even() as u16).to_le_bytes()),
        Dtype::I16 => store(from, to, |value| (value.round_ties_even() as i16).to_le_bytes()),
        Dtype::U32 => store(from, to, |value| (value.round_ties_even() as u32).to_le_bytes()),
        Dtype::I32 => store(from, to, |value| (value.round_ties_even() as i32).to_le_bytes()),
        Dtype::U64 => store(from, to, |value| (value.round_ties_even() as u64).to_le_bytes()),
        Dtype::I64 => store(from, to, |value| (value.round_ties_even() as i64).to_le_bytes()),
        Dtype::F8E3M4 => store(from, to, |value| [fp8::E3M4.encode(value)]),
        Dtype::F8E4M3 => store(from, to, |value| [fp8::E4M3.encode(value)]),
        Dtype::F8E4M3Fn => store(from, to, |value| [fp8::E4M3_FN.encode(value)]),
        Dtype::F8E5M2 => store(from, to, |value| [fp8::E5M2.encode(value)]),
        Dtype::F16 => store(from, to, |value| f16::from_f32(value).to_le_bytes()),
        Dtype::Bf16 => store(from, to, |value| bf16_bits(value).to_le_bytes()),
        Dtype::F32 => store(from, to, f32::to_le_bytes),
        Dtype::F64 => store(from, to, |value| f64::from(value).to_le_bytes()),
    }
}

/// The same loops compiled for 256-bit vectors, and the processor's own float16 conversions.
#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::{_MM_FROUND_TO_NEAREST_INT, _mm256_cvtph_ps, _mm256_cvtps_ph};

    use zerocopy::transmute;

    use crate::Dtype;

    #[target_feature(enable = "avx2,f16c")]
    pub fn to_f32(dtype: Dtype, from: &[u8], to: &mut [f32]) {
        let mut done = 0;
        if dtype == Dtype::F16 {
            for (to, from) in to.as_chunks_mut::<8>().0.iter_mut().zip(from.as_chunks::<16>().0) {
                *to = transmute!(_mm256_cvtph_ps(transmute!(*from)));
                done += 8;
            }
        }
        super::widen(dtype, &from[2 * done..], &mut to[done..]);
    }

    #[target_feature(enable = "avx2,f16c")]
    pub fn from_f32(dtype: Dtype, from: &[f32], to: &mut [u8]) {
        let mut done = 0;
        if dtype == Dtype::F16 {
            for (to, from) in to.as_chunks_mut::<16>().0.iter_mut().zip(from.as_chunks::<8>().0) {
                *to = transmute!(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(transmute!(*from)));
                done += 8;
            }
        }
        super::narrow(dtype, &from[done..], &mut to[2 * done..]);
    }
}
