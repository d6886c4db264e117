//! What every container format is reduced to: a sequence of named entries.

use std::{
    collections::HashMap,
    io::{Cursor, Read},
};

use bytes::Bytes;
use npuscope_ledger::text::{escapes_its_folder, name_from_bytes};

use crate::{Problem, containers::zip::Packed, limits::Budget};

/// Four times Linux's limit on a path. A longer name is cut, so that names cannot fill the memory.
const LONGEST_NAME: usize = 16_384;

/// Takes a container's entries in order. An error stops the container.
pub(crate) trait Sink {
    fn entry(&mut self, name: &[u8], entry: Entry) -> Result<(), Stop>;

    /// A problem with the container itself, after which it goes on.
    fn problem(&mut self, problem: Problem);
}

/// Why a container was not read to its end.
pub(crate) enum Stop {
    /// The sink has what it wanted.
    Satisfied,
    Problem(Problem),
}

impl<P: Into<Problem>> From<P> for Stop {
    fn from(problem: P) -> Self {
        Self::Problem(problem.into())
    }
}

/// A member. Folders are not entries: they follow from the names.
pub(crate) enum Entry<'a> {
    File {
        data: Data<'a>,
        executable: bool,
    },
    Symlink(String),
    Hardlink(String),
    /// A device node, a named pipe or a socket.
    Device,
    /// A file whose content cannot be had.
    Unreadable(Problem),
}

impl<'a> Entry<'a> {
    pub fn file(data: Data<'a>, mode: u32) -> Self {
        Self::File { data, executable: mode & 0o100 != 0 }
    }
}

/// A file's content.
pub(crate) enum Data<'a> {
    /// It must be read before the next entry.
    Stream { reader: &'a mut dyn Read, size: Option<u64> },
    /// It can be read later, on any thread.
    Stored(Stored),
}

pub(crate) enum Stored {
    Plain(Bytes),
    Packed(Packed),
}

/// Content that is ready to be read.
pub(crate) enum Content<'a> {
    Whole(Bytes),
    Stream { reader: &'a mut dyn Read, size: Option<u64> },
}

impl Data<'_> {
    pub fn plain(bytes: Bytes) -> Self {
        Self::Stored(Stored::Plain(bytes))
    }

    /// Lends the content to `reader`, whole where that is cheap.
    pub fn open<T>(self, budget: &Budget, reader: impl FnOnce(Content) -> T) -> T {
        match self {
            Self::Stream { reader: stream, size } => reader(Content::Stream { reader: stream, size }),
            Self::Stored(Stored::Plain(bytes)) => reader(Content::Whole(bytes)),
            Self::Stored(Stored::Packed(packed)) => packed.open(budget, reader),
        }
    }
}

impl Stored {
    pub fn size(&self) -> u64 {
        match self {
            Self::Plain(bytes) => bytes.len() as u64,
            Self::Packed(packed) => packed.size,
        }
    }
}

impl<'a> Content<'a> {
    pub fn into_bytes(self, budget: &Budget) -> (Bytes, Option<Problem>) {
        match self {
            Self::Whole(bytes) => (bytes, None),
            Self::Stream { reader, size } => budget.memory.read_all(reader, size),
        }
    }

    pub fn into_reader(self) -> Box<dyn std::io::BufRead + 'a> {
        match self {
            Self::Whole(bytes) => Box::new(Cursor::new(bytes)),
            Self::Stream { reader, .. } => Box::new(std::io::BufReader::with_capacity(crate::stream::CHUNK, reader)),
        }
    }
}

/// Gives each member of a container a name of its own: the second `x` is `x#2`.
#[derive(Default)]
pub struct Names(HashMap<String, usize>);

impl Names {
    /// `name` if it is still free, or else the first free numbered form of it.
    pub fn unique(&mut self, name: &str) -> String {
        let mut unique = name.to_owned();
        while self.0.contains_key(&unique) {
            let uses = self.0.entry(name.to_owned()).or_default();
            *uses += 1;
            unique = format!("{name}#{uses}");
        }
        self.0.insert(unique.clone(), 1);
        unique
    }

    /// The name by which a member is addressed, and what is wrong with the name that it has in its container.
    pub(crate) fn of_member(&mut self, raw: &[u8]) -> (String, Vec<Problem>) {
        let name = name_from_bytes(&raw[..raw.len().min(LONGEST_NAME)]);
        let name = match without_dot(&name) {
            "" => "unnamed",
            name => name,
        };
        let unique = self.unique(name);
        let duplicate = (unique != name).then(|| Problem::DuplicateName(name.into()));
        let escape = escapes_its_folder(name).then(|| Problem::UnsafePath(name.into()));
        (unique, duplicate.into_iter().chain(escape).collect())
    }
}

/// `tar c .` starts every name with `./`, which nobody wants to type.
pub(crate) fn without_dot(name: &str) -> &str {
    name.trim_start_matches("./")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_numbered_name_never_takes_a_real_one() {
        let mut names = Names::default();
        let given = ["x", "x#2", "x", "x#3", "x"].map(|name| names.unique(name));
        assert_eq!(given, ["x", "x#2", "x#3", "x#3#2", "x#4"]);
    }
}
