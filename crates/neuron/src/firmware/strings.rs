//! What the text in an image says: log messages, handler names, source files and the names of formats.

use std::collections::BTreeSet;

use memchr::memmem;
use serde::{Deserialize, Serialize};

/// Opens the messages of a sequencer.
const SEQUENCER_PREFIX: &str = "S: ";
/// Opens the messages of a compute core.
const COMPUTE_PREFIX: &str = "P%i: ";
const SHORTEST_STRING: usize = 4;
const SOURCE_EXTENSIONS: [&str; 7] = ["c", "cc", "cpp", "cxx", "h", "hpp", "S"];
/// The generators that the instruction set names, as the firmware spells them.
const GENERATORS: [&str; 4] = ["Xorwow", "Lfsr", "Philox", "Pcg"];
/// What only a build that loads its kernels at run time says.
const DYNAMIC_LOAD_MARKERS: [&str; 4] = [
    "dynamic_kernel_dispatch",
    "dynamic_extended_op_kernel_dispatch",
    "Corrupted prelink library",
    "CustomOps not supported",
];

/// The text of one image, sorted into kinds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Strings {
    /// Log messages with their prefix. Only DEBUG builds have any.
    pub logs: BTreeSet<String>,
    /// The names of source files, from assertions and messages.
    pub sources: BTreeSet<String>,
    /// The names of data types.
    pub data_types: BTreeSet<String>,
    /// The names of dequantisation routines.
    pub dequantisation: BTreeSet<String>,
    /// The names of random-number routines, with their build label: `XorwowRng(SW)`.
    pub generators: BTreeSet<String>,
    /// The phrases that mark a dynamic kernel loader.
    pub dynamic_load: BTreeSet<String>,
}

impl Strings {
    /// Reads the NUL-terminated strings of a data image or a section.
    pub fn of(bytes: &[u8]) -> Self {
        let mut strings = Self::default();
        strings.add_all(bytes);
        strings
    }

    pub(super) fn add_all(&mut self, bytes: &[u8]) {
        let is_text = |byte: &&u8| byte.is_ascii_graphic() || b" \t\r\n".contains(byte);
        let prefixes = [SEQUENCER_PREFIX, COMPUTE_PREFIX].map(memmem::Finder::new);
        let mut start = 0;
        for end in memchr::memchr_iter(0, bytes).chain([bytes.len()]) {
            let length = bytes[start..end].iter().rev().take_while(is_text).count();
            if length >= SHORTEST_STRING {
                let text = str::from_utf8(&bytes[end - length..end]).unwrap_or_default().trim_end();
                // The bytes before a message can be printable by chance, so a prefix counts wherever it stands.
                let message =
                    prefixes.iter().filter_map(|prefix| prefix.find(text.as_bytes())).min().map(|at| &text[at..]);
                self.logs.extend(message.map(str::to_owned));
                self.add_names(message.unwrap_or(text));
            }
            start = end + 1;
        }
    }

    pub(super) fn add_names(&mut self, text: &str) {
        self.dynamic_load
            .extend(DYNAMIC_LOAD_MARKERS.into_iter().filter(|marker| text.contains(marker)).map(str::to_owned));
        let paths = text.split(|c: char| !c.is_ascii_alphanumeric() && !"_+-./".contains(c));
        self.sources.extend(paths.filter(|path| is_source_path(path)).map(str::to_owned));

        let mut rest = text;
        while let Some(start) = rest.find(is_word) {
            let (word, after) =
                rest[start..].split_at(rest[start..].find(|c| !is_word(c)).unwrap_or(rest.len() - start));
            let from = |stem: &str| word.find(stem).map(|at| &word[at..]);
            let lower = word.to_ascii_lowercase();
            let has_any = |parts: &[&str]| parts.iter().any(|part| lower.contains(part));

            let names_type = || {
                ["fp4", "fp6", "fp8_e", "sfp8", "mxtensor"].iter().any(|stem| lower.starts_with(stem)) && word.len() > 3
            };
            self.data_types.extend(from("NEURON_ISA_TPB_DTYPE_").or(names_type().then_some(word)).map(str::to_owned));
            let unpacker = from("proc_").filter(|name| name.contains("bit"));
            let dequantiser = unpacker.or(has_any(&["dequant", "cptc"]).then_some(word));
            self.dequantisation.extend(dequantiser.map(|name| with_label(name, after, '<', '>')));
            self.generators.extend(GENERATORS.into_iter().find_map(from).map(|name| with_label(name, after, '(', ')')));
            rest = after;
        }
    }

