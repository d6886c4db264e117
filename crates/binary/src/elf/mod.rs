//! ELF files of any class, byte order and machine, with or without section headers.
//!
//! The `object` crate supplies the raw records. This module turns them into one shape for both classes, and reads
//! symbols and relocations through the dynamic segment where the section headers are gone.

mod dynamic;
mod embedded;
mod note;
mod relocation;
mod symbol;

use std::ops::Range;

pub use embedded::{could_start_elf, find_embedded};
pub use note::Note;
pub use object::elf as abi;
use object::{
    Endian, Endianness, Pod,
    read::elf::{FileHeader, ProgramHeader, SectionHeader},
};
pub use relocation::{Pointers, Relocation};
pub use symbol::Symbol;

/// The first four bytes of every ELF file.
pub const MAGIC: &[u8; 4] = b"\x7fELF";

/// Longer names are cut, so that a table without terminators cannot make reading it quadratic.
const LONGEST_NAME: usize = 4096;

/// Why bytes could not be read as an ELF file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ElfError {
    /// The identification or the header is wrong or cut off.
    #[error("there is no valid ELF header at offset 0")]
    Header,
    /// The header describes a table that is not there.
    #[error("the {table} at offset {offset:#x} are cut off or malformed")]
    Table {
        /// Which table.
        table: &'static str,
        /// Where the header puts it.
        offset: u64,
    },
    /// The headers describe more bytes than there are.
    #[error("its headers describe {expected} bytes, but it has only {found}")]
    CutOff {
        /// The length that the headers imply.
        expected: u64,
        /// The length of the file.
        found: usize,
    },
}

/// A program header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment {
    /// `p_type`.
    pub kind: abi::ProgramType,
    /// `p_flags`.
    pub flags: abi::ProgramFlags,
    /// `p_offset`.
    pub offset: u64,
    /// `p_vaddr`.
    pub address: u64,
    /// `p_paddr`.
    pub physical_address: u64,
    /// `p_filesz`.
    pub file_size: u64,
    /// `p_memsz`.
    pub memory_size: u64,
    /// `p_align`.
    pub alignment: u64,
}

impl Segment {
    /// Whether it holds code.
    pub fn is_executable(&self) -> bool {
        self.flags.0 & abi::PF_X.0 != 0
    }
}

/// A section header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Section<'a> {
    /// Its position in the table, which symbols and other sections refer to.
    pub index: usize,
    /// Its name; empty if there is none or it is not UTF-8.
    pub name: &'a str,
    /// `sh_type`.
    pub kind: abi::SectionType,
    /// `sh_flags`.
    pub flags: abi::SectionFlags,
    /// `sh_addr`.
    pub address: u64,
    /// `sh_offset`.
    pub offset: u64,
    /// `sh_size`.
    pub size: u64,
    /// `sh_link`.
    pub link: u32,
    /// `sh_info`.
    pub info: u32,
    /// `sh_addralign`.
    pub alignment: u64,
    /// Its bytes; empty for `.bss` and its like, and for a section that lies outside the file.
    pub data: &'a [u8],
}

impl Section<'_> {
    /// Whether it occupies memory at run time.
    pub fn is_allocated(&self) -> bool {
        self.flags.0 & abi::SHF_ALLOC.0 != 0
    }

    /// Whether it holds code.
    pub fn is_executable(&self) -> bool {
        self.flags.0 & abi::SHF_EXECINSTR.0 != 0
    }

    fn file_size(&self) -> u64 {
        if self.kind == abi::SHT_NOBITS || self.kind == abi::SHT_NULL { 0 } else { self.size }
    }
}

/// A parsed ELF file. Parsing reads the headers only; symbols and relocations are read when asked for.
#[derive(Clone, Debug)]
pub struct Elf<'a> {
    /// The whole file.
    pub bytes: &'a [u8],
    /// Whether the class is ELF64.
    pub is_64: bool,
    /// The byte order.
    pub endian: Endianness,
    /// `e_type`.
    pub file_type: abi::FileType,
    /// `e_machine`.
    pub machine: abi::Machine,
    /// `e_entry`.
    pub entry: u64,
    /// `e_flags`.
    pub flags: u32,
    /// The program headers.
    pub segments: Vec<Segment>,
    /// The section headers, the null one included; empty if there are none or they are damaged.
    pub sections: Vec<Section<'a>>,
    /// What is wrong with a file that could still be read in part.
    pub damage: Option<ElfError>,
    /// The length that the headers imply: where the last table, segment or section ends.
    pub extent: u64,
}

