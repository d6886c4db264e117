//! Finds the vectors of a strided operand. A vector is sixteen lanes, whatever the width of the registers.

use crate::memory::Memory;
use crate::simd::LINE;
use crate::view::View;

/// Where one vector's elements are in a partition: in one run, or at the end of one and the start of the next.
#[derive(Clone, Copy, Default)]
pub(super) struct Spot {
    /// For each piece, the offset that lane 0 would have, and a mask of the adjacent lanes that it fills.
    pub pieces: [(isize, u16); 2],
}

pub(super) fn first_lanes(count: usize) -> u16 {
    ((1u32 << count.min(LINE)) - 1) as u16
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
