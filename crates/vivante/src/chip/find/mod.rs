//! Finds chip tables, catalogs and version strings in a library by their structure alone.

mod facts;
mod rows;
mod sieve;

use std::ops::Range;

pub use facts::{CatalogFact, TableFact, VersionFact};
use npuscope_binary::elf::Elf;

use super::{Catalog, ChipTable, RowShape, Version, catalog::Record, version};

/// Fewer records in a row could be chance.
const FEWEST_RECORDS: usize = 8;

/// Where one copy of a chip table lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TableSite {
    /// The file offset of the first row.
    pub offset: usize,
    /// The number of rows.
    pub rows: usize,
    /// The size of a row. Only a symbol can tell that of a table with one row.
    pub stride: Option<usize>,
    /// Where the rows keep their name pointer.
    pub shape: RowShape,
}

impl TableSite {
    /// The size of a row, or else of its identity, which is all that is known to belong to it.
    fn known_stride(&self) -> usize {
        self.stride.unwrap_or(self.shape.first_scalar() * 4)
    }

    /// The bytes that are known to belong to the table.
    pub fn range(&self) -> Range<usize> {
        self.offset..self.offset + self.rows * self.known_stride()
    }

    /// Copies the table out of the file in which it was found. Without a stride it has no columns.
    pub fn read(&self, bytes: &[u8]) -> Option<ChipTable> {
        ChipTable::new(bytes.get(self.range())?, self.known_stride(), self.shape)
    }
}

/// Where a catalog lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CatalogSite {
    /// The file offset of the first record.
    pub offset: usize,
    /// The number of records.
    pub records: usize,
}

impl CatalogSite {
    /// The catalog's bytes.
    pub fn range(&self) -> Range<usize> {
        self.offset..self.offset + self.records * Record::SIZE
    }

    /// Copies the catalog out of the file in which it was found.
    pub fn read(&self, bytes: &[u8]) -> Option<Catalog> {
        bytes.get(self.range()).map(Catalog::new)
    }
}

/// A version string and where it first occurs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VersionSite {
    /// The string's bytes.
    pub range: Range<usize>,
    /// What it says.
    pub version: Version,
}

/// What one file holds about chips, in file order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Contents {
    /// Every copy of a chip table.
    pub tables: Vec<TableSite>,
    /// Every catalog.
    pub catalogs: Vec<CatalogSite>,
    /// Each distinct version string.
    pub versions: Vec<VersionSite>,
    /// The objects that symbols call a chip table or a catalog. They are read only where something was found.
    symbols: Vec<NamedObject>,
}

/// An object that a symbol names.
#[derive(Clone, Debug, PartialEq, Eq)]
struct NamedObject {
    name: String,
    /// Where the name is spelled out in the file.
    name_range: Range<usize>,
    range: Range<usize>,
}

impl Contents {
    /// Searches a whole file.
    pub fn find(bytes: &[u8]) -> Self {
        let mut found = Self::default();
        let mut heads = Vec::new();
        let mut versions = std::collections::HashSet::new();
        let mut records_end = 0;
        sieve::sift(bytes, |offset, window| {
            let second_word = offset + 4;
            if window.suggests_row() {
                heads.extend(rows::Head::anchored_at(bytes, second_word));
            } else if window.suggests_version() {
                found
                    .versions
                    .extend(version_around(bytes, offset).filter(|site| versions.insert(site.version.clone())));
            } else if let Some(start) = second_word.checked_sub(Record::IDENTITY_OFFSET)
                && start >= records_end
                && let Some(run) = records_around(bytes, start, records_end)
            {
                records_end = run.range().end;
                found.catalogs.extend(Some(run).filter(|run| is_catalog(bytes, run)));
            }
        });
        found.tables = rows::tables(bytes, &heads);
        if !found.tables.is_empty() || !found.catalogs.is_empty() {
            found.consult_symbols(bytes);
        }
        found
    }

    /// Whether nothing was found.
    pub fn is_empty(&self) -> bool {
        self.tables.is_empty() && self.catalogs.is_empty() && self.versions.is_empty()
    }

    fn consult_symbols(&mut self, bytes: &[u8]) {
        let Ok(elf) = Elf::parse(bytes) else { return };
        for symbol in elf.symbols() {
            // C++ mangles the name of a static object, and link-time optimisation appends to it.
            if (symbol.name.contains("gChipInfo") || symbol.name.contains("vsimConfigs"))
                && let Some(range) = elf.symbol_range(&symbol)
                && let Some(start) = bytes.element_offset(&symbol.name.as_bytes()[0])
            {
                let name_range = start..start + symbol.name.len();
                self.symbols.push(NamedObject { name: symbol.name.into(), name_range, range });
            }
        }
        self.symbols.sort_by_key(|object| object.range.start);
        for index in 0..self.tables.len() {
            let size = self.symbol_at(self.tables[index].offset).map(|object| object.range.len());
            let size = size.filter(|size| rows::STRIDES.contains(size) && size.is_multiple_of(4));
            self.tables[index].stride = self.tables[index].stride.or(size);
        }
    }

    fn symbol_at(&self, offset: usize) -> Option<&NamedObject> {
        let first = self.symbols.partition_point(|object| object.range.start < offset);
        self.symbols.get(first).filter(|object| object.range.start == offset)
    }
}

/// The version string whose mark covers the word at `offset`.
fn version_around(bytes: &[u8], offset: usize) -> Option<VersionSite> {
    let start = (offset.saturating_sub(3)..=offset).find(|start| bytes[*start..].starts_with(version::MARK))?;
    let (version, length) = Version::parse(&bytes[start..])?;
    Some(VersionSite { range: start..start + length, version })
}

/// The unbroken records that include one at `start`, from `floor` on.
fn records_around(bytes: &[u8], start: usize, floor: usize) -> Option<CatalogSite> {
    let is_record = |offset: &usize| Record::at(bytes, *offset).is_some();
    let offset = (floor..=start).rev().step_by(Record::SIZE).take_while(is_record).last()?;
    Some(CatalogSite { offset, records: (offset..).step_by(Record::SIZE).take_while(is_record).count() })
}

/// Other programs have arrays of padded names too, but not with a model and a revision after most of them.
fn is_catalog(bytes: &[u8], run: &CatalogSite) -> bool {
    let chips = run.range().step_by(Record::SIZE).filter_map(|offset| Record::at(bytes, offset)).map(Record::identity);
    let usual = chips.filter(|chip| chip.model & 0xffff >= 0x200 && (0x1000..=0xffff).contains(&chip.revision));
    run.records >= FEWEST_RECORDS && usual.count() * 2 > run.records
}

#[cfg(test)]
mod tests;