/// Calls a function that is generic over [`FileHeader`] with the header type of the file's class.
macro_rules! by_class {
    ($is_64:expr, $function:ident($($argument:expr),*)) => {
        if $is_64 {
            $function::<object::elf::FileHeader64<object::Endianness>>($($argument),*)
        } else {
            $function::<object::elf::FileHeader32<object::Endianness>>($($argument),*)
        }
    };
}
use by_class;

impl<'a> Elf<'a> {
    /// Reads the headers. Damaged tables leave their list empty and set [`Elf::damage`].
    pub fn parse(bytes: &'a [u8]) -> Result<Self, ElfError> {
        by_class!(bytes.get(4) == Some(&abi::ELFCLASS64.0), parse_headers(bytes))
    }

    /// The size of a pointer in bytes.
    pub fn pointer_size(&self) -> usize {
        if self.is_64 { 8 } else { 4 }
    }

    /// The machine's usual name.
    pub fn machine_name(&self) -> String {
        match self.machine {
            abi::EM_X86_64 => "x86-64".into(),
            abi::EM_386 => "x86".into(),
            abi::EM_AARCH64 => "AArch64".into(),
            abi::EM_ARM => "Arm".into(),
            abi::EM_XTENSA => "Xtensa".into(),
            abi::EM_RISCV => "RISC-V".into(),
            abi::EM_MIPS => "MIPS".into(),
            abi::EM_PPC | abi::EM_PPC64 => "PowerPC".into(),
            other => format!("machine {:#x}", other.0),
        }
    }

    /// The first section called `name`.
    pub fn section(&self, name: &str) -> Option<&Section<'a>> {
        self.sections.iter().find(|section| section.name == name)
    }

    /// The loadable segments.
    pub fn loads(&self) -> impl Iterator<Item = &Segment> {
        self.segments.iter().filter(|segment| segment.kind == abi::PT_LOAD)
    }

    /// A segment's bytes in the file; `None` if they are cut off.
    pub fn segment_data(&self, segment: &Segment) -> Option<&'a [u8]> {
        slice(self.bytes, segment.offset, segment.file_size)
    }

    /// The file range from `address` to the end of the loadable segment that holds it.
    pub fn range_from(&self, address: u64) -> Option<Range<usize>> {
        self.loads().find_map(|segment| {
            let inside = address.checked_sub(segment.address).filter(|inside| *inside < segment.file_size)?;
            let start = usize::try_from(segment.offset.checked_add(inside)?).ok()?;
            let end = segment.offset.saturating_add(segment.file_size).min(self.bytes.len() as u64) as usize;
            (start < end).then_some(start..end)
        })
    }

    /// The file offset behind `address`, by the program headers.
    pub fn offset_of(&self, address: u64) -> Option<usize> {
        self.range_from(address).map(|range| range.start)
    }

    /// The address at which the byte at `offset` is loaded.
    pub fn address_of(&self, offset: usize) -> Option<u64> {
        self.loads().find_map(|segment| {
            let inside = (offset as u64).checked_sub(segment.offset).filter(|inside| *inside < segment.file_size)?;
            segment.address.checked_add(inside)
        })
    }

    /// The `length` bytes at `address`, if one segment holds them all.
    pub fn read(&self, address: u64, length: u64) -> Option<&'a [u8]> {
        slice(self.read_from(address)?, 0, length)
    }

    /// The bytes from `address` to the end of its segment.
    pub fn read_from(&self, address: u64) -> Option<&'a [u8]> {
        self.range_from(address).map(|range| &self.bytes[range])
    }

    /// The pointer-sized word at the start of `bytes`, in the file's byte order.
    pub fn word(&self, bytes: &[u8]) -> Option<u64> {
        if self.is_64 {
            bytes.first_chunk().map(|word| self.endian.read_u64(*word))
        } else {
            bytes.first_chunk().map(|word| self.endian.read_u32(*word).into())
        }
    }
}

