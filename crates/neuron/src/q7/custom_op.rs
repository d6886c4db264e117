//! Checks on custom-op libraries: each against its slice, and the eight of a build against each other.

use std::collections::BTreeMap;

use npuscope_ledger::{
    ArtifactId, Check, Fact, FactId, Hex, Ledger, Status,
    text::{count, grouped},
};
use serde::{Deserialize, Serialize};

use super::{CORES, Image, Map, Region, Slot, binary_size, image::end, profile::custom_ops_fact, siblings};
use crate::{Generation, neff::CustomLibrary};

/// AWS's limits on the functions of a model's library.
const MOST_FUNCTIONS: usize = 10;
const LONGEST_NAME: usize = 32;

/// The value of `q7.library`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LibraryRecord {
    /// The core whose slice it starts in; a single-core build reads as core 0.
    pub core: Option<u8>,
    /// Its first address.
    pub base: Hex,
    /// Its entry point.
    pub entry: Hex,
    /// The bytes from `base` to the end of `.bss`.
    pub size: u64,
}

/// The value of `q7.headroom`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Headroom {
    /// The region that must hold it.
    pub region: String,
    /// The size of that region.
    pub size: u64,
    /// The bytes of it that are taken, up to the library's last.
    pub used: u64,
    /// What is left; negative if the library is too large.
    pub free: i64,
}

impl Headroom {
    pub(super) fn new(region: &Region, used: u64) -> Self {
        Self { region: region.name.clone(), size: region.size, used, free: region.size as i64 - used as i64 }
    }
}

/// A library as it is offered to a core.
#[derive(Clone, Debug)]
pub struct Offer<'a> {
    /// The library.
    pub image: Image<'a>,
    /// Its path. Paths that differ only in the core that they name are of one build.
    pub path: String,
    /// The core that is to load it, if anything says so.
    pub slot: Option<Slot>,
}

/// The fact `q7.library`, for a library that is linked among the custom-op slices.
pub fn library_fact(image: &Image) -> Option<Fact> {
    let base = image.base().filter(|_| image.is_custom_op())?;
    let record = LibraryRecord {
        core: Slot::holding(base).map(Slot::core),
        base: Hex(base),
        entry: Hex(image.elf.entry),
        size: image.body().map(end).max()? - base,
    };
    Some(Fact::read("q7.library", record, image.source()))
}

/// Checks that custom ops run on `generation` at all.
pub fn check_chip(ledger: &mut Ledger, subject: ArtifactId, generation: Generation) {
    let map = Map::of(generation);
    let fact = ledger.add_fact(custom_ops_fact(map));
    let (status, summary) = match map.has_custom_ops() {
        true => (Status::Pass, format!("{generation} runs custom ops")),
        false => (Status::Fail, format!("{generation} runs no custom ops; only sunda (trn1, inf2) does")),
    };
    let check = Check::new("q7.chip", status, summary).about(subject).resting_on([fact]);
    ledger.add_check(check, "q7.no_custom_ops", "Run it on trn1 or inf2, or rewrite the operator as an NKI kernel.");
}

/// Checks each library, and each build's libraries against one another. `holder` is what holds them all.
pub fn check_libraries(ledger: &mut Ledger, holder: ArtifactId, offers: &[Offer]) {
    let stated = ledger.facts_named("q7.library").filter_map(|fact| Some((fact.subject()?, fact.id().clone())));
    let stated: BTreeMap<_, _> = stated.collect();
    let mut builds = BTreeMap::<String, Vec<&Image>>::new();
    for Offer { image, path, slot } in offers {
        let fact = stated.get(&image.subject.id).cloned().or_else(|| Some(ledger.add_fact(library_fact(image)?)));
        if (Checker { ledger, image, fact }).run(*slot) && matches!(slot, Some(Slot::Core(_))) {
            builds.entry(without_cores(path)).or_default().push(image);
        }
    }
    for mut build in builds.into_values() {
        build.sort_by_key(|image| image.base());
        build.dedup_by_key(|image| image.base());
        if build.len() > 1 {
            siblings::check(ledger, holder, &build);
        }
    }
}

fn without_cores(path: &str) -> String {
    let mut path = path.to_owned();
    let mut end = path.len();
    while let Some((_, word)) = Slot::in_name(&path[..end]) {
        end = word.start;
        path.replace_range(word, "");
    }
    path
}

/// The libraries that a NEFF's `ucode_lib.json` lists; `None` if `bytes` is no such file.
pub fn read_manifest(bytes: &[u8]) -> Option<Vec<CustomLibrary>> {
    #[derive(Deserialize)]
    struct Manifest {
        ucode_lib: Vec<CustomLibrary>,
    }
    memchr::memmem::find(bytes, b"\"ucode_lib\"")?;
    serde_json::from_slice::<Manifest>(bytes).ok().map(|it| it.ucode_lib).filter(|libraries| !libraries.is_empty())
}

/// The slot that a NEFF's manifest asks for.
pub fn slot_in_manifest(library: &CustomLibrary) -> Option<Slot> {
    let core = u8::try_from(library.cpu_id).ok().filter(|core| *core < CORES)?;
    Some(if library.total_cpus == 1 && core == 0 { Slot::Single } else { Slot::Core(core) })
}

