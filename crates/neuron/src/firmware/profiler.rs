//! The two tables that arm a sequencer's instruction profiler.

use npuscope_ledger::Hex;
use serde::{Deserialize, Serialize};
use zerocopy::{FromBytes, Immutable, KnownLayout, little_endian::U32};

const TABLE_RECORD_SIZE: usize = 128;

#[derive(FromBytes, Immutable, KnownLayout)]
#[repr(C)]
struct RawCamRecord {
    opcode: U32,
    mask: U32,
    enable: U32,
    reserved: U32,
}

/// An enabled record of the CAM. It matches an instruction whose opcode equals its own in the bits of the mask.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CamRecord {
    /// Its position, which is also that of its record in the profiler's table.
    pub index: usize,
    /// The opcode.
    pub opcode: Hex,
    /// The bits that count; zero in the record that catches everything else.
    pub mask: Hex,
}

/// The opcodes that the profiler matches.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cam {
    /// The number of records, enabled or not.
    pub capacity: usize,
    /// Whether any record captures a particular opcode. A disarmed CAM still has its catch-all.
    pub armed: bool,
    /// The enabled records.
    pub records: Vec<CamRecord>,
}

impl Cam {
    /// Reads as many whole records as `bytes` holds.
    pub fn parse(bytes: &[u8]) -> Self {
        let all = <[RawCamRecord]>::ref_from_prefix(bytes).map_or(&[][..], |(records, _)| records);
        let enabled = all.iter().enumerate().filter(|(_, raw)| raw.enable != 0);
        let records: Vec<_> = enabled
            .map(|(index, raw)| CamRecord { index, opcode: raw.opcode.get().into(), mask: raw.mask.get().into() })
            .collect();
        Self { capacity: all.len(), armed: records.iter().any(|record| record.mask.0 != 0), records }
    }

    /// The records that capture a particular opcode.
    pub fn captures(&self) -> impl Iterator<Item = &CamRecord> {
        self.records.iter().filter(|record| record.mask.0 != 0)
    }
}

/// A record of the profiler's table. What its fields mean is not published.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OpaqueRecord {
    /// Its position.
    pub index: usize,
    /// Its bytes in hexadecimal, without the zeros at its end.
    pub bytes: String,
}

/// What the profiler does on each match.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProfilerTable {
    /// The number of records.
    pub capacity: usize,
    /// The records that are not all zeros.
    pub records: Vec<OpaqueRecord>,
}

impl ProfilerTable {
    /// Cuts `bytes` into records.
    pub fn parse(bytes: &[u8]) -> Self {
        let record = |(index, bytes): (usize, &[u8])| {
            Some(OpaqueRecord { index, bytes: hex::encode(&bytes[..=bytes.iter().rposition(|byte| *byte != 0)?]) })
        };
        let all = bytes.chunks(TABLE_RECORD_SIZE);
        Self { capacity: all.len(), records: all.enumerate().filter_map(record).collect() }
    }
}

#[cfg(test)]
mod tests {
    use npuscope_ledger::Digest;

    use super::*;

    /// Two of AWS's blobs are simple enough to rebuild, which their published digests confirm.
    #[test]
    fn marianas_pool_profiler_is_disarmed() {
        let (mut cam, mut table) = ([0; 0x400], [0; 0x2000]);
        (cam[8], table[0x15]) = (1, 0x19);
        assert!(Digest::of(&cam).short().starts_with("0951b326") && Digest::of(&table).short().starts_with("534f2239"));

        let catch_all = CamRecord { index: 0, opcode: Hex(0), mask: Hex(0) };
        assert_eq!(Cam::parse(&cam), Cam { capacity: 64, armed: false, records: vec![catch_all] });
        let record = OpaqueRecord { index: 0, bytes: format!("{}19", "00".repeat(0x15)) };
        assert_eq!(ProfilerTable::parse(&table), ProfilerTable { capacity: 64, records: vec![record] });
    }
}
