//! An operand in SBUF or PSUM, checked and simplified.

#[cfg(target_arch = "x86_64")]
mod avx512;
mod rows;

use std::ops::Range;

use npuscope_tensor::Dtype;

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
