//! Which core last wrote each shared byte since the last barrier.

use std::{collections::BTreeMap, ops::Range};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Write {
    pub end: u64,
    pub core: u8,
    pub line: usize,
}

/// Disjoint ranges by their start. A write adds at most two and removes those that it covers, so the cost of each is
/// logarithmic on average.
#[derive(Clone, Debug, Default)]
pub(super) struct Writes(BTreeMap<u64, Write>);

impl Writes {
    /// Records a write, and returns the lowest byte of it that another core wrote, with that write.
    pub fn record(&mut self, range: Range<u64>, core: u8, line: usize) -> Option<(u64, Write)> {
        let mut clash = None;
        while let Some((&start, earlier)) = self.0.range_mut(..range.end).next_back()
            && earlier.end > range.start
        {
            let whole = *earlier;
            if start < range.start {
                earlier.end = range.start;
            } else {
                self.0.remove(&start);
            }
            if whole.end > range.end {
                self.0.insert(range.end, whole);
            }
            if whole.core != core {
                clash = Some((start.max(range.start), whole));
            }
        }
        self.0.insert(range.start, Write { end: range.end, core, line });
        clash
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;
    use crate::q7::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn it_agrees_with_one_owner_per_byte(steps in vec((0..100usize, 1..20usize, 0..3u8), 0..60)) {
            let (mut writes, mut bytes) = (Writes::default(), [None; 120]);
            for (line, (start, size, core)) in steps.into_iter().enumerate() {
                let foreign = |at: usize| bytes[at].filter(|(owner, _)| *owner != core).map(|by| (at as u64, by));
                let clash = writes.record(start as u64..(start + size) as u64, core, line);
                prop_assert_eq!(clash.map(|(at, by)| (at, (by.core, by.line))), (start..start + size).find_map(foreign));
                bytes[start..start + size].fill(Some((core, line)));
            }
        }
    }
}
