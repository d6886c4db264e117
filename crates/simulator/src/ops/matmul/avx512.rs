//! The product on AVX-512.
//!
//! A general library wants fp32 matrices with even strides, and packs them again on every call. This kernel widens the
//! moving matrix as it packs it, keeps the weights packed between products, adds straight into PSUM, and multiplies
//! bf16 two rows at a time where the processor can.

use std::arch::x86_64::*;

use npuscope_tensor::Dtype;

use super::Part;
use super::product::{Deposit, Product};
use super::weights::Weights;
use crate::memory::Memory;
use crate::simd::{LINE, has_avx512};
use crate::team::{GROUP, Scratch, Share};
use crate::view::View;

/// The results that stay in registers: this many channels, times [`VECTORS`].
const CHANNELS: usize = 8;
const VECTORS: usize = 3;
/// The elements of each row that are packed at a time. 128 such rows stay in the first-level cache.
const PANEL: usize = VECTORS * LINE;

/// Proof that the processor has AVX-512, and the way that elements are read.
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

/// Where one vector's elements are in a partition: in one run, or at the end of one and the start of the next.
#[derive(Clone, Copy, Default)]
struct Source {
    /// For each piece, the offset that lane 0 would have, and the lanes that it fills.
    pieces: [(isize, __mmask16); 2],
}

fn first_lanes(count: usize) -> __mmask16 {
    ((1u32 << count.min(LINE)) - 1) as __mmask16
}

/// Rows of equal layout: the operand itself, or a gathered copy of it.
#[derive(Clone, Copy)]
struct Rows {
    first: *const u8,
    pitch: usize,
    count: usize,
}

impl Rows {
    fn of(view: &View, memory: &Memory) -> Self {
        Self { first: memory.rows(view), pitch: view.pitch as usize, count: view.channels() }
    }
}

/// Gives the place of each vector of a view in turn. Its runs are adjacent elements, and at least a vector long.
struct Sources {
    runs: std::vec::IntoIter<usize>,
    run: usize,
    size: usize,
    at: usize,
    left: usize,
}

impl Sources {
    fn contiguous(len: usize, size: usize) -> Self {
        Self { runs: Vec::new().into_iter(), run: len, size, at: 0, left: len }
    }

    fn of(view: &View) -> Self {
        if view.is_contiguous() {
            return Self::contiguous(view.len(), view.dtype.size());
        }
        let mut runs = Vec::new();
        view.walk.for_each_run(|_, at| runs.push(at));
        Self { runs: runs.into_iter(), run: view.adjacent(), size: view.dtype.size(), at: 0, left: 0 }
    }

    /// Past the end, a source has no lanes.
    fn next(&mut self) -> Source {
        let (mut source, mut lane) = (Source::default(), 0);
        for piece in &mut source.pieces {
            if self.left == 0 {
                let Some(at) = self.runs.next() else { break };
                (self.at, self.left) = (at, self.run);
            }
            let count = self.left.min(LINE - lane);
            *piece = (self.at as isize - (lane * self.size) as isize, first_lanes(lane + count) & !first_lanes(lane));
            (self.at, self.left, lane) = (self.at + count * self.size, self.left - count, lane + count);
        }
        source
    }
}

impl Kernel {
    fn for_type(dtype: Dtype) -> Option<Self> {
        let format = match dtype {
            Dtype::F32 => Format::F32,
            Dtype::F16 => Format::F16,
            Dtype::Bf16 if is_x86_feature_detected!("avx512bf16") => Format::Bf16Pairs,
            Dtype::Bf16 => Format::Bf16,
            _ => return None,
        };
        has_avx512().then_some(Self(format))
    }

    pub fn for_weights(src: &View) -> Option<Self> {
        Self::for_type(src.dtype).filter(|_| src.is_contiguous())
    }

    pub fn for_product(product: &Product) -> Option<Self> {
        match Self::for_type(product.src.dtype).filter(|_| product.part == Part::Whole)? {
            Self(Format::Bf16Pairs) if !product.weights.has_pairs => Some(Self(Format::Bf16)),
            kernel => Some(kernel),
        }
    }

    pub fn multiplies_pairs(self) -> bool {
        self.0 == Format::Bf16Pairs
    }

    pub fn load_weights(self, weights: &Weights, src: &View, share: Share, memory: &Memory) {
        let rows = Rows::of(src, memory);
        for columns in share.groups(src.len()) {
            let piece = ((columns.start * src.dtype.size()) as isize, first_lanes(columns.len()));
            let sources = [Source { pieces: [piece, (0, 0)] }];
            let strip = &mut *weights.strip(columns.start);
            let values = strip.values.resized(rows.count * GROUP).as_mut_ptr();
            // SAFETY: `self` proves AVX-512, the columns are within each row, and both buffers have a vector per row.
            unsafe {
                if self.multiplies_pairs() {
                    pack(
                        Format::Bf16Pairs,
                        rows,
                        &sources,
                        strip.pairs.resized(rows.count * GROUP).as_mut_ptr().cast(),
                    );
                    pack(Format::Bf16, rows, &sources, values);
                } else {
                    pack(self.0, rows, &sources, values);
                }
            }
        }
    }

