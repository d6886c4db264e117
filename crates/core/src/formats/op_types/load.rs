//! Finding the type tables that a user names: a library, an SDK, a source tree or a built-in release.

use std::path::Path;

use npuscope_binary::elf::Elf;
use npuscope_ledger::{EvidenceClass, Fact, Ledger, Source, text};
use npuscope_vivante::op_types::{LibraryTables, Naming, Release, SourceFile, TypeTables};
use serde::Serialize;

use super::{NAME, library_source};
use crate::{
    Error, Result, Settings,
    chip::record_input,
    package::{File, Package, Reading},
};

/// Type tables with their evidence.
pub(crate) struct Loaded {
    pub tables: TypeTables,
    class: EvidenceClass,
    sources: Vec<Source>,
    /// The names that were given to tables because of a mere likeness.
    guessed: Vec<String>,
    notes: Vec<String>,
}

/// The built-in tables that `name` stands for: `ovxlib` for the newest, or `ovxlib-1.1.37`. `None` for any other name,
/// and for that of an existing file.
pub(crate) fn built_in(name: &Path) -> Option<Result<Loaded>> {
    let version = name.to_str()?.to_ascii_lowercase();
    let version = version.strip_prefix("ovxlib").or(version.strip_prefix("tim-vx")).filter(|_| !name.exists())?;
    let release = match version.strip_prefix('-').map(|version| version.trim_start_matches('v')) {
        None if version.is_empty() => Release::all().last(),
        Some(version) if version.chars().all(|c| c.is_ascii_digit() || c == '.') => Release::named(version),
        _ => return None,
    };
    Some(release.map(Loaded::of_release).ok_or_else(|| {
        let known: Vec<_> = Release::all().iter().map(|release| &*release.version).collect();
        let known = known.join(", ");
        Error::usage(format!("{} is not built in; give that release's library, or choose from {known}", name.display()))
    }))
}

/// The tables that `path`, the value of `option`, names or holds. What is read on the way is listed in `ledger`.
pub(crate) fn load(path: &Path, option: &str, settings: &Settings, ledger: &mut Ledger) -> Result<Option<Loaded>> {
    let (name, loaded) = match built_in(path).transpose()? {
        Some(loaded) => (path.display().to_string(), Some(loaded)),
        None => {
            let package = Package::open(path, Reading::NPU_CONTENT, settings, ledger)?;
            (ledger.artifact(package.root).path.clone(), Loaded::of_package(&package, ledger))
        }
    };
    record_input(option, &name, ledger);
    Ok(loaded)
}

/// The error for a path that was given for its tables and has none.
pub(crate) fn no_tables(path: &Path) -> Error {
    Error::input(path.display(), "it holds no operator type tables; they are in libovxlib.so and libtim-vx.so")
}

impl Loaded {
    pub fn of_release(release: &Release) -> Self {
        let sources = vec![Source::citation(&release.source)];
        Self {
            tables: release.tables().clone(),
            class: EvidenceClass::Carried,
            sources,
            guessed: vec![],
            notes: vec![],
        }
    }

    /// The tables of the library that has most, or else those of all the source files.
    pub fn of_package(package: &Package, ledger: &Ledger) -> Option<Self> {
        let files = package.files_of(NAME);
        let label = |file: &File| ledger.artifact(file.id).file_name().to_owned();
        let library =
            |file: &&File| Some((LibraryTables::find(&Elf::parse(&file.bytes).ok()?, &label(file))?, file.id));
        match files.iter().rev().filter_map(library).max_by_key(|(library, _)| library.places.len()) {
            Some((library, id)) => Some(Self::of_library(library, files.iter().find(|file| file.id == id)?)),
            None => Self::of_sources(&files, &ledger.artifact(package.root).path),
        }
    }

    fn of_library(library: LibraryTables, file: &File) -> Self {
        let named = library.tables.tables.iter().zip(&library.places);
        let guessed = named.filter(|(_, place)| place.naming == Naming::Similar).map(|(table, _)| table.name.clone());
        Self {
            guessed: guessed.collect(),
            class: EvidenceClass::StaticVerified,
            sources: vec![library_source(&library, file.subject()), Source::citation(&library.release.source)],
            notes: vec![format!("which table an operator consults is taken from ovxlib {}", library.release.version)],
            tables: library.tables,
        }
    }

    fn of_sources(files: &[&File], label: &str) -> Option<Self> {
        let parse = |file: &&File| Some((SourceFile::parse(&text::decode(&file.bytes)).ok()?, file.subject().whole()));
        let (parsed, sources): (Vec<_>, Vec<_>) = files.iter().filter_map(parse).unzip();
        let mut tables = TypeTables::from_sources(label.into(), TypeTables::latest().matching, parsed);
        tables.matching = Release::nearest(&tables.tables).0.tables().matching;
        let class = EvidenceClass::StaticVerified;
        (!tables.tables.is_empty()).then(|| Self { tables, class, sources, guessed: Vec::new(), notes: Vec::new() })
    }

    /// A fact that rests on the tables, and in particular on those that `operator` consults.
    pub fn fact(&self, name: &str, value: impl Serialize, operator: Option<&str>) -> Fact {
        let consulted = operator.and_then(|operator| self.tables.operator(operator)).unwrap_or_default().1.tables;
        let guessed = self.guessed.iter().find(|name| consulted.contains(*name));
        let class = if guessed.is_some() { EvidenceClass::Inferred } else { self.class };
        let guess = guessed.map(|name| format!("the library is stripped, and this table only resembles {name}"));
        let fact = Fact::new(name, value, class, self.sources[0].clone());
        let fact = self.sources.iter().cloned().fold(fact, Fact::also_from);
        self.notes.iter().cloned().chain(guess).fold(fact, Fact::note)
    }
}
