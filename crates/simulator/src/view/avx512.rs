//! Gathers a row with AVX-512, whose masks make short and strided runs as cheap as long ones.

use std::arch::x86_64::*;

use super::View;
use crate::simd::has_avx512;

const VECTOR: usize = 64;

/// Packs the elements of `span` into `row`, or returns false if this code does not suit the view or the processor.
#[inline]
pub(super) fn gather(view: &View, span: &[u8], row: &mut [u8]) -> bool {
    let (size, step) = (view.dtype.size(), view.walk.axes[0].step);
    let is_adjacent = step == size as i32;
    let is_near = size > 1 && (0..=VECTOR as i32 - 16).contains(&step);
    if !has_avx512() || !(is_adjacent || is_near) {
        return false;
    }
    assert!(span.len() >= view.walk.span as usize && row.len() >= view.row_bytes());
    // SAFETY: the features were just detected, and both slices are long enough.
    unsafe {
        if is_adjacent {
            adjacent(view, span.as_ptr(), row.as_mut_ptr())
        } else {
            strided(view, span.as_ptr(), row.as_mut_ptr())
        }
    }
    true
}

fn first_bytes(count: usize) -> __mmask64 {
    if count >= VECTOR { !0 } else { (1 << count) - 1 }
}

/// # Safety
///
/// `span` must hold the view's span, and `row` its elements.
#[target_feature(enable = "avx512f,avx512bw,avx512vl")]
unsafe fn adjacent(view: &View, span: *const u8, row: *mut u8) {
    let size = view.dtype.size();
    let run = view.adjacent() * size;
    let whole = (run - 1) / VECTOR * VECTOR;
    let rest = first_bytes(run - whole);
    // SAFETY: each run is `run` bytes on both sides, and the last vector is masked to it.
    view.walk.for_each_run(|index, at| unsafe {
        let (from, to) = (span.add(at), row.add(index * size));
        if run > 4 * VECTOR {
            return std::ptr::copy_nonoverlapping(from, to, run);
        }
        for offset in (0..4 * VECTOR).step_by(VECTOR) {
            let mask = if offset < whole { !0 } else { rest };
            _mm512_mask_storeu_epi8(
                to.add(offset).cast(),
                mask,
                _mm512_maskz_loadu_epi8(mask, from.add(offset).cast()),
            );
            if offset == whole {
                break;
            }
        }
    });
}

/// Picks as many elements as lie in two vectors with one permutation of 16-bit words.
///
/// # Safety
///
/// As for [`adjacent`]. Elements must be whole words, and the inner step less than a vector and not negative.
#[target_feature(enable = "avx512f,avx512bw,avx512vl")]
unsafe fn strided(view: &View, span: *const u8, row: *mut u8) {
    const WORDS: [u16; 32] = {
        let mut words = [0; 32];
        let mut index = 0;
        while index < 32 {
            words[index] = index as u16;
            index += 1;
        }
        words
    };
    let (size, step, count) = (view.dtype.size(), view.walk.axes[0].step as usize, view.walk.axes[0].count as usize);
    let batch = (2 * VECTOR - size).checked_div(step).map_or(usize::MAX, |more| more + 1).min(VECTOR >> size.ilog2());
    let words: __m512i = zerocopy::transmute!(WORDS);
    let element = _mm512_srl_epi16(words, _mm_cvtsi32_si128(size.ilog2() as i32 - 1));
    let within = _mm512_and_si512(words, _mm512_set1_epi16(size as i16 / 2 - 1));
    let picks = _mm512_add_epi16(_mm512_mullo_epi16(element, _mm512_set1_epi16(step as i16 / 2)), within);
    // The bytes of the two vectors that are read, and of the one that is written, for this many elements.
    let masks = |elements: usize| {
        let reach = (elements - 1) * step + size;
        (first_bytes(reach), first_bytes(reach.saturating_sub(VECTOR)), first_bytes(elements * size))
    };
    let whole = (count - 1) / batch;
    let (full, rest) = (masks(batch), masks(count - whole * batch));
    view.walk.for_each_run(|index, at| {
        let pick = |number: usize, (low, high, out): (u64, u64, u64)| {
            let from = span.wrapping_add(at + number * batch * step);
            // SAFETY: the masks cover only elements of this run, and the bytes between them.
            unsafe {
                let low = _mm512_maskz_loadu_epi8(low, from.cast());
                let high = _mm512_maskz_loadu_epi8(high, from.wrapping_add(VECTOR).cast());
                let to = row.add((index + number * batch) * size);
                _mm512_mask_storeu_epi8(to.cast(), out, _mm512_permutex2var_epi16(low, picks, high));
            }
        };
        (0..whole).for_each(|number| pick(number, full));
        pick(whole, rest);
    });
}
