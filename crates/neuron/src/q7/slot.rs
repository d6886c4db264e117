//! What a custom op is linked for: one of the eight cores, or the single-core build.

use std::{fmt, ops::Range, str::FromStr};

use super::{CORES, Map, Region};
use crate::Generation;

/// One of the nine ways to link a custom op.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Slot {
    /// One core of a multicore build. The number is below [`CORES`].
    Core(u8),
    /// The single-core build, which runs on core 0 and has a larger slice.
    Single,
}

impl Slot {
    /// The eight cores, then the single-core build.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..CORES).map(Self::Core).chain([Self::Single])
    }

    /// The core that runs it.
    pub fn core(self) -> u8 {
        match self {
            Self::Core(core) => core,
            Self::Single => 0,
        }
    }

    /// The addresses that its code and data may take.
    pub fn slice(self) -> &'static Region {
        let name = match self {
            Self::Core(core) => format!("core{core}_slice"),
            Self::Single => "single_slice".into(),
        };
        Map::of(Generation::Sunda).local_named(&name).expect("a test finds all nine slices")
    }

    /// The core whose slice holds `address`.
    pub fn holding(address: u64) -> Option<Self> {
        Map::of(Generation::Sunda).local_at(address)?.core.map(Self::Core)
    }

    /// The end of the name that AWS gives its files and folders: `cpu3`, `cpu_single`.
    pub fn suffix(self) -> String {
        match self {
            Self::Core(core) => format!("cpu{core}"),
            Self::Single => "cpu_single".into(),
        }
    }

    /// The slot that the last `cpu3`, `core3` or `cpu_single` in `name` stands for, and where that word is.
    pub fn in_name(name: &str) -> Option<(Self, Range<usize>)> {
        let starts = ["cpu", "core"].into_iter().flat_map(|word| name.match_indices(word));
        let words = starts.filter_map(|(start, word)| {
            let rest = name[start + word.len()..].trim_start_matches(['_', '-']);
            let tail = rest.split(|c: char| !c.is_ascii_alphanumeric()).next()?;
            let stands_alone = !name[..start].ends_with(|c: char| c.is_ascii_alphabetic());
            let slot = tail.parse().ok().filter(|_| stands_alone)?;
            Some((slot, start..name.len() - rest.len() + tail.len()))
        });
        words.max_by_key(|(_, range)| range.start)
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Core(core) => write!(f, "core {core}"),
            Self::Single => f.write_str("the single-core build"),
        }
    }
}

impl FromStr for Slot {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let core = text.parse().ok().filter(|core| *core < CORES).map(Self::Core);
        let slot = core.or(text.eq_ignore_ascii_case("single").then_some(Self::Single));
        slot.ok_or_else(|| format!("a core is a number from 0 to {}, or `single`", CORES - 1))
    }
}

/// In a ledger a slot is written as `--core` takes it.
impl serde::Serialize for Slot {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Core(core) => serializer.collect_str(core),
            Self::Single => serializer.serialize_str("single"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nine_slices_are_where_aws_links_them() {
        let slices: Vec<_> = Slot::all().map(|slot| (slot.slice().start.0, slot.slice().size)).collect();
        let expected = (0..8).map(|core| (0x8400_0000 + core * 0x20_0000, 0x20_0000));
        assert_eq!(slices, expected.chain([(0x8400_0000, 0x200_0000)]).collect::<Vec<_>>());
    }

    #[test]
    fn names_give_their_core() {
        let slot = |name| Slot::in_name(name).map(|(slot, _)| slot);
        assert_eq!(Slot::in_name("cpu1/libop_cpu3.stripped.so"), Some((Slot::Core(3), 11..15)));
        assert_eq!(slot("lsp_fll_load_cpu_single/ldscripts/elf32xtensa.x"), Some(Slot::Single));
        assert_eq!(slot("core-5.ld"), Some(Slot::Core(5)));
        assert_eq!(["libop.so", "op_cpu8.so", "op_cpu31.so", "score3.so", "lsp_fll_load_cpus"].map(slot), [None; 5]);
    }
}
