//! `.xt.prop` tables, in which the assembler says which bytes are instructions.

use std::{collections::HashMap, ops::Range};

use zerocopy::{FromBytes, Immutable, KnownLayout, little_endian::U32};

use crate::elf::{Elf, Section, abi};

const INSTRUCTIONS: u32 = 2;

#[derive(FromBytes, Immutable, KnownLayout)]
#[repr(C)]
struct Record {
    address: U32,
    size: U32,
    flags: U32,
}

/// A stretch of a section that a record describes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Span {
    pub range: Range<usize>,
    /// Otherwise literals, data or padding.
    pub is_code: bool,
}

/// The spans of each of `sections`, by section index: in order, within the section and without overlap.
pub(super) fn spans(elf: &Elf, sections: &[&Section]) -> HashMap<usize, Vec<Span>> {
    let mut by_address = sections.to_vec();
    by_address.sort_by_key(|section| section.address);
    let linked_place = |address: u64| {
        let section = by_address[..by_address.partition_point(|section| section.address <= address)].last()?;
        Some((section.index, address - section.address))
    };
    let relocation_tables: HashMap<_, _> = elf
        .sections
        .iter()
        .filter(|table| table.kind == abi::SHT_RELA)
        .map(|table| (table.info as usize, table))
        .collect();
    let symbols = if elf.file_type == abi::ET_REL { elf.symbols() } else { Vec::new() };

    let mut found = HashMap::<usize, Vec<Span>>::new();
    // Honest tables do not overlap, so together they are no longer than the file.
    let mut allowance = elf.bytes.len();
    for table in elf.sections.iter().filter(|section| section.name.starts_with(".xt.prop")) {
        let relocations = relocation_tables.get(&table.index);
        let cost = table.data.len() + relocations.map_or(0, |relocations| relocations.data.len());
        let Some(left) = allowance.checked_sub(cost) else { break };
        allowance = left;
        let relocations = relocations.map(|relocations| elf.relocations_in(relocations)).unwrap_or_default();
        let relocations: HashMap<_, _> = relocations.iter().map(|entry| (entry.offset, entry)).collect();
        let relocated_place = |index: usize, stored: u64| {
            let entry = relocations.get(&((index * size_of::<Record>()) as u64))?;
            let symbol = symbols.get(entry.symbol as usize)?;
            Some((usize::from(symbol.section), (symbol.value + stored).checked_add_signed(entry.addend?)?))
        };

        let records = <[Record]>::ref_from_prefix(table.data).map_or(&[][..], |(records, _)| records);
        for (index, record) in records.iter().enumerate().filter(|(_, record)| record.size != 0) {
            let stored = u64::from(record.address.get());
            let place =
                if elf.file_type == abi::ET_REL { relocated_place(index, stored) } else { linked_place(stored) };
            let Some((section, start)) = place else { continue };
            let end = start + u64::from(record.size.get());
            if elf.sections.get(section).is_some_and(|section| end <= section.data.len() as u64) {
                let is_code = record.flags.get() & INSTRUCTIONS != 0;
                found.entry(section).or_default().push(Span { range: start as usize..end as usize, is_code });
            }
        }
    }
    for spans in found.values_mut() {
        spans.sort_by_key(|span| span.range.start);
        spans.dedup_by(|later, earlier| later.range.start < earlier.range.end);
    }
    found
}
