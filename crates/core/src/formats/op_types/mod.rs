//! ovxlib's operator type tables, in source files and libraries, and the errors that they cause in logs.

mod load;
mod log;
mod show;

pub(crate) use load::{Loaded, built_in, load, no_tables};
pub(super) use log::Logs;
pub use log::RejectionFact;
use npuscope_binary::elf::Elf;
use npuscope_ledger::{Fact, Finding, Source, Subject, text};
use npuscope_vivante::op_types::{self, LibraryTables, SourceFile, TypeTable};
use serde::{Deserialize, Serialize};
pub(crate) use show::show_operators;
pub use show::{OperatorFact, OperatorSummary, TableRows};

use super::{Candidate, Format, Recognition};
use crate::package::File;

/// The format's name.
const NAME: &str = "op-types";
/// ovxlib's largest operator file has under 100 kB.
const LARGEST_SOURCE: usize = 4 << 20;

/// A file's type tables in brief.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TablesFact {
    /// How many tables there are.
    pub tables: usize,
    /// Their rows together.
    pub rows: usize,
    /// Their names, sorted. A stripped library's table that resembles no known one has none.
    pub names: Vec<String>,
    /// For a library, the built-in release that has most of these very tables.
    pub nearest_release: Option<String>,
    /// How many of them that release has.
    pub identical: Option<usize>,
}

impl TablesFact {
    /// The name of the fact.
    pub const NAME: &str = "ovxlib.type_tables";

    fn of<'a>(tables: impl Iterator<Item = &'a TypeTable> + Clone) -> Self {
        let mut names: Vec<_> =
            tables.clone().map(|table| table.name.clone()).filter(|name| !name.is_empty()).collect();
        names.sort();
        let rows = tables.clone().map(|table| table.rows().len()).sum();
        Self { tables: tables.count(), rows, names, nearest_release: None, identical: None }
    }
}

/// The part of a library that holds all its tables.
fn library_source(library: &LibraryTables, subject: Subject) -> Source {
    let rows = library.places.iter().map(|place| place.rows.clone());
    subject.source(rows.reduce(|all, rows| all.start.min(rows.start)..all.end.max(rows.end)).unwrap_or_default())
}

pub(super) struct Tables;

impl Format for Tables {
    fn name(&self) -> &'static str {
        NAME
    }

    fn recognise(&self, file: &Candidate) -> Option<Recognition> {
        let mut found = Recognition::default();
        if let Ok(elf) = Elf::parse(file.bytes) {
            let library = LibraryTables::find(&elf, file.name)?;
            let value = TablesFact {
                nearest_release: Some(library.release.version.clone()).filter(|_| library.identical > 0),
                identical: Some(library.identical),
                ..TablesFact::of(library.tables.tables.iter())
            };
            found.facts.push(Fact::read(TablesFact::NAME, value, library_source(&library, file.subject())));
            return Some(found);
        }
        if file.bytes.len() > LARGEST_SOURCE || !SourceFile::is_likely(file.bytes) {
            return None;
        }
        match SourceFile::parse(&text::decode(file.bytes)) {
            Ok(source) if source.tables.is_empty() && source.operators().next().is_none() => return None,
            Ok(source) if source.tables.is_empty() => {}
            Ok(source) => {
                found.facts.push(Fact::read(
                    TablesFact::NAME,
                    TablesFact::of(source.tables.iter()),
                    file.subject().whole(),
                ));
            }
            Err(error) => found.gaps.push(
                Finding::warning("ovxlib.unreadable_table", format!("a type table cannot be read: {error}"))
                    .fix("read the tables from the compiled library instead"),
            ),
        }
        Some(Recognition { kind: Some("ovxlib-source"), ..found })
    }

    fn diff(&self, old: &File, new: &File) -> Vec<Finding> {
        let tables = |file: &File| match Elf::parse(&file.bytes) {
            Ok(elf) => Some(LibraryTables::find(&elf, "")?.tables.tables),
            Err(_) => Some(SourceFile::parse(&text::decode(&file.bytes)).ok()?.tables),
        };
        tables(old).zip(tables(new)).map(|(old, new)| op_types::diff(&old, &new)).unwrap_or_default()
    }
}
