//! Recovering the members of a zip whose central directory is cut off or damaged, from their local headers.

use bytes::Bytes;
use memchr::memmem;
use zerocopy::{
    FromBytes, Immutable, KnownLayout,
    little_endian::{U16, U32, U64},
};

use super::zip::Packed;
use crate::{
    Problem,
    entry::{Entry, Sink, Stop},
};

const LOCAL_HEADER: &[u8] = b"PK\x03\x04";
const DESCRIPTOR: &[u8] = b"PK\x07\x08";
const ENCRYPTED: u16 = 1;
const SIZES_FOLLOW_DATA: u16 = 8;
const ZIP64_FIELD: u16 = 1;

#[derive(FromBytes, KnownLayout, Immutable)]
#[repr(C)]
struct LocalHeader {
    _signature_and_version: [u8; 6],
    flags: U16,
    method: U16,
    _time: U32,
    sizes: Sizes<U32>,
    name_length: U16,
    extra_length: U16,
}

/// Part of a local header, and also the whole of a data descriptor.
#[derive(FromBytes, KnownLayout, Immutable, Clone, Copy)]
#[repr(C)]
struct Sizes<N> {
    crc: U32,
    packed: N,
    expanded: N,
}

impl Sizes<U32> {
    fn widened(self) -> Sizes<U64> {
        Sizes { crc: self.crc, packed: self.packed.into(), expanded: self.expanded.into() }
    }
}

pub(super) fn read(bytes: &Bytes, sink: &mut dyn Sink) -> Result<(), Stop> {
    let mut rest = &bytes[..];
    while let Some((header, [name, extra, data])) = memmem::find(rest, LOCAL_HEADER).and_then(|at| split(&rest[at..])) {
        let is_wide = zip64_sizes(extra);
        let sizes = match (header.flags.get() & SIZES_FOLLOW_DATA != 0, is_wide) {
            (true, _) => find_descriptor(data, is_wide.is_some()),
            (false, Some([expanded, packed])) => Some(Sizes { crc: header.sizes.crc, packed, expanded }),
            (false, None) => Some(header.sizes.widened()),
        };
        let length = sizes.map_or(u64::MAX, |sizes| sizes.packed.get()).min(data.len() as u64) as usize;
        let packed = Packed {
            data: bytes.slice_ref(&data[..length]),
            method: header.method.get(),
            crc: sizes.map_or(0, |sizes| sizes.crc.get()),
            size: sizes.map_or(u64::MAX, |sizes| sizes.expanded.get()),
        };
        let entry = match sizes {
            None if packed.method == 0 => Entry::Unreadable(Problem::Truncated("the zip ends inside it".into())),
            _ => packed.into_entry(header.flags.get() & ENCRYPTED != 0, 0),
        };
        if !name.ends_with(b"/") {
            sink.entry(name, entry)?;
        }
        rest = &data[length..];
    }
    Err(Problem::Truncated(
        "the zip has no usable central directory; members were recovered from their own headers".into(),
    )
    .into())
}

/// A member's header, name and extra fields, and everything after them.
fn split(member: &[u8]) -> Option<(&LocalHeader, [&[u8]; 3])> {
    let (header, rest) = LocalHeader::ref_from_prefix(member).ok()?;
    let (name, rest) = rest.split_at_checked(header.name_length.into())?;
    let (extra, data) = rest.split_at_checked(header.extra_length.into())?;
    Some((header, [name, extra, data]))
}

/// The expanded and packed sizes from the zip64 extra field.
fn zip64_sizes(mut extra: &[u8]) -> Option<[U64; 2]> {
    loop {
        let ([id, length], rest) = <[U16; 2]>::read_from_prefix(extra).ok()?;
        if id == ZIP64_FIELD {
            return <[U64; 2]>::read_from_prefix(rest).ok().map(|(sizes, _)| sizes);
        }
        extra = rest.get(length.into()..)?;
    }
}

/// The descriptor that gives its own distance from the start of `data`. Any other belongs to a nested zip.
fn find_descriptor(data: &[u8], is_wide: bool) -> Option<Sizes<U64>> {
    memmem::find_iter(data, DESCRIPTOR).find_map(|at| {
        let fields = &data[at + DESCRIPTOR.len()..];
        let sizes = if is_wide {
            Sizes::<U64>::read_from_prefix(fields).ok()?.0
        } else {
            Sizes::<U32>::read_from_prefix(fields).ok()?.0.widened()
        };
        (sizes.packed == at as u64).then_some(sizes)
    })
}
