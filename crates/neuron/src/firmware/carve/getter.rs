//! Getters: the x86-64 functions that hand out an image's address and size.

use std::{collections::BTreeMap, ops::Range};

use memchr::memmem;
use npuscope_binary::elf::Elf;
use zerocopy::{
    FromBytes, Immutable, KnownLayout,
    little_endian::{I32, U32},
};

/// `lea rax, [rip + distance]`
const LOAD_ADDRESS: [u8; 3] = [0x48, 0x8d, 0x05];
/// `mov [rdi], rax`, and the start of `mov qword [rsi], size`.
const STORE_BOTH: [u8; 6] = [0x48, 0x89, 0x07, 0x48, 0xc7, 0x06];
const RETURN: u8 = 0xc3;
/// Opens every function of a library built with control-flow protection.
const ENDBR64: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];

#[derive(FromBytes, Immutable, KnownLayout)]
#[repr(C)]
struct Body {
    load_address: [u8; 3],
    distance: I32,
    store_both: [u8; 6],
    size: U32,
    ret: u8,
}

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

/// Every function with a getter's body, by its address.
pub(super) fn find(elf: &Elf) -> BTreeMap<u64, Blob> {
    let stores_at = std::mem::offset_of!(Body, store_both);
    let mut getters = BTreeMap::new();
    for (address, code) in code_segments(elf) {
        for start in memmem::find_iter(code, &STORE_BOTH).filter_map(|found| found.checked_sub(stores_at)) {
            let Ok((body, _)) = Body::ref_from_prefix(&code[start..]) else { continue };
            if body.load_address == LOAD_ADDRESS && body.ret == RETURN {
                let after_load = address.wrapping_add((start + stores_at) as u64);
                let blob =
                    Blob { address: after_load.wrapping_add_signed(body.distance.get().into()), size: body.size.get() };
                let prologue = if code[..start].ends_with(&ENDBR64) { ENDBR64.len() } else { 0 };
                getters.insert(address.wrapping_add((start - prologue) as u64), blob);
            }
        }
    }
    getters
}
