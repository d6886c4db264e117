//! The host's prelinker, which moves a kernel library from its link addresses into a core's RAM.

use std::ops::Range;

use npuscope_binary::{
    elf::{Relocation, Segment, abi},
    xtensa::LengthRule,
};
use zerocopy::{Immutable, IntoBytes, little_endian::U32};

use super::{Image, Map, image::size};

/// The largest staged image, header included.
pub const LARGEST_IMAGE: usize = 0x1_0000;

/// What the prelinker's buffers start out with.
const FILL: u8 = 0xa5;
/// With a third load, this many bytes before the data count as data.
const DATA_BIAS: u32 = 0x400;

const R_XTENSA_NONE: u32 = 0;
const R_XTENSA_RELATIVE: u32 = 5;
const R_XTENSA_SLOT0_OP: u32 = 20;
const R_XTENSA_SLOT0_ALT: u32 = 35;
const R_XTENSA_SLOT14_ALT: u32 = 49;
const CONST16: u8 = 4;

/// Why a library cannot be prelinked. The numbers are those that the vendor's prelinker returns.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PrelinkError {
    /// The file is cut off, or its tables are.
    #[error("{0}")]
    Damaged(String),
    /// The program headers are not the expected ones.
    #[error("program header {index} must be {expected} (prelinker error 7)")]
    Layout {
        /// Its position.
        index: usize,
        /// What must stand there.
        expected: &'static str,
    },
    /// A segment does not fit.
    #[error("its {segment} needs {needed} bytes, and the region has {available} (prelinker error 13)")]
    Region {
        /// `code` or `data`.
        segment: &'static str,
        /// The bytes from the region's start to the segment's end.
        needed: u64,
        /// The size of the region.
        available: u64,
    },
    /// A relocation cannot be applied.
    #[error("the relocation of type {kind} at {address:#x} {problem}")]
    Relocation {
        /// Its place.
        address: u64,
        /// Its type.
        kind: u32,
        /// What is wrong.
        problem: &'static str,
    },
    /// The staged image is too large.
    #[error("the staged image has {0} bytes, and at most {LARGEST_IMAGE} are allowed (prelinker error 7)")]
    TooLarge(usize),
}

/// Where code and data are loaded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Regions {
    /// In instruction RAM.
    pub code: Range<u64>,
    /// In data RAM.
    pub data: Range<u64>,
}

impl Regions {
    /// The regions of a generation.
    pub fn of(map: &Map) -> Self {
        let range = |name| map.local_named(name).map_or(0..0, |region| region.start.0..region.end());
        Self { code: range("kernel_code"), data: range("kernel_data") }
    }
}

/// The start of a staged image.
#[derive(Clone, Copy, Debug, IntoBytes, Immutable)]
#[repr(C)]
struct Header {
    magic: [u8; 4],
    code_offset: U32,
    code_length: U32,
    data_offset: U32,
    data_length: U32,
    init: U32,
    fini: U32,
    start: U32,
}

/// A segment at its place in a region.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placed {
    /// Its link address.
    pub linked: u32,
    /// Its address in the core.
    pub address: u32,
    /// Its content, `.bss` included.
    pub bytes: Vec<u8>,
}

/// A library that has been placed and relocated.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Prelinked {
    /// The code.
    pub code: Placed,
    /// The data.
    pub data: Placed,
    /// The addresses of `DT_INIT`, `DT_FINI` and the entry point in the core; 0 where there is none.
    pub entries: [u32; 3],
    /// The number of relocations that were applied.
    pub applied: usize,
    /// The link addresses of the relocations inside bundles. They are not applied, since their layout is unpublished.
    pub in_bundles: Vec<u64>,
    bias: u32,
}

