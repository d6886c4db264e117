//! The moves between one partition of an operand and a flat row.

use npuscope_tensor::Dtype;
use npuscope_tensor::convert::{from_f32, to_f32};
use zerocopy::{FromBytes, IntoBytes};

use super::View;
use crate::memory::Memory;
use crate::simd::{Aligned, Intent, prefetch};

/// Shorter runs are gathered first, so that they can be converted together.
const SHORTEST_CONVERTED_RUN: usize = 32;
/// Past this many bytes of a row, the processor's own prefetcher has caught on.
const LONGEST_PREFETCH: usize = 4096;

/// Evaluates `$body` with `$size` as a constant that equals the size of `$dtype`.
macro_rules! with_element_size {
    ($dtype:expr, $size:ident => $body:expr) => {
        match $dtype.size() {
            1 => with_element_size!(@ $size = 1, $body),
            2 => with_element_size!(@ $size = 2, $body),
            4 => with_element_size!(@ $size = 4, $body),
            _ => with_element_size!(@ $size = 8, $body),
        }
    };
    (@ $size:ident = $value:literal, $body:expr) => {{
        const $size: usize = $value;
        $body
    }};
}

impl View {
    fn has_long_runs(&self) -> bool {
        self.adjacent() >= SHORTEST_CONVERTED_RUN.min(self.len())
    }

    /// Packs the elements of `span` into `row`.
    #[inline]
    fn gather(&self, span: &[u8], row: &mut [u8]) {
        #[cfg(target_arch = "x86_64")]
        if super::avx512::gather(self, span, row) {
            return;
        }
        let (size, inner) = (self.dtype.size(), self.walk.axes[0]);
        if self.adjacent() > 1 {
            let run = self.adjacent() * size;
            return self.walk.for_each_run(|index, at| row[index * size..][..run].copy_from_slice(&span[at..][..run]));
        }
        with_element_size!(self.dtype, SIZE => {
            let row = row.as_chunks_mut::<SIZE>().0;
            self.walk.for_each_run(|index, mut at| {
                for element in &mut row[index..][..inner.count as usize] {
                    element.copy_from_slice(&span[at..at + SIZE]);
                    at = at.wrapping_add_signed(inner.step as isize);
                }
            })
        })
    }
}

