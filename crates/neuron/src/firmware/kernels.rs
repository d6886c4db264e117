//! Kernel libraries: the Xtensa ELF files whose tables tell the compute cores which function runs an opcode.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    ops::Range,
};

use npuscope_binary::{
    elf::{Elf, Section, abi},
    xtensa::{Code, Score},
};
use npuscope_ledger::Hex;
use serde::{Deserialize, Serialize};
use zerocopy::{FromBytes, Immutable, KnownLayout, little_endian::U32};

use super::{Globstruct, Strings};

/// The opcode whose kernel is chosen by a second byte, the spec.
pub const EXTENDED_OPCODE: u8 = 0xf0;
const NOTE_OWNER: &str = "Neuron";
const NOTE_OF_OPCODE: u32 = 1;
const NOTE_OF_NAME: u32 = 2;

#[derive(FromBytes, Immutable, KnownLayout)]
#[repr(C)]
struct Record {
    zero: [u8; 2],
    spec: u8,
    opcode: u8,
    address: U32,
}

/// What a kernel is looked up by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KernelKey {
    /// The instruction's opcode.
    pub opcode: u8,
    /// Zero, except under [`EXTENDED_OPCODE`].
    pub spec: u8,
}

impl fmt::Display for KernelKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#04x}", self.opcode)?;
        if self.opcode == EXTENDED_OPCODE || self.spec != 0 { write!(f, "/{}", self.spec) } else { Ok(()) }
    }
}

/// A row of a kernel table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kernel {
    /// The instruction's opcode.
    pub opcode: Hex,
    /// Zero, except under the extended opcode.
    pub spec: u8,
    /// The function's address.
    pub address: Hex,
    /// The function's symbol, where the library has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
}

impl Kernel {
    /// What it is looked up by.
    pub fn key(&self) -> KernelKey {
        KernelKey { opcode: self.opcode.0 as u8, spec: self.spec }
    }
}

/// A kernel that programs call by name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NamedKernel {
    /// Its name.
    pub name: String,
    /// Its address.
    pub address: Hex,
}

/// What a kernel library declares.
#[derive(Clone, Debug)]
pub struct KernelLibrary {
    /// The rows of `kernel_info_table`, then those of the `Neuron` notes. The first match wins.
    pub kernels: Vec<Kernel>,
    /// The kernels that notes declare by name.
    pub named_kernels: Vec<NamedKernel>,
    /// The part of the file that holds the table and the notes.
    pub declared_at: Range<usize>,
    /// Its entry point.
    pub entry: u32,
    /// Its GNU build ID, in hexadecimal.
    pub build_id: Option<String>,
    /// The sizes of the sections that are loaded, by name.
    pub sections: BTreeMap<String, u64>,
    /// The number of relocations of each type.
    pub relocations: BTreeMap<String, usize>,
    /// Its `.globstruct`, and where that starts in the file.
    pub globstruct: Option<(usize, Globstruct)>,
    /// Its text, and the function names that its `.xt.prop` sections keep.
    pub strings: Strings,
    /// How its code reads under the two length rules.
    pub score: Score,
}

