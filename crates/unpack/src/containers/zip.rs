//! zip archives, with zip64, which wheels and Android packages are too.

use std::io::{self, Cursor, Read};

use bytes::Bytes;
use npuscope_ledger::text::{grouped, name_from_bytes};
use sirocco::{Format, inflate::Decoder};

use super::zip_recovery;
use crate::{
    Problem,
    codec::{Codec, inflater},
    entry::{Content, Data, Entry, Sink, Stop, Stored},
    limits::Budget,
    memory::WHOLE,
    stream::Watched,
};

const STORED: u16 = 0;
const DEFLATE: u16 = 8;
const BZIP2: u16 = 12;
const LZMA: u16 = 14;
const ZSTD: u16 = 93;
const XZ: u16 = 95;

/// The most that deflate can expand a byte to.
const DEFLATE_RATIO: u64 = 1032;
const LONGEST_LINK: usize = 4096;

/// A member as the archive stores it.
pub(crate) struct Packed {
    pub(super) data: Bytes,
    pub(super) method: u16,
    pub(super) crc: u32,
    /// The size that the archive declares.
    pub size: u64,
}

pub(super) fn read(bytes: &Bytes, budget: &Budget, sink: &mut dyn Sink) -> Result<(), Stop> {
    let Some(archive) = rawzip::ZipArchive::from_slice(&bytes[..]).ok().filter(has_own_directory) else {
        return zip_recovery::read(bytes, sink);
    };
    // Members that share bytes are the mark of a bomb. Honest ones cannot add up to more than the file.
    let mut unclaimed = bytes.len();
    for record in archive.entries().flatten().filter(|record| !record.is_dir() || record.uncompressed_size_hint() > 0) {
        let entry = match archive.get_entry(record.wayfinder()) {
            Err(error) => {
                let offset = record.local_header_offset();
                Entry::Unreadable(Problem::Damaged(format!("its zip header at offset {offset:#x} is wrong ({error})")))
            }
            Ok(member) if member.data().len() > unclaimed => {
                Entry::Unreadable(Problem::Damaged("it overlaps other members".into()))
            }
            Ok(member) => {
                unclaimed -= member.data().len();
                let packed = Packed {
                    data: bytes.slice_ref(member.data()),
                    method: record.compression_method().as_u16(),
                    crc: record.crc32(),
                    size: record.uncompressed_size_hint(),
                };
                if record.mode().is_symlink() {
                    packed.open(budget, link_target)
                } else {
                    packed.into_entry(record.flags().is_encrypted(), record.mode().permissions())
                }
            }
        };
        sink.entry(record.file_path().as_bytes(), entry)?;
    }
    Ok(())
}

/// Whether the central directory is whole and is this file's. In a cut-off zip, the search for it can end at the
/// directory of a zip that is stored inside, which then has no member at offset 0.
fn has_own_directory(archive: &rawzip::ZipSliceArchive<&[u8]>) -> bool {
    let (mut count, mut first) = (0u64, archive.directory_offset());
    for record in archive.entries() {
        let Ok(record) = record else { return false };
        count += 1;
        first = first.min(record.local_header_offset());
    }
    // Writers without zip64 let the count wrap at 65,536.
    first == 0 && count as u16 == archive.entries_hint() as u16
}

fn link_target(content: Content) -> Entry<'static> {
    let mut reader = Watched::new(content.into_reader(), None);
    let target = reader.head(LONGEST_LINK);
    reader.problem.map_or_else(|| Entry::Symlink(name_from_bytes(&target)), Entry::Unreadable)
}

impl Packed {
    pub(super) fn into_entry(self, is_encrypted: bool, mode: u32) -> Entry<'static> {
        match self.method {
            _ if is_encrypted => Entry::Unreadable(Problem::NotOpened("encrypted".into())),
            STORED | DEFLATE | BZIP2 | LZMA | ZSTD | XZ => Entry::file(Data::Stored(Stored::Packed(self)), mode),
            other => Entry::Unreadable(Problem::NotOpened(format!("compressed with zip method {other}"))),
        }
    }

    /// Lends the expanded content to `reader`.
    pub fn open<T>(self, budget: &Budget, reader: impl FnOnce(Content) -> T) -> T {
        if let Some(bytes) = self.expand_at_once(budget).filter(|bytes| crc32fast::hash(bytes) == self.crc) {
            return reader(Content::Whole(bytes));
        }
        // Streaming also serves a damaged member: it yields the intact part, and then says what is wrong.
        let decoder = self.decoder(budget.limits.memory).unwrap_or_else(|error| Box::new(Failing(error.into())));
        let stream =
            &mut Verified { decoder: budget.metered(decoder), crc: crc32fast::Hasher::new(), size: 0, declared: &self };
        reader(Content::Stream { reader: stream, size: Some(self.size) })
    }

    /// Inflating straight into the member's buffer saves a copy, but tells nothing about a failure.
    fn expand_at_once(&self, budget: &Budget) -> Option<Bytes> {
        let packed_size = self.data.len() as u64;
        match self.method {
            STORED if self.size == packed_size => Some(self.data.clone()),
            DEFLATE if self.size <= WHOLE.min(packed_size.saturating_mul(DEFLATE_RATIO)) => {
                let mut buffer = budget.memory.zeroed(self.size)?;
                budget.expand(self.size).ok()?;
                let inflated = Decoder::new(Format::Deflate).decompress(&self.data, &mut buffer.data, true).ok()?;
                (inflated.done && inflated.output.len() as u64 == self.size).then(|| Bytes::from_owner(buffer))
            }
            _ => None,
        }
    }

    fn decoder(&self, memory: u64) -> io::Result<Box<dyn Read + '_>> {
        let data = &self.data[..];
        match self.method {
            DEFLATE => Ok(Box::new(inflater(Format::Deflate, data))),
            BZIP2 => Codec::Bzip2.decoder(data, memory),
            ZSTD => Codec::Zstd.decoder(data, memory),
            XZ => Codec::Xz.decoder(data, memory),
            // Four bytes of zip's own, the five of the coder's settings, and no size field.
            LZMA if data.len() > 9 => {
                Codec::Lzma.decoder(data[4..9].chain(Cursor::new(self.size.to_le_bytes())).chain(&data[9..]), memory)
            }
            _ => Ok(Box::new(data)),
        }
    }
}

struct Failing(Problem);

impl Read for Failing {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(self.0.clone().into())
    }
}

/// Holds a member's content to the size and CRC that the archive declares.
struct Verified<'a, R> {
    decoder: R,
    crc: crc32fast::Hasher,
    size: u64,
    declared: &'a Packed,
}

impl<R: Read> Read for Verified<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.decoder.read(buffer)?;
        self.crc.update(&buffer[..count]);
        self.size += count as u64;
        let has_ended = count == 0 && !buffer.is_empty();
        if self.size > self.declared.size {
            let declared = grouped(self.declared.size);
            return Err(Problem::Damaged(format!(
                "it expands to more than the {declared} bytes that the zip declares"
            ))
            .into());
        }
        if has_ended && self.size == self.declared.size && self.crc.clone().finalize() != self.declared.crc {
            return Err(Problem::Damaged("its content does not match its CRC-32 in the zip".into()).into());
        }
        Ok(count)
    }
}
