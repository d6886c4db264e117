//! The innermost loops, for AVX-512.

use std::arch::x86_64::*;

use super::spots::{Rows, Spot};
use super::{Block, CHANNELS, Format, VECTORS};
use crate::simd::LINE;
use crate::team::GROUP;

/// See [`Kernel::pack`](super::Kernel::pack).
#[target_feature(enable = "avx512f,avx512bw,avx512vl")]
pub(super) unsafe fn pack<const WIDTH: usize>(format: Format, rows: Rows, spots: [Spot; WIDTH], packed: *mut f32) {
    let row = |index: usize| rows.row(index);
    let words = |index: usize, Spot { pieces: [a, b] }: Spot| {
        // SAFETY: only the selected lanes are read.
        unsafe {
            let first = _mm512_maskz_loadu_epi32(a.1, row(index).wrapping_offset(a.0).cast());
            if b.1 == 0 { first } else { _mm512_mask_loadu_epi32(first, b.1, row(index).wrapping_offset(b.0).cast()) }
        }
    };
    let halves = |index: usize, Spot { pieces: [a, b] }: Spot| {
        // SAFETY: only the selected lanes are read.
        unsafe {
            let first = _mm256_maskz_loadu_epi16(a.1, row(index).wrapping_offset(a.0).cast());
            if b.1 == 0 { first } else { _mm256_mask_loadu_epi16(first, b.1, row(index).wrapping_offset(b.0).cast()) }
        }
    };
    let low = |index, spot| _mm512_cvtepu16_epi32(halves(index, spot));
    let high = |index, spot| _mm512_slli_epi32::<16>(low(index, spot));
    macro_rules! fill {
        ($depth:expr, |$index:ident, $spot:ident| $vector:expr) => {
            for $index in 0..$depth {
                for (column, &$spot) in spots.iter().enumerate() {
                    let vector = $vector;
                    // SAFETY: the caller provides room for `spots.len()` vectors in each row.
                    unsafe { _mm512_store_si512(packed.add(($index * spots.len() + column) * LINE).cast(), vector) }
                }
            }
        };
    }
    match format {
        Format::F32 => fill!(rows.count, |index, spot| words(index, spot)),
        Format::F16 => fill!(rows.count, |index, spot| _mm512_castps_si512(_mm512_cvtph_ps(halves(index, spot)))),
        Format::Bf16 => fill!(rows.count, |index, spot| high(index, spot)),
        Format::Bf16Pairs => fill!(rows.count.div_ceil(2), |pair, spot| match 2 * pair + 1 < rows.count {
            true => _mm512_or_si512(low(2 * pair, spot), high(2 * pair + 1, spot)),
            false => low(2 * pair, spot),
        }),
    }
}

/// Defines a method of [`Block`] that keeps its sums in registers and advances each with `$step`.
macro_rules! block_product {
    ($name:ident, $features:literal, |$sum:ident, $moving:ident, $weight:ident| $step:expr) => {
        #[target_feature(enable = $features)]
        unsafe fn $name<const WIDTH: usize>(&self) {
            // SAFETY: the caller of `multiply_avx512` answers for every pointer.
            unsafe {
                let mut sums = [[_mm512_setzero_ps(); WIDTH]; CHANNELS];
                for row in 0..self.depth {
                    let mut vectors = [_mm512_setzero_ps(); WIDTH];
                    for (index, vector) in vectors.iter_mut().enumerate() {
                        *vector = _mm512_load_ps(self.panel.add((row * WIDTH + index) * LINE));
                    }
                    for (channel, sums) in sums.iter_mut().enumerate() {
                        let $weight = _mm512_set1_ps(*self.weights.add(row * GROUP + channel));
                        for ($sum, $moving) in sums.iter_mut().zip(vectors) {
                            *$sum = $step;
                        }
                    }
                }
                for (channel, sums) in sums.into_iter().enumerate() {
                    if channel < self.channels {
                        let row = self.results.add(channel * self.pitch);
                        for (sum, spot) in sums.into_iter().zip(self.spots) {
                            for (offset, lanes) in spot.pieces {
                                if lanes != 0 {
                                    let at = row.wrapping_offset(offset).cast();
                                    let sum = if self.adds {
                                        _mm512_add_ps(_mm512_maskz_loadu_ps(lanes, at), sum)
                                    } else {
                                        sum
                                    };
                                    _mm512_mask_storeu_ps(at, lanes, sum);
                                }
                            }
                        }
                    }
                }
            }
        }
    };
}

impl Block {
    block_product!(singles, "avx512f", |sum, moving, weight| _mm512_fmadd_ps(moving, weight, *sum));
    block_product!(pairs, "avx512f,avx512bf16", |sum, moving, weight| {
        _mm512_dpbf16_ps(
            *sum,
            std::mem::transmute::<__m512, __m512bh>(moving),
            std::mem::transmute::<__m512, __m512bh>(weight),
        )
    });

    /// # Safety
    ///
    /// The processor must have AVX-512, and its bf16 extension for `pairs`. The panel must hold `depth` rows of
    /// `vectors` vectors, the strip `depth` rows, and the results `channels` rows that no other thread touches.
    pub(super) unsafe fn multiply_avx512(&self, pairs: bool, vectors: usize) {
        // SAFETY: passed on to the caller.
        unsafe {
            match (pairs, vectors) {
                (false, 1) => self.singles::<1>(),
                (false, 2) => self.singles::<2>(),
                (false, _) => self.singles::<VECTORS>(),
                (true, 1) => self.pairs::<1>(),
                (true, 2) => self.pairs::<2>(),
                (true, _) => self.pairs::<VECTORS>(),
            }
        }
    }
}
