//! The product with an identity matrix, which is how the array transposes. It needs no multiplication.

use npuscope_neuron::isa::PARTITIONS;
use npuscope_tensor::convert::from_f32;

use crate::memory::Memory;
use crate::simd::{keep_loop_plain, vectorised};
use crate::team::GROUP;
use crate::view::View;

/// Whether `src` holds the identity matrix.
pub(super) fn is_identity(src: &View, memory: &Memory) -> bool {
    if src.len() != src.channels() || !src.is_contiguous() {
        return false;
    }
    // Every row of the identity is a window on this one.
    let (mut rows, size) = ([0; 2 * PARTITIONS * size_of::<f32>()], src.dtype.size());
    from_f32(src.dtype, &[1.0], &mut rows[PARTITIONS * size..][..size]);
    (0..src.channels())
        .all(|channel| *memory.span(src, channel) == rows[(PARTITIONS - channel) * size..][..src.row_bytes()])
}

type Square = [[f32; GROUP]; GROUP];

/// Interleaves row `i` with row `i + 8`. Doing so four times transposes the square.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f")]
fn transpose_avx512(square: &Square) -> Square {
    use std::arch::x86_64::*;
    let low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    let high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
    let mut rows: [__m512; GROUP] = zerocopy::transmute!(*square);
    for _ in 0..GROUP.ilog2() {
        let before = rows;
        for index in 0..GROUP / 2 {
            rows[2 * index] = _mm512_permutex2var_ps(before[index], low, before[index + GROUP / 2]);
            rows[2 * index + 1] = _mm512_permutex2var_ps(before[index], high, before[index + GROUP / 2]);
        }
    }
    zerocopy::transmute!(rows)
}

#[inline(always)]
fn transpose_square(square: &Square) -> Square {
    #[cfg(target_arch = "x86_64")]
    if crate::simd::has_avx512() {
        // SAFETY: the feature was just detected.
        return unsafe { transpose_avx512(square) };
    }
    std::array::from_fn(|column| std::array::from_fn(|row| square[row][column]))
}

vectorised! {
    /// Turns a strip of weights, `[row][16]`, into `[16][row]`.
    ///
    /// With `as_product`, the result is what multiplying would give: a zero has no sign, and an infinite or NaN weight
    /// turns the rest of its column into NaN.
    pub(super) fn transpose(strip: &[f32], results: &mut [f32], as_product: bool) {
        let rows = strip.as_chunks::<GROUP>().0;
        let (squares, rest) = rows.as_chunks::<GROUP>();
        // Adding this changes nothing else.
        let zero = if as_product { 0.0 } else { -0.0 };
        for (first, square) in (0..).step_by(GROUP).zip(squares) {
            for (column, mut values) in transpose_square(square).into_iter().enumerate() {
                values.iter_mut().for_each(|value| *value += zero);
                results[column * rows.len() + first..][..GROUP].copy_from_slice(&values);
                keep_loop_plain();
            }
        }
        for (row, values) in (rows.len() - rest.len()..).zip(rest) {
            for (column, value) in values.iter().enumerate() {
                results[column * rows.len() + row] = value + zero;
            }
        }
        if as_product && !strip.iter().fold(true, |all, value| all & value.is_finite()) {
            for column in results.chunks_exact_mut(rows.len()) {
                let not_finite = column.iter().filter(|value| !value.is_finite()).count();
                let is_spoilt = |value: &&mut f32| not_finite > usize::from(!value.is_finite());
                column.iter_mut().filter(is_spoilt).for_each(|value| *value = f32::NAN);
            }
        }
    }
}
