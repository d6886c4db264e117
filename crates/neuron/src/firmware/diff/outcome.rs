//! The result of a comparison.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use npuscope_ledger::{Finding, text};
use serde::{Deserialize, Serialize};

/// What is compared, in the order of a report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    /// The reset vectors and the entry point.
    Reset,
    /// The range of the sequencer's table, and the opcodes that it handles.
    Opcodes,
    /// Where the sequencer's dispatch code, tables and default handler are.
    DispatchSites,
    /// The names of the sequencer's handlers.
    Handlers,
    /// The keys of the kernel tables, and where each leads.
    Kernels,
    /// Opcode 0xf0: its slot in the sequencer, or its rows in the kernel tables.
    Bridge,
    /// The names of the random-number routines.
    Generators,
    /// The opcodes that the profiler captures.
    Cam,
    /// The profiler's opaque records.
    ProfilerTable,
    /// The names of data types.
    DataTypes,
    /// The names of dequantisation routines.
    Dequantisation,
    /// What marks a dynamic kernel loader.
    DynamicLoad,
    /// The initial content of `.globstruct`.
    Globstruct,
    /// The names of source files.
    Sources,
    /// The log messages.
    Logs,
    /// The images' sizes and digests.
    Images,
    /// The kernel libraries' sections, entry points and relocations.
    Sections,
    /// The counts of function entries and returns, and the length rule.
    Code,
}

impl fmt::Display for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(serde_json::to_value(self).map_err(|_| fmt::Error)?.as_str().unwrap_or_default())
    }
}

/// How a topic compares, from the least to the most notable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// It could not be read on one side.
    Unknown,
    /// No difference.
    Same,
    /// Only addresses or sizes differ.
    Moved,
    /// Something was added, removed or redirected.
    Changed,
}

/// The result for one topic.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Comparison {
    /// What was compared.
    pub topic: Topic,
    /// How it compares.
    pub outcome: Outcome,
    /// The same in a phrase.
    pub summary: String,
    /// What only the old side has.
    pub removed: Vec<String>,
    /// What only the new side has.
    pub added: Vec<String>,
    /// Further differences, each as `item: difference`.
    pub details: Vec<String>,
}

impl Comparison {
    /// A finding with the summary, then one for each item; none if there is no difference.
    pub fn findings(&self) -> Vec<Finding> {
        let lists = [("removed: ", &self.removed), ("added: ", &self.added), ("", &self.details)];
        let items = lists.into_iter().flat_map(|(label, items)| items.iter().map(move |item| format!("{label}{item}")));
        let messages = std::iter::once(self.summary.clone()).chain(items).filter(|_| self.outcome > Outcome::Same);
        messages.map(|message| Finding::info(format!("{}.{}", CoreDiff::NAME, self.topic), message)).collect()
    }

    pub(super) fn new(topic: Topic, outcome: Outcome, summary: impl Into<String>) -> Self {
        Self { topic, outcome, summary: summary.into(), removed: Vec::new(), added: Vec::new(), details: Vec::new() }
    }

    /// Compares two sets. `same` is the summary if they are equal, and `noun` names an item if they are not.
    pub(super) fn of_sets(topic: Topic, [old, new]: [&BTreeSet<String>; 2], same: String, noun: &str) -> Self {
        let only = |one: &BTreeSet<String>, other| one.difference(other).cloned().collect();
        Self::of_changes(topic, only(old, new), only(new, old), same, noun)
    }

    pub(super) fn of_changes(topic: Topic, removed: Vec<String>, added: Vec<String>, same: String, noun: &str) -> Self {
        let count =
            |items: &[String], verb| (!items.is_empty()).then(|| format!("{} {verb}", text::count(items.len(), noun)));
        let changes: Vec<_> = [count(&removed, "removed"), count(&added, "added")].into_iter().flatten().collect();
        let (outcome, summary) =
            if changes.is_empty() { (Outcome::Same, same) } else { (Outcome::Changed, changes.join(", ")) };
        Self { removed, added, ..Self::new(topic, outcome, summary) }
    }

    /// Joins the results of several builds. Where they disagree, each summary names the builds that it is about.
    pub(super) fn merge(results: Vec<(&str, Self)>) -> Option<Self> {
        let mut merged = Self {
            outcome: results.iter().map(|(_, result)| result.outcome).max()?,
            details: Vec::new(),
            ..results[0].1.clone()
        };
        let mut summaries = BTreeMap::<_, Vec<&str>>::new();
        for (build, result) in &results {
            summaries.entry((Reverse(result.outcome), result.summary.as_str())).or_default().push(build);
            merged.details.extend(result.details.iter().map(|detail| format!("{build} {detail}")));
        }
        if summaries.len() > 1 {
            let each: Vec<_> =
                summaries.iter().map(|((_, summary), builds)| format!("{summary} in {}", builds.join(", "))).collect();
            merged.summary = each.join("; ");
        }
        let all = |items: fn(&Self) -> &Vec<String>| {
            results.iter().flat_map(|(_, result)| items(result)).cloned().collect::<BTreeSet<_>>().into_iter().collect()
        };
        Some(Self { removed: all(|result| &result.removed), added: all(|result| &result.added), ..merged })
    }
}

/// What became of a core.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Every image has the same bytes.
    Identical,
    /// The bytes differ, but all that can be read of them has only moved.
    Rebuilt,
    /// Something that can be read has changed.
    Changed,
    /// No change was found, but a container has images that could not be carved or named.
    Incomplete,
    /// Only the new side has the core.
    Added,
    /// Only the old side has it.
    Removed,
}

/// The comparison of one core.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CoreDiff {
    /// The core, such as `NX_POOL`.
    pub core: String,
    /// The generation on the old side.
    pub old: String,
    /// The generation on the new side.
    pub new: String,
    /// What became of it.
    pub verdict: Verdict,
    /// Each topic that either side has anything to say about.
    pub comparisons: Vec<Comparison>,
}

impl CoreDiff {
    /// The name of the fact that holds one.
    pub const NAME: &str = "firmware.diff";

    /// A finding for each difference.
    pub fn findings(&self) -> Vec<Finding> {
        let whole = match self.verdict {
            Verdict::Added => Some(Finding::info("firmware.diff.core", "only the new side has this core")),
            Verdict::Removed => Some(Finding::info("firmware.diff.core", "only the old side has this core")),
            _ => None,
        };
        let placed = |finding: Finding| Finding {
            message: format!("{} {}: {}", self.generations(), self.core, finding.message),
            ..finding
        };
        whole.into_iter().chain(self.comparisons.iter().flat_map(Comparison::findings)).map(placed).collect()
    }

    /// `CAYMAN -> MARIANA`, or the one generation of both sides.
    pub fn generations(&self) -> String {
        if self.old == self.new { self.new.clone() } else { format!("{} -> {}", self.old, self.new) }
    }
}
