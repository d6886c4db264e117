//! SUNDA's `neuron_translate`: five records, of which the first three are refilled in turn.

use crate::{
    Generation,
    q7::{Kind, Map, Region},
};

/// A store to a 32-bit register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RegisterWrite {
    /// The register's address.
    pub address: u64,
    /// What is stored.
    pub value: u32,
}

/// What [`WindowTable::translate`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Translation {
    /// The local address.
    pub local: u64,
    /// The record that serves it.
    pub record: usize,
    /// On a miss, the two stores that retarget the window, in order.
    pub writes: Option<[RegisterWrite; 2]>,
    /// The target that the window lost.
    pub evicted: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
struct Record {
    window: &'static Region,
    /// The SoC address of the window's first byte. The first tags are not published, so they start out invalid.
    tag: Option<u64>,
    register: Option<u64>,
}

/// The window table of one core.
#[derive(Clone, Debug)]
pub struct WindowTable {
    records: Vec<Record>,
    refillable: usize,
    cursor: usize,
}

impl WindowTable {
    /// A cold table, for a core whose NeuronCore and HBM scratch area hold these SoC addresses.
    pub fn new(neuron_core: u64, scratch: u64) -> Self {
        let map = Map::of(Generation::Sunda);
        let address_of = |name: &String| {
            let register = map.registers.iter().find(|register| register.name == *name)?;
            Some(map.local_named(&register.block)?.start.0 + register.offset)
        };
        let windows = map.local.iter().filter(|region| region.kind == Kind::Window);
        let mut records: Vec<_> = windows
            .map(|window| Record { window, tag: None, register: window.register.as_ref().and_then(address_of) })
            .collect();
        let refillable = records.len();
        for (window, target) in [(map.local_named("sbuf_window"), neuron_core), (map.scratch_window(), scratch)] {
            records.extend(window.map(|window| Record { window, tag: Some(tag(window, target)), register: None }));
        }
        Self { records, refillable, cursor: 0 }
    }

    /// The record that covers a SoC address, without side effects.
    pub fn lookup(&self, address: u64) -> Option<usize> {
        self.records.iter().position(|record| record.tag == Some(tag(record.window, address)))
    }

    /// Turns a SoC address into a local one. No address is refused, and a hit does not delay its record's eviction.
    pub fn translate(&mut self, address: u64) -> Translation {
        let (index, writes, evicted) = match self.lookup(address) {
            Some(index) => (index, None, None),
            None => {
                let index = self.cursor;
                self.cursor = (index + 1) % self.refillable;
                let record = &mut self.records[index];
                let tag = tag(record.window, address);
                let writes = record.register.map(|low| {
                    let high = RegisterWrite { address: low + 4, value: (tag >> 32) as u32 };
                    [high, RegisterWrite { address: low, value: tag as u32 }]
                });
                (index, writes, record.tag.replace(tag))
            }
        };
        let window = self.window(index);
        Translation { local: window.start.0 + address % window.size, record: index, writes, evicted }
    }

    /// The local addresses of a record.
    pub fn window(&self, record: usize) -> &'static Region {
        self.records[record].window
    }

    /// The record whose window holds a local address.
    pub fn record_at(&self, local: u64) -> Option<usize> {
        self.records.iter().position(|record| record.window.offset_of(local).is_some())
    }

    /// The SoC address of the first byte of a record's window, unless it has never been set.
    pub fn target(&self, record: usize) -> Option<u64> {
        self.records[record].tag
    }
}

fn tag(window: &Region, address: u64) -> u64 {
    address & !(window.size - 1)
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use proptest::{collection::vec, prelude::*};

    use super::*;
    use crate::q7::seeded;

    const NEURON_CORE: u64 = 0xfff_c000_0000;
    const SCRATCH: u64 = 0x3_0000_0000;

    #[test]
    fn a_cold_table_gives_the_published_vector() {
        let mut table = WindowTable::new(NEURON_CORE, SCRATCH + 0x1234);
        let miss = |register, high, low| Some([(register + 4, high), (register, low)]);
        for (address, local, writes) in [
            (0x10_0201_2345, 0x0701_2345, miss(0x10_0218, 0x10, 0x0200_0000)),
            (0x00_0201_2345, 0x0901_2345, miss(0x10_0228, 0, 0x0200_0000)),
            (0x10_02ff_ffff, 0x07ff_ffff, None),
            (0x10_0300_0000, 0x0a00_0000, miss(0x10_0230, 0x10, 0x0300_0000)),
            (0x10_0400_0010, 0x0700_0010, miss(0x10_0218, 0x10, 0x0400_0000)),
            (NEURON_CORE + 0x3ff_ffff, 0x83ff_ffff, None),
            (SCRATCH + 0x60_95fc, 0x8460_95fc, None),
        ] {
            let found = table.translate(address);
            let stored = found.writes.map(|writes| writes.map(|write| (write.address, write.value)));
            assert_eq!((found.local, stored), (local, writes), "{address:#x}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        /// The oracle is a queue of three tags, beside a register file that sees nothing but the writes.
        #[test]
        fn it_is_a_queue_of_three_and_the_registers_reach_the_address(
            addresses in vec((0..3u64, 0..3u64, 0..1u64 << 24), 1..60),
        ) {
            let mut table = WindowTable::new(NEURON_CORE, SCRATCH);
            let (mut queue, mut registers) = (VecDeque::new(), std::collections::HashMap::new());
            for (high, middle, offset) in addresses {
                let tag = high << 36 | middle << 24;
                let found = table.translate(tag + offset);
                prop_assert_eq!(found.writes.is_none(), queue.contains(&tag));
                if let Some(writes) = found.writes {
                    queue.push_back(tag);
                    prop_assert_eq!(found.evicted, if queue.len() > 3 { queue.pop_front() } else { None });
                    registers.extend(writes.map(|write| (write.address, u64::from(write.value))));
                }
                let low = 0x10_0200 + 8 * ((found.local >> 24) - 4);
                let reached = (registers[&(low + 4)] << 32 | registers[&low]) + (found.local & 0xff_ffff);
                prop_assert_eq!(reached, tag + offset);
            }
        }
    }
}
