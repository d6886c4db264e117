//! Sizes and addresses: images, sections, reset vectors and the counts of functions.

use std::collections::BTreeMap;

use npuscope_binary::xtensa::{Fit, Score};
use npuscope_ledger::{Difference, Hex, compare_keyed};

use super::{Comparison, Outcome, Pair, Read, Topic, both, distance, shift};
use crate::firmware::{Content, Globstruct, KernelLibrary, Reset};

pub(super) fn images<K>(differences: &[Difference<K, &Read>]) -> Comparison {
    let (mut removed, mut added, mut details, mut kept) = (Vec::new(), Vec::new(), Vec::new(), 0);
    for difference in differences {
        match difference {
            Difference::Removed(_, old) => removed.push(old.short_name()),
            Difference::Added(_, new) => added.push(new.short_name()),
            Difference::Kept(_, old, new) => {
                kept += 1;
                let [old_size, new_size] = [old, new].map(|read| read.image.bytes.len() as u64);
                let note = if old_size == new_size { " (same size, other bytes)" } else { "" };
                if old.image.sha256 != new.image.sha256 {
                    details.push(format!("{}: {}{note}", new.short_name(), shift(old_size, new_size)));
                }
            }
        }
    }
    let mut comparison =
        Comparison::of_changes(Topic::Images, removed, added, format!("all {kept} identical"), "image");
    if !details.is_empty() {
        let differing = format!("{} of {kept} images differ", details.len());
        comparison.summary = if comparison.outcome == Outcome::Same {
            differing
        } else {
            format!("{}, {differing}", comparison.summary)
        };
        comparison.outcome = comparison.outcome.max(Outcome::Moved);
    }
    Comparison { details, ..comparison }
}

pub(super) fn compare(pairs: &[Pair]) -> impl Iterator<Item = Comparison> {
    let resets = both(pairs, |content| if let Content::Code { reset, .. } = content { Some(*reset) } else { None });
    let resets =
        resets.into_iter().filter(|(_, resets)| *resets != [None, None]).map(|(build, resets)| (build, reset(resets)));
    let blocks = both(pairs, |content| match content {
        Content::Data { globstruct, .. } => globstruct.as_ref(),
        Content::Library(library) => library.globstruct.as_ref().map(|(_, block)| block),
        _ => None,
    });
    let blocks = blocks.into_iter().map(|(build, blocks)| (build, globstruct(blocks)));
    let sections =
        per_image(
            pairs,
            Topic::Sections,
            "section sizes, entry points and relocation counts",
            |contents| match contents {
                [Content::Library(old), Content::Library(new)] => Some(library_layout(old, new)),
                _ => None,
            },
        );
    let code = per_image(pairs, Topic::Code, "counts of entries and returns", |contents| match contents {
        [Content::Code { score: old, .. }, Content::Code { score: new, .. }] => Some(counts(old, new)),
        [Content::Library(old), Content::Library(new)] => Some(counts(&old.score, &new.score)),
        _ => None,
    });
    [Comparison::merge(resets.collect()), Comparison::merge(blocks.collect()), sections, code].into_iter().flatten()
}

fn reset(resets: [Option<Reset>; 2]) -> Comparison {
    let [Some(old), Some(new)] = resets else {
        return Comparison::new(Topic::Reset, Outcome::Changed, "only one side has reset vectors");
    };
    let address = |address: Option<Hex>| address.map_or("unknown".into(), |address| address.to_string());
    let moved = |old: Option<Hex>, new: Option<Hex>| {
        if old == new { address(new) } else { format!("{} -> {}", address(old), address(new)) }
    };
    let vectors = format!(
        "boot {}, halt {}, entry {}",
        moved(Some(old.boot), Some(new.boot)),
        moved(old.halt, new.halt),
        moved(old.entry, new.entry)
    );
    let (outcome, headline) = match () {
        () if old == new => (Outcome::Same, "reset does not move".into()),
        () if old.boot == new.boot => (Outcome::Moved, "reset leads elsewhere".into()),
        () => (Outcome::Moved, format!("reset moves by {}", distance(old.boot.0, new.boot.0))),
    };
    Comparison::new(Topic::Reset, outcome, format!("{headline} ({vectors})"))
}

fn globstruct(blocks: [&Globstruct; 2]) -> Comparison {
    let [old, new] = blocks
        .map(|block| serde_json::to_value(block).ok().and_then(|value| value.as_object().cloned()).unwrap_or_default());
    let changed = old.iter().filter(|(field, value)| new[*field] != **value);
    let details: Vec<_> =
        changed.map(|(field, value)| format!("{field}: {value} -> {}", new[field]).replace('"', "")).collect();
    let (outcome, summary) = if details.is_empty() {
        (Outcome::Same, "the same initial content")
    } else {
        (Outcome::Changed, ".globstruct starts out differently")
    };
    Comparison { details, ..Comparison::new(Topic::Globstruct, outcome, summary) }
}

/// A topic that is a list of differences for each image that `differences` applies to.
fn per_image(
    pairs: &[Pair],
    topic: Topic,
    what: &str,
    differences: impl Fn([&Content; 2]) -> Option<Vec<String>>,
) -> Option<Comparison> {
    let of_pair =
        |[old, new]: &Pair| Some((new.short_name(), differences([old.content.as_ref()?, new.content.as_ref()?])?));
    let all: Vec<_> = pairs.iter().filter_map(of_pair).collect();
    let differing = all.iter().filter(|(_, differences)| !differences.is_empty());
    let details: Vec<_> =
        differing.map(|(image, differences)| format!("{image}: {}", differences.join(", "))).collect();
    let comparison = match details.len() {
        0 => Comparison::new(topic, Outcome::Same, format!("the same {what}")),
        count => Comparison::new(topic, Outcome::Moved, format!("{what} differ in {count} of {} images", all.len())),
    };
    (!all.is_empty()).then_some(Comparison { details, ..comparison })
}

fn library_layout(old: &KernelLibrary, new: &KernelLibrary) -> Vec<String> {
    fn changes<T: PartialEq + Copy>(
        sides: [&BTreeMap<String, T>; 2],
        show: fn(T, T) -> String,
    ) -> impl Iterator<Item = String> {
        compare_keyed(sides[0], sides[1]).into_iter().filter_map(move |difference| match difference {
            Difference::Removed(name, _) => Some(format!("{name} removed")),
            Difference::Added(name, _) => Some(format!("{name} added")),
            Difference::Kept(name, old, new) => (old != new).then(|| format!("{name} {}", show(*old, *new))),
        })
    }
    let entry = (old.entry != new.entry).then(|| format!("entry {}", shift(old.entry.into(), new.entry.into())));
    let relocations = changes([&old.relocations, &new.relocations], |old, new| format!("{old} -> {new}"));
    changes([&old.sections, &new.sections], shift).chain(entry).chain(relocations).collect()
}

fn counts(old: &Score, new: &Score) -> Vec<String> {
    let count = |noun, old: usize, new: usize| (old != new).then(|| format!("{noun} {old} -> {new}"));
    let rule = match (old.fit(), new.fit()) {
        (Fit::Rule(old), Fit::Rule(new)) if old != new => Some(format!("length rule {old} -> {new}")),
        _ => None,
    };
    let (old, new) = (old.best(), new.best());
    [count("entries", old.entries, new.entries), count("returns", old.returns, new.returns), rule]
        .into_iter()
        .flatten()
        .collect()
}
