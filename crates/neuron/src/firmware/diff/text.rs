//! What the text of the images says has changed.

use std::collections::BTreeSet;

use super::{Comparison, Outcome, Pair, Topic, both, the_same};
use crate::firmware::{Content, Strings, strings::generator_of};

type Pick = fn(&Strings) -> BTreeSet<String>;

const TOPICS: [(Topic, &str, Pick); 7] = [
    (Topic::Handlers, "handler", Strings::handlers),
    (Topic::Generators, "random-number routine", |strings| strings.generators.clone()),
    (Topic::DataTypes, "data-type name", |strings| strings.data_types.clone()),
    (Topic::Dequantisation, "dequantisation name", |strings| strings.dequantisation.clone()),
    (Topic::DynamicLoad, "dynamic-load marker", |strings| strings.dynamic_load.clone()),
    (Topic::Sources, "source path", |strings| strings.sources.clone()),
    (Topic::Logs, "log string", |strings| strings.logs.clone()),
];

pub(super) fn compare(pairs: &[Pair]) -> Vec<Comparison> {
    let images = both(pairs, Content::strings);
    let has_logs = [0, 1].map(|side| images.iter().any(|(_, strings)| !strings[side].logs.is_empty()));
    let compare = |(topic, noun, pick): (Topic, &str, Pick)| {
        let mut all = [BTreeSet::new(), BTreeSet::new()];
        let (mut removed, mut added) = (BTreeSet::new(), BTreeSet::new());
        for [old, new] in images.iter().map(|(_, strings)| strings.map(pick)) {
            removed.extend(only_in(&old, &new, topic));
            added.extend(only_in(&new, &old, topic));
            all[0].extend(old);
            all[1].extend(new);
        }
        let same = the_same(all[1].len(), noun);
        let mut comparison = Comparison::of_changes(topic, Vec::from_iter(removed), Vec::from_iter(added), same, noun);
        if let Some(summary) = succession(&all).filter(|_| topic == Topic::Generators) {
            comparison.summary = summary;
        }
        all.iter().any(|names| !names.is_empty()).then_some(comparison)
    };
    let silent = (has_logs == [false, false] && !images.is_empty()).then(|| {
        Comparison::new(
            Topic::Logs,
            Outcome::Unknown,
            "no build that both sides have carries log strings or handler names",
        )
    });
    TOPICS.into_iter().filter_map(compare).chain(silent).collect()
}

/// The names that `other` lacks.
///
/// The byte before a string can be a capital letter by chance, and is another in the next build. Most names start
/// with a known prefix, which leaves that byte out. Paths and dequantisation names have none.
fn only_in(one: &BTreeSet<String>, other: &BTreeSet<String>, topic: Topic) -> Vec<String> {
    let may_be_glued = matches!(topic, Topic::Sources | Topic::Dequantisation);
    let readings = |name: &'_ str| {
        let unglued = name.strip_prefix(|first: char| may_be_glued && first.is_ascii_uppercase());
        [name, unglued.unwrap_or(name)].map(str::to_owned)
    };
    let known: BTreeSet<_> = other.iter().flat_map(|name| readings(name)).collect();
    one.iter().filter(|name| !readings(name).iter().any(|reading| known.contains(reading))).cloned().collect()
}

/// Says which generators came and went, if any did: `Xorwow(SW) gives way to Xorwow(TIE) and Lfsr`.
fn succession(routines: &[BTreeSet<String>; 2]) -> Option<String> {
    let [old, new] =
        routines.each_ref().map(|routines| routines.iter().map(|name| generator_of(name)).collect::<BTreeSet<_>>());
    let only = |one: &BTreeSet<String>, other| {
        one.difference(other).cloned().collect::<Vec<_>>().into_iter().rev().collect::<Vec<_>>().join(" and ")
    };
    match (only(&old, &new).as_str(), only(&new, &old).as_str()) {
        ("", "") => None,
        (gone, "") => Some(format!("loses {gone}")),
        ("", come) => Some(format!("gains {come}")),
        (gone, come) => Some(format!("{gone} gives way to {come}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_glued_letter_does_not_make_another_path() {
        let set = |names: &[&str]| names.iter().map(|name| (*name).to_owned()).collect();
        let (old, new) =
            (set(&["/seq/move.cpp", "Pdispatch.hpp"]), set(&["T/seq/move.cpp", "Rdispatch.hpp", "bits.hpp"]));
        assert_eq!(only_in(&new, &old, Topic::Sources), ["bits.hpp"]);
        assert_eq!(only_in(&old, &new, Topic::Sources), [""; 0]);
        assert_eq!(only_in(&set(&["SMOVE"]), &set(&["MOVE"]), Topic::Handlers), ["SMOVE"]);
    }
}
