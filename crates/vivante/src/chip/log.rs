//! What a device says about itself: kernel logs, debugfs files, runtime logs and capability records.
//!
//! All of them are names followed by values, so one reader serves. The care goes into names that mean other things
//! on other lines: `pid` is also a process or a product, and every machine has a `model` and a `revision`.

use std::collections::BTreeMap;

use super::{Capability, PartialIdentity, Word};
use crate::config::hex_word;

/// Everyday names count only within this many lines after a core's model.
const BLOCK_LINES: usize = 8;

/// No machine has this many cores.
const MOST_CORES: usize = 64;

/// What a log states.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Log {
    /// What it says of each core, without repeats. A GPU is listed in the same form as an NPU.
    pub cores: Vec<PartialIdentity>,
    /// The capabilities that it states.
    pub capabilities: BTreeMap<Capability, u32>,
}

#[derive(Clone, Copy, PartialEq)]
enum Key {
    /// A name that only a Vivante driver prints.
    Distinct(Word),
    /// A name that needs its context.
    Everyday(Word),
    Pid,
    Cid,
    Capability(Capability),
}

impl Key {
    fn called(name: &str) -> Option<Self> {
        Some(match name {
            "chipmodel" | "chipid" | "ver1" => Self::Distinct(Word::Model),
            "chiprevision" | "chipversion" | "ver2" => Self::Distinct(Word::Revision),
            "ecoid" => Self::Distinct(Word::Eco),
            "customerid" | "customertarget" => Self::Distinct(Word::Customer),
            "cid" => Self::Cid,
            "model" | "chip" => Self::Everyday(Word::Model),
            "revision" | "rev" => Self::Everyday(Word::Revision),
            "product" | "productid" => Self::Everyday(Word::Product),
            "eco" => Self::Everyday(Word::Eco),
            "customer" => Self::Everyday(Word::Customer),
            "pid" => Self::Pid,
            "evis1" => Self::Capability(Capability::Evis1),
            "evis2" => Self::Capability(Capability::Evis2),
            "subgroupsize" => Self::Capability(Capability::SubgroupSize),
            "va40" | "supportva40" | "use40bitsva" | "40bitaddresses" => Self::Capability(Capability::Va40),
            "streamprocessor" | "supportstreamprocessor" => Self::Capability(Capability::StreamProcessor),
            _ => return None,
        })
    }
}

impl Log {
    /// Reads whatever `text` says about Vivante cores, and skips the rest.
    pub fn read(text: &str) -> Self {
        let is_json = text.trim_start().starts_with('{');
        let mut log = Self::default();
        let (mut block, mut since_model) = (PartialIdentity::default(), usize::MAX);
        for line in text.split(['\n', '\r']).filter(|line| !line.is_empty()) {
            let line = without_colours(line).to_ascii_lowercase();
            let pairs = pairs(&line);
            for (key, value) in &pairs {
                if let (Key::Capability(capability), Some(value)) = (key, quantity(value)) {
                    log.capabilities.insert(*capability, value);
                }
            }
            since_model = since_model.saturating_add(1);
            let words = identity_words(&line, &pairs, is_json, is_json || since_model <= BLOCK_LINES);
            if words.iter().any(|(word, _)| *word == Word::Model) {
                since_model = 0;
            }
            // Words on one line belong together. Words on lines of their own do until one of them comes again.
            let is_own_record = words.len() > 1 && !is_json;
            let mut record = PartialIdentity::default();
            for (word, value) in words {
                let open = if is_own_record { &mut record } else { &mut block };
                if open[word].is_some() {
                    log.add(std::mem::take(open));
                }
                *open = open.with(word, value);
            }
            log.add(record);
        }
        log.add(block);
        log
    }

    fn add(&mut self, core: PartialIdentity) {
        let names_a_core = core[Word::Customer].is_some() || core[Word::Model].and(core[Word::Revision]).is_some();
        if names_a_core && !self.cores.contains(&core) && self.cores.len() < MOST_CORES {
            self.cores.push(core);
        }
    }

