//! Container formats, one module each, and the compression layers around them.

mod ar;
mod cpio;
pub(crate) mod directory;
mod rpm;
mod squashfs;
mod tar;
pub(crate) mod zip;
mod zip_recovery;

use std::io::{Cursor, Read};

use npuscope_ledger::Digest;

use crate::{
    Problem,
    codec::Codec,
    entry::{Content, Data, Entry, Sink, Stop},
    limits::Budget,
    memory::WHOLE,
    read_ahead::ReadAhead,
    sniff::Container,
    stream::{Watched, rejoin},
};

/// Enough to recognise any format that can be opened.
const ARCHIVE_HEAD: usize = 1024;

/// A container of named members.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Archive {
    Zip,
    Tar,
    Ar,
    Deb,
    Cpio,
    Rpm,
    Squashfs,
}

impl Archive {
    pub fn sniff(head: &[u8]) -> Option<Self> {
        Some(match head {
            // Tar comes first, because it starts with a name, which can look like any signature.
            _ if tar::is_header(head) => Self::Tar,
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Self::Zip,
            _ if head.starts_with(b"!<arch>\ndebian-binary") => Self::Deb,
            _ if head.starts_with(b"!<arch>\n") || head.starts_with(b"!<thin>\n") => Self::Ar,
            _ if cpio::is_header(head) => Self::Cpio,
            [0xed, 0xab, 0xee, 0xdb, ..] => Self::Rpm,
            _ if squashfs::is_superblock(head) => Self::Squashfs,
            _ => return None,
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Zip => "zip",
            Self::Tar => "tar",
            Self::Ar => "ar",
            Self::Deb => "deb",
            Self::Cpio => "cpio",
            Self::Rpm => "rpm",
            Self::Squashfs => "squashfs",
        }
    }
}

/// The reading of one container file, through all its layers.
pub(crate) struct Opening<'a> {
    /// The file's own name, for the content of a compressed file that is no archive.
    name: &'a str,
    budget: &'a Budget,
    sink: &'a mut dyn Sink,
    hash_expanded: bool,
    opened: Opened,
}

/// What was learnt about a container while reading it.
#[derive(Default)]
pub(crate) struct Opened {
    /// Its formats, outermost first.
    layers: Vec<Container>,
    /// The digest of what its outermost compression layer holds, if that was asked for.
    pub expanded_sha256: Option<Digest>,
}

impl Opened {
    /// For example `zip`, `gzip` or `tar+gzip`.
    pub fn kind(&self) -> String {
        let is_package = |layer: &Container| *layer == Container::Archive(Archive::Rpm);
        let shown = self.layers.iter().position(is_package).map_or(self.layers.len(), |at| at + 1);
        self.layers[..shown].iter().rev().map(|layer| layer.name()).collect::<Vec<_>>().join("+")
    }

    /// Whether it is one compressed file and no archive.
    pub fn is_lone_file(&self) -> bool {
        matches!(self.layers.last(), Some(Container::Compressed(_)))
    }
}

impl<'a> Opening<'a> {
    pub fn new(name: &'a str, budget: &'a Budget, sink: &'a mut dyn Sink) -> Self {
        Self { name, budget, sink, hash_expanded: false, opened: Opened::default() }
    }

    pub fn hashing_expanded(self, hash_expanded: bool) -> Self {
        Self { hash_expanded, ..self }
    }

    /// Gives every entry and problem to the sink.
    pub fn read(mut self, container: Container, content: Content) -> Opened {
        if let Err(Stop::Problem(problem)) = self.layer(container, content) {
            self.sink.problem(problem);
        }
        self.opened
    }

    fn layer(&mut self, container: Container, content: Content) -> Result<(), Stop> {
        if self.opened.layers.len() > self.budget.limits.depth {
            return Err(Problem::Depth(self.budget.limits.depth).into());
        }
        self.opened.layers.push(container);
        let read = match container {
            Container::Compressed(codec) => return self.decompress(codec, content),
            Container::Archive(Archive::Tar) => return tar::read(content, self.budget, self.sink),
            Container::Archive(Archive::Cpio) => return cpio::read(&mut content.into_reader(), self.sink),
            Container::Archive(Archive::Rpm) => {
                let mut reader = content.into_reader();
                rpm::skip_headers(&mut reader)?;
                return self.payload(&mut Watched::new(reader, None));
            }
            Container::Archive(Archive::Zip) => zip::read,
            Container::Archive(Archive::Ar | Archive::Deb) => ar::read,
            Container::Archive(Archive::Squashfs) => squashfs::read,
        };
        // These need random access. If the stream fails, whoever owns it reports that.
        read(&content.into_bytes(self.budget).0, self.budget, self.sink)
    }

    fn decompress(&mut self, codec: Codec, content: Content) -> Result<(), Stop> {
        let memory = self.budget.limits.memory;
        let decoder: Box<dyn Read> = match content {
            Content::Whole(bytes) if bytes.len() as u64 > WHOLE => {
                Box::new(ReadAhead::new(move || codec.decoder(Cursor::new(bytes), memory))?)
            }
            content => codec.decoder(content.into_reader(), memory)?,
        };
        let hashing = std::mem::take(&mut self.hash_expanded);
        let mut expanded = Watched::new(self.budget.metered(decoder), None).hashing(hashing);
        let ended = self.payload(&mut expanded);
        if !matches!(ended, Err(Stop::Satisfied)) {
            // The layer's own failure is the cause of whatever went wrong inside it.
            self.opened.expanded_sha256 = expanded.finish()?.or(self.opened.expanded_sha256);
        }
        ended
    }

    /// What lies under a layer: another container, which adds no step to the path, or a lone file.
    fn payload(&mut self, stream: &mut Watched<impl Read>) -> Result<(), Stop> {
        let head = stream.head(ARCHIVE_HEAD);
        let container = Container::sniff(&head);
        let reader = &mut rejoin(head, stream);
        match container {
            Some(container) => self.layer(container, Content::Stream { reader, size: None }),
            None if self.opened.is_lone_file() && !self.opened.layers.contains(&Container::Archive(Archive::Rpm)) => {
                let name = Codec::content_name(self.name.rsplit('/').next().unwrap_or(self.name));
                self.sink.entry(name.as_bytes(), Entry::file(Data::Stream { reader, size: None }, 0))
            }
            None => Err(Problem::NotOpened("an rpm whose payload is not a classic cpio archive".into()).into()),
        }
    }
}