    /// The sequencer's handlers: its messages that are a single word.
    pub fn handlers(&self) -> BTreeSet<String> {
        let is_name = |name: &&str| {
            name.starts_with(|c: char| c.is_ascii_alphabetic()) && name.chars().all(|c| is_word(c) || "/-".contains(c))
        };
        self.logs
            .iter()
            .filter_map(|log| log.strip_prefix(SEQUENCER_PREFIX))
            .filter(is_name)
            .map(str::to_owned)
            .collect()
    }
}

/// The generator that a routine belongs to, with its build label: `Xorwow(SW)` for `XorwowGetSeeds(SW)`.
pub(super) fn generator_of(routine: &str) -> String {
    let family = GENERATORS.into_iter().find(|family| routine.starts_with(family)).unwrap_or_default();
    format!("{family}{}", routine.find('(').map_or("", |label| &routine[label..]))
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// `name`, with the bracketed word that `after` opens with, if there is one.
fn with_label(name: &str, after: &str, open: char, close: char) -> String {
    let inside = after.strip_prefix(open).unwrap_or_default();
    match inside.split_at(inside.find(|c| !is_word(c)).unwrap_or(0)) {
        (label, rest) if !label.is_empty() && rest.starts_with(close) => format!("{name}{open}{label}{close}"),
        _ => name.to_owned(),
    }
}

fn is_source_path(path: &str) -> bool {
    let file = path.rsplit('/').next().unwrap_or(path);
    file.rsplit_once('.').is_some_and(|(stem, extension)| stem.len() >= 3 && SOURCE_EXTENSIONS.contains(&extension))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listed(set: &BTreeSet<String>) -> Vec<&str> {
        set.iter().map(String::as_str).collect()
    }

    #[test]
    fn handlers_are_found_behind_glued_bytes() {
        let image =
            b"\x01PS: EngineNop\n\0@S: Rng\0\x90\x12S: MEMSET/RNG\r\n\0S: Tensor-Scalar\0S: STATUS: busy\0S: 9lives\0";
        assert_eq!(listed(&Strings::of(image).handlers()), ["EngineNop", "MEMSET/RNG", "Rng", "Tensor-Scalar"]);
    }

    #[test]
    fn names_are_picked_out_of_longer_text() {
        let strings = Strings::of(
            b"TP%i: XorwowRng(TIE) : n = %d\n\0P%i: LfsrSetSeeds (x)\0P%i: ERRORS: none\0/src/translate_cayman+.hpp:31 x\0\
              t == NEURON_ISA_TPB_DTYPE_FP32\0Qproc_4bit_mx_8\0void cptc_decode_impl<3>()\0dynamic_kernel_dispatch\0",
        );
        assert_eq!(strings.logs.len(), 3);
        assert_eq!(strings.handlers(), BTreeSet::new());
        assert_eq!(listed(&strings.generators), ["LfsrSetSeeds", "XorwowRng(TIE)"]);
        assert_eq!(
            strings.generators.iter().map(|name| generator_of(name)).collect::<Vec<_>>(),
            ["Lfsr", "Xorwow(TIE)"]
        );
        assert_eq!(listed(&strings.sources), ["/src/translate_cayman+.hpp"]);
        assert_eq!(listed(&strings.data_types), ["NEURON_ISA_TPB_DTYPE_FP32"]);
        assert_eq!(listed(&strings.dequantisation), ["cptc_decode_impl<3>", "proc_4bit_mx_8"]);
        assert_eq!(listed(&strings.dynamic_load), ["dynamic_kernel_dispatch"]);
    }
}
