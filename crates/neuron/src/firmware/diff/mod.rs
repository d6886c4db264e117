//! Comparing the firmware of one core between two generations or two releases.
//!
//! Builds are compared with their like, DEBUG with DEBUG, since only DEBUG builds carry text. What merely moved is
//! kept apart from what changed: nearly every address differs between any two compilations.

mod kernels;
mod layout;
mod outcome;
mod sequencer;
mod text;

use std::collections::BTreeSet;

use npuscope_ledger::{Difference, Digest, compare_keyed};
use rayon::prelude::*;

pub use self::outcome::{Comparison, CoreDiff, Outcome, Topic, Verdict};
use super::{Container, Content, Core, Image, ImageName, Role, Sequencer};

/// One core with every image read.
struct Side<'c, 'a> {
    images: Vec<Read<'c, 'a>>,
    sequencers: Vec<Sequencer<'c, 'a>>,
}

/// An image and its meaning.
struct Read<'c, 'a> {
    name: &'c ImageName,
    image: &'c Image<'a>,
    content: Option<Content>,
}

impl<'c, 'a> Side<'c, 'a> {
    /// Reads the images of `core`, on all threads.
    fn read(core: Core<'c, 'a>) -> Self {
        let read = |(name, image): (&'c ImageName, &'c Image<'a>)| Read {
            name,
            image,
            content: Content::read(name.role, image.bytes),
        };
        Self {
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

/// `the same 41 handlers`, or `the same handler`.
fn the_same(count: usize, noun: &str) -> String {
    if count == 1 {
        format!("the same {noun}")
    } else {
        format!("the same {}", npuscope_ledger::text::count(count, noun))
    }
}

/// `0x1dc -> 0x1f8 (+0x1c)`, or the one number if both are the same.
fn shift(old: u64, new: u64) -> String {
    if old == new { format!("{old:#x}") } else { format!("{old:#x} -> {new:#x} ({})", distance(old, new)) }
}

fn distance(old: u64, new: u64) -> String {
    format!("{}{:#x}", if new < old { '-' } else { '+' }, old.abs_diff(new))
}

/// Compares the cores of one generation with those of another, or of the same one in another release.
pub fn compare<'c, 'a>(generations: [&str; 2], cores: [Vec<Core<'c, 'a>>; 2]) -> Vec<CoreDiff> {
    let is_whole = cores.iter().flatten().all(|core| core.is_whole);
    let [old, new] = cores.map(|cores| cores.into_iter().map(|core| (core.name, core)));
    let compare = |difference| {
        let (core, verdict, comparisons): (&str, _, _) = match difference {
            Difference::Removed(name, _) => (name, Verdict::Removed, Vec::new()),
            Difference::Added(name, _) => (name, Verdict::Added, Vec::new()),
            Difference::Kept(name, old, new) if digests(old) == digests(new) => (name, Verdict::Identical, Vec::new()),
            Difference::Kept(name, old, new) => {
                let comparisons = compare_sides(&Side::read(old), &Side::read(new));
                let has_changed = comparisons.iter().any(|comparison| comparison.outcome == Outcome::Changed);
                (name, if has_changed { Verdict::Changed } else { Verdict::Rebuilt }, comparisons)
            }
        };
        let is_unproven = !is_whole && matches!(verdict, Verdict::Identical | Verdict::Rebuilt);
        let verdict = if is_unproven { Verdict::Incomplete } else { verdict };
        CoreDiff { core: core.into(), old: generations[0].into(), new: generations[1].into(), verdict, comparisons }
    };
    compare_keyed(old, new).into_par_iter().map(compare).collect()
}

/// Compares two images of one role that stand alone.
pub fn compare_images(role: Role, images: [&[u8]; 2]) -> Vec<Comparison> {
    let containers = images.map(|bytes| Container::of_lone_image(role, bytes));
    let cores = containers.each_ref().map(|container| container.cores().collect());
    compare(["", ""], cores).into_iter().flat_map(|diff| diff.comparisons).collect()
}

fn digests<'c>(core: Core<'c, '_>) -> BTreeSet<(&'c str, Role, Digest)> {
    let present = core.images().filter(|(_, image)| !image.bytes.is_empty());
    present.map(|(name, image)| (build_key(&name.variant), name.role, image.sha256)).collect()
}

fn compare_sides<'c, 'a>(old: &Side<'c, 'a>, new: &Side<'c, 'a>) -> Vec<Comparison> {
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

    let mut comparisons = vec![layout::images(&differences)];
    comparisons.extend(layout::compare(&pairs));
    comparisons.extend(sequencer::compare([old, new], &pairs));
    comparisons.extend(kernels::compare([old, new]));
    comparisons.extend(text::compare(&pairs));
    comparisons.sort_by_key(|comparison| comparison.topic);
    comparisons
}
