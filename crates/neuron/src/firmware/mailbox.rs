//! `.globstruct`: the block through which the host and a core talk.

use npuscope_ledger::Hex;
use serde::{Deserialize, Serialize};
use zerocopy::{
    FromBytes, Immutable, KnownLayout,
    little_endian::{U32, U64},
};

/// The first word as built.
const READY: u32 = 0x6099_cb34;
/// What the host overwrites it with, and so what a dump of a running core holds.
const CLAIMED: u32 = 0x502b_2da1;

#[derive(FromBytes, Immutable, KnownLayout)]
#[repr(C)]
struct Raw {
    magic: U32,
    log_size: U32,
    log_address: U64,
    log_cursor: U32,
    log_level: U32,
    dma_priorities: [U32; 4],
    mailboxes: [U32; 4],
    pc_bounds: [U64; 2],
}

/// The block's fields.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Globstruct {
    /// Whether a host has taken the core over, which only a dump of a running one shows.
    pub claimed: bool,
    /// The size of the log buffer.
    pub log_size: u32,
    /// Its address.
    pub log_address: Hex,
    /// Where the next message goes.
    pub log_cursor: u32,
    /// The most verbose level that is logged.
    pub log_level: u32,
    /// The four DMA priority classes.
    pub dma_priorities: [Hex; 4],
    /// The four mailboxes.
    pub mailboxes: [Hex; 4],
    /// The lowest and the highest program counter allowed.
    pub pc_bounds: [Hex; 2],
}

impl Globstruct {
    /// Its size in bytes.
    pub const SIZE: usize = size_of::<Raw>();

    /// Reads the block that `bytes` starts with, if it has the magic number.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (raw, _) = Raw::ref_from_prefix(bytes).ok()?;
        [READY, CLAIMED].contains(&raw.magic.get()).then(|| Self {
            claimed: raw.magic == CLAIMED,
            log_size: raw.log_size.get(),
            log_address: raw.log_address.get().into(),
            log_cursor: raw.log_cursor.get(),
            log_level: raw.log_level.get(),
            dma_priorities: raw.dma_priorities.map(|word| word.get().into()),
            mailboxes: raw.mailboxes.map(|word| word.get().into()),
            pc_bounds: raw.pc_bounds.map(|word| word.get().into()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dump_of_a_claimed_core_reads_too() {
        let mut block = [0; 0x48];
        block[..4].copy_from_slice(&[0xa1, 0x2d, 0x2b, 0x50]);
        (block[0x14], block[0x19], block[0x2c], block[0x40]) = (3, 0x10, 7, 0x80);
        let read = Globstruct::parse(&block).unwrap();
        assert_eq!((read.claimed, read.log_level), (true, 3));
        assert_eq!([read.dma_priorities[0], read.mailboxes[1], read.pc_bounds[1]], [Hex(0x1000), Hex(7), Hex(0x80)]);
        assert_eq!(Globstruct::parse(&block[..0x47]), None);
        assert_eq!(Globstruct::parse(&[0; 0x48]), None);
    }
}
