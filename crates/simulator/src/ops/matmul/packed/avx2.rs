//! The innermost loops, for AVX2. A vector takes two registers, and a block is done in parts.

use std::arch::x86_64::*;
use std::ops::Range;

use super::spots::{Rows, Spot};
use super::{Block, Format};
use crate::simd::LINE;
use crate::team::GROUP;

const HALF: usize = LINE / 2;
/// Four channels of three registers leave just enough registers for the operands.
const PART_CHANNELS: usize = 4;

fn range_of(lanes: u16) -> Range<usize> {
    lanes.trailing_zeros() as usize..(u16::BITS - lanes.leading_zeros()) as usize
}

/// See [`Kernel::pack`](super::Kernel::pack).
#[target_feature(enable = "avx2,f16c")]
pub(super) unsafe fn pack<const WIDTH: usize>(format: Format, rows: Rows, spots: [Spot; WIDTH], packed: *mut f32) {
    // SAFETY: passed on to the caller.
    unsafe {
        match format {
            Format::F32 => pack_as(rows, spots, packed, |words: __m256| words),
            Format::F16 => pack_as(rows, spots, packed, |halves| _mm256_cvtph_ps(halves)),
            Format::Bf16 => pack_as(rows, spots, packed, |halves| {
                _mm256_castsi256_ps(_mm256_slli_epi32::<16>(_mm256_cvtepu16_epi32(halves)))
            }),
            Format::Bf16Pairs => unreachable!("pairs need AVX-512"),
        }
    }
}

/// `Eight` is a register of eight elements as they are stored.
#[target_feature(enable = "avx2,f16c")]
unsafe fn pack_as<const WIDTH: usize, Eight: Copy>(
    rows: Rows,
    spots: [Spot; WIDTH],
    packed: *mut f32,
    widen: impl Fn(Eight) -> __m256,
) {
    let size = size_of::<Eight>() / HALF;
    for index in 0..rows.count {
        for (column, Spot { pieces }) in spots.iter().enumerate() {
            let lane_zero = |offset| rows.row(index).wrapping_offset(offset);
            // SAFETY: only the selected lanes are read, zeros are a valid register, and the caller provides the room.
            unsafe {
                let stored: [Eight; 2] = if pieces[0].1 == u16::MAX {
                    lane_zero(pieces[0].0).cast::<[Eight; 2]>().read_unaligned()
                } else {
                    let mut stored: [Eight; 2] = std::mem::zeroed();
                    for &(offset, lanes) in pieces.iter().filter(|(_, lanes)| *lanes != 0) {
                        let (start, len) = (range_of(lanes).start * size, range_of(lanes).len() * size);
                        let to = stored.as_mut_ptr().cast::<u8>().add(start);
                        lane_zero(offset).wrapping_add(start).copy_to_nonoverlapping(to, len);
                    }
                    stored
                };
                let vector = packed.add((index * WIDTH + column) * LINE);
                _mm256_store_ps(vector, widen(stored[0]));
                _mm256_store_ps(vector.add(HALF), widen(stored[1]));
            }
        }
    }
}

impl Block {
    /// # Safety
    ///
    /// As for [`Block::multiply_avx512`], but the processor needs only AVX2 and FMA. A vector beyond the last row of
    /// a narrow panel is read and dropped, for which the buffer of a full one has room.
    #[target_feature(enable = "avx2,fma")]
    pub(super) unsafe fn multiply_avx2(&self, vectors: usize) {
        assert!(self.depth > 0, "decoding refuses an operand without channels");
        let registers = 2 * vectors;
        for first_channel in (0..self.channels).step_by(PART_CHANNELS) {
            for first in (0..registers).step_by(3) {
                // SAFETY: passed on to the caller. A strip always has sixteen columns.
                unsafe {
                    let (panel, weights) = (self.panel.add(first * HALF), self.weights.add(first_channel));
                    let sums = sum_rows(panel, vectors * LINE, weights, self.depth);
                    for (channel, sums) in (first_channel..self.channels).zip(&sums) {
                        for (register, sum) in (first..registers).zip(sums) {
                            self.deposit(self.results.add(channel * self.pitch), register, *sum);
                        }
                    }
                }
            }
        }
    }

    /// Puts one register of results into its row.
    #[inline(always)]
    unsafe fn deposit(&self, row: *mut u8, register: usize, sum: __m256) {
        let first_lane = register % 2 * HALF;
        for (offset, lanes) in self.spots[register / 2].pieces {
            let (at, lanes) =
                (row.wrapping_offset(offset).cast::<f32>().wrapping_add(first_lane), lanes >> first_lane & 0xff);
            // SAFETY: only the selected lanes are touched.
            unsafe {
                if lanes == 0xff {
                    return _mm256_storeu_ps(at, if self.adds { _mm256_add_ps(_mm256_loadu_ps(at), sum) } else { sum });
                }
                // Masked stores are slower than this on AMD's processors.
                let values: [f32; HALF] = zerocopy::transmute!(sum);
                for lane in range_of(lanes) {
                    let at = at.wrapping_add(lane);
                    *at = if self.adds { *at + values[lane] } else { values[lane] };
                }
            }
        }
    }
}

/// The sums over `depth` rows, for three registers of a panel and four weights of a strip.
///
/// This takes all sixteen registers. Written in Rust, it loses one sum to the stack and half of its speed.
#[inline]
#[target_feature(enable = "avx2,fma")]
unsafe fn sum_rows(panel: *const f32, pitch: usize, weights: *const f32, depth: usize) -> [[__m256; 3]; PART_CHANNELS] {
    let [[mut a0, mut a1, mut a2], [mut b0, mut b1, mut b2], [mut c0, mut c1, mut c2], [mut d0, mut d1, mut d2]] =
        [[_mm256_setzero_ps(); 3]; PART_CHANNELS];
    macro_rules! channel {
        ($offset:literal, $($sum:literal $moving:literal),*) => {
            concat!(
                "vbroadcastss ymm15, dword ptr [{weights} + ", $offset, "]\n",
                $("vfmadd231ps ymm", $sum, ", ymm", $moving, ", ymm15\n",)*
            )
        };
    }
    // SAFETY: the caller provides `depth` rows of both, and at least one.
    unsafe {
        std::arch::asm!(
            ".p2align 5",
            "2:",
            "vmovups ymm12, [{panel}]",
            "vmovups ymm13, [{panel} + 32]",
            "vmovups ymm14, [{panel} + 64]",
            channel!(0, 0 12, 1 13, 2 14),
            channel!(4, 3 12, 4 13, 5 14),
            channel!(8, 6 12, 7 13, 8 14),
            channel!(12, 9 12, 10 13, 11 14),
            "add {panel}, {pitch}",
            "add {weights}, {strip_pitch}",
            "dec {depth}",
            "jnz 2b",
            panel = inout(reg) panel => _,
            weights = inout(reg) weights => _,
            depth = inout(reg) depth => _,
            pitch = in(reg) pitch * size_of::<f32>(),
            strip_pitch = const GROUP * size_of::<f32>(),
            inout("ymm0") a0, inout("ymm1") a1, inout("ymm2") a2,
            inout("ymm3") b0, inout("ymm4") b1, inout("ymm5") b2,
            inout("ymm6") c0, inout("ymm7") c1, inout("ymm8") c2,
            inout("ymm9") d0, inout("ymm10") d1, inout("ymm11") d2,
            out("ymm12") _, out("ymm13") _, out("ymm14") _, out("ymm15") _,
            options(nostack, readonly),
        );
    }
    [[a0, a1, a2], [b0, b1, b2], [c0, c1, c2], [d0, d1, d2]]
}
