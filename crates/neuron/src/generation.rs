//! NeuronCore generations and the chips that carry them.

use std::fmt;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

/// The text of the built-in table.
pub const GENERATIONS_TOML: &str = include_str!("../data/generations.toml");

/// A NeuronCore design, by the code name that compilers and firmware use. Ordered from oldest to newest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Generation {
    /// NeuronCore-v2: trn1 and inf2.
    Sunda,
    /// NeuronCore-v3: trn2.
    Cayman,
    /// NeuronCore-v4: trn3.
    Mariana,
    /// A revision of NeuronCore-v4, known from firmware only.
    MarianaPlus,
    /// NeuronCore-v5, known from firmware only.
    Maverick,
}

/// The on-chip memories of one core.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CoreMemory {
    /// Bytes in each partition of the state buffer.
    pub sbuf_partition_bytes: u32,
    /// Bytes in each partition of the matrix accumulator.
    pub psum_partition_bytes: u32,
}

impl CoreMemory {
    /// Partitions of SBUF and of PSUM.
    pub const PARTITIONS: u32 = 128;
    /// Distance between the addresses of neighbouring SBUF partitions.
    pub const SBUF_PARTITION_STEP: u32 = 1 << 18;
}

/// A chip, by the name of its EC2 instance family.
#[derive(Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Chip {
    /// `trn1`, `inf2` and so on.
    pub name: String,
    aliases: Vec<String>,
    /// The design of its cores.
    pub generation: Generation,
    /// Device memory that one core can address, in GiB.
    pub hbm_stack_gib: u64,
    /// Where these figures are published.
    pub source: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Row {
    name: String,
    core_version: u8,
    memory: Option<CoreMemory>,
    source: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    generation: [Row; Generation::ALL.len()],
    chip: Vec<Chip>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| toml::from_str(GENERATIONS_TOML).expect("a test loads this table"));

impl Generation {
    /// Every generation, oldest first.
    pub const ALL: [Self; 5] = [Self::Sunda, Self::Cayman, Self::Mariana, Self::MarianaPlus, Self::Maverick];

    /// The generation that a code name (`cayman`), chip (`trn2`) or core version (`v3`) stands for, in any case.
    pub fn from_name(name: &str) -> Option<Self> {
        let name = name.trim().to_ascii_lowercase().replace('-', "_");
        let version = name.trim_start_matches("neuroncore_").strip_prefix('v').and_then(|number| number.parse().ok());
        let named = Self::ALL.into_iter().find(|it| it.name() == name || Some(it.core_version()) == version);
        named.or_else(|| Chip::from_name(&name).map(|chip| chip.generation))
    }

    /// The code name, in lower case.
    pub fn name(self) -> &'static str {
        &self.row().name
    }

    /// The number in "NeuronCore-v2".
    pub fn core_version(self) -> u8 {
        self.row().core_version
    }

    /// The sizes of SBUF and PSUM, where they are published.
    pub fn memory(self) -> Option<CoreMemory> {
        self.row().memory
    }

    /// The chips with cores of this design.
    pub fn chips(self) -> impl Iterator<Item = &'static Chip> {
        Chip::all().iter().filter(move |chip| chip.generation.core_version() == self.core_version())
    }

    /// Where these figures are published.
    pub fn source(self) -> &'static str {
        &self.row().source
    }

    fn row(self) -> &'static Row {
        &TABLE.generation[self as usize]
    }
}

impl fmt::Display for Generation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Chip {
    /// Every known chip.
    pub fn all() -> &'static [Chip] {
        &TABLE.chip
    }

    /// The chip with this name or alias, in any case. An instance type such as `trn1.32xlarge` names its chip.
    pub fn from_name(name: &str) -> Option<&'static Chip> {
        let family = name.trim().split('.').next()?.to_ascii_lowercase();
        Self::all().iter().find(|chip| chip.name == family || chip.aliases.contains(&family))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_are_in_the_order_of_the_enum_and_have_sources() {
        for generation in Generation::ALL {
            assert_eq!(serde_json::to_value(generation).unwrap(), generation.name());
            assert!(!generation.source().is_empty());
        }
        assert!(Chip::all().iter().all(|chip| !chip.source.is_empty() && chip.generation.memory().is_some()));
    }

    #[test]
    fn every_kind_of_name_is_understood() {
        for name in ["cayman", "CAYMAN", "trn2", "Trainium2", "trn2.48xlarge", "v3", "NeuronCore-v3"] {
            assert_eq!(Generation::from_name(name), Some(Generation::Cayman), "{name}");
        }
        assert_eq!(Generation::from_name("MARIANA_PLUS"), Some(Generation::MarianaPlus));
        assert_eq!(Generation::from_name("inf1"), None);
    }
}
