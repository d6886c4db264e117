//! The simulator's catalog, `vsimConfigs`: the names that `VSIMULATOR_CONFIG` accepts.

use std::collections::HashSet;

use zerocopy::{FromBytes, Immutable, KnownLayout, Unaligned, little_endian::U32};

use super::{Identity, PartialIdentity};

/// One record as stored.
#[derive(FromBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub(super) struct Record {
    name: [u8; 80],
    identity: [U32; 5],
}

impl Record {
    /// The size of a record in bytes.
    pub const SIZE: usize = size_of::<Self>();
    /// Where its identity starts.
    pub const IDENTITY_OFFSET: usize = std::mem::offset_of!(Self, identity);

    /// The record at `offset`, if there is one: a printable name padded with zeros, then some identity.
    pub fn at(bytes: &[u8], offset: usize) -> Option<&Self> {
        let (record, _) = Self::ref_from_prefix(bytes.get(offset..)?).ok()?;
        let (name, padding) = record.name.split_at(record.name().len());
        let is_named = name.first().is_some_and(u8::is_ascii_alphanumeric) && !padding.is_empty();
        (is_named && padding.iter().all(|byte| *byte == 0) && record.identity() != Identity::default())
            .then_some(record)
    }

    fn name(&self) -> &[u8] {
        &self.name[..self.name.iter().take_while(|byte| matches!(byte, b' '..=b'~')).count()]
    }

    /// The chip that the name stands for.
    pub fn identity(&self) -> Identity {
        self.identity.map(U32::get).into()
    }
}

/// A name and the chip that it stands for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CatalogEntry {
    /// Its position in the catalog.
    pub index: usize,
    /// The name, such as `VIPNANOQI_PID0X88`.
    pub name: String,
    /// The chip.
    pub identity: Identity,
    /// Whether an earlier record has the same name, so that this one cannot be selected.
    pub is_hidden: bool,
}

impl CatalogEntry {
    /// The record as stored.
    pub fn bytes(&self) -> Vec<u8> {
        let mut bytes = self.name.clone().into_bytes();
        bytes.resize(Record::IDENTITY_OFFSET, 0);
        bytes.extend(self.identity.words().into_iter().flat_map(u32::to_le_bytes));
        bytes
    }

    /// The record's bytes, counted from the start of the catalog.
    pub fn range(&self) -> std::ops::Range<usize> {
        self.index * Record::SIZE..(self.index + 1) * Record::SIZE
    }
}

/// A whole catalog. Names and identities both repeat in real ones.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Catalog {
    /// The records, in order.
    pub entries: Vec<CatalogEntry>,
}

impl Catalog {
    /// The records at the start of `bytes`.
    pub fn new(bytes: &[u8]) -> Self {
        let mut names = HashSet::new();
        let entry = |index| {
            let record = Record::at(bytes, index * Record::SIZE)?;
            Some(CatalogEntry {
                index,
                name: String::from_utf8_lossy(record.name()).into(),
                identity: record.identity(),
                is_hidden: !names.insert(record.name()),
            })
        };
        Self { entries: (0..).map_while(entry).collect() }
    }

    /// The record that the simulator selects for `name`: the first, and case matters.
    pub fn lookup(&self, name: &str) -> Option<&CatalogEntry> {
        self.entries.iter().find(|entry| entry.name == name)
    }

    /// The records that select a chip in the revision family of `chip`, less those that an earlier namesake hides.
    pub fn names_of(&self, chip: PartialIdentity) -> impl Iterator<Item = &CatalogEntry> {
        self.entries.iter().filter(move |entry| !entry.is_hidden && chip.fits_family_of(entry.identity))
    }
}
