//! The address space of one generation, and looking addresses up in it.

use npuscope_ledger::{Confidence, EvidenceClass, Fact, Hex, Source};
use serde::{Deserialize, Serialize};

use super::binary_size;
use crate::{CoreMemory, Generation};

/// The Q7 cores of one POOL engine.
pub const CORES: u8 = 8;

/// From CAYMAN on, the bits above these choose a chip and how the access is ordered, not a place.
const PLACE_BITS: u32 = 48;

/// The width of a SoC address, those bits included.
pub(super) const SOC_BITS: u32 = 58;

/// How an entry of the map is known.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Evidence {
    /// Carried or inferred.
    pub class: EvidenceClass,
    /// How far it can be relied on.
    pub confidence: Confidence,
    /// The public source.
    pub citation: String,
}

impl Evidence {
    /// A fact that rests on this evidence.
    pub fn fact(&self, name: impl Into<String>, value: impl Serialize) -> Fact {
        Fact::new(name, value, self.class, Source::citation(&self.citation)).with_confidence(self.confidence)
    }

    /// Whether nobody has seen it.
    pub fn is_inferred(&self) -> bool {
        self.class == EvidenceClass::Inferred
    }

    /// The evidence for a statement that needs both.
    pub fn weaker<'a>(&'a self, other: &'a Self) -> &'a Self {
        if self.is_inferred() { self } else { other }
    }
}

/// What answers at a region's addresses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// Memory.
    #[default]
    Memory,
    /// Registers.
    Registers,
    /// A window on the SoC that `neuron_translate` retargets.
    Window,
    /// A window on the SoC that keeps its target.
    FixedWindow,
    /// A window that nothing is known to set up.
    IdleWindow,
    /// One core's share of the scratch window.
    Slice,
    /// Nothing: these addresses exist only while linking.
    LinkBand,
    /// Nothing, and the core waits for ever.
    Hangs,
    /// A stretch of another region, named for what a program puts there.
    Use,
    /// Numbers that look like addresses and are never dereferenced.
    Bookkeeping,
}

/// The three programs that share a core's address space.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Program {
    /// The hardware and the runtime, which every core sees alike.
    #[default]
    Runtime,
    /// The POOL firmware and its kernel libraries.
    Firmware,
    /// A custom operator.
    CustomOp,
}

impl Program {
    /// Its name in a sentence.
    pub fn name(self) -> &'static str {
        match self {
            Self::Runtime => "runtime",
            Self::Firmware => "firmware",
            Self::CustomOp => "custom op",
        }
    }
}

/// A range of local addresses, of SoC addresses, or of offsets into a [`Unit`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    /// Unique within its list.
    pub name: String,
    /// The first address.
    pub start: Hex,
    /// Its size in bytes.
    pub size: u64,
    /// What answers there.
    pub kind: Kind,
    /// Who uses it.
    pub program: Program,
    /// Whether all cores reach the same bytes through it.
    pub shared: bool,
    /// The core that owns it. A private region without one exists once in every core.
    pub core: Option<u8>,
    /// What it is, in a few words.
    pub about: String,
    /// What it is easily mistaken for, or what is doubtful about it.
    pub caution: Option<String>,
    /// The part or unit behind a local region, with `{n}` for the core; `scratch` for the HBM scratch area.
    pub backing: Option<String>,
    /// The register that holds a window's target.
    pub register: Option<String>,
    /// How it is known.
    pub evidence: Evidence,
}

impl Region {
    /// The first address after it.
    pub fn end(&self) -> u64 {
        self.start.0 + self.size
    }

    /// How far into it `address` lies, if it does.
    pub fn offset_of(&self, address: u64) -> Option<u64> {
        address.checked_sub(self.start.0).filter(|offset| *offset < self.size)
    }

    /// Whether it only gives a second reading to addresses that another region decides about.
    pub fn is_overlay(&self) -> bool {
        matches!(self.kind, Kind::Use | Kind::Bookkeeping)
    }

    /// A fact that rests on this region, with its caution.
    pub fn fact(&self, name: impl Into<String>, value: impl Serialize) -> Fact {
        self.caution.iter().fold(self.evidence.fact(name, value), Fact::note)
    }
}

/// A 32-bit register.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Register {
    /// Its name.
    pub name: String,
    /// The local region or the part that holds it.
    pub block: String,
    /// Its offset in that block.
    pub offset: u64,
    /// How it is known.
    pub evidence: Evidence,
}

/// A top-level range of the SoC: an HBM stack, a NeuronCore, a PREPROC cluster or a bus.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unit {
    /// Its addresses.
    pub region: Region,
    /// Its name without the number.
    pub family: String,
    /// How many Q7 cores it has.
    pub cores: u8,
    /// What is known to lie inside, by offset.
    pub parts: &'static [Region],
}

