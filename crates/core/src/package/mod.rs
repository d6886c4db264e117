//! From a path to artifacts in a ledger, and to the bytes of those that a command needs.

mod inspector;

use std::{collections::BTreeMap, path::Path};

pub(crate) use inspector::Recognisers;
use npuscope_ledger::{Artifact, ArtifactId, Digest, Ledger, PATH_SEPARATOR, Subject};
use npuscope_unpack::{Bytes, Input, Names, Node};

use crate::{Error, Result, Settings, formats::Candidate};

/// How to read a package.
#[derive(Clone, Copy)]
pub(crate) struct Reading<'a> {
    /// Whether to keep a file's bytes, given the file and whether it is NPU content. Containers are never kept.
    pub keep: &'a (dyn Fn(&Candidate, bool) -> bool + Sync),
    /// Goes before every path, as `old:` does in a diff.
    pub prefix: &'a str,
    /// Whether to fill [`Package::expanded_digests`].
    pub expanded_digests: bool,
}

impl Reading<'_> {
    /// Keeps no bytes.
    pub const LISTING: Self = Self { keep: &|_, _| false, prefix: "", expanded_digests: false };
    /// Keeps the bytes of NPU content.
    pub const NPU_CONTENT: Self = Self { keep: &|_, is_npu_content| is_npu_content, ..Self::LISTING };
}

/// An artifact whose bytes are at hand.
#[derive(Clone)]
pub(crate) struct File {
    pub id: ArtifactId,
    pub path: String,
    pub bytes: Bytes,
    /// The names of the formats that claimed it.
    pub formats: Vec<&'static str>,
}

impl File {
    /// Reads the one file that `path` names, looking through compression, and lists it as an artifact of `kind`.
    ///
    /// Nothing is recognised: this is for a command that knows what it wants.
    pub fn open(path: &Path, kind: &str, settings: &Settings, ledger: &mut Ledger) -> Result<Self> {
        Self::of_input(&locate(path, settings)?, kind, ledger)
    }

    /// Like [`File::open`], for an input that was located already.
    pub fn of_input(input: &Input, kind: &str, ledger: &mut Ledger) -> Result<Self> {
        let bytes =
            input.bytes().ok_or_else(|| Error::input(&input.path, "this is a folder; name a file in it"))?.clone();
        let path = root_names(ledger).unique(&input.path);
        let (size, sha256) = (bytes.len() as u64, Some(Digest::of(&bytes)));
        let artifact = Artifact {
            id: ArtifactId::default(),
            parent: None,
            path: path.clone(),
            kind: kind.into(),
            size,
            sha256,
            link: None,
        };
        Ok(Self { id: ledger.add_artifact(artifact), path, bytes, formats: Vec::new() })
    }

    pub fn subject(&self) -> Subject<'_> {
        Subject { id: self.id, bytes: &self.bytes }
    }

    /// The error for a file that cannot be read at all.
    pub fn error(&self, message: impl std::fmt::Display) -> Error {
        Error::input(&self.path, message)
    }
}

/// What `path` names. One compressed file stands for its content.
pub(crate) fn locate(path: &Path, settings: &Settings) -> Result<Input> {
    let recognisers = Recognisers::new(settings);
    let unpacker = recognisers.unpacker();
    Ok(unpacker.decompressed(unpacker.locate(path)?)?)
}

/// An input that was read to the bottom. Its artifacts, with what the formats said of them, are in the ledger.
pub(crate) struct Package {
    /// The input itself. The artifacts below it follow it in the ledger.
    pub root: ArtifactId,
    /// The files that were kept, in the ledger's order.
    pub files: Vec<File>,
    /// The digest of each compressed file's content, if asked for.
    pub expanded_digests: BTreeMap<ArtifactId, Digest>,
}

impl Package {
    /// Reads everything below `path` into `ledger`.
    pub fn open(path: &Path, reading: Reading, settings: &Settings, ledger: &mut Ledger) -> Result<Self> {
        let input = Recognisers::new(settings).unpacker().locate(path)?;
        Ok(Self::of_input(&input, reading, settings, ledger))
    }

    /// Like [`Package::open`], for an input that was located already.
    pub fn of_input(input: &Input, reading: Reading, settings: &Settings, ledger: &mut Ledger) -> Self {
        let tree = Recognisers { settings, reading }.unpacker().walk(input);
        let path = root_names(ledger).unique(&format!("{}{}", reading.prefix, input.path));
        Self::of_tree(tree, path, ledger)
    }

    /// Lists a walked tree in `ledger`, with its root at `path`.
    pub fn of_tree(tree: Tree, path: String, ledger: &mut Ledger) -> Self {
        let root = ArtifactId(ledger.artifacts().len());
        let mut package = Self { root, files: Vec::new(), expanded_digests: BTreeMap::new() };
        package.record(tree, None, path, ledger);
        package
    }

    /// The kept files that the format called `format` claimed.
    pub fn files_of(&self, format: &str) -> Vec<&File> {
        self.files.iter().filter(|file| file.formats.contains(&format)).collect()
    }

    fn record(&mut self, node: Tree, parent: Option<ArtifactId>, path: String, ledger: &mut Ledger) {
        let Node { kind, size, sha256, link, .. } = node;
        let joint = if kind != Tree::DIRECTORY {
            PATH_SEPARATOR
        } else if path.ends_with(PATH_SEPARATOR) {
            ""
        } else {
            "/"
        };
        let id = ledger.add_artifact(Artifact {
            id: ArtifactId::default(),
            parent,
            path: path.clone(),
            kind,
            size,
            sha256,
            link,
        });
        for problem in &node.problems {
            ledger.complete &= !problem.is_gap();
            ledger.findings.push(problem.finding().about(id));
        }
        self.expanded_digests.extend(node.expanded_sha256.map(|digest| (id, digest)));
        if let Some(notes) = node.notes {
            let inspector::Notes { recognition: found, formats, kept } = *notes;
            ledger.add_facts(found.facts.into_iter().map(|fact| fact.rebound_to(id)));
            ledger.complete &= found.gaps.is_empty();
            ledger.findings.extend(found.gaps.into_iter().chain(found.findings).map(|finding| finding.about(id)));
            self.files.extend(kept.map(|bytes| File { id, path: path.clone(), bytes, formats }));
        }
        for child in node.children {
            let path = format!("{path}{joint}{}", child.name);
            self.record(child, Some(id), path, ledger);
        }
    }
}

/// A file with everything found inside it, before it has a place in a ledger.
pub(crate) type Tree = Node<Option<Box<inspector::Notes>>>;

/// The paths of the ledger's inputs, so that a second input of the same name becomes `name#2`.
pub(crate) fn root_names(ledger: &Ledger) -> Names {
    let mut names = Names::default();
    for input in ledger.artifacts().iter().filter(|artifact| artifact.parent.is_none()) {
        names.unique(&input.path);
    }
    names
}
