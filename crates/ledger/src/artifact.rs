//! The files that a ledger speaks about.

use std::{fmt, ops::Range};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Digest, Source};

/// Stands between a container's path and the name of a member inside it.
pub const PATH_SEPARATOR: &str = "::";

/// The position of an artifact in its ledger's list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct ArtifactId(pub usize);

impl fmt::Display for ArtifactId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// An input, a member of a container, or an image carved out of a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Artifact {
    /// Its position in the list of artifacts.
    pub id: ArtifactId,
    /// The artifact that holds it; null for an input.
    pub parent: Option<ArtifactId>,
    /// The input's own name, then `::` and a member's name for each level of nesting.
    pub path: String,
    /// What its content is, such as `elf`, `zip` or `nbg`.
    pub kind: String,
    /// Its length in bytes; for a damaged member, as much as could be read.
    pub size: u64,
    /// Null where there is no content (a folder, link or device) or it could not be read whole.
    pub sha256: Option<Digest>,
    /// What a link points at. Links are never followed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub link: Option<String>,
}

impl Artifact {
    /// What its path adds to that of `holder`, at any depth; `None` if it does not lie inside it.
    pub fn name_in(&self, holder: &Self) -> Option<&str> {
        let rest = self.path.strip_prefix(holder.path.as_str())?;
        // An archive that is read as a folder ends in the separator already.
        if holder.path.ends_with(PATH_SEPARATOR) {
            return Some(rest);
        }
        rest.strip_prefix(PATH_SEPARATOR).or_else(|| rest.strip_prefix('/'))
    }

    /// The last component of the path.
    pub fn file_name(&self) -> &str {
        let member = self.path.rsplit(PATH_SEPARATOR).next().unwrap_or(&self.path);
        member.rsplit('/').next().unwrap_or(member)
    }
}

/// An artifact's bytes together with its id: all that is needed to state facts about it.
#[derive(Clone, Copy, Debug)]
pub struct Subject<'a> {
    /// The artifact.
    pub id: ArtifactId,
    /// Its whole content.
    pub bytes: &'a [u8],
}

impl Subject<'_> {
    /// Hashes `range`, or as much of it as the artifact has, as evidence for a fact.
    pub fn source(&self, range: Range<usize>) -> Source {
        let end = range.end.min(self.bytes.len());
        let start = range.start.min(end);
        let sha256 = Digest::of(&self.bytes[start..end]);
        Source::Bytes { artifact: self.id, offset: start.into(), length: (end - start) as u64, sha256 }
    }

    /// Hashes the whole artifact as evidence for a fact.
    pub fn whole(&self) -> Source {
        self.source(0..self.bytes.len())
    }
}