impl Prelinked {
    /// Places and relocates `image`, and fails where the vendor's prelinker would.
    pub fn new(image: &Image, regions: &Regions) -> Result<Self, PrelinkError> {
        let elf = &image.elf;
        if let Some(damage) = &elf.damage {
            return Err(PrelinkError::Damaged(damage.to_string()));
        }
        let (code, data, has_third) = segments(&elf.segments)?;
        let alignments = elf.sections.iter().filter(|section| section.size > 0).map(|section| section.alignment);
        let alignment = alignments.max().unwrap_or(1).max(1);
        let place = |name, segment: &Segment, region: &Range<u64>| {
            let address = region.start.next_multiple_of(alignment) + segment.physical_address % alignment;
            let (needed, available) = (address + size(segment) - region.start, region.end - region.start);
            if needed > available {
                return Err(PrelinkError::Region { segment: name, needed, available });
            }
            let mut bytes = elf.segment_data(segment).unwrap_or_default().to_vec();
            bytes.resize(size(segment) as usize, 0);
            Ok(Placed { linked: segment.address as u32, address: address as u32, bytes })
        };
        let mut linked = Self {
            code: place("code", code, &regions.code)?,
            data: place("data", data, &regions.data)?,
            entries: [0; 3],
            applied: 0,
            in_bundles: Vec::new(),
            bias: if has_third { DATA_BIAS } else { 0 },
        };
        let entries = [elf.dynamic_value(abi::DT_INIT), elf.dynamic_value(abi::DT_FINI), Some(elf.entry)];
        linked.entries = entries.map(|entry| entry.map_or(0, |address| linked.rebase(address as u32)));

        let table = elf.dynamic_value(abi::DT_RELA).zip(elf.dynamic_value(abi::DT_RELASZ));
        if let Some((address, size)) = table.filter(|(address, size)| *size > 0 && elf.read(*address, *size).is_none())
        {
            return Err(PrelinkError::Damaged(format!(
                "its {size} bytes of relocations at {address:#x} are not in the file"
            )));
        }
        for relocation in elf.dynamic_relocations() {
            let Relocation { offset: address, kind, .. } = relocation;
            linked.apply(relocation).map_err(|problem| PrelinkError::Relocation { address, kind, problem })?;
        }
        match linked.size() {
            ..=LARGEST_IMAGE => Ok(linked),
            size => Err(PrelinkError::TooLarge(size)),
        }
    }

    /// The size of the staged image.
    pub fn size(&self) -> usize {
        self.data_offset() + self.data.bytes.len().next_multiple_of(4)
    }

    /// The staged image: header, code and data. `None` if a relocation lies inside a bundle.
    pub fn staged(&self) -> Option<Vec<u8>> {
        let length = |placed: &Placed| U32::new(placed.bytes.len().next_multiple_of(4) as u32);
        let [init, fini, start] = self.entries.map(U32::new);
        let header = Header {
            magic: *b"UCPL",
            code_offset: U32::new(size_of::<Header>() as u32),
            code_length: length(&self.code),
            data_offset: U32::new(self.data_offset() as u32),
            data_length: length(&self.data),
            init,
            fini,
            start,
        };
        let mut image = [header.as_bytes(), &self.code.bytes].concat();
        image.resize(self.data_offset(), FILL);
        image.extend(&self.data.bytes);
        image.resize(self.size(), FILL);
        self.in_bundles.is_empty().then_some(image)
    }

    fn data_offset(&self) -> usize {
        size_of::<Header>() + self.code.bytes.len().next_multiple_of(32)
    }

    fn rebase(&self, address: u32) -> u32 {
        let segment = if address.wrapping_add(self.bias) >= self.data.linked { &self.data } else { &self.code };
        address.wrapping_sub(segment.linked).wrapping_add(segment.address)
    }

    /// The bytes from a link address to the end of its segment.
    fn at(&mut self, address: u64) -> Option<&mut [u8]> {
        let segment = if address >= self.data.linked.into() { &mut self.data } else { &mut self.code };
        segment.bytes.get_mut(address.checked_sub(segment.linked.into())? as usize..)
    }

