//! Vivante chip tables, catalogs and version strings in `scan` and `show`.

use npuscope_core::{
    ledger::text,
    vivante::chip::{CatalogFact, TableFact, Version, VersionFact},
};

use super::{About, FormatView};
use crate::page::{Page, Tone, row};

pub struct ChipTables;

impl FormatView for ChipTables {
    fn summary(&self, about: &About) -> Option<String> {
        let mut tables: Vec<_> = about.values(TableFact::NAME).iter().map(describe_table).collect();
        tables.sort();
        let copies = |same: &[String]| {
            if same.len() == 1 { same[0].clone() } else { format!("{} ({} copies)", same[0], same.len()) }
        };
        let mut parts: Vec<_> = tables.chunk_by(|a, b| a == b).map(copies).collect();
        parts.extend(about.values(CatalogFact::NAME).iter().map(describe_catalog));
        parts.extend(about.values(VersionFact::NAME).iter().map(describe_version));
        (!parts.is_empty()).then(|| parts.join(", "))
    }

    fn show(&self, about: &About, page: &mut Page) {
        let tables = about
            .named::<TableFact>(TableFact::NAME)
            .into_iter()
            .map(|(fact, table)| (fact, table.offset, describe_table(&table)));
        let catalogs = about
            .named::<CatalogFact>(CatalogFact::NAME)
            .into_iter()
            .map(|(fact, catalog)| (fact, catalog.offset, describe_catalog(&catalog)));
        let versions = about.named::<VersionFact>(VersionFact::NAME);
        let strings = versions.iter().map(|(fact, version)| (*fact, version.offset, describe_version(version)));
        let rows: Vec<_> = tables
            .chain(catalogs)
            .chain(strings)
            .map(|(fact, offset, what)| row![offset, what, fact.validation_state()])
            .collect();
        if !rows.is_empty() {
            page.heading("Vivante");
            page.table(&["offset", "content", "evidence"], rows);
        }
        if !versions.is_empty() {
            page.line(Tone::Faint.on(Version::CAVEAT));
        }
    }
}

fn describe_table(table: &TableFact) -> String {
    let stride = table.stride.map_or("unknown size".into(), |stride| format!("{stride} bytes"));
    format!("chip table of {} x {stride}", text::count(table.rows, "row"))
}

fn describe_catalog(catalog: &CatalogFact) -> String {
    format!("catalog of {}", text::count(catalog.records, "config"))
}

fn describe_version(fact: &VersionFact) -> String {
    format!("version string {}", fact.version)
}
