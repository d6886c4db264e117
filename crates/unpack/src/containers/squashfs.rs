//! squashfs file systems of version 4.

use std::io::Cursor;

use backhand::{BackhandError, FilesystemReader, InnerNode};
use bytes::Bytes;
use zerocopy::{
    FromBytes,
    little_endian::{U16, U32, U64},
};

use crate::{
    Problem,
    entry::{Data, Entry, Sink, Stop},
    limits::Budget,
};

const LZMA: u16 = 2;
const LZO: u16 = 3;

#[derive(FromBytes)]
#[repr(C)]
struct Superblock {
    magic: [u8; 4],
    inode_count: U32,
    _time_block_size_and_fragments: [U32; 3],
    compressor: U16,
    _block_log_flags_and_ids: [U16; 3],
    version_major: U16,
    _version_minor: U16,
    _root_inode: U64,
    bytes_used: U64,
}

fn superblock(bytes: &[u8]) -> Option<Superblock> {
    let (superblock, _) = Superblock::read_from_prefix(bytes).ok()?;
    (superblock.magic == *b"hsqs" && (1..=4).contains(&superblock.version_major.get())).then_some(superblock)
}

pub(super) fn is_superblock(head: &[u8]) -> bool {
    superblock(head).is_some()
}

pub(super) fn read(bytes: &Bytes, budget: &Budget, sink: &mut dyn Sink) -> Result<(), Stop> {
    if let Some(problem) = superblock(bytes).and_then(|superblock| obstacle(&superblock, bytes.len(), budget)) {
        return Err(problem.into());
    }
    let damaged = |error: BackhandError| Problem::Damaged(format!("the squashfs tables are wrong ({error})"));
    let image = FilesystemReader::from_reader(Cursor::new(&bytes[..])).map_err(damaged)?;
    for node in image.files() {
        let mut content;
        let entry = match &node.inner {
            InnerNode::Dir(_) => continue,
            InnerNode::Symlink(symlink) => Entry::Symlink(symlink.link.to_string_lossy().into()),
            InnerNode::File(file) => match image.file(file).reader_checked() {
                Ok(reader) => {
                    content = budget.metered(reader);
                    let data = Data::Stream { reader: &mut content, size: Some(file.file_len() as u64) };
                    Entry::file(data, node.header.permissions.into())
                }
                Err(error) => Entry::Unreadable(damaged(error)),
            },
            _ => Entry::Device,
        };
        let name = node.fullpath.as_os_str().as_encoded_bytes();
        sink.entry(name.strip_prefix(b"/").unwrap_or(name), entry)?;
    }
    Ok(())
}

/// Why the image cannot be opened, as far as the superblock tells.
fn obstacle(superblock: &Superblock, size: usize, budget: &Budget) -> Option<Problem> {
    let (version, used) = (superblock.version_major.get(), superblock.bytes_used.get());
    match superblock.compressor.get() {
        _ if version != 4 => Some(Problem::NotOpened(format!("a squashfs file system of version {version}"))),
        // The only Rust decoders for these two are under the GPL.
        LZMA | LZO => Some(Problem::NotOpened("a squashfs file system compressed with LZO or LZMA".into())),
        _ if used > size as u64 => {
            Some(Problem::Truncated(format!("only {size} of the squashfs's {used} bytes are there")))
        }
        // All inodes are read before the first member.
        _ if u64::from(superblock.inode_count.get()) / 2 > budget.limits.members => {
            Some(Problem::Members(budget.limits.members))
        }
        _ => None,
    }
}
