//! A generation and its map as facts. Each entry has a name of its own, so that two profiles compare entry by entry.

use npuscope_ledger::{Fact, Hex, Source};
use serde::{Deserialize, Serialize};

use super::{CORES, Kind, Map, Program, Region, Unit, binary_size};
use crate::{CoreMemory, Generation};

/// The value of `neuron.generation`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GenerationRecord {
    /// The code name.
    pub name: Generation,
    /// The number in "NeuronCore-v2".
    pub core_version: u8,
    /// The chips that carry it.
    pub chips: Vec<String>,
}

/// The value of `q7.local.NAME`, `q7.soc.UNIT` and `q7.soc.UNIT.PART`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RegionRecord {
    /// The first address.
    pub start: Hex,
    /// The size in bytes.
    pub size: u64,
    /// What answers there.
    pub kind: Kind,
    /// Who uses it.
    pub program: Program,
    /// Whether all cores reach the same bytes through it.
    pub shared: bool,
    /// The core that owns it.
    pub core: Option<u8>,
    /// What it is.
    pub about: String,
    /// The SoC address behind a local region, where that is fixed and, for private memory, a core was named.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub soc: Option<Hex>,
}

/// An element of `q7.registers`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RegisterRecord {
    /// Its name.
    pub name: String,
    /// Its local address, or its SoC address where it has no local one.
    pub address: Hex,
}

/// Whose view of a [`Map`] is wanted.
#[derive(Clone, Copy, Debug)]
pub struct Viewpoint {
    /// The generation's map.
    pub map: &'static Map,
    /// The NeuronCore or PREPROC cluster.
    pub cluster: &'static Unit,
    /// One of its cores, or all.
    pub core: Option<u8>,
}

impl Viewpoint {
    /// Checks that the generation has `cluster` (by default NeuronCore 0), and that the cluster has `core`.
    pub fn new(generation: Generation, cluster: Option<&str>, core: Option<u8>) -> Result<Self, String> {
        let map = Map::of(generation);
        let wanted = |unit: &&Unit| cluster.is_none_or(|name| unit.region.name.eq_ignore_ascii_case(name));
        let Some(cluster) = map.clusters().find(wanted) else {
            let names: Vec<_> = map.clusters().map(|unit| unit.region.name.as_str()).collect();
            return Err(format!("the clusters of {generation} are {}", names.join(", ")));
        };
        if core.is_some_and(|core| core >= cluster.cores) {
            return Err(format!("the cores of {} are 0 to {}", cluster.region.name, cluster.cores - 1));
        }
        Ok(Self { map, cluster, core })
    }

    /// All cores of NeuronCore 0.
    pub fn whole(generation: Generation) -> Self {
        Self::new(generation, None, None).expect("a test finds NeuronCore 0 in every map")
    }

    /// Those of `regions` that are not another core's.
    pub fn visible<'a>(&self, regions: &'a [Region]) -> impl Iterator<Item = &'a Region> + use<'a> {
        let core = self.core;
        regions.iter().filter(move |region| core.zip(region.core).is_none_or(|(asked, owner)| asked == owner))
    }

    /// The SoC address behind a local region's first byte. Private memory has one only for a named core.
    pub fn behind(&self, region: &Region) -> Option<u64> {
        self.map.behind(region, self.cluster, self.core.or(region.shared.then_some(0))?)
    }

    /// The registers with their addresses.
    pub fn registers(&self) -> Vec<RegisterRecord> {
        let base = |block: &str| {
            let part = || Some(self.cluster.region.start.0 + self.cluster.part(block)?.start.0);
            self.map.local_named(block).map(|region| region.start.0).or_else(part)
        };
        let registers = self.map.registers.iter();
        registers
            .filter_map(|it| Some(RegisterRecord { name: it.name.clone(), address: Hex(base(&it.block)? + it.offset) }))
            .collect()
    }

    /// The map as facts. Parts are listed for the chosen cluster and for the first unit of every other family.
    pub fn facts(&self) -> Vec<Fact> {
        let fact = |name: String, region: &Region, base: u64, soc: Option<u64>| {
            let Region { size, kind, program, shared, core, .. } = *region;
            let (start, about) = (Hex(base + region.start.0), region.about.clone());
            region.fact(name, RegionRecord { start, size, kind, program, shared, core, about, soc: soc.map(Hex) })
        };
        let local = |region: &Region| fact(format!("q7.local.{}", region.name), region, 0, self.behind(region));
        let mut facts = vec![generation_fact(self.map.generation)];
        facts.extend(self.visible(&self.map.local).map(local));
        facts.extend(self.map.registers.first().map(|first| first.evidence.fact("q7.registers", self.registers())));
        for unit in &self.map.units {
            let Region { name, start, .. } = &unit.region;
            facts.push(fact(format!("q7.soc.{name}"), &unit.region, 0, None));
            if self.details(unit) {
                let parts = self.visible(unit.parts);
                facts.extend(parts.map(|part| fact(format!("q7.soc.{name}.{}", part.name), part, start.0, None)));
            }
        }
        facts.extend(self.map.unknowns.iter().map(|(name, why)| Fact::unknown(name, why)));
        facts
    }

    /// Whether the parts of `unit` are listed.
    pub(super) fn details(&self, unit: &Unit) -> bool {
        let mut candidates = [self.cluster].into_iter().chain(&self.map.units);
        candidates.find(|other| other.family == unit.family).is_some_and(|chosen| chosen.region == unit.region)
    }
}

