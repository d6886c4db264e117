//! The allocator behind all three heaps: first fit, with a fixed number of descriptors kept outside the pool.

const DESCRIPTORS: usize = 32;
const DEFAULT_ALIGNMENT: u64 = 64;
/// A remainder up to this size goes to the caller.
const SLACK: u64 = 4;

/// Why an allocation is refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AllocationError {
    /// The size is 0.
    #[error("the size is 0")]
    Empty,
    /// The alignment is not a power of two.
    #[error("the alignment is not a power of two")]
    Alignment,
    /// No free block fits.
    #[error("{free} bytes are free, and the largest block has {largest}")]
    NoBlock {
        /// The free bytes in all.
        free: u64,
        /// The size of the largest free block.
        largest: u64,
    },
    /// No free block fits, because the last allocation took the rest of the pool.
    #[error("all {DESCRIPTORS} block descriptors are in use, so the last block took the rest of the pool")]
    NoDescriptor,
}

#[derive(Clone, Copy, Debug)]
struct Block {
    start: u64,
    end: u64,
    /// What the caller got, if the block is in use. The padding before it belongs to the block.
    pointer: Option<u64>,
}

/// One heap.
#[derive(Clone, Debug)]
pub struct Allocator {
    /// They tile the pool, in address order.
    blocks: Vec<Block>,
}

impl Allocator {
    /// An empty heap of `size` bytes at `start`.
    pub fn new(start: u64, size: u64) -> Self {
        Self { blocks: vec![Block { start, end: start.saturating_add(size), pointer: None }] }
    }

    /// Takes `size` bytes from the first block that has room. An `alignment` of 0 means 64.
    pub fn allocate(&mut self, size: u64, alignment: u64) -> Result<u64, AllocationError> {
        let alignment = if alignment == 0 { DEFAULT_ALIGNMENT } else { alignment };
        if size == 0 {
            return Err(AllocationError::Empty);
        }
        if !alignment.is_power_of_two() {
            return Err(AllocationError::Alignment);
        }
        let fit = |(index, block): (usize, &Block)| {
            let pointer = block.start.checked_next_multiple_of(alignment).filter(|_| block.pointer.is_none())?;
            Some((index, pointer, pointer.checked_add(size).filter(|end| *end <= block.end)?))
        };
        let (index, pointer, end) = self.blocks.iter().enumerate().find_map(fit).ok_or_else(|| self.shortage())?;
        let rest = Block { start: end, ..self.blocks[index] };
        self.blocks[index].pointer = Some(pointer);
        if rest.end - rest.start > SLACK && self.blocks.len() < DESCRIPTORS {
            self.blocks[index].end = end;
            self.blocks.insert(index + 1, rest);
        }
        Ok(pointer)
    }

    /// Gives a block back, and says whether `pointer` was one that is in use.
    #[must_use]
    pub fn free(&mut self, pointer: u64) -> bool {
        let Some(block) = self.blocks.iter_mut().find(|block| block.pointer == Some(pointer)) else { return false };
        block.pointer = None;
        self.blocks.dedup_by(|next, block| {
            let merges = block.pointer.is_none() && next.pointer.is_none();
            if merges {
                block.end = next.end;
            }
            merges
        });
        true
    }

    /// `None` outside the pool; inside it, the pointer of the allocation that holds `address`, if there is one.
    pub fn holder(&self, address: u64) -> Option<Option<u64>> {
        self.blocks.iter().find(|block| (block.start..block.end).contains(&address)).map(|block| block.pointer)
    }

    fn shortage(&self) -> AllocationError {
        let free = || self.blocks.iter().filter(|block| block.pointer.is_none()).map(|block| block.end - block.start);
        match free().max() {
            None if self.blocks.len() == DESCRIPTORS => AllocationError::NoDescriptor,
            largest => AllocationError::NoBlock { free: free().sum(), largest: largest.unwrap_or(0) },
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;
    use crate::q7::seeded;

    #[test]
    fn padding_and_small_remainders_belong_to_the_allocation() {
        let mut heap = Allocator::new(0x1000, 200);
        assert_eq!([heap.allocate(1, 0), heap.allocate(1, 0)], [Ok(0x1000), Ok(0x1040)]);
        assert_eq!(heap.allocate(1, 1), Ok(0x1041), "the padding before 0x1040 is not free");
        assert_eq!(heap.allocate(130, 1), Ok(0x1042));
        assert_eq!(heap.allocate(1, 1), Err(AllocationError::NoBlock { free: 0, largest: 0 }));
        assert!(heap.free(0x1042) && heap.allocate(129, 1).is_ok());
        assert_eq!(heap.allocate(5, 1), Ok(0x10c3), "five bytes are split off");
    }

    #[test]
    fn the_thirty_second_block_takes_the_rest() {
        let mut heap = Allocator::new(0, 1 << 20);
        assert!((0..32).all(|index| heap.allocate(8, 0) == Ok(index * 64)));
        assert_eq!(heap.allocate(8, 0), Err(AllocationError::NoDescriptor));
    }

    #[test]
    fn bad_arguments_are_refused() {
        let mut heap = Allocator::new(64, 4096);
        assert_eq!(
            [heap.allocate(0, 0), heap.allocate(8, 24)],
            [Err(AllocationError::Empty), Err(AllocationError::Alignment)]
        );
        assert!(heap.allocate(u64::MAX, 1 << 63).is_err() && heap.allocate(8, 0) == Ok(64));
        assert_eq!([heap.free(65), heap.free(64), heap.free(64)], [false, true, false]);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn blocks_are_aligned_apart_first_fit_and_all_come_back(
            steps in vec((0..3u8, 1..400u64, 0..8u32, any::<prop::sample::Index>()), 0..200),
        ) {
            let (start, end) = (0x8_3201, 0x8_7200);
            let mut heap = Allocator::new(start, end - start);
            let mut live: Vec<(u64, u64)> = Vec::new();
            for (action, size, shift, victim) in steps {
                if action == 0 && !live.is_empty() {
                    prop_assert!(heap.free(live.swap_remove(victim.index(live.len())).0));
                    continue;
                }
                let is_free = |at: &u64| (*at..at + size).all(|byte| heap.holder(byte) == Some(None));
                let starts = heap.blocks.iter().map(|block| block.start.next_multiple_of(1 << shift));
                let lowest = starts.filter(is_free).min();
                let pointer = heap.allocate(size, 1 << shift).ok();
                prop_assert_eq!(pointer, lowest);
                if let Some(pointer) = pointer {
                    prop_assert!(pointer % (1 << shift) == 0 && start <= pointer && pointer + size <= end);
                    prop_assert!(live.iter().all(|(at, length)| at + length <= pointer || pointer + size <= *at));
                    live.push((pointer, size));
                }
                prop_assert!(heap.blocks.len() <= 32);
            }
            prop_assert!(live.into_iter().all(|(pointer, _)| heap.free(pointer)));
            prop_assert_eq!(heap.allocate(end - start, 1), Ok(start));
        }
    }
}