/// Checks one subgraph's manifest: a readable library for each core, and functions within AWS's limits.
pub fn check_manifest(ledger: &mut Ledger, subject: ArtifactId, libraries: &[CustomLibrary], unreadable: &[&str]) {
    let mut problems: Vec<_> =
        unreadable.iter().map(|name| format!("{name} is missing or no Xtensa library")).collect();
    let cores = libraries.iter().map(|library| library.total_cpus).max().unwrap_or(0);
    if cores > CORES.into() {
        problems.push(format!("it asks for {cores} cores, and there are {CORES}"));
    }
    for core in 0..cores.min(CORES.into()) {
        let listed = libraries.iter().filter(|library| library.cpu_id == core).count();
        problems.extend((listed != 1).then(|| format!("core {core} has {listed} libraries")));
    }
    for library in libraries {
        let (name, functions) = (&library.member, &library.functions);
        problems.extend((library.cpu_id >= cores).then(|| format!("{name} is for core {} of {cores}", library.cpu_id)));
        if functions.len() > MOST_FUNCTIONS {
            problems.push(format!("{name} has {} functions, and {MOST_FUNCTIONS} are allowed", functions.len()));
        }
        let long = functions.iter().filter(|function| function.name.len() > LONGEST_NAME);
        problems.extend(long.map(|function| format!("{} has over {LONGEST_NAME} characters", function.name)));
    }
    let fine = format!("one library for each of {}", count(cores as usize, "core"));
    let check = super::verdict("q7.manifest", problems, fine).about(subject);
    ledger.add_check(check, "q7.bad_manifest", "Build the custom op and compile the model again.");
}

struct Checker<'l, 'i> {
    ledger: &'l mut Ledger,
    image: &'i Image<'i>,
    fact: Option<FactId>,
}

impl Checker<'_, '_> {
    /// Returns whether the library is whole and linked for `slot`.
    fn run(mut self, slot: Option<Slot>) -> bool {
        if let Some(damage) = &self.image.elf.damage {
            self.add("q7.file", Status::Fail, damage.to_string(), "q7.damaged", "Copy or build the library again.");
            return false;
        }
        let is_own = self.core(slot);
        // A library for the wrong core is measured against the slice that it is in, so that one cause fails one check.
        let linked = self.image.base().and_then(Slot::holding);
        if let Some(slot) = slot.filter(|_| is_own).or(linked) {
            self.fit(slot.slice());
        }
        self.vectors();
        self.entry();
        is_own
    }

    fn core(&mut self, slot: Option<Slot>) -> bool {
        let base = self.image.base().unwrap_or(0);
        let linked = Slot::holding(base);
        let seen = match linked {
            Some(linked) => format!("linked for {linked} at {base:#x}"),
            None => format!("linked at {base:#x}, in no core's slice"),
        };
        let (status, summary, code, fix) = match (slot, linked) {
            (Some(slot), Some(linked)) if slot.core() == linked.core() => {
                (Status::Pass, format!("linked for {slot} at {base:#x}"), "", String::new())
            }
            (None, Some(_)) => {
                let fix = "Check this file alone with --core N or --core single, or name it NAME_cpuN.so.";
                (
                    Status::Unknown,
                    format!("{seen}, but nothing says which core loads it"),
                    "q7.unknown_core",
                    fix.into(),
                )
            }
            (slot, _) => {
                let wanted = slot.map(|slot| format!(", but {slot} loads it at {}", slot.slice().start));
                let folder = slot.map_or("cpuN".into(), Slot::suffix);
                let fix = format!("Link it with lsp_fll_load_{folder}, which `npuscope q7 script` can write.");
                (Status::Fail, seen + &wanted.unwrap_or_default(), "q7.wrong_core", fix)
            }
        };
        self.add("q7.core", status, summary, code, &fix);
        status == Status::Pass
    }

    fn fit(&mut self, slice: &Region) {
        let (near, stray): (Vec<_>, Vec<_>) = (self.image.body()).partition(|segment| segment.address >= slice.start.0);
        let used = near.into_iter().map(end).max().unwrap_or(slice.start.0) - slice.start.0;
        let (room, size) = (Headroom::new(slice, used), binary_size(slice.size));
        let (status, summary) = match (stray.first(), grouped(room.free.unsigned_abs())) {
            (Some(stray), _) => (Status::Fail, format!("a load at {:#x} lies outside {}", stray.address, slice.name)),
            (None, over) if room.free < 0 => {
                (Status::Fail, format!("with .bss it is {over} bytes over its {size} slice"))
            }
            (None, free) => (Status::Pass, format!("{} bytes with .bss; {free} of {size} are free", grouped(used))),
        };
        let fact = self.ledger.add_fact(Fact::read("q7.headroom", room, self.image.source()));
        let check = Check::new("q7.fit", status, summary).about(self.image.subject.id).resting_on([fact]);
        let fix = "Keep all sections in the slice, and take large buffers from the HBM heap instead of .bss.";
        self.ledger.add_check(check, "q7.slice_overflow", fix);
    }

    fn vectors(&mut self) {
        let limit = super::script::vectors().end();
        let (status, summary) = match self.image.vectors().map(end).max() {
            None => (Status::Pass, "it loads nothing into instruction RAM".into()),
            Some(end) if end <= limit => (Status::Pass, format!("its vectors end at {end:#x}, within {limit:#x}")),
            Some(end) => {
                (Status::Fail, format!("it loads instruction RAM up to {end:#x}; its share ends at {limit:#x}"))
            }
        };
        self.add(
            "q7.vectors",
            status,
            summary,
            "q7.vectors_overflow",
            "Put only the four vector sections in iram0_0_seg.",
        );
    }

    fn entry(&mut self) {
        let (status, place) = if self.image.entry_is_code() { (Status::Pass, "in") } else { (Status::Fail, "not in") };
        let summary = format!("the entry point {:#x} is {place} code", self.image.elf.entry);
        self.add("q7.entry", status, summary, "q7.bad_entry", "Define _start as a function, or name another in ENTRY.");
    }

    fn add(&mut self, name: &str, status: Status, summary: String, code: &str, fix: &str) {
        let check = Check::new(name, status, summary).about(self.image.subject.id).resting_on(self.fact.clone());
        self.ledger.add_check(check, code, fix);
    }
}