    pub fn multiply(self, product: &Product, share: Share, memory: &mut Memory, scratch: &mut Scratch) {
        let Product { weights, src, dst, .. } = *product;
        let (len, groups) = (src.len(), share.groups(dst.channels()));
        let (rows, mut sources) = if src.adjacent() >= LINE.min(len) {
            (Rows::of(src, memory), Sources::of(src))
        } else {
            let gathered = scratch.bytes.resized(src.channels() * src.row_bytes());
            for (channel, row) in gathered.chunks_exact_mut(src.row_bytes()).enumerate() {
                memory.gather(src, channel, row);
            }
            let rows = Rows { first: gathered.as_ptr(), pitch: src.row_bytes(), count: src.channels() };
            (rows, Sources::contiguous(len, src.dtype.size()))
        };

        // Results go straight to PSUM if they can, and otherwise to rows that are deposited afterwards.
        let is_direct = dst.is_contiguous() && dst.dtype == Dtype::F32;
        let (results, pitch) = match is_direct {
            true => (memory.rows_mut(dst).cast::<f32>(), dst.pitch as usize / size_of::<f32>()),
            false => (scratch.operand.resized(dst.channels() * len).as_mut_ptr(), len),
        };
        let adds = is_direct && product.deposit == Deposit::Add;
        let depth = if self.multiplies_pairs() { rows.count.div_ceil(2) } else { rows.count };
        let panel = scratch.values.resized(depth * PANEL).as_mut_ptr();
        let mut strips: [_; 8] = Default::default();
        for (slot, channels) in strips.iter_mut().zip(groups.clone()) {
            *slot = Some((weights.strip(channels.start), channels));
        }

        for start in (0..len).step_by(PANEL) {
            let width = PANEL.min(len - start);
            let vectors: [Source; VECTORS] = std::array::from_fn(|_| sources.next());
            let vectors = &vectors[..width.div_ceil(LINE)];
            // SAFETY: `self` proves AVX-512, `sources` stays within each row, and the panel has room for `depth` rows.
            unsafe { pack(self.0, rows, vectors, panel) };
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
                        results: results.wrapping_add(channel * pitch + start),
                        pitch,
                        channels: CHANNELS.min(channels.end - channel),
                        last_lanes: first_lanes(width - (vectors.len() - 1) * LINE),
                        adds,
                    };
                    // SAFETY: `self` proves the features, and the block is inside the buffers that were just sized.
                    unsafe { block.multiply(self.multiplies_pairs(), vectors.len()) };
                }
            }
        }
        for channels in groups.filter(|_| !is_direct) {
            let rows = &scratch.operand.first(dst.channels() * len)[channels.start * len..channels.end * len];
            product.deposit(channels, rows, memory, scratch.values.resized(len), &mut scratch.staging);
        }
    }
}

/// Widens the vectors that `sources` select in each row, and stores them one row after the other.
///
/// # Safety
///
/// The selected lanes must be readable in every row, and `packed` must be aligned and have room.
#[target_feature(enable = "avx512f,avx512bw,avx512vl")]
unsafe fn pack(format: Format, rows: Rows, sources: &[Source], packed: *mut f32) {
    let row = |index: usize| rows.first.wrapping_add(index * rows.pitch);
    let words = |index: usize, Source { pieces: [a, b] }: Source| {
        // SAFETY: only the selected lanes are read.
        unsafe {
            let first = _mm512_maskz_loadu_epi32(a.1, row(index).wrapping_offset(a.0).cast());
            if b.1 == 0 { first } else { _mm512_mask_loadu_epi32(first, b.1, row(index).wrapping_offset(b.0).cast()) }
        }
    };
    let halves = |index: usize, Source { pieces: [a, b] }: Source| {
        // SAFETY: only the selected lanes are read.
        unsafe {
            let first = _mm256_maskz_loadu_epi16(a.1, row(index).wrapping_offset(a.0).cast());
            if b.1 == 0 { first } else { _mm256_mask_loadu_epi16(first, b.1, row(index).wrapping_offset(b.0).cast()) }
        }
    };
    let low = |index, source| _mm512_cvtepu16_epi32(halves(index, source));
    let high = |index, source| _mm512_slli_epi32::<16>(low(index, source));
    macro_rules! fill {
        ($depth:expr, |$index:ident, $source:ident| $vector:expr) => {
            for (column, &$source) in sources.iter().enumerate() {
                for $index in 0..$depth {
                    let vector = $vector;
                    // SAFETY: the caller provides room for `sources.len()` vectors in each row.
                    unsafe { _mm512_store_si512(packed.add(($index * sources.len() + column) * LINE).cast(), vector) }
                }
            }
        };
    }
    match format {
        Format::F32 => fill!(rows.count, |index, source| words(index, source)),
        Format::F16 => fill!(rows.count, |index, source| _mm512_castps_si512(_mm512_cvtph_ps(halves(index, source)))),
        Format::Bf16 => fill!(rows.count, |index, source| high(index, source)),
        Format::Bf16Pairs => fill!(rows.count.div_ceil(2), |pair, source| match 2 * pair + 1 < rows.count {
            true => _mm512_or_si512(low(2 * pair, source), high(2 * pair + 1, source)),
            false => low(2 * pair, source),
        }),
    }
}

/// Up to [`CHANNELS`] rows of results, for one panel.
struct Block {
    /// The first channel's weight in row 0 of a strip.
    weights: *const f32,
    panel: *const f32,
    depth: usize,
    results: *mut f32,
    pitch: usize,
    channels: usize,
    /// The lanes of the last vector that hold results.
    last_lanes: __mmask16,
    adds: bool,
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
                        for (index, sum) in sums.into_iter().enumerate() {
                            let lanes = if index + 1 == WIDTH { self.last_lanes } else { !0 };
                            let at = self.results.add(channel * self.pitch + index * LINE);
                            let sum =
                                if self.adds { _mm512_add_ps(_mm512_maskz_loadu_ps(lanes, at), sum) } else { sum };
                            _mm512_mask_storeu_ps(at, lanes, sum);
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
    unsafe fn multiply(&self, pairs: bool, vectors: usize) {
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
