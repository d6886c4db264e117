//! The product on AVX2 and AVX-512.
//!
//! A general library wants fp32 matrices with even strides, and packs them again on every call. This kernel widens the
//! moving matrix as it packs it, keeps the weights packed between products, adds straight into PSUM, and multiplies
//! bf16 two rows at a time where the processor can.

mod avx2;
mod avx512;
mod spots;

use npuscope_neuron::isa::PARTITIONS;
use npuscope_tensor::{Dtype, Vectors};

use self::spots::{Rows, Spot, Spots, first_lanes};
use super::Part;
use super::product::{Deposit, Product};
use super::weights::{Source, Weights};
use crate::memory::Memory;
use crate::simd::{Intent, LINE, has_avx512, prefetch};
use crate::team::{GROUP, Scratch, Share};
use crate::view::View;

/// The results of one block, which AVX-512 keeps in registers: this many channels, times [`VECTORS`].
const CHANNELS: usize = 8;
const VECTORS: usize = 3;
/// The elements of each row that are packed at a time. 128 such rows stay in the first-level cache.
const PANEL: usize = VECTORS * LINE;

/// Proof that the processor has AVX2 at least, and the way that elements are read.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Kernel(Format);

#[derive(Clone, Copy, PartialEq)]
enum Format {
    F32,
    F16,
    Bf16,
    /// bf16, with two rows in each 32-bit lane.
    Bf16Pairs,
}

/// Up to [`CHANNELS`] rows of results, for one panel.
struct Block {
    /// The first channel's weight in row 0 of a strip.
    weights: *const f32,
    panel: *const f32,
    depth: usize,
    results: *mut u8,
    pitch: usize,
    channels: usize,
    /// Where each vector goes, in bytes from the start of a row of results.
    spots: [Spot; VECTORS],
    adds: bool,
}

impl Kernel {
    fn for_type(dtype: Dtype) -> Option<Self> {
        let format = match dtype {
            Dtype::F32 => Format::F32,
            Dtype::F16 => Format::F16,
            Dtype::Bf16 if has_avx512() && is_x86_feature_detected!("avx512bf16") => Format::Bf16Pairs,
            Dtype::Bf16 => Format::Bf16,
            _ => return None,
        };
        Vectors::Avx2.are_usable().then_some(Self(format))
    }

    pub fn for_weights(source: &Source) -> Option<Self> {
        Self::for_type(source.view.dtype).filter(|_| source.view.is_contiguous() && source.part == Part::Whole)
    }

    pub fn for_product(product: &Product) -> Option<Self> {
        match Self::for_type(product.src.dtype).filter(|_| product.part == Part::Whole)? {
            Self(Format::Bf16Pairs) if Self::for_weights(product.source) != Some(Self(Format::Bf16Pairs)) => {
                Some(Self(Format::Bf16))
            }
            kernel => Some(kernel),
        }
    }

    fn multiplies_pairs(self) -> bool {
        self.0 == Format::Bf16Pairs
    }

    /// Widens the vectors that `spots` select in each row, and stores them one row after the other.
    ///
    /// # Safety
    ///
    /// The selected lanes must be readable in every row, and `packed` must be aligned and have room.
    unsafe fn pack<const WIDTH: usize>(self, rows: Rows, spots: [Spot; WIDTH], packed: *mut f32) {
        // SAFETY: the processor has the features of the one that is called. The rest is passed on to the caller.
        unsafe {
            if has_avx512() {
                avx512::pack(self.0, rows, spots, packed)
            } else {
                avx2::pack(self.0, rows, spots, packed)
            }
        }
    }

    pub fn load_weights(self, weights: &Weights, src: &View, share: Share, memory: &Memory) {
        let rows = Rows::of(src, memory);
        for columns in share.groups(src.len()) {
            let piece = ((columns.start * src.dtype.size()) as isize, first_lanes(columns.len()));
            let spots = [Spot { pieces: [piece, (0, 0)] }];
            let strip = &mut *weights.strip(columns.start);
            let values = strip.values.resized(rows.count * GROUP).as_mut_ptr();
            // SAFETY: the columns are within each row, and both buffers have a vector per row.
            unsafe {
                if self.multiplies_pairs() {
                    self.pack(rows, spots, strip.pairs.resized(rows.count * GROUP).as_mut_ptr().cast());
                    Self(Format::Bf16).pack(rows, spots, values);
                } else {
                    self.pack(rows, spots, values);
                }
            }
        }
    }

