//! What was found, as facts.

use std::ops::Range;

use npuscope_ledger::{Confidence, Fact, Hex, Subject, ValidationState};
use serde::{Deserialize, Serialize};

use super::{Contents, RowShape, Version};

/// The value of a `vivante.chip_table` fact.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableFact {
    /// The file offset of the first row.
    pub offset: Hex,
    /// The number of rows.
    pub rows: usize,
    /// The size of a row; null for a single row that no symbol measures.
    pub stride: Option<usize>,
    /// Where the rows keep their name pointer.
    pub shape: RowShape,
}

impl TableFact {
    /// The fact's name.
    pub const NAME: &str = "vivante.chip_table";
}

/// The value of a `vivante.catalog` fact.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CatalogFact {
    /// The file offset of the first record.
    pub offset: Hex,
    /// The number of records.
    pub records: usize,
}

impl CatalogFact {
    /// The fact's name.
    pub const NAME: &str = "vivante.catalog";
}

/// The value of a `vivante.version` fact.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct VersionFact {
    /// The file offset of the string.
    pub offset: Hex,
    /// What it says.
    #[serde(flatten)]
    pub version: Version,
}

impl VersionFact {
    /// The fact's name.
    pub const NAME: &str = "vivante.version";
}

impl Contents {
    /// One fact for each table, catalog and version string of `subject`, the file that was searched.
    pub fn facts(&self, subject: Subject) -> Vec<Fact> {
        let mut facts = Vec::new();
        for site in &self.tables {
            let value =
                TableFact { offset: site.offset.into(), rows: site.rows, stride: site.stride, shape: site.shape };
            facts.push(self.fact_about_object(subject, TableFact::NAME, value, site.range()));
            if site.stride.is_none() {
                let why =
                    format!("The table at {:#x} has one row and no symbol, so nothing marks its end.", site.offset);
                facts.push(Fact::unknown("vivante.chip_table.stride", why).about(subject.id));
            }
        }
        for site in &self.catalogs {
            let value = CatalogFact { offset: site.offset.into(), records: site.records };
            facts.push(self.fact_about_object(subject, CatalogFact::NAME, value, site.range()));
        }
        for site in &self.versions {
            let value = VersionFact { offset: site.range.start.into(), version: site.version.clone() };
            facts.push(Fact::read(VersionFact::NAME, value, subject.source(site.range.clone())).note(Version::CAVEAT));
        }
        facts
    }

    fn fact_about_object(&self, subject: Subject, name: &str, value: impl Serialize, range: Range<usize>) -> Fact {
        let fact = Fact::read(name, value, subject.source(range.clone()));
        match self.symbol_at(range.start) {
            None => fact,
            Some(symbol) if symbol.range == range => fact
                .corroborated_by(subject.source(symbol.name_range.clone()))
                .note(format!("The symbol {} has this offset and size.", symbol.name)),
            Some(symbol) => fact.with_confidence(Confidence::Low).with_state(ValidationState::Candidate).note(format!(
                "The symbol {} starts here but has {} bytes, not {}.",
                symbol.name,
                symbol.range.len(),
                range.len()
            )),
        }
    }
}
