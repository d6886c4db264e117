//! Where the code of a file is.

use object::Endianness;

use super::{
    Dialect, Item, LengthRule,
    property::{self, Span},
    walk::Walk,
};
use crate::elf::{Elf, abi};

/// A section, segment or flat image that holds code.
#[derive(Clone, Debug)]
pub struct Region<'a> {
    /// The section's name; empty for a segment or a flat image.
    pub name: &'a str,
    /// The section's index, if it is one.
    pub section: Option<usize>,
    /// The address of its first byte.
    pub address: u32,
    /// Where it starts in the file.
    pub offset: usize,
    /// Its content.
    pub bytes: &'a [u8],
    pub(super) spans: Vec<Span>,
}

/// All the code of one file.
#[derive(Clone, Debug)]
pub struct Code<'a> {
    /// Its regions, in the order of the file's headers.
    pub regions: Vec<Region<'a>>,
    /// The family of its core: NX, unless the file says otherwise.
    pub dialect: Dialect,
}

impl<'a> Code<'a> {
    /// The code of an image without headers that loads at `address`.
    pub fn flat(bytes: &'a [u8], address: u32) -> Self {
        let region = Region { name: "", section: None, address, offset: 0, bytes, spans: Vec::new() };
        Self { regions: vec![region], dialect: Dialect::Nx }
    }

    /// The executable sections of `elf` or, without any, its executable segments.
    ///
    /// `None` unless it is a 32-bit little-endian Xtensa file.
    pub fn of_elf(elf: &Elf<'a>) -> Option<Self> {
        if elf.machine != abi::EM_XTENSA || elf.endian != Endianness::Little || elf.is_64 {
            return None;
        }
        let sections: Vec<_> =
            elf.sections.iter().filter(|section| section.is_executable() && !section.data.is_empty()).collect();
        let mut spans = property::spans(elf, &sections);
        let region = |name, section, address: u64, offset: u64, bytes, spans| Region {
            name,
            section,
            address: address as u32,
            offset: offset as usize,
            bytes,
            spans,
        };
        let mut regions: Vec<_> = (sections.iter())
            .map(|section| {
                let spans = spans.remove(&section.index).unwrap_or_default();
                region(section.name, Some(section.index), section.address, section.offset, section.data, spans)
            })
            .collect();
        if regions.is_empty() {
            regions.extend(elf.loads().filter(|segment| segment.is_executable()).filter_map(|segment| {
                let bytes = elf.segment_data(segment).filter(|bytes| !bytes.is_empty())?;
                Some(region("", None, segment.address, segment.offset, bytes, Vec::new()))
            }));
        }
        // Honest regions do not overlap. Without this limit, headers could name the same bytes thousands of times.
        let mut total = 0;
        regions.retain(|region| {
            total += region.bytes.len();
            total <= elf.bytes.len()
        });
        Some(Self { regions, dialect: dialect(elf) })
    }

    /// Every byte of `region`, in order, as instructions, bundles, padding and data.
    ///
    /// Bytes that no `.xt.prop` record describes are swept from their start.
    pub fn items<'r>(&self, region: &'r Region<'a>, rule: LengthRule) -> impl Iterator<Item = Item<'a>> + use<'a, 'r> {
        Walk::new(region, rule, self.dialect)
    }
}

/// The `KEY=value` lines in which the toolchain describes the core, such as `CORE_NAME`, without their quotes.
pub fn core_description<'a>(elf: &Elf<'a>) -> Vec<(&'a str, &'a str)> {
    let note = elf.notes().into_iter().find(|note| note.owner == "Xtensa_Info");
    let text = note.and_then(|note| str::from_utf8(note.payload).ok()).unwrap_or_default();
    text.lines().filter_map(|line| line.split_once('=')).map(|(key, value)| (key, value.trim_matches('"'))).collect()
}

/// Only Cadence's tools name the hardware version, and stripping removes it.
fn dialect(elf: &Elf) -> Dialect {
    let description = core_description(elf);
    let is_lx = description.iter().any(|(key, value)| *key == "HW_VERSION" && !value.starts_with("NX"));
    if is_lx { Dialect::Lx } else { Dialect::Nx }
}
