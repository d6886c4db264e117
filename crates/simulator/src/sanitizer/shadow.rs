//! For each byte of each memory, whether it holds a value.

use std::ops::Range;

use super::footprint::{Footprint, Lanes};
use super::taint::{Blame, Taint, Taints, UNWRITTEN, memo};

/// SBUF or PSUM: one [`Taint`] for each offset, which stands for that byte in all partitions.
pub struct ChipShadow {
    pub cells: Vec<Taint>,
}

/// The number of cells at the start of `cells` that equal the first.
#[inline]
fn stretch(cells: &[Taint]) -> usize {
    // Whole blocks are compared without a branch for each cell, so that they become vector code.
    let is_same = |block: &&[Taint; 16]| block.iter().fold(true, |same, cell| same & (*cell == cells[0]));
    let blocks = 16 * cells.as_chunks().0.iter().take_while(is_same).count();
    blocks + cells[blocks..].iter().take_while(|cell| **cell == cells[0]).count()
}

impl ChipShadow {
    pub fn new(width: usize) -> Self {
        Self { cells: vec![Taint::UNWRITTEN; width] }
    }

    /// The parts of `range` with one taint each.
    pub fn stretches(&self, mut range: Range<usize>) -> impl Iterator<Item = (Range<usize>, Taint)> {
        std::iter::from_fn(move || {
            let cells = self.cells.get(range.clone()).filter(|cells| !cells.is_empty())?;
            let start = range.start;
            range.start += stretch(cells);
            Some((start..range.start, cells[0]))
        })
    }

    pub fn is_clean(&self, footprint: &Footprint, taints: &Taints) -> bool {
        let is_clean = |range| self.stretches(range).all(|(_, taint)| taints.lanes(taint) & footprint.lanes == 0);
        // Looking at the gaps too is faster than skipping them, unless they are long.
        let span = footprint.span();
        let length = span.end - span.start;
        if length > footprint.bytes()
            && length <= 16 * footprint.bytes()
            && is_clean(span.start as usize..span.end as usize)
        {
            return true;
        }
        let mut clean = true;
        footprint.each_run(|run| clean = clean && is_clean(run));
        clean
    }

    pub fn clean(&mut self, footprint: &Footprint, taints: &mut Taints) {
        if !self.is_clean(footprint, taints) {
            let mut cleaned = memo(|taint| taints.map_lanes(taint, |lanes| lanes & !footprint.lanes));
            footprint.each_run(|run| self.change(run, &mut cleaned));
        }
    }

    /// Marks bytes of the partitions `lanes`, which are clean, as uninitialised.
    pub fn spoil(&mut self, range: Range<usize>, lanes: Lanes, blame: Blame, taints: &mut Taints) {
        let added = taints.of([(blame, lanes)]);
        self.change(range, |taint| taints.union(taint, added));
    }

    fn change(&mut self, range: Range<usize>, mut change: impl FnMut(Taint) -> Taint) {
        let mut cells = &mut self.cells[range];
        while !cells.is_empty() {
            let (same, rest) = cells.split_at_mut(stretch(cells));
            same.fill(change(same[0]));
            cells = rest;
        }
    }
}

/// A piece of device memory.
pub struct DeviceShadow {
    bytes: usize,
    /// One bit for each byte that holds a value. Absent while all of them do.
    defined: Option<Vec<u64>>,
    /// The blame for each other byte. Empty while all of those are unwritten, and mostly untouched pages after that.
    blames: Vec<Blame>,
}

/// The index and the mask of each word of a bitmap that `bits` lie in.
#[inline]
fn words(bits: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
    let (first, last) = (bits.start / 64, (bits.end - 1) / 64);
    let (head, tail) = (u64::MAX << (bits.start % 64), u64::MAX >> (63 - (bits.end - 1) % 64));
    (first..last + 1).map(move |word| {
        (word, (if word == first { head } else { u64::MAX }) & (if word == last { tail } else { u64::MAX }))
    })
}

impl DeviceShadow {
    pub fn new(bytes: usize, is_initialised: bool) -> Self {
        Self { bytes, defined: (!is_initialised).then(|| vec![0; bytes.div_ceil(64)]), blames: Vec::new() }
    }

    pub fn is_clean(&self, footprint: &Footprint) -> bool {
        let Some(defined) = &self.defined else { return true };
        let mut missing = 0;
        footprint.each_run(|run| words(run).for_each(|(word, mask)| missing |= !defined[word] & mask));
        missing == 0
    }

    pub fn clean(&mut self, footprint: &Footprint) {
        if let Some(defined) = &mut self.defined {
            footprint.each_run(|run| words(run).for_each(|(word, mask)| defined[word] |= mask));
        }
    }

    pub fn spoil(&mut self, range: Range<usize>, blame: Blame) {
        let defined = self.defined.get_or_insert_with(|| vec![u64::MAX; self.bytes.div_ceil(64)]);
        words(range.clone()).for_each(|(word, mask)| defined[word] &= !mask);
        if self.blames.is_empty() {
            self.blames = vec![UNWRITTEN; self.bytes];
        }
        self.blames[range].fill(blame);
    }

    /// Passes `visit` the uninitialised parts of `range` in order, each with its blame.
    pub fn each_spoiled(&self, range: Range<usize>, mut visit: impl FnMut(Range<usize>, Blame)) {
        let Some(defined) = self.defined.as_ref().filter(|_| !range.is_empty()) else { return };
        for (word, mask) in words(range) {
            let mut missing = !defined[word] & mask;
            while missing != 0 {
                let (first, length) = (missing.trailing_zeros(), (missing >> missing.trailing_zeros()).trailing_ones());
                missing &= u64::MAX.checked_shl(first + length).unwrap_or(0);
                let mut start = 64 * word + first as usize;
                match self.blames.get(start..start + length as usize) {
                    None => visit(start..start + length as usize, UNWRITTEN),
                    Some(blames) => blames.chunk_by(|a, b| a == b).for_each(|same| {
                        visit(start..start + same.len(), same[0]);
                        start += same.len();
                    }),
                }
            }
        }
    }
}
