//! Comparing the firmware of one core between two generations or two releases.
//!
//! Builds are compared with their like, DEBUG with DEBUG, since only DEBUG builds carry text. What merely moved is
//! kept apart from what changed: nearly every address differs between any two compilations.

mod kernels;
mod layout;
mod sequencer;
mod text;

use std::{collections::BTreeSet, fmt};

use npuscope_ledger::{Difference, compare_keyed};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Content, Core, Image, ImageName, Sequencer};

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
    fn new(topic: Topic, outcome: Outcome, summary: impl Into<String>) -> Self {
        Self { topic, outcome, summary: summary.into(), removed: Vec::new(), added: Vec::new(), details: Vec::new() }
    }

    /// Compares two sets. `same` is the summary if they are equal, and `noun` names an item if they are not.
    fn of_sets(topic: Topic, [old, new]: [&BTreeSet<String>; 2], same: String, noun: &str) -> Self {
        let only = |one: &BTreeSet<String>, other| one.difference(other).cloned().collect();
        Self::of_changes(topic, only(old, new), only(new, old), same, noun)
    }

    fn of_changes(topic: Topic, removed: Vec<String>, added: Vec<String>, same: String, noun: &str) -> Self {
        let count = |items: &[String], verb| {
            (!items.is_empty()).then(|| format!("{} {verb}", npuscope_ledger::text::count(items.len(), noun)))
        };
        let changes: Vec<_> = [count(&removed, "removed"), count(&added, "added")].into_iter().flatten().collect();
        let (outcome, summary) =
            if changes.is_empty() { (Outcome::Same, same) } else { (Outcome::Changed, changes.join(", ")) };
        Self { removed, added, ..Self::new(topic, outcome, summary) }
    }

    /// Joins the results of several builds. Where they disagree, each summary names the builds that it is about.
    fn merge(results: Vec<(&str, Self)>) -> Option<Self> {
        let mut merged = Self {
            outcome: results.iter().map(|(_, result)| result.outcome).max()?,
            details: Vec::new(),
            ..results[0].1.clone()
        };
        let mut summaries = std::collections::BTreeMap::<_, Vec<&str>>::new();
        for (build, result) in &results {
            summaries.entry((std::cmp::Reverse(result.outcome), result.summary.as_str())).or_default().push(build);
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

/// One core with every image read.
#[derive(Debug)]
pub struct Side<'c, 'a> {
    /// The core.
    pub core: Core<'c, 'a>,
    /// Its images.
    pub images: Vec<Read<'c, 'a>>,
    /// Its builds, if it is a sequencer.
    pub sequencers: Vec<Sequencer<'c, 'a>>,
}

/// An image and its meaning.
#[derive(Debug)]
pub struct Read<'c, 'a> {
    name: &'c ImageName,
    /// The image.
    pub image: &'c Image<'a>,
    /// What it holds.
    pub content: Option<Content>,
}

impl<'c, 'a> Side<'c, 'a> {
    /// Reads the images of `core`, on all threads.
    pub fn read(core: Core<'c, 'a>) -> Self {
        let read = |(name, image): (&'c ImageName, &'c Image<'a>)| Read {
            name,
            image,
            content: Content::read(name.role, image.bytes),
        };
        Self {
            core,
            images: core.images().collect::<Vec<_>>().into_par_iter().map(read).collect(),
            sequencers: core.sequencers(),
        }
    }
}

impl Read<'_, '_> {
    /// Its name within its core, such as `DEBUG_IRAM`.
    fn short_name(&self) -> String {
        format!("{}_{}", self.name.variant, self.name.role)
    }
}

/// The name under which a build meets its like. SUNDA calls its optimised build RELEASE.
fn build_key(variant: &str) -> &str {
    if variant == "RELEASE" { "PERF" } else { variant }
}

/// The same image on the old and on the new side.
type Pair<'r, 'c, 'a> = [&'r Read<'c, 'a>; 2];

/// What `pick` finds in both images of each pair, with the name of their build.
fn both<'r, T>(pairs: &[Pair<'r, '_, '_>], pick: impl Fn(&'r Content) -> Option<T>) -> Vec<(&'r str, [T; 2])> {
    let pick = |read: &'r Read| pick(read.content.as_ref()?);
    pairs.iter().filter_map(|[old, new]| Some((new.name.variant.as_str(), [pick(old)?, pick(new)?]))).collect()
}

/// `0x1dc -> 0x1f8 (+0x1c)`, or the one number if both are the same.
fn shift(old: u64, new: u64) -> String {
    if old == new { format!("{old:#x}") } else { format!("{old:#x} -> {new:#x} ({})", distance(old, new)) }
}

fn distance(old: u64, new: u64) -> String {
    format!("{}{:#x}", if new < old { '-' } else { '+' }, old.abs_diff(new))
}

/// Compares two cores topic by topic.
pub fn compare<'c, 'a>(old: &Side<'c, 'a>, new: &Side<'c, 'a>) -> CoreDiff {
    let [old_images, new_images] = [old, new].map(|side| {
        let present = side.images.iter().filter(|read| !read.image.bytes.is_empty());
        present.map(|read| ((build_key(&read.name.variant), read.name.role), read))
    });
    let differences = compare_keyed(old_images, new_images);
    let kept = differences.iter().filter_map(|difference| match difference {
        Difference::Kept(_, old, new) => Some([*old, *new]),
        _ => None,
    });
    let pairs: Vec<Pair> = kept.collect();

    let images = layout::images(&differences);
    let is_identical = images.outcome == Outcome::Same;
    let mut comparisons = vec![images];
    comparisons.extend(layout::compare(&pairs));
    comparisons.extend(sequencer::compare([old, new], &pairs));
    comparisons.extend(kernels::compare([old, new]));
    comparisons.extend(text::compare(&pairs));
    comparisons.sort_by_key(|comparison| comparison.topic);

    let verdict = match comparisons.iter().map(|comparison| comparison.outcome).max() {
        _ if is_identical => Verdict::Identical,
        Some(Outcome::Changed) => Verdict::Changed,
        _ => Verdict::Rebuilt,
    };
    CoreDiff {
        core: new.core.name.into(),
        old: old.core.generation.into(),
        new: new.core.generation.into(),
        verdict,
        comparisons,
    }
}