    /// Whether it says nothing about any core.
    pub fn is_empty(&self) -> bool {
        self.cores.is_empty() && self.capabilities.is_empty()
    }
}

/// The identity words on a line. `in_block` says that a core's model was stated just before.
fn identity_words(line: &str, pairs: &[(Key, &str)], is_json: bool, mut in_block: bool) -> Vec<(Word, u32)> {
    // galcore's mismatch warning quotes the table's revision beside the device's.
    if pairs.is_empty() || line.contains("chiprevision mismatch") {
        return Vec::new();
    }
    let has_cid = pairs.iter().any(|(key, _)| *key == Key::Cid);
    let pid = match ["productname", "ver1"].iter().any(|sign| line.contains(sign)) {
        _ if line.contains("queryfeaturedb") => Some(Word::Product),
        is_from_driver => (is_from_driver && !has_cid).then_some(Word::Customer),
    };
    let read = |&(key, value): &(Key, &str)| {
        // Memory cards and sockets have a `cid` too, and print it without `0x`.
        let word = match key {
            Key::Distinct(word) => word,
            Key::Everyday(word) if in_block || word == Word::Model => word,
            Key::Cid if is_json || value.starts_with("0x") => Word::Customer,
            Key::Pid if value.starts_with("0x") => pid?,
            _ => return None,
        };
        let is_json_number = is_json && !line[..line.as_bytes().element_offset(&value.as_bytes()[0])?].ends_with('"');
        let value = if is_json_number { quantity(value)? } else { hex_word(value.trim_start_matches("gc")).ok()? };
        let is_plausible = key != Key::Everyday(Word::Model) || is_model(value);
        in_block |= word == Word::Model && is_plausible;
        is_plausible.then_some((word, value))
    };
    pairs.iter().filter_map(read).collect()
}

/// `dmesg --color` and captured terminals put escape sequences right against the words.
fn without_colours(line: &str) -> String {
    let mut pieces = line.split("\x1b[");
    let after_sequence = |piece| str::split_once(piece, char::is_alphabetic).map_or("", |(_, rest)| rest);
    pieces.next().into_iter().chain(pieces.map(after_sequence)).collect()
}

/// Each known name on a line, with the word after it. A name may be spelled as up to three words.
fn pairs(line: &str) -> Vec<(Key, &str)> {
    let words: Vec<_> = line.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let mut name = String::new();
    let pair = |at: usize| {
        let key = (1..=at.min(3)).rev().find_map(|length| {
            name.clear();
            name.extend(words[at - length..at].iter().copied());
            Key::called(&name)
        });
        Some((key?, words[at]))
    };
    let could_be_value = |at: &usize| hex_digits(words[*at]) || quantity(words[*at]).is_some();
    (1..words.len()).filter(could_be_value).filter_map(pair).collect()
}

fn hex_digits(word: &str) -> bool {
    word.trim_start_matches("0x").trim_start_matches("gc").bytes().all(|digit| digit.is_ascii_hexdigit())
}

fn is_model(value: u32) -> bool {
    (0x200..=0x9fff).contains(&(value & 0xffff)) && value >> 16 & 0xff == 0
}

/// A count in decimal, or a truth value as 0 or 1.
fn quantity(word: &str) -> Option<u32> {
    match word {
        "true" | "yes" | "on" => Some(1),
        "false" | "no" | "off" => Some(0),
        _ if word.starts_with("0x") => hex_word(word).ok(),
        _ => word.parse().ok(),
    }
}

#[cfg(test)]
mod tests {
    use npuscope_fixtures::Random;

    use super::*;

    const DEBUGFS: &str = "ff100000.npu Status:\n\tidentity\n\t model: 0x8000\n\t revision: 0x7120\n\
                           \t product_id: 0x45080009\n\t customer_id: 0x88\n\t eco_id: 0x0\n\tfeatures\n";