impl Unit {
    /// The part called `name`.
    pub fn part(&self, name: &str) -> Option<&'static Region> {
        self.parts.iter().find(|part| part.name == name)
    }
}

/// Where a SoC address lies.
#[derive(Clone, Copy, Debug)]
pub struct SocPlace<'a> {
    /// The unit.
    pub unit: &'a Unit,
    /// The part of it, if one is known there.
    pub part: Option<&'a Region>,
    /// The offset into [`SocPlace::region`].
    pub offset: u64,
}

impl<'a> SocPlace<'a> {
    /// The part, or else the unit.
    pub fn region(&self) -> &'a Region {
        self.part.unwrap_or(&self.unit.region)
    }

    /// `hbm1`, or `tpb0.sbuf`.
    pub fn name(&self) -> String {
        let unit = &self.unit.region.name;
        self.part.map_or_else(|| unit.clone(), |part| format!("{unit}.{}", part.name))
    }

    /// The address, without the bits that choose a chip.
    pub fn address(&self) -> u64 {
        self.unit.region.start.0 + self.part.map_or(0, |part| part.start.0) + self.offset
    }
}

/// Everything that the Q7 cores of one generation can address.
#[derive(Debug)]
pub struct Map {
    /// The generation.
    pub generation: Generation,
    /// The 32-bit space of one core, by address.
    pub local: Vec<Region>,
    /// The named registers, by offset.
    pub registers: Vec<Register>,
    /// The SoC's space.
    pub units: Vec<Unit>,
    /// The names of facts that no source gives, each with the reason.
    pub unknowns: Vec<(String, String)>,
}

impl Map {
    /// Whether custom ops run on this generation.
    pub fn has_custom_ops(&self) -> bool {
        self.local.iter().any(|region| region.kind == Kind::Slice)
    }

    /// The local region called `name`.
    pub fn local_named(&self, name: &str) -> Option<&Region> {
        self.local.iter().find(|region| region.name == name)
    }

    /// The unit called `name`.
    pub fn unit(&self, name: &str) -> Option<&Unit> {
        self.units.iter().find(|unit| unit.region.name == name)
    }

    /// The units that have Q7 cores. The first is NeuronCore 0.
    pub fn clusters(&self) -> impl Iterator<Item = &Unit> {
        self.units.iter().filter(|unit| unit.cores > 0)
    }

    /// The narrowest local region that decides what happens at `address`.
    pub fn local_at(&self, address: u64) -> Option<&Region> {
        narrowest(self.local.iter().filter(|region| !region.is_overlay()), address)
    }

    /// The unit and part at a SoC address.
    pub fn soc_at(&self, address: u64) -> Option<SocPlace<'_>> {
        let is_routed = self.generation != Generation::Sunda && address >> SOC_BITS == 0;
        let address = if is_routed { address % (1 << PLACE_BITS) } else { address };
        let (unit, inside) = self.units.iter().find_map(|unit| Some((unit, unit.region.offset_of(address)?)))?;
        let part = narrowest(unit.parts.iter(), inside);
        Some(SocPlace { unit, part, offset: inside - part.map_or(0, |part| part.start.0) })
    }

    /// Why `size` bytes at `place` are not all there, if they run out of it or into the gap between SBUF partitions.
    pub fn hole(&self, place: &SocPlace, size: u64) -> Option<String> {
        if size > place.region().size - place.offset {
            return Some(format!("it runs past the end of {}", place.name()));
        }
        let step = u64::from(CoreMemory::SBUF_PARTITION_STEP);
        let real = u64::from(self.generation.memory()?.sbuf_partition_bytes);
        (place.part?.name == "sbuf" && real < step && place.offset % step + size > real)
            .then(|| format!("SBUF partition {} ends after {}", place.offset / step, binary_size(real)))
    }

    /// The register at `offset` of the region `block`.
    pub fn register_at(&self, block: &Region, offset: u64) -> Option<&Register> {
        self.registers.iter().find(|register| register.block == block.name && register.offset == offset & !3)
    }

    /// The SoC address of a local region's first byte, for `core` of `cluster`, where that never changes.
    pub fn behind(&self, region: &Region, cluster: &Unit, core: u8) -> Option<u64> {
        let name = region.backing.as_ref()?.replace("{n}", &core.to_string());
        let unit = if name == cluster.family { Some(cluster) } else { self.unit(&name) };
        let part = || Some(cluster.region.start.0 + cluster.part(&name)?.start.0);
        unit.map(|unit| unit.region.start.0).or_else(part)
    }

    /// The window on the HBM scratch area.
    pub fn scratch_window(&self) -> Option<&Region> {
        self.local.iter().find(|region| region.backing.as_deref() == Some("scratch"))
    }
}

fn narrowest<'a>(regions: impl Iterator<Item = &'a Region>, address: u64) -> Option<&'a Region> {
    regions.filter(|region| region.offset_of(address).is_some()).min_by_key(|region| region.size)
}
