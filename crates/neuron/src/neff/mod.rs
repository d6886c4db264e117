//! NEFF, the file that the Neuron compiler writes and the runtime loads.
//!
//! A NEFF is a [`Header`] and a compressed tar [`Archive`]. [`Neff`] is the program that the members describe: one
//! [`Subgraph`] per physical core, and the tensors that go in and come out.

mod archive;
mod check;
mod debug;
mod diff;
mod dma;
pub mod facts;
mod header;
mod signature;
mod subgraph;
mod usage;
mod writer;

pub use archive::{Archive, Bytes, Keep, Member};
pub use check::Checker;
pub use debug::{Origin, SourceMap};
pub use diff::diff;
pub use dma::{Descriptor, Dimension, DmaOp, Region, Transfer};
pub use header::{Digest, FEATURES_TOML, Feature, HEADER_BYTES, Header};
use serde::Deserialize;
pub use signature::{Role, TensorInfo};
pub use subgraph::{CustomFunction, CustomLibrary, Queue, Stream, Subgraph, Variable, VariableKind};
pub use usage::Usage;
pub use writer::{NeffWriter, Span, SubgraphWriter};

use crate::Generation;

/// Why a NEFF cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum NeffError {
    /// The first 16 bytes are not those of a NEFF.
    #[error("not a NEFF: the file does not start with package version 1 or 2 and a header size of 1024")]
    NotNeff,
    /// The file ends early.
    #[error("the NEFF is cut short: it has {present} of {expected} bytes; copy it again")]
    Truncated {
        /// The size that the header promises.
        expected: u64,
        /// The size of the file.
        present: u64,
    },
    /// The gzip stream or the tar inside it is damaged.
    #[error("the NEFF's payload at offset 0x400 is damaged: {0}")]
    Payload(#[from] std::io::Error),
    /// The members are larger than the caller allows.
    #[error("the NEFF's members take more than the limit of {0} bytes")]
    TooLarge(u64),
    /// A member that the program needs is absent.
    #[error("the NEFF has no member {0}")]
    MissingMember(String),
    /// A member is not what it should be.
    #[error("{member}: {problem}")]
    Member {
        /// Its name in the archive.
        member: String,
        /// What is wrong with it.
        problem: String,
    },
}

impl NeffError {
    fn member(member: &str, problem: impl ToString) -> Self {
        Self::Member { member: member.to_owned(), problem: problem.to_string() }
    }
}

/// A compiled model.
#[derive(Clone, Debug)]
pub struct Neff {
    /// The first 1024 bytes.
    pub header: Header,
    /// The members that were kept.
    pub archive: Archive,
    /// The compiler's version, where `info.json` gives it.
    pub compiler: Option<String>,
    /// The generation that it was compiled for, as the file spells it.
    pub target: String,
    /// One program per physical core.
    pub subgraphs: Vec<Subgraph>,
    /// Inputs and outputs, in the file's order, each once.
    pub tensors: Vec<TensorInfo>,
}

#[derive(Deserialize)]
struct Info {
    tool_version: Option<String>,
}

#[derive(Deserialize)]
struct Kelf {
    target: String,
    graphs: Vec<Graph>,
}

#[derive(Deserialize)]
struct Graph {
    name: String,
    definition: String,
}

const KELF: &str = "kelf-0.json";

impl Neff {
    /// Reads what is needed to run or disassemble `file`, within [`Archive::DEFAULT_LIMIT`].
    pub fn parse(file: &[u8]) -> Result<Self, NeffError> {
        Self::parse_keeping(file, Keep::Program)
    }

    /// Like [`Neff::parse`], with a choice of the members that stay in [`Neff::archive`].
    pub fn parse_keeping(file: &[u8], keep: Keep) -> Result<Self, NeffError> {
        let header = Header::parse(file)?;
        let archive = Archive::read(&header, file, keep, Archive::DEFAULT_LIMIT)?;
        Self::from_archive(header, archive)
    }

    /// Interprets members that have been read already.
    pub fn from_archive(header: Header, archive: Archive) -> Result<Self, NeffError> {
        let compiler = archive.json::<Info>("info.json").ok().and_then(|info| info.tool_version);
        let kelf: Kelf = archive.json(KELF)?;
        let mut subgraphs: Vec<Subgraph> = Vec::new();
        let mut definitions = std::collections::HashSet::new();
        for graph in &kelf.graphs {
            if !definitions.insert(&graph.definition) {
                return Err(NeffError::member(KELF, format!("{} is listed twice", graph.definition)));
            }
            subgraphs.push(Subgraph::read(&archive, &graph.name, &graph.definition)?);
        }
        if subgraphs.is_empty() {
            return Err(NeffError::member(KELF, "no subgraph is listed"));
        }
        let tensors = signature::read(&archive, &subgraphs)?;
        Ok(Self { header, archive, compiler, target: kelf.target, subgraphs, tensors })
    }

    /// The generation that it was compiled for, unless [`Neff::target`] is not a known name.
    pub fn generation(&self) -> Option<Generation> {
        Generation::from_name(&self.target)
    }

    /// The tensors that the caller supplies.
    pub fn inputs(&self) -> impl Iterator<Item = &TensorInfo> {
        self.tensors.iter().filter(|tensor| tensor.role == Role::Input)
    }

    /// The tensors that the model produces.
    pub fn outputs(&self) -> impl Iterator<Item = &TensorInfo> {
        self.tensors.iter().filter(|tensor| tensor.role == Role::Output)
    }
}

#[cfg(test)]
mod tests;