impl Memory<'_> {
    /// One channel's bytes, from the lowest element to the highest.
    #[inline]
    pub fn span(&self, view: &View, channel: usize) -> &[u8] {
        self.bytes(view.block as usize, view.range(channel))
    }

    #[inline]
    pub fn span_mut(&mut self, view: &View, channel: usize) -> &mut [u8] {
        self.bytes_mut(view.block as usize, view.range(channel))
    }

    /// One channel's elements where they are, if they are a plain array of fp32.
    #[inline]
    pub fn floats(&self, view: &View, channel: usize) -> Option<&[f32]> {
        (view.dtype == Dtype::F32 && view.is_contiguous())
            .then(|| <[f32]>::ref_from_bytes(self.span(view, channel)).ok())?
    }

    /// The start of the first channel's span. The spans of all channels can be reached from it.
    #[cfg(target_arch = "x86_64")]
    pub fn rows(&self, view: &View) -> *const u8 {
        self.pointer(view.block as usize, &(view.range(0).start..view.range(view.channels() - 1).end))
    }

    #[cfg(target_arch = "x86_64")]
    pub fn rows_mut(&mut self, view: &View) -> *mut u8 {
        self.pointer_mut(view.block as usize, &(view.range(0).start..view.range(view.channels() - 1).end))
    }

    /// Starts to bring one channel into the cache. Partitions are so far apart that the processor does not foresee it.
    #[inline]
    pub fn prefetch(&self, view: &View, channel: usize, intent: Intent) {
        let (span, inner) = (view.walk.span as usize, view.walk.axes[0]);
        let is_dense = span <= 2 * view.len() * (inner.step.unsigned_abs() as usize).clamp(view.dtype.size(), 64);
        if is_dense {
            prefetch(self.pointer(view.block as usize, &view.range(channel)), span.min(LONGEST_PREFETCH), intent);
        }
    }

    /// Packs one channel's elements into `row`.
    #[inline]
    pub fn gather(&self, view: &View, channel: usize, row: &mut [u8]) {
        view.gather(self.span(view, channel), row);
    }

    /// The inverse of [`Memory::gather`].
    pub fn scatter(&mut self, view: &View, channel: usize, row: &[u8]) {
        let (span, size, inner) = (self.span_mut(view, channel), view.dtype.size(), view.walk.axes[0]);
        if view.adjacent() >= 8.min(view.len()) {
            let run = view.adjacent() * size;
            return view.walk.for_each_run(|index, at| span[at..][..run].copy_from_slice(&row[index * size..][..run]));
        }
        with_element_size!(view.dtype, SIZE => {
            let row = row.as_chunks::<SIZE>().0;
            view.walk.for_each_run(|index, mut at| {
                for element in &row[index..][..inner.count as usize] {
                    span[at..at + SIZE].copy_from_slice(element);
                    at = at.wrapping_add_signed(inner.step as isize);
                }
            })
        })
    }

    /// Copies the bits of one channel between two views of the same length and element size.
    #[inline]
    pub fn copy_row(&mut self, src: &View, dst: &View, channel: usize, staging: &mut Aligned<u8>) {
        let (from, to) = ((src.block as usize, src.range(channel)), (dst.block as usize, dst.range(channel)));
        if let Some((span, row)) = self.bytes_apart(from, to).filter(|_| dst.is_contiguous()) {
            return src.gather(span, row);
        }
        let row = staging.resized(src.row_bytes());
        self.gather(src, channel, row);
        self.scatter(dst, channel, row);
    }

    /// Rounds one channel into another type without a copy in between, if its layout allows that.
    #[inline]
    pub fn try_narrow_row(&mut self, src: &View, dst: &View, channel: usize) -> bool {
        let (from, to) = ((src.block as usize, src.range(channel)), (dst.block as usize, dst.range(channel)));
        let is_plain = src.dtype == Dtype::F32 && src.is_contiguous() && dst.is_contiguous();
        let Some((span, row)) = self.bytes_apart(from, to).filter(|_| is_plain) else { return false };
        <[f32]>::ref_from_bytes(span).map(|values| from_f32(dst.dtype, values, row)).is_ok()
    }

    /// Widens one channel's elements into `row`.
    #[inline]
    pub fn load(&self, view: &View, channel: usize, row: &mut [f32], staging: &mut Aligned<u8>) {
        if view.has_long_runs() {
            let (span, run, size) = (self.span(view, channel), view.adjacent(), view.dtype.size());
            view.walk.for_each_run(|index, at| to_f32(view.dtype, &span[at..][..run * size], &mut row[index..][..run]));
        } else if view.dtype == Dtype::F32 {
            self.gather(view, channel, row.as_mut_bytes());
        } else {
            let bytes = staging.resized(view.row_bytes());
            self.gather(view, channel, bytes);
            to_f32(view.dtype, bytes, &mut row[..view.len()]);
        }
    }

    /// Rounds `row` into one channel's elements.
    #[inline]
    pub fn store(&mut self, view: &View, channel: usize, row: &[f32], staging: &mut Aligned<u8>) {
        if view.has_long_runs() {
            let (span, run, size) = (self.span_mut(view, channel), view.adjacent(), view.dtype.size());
            view.walk
                .for_each_run(|index, at| from_f32(view.dtype, &row[index..][..run], &mut span[at..][..run * size]));
        } else {
            let bytes = staging.resized(view.row_bytes());
            from_f32(view.dtype, &row[..view.len()], bytes);
            self.scatter(view, channel, bytes);
        }
    }
}