    fn cores(text: &str) -> Vec<String> {
        Log::read(text).cores.iter().map(PartialIdentity::to_string).collect()
    }

    #[test]
    fn every_known_form_is_read() {
        let whole = "model 0x8000, revision 0x7120, product 0x45080009, eco 0x0, customer 0x88";
        for (text, expected) in [
            ("[  7.1] etnaviv-gpu ff100000.npu: model: GC8000, revision: 7120", "model 0x8000, revision 0x7120"),
            (DEBUGFS, whole),
            ("\x1b[33metnaviv-gpu: \x1b[0mmodel: GC8000, revision: 7120", "model 0x8000, revision 0x7120"),
            (
                "gpu      : 0\r\nmodel    : 8000\r\nrevision : 7120\r\nproduct  : 45080009\r\neco      :    0\r\n",
                "model 0x8000, revision 0x7120, product 0x45080009, eco 0x0",
            ),
            (
                "not found,chipModel=0x8000, chipRevision=0x7120, productID=0x45080009, ecoID=0x0, customerID=0x88",
                whole,
            ),
            (
                "ERROR: QueryFeatureDB(chip=0x00008000, rev=0x00007120, pid=0x45080009, ecoID=0x0, cid=0x88) failed",
                whole,
            ),
            (r#"{"model": 32768, "revision": "0x7120", "product": "0x45080009", "customer": 136, "eco": 0}"#, whole),
            ("cid=0x1000003b, device_count=1", "customer 0x1000003b"),
            (
                "ver1=0x9000, ver2=0x9202, cid=0x1000003b, date=0x20230518",
                "model 0x9000, revision 0x9202, customer 0x1000003b",
            ),
            (
                "pid=0x1000003b, date=0x20230518, ver1=0x9000, ver2=0x9202",
                "model 0x9000, revision 0x9202, customer 0x1000003b",
            ),
            ("#productname=VSI SIMULATOR, pid=0x1000000e", "customer 0x1000000e"),
        ] {
            assert_eq!(cores(text), [expected], "{text}");
        }
    }

    #[test]
    fn everyday_lines_name_no_core() {
        let noise =
            "Machine model: A311D\nCPU revision : 4\nusb 1-1: Product: 8000\nnpu: open, pid=0x88\nmmc0: cid=1234";
        assert!(Log::read(noise).is_empty());
        assert_eq!(cores(&format!("{noise}\n{DEBUGFS}")), cores(DEBUGFS));
    }

    #[test]
    fn cores_are_kept_apart() {
        assert_eq!(cores(&[DEBUGFS, &DEBUGFS.replace("0x8000", "0x520"), DEBUGFS].concat()).len(), 2);
    }

    #[test]
    fn a_capability_record_is_read_as_a_table_or_as_fields() {
        let table = "EVIS1\tfalse\nEVIS2\ttrue\nsubgroup size\t4\nVA40\tfalse\nstream processor\tfalse\n\
                     eco ID\t0x04000000\ncustomer/target\t0x1000000e";
        let fields = "ecoID=0x4000000 customerID=0x1000000e evis1=0 evis2=1 subGroupSize=4 supportVA40=0 \
                      supportStreamProcessor=0";
        assert_eq!(Log::read(table), Log::read(fields));
        assert_eq!(Vec::from_iter(Log::read(table).capabilities.into_values()), [0, 1, 4, 0, 0]);
        assert_eq!(cores(table), ["eco 0x4000000, customer 0x1000000e"]);
    }

    #[test]
    fn damaged_logs_never_panic() {
        let mut random = Random(5);
        let read = |_: &usize| !Log::read(&String::from_utf8_lossy(&random.mutate(DEBUGFS.as_bytes()))).is_empty();
        assert!((0..1000).filter(read).count() > 500);
    }
}