impl From<Generation> for GenerationRecord {
    fn from(name: Generation) -> Self {
        Self { name, core_version: name.core_version(), chips: name.chips().map(|chip| chip.name.clone()).collect() }
    }
}

/// The fact `neuron.generation`.
pub fn generation_fact(generation: Generation) -> Fact {
    Fact::carried("neuron.generation", GenerationRecord::from(generation), generation.source())
}

/// The fact `neuron.generations`, which lists them all.
pub fn generations_fact() -> Fact {
    let list =
        Fact::carried("neuron.generations", Generation::ALL.map(GenerationRecord::from), Generation::Sunda.source());
    Generation::ALL.into_iter().fold(list, |list, generation| list.also_from(Source::citation(generation.source())))
}

/// The value of one of a profile's facts in a few words, for comparing profiles; `None` if it needs none.
pub fn brief(fact: &Fact) -> Option<String> {
    match fact.name().split_once('.')? {
        ("neuron", "generation") => {
            fact.value_as::<GenerationRecord>().map(|it| format!("{} (NeuronCore-v{})", it.name, it.core_version))
        }
        ("neuron", size) if size.ends_with("_bytes") => fact.value_as().map(binary_size),
        ("q7", "registers") => {
            let registers = fact.value_as::<Vec<RegisterRecord>>()?;
            Some(format!("{} from {}", registers.len(), registers.first()?.address))
        }
        ("q7", _) => fact.value_as::<RegionRecord>().map(|it| format!("{} at {}", binary_size(it.size), it.start)),
        _ => None,
    }
}

/// The fact `neuron.custom_ops`.
pub fn custom_ops_fact(map: &Map) -> Fact {
    let window = map.local_at(super::Slot::Single.slice().start.0).expect("every map says what is at the slices");
    window.evidence.fact("neuron.custom_ops", map.has_custom_ops())
}

/// What `chip` says about a generation: its sizes, and its map.
pub fn facts(generation: Generation) -> Vec<Fact> {
    let view = Viewpoint::whole(generation);
    let memory = |name: &str, partition: fn(CoreMemory) -> u32| match generation.memory() {
        Some(memory) => Fact::carried(name, partition(memory) * CoreMemory::PARTITIONS, generation.source()),
        None => Fact::unknown(name, "No source gives it for this generation."),
    };
    let count = |family: &str| view.map.units.iter().filter(|unit| unit.family == family).count();
    let evidence = &view.cluster.region.evidence;
    let mut facts = view.facts();
    let sizes = [
        evidence.fact("neuron.cores", count("tpb")),
        memory("neuron.sbuf_bytes", |memory| memory.sbuf_partition_bytes),
        memory("neuron.psum_bytes", |memory| memory.psum_partition_bytes),
        evidence.fact("neuron.hbm_stacks", count("hbm")),
        evidence.fact("neuron.preproc_clusters", count("preproc")),
        view.map.local[0].evidence.fact("neuron.q7_cores", CORES),
        custom_ops_fact(view.map),
    ];
    facts.splice(1..1, sizes);
    facts
}
