//! Finds the vectors of a strided operand, and packs them for the kernel.

use std::arch::x86_64::*;

use super::Format;
use crate::memory::Memory;
use crate::simd::LINE;
use crate::view::View;

/// Where one vector's elements are in a partition: in one run, or at the end of one and the start of the next.
#[derive(Clone, Copy, Default)]
pub(super) struct Spot {
    /// For each piece, the offset that lane 0 would have, and the lanes that it fills.
    pub pieces: [(isize, __mmask16); 2],
}

pub(super) fn first_lanes(count: usize) -> __mmask16 {
    ((1u32 << count.min(LINE)) - 1) as __mmask16
}

/// Rows of equal layout: the operand itself, or a gathered copy of it.
#[derive(Clone, Copy)]
pub(super) struct Rows {
    pub first: *const u8,
    pub pitch: usize,
    pub count: usize,
}

impl Rows {
    pub fn of(view: &View, memory: &Memory) -> Self {
        Self { first: memory.rows(view), pitch: view.pitch as usize, count: view.channels() }
    }

    #[inline(always)]
    pub fn row(&self, index: usize) -> *const u8 {
        self.first.wrapping_add(index * self.pitch)
    }
}

/// Gives the place of each vector of a view in turn. Its runs are adjacent elements, and at least a vector long.
pub(super) struct Spots {
    runs: std::vec::IntoIter<usize>,
    run: usize,
    size: usize,
    at: usize,
    left: usize,
}

impl Spots {
    pub fn contiguous(len: usize, size: usize) -> Self {
        Self { runs: Vec::new().into_iter(), run: len, size, at: 0, left: len }
    }

    pub fn of(view: &View) -> Self {
        if view.is_contiguous() {
            return Self::contiguous(view.len(), view.dtype.size());
        }
        let mut runs = Vec::new();
        view.walk.for_each_run(|_, at| runs.push(at));
        Self { runs: runs.into_iter(), run: view.adjacent(), size: view.dtype.size(), at: 0, left: 0 }
    }

    /// Past the end, a spot has no lanes.
    pub fn next(&mut self) -> Spot {
        let (mut spot, mut lane) = (Spot::default(), 0);
        for piece in &mut spot.pieces {
            if self.left == 0 {
                let Some(at) = self.runs.next() else { break };
                (self.at, self.left) = (at, self.run);
            }
            let count = self.left.min(LINE - lane);
            *piece = (self.at as isize - (lane * self.size) as isize, first_lanes(lane + count) & !first_lanes(lane));
            (self.at, self.left, lane) = (self.at + count * self.size, self.left - count, lane + count);
        }
        spot
    }
}

/// Widens the vectors that `spots` select in each row, and stores them one row after the other.
///
/// # Safety
///
/// The selected lanes must be readable in every row, and `packed` must be aligned and have room.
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
