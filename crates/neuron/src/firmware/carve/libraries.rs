//! The `<generation>_libs` tables, which list the kernel libraries.
//!
//! Only a `switch` in the library's code ties such a table to its generation. Without symbols, the tie is inferred
//! from the order in which the linker placed things.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Named, Naming,
    host::Host,
    slots::{ENTRY, ImageList, Slot},
};
use crate::{
    Generation,
    firmware::{KernelLibrary, Role},
};

/// An entry's address, and its getters of the library and of the manifest.
type Entry = (u64, [u64; 2]);
/// The generation of each entry.
type Assignment = Vec<Generation>;

/// Names the getters in `entries`; nothing if they cannot be shared out among the generations.
pub(super) fn name(host: &Host, entries: &[Entry], list: &ImageList) -> Vec<Named> {
    let generation = |image: &Named| Generation::from_name(&image.name.generation);
    let compute_cores = list.images.iter().filter(|image| image.name.core == "Q7_POOL");
    let generations: BTreeSet<_> = compute_cores.filter_map(generation).collect();

    let blob = |getter: u64| host.getters.get(&getter).filter(|blob| blob.size > 0).map(|blob| blob.address);
    let places: [&dyn Fn(u64) -> Option<u64>; 2] = [&Some, &blob];
    let by_neighbours = places.into_iter().flat_map(|place| {
        let named: BTreeMap<_, _> =
            list.images.iter().filter_map(|image| place(image.getter).zip(generation(image))).collect();
        let assign = |neighbour: &dyn Fn(u64) -> Option<Generation>| -> Option<Assignment> {
            entries.iter().map(|(_, [library, _])| neighbour(place(*library)?)).collect()
        };
        [assign(&|at| Some(*named.range(..at).next_back()?.1)), assign(&|at| Some(*named.range(at..).next()?.1))]
    });
    let by_order = by_table_order(host, entries, &generations, list.is_reversed);
    let candidates: Vec<_> =
        by_neighbours.chain([by_order]).flatten().filter(|it| is_coherent(it, entries, &generations)).collect();

    let votes = |assignment: &&Assignment| candidates.iter().filter(|other| other == assignment).count();
    let Some(assignment) = candidates.iter().rev().max_by_key(votes) else { return Vec::new() };
    let naming = if votes(&assignment) == candidates.len() { Naming::Layout } else { Naming::Guess };

    let mut starts = BTreeMap::new();
    let mut named = Vec::new();
    for ((address, getters), generation) in entries.iter().zip(assignment) {
        let number = ((address - *starts.entry(generation).or_insert(address)) / ENTRY) as u32;
        let slot = Slot { generation: *generation, core: "Q7_POOL" };
        let present = [Role::Library(number), Role::Manifest(number)].into_iter().zip(*getters);
        let present = present.filter(|(_, getter)| host.getters.contains_key(getter));
        named.extend(present.map(|(role, getter)| Named { name: slot.name(&slot.variant(1), role), getter, naming }));
    }
    named
}

/// Whether each generation gets one unbroken table. SUNDA may go without: most libraries leave its getters undefined.
fn is_coherent(assignment: &Assignment, entries: &[Entry], generations: &BTreeSet<Generation>) -> bool {
    let mut tables = assignment.clone();
    tables.dedup();
    let is_unbroken =
        |(pair, entries): (&[Generation], &[Entry])| pair[0] != pair[1] || entries[0].0 + ENTRY == entries[1].0;
    tables.len() == tables.iter().collect::<BTreeSet<_>>().len()
        && generations.iter().all(|generation| *generation == Generation::Sunda || tables.contains(generation))
        && assignment.windows(2).zip(entries.windows(2)).all(is_unbroken)
}

/// Takes the tables to lie in the order of their generations.
fn by_table_order(
    host: &Host,
    entries: &[Entry],
    generations: &BTreeSet<Generation>,
    is_reversed: bool,
) -> Option<Assignment> {
    let later: Vec<_> = generations.iter().copied().filter(|generation| *generation != Generation::Sunda).collect();
    let continues = |last: &Entry, next: &Entry| last.0 + ENTRY == next.0 && !host.is_referenced(next.0);
    let mut sizes: Vec<_> = entries.chunk_by(continues).map(<[_]>::len).collect();
    if sizes.len() != later.len() && sizes.len() != generations.len() {
        sizes = equal_sizes(host, entries, later.len(), generations.len() > later.len(), is_reversed)?;
    }
    let mut owners = if sizes.len() == later.len() { later } else { generations.iter().copied().collect() };
    if is_reversed {
        owners.reverse();
    }
    Some(owners.into_iter().zip(sizes).flat_map(|(owner, size)| std::iter::repeat_n(owner, size)).collect())
}

/// Where nothing marks the tables' ends: one entry for SUNDA, and an equal share for each of `later` generations.
///
/// The shares must open with the same kernel, as those of all published generations do.
fn equal_sizes(host: &Host, entries: &[Entry], later: usize, has_sunda: bool, is_reversed: bool) -> Option<Vec<usize>> {
    let (share, spare) = (entries.len().checked_div(later).filter(|share| *share > 0)?, entries.len() % later);
    let first_key = |table: &[Entry]| {
        let library = KernelLibrary::parse(host.getters.get(&table[0].1[0])?.bytes(host.elf))?;
        library.kernels.first().map(|kernel| kernel.key())
    };
    let shared = if is_reversed { &entries[..entries.len() - spare] } else { &entries[spare..] };
    let first_keys: BTreeSet<_> = shared.chunks(share).map(first_key).collect();
    let mut sizes = vec![share; later];
    if spare == 1 {
        sizes.insert(if is_reversed { later } else { 0 }, 1);
    }
    (spare <= usize::from(has_sunda) && first_keys.len() == 1).then_some(sizes)
}
