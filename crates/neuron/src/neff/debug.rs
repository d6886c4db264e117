//! Where an instruction came from, by the compiler's debug members.
//!
//! Each member is a protobuf list of records for one level of the compiler, and names the member for the level
//! above it: slots, backend instructions, tensor operations, HLO. Damage here never stops anything: what cannot be
//! read is absent.

use std::collections::HashMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::Neff;
use crate::Engine;

/// The compiler's name for an instruction, and its place in the user's source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Origin {
    /// The backend's name for it.
    pub name: String,
    /// The HLO instruction or kernel that it is part of.
    pub operation: Option<String>,
    /// `file:line`.
    pub line: Option<String>,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.operation.iter().try_for_each(|operation| write!(f, " of {operation}"))?;
        self.line.iter().try_for_each(|line| write!(f, " at {line}"))
    }
}

/// The debug information of one subgraph. It is empty unless the NEFF was read with [`Keep::All`](super::Keep).
pub struct SourceMap<'a> {
    /// For each engine, its slots and its backend instructions.
    engines: [(Level<'a>, Level<'a>); 5],
    tensor_operations: Level<'a>,
    hlo: Level<'a>,
}

#[derive(Default)]
struct Level<'a> {
    records: Vec<&'a [u8]>,
    by_id: HashMap<u64, &'a [u8]>,
    files: Vec<&'a [u8]>,
    kernels: Vec<&'a [u8]>,
}

// The fields of a member.
const RECORD: u64 = 3;
const FILE: u64 = 5;
const KERNEL: u64 = 7;
// The fields of a record.
const ID: u64 = 1;
const NAME: u64 = 2;
const PARENTS: u64 = 3;
const ATTRIBUTE: u64 = 7;

impl<'a> SourceMap<'a> {
    /// Indexes the debug members of the subgraph at `index`.
    pub fn new(neff: &'a Neff, index: usize) -> Self {
        let read = |member: Option<&String>| {
            Level::read(member.and_then(|name| neff.archive.get(name)).map_or(&[], |data| data))
        };
        // The cores of one logical core share the levels above the backend.
        let shared = |level: &str| {
            let names = [index, 0].map(|index| format!("debug_info/debug_info_{level}.dbg_sg{index:06}"));
            read(names.iter().find(|name| neff.archive.get(name).is_some()))
        };
        let streams = neff.subgraphs[index].streams.each_ref();
        let engines = streams.map(|stream| (read(stream.slot_debug.first()), read(stream.backend_debug.first())));
        Self { engines, tensor_operations: shared("penguin"), hlo: shared("hlo") }
    }

    /// Where a slot came from. Slots that only synchronise have no origin.
    pub fn origin(&self, engine: Engine, slot: usize) -> Option<Origin> {
        let (slots, backend) = &self.engines[engine as usize];
        let instruction = backend.parent_of(slots.records.get(slot)?)?;
        let tensor_operation = self.tensor_operations.parent_of(instruction);
        let hlo = tensor_operation.and_then(|record| self.hlo.parent_of(record));
        let levels = [(backend, Some(instruction)), (&self.tensor_operations, tensor_operation)];
        let levels = || levels.iter().filter_map(|&(level, record)| Some((level, record?)));

        let kernel = levels().find_map(|(level, record)| listed(&level.kernels, attribute(record, "kernel_name")?));
        let hlo_name = || Some(text(field(hlo?, NAME)?).split(" = ").next()?.to_owned());
        let kernel_line = levels().find_map(|(level, record)| {
            Some(format!(
                "{}:{}",
                listed(&level.files, attribute(record, "kernel_file")?)?,
                attribute(record, "kernel_line")?
            ))
        });
        let hlo_line = || Some(format!("{}:{}", attribute(hlo?, "source_file")?, attribute(hlo?, "source_line")?));
        Some(Origin {
            name: text(field(instruction, NAME)?),
            operation: kernel.or_else(hlo_name),
            line: kernel_line.or_else(hlo_line),
        })
    }
}