fn parse_headers<H: FileHeader<Endian = Endianness>>(bytes: &[u8]) -> Result<Elf<'_>, ElfError> {
    let header = H::parse(bytes).map_err(|_| ElfError::Header)?;
    let endian = header.endian().map_err(|_| ElfError::Header)?;
    let (segments_at, sections_at) = (header.e_phoff(endian).into(), header.e_shoff(endian).into());
    let mut damage = None;
    let program_headers = header.program_headers(endian, bytes).unwrap_or_else(|_| {
        damage = Some(ElfError::Table { table: "program headers", offset: segments_at });
        &[]
    });
    let section_headers = header.section_headers(endian, bytes).unwrap_or_else(|_| {
        damage = Some(ElfError::Table { table: "section headers", offset: sections_at });
        &[]
    });

    let segment = |raw: &H::ProgramHeader| Segment {
        kind: raw.p_type(endian),
        flags: raw.p_flags(endian),
        offset: raw.p_offset(endian).into(),
        address: raw.p_vaddr(endian).into(),
        physical_address: raw.p_paddr(endian).into(),
        file_size: raw.p_filesz(endian).into(),
        memory_size: raw.p_memsz(endian).into(),
        alignment: raw.p_align(endian).into(),
    };
    let names = header.shstrndx(endian, bytes).ok().and_then(|index| section_headers.get(index as usize));
    let names = names.and_then(|names| names.data(endian, bytes).ok()).unwrap_or_default();
    let section = |(index, raw): (usize, &H::SectionHeader)| Section {
        index,
        name: string_at(names, raw.sh_name(endian).into()),
        kind: raw.sh_type(endian),
        flags: raw.sh_flags(endian),
        address: raw.sh_addr(endian).into(),
        offset: raw.sh_offset(endian).into(),
        size: raw.sh_size(endian).into(),
        link: raw.sh_link(endian),
        info: raw.sh_info(endian),
        alignment: raw.sh_addralign(endian).into(),
        data: raw.data(endian, bytes).unwrap_or_default(),
    };
    let segments: Vec<_> = program_headers.iter().map(segment).collect();
    let sections: Vec<_> = section_headers.iter().enumerate().map(section).collect();

    let extent = [
        (0, size_of::<H>() as u64),
        (segments_at, size_of_val(program_headers) as u64),
        (sections_at, size_of_val(section_headers) as u64),
    ]
    .into_iter()
    .chain(
        segments
            .iter()
            .filter(|segment| segment.kind != abi::PT_NULL)
            .map(|segment| (segment.offset, segment.file_size)),
    )
    .chain(sections.iter().map(|section| (section.offset, section.file_size())))
    .filter(|(_, size)| *size > 0)
    .fold(0, |end, (offset, size)| offset.saturating_add(size).max(end));
    if extent > bytes.len() as u64 {
        damage = Some(ElfError::CutOff { expected: extent, found: bytes.len() });
    }
    Ok(Elf {
        bytes,
        is_64: header.is_class_64(),
        endian,
        file_type: header.e_type(endian),
        machine: header.e_machine(endian),
        entry: header.e_entry(endian).into(),
        flags: header.e_flags(endian).0,
        segments,
        sections,
        damage,
        extent,
    })
}

fn slice(bytes: &[u8], offset: u64, length: u64) -> Option<&[u8]> {
    bytes.get(usize::try_from(offset).ok()?..)?.get(..usize::try_from(length).ok()?)
}

/// As many whole records as `bytes` holds.
fn records<T: Pod>(bytes: &[u8]) -> &[T] {
    object::pod::slice_from_bytes(bytes, bytes.len() / size_of::<T>()).map_or(&[], |(records, _)| records)
}

/// The string at `offset` of a string table; empty if it is missing or not UTF-8.
fn string_at(table: &[u8], offset: u64) -> &str {
    let rest = usize::try_from(offset).ok().and_then(|offset| table.get(offset..)).unwrap_or_default();
    let rest = &rest[..rest.len().min(LONGEST_NAME)];
    str::from_utf8(&rest[..memchr::memchr(0, rest).unwrap_or(rest.len())]).unwrap_or_default()
}
