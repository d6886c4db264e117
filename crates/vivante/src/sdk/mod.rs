//! A vendor SDK as one value, assembled from all the libraries of a package.

pub mod gates;
pub mod inventory;

use std::sync::OnceLock;

use npuscope_binary::elf::{Elf, abi};
use npuscope_ledger::{ArtifactId, Digest, Source};

use crate::chip::{Catalog, CatalogEntry, ChipTable, Column, Contents, Layout, Reference, Row, Version};

/// Only the largest this many distinct tables and catalogs are kept. A real SDK has one or two.
const MOST_DISTINCT: usize = 64;

/// Where something lies in an SDK.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// The library.
    pub artifact: ArtifactId,
    /// Its file name.
    pub file_name: String,
    /// The file offset.
    pub offset: usize,
}

impl Place {
    /// Evidence for `bytes`, which lie `inside` bytes past this place.
    fn source(&self, inside: usize, bytes: &[u8]) -> Source {
        let (offset, length) = ((self.offset + inside).into(), bytes.len() as u64);
        Source::Bytes { artifact: self.artifact, offset, length, sha256: Digest::of(bytes) }
    }
}

/// What one library contributes to an SDK, copied out so that its bytes need not be kept.
#[derive(Clone, Debug)]
pub struct Library {
    tables: Vec<(usize, ChipTable)>,
    catalogs: Vec<(usize, Catalog)>,
    versions: Vec<Version>,
    is_x86: bool,
}

impl Library {
    /// Searches a file; `None` if it holds nothing about chips.
    pub fn read(bytes: &[u8]) -> Option<Self> {
        let found = Some(Contents::find(bytes)).filter(|found| !found.is_empty())?;
        Some(Self {
            tables: found.tables.iter().filter_map(|site| Some((site.offset, site.read(bytes)?))).collect(),
            catalogs: found.catalogs.iter().filter_map(|site| Some((site.offset, site.read(bytes)?))).collect(),
            versions: found.versions.into_iter().map(|site| site.version).collect(),
            is_x86: Elf::parse(bytes).is_ok_and(|elf| matches!(elf.machine, abi::EM_X86_64 | abi::EM_386)),
        })
    }
}

/// One distinct chip table.
#[derive(Clone, Debug)]
pub struct SdkTable {
    /// The rows, as the first copy has them.
    pub table: ChipTable,
    /// Every copy; never empty.
    pub copies: Vec<Place>,
    /// Whether a copy is in a library for x86, which can only be the simulator.
    pub is_simulator: bool,
    layout: OnceLock<Layout>,
}

impl SdkTable {
    /// The names of the columns. They are worked out on the first call.
    pub fn layout(&self, reference: &Reference) -> &Layout {
        self.layout.get_or_init(|| reference.layout(&self.table))
    }

    /// The bytes of the whole table, as evidence.
    pub fn source(&self) -> Source {
        self.copies[0].source(0, &self.table.rows().flat_map(|row| row.bytes()).collect::<Vec<_>>())
    }

    /// The bytes of one of its rows, as evidence.
    pub fn row_source(&self, row: Row) -> Source {
        self.copies[0].source(row.range().start, &row.bytes())
    }

    /// The word of `row` that holds `column`, as evidence.
    pub fn column_source(&self, row: Row, column: Column) -> Source {
        let word = self.table.word_of(column);
        self.copies[0].source(row.range().start + word * 4, &row.words[word].to_le_bytes())
    }
}

/// One distinct catalog.
#[derive(Clone, Debug)]
pub struct SdkCatalog {
    /// The records.
    pub catalog: Catalog,
    /// Every copy; never empty.
    pub copies: Vec<Place>,
}

impl SdkCatalog {
    /// The bytes of one of its records, as evidence.
    pub fn entry_source(&self, entry: &CatalogEntry) -> Source {
        self.copies[0].source(entry.range().start, &entry.bytes())
    }
}