impl KernelLibrary {
    /// Reads a library; `None` unless it is an Xtensa ELF file with a kernel table or `Neuron` notes.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        Self::of_elf(&Elf::parse(bytes).ok()?)
    }

    /// The same for a file that is parsed already.
    pub fn of_elf(elf: &Elf) -> Option<Self> {
        if elf.machine != abi::EM_XTENSA {
            return None;
        }
        let table = elf.section("kernel_info_table").or_else(|| elf.section(".kernel_info_table"));
        let all_notes = elf.notes();
        let notes = || all_notes.iter().filter(|note| note.owner == NOTE_OWNER);
        let table_range =
            table.map(|table| table.offset as usize..(table.offset as usize).saturating_add(table.data.len()));
        let ranges = table_range.into_iter().chain(notes().map(|note| note.range.clone()));
        let declared_at = ranges.reduce(|all, next| all.start.min(next.start)..all.end.max(next.end))?;

        let symbols = elf.symbols();
        let functions = symbols.iter().filter(|symbol| symbol.kind == abi::STT_FUNC && symbol.is_defined());
        let functions: HashMap<_, _> = functions.map(|symbol| (symbol.value, symbol.name)).collect();
        let rows = table
            .map(|table| table.data)
            .into_iter()
            .chain(notes().filter(|note| note.kind == NOTE_OF_OPCODE).map(|note| note.payload));
        let kernel = |record: &Record| Kernel {
            opcode: record.opcode.into(),
            spec: record.spec,
            address: record.address.get().into(),
            function: functions.get(&record.address.get().into()).map(|name| (*name).to_owned()),
        };
        let records = rows.flat_map(|rows| <[Record]>::ref_from_prefix(rows).map_or(&[][..], |(records, _)| records));
        let globstruct = |section: &Section| Some((section.offset as usize, Globstruct::parse(section.data)?));

        Some(Self {
            // The firmware compares all four key bytes, so any other record can never match.
            kernels: records.filter(|record| record.zero == [0, 0] && record.opcode != 0).map(kernel).collect(),
            named_kernels: notes()
                .filter(|note| note.kind == NOTE_OF_NAME)
                .filter_map(|note| named_kernel(note.payload))
                .collect(),
            declared_at,
            entry: elf.entry as u32,
            build_id: all_notes
                .iter()
                .find(|note| note.owner == "GNU" && note.kind == 3)
                .map(|note| hex::encode(note.payload)),
            sections: elf
                .sections
                .iter()
                .filter(|section| section.is_allocated())
                .map(|section| (section.name.to_owned(), section.size))
                .collect(),
            relocations: relocation_counts(elf),
            globstruct: elf.section(".globstruct").and_then(globstruct),
            strings: strings(elf),
            score: Code::of_elf(elf)?.score(),
        })
    }
}

fn named_kernel(payload: &[u8]) -> Option<NamedKernel> {
    let (address, name) = payload.split_first_chunk()?;
    let name = npuscope_ledger::text::name_from_bytes(name.split(|byte| *byte == 0).next()?);
    Some(NamedKernel { name, address: u32::from_le_bytes(*address).into() })
}

/// The sections for which `wanted` holds. Honest ones do not overlap, so any beyond the file's size are left out.
fn sections<'e, 'a>(elf: &'e Elf<'a>, wanted: impl Fn(&Section) -> bool) -> impl Iterator<Item = &'e Section<'a>> {
    elf.sections.iter().filter(move |section| wanted(section)).scan(elf.bytes.len(), |left, section| {
        *left = left.checked_sub(section.data.len())?;
        Some(section)
    })
}

fn strings(elf: &Elf) -> Strings {
    let mut strings = Strings::default();
    sections(elf, |section| section.is_allocated() && !section.is_executable())
        .for_each(|section| strings.add_all(section.data));
    elf.sections
        .iter()
        .filter_map(|section| section.name.strip_prefix(".xt.prop."))
        .for_each(|name| strings.add_names(name));
    strings
}

fn relocation_counts(elf: &Elf) -> BTreeMap<String, usize> {
    let mut relocations = elf.dynamic_relocations();
    if relocations.is_empty() {
        relocations = sections(elf, |section| section.kind == abi::SHT_RELA)
            .flat_map(|table| elf.relocations_in(table))
            .collect();
    }
    let mut counts = BTreeMap::<u32, usize>::new();
    for relocation in relocations {
        *counts.entry(relocation.kind).or_default() += 1;
    }
    let name = |kind: u32| match kind {
        0 => "R_XTENSA_NONE".to_owned(),
        1 => "R_XTENSA_32".to_owned(),
        5 => "R_XTENSA_RELATIVE".to_owned(),
        20..=34 => format!("R_XTENSA_SLOT{}_OP", kind - 20),
        35..=49 => format!("R_XTENSA_SLOT{}_ALT", kind - 35),
        _ => format!("type {kind}"),
    };
    counts.into_iter().map(|(kind, count)| (name(kind), count)).collect()
}
