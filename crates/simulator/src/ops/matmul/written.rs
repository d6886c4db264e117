//! Which elements of PSUM the present accumulation groups have written.
//!
//! Starting a group does not zero a bank. It forgets that the bank's elements were written, so that the next product
//! to reach each one replaces it, and later ones add to it.

use std::ops::Range;

use npuscope_neuron::isa::{PARTITIONS, PSUM_BANK_BYTES, PSUM_PARTITION_BYTES};

use crate::memory::Memory;
use crate::view::View;

const QUADRANT: usize = 32;
const WORD: usize = 4;
const WORDS: usize = PSUM_PARTITION_BYTES as usize / WORD;
const BANK_WORDS: usize = PSUM_BANK_BYTES as usize / WORD;

/// How much of a product's destination had been written before.
pub(super) enum Coverage {
    None,
    /// The other elements have been set to zero, so the product can be added to all.
    Some,
}

/// A product starts at the first partition of a quadrant, so the written partitions of a quadrant are always its first
/// ones. This holds their number, for each quadrant and each word of a partition.
pub(super) struct Written(Box<[[u8; WORDS]; PARTITIONS / QUADRANT]>);

impl Default for Written {
    fn default() -> Self {
        Self(Box::new([[0; _]; _]))
    }
}

/// Each quadrant that `dst` reaches, with its channels there.
fn quadrants(dst: &View) -> impl Iterator<Item = (usize, Range<usize>)> {
    let first = usize::from(dst.partition) / QUADRANT;
    (first..).zip((0..dst.channels()).step_by(QUADRANT).map(|start| start..dst.channels().min(start + QUADRANT)))
}

/// The words of the bank that holds the first element of `dst`.
fn bank(dst: &View) -> Range<usize> {
    let start = (dst.offset + dst.walk.first) as usize / WORD / BANK_WORDS * BANK_WORDS;
    start..start + BANK_WORDS
}

/// Calls `visit` with each run of adjacent words of `dst`.
#[inline]
fn for_each_run(dst: &View, mut visit: impl FnMut(Range<usize>)) {
    let (inner, adjacent) = (dst.walk.axes[0], dst.adjacent());
    dst.walk.for_each_run(|_, at| {
        for index in 0..inner.count as isize / adjacent as isize {
            let word = (dst.offset as usize + at).wrapping_add_signed(index * inner.step as isize) / WORD;
            visit(word..word + adjacent);
        }
    });
}

impl Written {
    /// Whether a product would replace every element of `dst`.
    pub fn is_fresh(&self, dst: &View, starts_group: bool) -> bool {
        let forgotten = if starts_group { bank(dst) } else { 0..0 };
        let mut is_fresh = true;
        for (quadrant, _) in quadrants(dst) {
            for_each_run(dst, |mut words| {
                is_fresh &= words.all(|word| self.0[quadrant][word] == 0 || forgotten.contains(&word));
            });
        }
        is_fresh
    }

    /// Marks `dst` as written.
    pub fn cover(&mut self, dst: &View, starts_group: bool, memory: &mut Memory) -> Coverage {
        let (mut any, mut all) = (false, true);
        for (quadrant, channels) in quadrants(dst) {
            let heights = &mut self.0[quadrant];
            if starts_group {
                heights[bank(dst)].fill(0);
            }
            for_each_run(dst, |words| {
                let (low, high) =
                    heights[words].iter().fold((u8::MAX, 0), |(low, high), &it| (it.min(low), it.max(high)));
                any |= high > 0;
                all &= usize::from(low) >= channels.len();
            });
        }
        for (quadrant, channels) in quadrants(dst).filter(|_| !all) {
            let heights = &mut self.0[quadrant];
            for_each_run(dst, |words| {
                for word in words.clone().filter(|_| any) {
                    for channel in channels.clone().skip(heights[word].into()) {
                        memory.span_mut(dst, channel)[word * WORD - dst.offset as usize..][..WORD].fill(0);
                    }
                }
                heights[words].iter_mut().for_each(|height| *height = (*height).max(channels.len() as u8));
            });
        }
        if any { Coverage::Some } else { Coverage::None }
    }
}