/// The chip tables, catalogs and versions of one package. Its libraries can disagree, so each distinct one is kept.
#[derive(Clone, Debug, Default)]
pub struct Sdk {
    /// What the user called the package.
    pub name: String,
    /// The distinct tables, the one with most rows first.
    pub tables: Vec<SdkTable>,
    /// The distinct catalogs, the one with most records first.
    pub catalogs: Vec<SdkCatalog>,
    /// The version string of each library that has one.
    pub versions: Vec<(ArtifactId, Version)>,
}

impl Sdk {
    /// An SDK with no libraries yet.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// Adds what the artifact called `file_name` holds.
    pub fn add(&mut self, artifact: ArtifactId, file_name: &str, library: Library) {
        let place = |offset| Place { artifact, file_name: file_name.into(), offset };
        for (offset, table) in library.tables {
            if let Some(known) = self.tables.iter_mut().find(|known| known.table.same_content(&table)) {
                known.copies.push(place(offset));
                known.is_simulator |= library.is_x86;
            } else {
                let (copies, is_simulator) = (vec![place(offset)], library.is_x86);
                let rank = self.tables.partition_point(|known| known.table.len() >= table.len());
                self.tables.insert(rank, SdkTable { table, copies, is_simulator, layout: OnceLock::new() });
                self.tables.truncate(MOST_DISTINCT);
            }
        }
        for (offset, catalog) in library.catalogs {
            if let Some(known) = self.catalogs.iter_mut().find(|known| known.catalog == catalog) {
                known.copies.push(place(offset));
            } else {
                let rank = self.catalogs.partition_point(|known| known.catalog.entries.len() >= catalog.entries.len());
                self.catalogs.insert(rank, SdkCatalog { catalog, copies: vec![place(offset)] });
                self.catalogs.truncate(MOST_DISTINCT);
            }
        }
        self.versions.extend(library.versions.into_iter().map(|version| (artifact, version)));
    }

    /// The table that answers for the SDK: the one with most rows.
    pub fn table(&self) -> Option<&SdkTable> {
        self.tables.first()
    }

    /// The catalog that answers for the SDK: the one with most records.
    pub fn catalog(&self) -> Option<&SdkCatalog> {
        self.catalogs.first()
    }
}

#[cfg(test)]
mod tests {
    use npuscope_fixtures::{elf::Machine, vivante::Table};
    use npuscope_ledger::Subject;

    use super::*;

    #[test]
    fn copies_merge_across_word_sizes_and_the_largest_table_answers() {
        let mut sdk = Sdk::new("sdk");
        for (index, (rows, machine)) in [(2, Machine::Arm), (9, Machine::Arm), (9, Machine::Aarch64)].iter().enumerate()
        {
            let library = Library::read(&Table::synthetic(*rows).library(*machine).build()).unwrap();
            sdk.add(ArtifactId(index), "libGAL.so", library);
        }
        let found: Vec<_> = sdk.tables.iter().map(|known| (known.table.len(), known.copies.len())).collect();
        assert_eq!(found, [(9, 2), (2, 1)]);
    }

    #[test]
    fn evidence_hashes_the_library_s_own_bytes() {
        let described = Table::synthetic(8);
        let bytes = described.library(Machine::X86_64).object("vsimConfigs", &described.catalog()).build();
        let mut sdk = Sdk::new("sdk");
        sdk.add(ArtifactId(0), "libEmulator.so", Library::read(&bytes).unwrap());
        let (table, catalog) = (sdk.table().unwrap(), sdk.catalog().unwrap());
        let row = table.table.row(3).unwrap();
        let entry = catalog.entry_source(&catalog.catalog.entries[5]);
        for source in [table.source(), table.row_source(row), table.column_source(row, Column::Flag(40)), entry] {
            let Source::Bytes { offset, length, .. } = source else { panic!("{source} is no byte range") };
            let range = offset.0 as usize..(offset.0 + length) as usize;
            assert_eq!(source, Subject { id: ArtifactId(0), bytes: &bytes }.source(range));
        }
    }
}
