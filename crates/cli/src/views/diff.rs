//! `diff`: the verdict, the changes in the subject's terms, then the files.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use npuscope_core::{
    Ledger,
    diff::{Change, FILES, FileChange, is_about_whole_file},
    ledger::{ArtifactId, Fact, Finding, Outcome, Severity, Source, text},
    vivante::chip::{
        Identity,
        diff::{CatalogDiff, NameChange, TableDiff},
    },
};

use crate::page::{Page, Text, Tone, listed, row};

/// Without `--all`, a list of files or messages stops here.
const MOST_LINES: usize = 12;

/// Findings that the sections on tables and catalogs present from their facts.
const CHIP_CODES: [&str; 5] = ["diff.chip_", "diff.catalog", "diff.config_", "diff.field_", "diff.layout"];

pub fn page(ledger: &Ledger, all: bool) -> Page {
    let mut view = View { ledger, all, page: Page::default() };
    let files: Vec<FileChange> = ledger.value(FILES).unwrap_or_default();
    view.verdict(&files);
    super::firmware_diff::show(ledger, all, &mut view.page);
    for fact in ledger.facts_named(TableDiff::NAME) {
        fact.value_as().inspect(|diff| view.table(fact, diff));
    }
    for fact in ledger.facts_named(CatalogDiff::NAME) {
        fact.value_as().inspect(|diff| view.catalog(fact, diff));
    }
    view.details();
    view.files(&files);
    view.page.problems(ledger);
    view.page
}

struct View<'a> {
    ledger: &'a Ledger,
    all: bool,
    page: Page,
}

impl<'a> View<'a> {
    fn verdict(&mut self, files: &[FileChange]) {
        let name = |side| self.ledger.request.value::<String>(side).unwrap_or_default();
        let kinds = [
            (Change::Changed, "changed"),
            (Change::Added, "added"),
            (Change::Removed, "removed"),
            (Change::Renamed, "renamed"),
        ];
        let counts = kinds.map(|(kind, word)| (files.iter().filter(|file| file.change == kind).count(), word));
        let counts =
            counts.iter().filter(|(count, _)| *count > 0).enumerate().map(|(index, (count, word))| match index {
                0 => format!("{} {word}", text::count(*count, "file")),
                _ => format!("{} {word}", text::grouped(*count as u64)),
            });
        let verdict = match self.ledger.checks.first() {
            Some(check) if files.is_empty() => check.summary.clone(),
            _ => counts.collect::<Vec<_>>().join(", "),
        };
        let tone = if self.ledger.outcome() == Outcome::Failed { Tone::Strong } else { self.ledger.outcome().into() };
        self.page.line(tone.on(format!("{} -> {}: {verdict}", name("old"), name("new"))));
    }

