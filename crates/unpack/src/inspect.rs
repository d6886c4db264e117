//! What the unpacker asks of its user, and what it gives back.

use bytes::Bytes;
use npuscope_ledger::Digest;

use crate::Problem;

/// Looks at the files that are not containers. It is called from several threads at once.
pub trait Inspector: Sync {
    /// What it has to say about a file.
    type Notes: Default + Send;

    /// Looks at a whole file. `name` is its name in its container.
    fn inspect(&self, name: &str, bytes: &Bytes) -> Inspection<Self::Notes>;

    /// Looks at a static library as a whole, whose members can mean more together than one by one.
    ///
    /// Its children are further names for what its members hold: they can be located and extracted, and are not walked.
    fn inspect_static_library(&self, _name: &str, _bytes: &Bytes) -> Inspection<Self::Notes> {
        Inspection::default()
    }

    /// Whether a large file that starts with `head` must be buffered for [`Inspector::inspect`].
    ///
    /// If not, it is only streamed past [`Inspector::first_embedded`].
    fn needs_whole(&self, head: &[u8]) -> bool;

    /// Where in this piece of a streamed file an embedded file may start. Pieces overlap by 64 bytes.
    fn first_embedded(&self, piece: &[u8]) -> Option<usize>;

    /// The files embedded after the first byte of `tail`, which is a streamed file from `offset` on.
    fn embedded(&self, tail: &Bytes, offset: u64) -> Vec<Child>;

    /// Whether [`Node::expanded_sha256`] is wanted. It costs one more pass over the content.
    fn wants_expanded_digests(&self) -> bool {
        false
    }

    /// Another `bytes` bytes were hashed.
    fn advanced(&self, _bytes: u64) {}
}

/// What an [`Inspector`] makes of a file.
#[derive(Default)]
pub struct Inspection<N> {
    /// What the file is, if that is more than text or data.
    pub kind: Option<&'static str>,
    /// Goes to [`Node::notes`].
    pub notes: N,
    /// Files inside it, which are walked like the members of a container.
    pub children: Vec<Child>,
}

/// A file inside one that is not an archive: a carved image, or a member of a compiled model.
#[derive(Clone, Debug)]
pub struct Child {
    /// Its name in paths.
    pub name: String,
    /// Its content. Use [`Bytes::slice`] for a part of the parent, which copies nothing.
    pub bytes: Bytes,
}

/// A file, with everything found inside it.
#[derive(Debug, Default)]
pub struct Node<N> {
    /// Its name in its container; for an input, its whole path.
    pub name: String,
    /// What it is, such as `directory`, `tar+gzip`, `symlink` or whatever the inspector said.
    pub kind: String,
    /// Its length, or as much as could be read.
    pub size: u64,
    /// `None` if it has no content or could not be read whole.
    pub sha256: Option<Digest>,
    /// The digest of a compressed file's content, if the inspector wants those.
    pub expanded_sha256: Option<Digest>,
    /// What a link points at.
    pub link: Option<String>,
    /// What is wrong with it.
    pub problems: Vec<Problem>,
    /// What the inspector said.
    pub notes: N,
    /// Its members, in the container's order.
    pub children: Vec<Node<N>>,
}

impl<N> Node<N> {
    /// The kind of a folder, whose members are joined to its path by `/`.
    pub const DIRECTORY: &'static str = "directory";
}
