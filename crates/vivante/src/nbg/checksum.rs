//! The CRC-32 of the whole file, and version 2's CRC-32s of single sections.

use crc32fast::Hasher;
use npuscope_ledger::Hex;
use serde::{Deserialize, Serialize};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned, little_endian::U32};

use super::{Damage, Envelope, Nbg, TableKind, v1, v2};

/// What a file's checksum covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ChecksumRule {
    /// Every byte, with the checksum itself as zero.
    WholeFile,
    /// The sections in the directory's order, with the values of the section checksums as zero.
    Sections,
}

/// How a file's checksum came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "result", rename_all = "kebab-case")]
#[allow(missing_docs, reason = "the fields are the stored and the computed CRC-32, and what it covers")]
pub enum Checksum {
    /// The version stores none.
    Absent,
    /// It is right.
    Matches { stored: Hex, rule: ChecksumRule },
    /// It is wrong by the rule of this version.
    Differs { stored: Hex, computed: Hex, rule: ChecksumRule },
    /// This version's rule is not known, and no known rule gives the stored value.
    NotChecked { stored: Hex },
}

/// A record of the checksum table.
#[derive(FromBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
struct SectionChecksum {
    section: U32,
    value: U32,
}

impl Nbg<'_> {
    /// Verifies the file's checksum; `None` if the header is cut off or its layout is not known.
    pub fn checksum(&self) -> Option<Checksum> {
        let stored = self.stored_checksum()?;
        let computed = |rule| match rule {
            ChecksumRule::WholeFile => self.after_envelope(self.target, &self.rest_of_file()),
            ChecksumRule::Sections => self.sections_crc(),
        };
        let rule = match self.version {
            0x1_001e | 0x2_0005 => Some(ChecksumRule::WholeFile),
            0x2_0000 => Some(ChecksumRule::Sections),
            ..0x1_001e if stored == 0 => return Some(Checksum::Absent),
            // A match under either rule cannot be chance.
            _ => [ChecksumRule::WholeFile, ChecksumRule::Sections].into_iter().find(|rule| computed(*rule) == stored),
        };
        Some(match rule.map(|rule| (rule, computed(rule))) {
            Some((rule, computed)) if computed == stored => Checksum::Matches { stored: stored.into(), rule },
            Some((rule, computed)) => Checksum::Differs { stored: stored.into(), computed: computed.into(), rule },
            None => Checksum::NotChecked { stored: stored.into() },
        })
    }

    /// The target that the file had before someone patched it: the one under which its whole-file checksum is right.
    pub fn original_target(&self) -> Option<u32> {
        /// Customer IDs are small numbers, with or without this bit. The odds of a chance match are 1 in 4 million.
        const NEWER_CHIPS: u32 = 0x1000_0000;
        let (stored, rest) = (self.stored_checksum()?, self.rest_of_file());
        let mut candidates = (0..0x200).flat_map(|low| [low, NEWER_CHIPS | low]);
        candidates.find(|&target| target != self.target && self.after_envelope(target, &rest) == stored)
    }

    /// The sections whose own checksum is wrong.
    pub fn altered_sections(&self) -> Vec<Damage> {
        let Ok((start, bytes)) = self.content(TableKind::Checksums) else { return Vec::new() };
        let records = <[SectionChecksum]>::ref_from_bytes(bytes)
            .ok()
            .filter(|all| all.len() <= self.tables.len() + self.lost.len());
        let Some(records) = records else {
            return vec![Damage::new(
                TableKind::Checksums,
                start,
                "does not hold one record for each of some sections",
            )];
        };
        let check = |record: &SectionChecksum| {
            let kind = v2::section_kind(record.section.get());
            let (offset, section) = self.content(kind).ok()?;
            let (stored, computed) = (record.value.get(), crc32fast::hash(section));
            (stored != computed).then(|| match section {
                [] => Damage::new(TableKind::Checksums, start, format!("names the {kind}, which the file lacks")),
                _ => {
                    Damage::new(kind, offset, format!("has the CRC-32 {computed:#010x}, not the stored {stored:#010x}"))
                }
            })
        };
        records.iter().filter_map(check).collect()
    }

    fn stored_checksum(&self) -> Option<u32> {
        match self.major() {
            1 => v1::stored_checksum(self),
            2 => v2::stored_checksum(self),
            _ => None,
        }
    }

    /// The whole-file CRC of everything after the envelope. The header must reach past the checksum.
    fn rest_of_file(&self) -> Hasher {
        let (at, end) = match self.major() {
            1 => (v1::CHECKSUM_OFFSET, self.bytes.len()),
            _ => (v2::CHECKSUM_OFFSET, v2::declared_length(self.bytes)),
        };
        let mut hasher = Hasher::new();
        for piece in [&self.bytes[size_of::<Envelope>()..at], &[0; 4], &self.bytes[at + 4..end]] {
            hasher.update(piece);
        }
        hasher
    }

    /// The whole-file CRC, were the file's target `target`.
    fn after_envelope(&self, target: u32, rest: &Hasher) -> u32 {
        let mut hasher = Hasher::new();
        hasher.update(&self.bytes[..std::mem::offset_of!(Envelope, target)]);
        hasher.update(&target.to_le_bytes());
        hasher.combine(rest);
        hasher.finalize()
    }

    fn sections_crc(&self) -> u32 {
        let mut hasher = Hasher::new();
        for table in &self.tables {
            let bytes = &self.bytes[table.range.clone()];
            match <[SectionChecksum]>::ref_from_bytes(bytes) {
                Ok(records) if table.kind == TableKind::Checksums => {
                    records.iter().for_each(|record| hasher.update([record.section, U32::ZERO].as_bytes()));
                }
                _ => hasher.update(bytes),
            }
        }
        hasher.finalize()
    }
}
