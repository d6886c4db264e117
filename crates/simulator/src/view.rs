//! An operand in SBUF or PSUM, checked and simplified, and the moves between it and flat rows.

use std::ops::Range;

use npuscope_tensor::Dtype;
use npuscope_tensor::convert::{from_f32, to_f32};

use crate::memory::Memory;
use crate::simd::Aligned;

/// One level of a pattern. The step is in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Axis {
    pub step: i32,
    pub count: u32,
}

/// The order in which an operand's elements are visited within a partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Walk {
    /// Innermost first. Axes that continue each other are merged, and those of one element come last.
    pub axes: [Axis; 4],
    /// The first element, in bytes from the lowest one.
    pub first: u32,
    /// The bytes from the lowest element to the end of the highest.
    pub span: u32,
}

impl Walk {
    /// The caller has checked that `axes` are not empty and stay within a partition.
    pub fn new(axes: impl IntoIterator<Item = Axis>, element_bytes: usize) -> Self {
        let unit = Axis { step: element_bytes as i32, count: 1 };
        let mut walk = Self { axes: [unit; 4], first: 0, span: element_bytes as u32 };
        let mut used = 0;
        for axis in axes.into_iter().filter(|axis| axis.count > 1) {
            let reach = axis.step.unsigned_abs() * (axis.count - 1);
            walk.span += reach;
            walk.first += if axis.step < 0 { reach } else { 0 };
            match walk.axes[..used].last_mut() {
                Some(inner) if inner.step * inner.count as i32 == axis.step => inner.count *= axis.count,
                _ => {
                    walk.axes[used] = axis;
                    used += 1;
                }
            }
        }
        walk
    }

    /// Calls `visit` with the index of the first element of each innermost run, and with its offset in the span.
    #[inline(always)]
    pub fn for_each_run(&self, mut visit: impl FnMut(usize, usize)) {
        let [x, y, z, w] = self.axes;
        let mut index = 0;
        for k in 0..w.count as i32 {
            for j in 0..z.count as i32 {
                let plane = self.first as i32 + k * w.step + j * z.step;
                for i in 0..y.count as i32 {
                    visit(index, (plane + i * y.step) as usize);
                    index += x.count as usize;
                }
            }
        }
    }
}

/// Shorter runs are gathered first, so that they can be converted together.
const SHORTEST_VECTOR_RUN: usize = 8;

