//! Opcode names, and the generations that have each opcode.

use std::fmt;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::Generation;

/// The first byte of a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Opcode(pub u8);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    opcodes: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    code: u8,
    name: String,
    since: Option<u8>,
    until: Option<u8>,
    #[serde(default)]
    dormant: bool,
    source: Source,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Source {
    Files,
    Wiki,
}

/// Sorted by code.
static ENTRIES: LazyLock<Vec<Entry>> =
    LazyLock::new(|| toml::from_str::<Table>(Opcode::DATA).expect("the built-in opcode table is valid").opcodes);

impl Opcode {
    /// The text of the built-in opcode table, for hashing.
    pub const DATA: &str = include_str!("../../data/opcodes.toml");

    fn entry(self) -> Option<&'static Entry> {
        ENTRIES.binary_search_by_key(&self.0, |entry| entry.code).ok().map(|index| &ENTRIES[index])
    }

    /// The opcode's name, if it has one.
    pub fn name(self) -> Option<&'static str> {
        self.entry().map(|entry| entry.name.as_str())
    }

    /// Whether the runtime rewrites this instruction when it loads a model, so that no firmware sees it.
    pub fn is_pseudo(self) -> bool {
        self.0 >> 5 == 0b110
    }

    /// Whether `generation` has this opcode; `None` for an opcode that has no name.
    pub fn exists_in(self, generation: Generation) -> Option<bool> {
        let version = generation.core_version();
        self.entry().map(|entry| (entry.since.unwrap_or(2)..=entry.until.unwrap_or(u8::MAX)).contains(&version))
    }

    /// Whether the opcode is defined, but reported never to be emitted.
    pub fn is_dormant(self) -> bool {
        self.entry().is_some_and(|entry| entry.dormant)
    }

    /// Whether compiled models are known to contain this opcode. The others are only reported.
    pub fn is_seen_in_files(self) -> bool {
        self.entry().is_some_and(|entry| entry.source == Source::Files)
    }
}

impl fmt::Display for Opcode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => f.pad(name),
            None => f.pad(&format!("Unknown{:#04x}", self.0)),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn the_table_is_sorted_and_its_names_are_distinct() {
        assert!(ENTRIES.windows(2).all(|pair| pair[0].code < pair[1].code));
        assert_eq!(ENTRIES.iter().map(|entry| &entry.name).collect::<HashSet<_>>().len(), ENTRIES.len());
        assert!(ENTRIES.iter().all(|entry| Opcode(entry.code).is_pseudo() == entry.name.starts_with("Pseudo")));
    }

    #[test]
    fn presence_follows_the_generation() {
        let versions = |code| {
            let present = [Generation::Sunda, Generation::Cayman, Generation::Mariana, Generation::Maverick]
                .into_iter()
                .filter(|&generation| Opcode(code).exists_in(generation) == Some(true));
            present.map(Generation::core_version).collect::<Vec<_>>()
        };
        assert_eq!(versions(0x02), [2, 3, 4, 5]);
        assert_eq!(versions(0x8a), [2]);
        assert_eq!(versions(0x7b), [3, 4, 5]);
        assert_eq!(versions(0x26), [5]);
        assert_eq!(Opcode(0x11).exists_in(Generation::Cayman), None);
        assert_eq!(Opcode(0x11).to_string(), "Unknown0x11");
    }
}
