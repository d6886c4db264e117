//! Chip tables and catalogs. An SDK holds a dozen copies of one table, so equal pairs are compared and reported once.

use std::collections::HashMap;

use npuscope_ledger::{ArtifactId, EvidenceClass, Fact, Finding, Ledger, Source};
use npuscope_vivante::chip::{
    Catalog, CatalogFact, ChipTable, Contents, Identity, Reference, TableFact,
    code::LookupFact,
    diff::{CatalogDiff, NameChange, TableDiff},
};

use super::{Change, FileChange};
use crate::package::File;

/// Whether a fact states a table or a catalog.
pub(super) fn is_table(fact: &Fact) -> bool {
    [TableFact::NAME, CatalogFact::NAME].contains(&fact.name())
}

/// Whether [`compare`] says all that a change in this fact would.
pub(super) fn covers(fact: &Fact) -> bool {
    is_table(fact) || fact.name() == LookupFact::NAME
}

/// A table or a catalog, and its bytes as evidence.
type Found<T> = (T, Source);

/// An old and a new object, and every place where that pair occurs.
struct Group<T> {
    old: T,
    new: T,
    /// The new files.
    files: Vec<ArtifactId>,
    sources: Vec<Source>,
}

/// Adds the differences in every changed file that holds tables or catalogs before and after.
///
/// Returns the new id of each such file, and whether anything differed.
pub(super) fn compare(
    changes: &[FileChange],
    files: &HashMap<ArtifactId, File>,
    ledger: &mut Ledger,
) -> HashMap<ArtifactId, bool> {
    let mut compared = HashMap::new();
    let (mut tables, mut catalogs) = (Vec::new(), Vec::new());
    let changed = changes.iter().filter(|change| change.change == Change::Changed);
    for (old, new) in changed.filter_map(|change| files.get(&change.old?).zip(files.get(&change.new?))) {
        let ((old_tables, old_catalogs), (new_tables, new_catalogs)) = (read(old), read(new));
        if (old_tables.is_empty(), old_catalogs.is_empty()) == (new_tables.is_empty(), new_catalogs.is_empty()) {
            compared.insert(new.id, false);
        }
        group(&mut tables, new.id, &old_tables, &new_tables, ChipTable::same_content);
        group(&mut catalogs, new.id, &old_catalogs, &new_catalogs, Catalog::eq);
    }
    for group in tables {
        let diff = TableDiff::between(&group.old, &group.new, |table| Reference::built_in().layout(table));
        if !diff.is_empty() {
            let class =
                if diff.layouts_part.is_some() { EvidenceClass::Inferred } else { EvidenceClass::StaticVerified };
            let fact = |source| Fact::new(TableDiff::NAME, &diff, class, source).note(TableDiff::CAVEAT);
            report(&group, TableDiff::NAME, fact, table_findings(&diff), &mut compared, ledger);
        }
    }
    for group in catalogs {
        let diff = CatalogDiff::between(&group.old, &group.new);
        if !diff.changes.is_empty() {
            let fact = |source| Fact::read(CatalogDiff::NAME, &diff, source);
            report(&group, CatalogDiff::NAME, fact, catalog_findings(&diff), &mut compared, ledger);
        }
    }
    compared
}

fn read(file: &File) -> (Vec<Found<ChipTable>>, Vec<Found<Catalog>>) {
    let (contents, subject) = (Contents::find(&file.bytes), file.subject());
    let tables =
        contents.tables.iter().filter_map(|site| Some((site.read(&file.bytes)?, subject.source(site.range()))));
    let catalogs =
        contents.catalogs.iter().filter_map(|site| Some((site.read(&file.bytes)?, subject.source(site.range()))));
    (tables.collect(), catalogs.collect())
}

/// Pairs a file's copies in order. If one side has more, its others are compared with the last of the other side.
fn group<T: Clone>(
    groups: &mut Vec<Group<T>>,
    file: ArtifactId,
    olds: &[Found<T>],
    news: &[Found<T>],
    same: impl Fn(&T, &T) -> bool,
) {
    for index in 0..olds.len().max(news.len()) {
        let [Some((old, old_source)), Some((new, new_source))] =
            [olds, news].map(|side| side.get(index).or(side.last()))
        else {
            return;
        };
        let known = groups.iter().position(|group| same(&group.old, old) && same(&group.new, new));
        let known = known.unwrap_or_else(|| {
            groups.push(Group { old: old.clone(), new: new.clone(), files: Vec::new(), sources: Vec::new() });
            groups.len() - 1
        });
        let group = &mut groups[known];
        group.sources.extend([new_source.clone(), old_source.clone()]);
        if group.files.last() != Some(&file) {
            group.files.push(file);
        }
    }
}

fn report<T>(
    group: &Group<T>,
    name: &str,
    fact: impl Fn(Source) -> Fact,
    findings: Vec<Finding>,
    compared: &mut HashMap<ArtifactId, bool>,
    ledger: &mut Ledger,
) {
    let fact = fact(group.sources[0].clone());
    ledger.add_fact(group.sources.iter().cloned().fold(fact, Fact::also_from));
    let first = group.files[0];
    let same = format!("{}; the details are those of {}", findings[0].message, ledger.artifact(first).path);
    let others: Vec<_> = group.files[1..].iter().map(|file| Finding::info(name, &same).about(*file)).collect();
    ledger.findings.extend(findings.into_iter().map(|finding| finding.about(first)).chain(others));
    for file in &group.files {
        compared.insert(*file, true);
    }
}

fn chip(identity: Identity) -> String {
    format!("chip {:#x} ({identity})", identity.customer)
}

/// The summary, then each change.
fn table_findings(diff: &TableDiff) -> Vec<Finding> {
    let mut findings = vec![Finding::info(TableDiff::NAME, format!("chip table: {}", diff.summary()))];
    let mut add = |code: &str, message: String| findings.push(Finding::info(code, message));
    diff.added.iter().for_each(|identity| add("diff.chip_added", format!("{} added", chip(*identity))));
    diff.removed.iter().for_each(|identity| add("diff.chip_removed", format!("{} removed", chip(*identity))));
    diff.layouts_part.iter().for_each(|parting| add("diff.layout", parting.to_string()));
    diff.fields_added.iter().for_each(|field| add("diff.field_added", format!("field {field} added")));
    diff.fields_removed.iter().for_each(|field| add("diff.field_removed", format!("field {field} removed")));
    for change in &diff.changes {
        add("diff.chip_changed", format!("{}: {} {} -> {}", chip(change.chip), change.field, change.old, change.new));
    }
    findings
}

/// The summary, then each change.
fn catalog_findings(diff: &CatalogDiff) -> Vec<Finding> {
    let each = diff.changes.iter().filter_map(|NameChange { name, old, new }| {
        Some(match (*old, *new) {
            (Some(old), Some(new)) => Finding::info("diff.config_changed", format!("config {name}: {old} -> {new}")),
            (Some(old), None) => {
                Finding::info("diff.config_removed", format!("config {name} removed, for {}", chip(old)))
            }
            (None, new) => Finding::info("diff.config_added", format!("config {name} added, for {}", chip(new?))),
        })
    });
    let summary = format!("catalog: {} -> {} configs", diff.old_records, diff.new_records);
    std::iter::once(Finding::info(CatalogDiff::NAME, summary)).chain(each).collect()
}