/// An operand that is known to lie inside its memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct View {
    pub block: u32,
    /// The distance between partitions in the block.
    pub pitch: u32,
    /// The lowest byte within a partition.
    pub offset: u32,
    /// The elements in each partition.
    pub len: u32,
    pub walk: Walk,
    pub dtype: Dtype,
    /// The partition of channel 0.
    pub partition: u8,
    pub channels: u8,
}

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
    pub fn len(&self) -> usize {
        self.len as usize
    }

    pub fn channels(&self) -> usize {
        self.channels.into()
    }

    /// The bytes of one channel's elements, packed.
    pub fn row_bytes(&self) -> usize {
        self.len() * self.dtype.size()
    }

    /// The elements of each innermost run if they are adjacent, and otherwise 1.
    pub fn adjacent(&self) -> usize {
        let inner = self.walk.axes[0];
        if inner.step == self.dtype.size() as i32 { inner.count as usize } else { 1 }
    }

    pub fn is_contiguous(&self) -> bool {
        self.adjacent() == self.len()
    }

    fn has_vector_runs(&self) -> bool {
        self.adjacent() >= SHORTEST_VECTOR_RUN.min(self.len())
    }

    /// The same elements, last first.
    pub fn reversed(&self) -> Self {
        let axes = self.walk.axes.map(|axis| Axis { step: -axis.step, ..axis });
        Self { walk: Walk::new(axes, self.dtype.size()), ..*self }
    }

    /// The same pattern in some of the channels.
    pub fn narrowed(&self, channels: Range<usize>) -> Self {
        Self { partition: self.partition + channels.start as u8, channels: channels.len() as u8, ..*self }
    }

    /// Whether the two may have a byte in common.
    pub fn overlaps(&self, other: &Self) -> bool {
        let meet = |a: u32, a_len: u32, b: u32, b_len: u32| a < b + b_len && b < a + a_len;
        self.block == other.block
            && meet(self.offset, self.walk.span, other.offset, other.walk.span)
            && meet(self.partition.into(), self.channels.into(), other.partition.into(), other.channels.into())
    }

    #[inline]
    fn range(&self, channel: usize) -> Range<usize> {
        debug_assert!(channel < self.channels());
        let start = (usize::from(self.partition) + channel) * self.pitch as usize + self.offset as usize;
        start..start + self.walk.span as usize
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

    /// The start of the first channel's span. The spans of all channels can be reached from it.
    #[cfg(target_arch = "x86_64")]
    pub fn rows(&self, view: &View) -> *const u8 {
        self.pointer(view.block as usize, &(view.range(0).start..view.range(view.channels() - 1).end))
    }

    #[cfg(target_arch = "x86_64")]
    pub fn rows_mut(&mut self, view: &View) -> *mut u8 {
        self.pointer_mut(view.block as usize, &(view.range(0).start..view.range(view.channels() - 1).end))
    }

    /// Packs one channel's elements into `row`.
    pub fn gather(&self, view: &View, channel: usize, row: &mut [u8]) {
        let (span, size, inner) = (self.span(view, channel), view.dtype.size(), view.walk.axes[0]);
        if view.has_vector_runs() {
            let run = view.adjacent() * size;
            return view.walk.for_each_run(|index, at| row[index * size..][..run].copy_from_slice(&span[at..][..run]));
        }
        with_element_size!(view.dtype, SIZE => {
            let row = row.as_chunks_mut::<SIZE>().0;
            view.walk.for_each_run(|index, mut at| {
                for element in &mut row[index..][..inner.count as usize] {
                    element.copy_from_slice(&span[at..at + SIZE]);
                    at = at.wrapping_add_signed(inner.step as isize);
                }
            })
        })
    }

    /// The inverse of [`Memory::gather`].
    pub fn scatter(&mut self, view: &View, channel: usize, row: &[u8]) {
        let (span, size, inner) = (self.span_mut(view, channel), view.dtype.size(), view.walk.axes[0]);
        if view.has_vector_runs() {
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
    pub fn copy_row(&mut self, src: &View, dst: &View, channel: usize, staging: &mut Aligned<u8>) {
        let size = src.dtype.size();
        let (from, to) = (src.range(channel).start, dst.range(channel).start);
        if dst.is_contiguous() && (src.is_contiguous() || src.has_vector_runs() && !src.overlaps(dst)) {
            let (src_block, dst_block, run) = (src.block as usize, dst.block as usize, src.adjacent() * size);
            src.walk.for_each_run(|index, at| self.copy((src_block, from + at), (dst_block, to + index * size), run));
        } else {
            let row = staging.resized(src.row_bytes());
            self.gather(src, channel, row);
            self.scatter(dst, channel, row);
        }
    }

    /// Widens one channel's elements into `row`.
    #[inline]
    pub fn load(&self, view: &View, channel: usize, row: &mut [f32], staging: &mut Aligned<u8>) {
        if view.has_vector_runs() {
            let (span, run, size) = (self.span(view, channel), view.adjacent(), view.dtype.size());
            view.walk.for_each_run(|index, at| to_f32(view.dtype, &span[at..][..run * size], &mut row[index..][..run]));
        } else {
            let bytes = staging.resized(view.row_bytes());
            self.gather(view, channel, bytes);
            to_f32(view.dtype, bytes, &mut row[..view.len()]);
        }
    }

    /// Rounds `row` into one channel's elements.
    #[inline]
    pub fn store(&mut self, view: &View, channel: usize, row: &[f32], staging: &mut Aligned<u8>) {
        if view.has_vector_runs() {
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
