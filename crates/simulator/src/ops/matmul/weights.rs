//! The stationary matrix, widened and laid out for the product.

use std::sync::{Mutex, MutexGuard};

use npuscope_neuron::isa::PARTITIONS;

use super::Part;
use crate::memory::Memory;
use crate::simd::Aligned;
use crate::team::{GROUP, Share, lock};
use crate::view::View;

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

/// Where a matrix comes from.
#[derive(Clone, Copy)]
pub(super) struct Source {
    /// One row in each channel, with the first column first.
    pub view: View,
    pub part: Part,
}

#[derive(Default)]
pub(super) struct Weights {
    strips: [Mutex<Strip>; PARTITIONS / GROUP],
}

impl Weights {
    /// The strip that starts at `column`.
    pub fn strip(&self, column: usize) -> MutexGuard<'_, Strip> {
        lock(&self.strips[column / GROUP])
    }

    /// Fills the strips of one share.
    pub fn load(&self, source: &Source, share: Share, memory: &Memory, staging: &mut Aligned<u8>) {
        #[cfg(target_arch = "x86_64")]
        if let Some(kernel) = super::packed::Kernel::for_weights(source) {
            return kernel.load_weights(self, &source.view, share, memory);
        }
        self.load_any(&source.view, source.part, share, memory, staging);
    }

    fn load_any(&self, src: &View, part: Part, share: Share, memory: &Memory, staging: &mut Aligned<u8>) {
        let mut strips: Vec<_> = share.groups(src.len()).map(|group| (group.start, self.strip(group.start))).collect();
        let mut row = [0.0; PARTITIONS];
        for channel in 0..src.channels() {
            memory.load(src, channel, &mut row, staging);
            part.apply(&mut row);
            for (column, strip) in &mut strips {
                let values = strip.values.resized(src.channels() * GROUP);
                values[channel * GROUP..][..GROUP].copy_from_slice(&row[*column..][..GROUP]);
            }
        }
    }
}
