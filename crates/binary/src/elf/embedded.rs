//! ELF files stored inside other files.

use std::ops::Range;

use memchr::memmem;
use object::{Endianness, read::elf::FileHeader};

use super::{Elf, MAGIC, abi, by_class};

/// Parsing a candidate costs its header tables. Honest tables never overlap, so they fit the file a few times over;
/// past this multiple of its length, the candidates are decoys that would make the search quadratic.
const TABLE_BYTES_PER_FILE_BYTE: usize = 4;

/// Whether `bytes` starts with a header that a linker could have written. The magic alone also occurs in any
/// program that handles ELF files.
pub fn could_start_elf(bytes: &[u8]) -> bool {
    table_bytes(bytes).is_some()
}

/// The whole ELF files that start after the first byte of `bytes`, each at its exact length.
///
/// A file inside one of them is not listed: search that one in turn.
pub fn find_embedded(bytes: &[u8]) -> Vec<Range<usize>> {
    let mut found: Vec<Range<usize>> = Vec::new();
    let mut allowance = bytes.len().saturating_mul(TABLE_BYTES_PER_FILE_BYTE);
    for start in memmem::find_iter(bytes, MAGIC) {
        if start < found.last().map_or(1, |last| last.end) {
            continue;
        }
        let rest = &bytes[start..];
        let Some(cost) = table_bytes(rest).filter(|cost| *cost <= rest.len().min(allowance)) else { continue };
        allowance -= cost;
        if let Ok(Elf { damage: None, extent, .. }) = Elf::parse(rest) {
            found.push(start..start + extent as usize);
        }
    }
    found
}

/// The size of the two header tables, if the header is a plausible one.
fn table_bytes(bytes: &[u8]) -> Option<usize> {
    by_class!(bytes.get(4) == Some(&abi::ELFCLASS64.0), plausible_tables(bytes))
}

fn plausible_tables<H: FileHeader<Endian = Endianness>>(bytes: &[u8]) -> Option<usize> {
    let header = H::parse(bytes).ok()?;
    let endian = header.endian().ok()?;
    let segments = header.phnum(endian, bytes).unwrap_or(header.e_phnum(endian).into()) as usize;
    let sections = header.shnum(endian, bytes).unwrap_or(1) as usize;
    let size = segments * size_of::<H::ProgramHeader>() + sections * size_of::<H::SectionHeader>();
    (usize::from(header.e_ehsize(endian)) == size_of::<H>() && size > 0).then_some(size)
}