    fn apply(&mut self, Relocation { offset, kind, symbol, addend }: Relocation) -> Result<(), &'static str> {
        const OUTSIDE: &str = "lies outside the code and the data";
        let addend = addend.ok_or("has no addend; the prelinker reads DT_RELA only")? as u32;
        match kind {
            _ if symbol != 0 => return Err("needs a symbol from another file (prelinker error 5)"),
            R_XTENSA_NONE => return Ok(()),
            R_XTENSA_RELATIVE => {
                let word = *self.at(offset).and_then(|place| place.first_chunk()).ok_or(OUTSIDE)?;
                let moved = self.rebase(u32::from_le_bytes(word).wrapping_add(addend));
                *self.at(offset).and_then(|place| place.first_chunk_mut()).ok_or(OUTSIDE)? = moved.to_le_bytes();
            }
            R_XTENSA_SLOT0_OP..=R_XTENSA_SLOT14_ALT => {
                let half = (self.rebase(addend) >> if kind >= R_XTENSA_SLOT0_ALT { 16 } else { 0 }) as u16;
                let place = self.at(offset).filter(|place| place.len() >= 3).ok_or(OUTSIDE)?;
                match LengthRule::B.length(place) {
                    Some(length) if length > place.len() => return Err(OUTSIDE),
                    Some(8 | 16) => {
                        self.in_bundles.push(offset);
                        return Ok(());
                    }
                    Some(3) if place[0] & 0xf == CONST16 && matches!(kind, R_XTENSA_SLOT0_OP | R_XTENSA_SLOT0_ALT) => {
                        place[1..3].copy_from_slice(&half.to_le_bytes());
                    }
                    Some(..=3) => return Err("is not on a const16"),
                    _ => {
                        return Err("is in a bundle of a length that the prelinker does not know (prelinker error 12)");
                    }
                }
            }
            _ => return Err("is of a type that the prelinker does not know (prelinker error 8)"),
        }
        self.applied += 1;
        Ok(())
    }
}

/// The code and data loads, and whether a third follows them.
fn segments(headers: &[Segment]) -> Result<(&Segment, &Segment, bool), PrelinkError> {
    let (read, write, execute) = (abi::PF_R.0, abi::PF_W.0, abi::PF_X.0);
    let expect = |index: usize, kind, mask: u32, flags: u32, expected| {
        let fits = |segment: &&Segment| segment.kind == kind && segment.flags.0 & mask == flags;
        headers.get(index).filter(fits).ok_or(PrelinkError::Layout { index, expected })
    };
    let code = expect(0, abi::PT_LOAD, read | write | execute, read | execute, "the code: a load with the flags R-X")?;
    let data = expect(1, abi::PT_LOAD, read | write, read | write, "the data: a readable and writable load")?;
    let has_third = headers.get(2).is_some_and(|segment| segment.kind == abi::PT_LOAD);
    if has_third {
        expect(2, abi::PT_LOAD, read | write, write, "PT_DYNAMIC, or a load that is writable and not readable")?;
    }
    expect(
        2 + usize::from(has_third),
        abi::PT_DYNAMIC,
        read | write,
        read | write,
        "a readable and writable PT_DYNAMIC",
    )?;
    Ok((code, data, has_third))
}

#[cfg(test)]
mod tests {
    use npuscope_fixtures::{Random, q7::Library};
    use npuscope_ledger::{ArtifactId, Subject};

    use super::*;
    use crate::Generation;

    const CONST16_PAIR: [u8; 8] = [0x24, 0, 0, 0x24, 0, 0, 0x1d, 0xf0];

    fn prelink_in(regions: &Regions, bytes: &[u8]) -> Option<Result<Prelinked, PrelinkError>> {
        Some(Prelinked::new(&Image::open(Subject { id: ArtifactId(0), bytes })?, regions))
    }

    fn prelink(library: &Library) -> Result<Prelinked, PrelinkError> {
        prelink_in(&Regions::of(Map::of(Generation::Cayman)), &library.build()).unwrap()
    }

    fn words(bytes: &[u8]) -> Vec<u32> {
        bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect()
    }

    #[test]
    fn a_library_of_caymans_sizes_gets_the_published_header() {
        let mut library = Library::kernel(vec![1; 0x6f14], vec![2; 0x450], &[]);
        library.loads[0].bytes.resize(0x6f1e, 1);
        (library.entry, library.loads[1].bss) = (0x100_5610, 0x3c);
        let image = prelink(&library).unwrap().staged().unwrap();
        assert_eq!(&image[..4], b"UCPL");
        assert_eq!(words(&image[4..32]), [0x20, 0x6f20, 0x6f40, 0x48c, 0x1_8000, 0x1_ef10, 0x1_d610]);
        assert_eq!((&image[0x6f3d..0x6f41], &image[0x6f40 + 0x450..]), (&[1, 0xa5, 0xa5, 2][..], &[0; 0x3c][..]));
    }