    pub fn multiply(self, product: &Product, share: Share, memory: &mut Memory, scratch: &mut Scratch) {
        let Product { weights, src, dst, .. } = *product;
        let (len, groups) = (src.len(), share.groups(dst.channels()));
        let has_spots = |view: &View| view.adjacent() >= LINE.min(len);
        let (rows, mut src_spots) = if has_spots(src) {
            (Rows::of(src, memory), Spots::of(src))
        } else {
            let gathered = scratch.bytes.resized(src.channels() * src.row_bytes());
            for (channel, row) in gathered.chunks_exact_mut(src.row_bytes()).enumerate() {
                memory.gather(src, channel, row);
            }
            let rows = Rows { first: gathered.as_ptr(), pitch: src.row_bytes(), count: src.channels() };
            (rows, Spots::contiguous(len, src.dtype.size()))
        };

        // Results go straight to PSUM if they can, and otherwise to rows that are deposited afterwards.
        let is_direct = has_spots(dst) && dst.dtype == Dtype::F32;
        let (results, pitch, mut dst_spots) = if is_direct {
            (memory.rows_mut(dst), dst.pitch as usize, Spots::of(dst))
        } else {
            let rows = scratch.operand.resized(dst.channels() * len).as_mut_ptr().cast();
            (rows, len * size_of::<f32>(), Spots::contiguous(len, size_of::<f32>()))
        };
        let adds = is_direct && product.deposit == Deposit::Add;
        let depth = if self.multiplies_pairs() { rows.count.div_ceil(2) } else { rows.count };
        let panel = scratch.values.resized(depth * PANEL).as_mut_ptr();
        let mut strips: [_; PARTITIONS / GROUP] = Default::default();
        for (slot, channels) in strips.iter_mut().zip(groups.clone()) {
            *slot = Some((weights.strip(channels.start), channels));
        }

        let blocks: usize = groups.clone().map(|channels| channels.len().div_ceil(CHANNELS)).sum();
        let rows_per_block = rows.count.div_ceil(blocks);

        let mut upcoming: [_; VECTORS] = std::array::from_fn(|_| src_spots.next());
        for start in (0..len).step_by(PANEL) {
            let vectors = PANEL.min(len - start).div_ceil(LINE);
            let [a, b, c] = std::mem::replace(&mut upcoming, std::array::from_fn(|_| src_spots.next()));
            // Half the rows were last written by another thread, so each block fetches some of the next panel's.
            let ahead = PANEL.min(len.saturating_sub(start + PANEL)) * src.dtype.size();
            let mut unfetched = 0..if ahead > 0 { rows.count } else { 0 };
            // SAFETY: the spots are within each row, and the panel has room for `depth` rows.
            unsafe {
                match vectors {
                    1 => self.pack(rows, [a], panel),
                    2 => self.pack(rows, [a, b], panel),
                    _ => self.pack(rows, [a, b, c], panel),
                }
            }
            let spots = std::array::from_fn(|_| dst_spots.next());
            for (strip, channels) in strips.iter().flatten() {
                let strip = match self.multiplies_pairs() {
                    true => strip.pairs.first(depth * GROUP).as_ptr().cast(),
                    false => strip.values.first(depth * GROUP).as_ptr(),
                };
                for channel in channels.clone().step_by(CHANNELS) {
                    let block = Block {
                        weights: strip.wrapping_add(channel - channels.start),
                        panel,
                        depth,
                        results: results.wrapping_add(channel * pitch),
                        pitch,
                        channels: CHANNELS.min(channels.end - channel),
                        spots,
                        adds,
                    };
                    for row in unfetched.by_ref().take(rows_per_block) {
                        prefetch(rows.row(row).wrapping_offset(upcoming[0].pieces[0].0), ahead, Intent::Read);
                    }
                    // The results are needed only when the block is done, by when they have arrived.
                    for row in 0..block.channels {
                        let first = block.results.wrapping_add(row * pitch).wrapping_offset(spots[0].pieces[0].0);
                        prefetch(first, vectors * LINE * size_of::<f32>(), Intent::Write);
                    }
                    // SAFETY: `self` proves the features, and the block is inside the buffers that were just sized.
                    unsafe {
                        match has_avx512() {
                            true => block.multiply_avx512(self.multiplies_pairs(), vectors),
                            false => block.multiply_avx2(vectors),
                        }
                    }
                }
            }
        }
        for channels in groups.filter(|_| !is_direct) {
            let rows = &scratch.operand.first(dst.channels() * len)[channels.start * len..channels.end * len];
            product.deposit(
                channels,
                rows.chunks_exact(len),
                memory,
                scratch.values.resized(len),
                &mut scratch.staging,
            );
        }
    }
}