    /// The path below the input, which the verdict has named.
    fn path(&self, id: ArtifactId) -> &'a str {
        let ancestors = std::iter::successors(Some(id), |id| self.ledger.artifact(*id).parent);
        let (artifact, input) = (self.ledger.artifact(id), self.ledger.artifact(ancestors.last().unwrap_or(id)));
        let own_name = || artifact.path.split_once(':').map_or(artifact.path.as_str(), |(_side, name)| name);
        artifact.name_in(input).filter(|_| id != input.id).unwrap_or_else(own_name)
    }

    /// The names of the new files that a fact rests on.
    fn holders(&self, fact: &Fact) -> String {
        let artifacts = fact.sources().iter().filter_map(|source| match source {
            Source::Bytes { artifact, .. } => Some(self.ledger.artifact(*artifact)),
            Source::Citation { .. } => None,
        });
        self.names(artifacts.filter(|artifact| artifact.path.starts_with("new:")).map(|artifact| artifact.id))
    }

    fn names(&self, files: impl Iterator<Item = ArtifactId>) -> String {
        let names: BTreeSet<_> = files.filter_map(|id| self.path(id).rsplit(['/', ':']).next()).collect();
        Vec::from_iter(names).join(", ")
    }

    fn table(&mut self, fact: &Fact, diff: &TableDiff) {
        let label = if self.all { |chip: Identity| format!("({chip})") } else { chip_label };
        self.page.heading(format!("Chip table: {}", diff.summary()));
        let mut rows = vec![row![Tone::Faint.on("in"), self.holders(fact)]];
        rows.extend(diff.layouts_part.iter().map(|parting| row![Tone::Faint.on("layout"), parting]));
        let chips = |chips: &[Identity]| chips.iter().map(|chip| label(*chip)).collect::<Vec<_>>();
        rows.extend(listed(Tone::Faint.on("added"), chips(&diff.added)));
        rows.extend(listed(Tone::Faint.on("removed"), chips(&diff.removed)));
        let was_removed = |customer: &u32| *customer != 0 && diff.removed.iter().any(|old| old.customer == *customer);
        let revised: BTreeSet<_> = diff.added.iter().map(|chip| chip.customer).filter(was_removed).collect();
        rows.extend(listed(Tone::Faint.on("other words"), revised.iter().map(|id| format!("{id:#x}")).collect()));
        for (label, fields) in [("new fields", &diff.fields_added), ("lost fields", &diff.fields_removed)] {
            rows.extend(listed(Tone::Faint.on(label), self.shortened(fields.clone())));
        }
        self.page.table(&[], rows);

        let mut by_field = BTreeMap::<_, Vec<_>>::new();
        for change in &diff.changes {
            by_field.entry((change.field.as_str(), change.old, change.new)).or_default().push(label(change.chip));
        }
        if !by_field.is_empty() {
            self.page.heading("Changed values");
        }
        for ((field, old, new), chips) in by_field {
            let (change, rows) = (format!("{field} {old} -> {new}:"), listed(Text::default(), chips));
            match &rows[..] {
                [only] => self.page.line(format!("{change} {}", only[1].text)),
                _ => {
                    self.page.line(change);
                    self.page.table(&[], rows);
                }
            }
        }
    }

    fn catalog(&mut self, fact: &Fact, diff: &CatalogDiff) {
        self.page.heading(format!("Catalog: {} -> {} configs", diff.old_records, diff.new_records));
        let mut rows = vec![row![Tone::Faint.on("in"), self.holders(fact)]];
        for (label, sides) in [("added", (false, true)), ("removed", (true, false)), ("other chip", (true, true))] {
            let fits = |change: &&NameChange| (change.old.is_some(), change.new.is_some()) == sides;
            let names = diff.changes.iter().filter(fits).map(|change| change.name.clone()).collect();
            rows.extend(listed(Tone::Faint.on(label), self.shortened(names)));
        }
        self.page.table(&[], rows);
    }

    /// What the formats and the facts say. Files of which the same is said share a section.
    fn details(&mut self) {
        let is_detail = |finding: &&Finding| {
            finding.severity == Severity::Info
                && !is_about_whole_file(finding)
                && !super::firmware_diff::presents(finding, self.ledger)
                && !CHIP_CODES.iter().any(|code| finding.code.starts_with(code))
        };
        let mut by_file = BTreeMap::<_, Vec<_>>::new();
        for finding in self.ledger.findings.iter().filter(is_detail) {
            by_file.entry(finding.subject).or_default().push(finding.message.as_str());
        }
        let mut sections = BTreeMap::<_, Vec<_>>::new();
        for (file, messages) in by_file {
            sections.entry(messages).or_default().extend(file);
        }
        let mut sections = Vec::from_iter(sections);
        sections.sort_by_key(|(_, files)| files.first().copied());
        for (messages, files) in sections {
            self.page.heading(match files[..] {
                [] => "Facts".into(),
                [file] => self.path(file).into(),
                _ => self.names(files.into_iter()),
            });
            let most = if self.all { usize::MAX } else { 4 * MOST_LINES };
            messages.iter().take(most).for_each(|message| self.page.line(message));
            self.more(messages.len().saturating_sub(most));
        }
    }

    fn files(&mut self, files: &[FileChange]) {
        let holders: HashSet<_> = self.ledger.artifacts().iter().filter_map(|artifact| artifact.parent).collect();
        let groups = [
            ("Changed, as above", Change::Changed, true),
            ("Changed, with no explanation", Change::Changed, false),
            ("Added", Change::Added, false),
            ("Removed", Change::Removed, false),
            ("Renamed", Change::Renamed, false),
        ];
        for (heading, kind, explained) in groups {
            let is_wrapping = |file: &FileChange| explained && file.new.is_some_and(|id| holders.contains(&id));
            let fits = |file: &&FileChange| file.change == kind && file.explained == explained && !is_wrapping(file);
            let mut group: Vec<_> = files.iter().filter(fits).collect();
            if group.is_empty() {
                continue;
            }
            // Where the list is cut, a nested package matters more than what is around it, and its libraries most.
            group.sort_by_cached_key(|file| {
                let path = file.new.or(file.old).map(|id| self.path(id)).unwrap_or_default();
                (std::cmp::Reverse(path.matches("::").count()), !path.contains(".so"), path)
            });
            self.page.heading(format!("{heading}: {}", text::count(group.len(), "file")));
            let most = if self.all { usize::MAX } else { MOST_LINES };
            for file in group.iter().take(most) {
                let line = match [file.old, file.new].map(|id| id.map(|id| self.path(id))) {
                    [Some(old), Some(new)] if old != new => format!("{old} -> {new}"),
                    [old, new] => new.or(old).unwrap_or_default().into(),
                };
                self.page.line(line);
            }
            self.more(group.len().saturating_sub(most));
        }
    }

    fn more(&mut self, count: usize) {
        if count > 0 {
            self.page.line(Tone::Faint.on(and_more(count)));
        }
    }

    fn shortened(&self, mut items: Vec<String>) -> Vec<String> {
        if !self.all && items.len() > MOST_LINES {
            let rest = items.split_off(MOST_LINES);
            items.push(and_more(rest.len()));
        }
        items
    }
}

fn and_more(count: usize) -> String {
    format!("and {} more (--all)", text::grouped(count as u64))
}

/// The customer ID, by which people know a chip. Cores without one go by model and revision.
fn chip_label(chip: Identity) -> String {
    match chip.customer {
        0 => format!("{:#x}/{:#x}", chip.model, chip.revision),
        customer => format!("{customer:#x}"),
    }
}
