//! The kernel tables: which keys there are, and whether a key has only moved or now leads somewhere else.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use npuscope_ledger::text;

use super::{Comparison, Outcome, Side, Topic, shift, the_same};
use crate::firmware::{Content, EXTENDED_OPCODE, Kernel, KernelKey, KernelLibrary, Role};

/// The row that counts for each key of each library.
type Rows<'s> = BTreeMap<(u32, KernelKey), &'s Kernel>;

fn libraries<'s>(side: &'s Side) -> impl Iterator<Item = (u32, &'s KernelLibrary)> {
    side.images.iter().filter_map(|read| match (read.name.role, &read.content) {
        (Role::Library(number), Some(Content::Library(library))) => Some((number, &**library)),
        _ => None,
    })
}

fn rows<'s>(side: &'s Side) -> Rows<'s> {
    let mut rows = Rows::new();
    for (number, library) in libraries(side) {
        for kernel in &library.kernels {
            rows.entry((number, kernel.key())).or_insert(kernel);
        }
    }
    rows
}

/// The library that serves each key: the first that has it.
fn winners(rows: &Rows) -> BTreeMap<KernelKey, u32> {
    rows.keys().rev().map(|(library, key)| (*key, *library)).collect()
}

fn label(key: KernelKey) -> String {
    format!("{key} {}", key.name())
}

pub(super) fn compare(sides: [&Side; 2]) -> Vec<Comparison> {
    match sides.map(|side| libraries(side).next().is_some()) {
        [false, false] => return Vec::new(),
        [true, true] => {}
        _ => return vec![Comparison::new(Topic::Kernels, Outcome::Unknown, "only one side holds kernel libraries")],
    }
    let [old, new] = sides.map(rows);
    let [old_winners, new_winners] = [&old, &new].map(winners);
    let [old_keys, new_keys] = [(sides[0], &old_winners), (sides[1], &new_winners)].map(|(side, winners)| {
        let named = libraries(side).flat_map(|(_, library)| &library.named_kernels).map(|kernel| kernel.name.clone());
        winners.keys().map(|key| label(*key)).chain(named).collect::<BTreeSet<_>>()
    });
    let same = the_same(new_keys.len(), "kernel key");
    let mut keys = Comparison::of_sets(Topic::Kernels, [&old_keys, &new_keys], same, "kernel key");

    let mut rerouted = rerouted_within_libraries(&old, &new);
    for (key, library) in &new_winners {
        if let Some(before) = old_winners.get(key).filter(|before| *before != library) {
            rerouted.insert((*library, *key), format!("it was served by library {before}"));
        }
    }
    let (mut moved, mut shadowed) = (0, 0);
    for place in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
        let is_in_both = old_winners.contains_key(&place.1) && new_winners.contains_key(&place.1);
        let difference = match (rerouted.get(place), old.get(place), new.get(place)) {
            (Some(why), ..) => format!("rerouted, {why}"),
            (_, Some(old), Some(new)) if old.address != new.address => {
                moved += 1;
                format!("moved {}", shift(old.address.0, new.address.0))
            }
            (_, old, new) if is_in_both && old.is_some() != new.is_some() => {
                shadowed += usize::from(old_winners[&place.1] == new_winners[&place.1]);
                if new.is_some() { "row added" } else { "row removed" }.into()
            }
            _ => continue,
        };
        keys.details.push(format!("library {} {}: {difference}", place.0, label(place.1)));
    }

    let counted = |count, what| (count > 0).then(|| format!("{} {what}", text::count(count, "row")));
    let notes = [
        counted(rerouted.len(), "rerouted"),
        counted(shadowed, "added or removed behind an earlier match"),
        counted(moved, "moved"),
    ];
    if rerouted.len() + shadowed > 0 {
        keys.outcome = Outcome::Changed;
        keys.summary = [keys.summary].into_iter().chain(notes.into_iter().flatten()).collect::<Vec<_>>().join(", ");
    } else if let [.., Some(moved)] = notes {
        keys.outcome = keys.outcome.max(Outcome::Moved);
        keys.summary += &format!(" ({moved}, none rerouted)");
    }
    [Some(keys), bridge([&old_winners, &new_winners])].into_iter().flatten().collect()
}

/// The rows whose new address is not their old function at a new place, each with the reason to think so.
fn rerouted_within_libraries(old: &Rows, new: &Rows) -> BTreeMap<(u32, KernelKey), String> {
    let kept: Vec<_> = old.iter().filter_map(|(place, old)| Some((*place, *old, *new.get(place)?))).collect();
    // For each address of each side, the rows that have it. Those of a few are enough to find a witness.
    let mut at = [HashMap::<_, Vec<_>>::new(), HashMap::new()];
    for ((library, _), old, new) in &kept {
        at[0].entry((*library, old.address)).or_default().push((*old, *new));
        at[1].entry((*library, new.address)).or_default().push((*old, *new));
    }
    let witness = |side: usize, place, test: &dyn Fn(&Kernel, &Kernel) -> bool| {
        at[side].get(&place)?.iter().take(64).find(|(old, new)| test(old, new)).map(|(old, _)| old.key())
    };
    let reason = |library: u32, old: &Kernel, new: &Kernel| {
        if let (Some(before), Some(now)) = (&old.function, &new.function) {
            return (before != now).then(|| format!("from {before} to {now}"));
        }
        if old.address == new.address {
            return None;
        }
        let joined = witness(1, (library, new.address), &|other, _| other.address != old.address);
        let parted = witness(0, (library, old.address), &|_, other| other.address != new.address);
        // Landing on another kernel's old address is chance, unless the two have also changed places.
        let swapped = witness(0, (library, new.address), &|before, now| {
            old.address.cmp(&before.address) != new.address.cmp(&now.address)
        });
        (joined.map(|key| format!("it now shares the function of {key}")))
            .or(parted.map(|key| format!("it no longer shares the function of {key}")))
            .or(swapped.map(|key| format!("it now leads where {key} did")))
    };
    kept.iter().filter_map(|(place, old, new)| Some((*place, reason(place.0, old, new)?))).collect()
}

fn bridge(winners: [&BTreeMap<KernelKey, u32>; 2]) -> Option<Comparison> {
    let [old, new] =
        winners.map(|winners| winners.keys().filter(|key| key.opcode == EXTENDED_OPCODE).copied().collect::<Vec<_>>());
    let specs: Vec<_> = new.iter().map(|key| key.spec.to_string()).collect();
    let same = format!("0xf0 has rows for specs {} on both", specs.join(", "));
    let [old, new] = [old, new].map(|keys| keys.into_iter().map(label).collect::<BTreeSet<_>>());
    (old.len() + new.len() > 0).then(|| Comparison::of_sets(Topic::Bridge, [&old, &new], same, "0xf0 spec"))
}
