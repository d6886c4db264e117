//! The lookup tables that are indexed by slot: `image_list` and `hwdecode_table_list`.
//!
//! A slot's number says which generation and core it serves, so everything depends on where a table starts. Empty
//! slots are zeros like any others, so each possible start is weighed against the rest of the library.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashSet},
};

use memchr::memmem;

use super::{
    Named, Naming,
    host::{Host, WORD},
};
use crate::{
    Generation::{self, Cayman, Mariana, MarianaPlus, Maverick, Sunda},
    firmware::{ImageName, Role, name::DYNAMIC_KERNEL_LOAD},
};

/// Every lookup table has entries of two words.
pub(super) const ENTRY: u64 = 2 * WORD;
/// A descriptor is a flavor and then one getter for each of these.
const MEMORIES: [Role; 4] = [Role::Iram, Role::Dram, Role::Sram, Role::Extram];
const DESCRIPTOR_WORDS: usize = 1 + MEMORIES.len();
/// Flavors are distinct within a slot, and the published ones are far below this.
const FLAVORS: u64 = 64;
const DYNAMIC_FLAVOR: u64 = 16;

/// The cores in slot order, as crucible-notes reports them. One slot is unused.
const CORES: [(Generation, &[&str]); 5] = {
    const FULL: &[&str] = &["NX_ACT", "NX_DVE", "NX_POOL", "NX_PE", "NX_SP", "NX_SP", "Q7_POOL", "Q7_POOL"];
    const LAST: &[&str] = &["NX_DVE", "NX_POOL", "NX_PE", "NX_SP", "NX_SP", "", "Q7_POOL"];
    [(Sunda, FULL.split_at(7).0), (Cayman, FULL), (Mariana, FULL), (MarianaPlus, FULL), (Maverick, LAST)]
};

#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub generation: Generation,
    pub core: &'static str,
}

impl Slot {
    fn all() -> impl Iterator<Item = Option<Self>> {
        let slot = |generation, core: &'static str| (!core.is_empty()).then_some(Self { generation, core });
        CORES.into_iter().flat_map(move |(generation, cores)| cores.iter().map(move |core| slot(generation, core)))
    }

    /// The slot of the entry at `address`, in a table that starts at `start`.
    fn at(start: u64, address: u64) -> Option<Self> {
        Self::all().nth(usize::try_from((address - start) / ENTRY).ok()?).flatten()
    }

    pub fn name(self, variant: &str, role: Role) -> ImageName {
        let generation = self.generation.name().to_ascii_uppercase();
        ImageName { generation, core: self.core.into(), variant: variant.into(), role }
    }

    /// The name of the build that a flavor selects.
    pub fn variant(self, flavor: u64) -> String {
        let build = match flavor & !DYNAMIC_FLAVOR {
            1 if self.generation == Sunda => "RELEASE",
            1 => "PERF",
            2 => "DEBUG",
            3 => "TEST",
            _ => return format!("FLAVOR_{flavor}"),
        };
        if flavor & DYNAMIC_FLAVOR == 0 { build.into() } else { format!("{DYNAMIC_KERNEL_LOAD}_{build}") }
    }
}

/// What `image_list` names.
pub(super) struct ImageList {
    pub images: Vec<Named>,
    /// Whether the linker laid the descriptors out from the last slot to the first, as GCC's output does.
    pub is_reversed: bool,
}

/// Finds and reads `image_list`.
pub(super) fn image_list(host: &Host) -> Option<ImageList> {
    let descriptors = |[count, pointer]: [u64; 2]| {
        let count = (1..FLAVORS).contains(&count).then_some(count as usize)?;
        let all = host.words(pointer, count * DESCRIPTOR_WORDS)?.as_chunks::<DESCRIPTOR_WORDS>().0;
        let is_getter = |word: &u64| *word == 0 || host.getters.contains_key(word);
        all.iter()
            .all(|[flavor, getters @ ..]| (1..FLAVORS).contains(flavor) && getters.iter().all(is_getter))
            .then_some(all)
    };
    let entries = host.pairs().filter_map(|(address, pair)| Some((address, (pair[1], descriptors(pair)?))));
    let has_getters =
        |all: &[[u64; DESCRIPTOR_WORDS]]| all.iter().any(|words| words[1..].iter().any(|word| *word != 0));
    let table =
        runs(host, entries).into_iter().max_by_key(|run| run.values().filter(|entry| has_getters(entry.1)).count())?;

    let clues = |(_, all): &(u64, &[[u64; DESCRIPTOR_WORDS]])| Clues::of(host, all);
    let clues: Vec<_> =
        table.iter().take(Slot::all().count()).map(|(address, entry)| (*address, clues(entry))).collect();
    let fit = |start| clues.iter().map(|(address, clues)| clues.fit(Slot::at(start, *address))).sum();
    let (start, naming) = choose_start(host, &table, host.hints("image_list", "nrtucode_get_memory_image"), fit)?;

    let mut images = Vec::new();
    for (address, (_, all)) in &table {
        let Some(slot) = Slot::at(start, *address) else { continue };
        for [flavor, getters @ ..] in *all {
            let present = MEMORIES.into_iter().zip(*getters).filter(|(_, getter)| *getter != 0);
            images.extend(present.map(|(role, getter)| Named {
                name: slot.name(&slot.variant(*flavor), role),
                getter,
                naming,
            }));
        }
    }
    let places: Vec<_> = table.values().map(|entry| entry.0).collect();
    let is_reversed = places.first() > places.last() && places.is_sorted_by_key(Reverse);
    (!images.is_empty()).then_some(ImageList { images, is_reversed })
}

