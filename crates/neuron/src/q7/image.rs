//! A linked Xtensa library, loose or packed.

use std::ops::Range;

use npuscope_binary::elf::{Elf, Segment, abi};
use npuscope_ledger::{Source, Subject};

use super::{Kind, Map, Slot};
use crate::Generation;

/// The symbol under which a `.packed.so` holds its library.
pub const PACKED_SYMBOL: &str = "lib_func";

/// A linked 32-bit little-endian Xtensa file.
#[derive(Clone, Debug)]
pub struct Image<'a> {
    /// The artifact that it is, or that it is packed in.
    pub subject: Subject<'a>,
    /// The linked file.
    pub elf: Elf<'a>,
    /// Where it starts in the artifact; not 0 for a packed library.
    pub offset: usize,
}

impl<'a> Image<'a> {
    /// The library that `subject` is or packs; `None` if it is neither.
    pub fn open(subject: Subject<'a>) -> Option<Self> {
        let outer = Elf::parse(subject.bytes).ok()?;
        let (elf, offset) = if outer.file_type == abi::ET_REL {
            // An assembler leaves the symbol's size at 0 unless it is told, so the library's own headers decide.
            let offset = outer.symbol_range(&outer.symbol(PACKED_SYMBOL)?)?.start;
            (Elf::parse(subject.bytes.get(offset..)?).ok()?, offset)
        } else {
            (outer, 0)
        };
        let is_linked = matches!(elf.file_type, abi::ET_EXEC | abi::ET_DYN);
        let is_little_endian = elf.bytes[5] == abi::ELFDATA2LSB.0;
        (is_linked && is_little_endian && elf.machine == abi::EM_XTENSA && !elf.is_64).then_some(Self {
            subject,
            elf,
            offset,
        })
    }

    /// Where the library lies in the artifact.
    pub fn range(&self) -> Range<usize> {
        self.offset..self.offset + self.elf.extent.min(self.elf.bytes.len() as u64) as usize
    }

    /// The library's bytes, as evidence.
    pub fn source(&self) -> Source {
        self.subject.source(self.range())
    }

    /// The loads that take memory. Cadence's linker also writes an empty one for each unused program header.
    pub fn loads(&self) -> impl Iterator<Item = &Segment> {
        self.elf.loads().filter(|segment| size(segment) > 0)
    }

    /// The loads that start in instruction RAM, where a custom op may keep nothing but its vectors.
    pub(super) fn vectors(&self) -> impl Iterator<Item = &Segment> {
        self.loads().filter(|segment| is_in_iram(segment))
    }

    /// All other loads.
    pub(super) fn body(&self) -> impl Iterator<Item = &Segment> {
        self.loads().filter(|segment| !is_in_iram(segment))
    }

    /// Where its code and data start: the lowest address among the custom-op slices, or else of any load.
    pub fn base(&self) -> Option<u64> {
        let starts = || self.body().map(|segment| segment.address);
        let in_slices = starts().filter(|start| Slot::Single.slice().offset_of(*start).is_some()).min();
        in_slices.or_else(|| starts().min()).or_else(|| self.loads().map(|segment| segment.address).min())
    }

    /// Whether it is linked among the custom-op slices.
    pub fn is_custom_op(&self) -> bool {
        self.base().is_some_and(|base| Slot::Single.slice().offset_of(base).is_some())
    }

    /// Whether it is linked in the firmware's bands.
    pub fn is_in_bands(&self) -> bool {
        let region = self.base().and_then(|base| Map::of(Generation::Sunda).local_at(base));
        region.is_some_and(|region| region.kind == Kind::LinkBand)
    }

    /// Whether it is meant for a loader that relocates it, as the firmware's does.
    pub fn is_kernel_library(&self) -> bool {
        let is_dynamic = self.elf.segments.iter().any(|segment| segment.kind == abi::PT_DYNAMIC);
        !self.is_custom_op() && (is_dynamic || self.is_in_bands())
    }

    /// Whether the entry point lies in bytes that the file stores as code.
    pub(super) fn entry_is_code(&self) -> bool {
        let holds = |start: u64, size: u64| self.elf.entry.checked_sub(start).is_some_and(|offset| offset < size);
        let mut code = self.elf.sections.iter().filter(|section| section.is_executable());
        self.loads().any(|segment| segment.is_executable() && holds(segment.address, segment.file_size))
            && (self.elf.sections.is_empty() || code.any(|section| holds(section.address, section.size)))
    }
}

/// The memory that a load takes. A loader copies all of its file bytes, even if the header claims less.
pub(super) fn size(segment: &Segment) -> u64 {
    segment.memory_size.max(segment.file_size)
}

/// The first address after a load. The fields have 32 bits, so this cannot overflow.
pub(super) fn end(segment: &Segment) -> u64 {
    segment.address + size(segment)
}

fn is_in_iram(segment: &Segment) -> bool {
    Map::of(Generation::Sunda).local_named("iram").is_some_and(|iram| iram.offset_of(segment.address).is_some())
}
