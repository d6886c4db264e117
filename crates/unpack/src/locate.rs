//! Finding what a path names, on disk or inside containers.

use std::{
    io,
    path::{Path, PathBuf},
};

use bytes::Bytes;
use npuscope_ledger::{PATH_SEPARATOR, text};

use crate::{
    Inspector, Names, Problem, Unpacker,
    containers::{Archive, Opened, Opening, directory::name_of},
    entry::{Content, Data, Entry, Sink, Stop, without_dot},
    limits::Budget,
    sniff::{Closed, Container},
    stream::Watched,
};

/// Suggestions for a mistyped member come from this many names at most.
const MOST_CANDIDATES: usize = 100_000;

/// Why a path names nothing that can be read.
#[derive(Debug, thiserror::Error)]
pub enum LocateError {
    /// The file, or a container on the way, cannot be read.
    #[error("{path}: {problem}")]
    Unreadable {
        /// As far as the path was followed.
        path: String,
        /// What is wrong there.
        problem: Problem,
    },
    /// A container has no member of that name.
    #[error("{path} has no member {member:?}; {}", suggestion(nearest))]
    NoMember {
        /// The container.
        path: String,
        /// The rest of the path.
        member: String,
        /// Members with a similar name.
        nearest: Vec<String>,
    },
    /// The member is a link or a device.
    #[error("{path} is {what}")]
    NotAFile {
        /// The member.
        path: String,
        /// What it is instead, and what to do.
        what: String,
    },
}

fn suggestion(nearest: &[String]) -> String {
    if nearest.is_empty() {
        "`scan --files` lists them".into()
    } else {
        format!("did you mean {}?", nearest.join(" or "))
    }
}

/// What a path names.
#[derive(Clone, Debug)]
pub struct Input {
    /// The path as a ledger gives it: from the name of the file on disk onwards.
    pub path: String,
    pub(crate) target: Target,
    /// Whether it lies inside a container, and whether it has an executable's mode there.
    pub(crate) is_member: bool,
    pub(crate) executable: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Target {
    Directory(PathBuf),
    File(Bytes),
    /// The members of `archive` whose names start with `prefix`, which ends in a slash.
    Folder {
        archive: Bytes,
        prefix: String,
    },
}

impl Input {
    /// Bytes that are already in memory.
    pub fn from_bytes(name: impl Into<String>, bytes: Bytes) -> Self {
        Self { path: name.into(), target: Target::File(bytes), is_member: false, executable: false }
    }

    /// The content, unless it is a folder.
    pub fn bytes(&self) -> Option<&Bytes> {
        match &self.target {
            Target::File(bytes) => Some(bytes),
            Target::Directory(_) | Target::Folder { .. } => None,
        }
    }

    /// Whether it is a folder, an archive or a compressed file.
    pub fn is_container(&self) -> bool {
        self.bytes().is_none_or(|bytes| Container::sniff(bytes).is_some())
    }

    /// The last component of the path.
    pub fn file_name(&self) -> &str {
        let member = self.path.rsplit(PATH_SEPARATOR).next().unwrap_or(&self.path);
        member.rsplit('/').next().unwrap_or(member)
    }
}

impl<I: Inspector> Unpacker<'_, I> {
    /// Follows `path`, which may reach inside containers with `::`. `-` is standard input.
    pub fn locate(&self, path: &Path) -> Result<Input, LocateError> {
        let (on_disk, inside) = split(path);
        let unreadable = |problem| LocateError::Unreadable { path: name_of(on_disk), problem };
        let input = if on_disk == Path::new("-") {
            Input::from_bytes("-", self.memory.read_whole(&mut io::stdin().lock(), None).map_err(unreadable)?)
        } else if on_disk.is_dir() {
            if let Some(inside) = inside {
                return self.locate(&on_disk.join(inside));
            }
            std::fs::read_dir(on_disk).map_err(Problem::unreadable).map_err(unreadable)?;
            Input { target: Target::Directory(on_disk.into()), ..Input::from_bytes(own_name(on_disk), Bytes::new()) }
        } else {
            Input::from_bytes(own_name(on_disk), self.memory.read_file(on_disk).map_err(unreadable)?)
        };
        match (inside, input.bytes()) {
            (Some(inside), Some(bytes)) => self.descend(&input, bytes, inside, &self.budget(bytes.len()), 0),
            _ => Ok(input),
        }
    }