impl<'a> Level<'a> {
    fn read(member: &'a [u8]) -> Self {
        let mut level = Self::default();
        for (number, value) in fields(member) {
            match number {
                RECORD => {
                    level.records.push(value);
                    level.by_id.extend(first_number(value, ID).map(|id| (id, value)));
                }
                FILE => level.files.push(value),
                KERNEL => level.kernels.push(value),
                _ => {}
            }
        }
        level
    }

    /// The record of this level that `record`, of the level below, came from.
    fn parent_of(&self, record: &[u8]) -> Option<&'a [u8]> {
        self.by_id.get(&first_number(record, PARENTS)?).copied()
    }
}

fn text(bytes: &[u8]) -> String {
    npuscope_ledger::text::name_from_bytes(bytes)
}

fn listed(list: &[&[u8]], index: String) -> Option<String> {
    Some(text(list.get(index.parse::<usize>().ok()?)?))
}

fn attribute(record: &[u8], key: &str) -> Option<String> {
    let mut entries = fields(record).filter(|(number, _)| *number == ATTRIBUTE).map(|(_, entry)| entry);
    let entry = entries.find(|entry| field(entry, 1) == Some(key.as_bytes()))?;
    field(entry, 2).filter(|value| !value.is_empty()).map(text)
}

fn field(message: &[u8], wanted: u64) -> Option<&[u8]> {
    fields(message).find(|(number, _)| *number == wanted).map(|(_, value)| value)
}

/// The value of an integer field, or the first of a packed list.
fn first_number(message: &[u8], wanted: u64) -> Option<u64> {
    varint(&mut field(message, wanted)?)
}

/// The number and encoded value of each field of a protobuf message, as far as it is well formed.
fn fields(mut message: &[u8]) -> impl Iterator<Item = (u64, &[u8])> {
    std::iter::from_fn(move || {
        let key = varint(&mut message)?;
        let length = match key & 7 {
            0 => message.iter().position(|byte| byte & 0x80 == 0)? + 1,
            1 => 8,
            2 => usize::try_from(varint(&mut message)?).ok()?,
            5 => 4,
            _ => return None,
        };
        Some((key >> 3, message.split_off(..length)?))
    })
}

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let length = bytes.iter().take(10).position(|byte| byte & 0x80 == 0)? + 1;
    Some(bytes.split_off(..length)?.iter().rev().fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Generation;
    use crate::neff::{Keep, NeffWriter};

    fn nested(number: u8, parts: &[&[u8]]) -> Vec<u8> {
        let body = parts.concat();
        [&[number << 3 | 2, body.len() as u8], &body[..]].concat()
    }

    #[test]
    fn a_slot_leads_to_its_source_line() {
        let entry =
            |key: &str, value: &str| nested(7, &[&nested(1, &[key.as_bytes()]), &nested(2, &[value.as_bytes()])]);
        let slots = [nested(3, &[]), nested(3, &[&nested(3, &[&[0xac, 2]])])].concat();
        let record = nested(
            3,
            &[&[8, 0xac, 2], &nested(2, &[b"inst.7"]), &entry("kernel_file", "0"), &entry("kernel_line", "86")],
        );
        let backend = [record, nested(5, &[b"kernel.py"])].concat();
        let origins = |backend: &[u8]| {
            let mut writer = NeffWriter::new("debug", Generation::Cayman);
            writer.subgraph();
            let mut neff =
                Neff::parse_keeping(&writer.member("a", &slots).member("b", backend).finish(), Keep::All).unwrap();
            let stream = &mut neff.subgraphs[0].streams[Engine::Dve as usize];
            (stream.slot_debug, stream.backend_debug) = (vec!["a".into()], vec!["b".into()]);
            [0, 1, 2].map(|slot| SourceMap::new(&neff, 0).origin(Engine::Dve, slot).map(|origin| origin.to_string()))
        };
        assert_eq!(origins(&backend), [None, Some("inst.7 at kernel.py:86".into()), None]);
        for length in 0..backend.len() {
            assert!(origins(&backend[..length])[1].as_ref().is_none_or(|origin| origin == "inst.7"));
        }
    }
}
