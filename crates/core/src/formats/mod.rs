//! The formats that npuscope recognises. A new one is a module here, a line in `FORMATS` and a fixture.

pub(crate) mod chip_table;
pub(crate) mod config;
pub mod elf;
pub mod firmware;
mod ldscript;
pub mod nbg;
pub(crate) mod neff;
#[cfg(feature = "onnx")]
pub(crate) mod onnx;
pub mod op_types;
mod q7_library;
pub(crate) mod xtensa;

use npuscope_ledger::{ArtifactId, Fact, Finding, Ledger, Subject};
use npuscope_unpack::{Bytes, Child, Limits};

use crate::{CheckOptions, Result, Settings, ShowOptions, package::File};

/// Every format is offered every file, and several can claim one. The first to give a kind decides it.
pub(crate) const FORMATS: &[&dyn Format] = &[
    &chip_table::ChipTables,
    &config::Configs,
    &neff::Neffs,
    #[cfg(feature = "onnx")]
    &onnx::Models,
    &q7_library::Q7Libraries,
    &ldscript::LinkerScripts,
    &firmware::Containers,
    &firmware::Images,
    &xtensa::XtensaFiles,
    &nbg::Nbgs,
    &op_types::Tables,
    &op_types::Logs,
    // Last, so that images which another format has named are not carved again under their offsets.
    &elf::Elves,
];

/// The formats that are also offered each static library as a whole, besides its members.
pub(crate) const STATIC_LIBRARY_FORMATS: &[&dyn Format] = &[&firmware::Containers];

/// One kind of content, and what each command does with it.
pub(crate) trait Format: Sync {
    /// A name that no other format has.
    fn name(&self) -> &'static str;

    /// What `scan` says about `file`, or `None` if it is not of this format.
    ///
    /// This runs on every file, so it must turn the others away cheaply.
    fn recognise(&self, file: &Candidate) -> Option<Recognition>;

    /// Whether a file of over 32 MiB that starts with `head` may be of this format, and so is worth buffering.
    fn needs_whole(&self, _head: &[u8]) -> bool {
        false
    }

    /// Whether a file of this format has to do with an NPU, and so is kept in memory for `check` and `diff`.
    fn is_npu_content(&self) -> bool {
        true
    }

    /// Adds what `show` says beyond [`Format::recognise`].
    fn show(&self, _file: &File, _options: &ShowOptions, _ledger: &mut Ledger) -> Result<()> {
        Ok(())
    }

    /// Adds the checks on all files of this format in an input. What `recognise` said is in the ledger already.
    fn check(
        &self,
        _files: &[&File],
        _options: &CheckOptions,
        _settings: &Settings,
        _ledger: &mut Ledger,
    ) -> Result<()> {
        Ok(())
    }

    /// What changed between two files of this format, in its own terms, one finding a change.
    ///
    /// If there is none, as for a file that does not parse, `diff` compares the two files' facts instead.
    fn diff(&self, _old: &File, _new: &File) -> Vec<Finding> {
        Vec::new()
    }
}

/// A file that is offered to the formats.
pub(crate) struct Candidate<'a> {
    /// Its name in its container. Formats are told by content, but a name can say more, such as a core's number.
    pub name: &'a str,
    pub bytes: &'a Bytes,
    /// For a format that expands its own members.
    pub limits: &'a Limits,
}

impl Candidate<'_> {
    /// The subject for facts. Its id is a stand-in, which is replaced when the file gets its place in the ledger.
    pub fn subject(&self) -> Subject<'_> {
        Subject { id: ArtifactId::default(), bytes: self.bytes }
    }
}

/// What a format says about a file. Facts and findings become facts and findings about that file.
#[derive(Default)]
pub(crate) struct Recognition {
    pub kind: Option<&'static str>,
    pub facts: Vec<Fact>,
    pub findings: Vec<Finding>,
    /// Findings about something that could not be read, which make the ledger incomplete.
    pub gaps: Vec<Finding>,
    /// Files inside it. They are scanned in turn, and `::` reaches them.
    pub children: Vec<Child>,
}