    /// `input` without its compression, if it is one compressed file and no archive.
    pub fn decompressed(&self, input: Input) -> Result<Input, LocateError> {
        let Some(bytes) =
            input.bytes().filter(|bytes| matches!(Container::sniff(bytes), Some(Container::Compressed(_))))
        else {
            return Ok(input);
        };
        let budget = self.budget(bytes.len());
        let mut first = FirstName(None);
        let opened = read_members(self.inspector, input.file_name(), bytes, &budget, &mut first);
        match first.0.filter(|_| opened.is_some_and(|opened| opened.is_lone_file())) {
            Some(name) => self.descend(&input, bytes, &name, &budget, 0),
            None => Ok(input),
        }
    }

    fn descend(
        &self,
        outer: &Input,
        bytes: &Bytes,
        wanted: &str,
        budget: &Budget,
        depth: usize,
    ) -> Result<Input, LocateError> {
        if depth >= self.limits.depth {
            return Err(LocateError::Unreadable {
                path: outer.path.clone(),
                problem: Problem::Depth(self.limits.depth),
            });
        }
        let wanted = without_dot(wanted);
        let (names, seen) = Default::default();
        let mut search =
            Search { unpacker: self, outer, bytes, wanted, budget, depth, names, seen, found: None, problem: None };
        let opened = read_members(self.inspector, outer.file_name(), bytes, budget, &mut search);
        match search {
            Search { found: Some(found), .. } => found,
            Search { problem: Some(problem), .. } => Err(LocateError::Unreadable { path: outer.path.clone(), problem }),
            // Compression adds no step, so the members of a compressed model can be named directly.
            Search { seen, .. } if opened.is_some_and(|opened| opened.is_lone_file()) && seen.len() == 1 => {
                self.descend(outer, bytes, &format!("{}{PATH_SEPARATOR}{wanted}", seen[0]), budget, depth)
            }
            Search { seen, .. } => {
                let member = wanted.split(PATH_SEPARATOR).next().unwrap_or(wanted);
                let file_name = member.rsplit('/').next();
                let mut nearest: Vec<_> =
                    seen.iter().filter(|name| name.rsplit('/').next() == file_name).take(3).cloned().collect();
                if nearest.is_empty() {
                    nearest.extend(
                        text::nearest(member, seen.iter().map(String::as_str), 1).into_iter().map(String::from),
                    );
                }
                Err(LocateError::NoMember { path: outer.path.clone(), member: member.into(), nearest })
            }
        }
    }
}

/// Splits a path into the part on disk and the part inside. A file whose own name holds `::` wins.
fn split(path: &Path) -> (&Path, Option<&str>) {
    let Some(text) = path.to_str().filter(|_| !path.exists()) else { return (path, None) };
    let halves = || {
        text.match_indices(PATH_SEPARATOR).map(|(at, _)| (Path::new(&text[..at]), &text[at + PATH_SEPARATOR.len()..]))
    };
    let found = halves().find(|(on_disk, _)| on_disk.exists()).or_else(|| halves().next());
    found.map_or((path, None), |(on_disk, inside)| (on_disk, Some(inside)))
}

/// The name of a file or folder, whatever the working folder and however it was spelled.
fn own_name(path: &Path) -> String {
    let resolved = || path.canonicalize().ok()?.file_name().map(|name| name_of(name.as_ref()));
    path.file_name().map(|name| name_of(name.as_ref())).or_else(resolved).unwrap_or_else(|| "root".into())
}

/// Gives `sink` what a file holds, one level down: a container's members, or else what the inspector finds.
pub(crate) fn read_members(
    inspector: &impl Inspector,
    name: &str,
    bytes: &Bytes,
    budget: &Budget,
    sink: &mut dyn Sink,
) -> Option<Opened> {
    if let Some(container) = Container::sniff(bytes) {
        if matches!(container, Container::Archive(Archive::Ar)) {
            give_children(inspector.inspect_static_library(name, bytes).children, budget, sink);
        }
        return Some(Opening::new(name, budget, sink).read(container, Content::Whole(bytes.clone())));
    }
    match Closed::sniff(bytes) {
        Some(closed) => sink.problem(Problem::NotOpened(closed.description.into())),
        None => give_children(inspector.inspect(name, bytes).children, budget, sink),
    }
    None
}

