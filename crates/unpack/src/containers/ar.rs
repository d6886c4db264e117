//! `ar` archives: static libraries and Debian packages.

use bytes::Bytes;
use object::read::archive::ArchiveFile;

use crate::{
    Problem,
    entry::{Data, Entry, Sink, Stop},
    limits::Budget,
};

pub(super) fn read(bytes: &Bytes, _: &Budget, sink: &mut dyn Sink) -> Result<(), Stop> {
    let archive = ArchiveFile::parse(&bytes[..]).map_err(|error| Problem::Damaged(error.to_string()))?;
    let mut end = 0;
    for member in archive.members() {
        let member = member.map_err(|error| match bytes.len().saturating_sub(end) {
            ..=60 => Problem::Truncated(format!("the ar header after offset {end:#x} is incomplete")),
            _ => Problem::Damaged(format!("the ar header after offset {end:#x} is wrong ({error})")),
        })?;
        let (offset, size) = member.file_range();
        let rest = bytes.slice(bytes.len().min(offset as usize)..);
        let mut cut = &rest[..];
        let entry = if member.is_thin() {
            // A thin archive only names files that lie beside it.
            Entry::Symlink(npuscope_ledger::text::name_from_bytes(member.name()))
        } else if size <= rest.len() as u64 {
            end = (offset + size) as usize;
            Entry::file(Data::plain(rest.slice(..size as usize)), 0)
        } else {
            Entry::file(Data::Stream { reader: &mut cut, size: Some(size) }, 0)
        };
        sink.entry(member.name(), entry)?;
    }
    Ok(())
}
