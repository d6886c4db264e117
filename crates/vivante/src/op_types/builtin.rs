//! The built-in tables of TIM-VX's releases: reading and writing `data/op_types.toml`.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Write,
    sync::LazyLock,
    sync::OnceLock,
};

use serde::Deserialize;

use super::{Cell, Matching, Operator, TypeTable, TypeTables};

/// The data file, for the digest of all built-in data.
pub const DATA: &str = include_str!("../../data/op_types.toml");

static FILE: LazyLock<DataFile> = LazyLock::new(|| toml::from_str(DATA).expect("a test loads the built-in tables"));

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct DataFile {
    releases: Vec<Release>,
    operators: Vec<OperatorEntry>,
    tables: Vec<TableEntry>,
}

/// A release of TIM-VX whose tables are built in.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Release {
    /// Its tag without the `v`, which is also the version of its ovxlib (but 1.1.42 holds ovxlib 1.1.43).
    pub version: String,
    /// The repository and commit that the tables were read from.
    pub source: String,
    matching: Matching,
    #[serde(skip)]
    tables: OnceLock<TypeTables>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OperatorEntry {
    name: String,
    releases: String,
    tables: String,
    #[serde(default)]
    skipped_with_stream_processor: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TableEntry {
    name: String,
    releases: String,
    inputs: usize,
    outputs: usize,
    rows: String,
}

impl Release {
    /// Every built-in release, oldest first.
    pub fn all() -> &'static [Self] {
        &FILE.releases
    }

    /// The release called `version`.
    pub fn named(version: &str) -> Option<&'static Self> {
        Self::all().iter().find(|release| release.version == version)
    }

    /// The release that has most of `tables`, whatever their names, and how many it has. The newest wins a tie.
    pub fn nearest(tables: &[TypeTable]) -> (&'static Self, usize) {
        let scored = Self::all().iter().map(|release| {
            let known: BTreeSet<_> = release.tables().tables.iter().map(TypeTable::content).collect();
            (release, tables.iter().filter(|table| known.contains(&table.content())).count())
        });
        scored.max_by_key(|(_, identical)| *identical).expect("releases are built in")
    }

    /// Its tables.
    pub fn tables(&self) -> &TypeTables {
        self.tables.get_or_init(|| {
            let listed = |releases: &str| releases.split(' ').any(|version| version == self.version);
            let operator = |entry: &OperatorEntry| {
                let tables = entry.tables.split_whitespace().map(str::to_owned).collect();
                let skipped_with_stream_processor = entry.skipped_with_stream_processor;
                (entry.name.clone(), Operator { tables, skipped_with_stream_processor })
            };
            let table = |entry: &TableEntry| {
                let cells = entry.rows.split([' ', ';']).filter(|cell| !cell.is_empty()).map(|cell| cell.parse().ok());
                let cells = cells.collect::<Option<_>>();
                cells
                    .and_then(|cells| TypeTable::new(&entry.name, entry.inputs, entry.outputs, cells))
                    .expect("a test loads the built-in tables")
            };
            TypeTables {
                label: format!("ovxlib {}", self.version),
                matching: self.matching,
                tables: FILE.tables.iter().filter(|entry| listed(&entry.releases)).map(table).collect(),
                operators: FILE.operators.iter().filter(|entry| listed(&entry.releases)).map(operator).collect(),
            }
        })
    }
}

impl TypeTables {
    /// The tables of the newest built-in release.
    pub fn latest() -> &'static Self {
        Release::all().last().expect("releases are built in").tables()
    }
}

/// The text of the data file for `releases`, each given as its version, its source and its tables.
///
/// What several releases have in common is written once.
pub fn render_releases(releases: &[(&str, &str, &TypeTables)]) -> String {
    let mut text = String::from(
        "# ovxlib's operator type tables, read from the source of TIM-VX (MIT licence, copyright Vivante Corporation).\n\
         # Generated; do not edit: cargo run -p npuscope-vivante --example op_types -- CLONE_OF_TIM_VX\n\
         # Each entry's source is that of the releases it names.\n\nreleases = [\n",
    );
    let mut operators = BTreeMap::<_, Vec<&str>>::new();
    let mut tables = BTreeMap::<_, Vec<&str>>::new();
    for &(version, source, release) in releases {
        let matching = serde_json::json!(release.matching);
        let _ = writeln!(text, "  {{ version = {version:?}, matching = {matching}, source = {source:?} }},");
        release.operators.iter().for_each(|operator| operators.entry(operator).or_default().push(version));
        for (index, table) in release.tables.iter().enumerate() {
            // A release can hold the very same table twice.
            let repeat = release.tables[..index].iter().filter(|earlier| *earlier == table).count();
            tables.entry((table, repeat)).or_default().push(version);
        }
    }
    text.push_str("]\n\noperators = [\n");
    for ((name, operator), versions) in operators {
        let tables = operator.tables.iter().cloned().collect::<Vec<_>>().join(" ");
        let skipped =
            if operator.skipped_with_stream_processor { ", skipped_with_stream_processor = true" } else { "" };
        let versions = versions.join(" ");
        let _ = writeln!(text, "  {{ name = {name:?}, releases = {versions:?}, tables = {tables:?}{skipped} }},");
    }
    text.push_str("]\n\ntables = [\n");
    for ((table, _), versions) in tables {
        let rows: Vec<_> = table.rows().map(|row| Cell::join(row).replace(',', "")).collect();
        let (name, versions, inputs, outputs) = (&table.name, versions.join(" "), table.inputs(), table.outputs());
        let _ = writeln!(
            text,
            "  {{ name = {name:?}, releases = {versions:?}, inputs = {inputs}, outputs = {outputs}, rows = {:?} }},",
            rows.join("; ")
        );
    }
    text + "]\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_data_file_is_what_the_generator_writes_for_it() {
        let releases: Vec<_> =
            Release::all().iter().map(|release| (&*release.version, &*release.source, release.tables())).collect();
        assert!(render_releases(&releases) == DATA);
    }

    #[test]
    fn every_table_that_an_operator_names_exists() {
        for tables in Release::all().iter().map(Release::tables) {
            for name in tables.operators.values().flat_map(|operator| &operator.tables) {
                assert!(tables.tables_named(name).next().is_some(), "{} lacks {name}", tables.label);
            }
        }
    }

    /// The figures were counted from the same tags by another program.
    #[test]
    fn releases_have_their_known_sizes() {
        let known = [
            ("1.1.28", 92, 1324),
            ("1.1.32", 102, 1699),
            ("1.1.37", 97, 2383),
            ("1.1.50", 99, 3152),
            ("1.1.57", 103, 3058),
            ("1.1.88", 107, 2863),
            ("1.2.2", 104, 2803),
            ("1.2.22", 108, 2984),
        ];
        for (version, tables, rows) in known {
            let release = Release::named(version).unwrap().tables();
            assert_eq!((release.tables.len(), release.row_count()), (tables, rows), "{version}");
        }
    }
}
