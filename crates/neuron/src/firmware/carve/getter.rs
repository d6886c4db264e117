//! Getters: the x86-64 functions that hand out an image's address and size.

use std::{collections::BTreeMap, ops::Range};

use memchr::memmem;
use npuscope_binary::elf::Elf;

/// `lea rax, [rip + distance]`, up to the distance.
const LOAD_ADDRESS: [u8; 3] = [0x48, 0x8d, 0x05];
/// `mov [rdi], rax`
const STORE_ADDRESS: [u8; 3] = [0x48, 0x89, 0x07];
/// `mov qword [rsi], size`, up to the size.
const STORE_SIZE: [u8; 3] = [0x48, 0xc7, 0x06];
const RETURN: u8 = 0xc3;
/// Opens every function of a library built with control-flow protection.
const ENDBR64: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];
/// Where the store of the size starts in a getter: after the address's in AWS's, though a compiler may swap the two.
const SIZE_STORED_AT: [usize; 2] = [10, 7];

/// What a getter returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Blob {
    pub address: u64,
    pub size: u32,
}

impl Blob {
    /// Where it lies in the file; `None` if the file does not hold it whole.
    pub fn range(self, elf: &Elf) -> Option<Range<usize>> {
        if self.size == 0 {
            // An empty blob points just past the one before, which may be the end of the segment.
            let start = elf.offset_of(self.address).or_else(|| Some(elf.offset_of(self.address.checked_sub(1)?)? + 1));
            return Some(start.map_or(0..0, |start| start..start));
        }
        let rest = elf.range_from(self.address).filter(|rest| rest.len() >= self.size as usize)?;
        Some(rest.start..rest.start + self.size as usize)
    }

    /// Its content; empty if the file does not hold it whole.
    pub fn bytes<'a>(self, elf: &Elf<'a>) -> &'a [u8] {
        elf.read(self.address, self.size.into()).unwrap_or_default()
    }
}

/// The address and content of each executable segment. Honest ones do not overlap, so the rest is left out.
pub(super) fn code_segments<'a>(elf: &Elf<'a>) -> impl Iterator<Item = (u64, &'a [u8])> {
    let executable = elf.loads().filter(|segment| segment.is_executable());
    let segments = executable.filter_map(|segment| Some((segment.address, elf.segment_data(segment)?)));
    segments.scan(elf.bytes.len(), |left, segment| {
        *left = left.checked_sub(segment.1.len())?;
        Some(segment)
    })
}

/// What the function at `address` returns, if `code` is a getter's.
fn read(code: &[u8], address: u64) -> Option<Blob> {
    let (distance, rest) = code.strip_prefix(&LOAD_ADDRESS)?.split_first_chunk()?;
    let after_load = address.wrapping_add((code.len() - rest.len()) as u64);
    let stored_first = rest.strip_prefix(&STORE_ADDRESS);
    let (size, rest) = stored_first.unwrap_or(rest).strip_prefix(&STORE_SIZE)?.split_first_chunk()?;
    let rest = if stored_first.is_some() { rest } else { rest.strip_prefix(&STORE_ADDRESS)? };
    let address = after_load.wrapping_add_signed(i32::from_le_bytes(*distance).into());
    rest.starts_with(&[RETURN]).then_some(Blob { address, size: u32::from_le_bytes(*size) })
}

/// Every function with a getter's body, by its address.
pub(super) fn find(elf: &Elf) -> BTreeMap<u64, Blob> {
    let mut getters = BTreeMap::new();
    for (address, code) in code_segments(elf) {
        let starts =
            memmem::find_iter(code, &STORE_SIZE).flat_map(|store| SIZE_STORED_AT.map(|at| store.checked_sub(at)));
        for start in starts.flatten() {
            let Some(blob) = read(&code[start..], address.wrapping_add(start as u64)) else { continue };
            let prologue = if code[..start].ends_with(&ENDBR64) { ENDBR64.len() } else { 0 };
            getters.insert(address.wrapping_add((start - prologue) as u64), blob);
        }
    }
    getters
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_published_getter_reads_with_its_stores_in_either_order() {
        let (load, size) = ([0x48, 0x8d, 0x05, 0x79, 0xdd, 0x7f, 0xff], [0x48, 0xc7, 0x06, 0x20, 0xc8, 0x01, 0x00]);
        let address = [0x48, 0x89, 0x07];
        for code in [[&load[..], &address, &size, &[0xc3]].concat(), [&load[..], &size, &address, &[0xc3]].concat()] {
            assert_eq!(read(&code, 0x9b_36a0), Some(Blob { address: 0x1b_1420, size: 0x1_c820 }));
            assert_eq!(read(&code[..17], 0x9b_36a0), None);
        }
    }
}
