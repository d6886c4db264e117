//! What can go wrong with a member. A problem is part of the result: the rest is still read.

use std::io;

use npuscope_ledger::{Finding, text};

/// Something wrong with a member or a container.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    /// The data ends early.
    #[error("cut off: {0}")]
    Truncated(String),
    /// The data is wrong.
    #[error("damaged: {0}")]
    Damaged(String),
    /// The format is known, but npuscope does not read it.
    #[error("not opened: it is {0}")]
    NotOpened(String),
    /// The operating system refused.
    #[error("cannot be read: {0}")]
    Unreadable(String),
    /// An earlier member has the same name.
    #[error("an earlier member is also named {0:?}; most tools keep only one of them")]
    DuplicateName(String),
    /// The name or the link leads out of the folder that it would be extracted to.
    #[error("{0:?} leads outside the folder that it would be extracted to")]
    UnsafePath(String),
    /// A member that cannot be represented on disk.
    #[error("not written: {0}")]
    NotWritten(String),
    /// [`crate::Limits::depth`] was reached.
    #[error("not opened: containers are nested more than {0} deep")]
    Depth(usize),
    /// [`crate::Limits::expanded`] was reached.
    #[error("reading stopped: the input expands to more than {}", text::size(*.0))]
    Expanded(u64),
    /// [`crate::Limits::ratio`] was reached.
    #[error("reading stopped: the input expands to more than {0} times its size")]
    Ratio(u64),
    /// [`crate::Limits::members`] was reached.
    #[error("reading stopped: the input has more than {} members", text::grouped(*.0))]
    Members(u64),
    /// A decompressor needs more than [`crate::Limits::memory`].
    #[error("not opened: decompressing it takes more than {} of memory", text::size(*.0))]
    Memory(u64),
}

impl Problem {
    /// Whether some content went unread because of it.
    pub fn is_gap(&self) -> bool {
        !matches!(self, Self::DuplicateName(_) | Self::UnsafePath(_))
    }

    /// Whether it ends the reading of a whole input file.
    pub(crate) fn is_exhaustion(&self) -> bool {
        matches!(self, Self::Expanded(_) | Self::Ratio(_) | Self::Members(_))
    }

    /// The problem as a finding, with its fix.
    pub fn finding(&self) -> Finding {
        let (code, fix) = match self {
            Self::Truncated(_) => ("archive.truncated", "Download or copy the file again."),
            Self::Damaged(_) => ("archive.damaged", "Download or copy the file again."),
            Self::NotOpened(_) => {
                ("archive.not_opened", "Mount it or unpack it with its own tool, then scan the folder.")
            }
            Self::Unreadable(_) => ("archive.unreadable", "Check the permissions, and the free space in TMPDIR."),
            Self::DuplicateName(_) => ("archive.duplicate_name", "Address each copy by the path shown."),
            Self::UnsafePath(_) => {
                ("archive.unsafe_path", "Do not unpack this archive with a tool that trusts its names.")
            }
            Self::NotWritten(_) => ("extract.not_written", "Extract this member by its own path."),
            Self::Depth(_) => ("limit.depth", "If you trust the input, raise --max-depth."),
            Self::Expanded(_) => ("limit.size", "If you trust the input, raise --max-size."),
            Self::Ratio(_) => ("limit.size", "If you trust the input, raise --max-ratio."),
            Self::Members(_) => ("limit.members", "If you trust the input, raise --max-members."),
            Self::Memory(_) => ("limit.memory", "If you trust the input, raise --max-memory."),
        };
        let finding = if self.is_gap() { Finding::error } else { Finding::warning };
        finding(code, self.to_string()).fix(fix)
    }

    pub(crate) fn unreadable(error: io::Error) -> Self {
        Self::Unreadable(error.to_string())
    }
}

/// A problem travels through decompressors inside an I/O error, and comes out as it went in.
impl From<Problem> for io::Error {
    fn from(problem: Problem) -> Self {
        Self::other(problem)
    }
}

impl From<io::Error> for Problem {
    fn from(error: io::Error) -> Self {
        match error.downcast::<Self>() {
            Ok(problem) => problem,
            Err(error) if error.raw_os_error().is_some() => Self::unreadable(error),
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Self::Truncated("the data ends early".into()),
            Err(error) => Self::Damaged(error.to_string()),
        }
    }
}
