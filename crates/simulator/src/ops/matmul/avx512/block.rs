//! The innermost loop of the product.

use std::arch::x86_64::*;

use super::pack::Spot;
use super::{CHANNELS, VECTORS};
use crate::simd::LINE;
use crate::team::GROUP;

/// Up to [`CHANNELS`] rows of results, for one panel.
pub(super) struct Block {
    /// The first channel's weight in row 0 of a strip.
    pub weights: *const f32,
    pub panel: *const f32,
    pub depth: usize,
    pub results: *mut u8,
    pub pitch: usize,
    pub channels: usize,
    /// Where each vector goes, in bytes from the start of a row of results.
    pub spots: [Spot; VECTORS],
    pub adds: bool,
}

/// Defines a method of [`Block`] that keeps its sums in registers and advances each with `$step`.
macro_rules! block_product {
    ($name:ident, $features:literal, |$sum:ident, $moving:ident, $weight:ident| $step:expr) => {
        #[target_feature(enable = $features)]
        unsafe fn $name<const WIDTH: usize>(&self) {
            // SAFETY: the caller of `multiply` answers for every pointer.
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
    pub unsafe fn multiply(&self, pairs: bool, vectors: usize) {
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
