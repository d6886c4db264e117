//! The members of a NEFF.

use std::collections::HashMap;
use std::fmt;
use std::io::{self, Read};
use std::ops::Deref;
use std::sync::Arc;

use serde::Deserialize;
use sirocco::{Format, inflate};

use super::{Header, NeffError};

/// The content of a member, or the end of one. Cloning shares it.
#[derive(Clone, Default)]
pub struct Bytes {
    data: Arc<Vec<u8>>,
    start: usize,
}

impl Bytes {
    /// All but the first `count` bytes.
    pub(super) fn skip(&self, count: usize) -> Option<Self> {
        (count <= self.len()).then(|| Self { data: self.data.clone(), start: self.start + count })
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(data: Vec<u8>) -> Self {
        Self { data: Arc::new(data), start: 0 }
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.data[self.start..]
    }
}

impl AsRef<[u8]> for Bytes {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl PartialEq for Bytes {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl fmt::Debug for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.len())
    }
}

/// Which members to hold in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keep {
    /// All but debug information, which is a third of a typical file.
    Program,
    /// Every member.
    All,
}

impl Keep {
    fn wants(self, name: &str) -> bool {
        let debug = [".dbg", "debuginfo.json", "tensor_map.json"].iter().any(|end| name.ends_with(end));
        self == Self::All || !(debug || name.starts_with("debug_info/"))
    }
}

/// A file in the archive.
#[derive(Clone, Debug)]
pub struct Member {
    /// Its path, without a leading `./`.
    pub name: String,
    /// Its content.
    pub data: Bytes,
}

/// The regular files of a NEFF's payload, in order.
#[derive(Clone, Debug, Default)]
pub struct Archive {
    members: Vec<Member>,
    by_name: HashMap<String, usize>,
}

/// The most that deflate can expand its input.
const DEFLATE_RATIO: u64 = 1032;

impl Archive {
    /// The most that [`Neff::parse`](super::Neff::parse) unpacks.
    pub const DEFAULT_LIMIT: u64 = 8 << 30;

    /// Unpacks the payload of `file`, which may expand to `limit` bytes.
    pub fn read(header: &Header, file: &[u8], keep: Keep, limit: u64) -> Result<Self, NeffError> {
        let payload = header.payload(file)?;
        let present = payload.len() as u64;
        if header.is_compressed() {
            // Zeros pad the gzip stream, so only its first member is read.
            Self::read_tar(inflate::Reader::new(Format::Gzip, payload), present * DEFLATE_RATIO, keep, limit)
        } else {
            Self::read_tar(payload, present, keep, limit)
        }
    }

    fn read_tar(stream: impl Read, possible: u64, keep: Keep, limit: u64) -> Result<Self, NeffError> {
        let mut stream = stream.take(limit);
        let archive = Self::collect(&mut stream, possible.min(limit), keep);
        if stream.limit() == 0 { Err(NeffError::TooLarge(limit)) } else { Ok(archive?) }
    }

    fn collect(stream: &mut impl Read, possible: u64, keep: Keep) -> io::Result<Self> {
        let mut archive = Self::default();
        for entry in tar::Archive::new(&mut *stream).entries()? {
            let mut entry = entry?;
            let name = String::from_utf8_lossy(&entry.path_bytes()).trim_start_matches("./").to_owned();
            if entry.header().entry_type().is_file() && keep.wants(&name) {
                let mut data = Vec::new();
                data.try_reserve_exact(entry.size().min(possible) as usize)?;
                if entry.read_to_end(&mut data)? as u64 != entry.size() {
                    return Err(io::Error::other(format!("it ends inside {name}")));
                }
                archive.push(Member { name, data: data.into() });
            }
        }
        // The gzip checksum is tested only at the end of the stream.
        io::copy(stream, &mut io::sink())?;
        Ok(archive)
    }

    /// Adds a member. As when a tar is unpacked, it hides an earlier one of the same name.
    pub fn push(&mut self, member: Member) {
        self.by_name.insert(member.name.clone(), self.members.len());
        self.members.push(member);
    }

    /// The members, in the file's order.
    pub fn members(&self) -> &[Member] {
        &self.members
    }

    /// The content of the member called `name`.
    pub fn get(&self, name: &str) -> Option<&Bytes> {
        self.by_name.get(name).map(|&index| &self.members[index].data)
    }

    pub(super) fn require(&self, name: &str) -> Result<&Bytes, NeffError> {
        self.get(name).ok_or_else(|| NeffError::MissingMember(name.to_owned()))
    }

    pub(super) fn json<'a, T: Deserialize<'a>>(&'a self, name: &str) -> Result<T, NeffError> {
        // Validating once is faster than letting the parser validate each string.
        let text = str::from_utf8(self.require(name)?).map_err(|error| NeffError::member(name, error))?;
        serde_json::from_str(text).map_err(|error| NeffError::member(name, error))
    }
}
