//! One matrix product, on any processor.

use std::ops::Range;

use npuscope_tensor::Dtype;
use zerocopy::FromBytes;

use super::Part;
use super::weights::{Source, Weights};
use crate::memory::Memory;
use crate::ops::alu::{self, FloatOp};
use crate::simd::{Aligned, Intent, LINE};
use crate::team::{GROUP, Scratch, Share};
use crate::view::View;

/// What becomes of the values that the destination holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Deposit {
    Replace,
    Add,
}

/// `dst[c][j]` gets the sum over `r` of `weights[r][c] * src[r][j]`.
pub(super) struct Product<'a> {
    pub weights: &'a Weights,
    pub source: &'a Source,
    pub src: &'a View,
    pub part: Part,
    pub dst: &'a View,
    pub deposit: Deposit,
    pub transposes: bool,
    pub is_identity: bool,
}

impl Product<'_> {
    /// Computes one share of the destination's channels.
    pub fn compute(&self, share: Share, memory: &mut Memory, scratch: &mut Scratch) {
        if share.groups(self.dst.channels()).next().is_none() {
            return;
        }
        if self.is_identity {
            for channels in share.groups(self.dst.channels()) {
                channels.clone().for_each(|channel| memory.prefetch(self.dst, channel, Intent::Write));
                self.transpose(channels, memory, scratch);
            }
            return;
        }
        #[cfg(target_arch = "x86_64")]
        if let Some(kernel) = super::packed::Kernel::for_product(self) {
            return kernel.multiply(self, share, memory, scratch);
        }
        self.multiply(share, memory, scratch);
    }

    fn transpose(&self, channels: Range<usize>, memory: &mut Memory, scratch: &mut Scratch) {
        let len = self.dst.len();
        let results = scratch.values.resized(GROUP * len);
        let strip = self.weights.strip(channels.start);
        super::transpose::transpose(strip.values.first(GROUP * len), results, !self.transposes);
        self.deposit(channels, results.chunks_exact(len), memory, scratch.operand.resized(len), &mut scratch.staging);
    }

    /// The `gemm` crate does the work. Each call has the same shape whatever the number of threads.
    fn multiply(&self, share: Share, memory: &mut Memory, scratch: &mut Scratch) {
        let (rows, len) = (self.src.channels(), self.src.len());
        // gemm copies a matrix whose rows are not whole vectors, on every call. An odd number of lines also spreads a
        // column over the cache.
        let (padded, pitch) = (len.next_multiple_of(LINE), (len.div_ceil(LINE) | 1) * LINE);
        let (moving, spare) = scratch.operand.resized((rows + 1) * pitch).split_at_mut(rows * pitch);
        for (channel, row) in moving.chunks_exact_mut(pitch).enumerate() {
            memory.prefetch(self.src, (channel + 4).min(rows - 1), Intent::Read);
            // Left-over values would do no harm, except that subnormal ones are slow.
            row[padded - LINE..padded].fill(0.0);
            memory.load(self.src, channel, row, &mut scratch.staging);
            self.part.apply(&mut row[..len]);
        }
        for channels in share.groups(self.dst.channels()) {
            channels.clone().for_each(|channel| memory.prefetch(self.dst, channel, Intent::Write));
            let strip = self.weights.strip(channels.start);
            let weights = strip.values.first(rows * GROUP);
            let results = scratch.values.resized(channels.len() * pitch);
            // SAFETY: in column-major terms, `results` is pitch x channels, `moving` is pitch x rows, and `weights` is
            // rows x 16 with a row stride of 16. The slices have just been cut to those sizes.
            unsafe {
                #[rustfmt::skip]
                gemm::gemm(
                    padded, channels.len(), rows,
                    results.as_mut_ptr(), pitch as isize, 1, false,
                    moving.as_ptr(), pitch as isize, 1,
                    weights.as_ptr(), 1, GROUP as isize,
                    0.0, 1.0, false, false, false, gemm::Parallelism::None,
                );
            }
            self.deposit(channels, results.chunks_exact(pitch), memory, &mut spare[..len], &mut scratch.staging);
        }
    }

    /// Moves a row of results for each of `channels` into PSUM. `before` is room for one row.
    pub fn deposit<'r>(
        &self,
        channels: Range<usize>,
        results: impl Iterator<Item = &'r [f32]>,
        memory: &mut Memory,
        before: &mut [f32],
        staging: &mut Aligned<u8>,
    ) {
        let dst = self.dst;
        for (channel, results) in channels.zip(results) {
            if self.deposit == Deposit::Replace {
                memory.store(dst, channel, results, staging);
            } else if dst.dtype == Dtype::I32 {
                // One product of bytes is exact in fp32, but a sum of them need not be.
                let sums: Vec<_> =
                    memory.integers(dst, channel, staging).zip(results).map(|(a, b)| a + *b as i128).collect();
                memory.store_integers(dst, channel, sums, staging);
            } else if dst.adjacent() > 1 {
                let span = <[f32]>::mut_from_bytes(memory.span_mut(dst, channel)).expect("decoding checks alignment");
                dst.walk.for_each_run(|index, at| {
                    let sums = &mut span[at / size_of::<f32>()..];
                    alu::combine(FloatOp::ADD, false, sums, &results[index..][..dst.adjacent()]);
                });
            } else {
                memory.load(dst, channel, before, staging);
                alu::combine(FloatOp::ADD, false, before, results);
                memory.store(dst, channel, before, staging);
            }
        }
    }
}