    #[test]
    fn words_and_halves_are_rebased_by_the_segment_that_they_point_into() {
        let data = [&[0xff][..], &0x100_0004u32.to_le_bytes(), &0u32.to_le_bytes()].concat();
        let relocations = [
            (0x100_0000, 35, 0, 0x200_0010),
            (0x100_0003, 20, 0, 0x200_0010),
            (0, 0, 0, 0),
            (0x200_0001, 5, 0, 2),
            (0x200_0005, 5, 0, 0x1ff_fc00),
        ];
        let linked = prelink(&Library::kernel(CONST16_PAIR.into(), data, &relocations)).unwrap();
        assert_eq!(linked.code.bytes[..6], [0x24, 0x0b, 0x00, 0x24, 0x10, 0xe0]);
        assert_eq!((words(&linked.data.bytes[1..]), linked.applied), (vec![0x1_8006, 0xb_dc00], 4));
    }

    #[test]
    fn each_refusal_carries_the_vendors_number() {
        let error = |library: Library| prelink(&library).unwrap_err().to_string();
        let with = |code: &[u8], relocation| error(Library::kernel(code.into(), vec![0; 4], &[relocation]));
        assert!(with(&CONST16_PAIR, (0x200_0000, 5, 1, 0)).ends_with("error 5)"));
        assert!(with(&CONST16_PAIR, (0x200_0000, 1, 0, 0)).ends_with("error 8)"));
        assert!(with(&[0x0f, 0, 0, 3, 0, 0, 0, 0, 0, 0], (0x100_0000, 20, 0, 0)).ends_with("error 12)"));
        assert!(with(&CONST16_PAIR, (0x200_0001, 5, 0, 0)).contains("outside"));
        assert!(with(&[0x21, 0, 0, 0], (0x100_0000, 20, 0, 0)).contains("not on a const16"));
        assert!(error(Library::kernel(vec![0; 0x8001], vec![0; 4], &[])).contains("code needs 32769"));
        assert!(error(Library::kernel(vec![0; 0x8000], vec![0; 0x2001], &[])).ends_with("error 13)"));
        for (index, permissions) in [(0, "rw"), (1, "rx"), (2, "rw")] {
            let mut library = Library::kernel(CONST16_PAIR.into(), vec![0; 4], &[]);
            library.loads[index].permissions = permissions;
            assert!(matches!(prelink(&library), Err(PrelinkError::Layout { index: found, .. }) if found == index));
        }
    }

    #[test]
    fn the_cap_is_inclusive_and_the_published_regions_come_first() {
        let largest = Library::kernel(vec![0; 0x8000], vec![0; 0x2000], &[]);
        assert_eq!(prelink(&largest).unwrap().size(), 0xa020);
        let roomy = Regions { code: 0..1 << 20, data: 1 << 20..2 << 20 };
        let staged = |data| prelink_in(&roomy, &Library::kernel(vec![0; 0xff00], vec![0; data], &[]).build()).unwrap();
        assert_eq!(staged(0xe0).unwrap().size(), 0x1_0000);
        assert_eq!(staged(0xe1), Err(PrelinkError::TooLarge(0x1_0004)));
    }

    #[test]
    fn a_relocation_in_a_bundle_is_counted_and_keeps_the_image_from_being_staged() {
        let linked =
            prelink(&Library::kernel(vec![0x3f, 0, 0, 1, 0, 0, 0, 0], vec![0; 4], &[(0x100_0000, 36, 0, 0)])).unwrap();
        assert_eq!((linked.staged(), linked.in_bundles), (None, vec![0x100_0000]));
    }

    #[test]
    fn no_damage_gives_an_image_beyond_the_regions() {
        let original =
            Library::kernel(CONST16_PAIR.into(), vec![0; 8], &[(0x100_0000, 35, 0, 0), (0x200_0000, 5, 0, 0)]).build();
        let (mut random, regions) = (Random(3), Regions::of(Map::of(Generation::Mariana)));
        for _ in 0..3000 {
            if let Some(Ok(linked)) = prelink_in(&regions, &random.mutate(&original)) {
                assert!(linked.staged().is_none_or(|image| image.len() <= 0xa020));
            }
        }
    }
}
