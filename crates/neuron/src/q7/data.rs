//! The built-in map file, and how each generation's [`Map`] follows from it.

use std::{
    collections::HashMap,
    sync::{LazyLock, OnceLock},
};

use npuscope_ledger::{Confidence, EvidenceClass, Hex};
use serde::Deserialize;

use super::{CORES, Evidence, Kind, Map, Program, Region, Register, Unit};
use crate::Generation;

/// The text of the built-in map.
pub const MAP_TOML: &str = include_str!("../../data/q7.toml");

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    sources: HashMap<String, Evidence>,
    local: Vec<Entry>,
    register: Vec<RegisterBlock>,
    unit: Vec<Entry>,
    part: Vec<Entry>,
    unknown: Vec<Unknown>,
}

/// A local region, a family of units or a part of one.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Entry {
    name: String,
    on: Vec<String>,
    inferred_on: Vec<Generation>,
    source: String,
    source_on: HashMap<Generation, String>,
    start: u64,
    bases: Vec<u64>,
    size: u64,
    stride: Option<u64>,
    cores: u8,
    unit: String,
    kind: Kind,
    program: Program,
    shared: bool,
    backing: Option<String>,
    register: Option<String>,
    about: String,
    caution: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RegisterBlock {
    on: Vec<String>,
    block: String,
    source: String,
    entries: Vec<RegisterArray>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RegisterArray {
    name: String,
    offset: u64,
    count: Option<u64>,
    #[serde(default)]
    stride: u64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Unknown {
    name: String,
    on: Vec<String>,
    why: String,
}

static FILE: LazyLock<File> = LazyLock::new(|| toml::from_str(MAP_TOML).expect("a test loads this file"));

impl Map {
    /// The map of `generation`.
    pub fn of(generation: Generation) -> &'static Self {
        static MAPS: [OnceLock<Map>; Generation::ALL.len()] = [const { OnceLock::new() }; Generation::ALL.len()];
        MAPS[generation as usize].get_or_init(|| Selection(generation).map())
    }
}

/// The entries of the file that hold for one generation.
#[derive(Clone, Copy)]
struct Selection(Generation);

impl Selection {
    fn map(self) -> Map {
        let local = self.among(&FILE.local).flat_map(|entry| self.per_core(entry, CORES));
        let unknowns = FILE.unknown.iter().filter(|unknown| self.is_in(&unknown.on));
        Map {
            generation: self.0,
            local: local.collect(),
            registers: self.registers(),
            units: self.among(&FILE.unit).flat_map(|entry| self.units(entry)).collect(),
            unknowns: unknowns.map(|unknown| (unknown.name.clone(), unknown.why.clone())).collect(),
        }
    }

    /// The generation whose entries are taken.
    fn model(self) -> Generation {
        self.0.min(Generation::MarianaPlus)
    }

    fn is_in(self, on: &[String]) -> bool {
        on.iter().any(|name| name == self.model().name() || (name == "later" && self.0 != Generation::Sunda))
    }

    fn among(self, entries: &[Entry]) -> impl Iterator<Item = &Entry> {
        entries.iter().filter(move |entry| self.is_in(&entry.on))
    }

    fn evidence(self, source: &str, inferred_on: &[Generation]) -> Evidence {
        let evidence = FILE.sources[source].clone();
        if self.0 == self.model() && !inferred_on.contains(&self.0) {
            return evidence;
        }
        let citation = format!("taken over from another generation: {}", evidence.citation);
        Evidence { class: EvidenceClass::Inferred, confidence: Confidence::Low, citation }
    }

    fn region(self, entry: &Entry) -> Region {
        Region {
            name: entry.name.clone(),
            start: Hex(entry.start),
            size: entry.size,
            kind: entry.kind,
            program: entry.program,
            shared: entry.shared,
            core: None,
            about: entry.about.clone(),
            caution: entry.caution.clone(),
            backing: entry.backing.clone(),
            register: entry.register.clone(),
            evidence: self.evidence(entry.source_on.get(&self.model()).unwrap_or(&entry.source), &entry.inferred_on),
        }
    }

    fn per_core(self, entry: &Entry, cores: u8) -> Vec<Region> {
        let Some(stride) = entry.stride else { return vec![self.region(entry)] };
        let for_core = |core: u8| Region {
            name: entry.name.replace("{n}", &core.to_string()),
            start: Hex(entry.start + u64::from(core) * stride),
            core: Some(core),
            about: entry.about.replace("{n}", &core.to_string()),
            ..self.region(entry)
        };
        (0..cores).map(for_core).collect()
    }

    fn units(self, entry: &Entry) -> Vec<Unit> {
        let parts = self.among(&FILE.part).filter(|part| part.unit == entry.name);
        let mut parts: Vec<_> = parts.flat_map(|part| self.per_core(part, entry.cores)).collect();
        parts.sort_by_key(|part| part.start);
        // The units of a family share their parts, and a map lives as long as the process.
        let parts: &[Region] = parts.leak();
        let unit = |(index, base): (usize, &u64)| {
            let name = if entry.bases.len() > 1 { format!("{}{index}", entry.name) } else { entry.name.clone() };
            let region = Region { name, start: Hex(*base), shared: true, ..self.region(entry) };
            Unit { region, family: entry.name.clone(), cores: entry.cores, parts }
        };
        entry.bases.iter().enumerate().map(unit).collect()
    }

    fn registers(self) -> Vec<Register> {
        let mut registers = Vec::new();
        for block in FILE.register.iter().filter(|block| self.is_in(&block.on)) {
            for array in &block.entries {
                registers.extend((0..array.count.unwrap_or(1)).map(|index| Register {
                    name: array.name.replace("{n}", &index.to_string()),
                    block: block.block.clone(),
                    offset: array.offset + index * array.stride,
                    evidence: self.evidence(&block.source, &[]),
                }));
            }
        }
        registers.sort_by_key(|register| register.offset);
        registers
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    /// Regions of one list have their own names, and either nest or keep apart.
    fn assert_orderly(regions: &[&Region]) {
        assert_eq!(regions.iter().map(|region| &region.name).collect::<HashSet<_>>().len(), regions.len());
        for (a, b) in regions.iter().flat_map(|a| regions.iter().map(move |b| (a, b))) {
            assert!(a.size > 0 && !a.about.is_empty(), "{}", a.name);
            let straddles = a.start < b.start && b.start.0 < a.end() && a.end() < b.end();
            assert!(!straddles, "{} and {}", a.name, b.name);
        }
    }

    #[test]
    fn every_map_is_consistent() {
        for entry in FILE.local.iter().chain(&FILE.unit).chain(&FILE.part) {
            let is_known = |name: &String| name == "later" || Generation::ALL.iter().any(|it| it.name() == name);
            assert!(!entry.on.is_empty() && entry.on.iter().all(is_known), "{}", entry.name);
        }
        for map in Generation::ALL.map(Map::of) {
            assert!(map.local.is_sorted_by_key(|region| region.start));
            assert_orderly(&map.local.iter().collect::<Vec<_>>());
            assert_orderly(&map.units.iter().map(|unit| &unit.region).collect::<Vec<_>>());
            for unit in &map.units {
                assert_orderly(&unit.parts.iter().collect::<Vec<_>>());
                assert!(unit.parts.iter().all(|part| part.end() <= unit.region.size), "{}", unit.region.name);
            }
            let first = map.clusters().next().unwrap();
            assert_eq!(first.region.name, "tpb0");
            for region in map.local.iter().filter(|region| Some(*region) != map.scratch_window()) {
                assert_eq!(map.behind(region, first, 7).is_some(), region.backing.is_some(), "{}", region.name);
            }
            for register in &map.registers {
                let block = map.local_named(&register.block).or(first.part(&register.block)).unwrap();
                assert!(register.offset < block.size && map.register_at(block, register.offset + 3) == Some(register));
            }
        }
    }

    #[test]
    fn the_drivers_preproc_size_ends_with_core_3() {
        let preproc = Map::of(Generation::Cayman).unit("preproc0").unwrap();
        assert_eq!(preproc.part("core3_dataram").unwrap().end(), preproc.region.size);
    }

    #[test]
    fn only_sunda_has_custom_ops_and_all_of_maverick_is_inferred() {
        assert_eq!(Generation::ALL.map(|it| Map::of(it).has_custom_ops()), [true, false, false, false, false]);
        let map = Map::of(Generation::Maverick);
        let regions = map.local.iter().chain(map.units.iter().flat_map(|unit| unit.parts.iter().chain([&unit.region])));
        assert!(regions.map(|region| &region.evidence).all(Evidence::is_inferred));
    }
}