/// Finds and reads `hwdecode_table_list`, among the pairs of getters that nothing else has claimed.
pub(super) fn profiler_list(host: &Host, pairs: Vec<(u64, [u64; 2])>, images: &[Named]) -> Option<Vec<Named>> {
    let table = runs(host, pairs.into_iter()).into_iter().max_by_key(BTreeMap::len)?;
    let cores: HashSet<_> =
        images.iter().map(|image| (image.name.generation.to_ascii_lowercase(), image.name.core.as_str())).collect();
    let fit_of = |slot: Option<Slot>| match slot {
        Some(Slot { generation, core }) if generation != Sunda && !matches!(core, "NX_SP" | "Q7_POOL") => {
            i64::from(cores.contains(&(generation.name().to_owned(), core)))
        }
        _ => -4,
    };
    let fit = |start| table.keys().map(|address| fit_of(Slot::at(start, *address))).sum();
    let hints = host.hints("hwdecode_table_list", "nrtucode_get_hwdecode_table");
    let (start, naming) = choose_start(host, &table, hints, fit)?;

    let slots = table.iter().filter_map(|(address, getters)| Some((Slot::at(start, *address)?, *getters)));
    let named = slots.flat_map(|(slot, getters)| {
        [Role::Cam, Role::Table].into_iter().zip(getters).map(move |(role, getter)| Named {
            name: slot.name("PROF", role),
            getter,
            naming,
        })
    });
    Some(named.collect())
}

/// A slot with no descriptors may still point to where they would be.
fn is_empty_entry(host: &Host, address: u64) -> bool {
    matches!(host.words(address, 2), Some(&[0, pointer]) if pointer == 0 || host.words(pointer, 0).is_some())
}

/// Groups entries into tables: those with nothing but empty entries between them belong together.
fn runs<T>(host: &Host, entries: impl Iterator<Item = (u64, T)>) -> Vec<BTreeMap<u64, T>> {
    let mut runs: Vec<BTreeMap<u64, T>> = Vec::new();
    for (address, entry) in entries {
        let follows = |last: u64| {
            let mut between = (last + ENTRY..address).step_by(ENTRY as usize);
            address > last
                && (address - last).is_multiple_of(ENTRY)
                && between.all(|between| is_empty_entry(host, between))
        };
        match runs.last_mut().filter(|run| run.last_key_value().is_some_and(|(last, _)| follows(*last))) {
            Some(run) => drop(run.insert(address, entry)),
            None => runs.push(BTreeMap::from([(address, entry)])),
        }
    }
    runs
}

/// The start of the table whose filled entries are `table`.
///
/// The code that reads it is believed first, then how well the slots `fit` their content, then whether there is room
/// for every slot, and last any reference.
fn choose_start<T>(
    host: &Host,
    table: &BTreeMap<u64, T>,
    hints: Vec<u64>,
    fit: impl Fn(u64) -> i64,
) -> Option<(u64, Naming)> {
    let (first, slots) = (*table.keys().next()?, Slot::all().count() as u64);
    let earlier = (1..slots).map_while(|slot| first.checked_sub(slot * ENTRY));
    let starts = std::iter::once(first).chain(earlier.take_while(|address| is_empty_entry(host, *address)));
    let is_entry = |address: u64| table.contains_key(&address) || is_empty_entry(host, address);
    let has_room = |start: u64| (0..slots).all(|slot| is_entry(start.wrapping_add(slot * ENTRY)));
    let weight = |start| (hints.contains(&start), fit(start), has_room(start), host.is_referenced(start));
    let mut weighed: Vec<_> = starts.map(|start| (weight(start), start)).collect();
    weighed.sort();
    let (weight, start) = weighed.pop()?;
    let is_tied = weighed.last().is_some_and(|(other, _)| *other == weight);
    Some((start, if is_tied { Naming::Guess } else { Naming::Table }))
}

/// What an entry's images say about their own slot.
struct Clues {
    is_compute_core: Option<bool>,
    generation: Option<Generation>,
}

impl Clues {
    fn of(host: &Host, descriptors: &[[u64; DESCRIPTOR_WORDS]]) -> Self {
        const BANNER: &[u8] = b"S: BEGIN on ";
        let data = || descriptors.iter().filter_map(|[_, _, dram, ..]| Some(host.getters.get(dram)?.bytes(host.elf)));
        let banner = data().find_map(|data| Some(&data[memmem::find(data, BANNER)? + BANNER.len()..]));
        let word = banner.and_then(|banner| banner.split(|byte| !byte.is_ascii_lowercase()).next());
        let is_dynamic = descriptors.iter().any(|[flavor, ..]| flavor & DYNAMIC_FLAVOR != 0);
        let logs_as_compute_core = || data().any(|data| memmem::find(data, b"P%i: ").is_some());
        Self {
            is_compute_core: if banner.is_some() {
                Some(false)
            } else {
                (is_dynamic || logs_as_compute_core()).then_some(true)
            },
            generation: word.and_then(|word| Generation::from_name(str::from_utf8(word).ok()?)),
        }
    }

    fn fit(&self, slot: Option<Slot>) -> i64 {
        let Some(slot) = slot else { return -1 };
        let vote = |agrees: Option<bool>| agrees.map_or(0, |agrees| if agrees { 1 } else { -1 });
        vote(self.is_compute_core.map(|is_compute_core| is_compute_core == slot.core.starts_with("Q7")))
            + vote(self.generation.map(|generation| generation.core_version() == slot.generation.core_version()))
    }
}
