//! RPM packages: a lead, a signature header and a main header, then a compressed cpio archive.

use std::io::{self, Read};

use zerocopy::{FromBytes, big_endian::U32};

use crate::Problem;

const LEAD: u64 = 96;
const INDEX_ENTRY: u64 = 16;

#[derive(FromBytes)]
#[repr(C)]
struct Header {
    magic: [u8; 4],
    _reserved: [u8; 4],
    index_entries: U32,
    data_size: U32,
}

/// Leaves `reader` at the payload.
pub(super) fn skip_headers(reader: &mut impl Read) -> Result<(), Problem> {
    skip(reader, LEAD)?;
    for (which, alignment) in [("signature", 8), ("main", 1)] {
        let header = Header::read_from_io(&mut *reader)?;
        if header.magic != *b"\x8e\xad\xe8\x01" {
            return Err(Problem::Damaged(format!("the rpm's {which} header has no magic number")));
        }
        let size = u64::from(header.index_entries.get()) * INDEX_ENTRY + u64::from(header.data_size.get());
        skip(reader, size.next_multiple_of(alignment))?;
    }
    Ok(())
}

fn skip(reader: &mut impl Read, count: u64) -> Result<(), Problem> {
    let skipped = io::copy(&mut reader.take(count), &mut io::sink())?;
    if skipped < count { Err(Problem::Truncated("the rpm ends inside its headers".into())) } else { Ok(()) }
}