/// Gives `sink` the files that an inspector found, as if they were a container's members.
pub(crate) fn give_children(children: Vec<crate::Child>, budget: &Budget, sink: &mut dyn Sink) {
    let given = children.into_iter().try_for_each(|child| {
        // Images can overlap, and a model's members were compressed, so neither is bounded by the parent's size.
        budget.expand(child.bytes.len() as u64)?;
        sink.entry(child.name.as_bytes(), Entry::file(Data::plain(child.bytes), 0))
    });
    if let Err(Stop::Problem(problem)) = given {
        sink.problem(problem);
    }
}

/// Takes the name of the first member, and stops.
struct FirstName(Option<String>);

impl Sink for FirstName {
    fn entry(&mut self, name: &[u8], _: Entry) -> Result<(), Stop> {
        self.0 = Some(Names::default().of_member(name).0);
        Err(Stop::Satisfied)
    }

    fn problem(&mut self, _: Problem) {}
}

/// The sink that looks for the next step of a path.
struct Search<'a, I> {
    unpacker: &'a Unpacker<'a, I>,
    outer: &'a Input,
    bytes: &'a Bytes,
    wanted: &'a str,
    budget: &'a Budget,
    depth: usize,
    names: Names,
    seen: Vec<String>,
    found: Option<Result<Input, LocateError>>,
    problem: Option<Problem>,
}

impl<I: Inspector> Search<'_, I> {
    fn member(&self, name: &str, entry: Entry) -> Result<Input, LocateError> {
        let path = format!("{}{PATH_SEPARATOR}{name}", self.outer.path);
        let read = |content: Content| match content {
            Content::Whole(bytes) => Ok(bytes),
            Content::Stream { reader, size } => self.budget.memory.read_whole(&mut Watched::new(reader, size), size),
        };
        match entry {
            Entry::File { data, executable } => match data.open(self.budget, read) {
                Ok(bytes) => Ok(Input { path, target: Target::File(bytes), is_member: true, executable }),
                Err(problem) => Err(LocateError::Unreadable { path, problem }),
            },
            Entry::Unreadable(problem) => Err(LocateError::Unreadable { path, problem }),
            Entry::Symlink(target) | Entry::Hardlink(target) => Err(LocateError::NotAFile {
                path,
                what: format!("a link, and links are not followed; name its target, {target:?}"),
            }),
            Entry::Device => Err(LocateError::NotAFile { path, what: "a device node, which has no content".into() }),
        }
    }
}

impl<I: Inspector> Sink for Search<'_, I> {
    fn entry(&mut self, name: &[u8], entry: Entry) -> Result<(), Stop> {
        self.budget.add_member()?;
        let (name, _) = self.names.of_member(name);
        let folder = self.wanted.trim_end_matches('/');
        let found = match self.wanted.strip_prefix(&name).map(|rest| (rest, rest.strip_prefix(PATH_SEPARATOR))) {
            Some(("", _)) => self.member(&name, entry),
            Some((_, Some(inside))) => self.member(&name, entry).and_then(|member| {
                let bytes = member.bytes().cloned().unwrap_or_default();
                self.unpacker.descend(&member, &bytes, inside, self.budget, self.depth + 1)
            }),
            _ if folder.is_empty() || name.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/')) => {
                let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
                let path = format!("{}{PATH_SEPARATOR}{folder}", self.outer.path);
                Ok(Input {
                    path,
                    target: Target::Folder { archive: self.bytes.clone(), prefix },
                    is_member: true,
                    executable: false,
                })
            }
            _ => {
                if self.seen.len() < MOST_CANDIDATES {
                    self.seen.push(name);
                }
                return Ok(());
            }
        };
        // After a miss the search goes on, because a later member's own name can hold `::`.
        let is_final = found.is_ok();
        self.found = Some(found);
        if is_final { Err(Stop::Satisfied) } else { Ok(()) }
    }

    fn problem(&mut self, problem: Problem) {
        self.problem.get_or_insert(problem);
    }
}
