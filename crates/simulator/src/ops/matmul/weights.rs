//! The stationary matrix, widened and laid out for the product.

use std::sync::{Mutex, MutexGuard};

use npuscope_neuron::isa::PARTITIONS;

use super::Part;
use crate::memory::Memory;
use crate::simd::Aligned;
use crate::team::{GROUP, Share, Team, lock};
use crate::view::View;

/// Below this many weights, handing work to another thread costs more than it saves.
const SMALLEST_SPLIT: usize = 1024;

/// Sixteen columns of the matrix, which one thread both loads and uses.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct Strip {
    /// `[row][column]`. Columns beyond the matrix are zero.
    pub values: Aligned<f32>,
    /// `[row / 2][column]`: two rows of bf16 in each word. Filled only where the processor can multiply those.
    #[cfg(target_arch = "x86_64")]
    pub pairs: Aligned<u32>,
}

#[derive(Default)]
pub(super) struct Weights {
    pub rows: usize,
    pub columns: usize,
    /// Whether [`Strip::pairs`] is filled.
    #[cfg(target_arch = "x86_64")]
    pub has_pairs: bool,
    strips: [Mutex<Strip>; PARTITIONS / GROUP],
}

impl Weights {
    /// The strip that starts at `column`.
    pub fn strip(&self, column: usize) -> MutexGuard<'_, Strip> {
        lock(&self.strips[column / GROUP])
    }

    pub fn load(&mut self, src: &View, part: Part, memory: &Memory, team: &mut Team) {
        (self.rows, self.columns) = (src.channels(), src.len());
        let split = self.columns > GROUP && self.rows * self.columns >= SMALLEST_SPLIT;
        #[cfg(target_arch = "x86_64")]
        {
            let kernel = super::avx512::Kernel::for_weights(src).filter(|_| part == Part::Whole);
            self.has_pairs = kernel.is_some_and(|kernel| kernel.multiplies_pairs());
            if let Some(kernel) = kernel {
                return team.run(split, &|share, _| kernel.load_weights(self, src, share, memory));
            }
        }
        team.run(split, &|share, scratch| self.load_any(src, part, share, memory, &mut scratch.staging));
    }

    fn load_any(&self, src: &View, part: Part, share: Share, memory: &Memory, staging: &mut Aligned<u8>) {
        let mut strips: Vec<_> =
            share.groups(self.columns).map(|group| (group.start, self.strip(group.start))).collect();
        let mut row = [0.0; PARTITIONS];
        for channel in 0..self.rows {
            memory.load(src, channel, &mut row, staging);
            part.apply(&mut row);
            for (column, strip) in &mut strips {
                let values = strip.values.resized(self.rows * GROUP);
                values[channel * GROUP..][..GROUP].copy_from_slice(&row[*column..][..GROUP]);
            }
        }
    }
}
