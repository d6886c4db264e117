//! Telling what a file is from its first bytes. Names are never consulted.

use crate::{codec::Codec, containers::Archive};

/// Enough to reach the farthest signature, which is btrfs's.
pub(crate) const HEAD: usize = 0x10048;

/// A file that holds other files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Container {
    Archive(Archive),
    Compressed(Codec),
}

impl Container {
    pub fn sniff(head: &[u8]) -> Option<Self> {
        Archive::sniff(head).map(Self::Archive).or_else(|| Codec::sniff(head).map(Self::Compressed))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Archive(archive) => archive.name(),
            Self::Compressed(codec) => codec.name(),
        }
    }
}

/// A format that holds files, and that npuscope does not read. Passing over it silently would claim too much.
pub(crate) struct Closed {
    pub kind: &'static str,
    pub description: &'static str,
    offset: usize,
    magic: &'static [u8],
    /// Further tests, where the signature is too short to trust.
    confirm: fn(&[u8]) -> bool,
}

const fn closed(kind: &'static str, description: &'static str, offset: usize, magic: &'static [u8]) -> Closed {
    Closed { kind, description, offset, magic, confirm: |_| true }
}

const CLOSED: &[Closed] = &[
    Closed { confirm: is_ext_superblock, ..closed("ext4", "an ext2, ext3 or ext4 file system", 0x438, b"\x53\xef") },
    closed("ubi", "a UBI flash image", 0, b"UBI#\x01"),
    closed("ubifs", "a UBIFS file system", 0, b"\x31\x18\x10\x06"),
    Closed { confirm: is_jffs2_node, ..closed("jffs2", "a JFFS2 file system", 0, b"\x85\x19") },
    closed("cramfs", "a cramfs file system", 16, b"Compressed ROMFS"),
    closed("romfs", "a romfs file system", 0, b"-rom1fs-"),
    closed("squashfs", "a big-endian squashfs file system", 0, b"sqsh"),
    closed("erofs", "an EROFS file system", 0x400, b"\xe2\xe1\xf5\xe0"),
    closed("f2fs", "an F2FS file system", 0x400, b"\x10\x20\xf5\xf2"),
    closed("btrfs", "a btrfs file system", 0x10040, b"_BHRfS_M"),
    closed("xfs", "an XFS file system", 0, b"XFSB\0"),
    closed("iso9660", "an ISO 9660 disc image", 0x8001, b"CD001\x01"),
    closed("ntfs", "an NTFS file system", 3, b"NTFS    "),
    closed("exfat", "an exFAT file system", 3, b"EXFAT   "),
    Closed { confirm: has_boot_signature, ..closed("fat", "a FAT file system", 0x36, b"FAT1") },
    Closed { confirm: has_boot_signature, ..closed("fat", "a FAT file system", 0x52, b"FAT32") },
    closed("disk", "a partitioned disk image", 0x200, b"EFI PART"),
    Closed { confirm: has_partition_table, ..closed("disk", "a partitioned disk image", 0x1fe, b"\x55\xaa") },
    closed("qcow2", "a QEMU disk image", 0, b"QFI\xfb"),
    closed("vmdk", "a VMware disk image", 0, b"KDMV"),
    closed("android-sparse", "an Android sparse image", 0, b"\x3a\xff\x26\xed"),
    closed("android-boot", "an Android boot image", 0, b"ANDROID!"),
    closed("uimage", "a U-Boot image", 0, b"\x27\x05\x19\x56"),
    closed("7z", "a 7-Zip archive", 0, b"7z\xbc\xaf\x27\x1c"),
    closed("rar", "a RAR archive", 0, b"Rar!\x1a\x07"),
    closed("cab", "a cabinet archive", 0, b"MSCF\0\0\0\0"),
    closed("lzip", "compressed with lzip", 0, b"LZIP\x01"),
    closed("lzop", "compressed with lzop", 0, b"\x89LZO\0"),
    closed("compress", "compressed with compress", 0, b"\x1f\x9d\x90"),
];

impl Closed {
    pub fn sniff(head: &[u8]) -> Option<&'static Self> {
        let matches = |closed: &&Self| head.get(closed.offset..).is_some_and(|at| at.starts_with(closed.magic));
        CLOSED.iter().filter(matches).find(|closed| (closed.confirm)(head))
    }
}

fn word(head: &[u8], offset: usize) -> Option<u32> {
    head.get(offset..)?.first_chunk().copied().map(u32::from_le_bytes)
}

/// `s_inodes_count`, `s_first_data_block`, `s_log_block_size` and `s_rev_level` have values that mkfs can write.
fn is_ext_superblock(head: &[u8]) -> bool {
    matches!([0x400, 0x414, 0x418, 0x44c].map(|at| word(head, at)), [Some(1..), Some(0..=1), Some(0..=6), Some(0..=1)])
}

/// The first node is a directory entry, an inode or a clean marker, of a sane length.
fn is_jffs2_node(head: &[u8]) -> bool {
    matches!((word(head, 0).map(|word| word >> 16), word(head, 4)), (Some(0xe001 | 0xe002 | 0x2003), Some(12..=0xffff)))
}

fn has_boot_signature(head: &[u8]) -> bool {
    head.get(0x1fe..0x200) == Some(b"\x55\xaa")
}

/// Every entry has a legal status byte, and one has a type and a length.
fn has_partition_table(head: &[u8]) -> bool {
    let entries = || head[0x1be..0x1fe].chunks_exact(16);
    entries().all(|entry| entry[0] & 0x7f == 0) && entries().any(|entry| entry[4] != 0 && word(entry, 12) != Some(0))
}

/// The kind of a file that nothing recognised.
pub(crate) fn plain_kind(head: &[u8]) -> &'static str {
    let is_binary = |byte: &u8| byte.is_ascii_control() && !byte.is_ascii_whitespace() && *byte != 0x1b;
    match head {
        [] => "empty",
        _ if head.iter().take(1024).any(is_binary) => "data",
        _ => "text",
    }
}
