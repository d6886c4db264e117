//! Each command's result as a [`Page`], made from the ledger alone.

pub mod check;
pub mod chip;
mod chip_table;
pub mod compile;
pub mod config;
pub mod diff;
pub mod disasm;
mod elf;
pub mod extract;
mod firmware;
mod firmware_diff;
mod firmware_image;
pub mod function;
mod gates;
mod nbg;
mod neff;
#[cfg(feature = "onnx")]
mod onnx;
pub mod op_types;
pub mod probe;
pub mod q7;
mod q7_files;
pub mod run;
pub mod scan;
pub mod show;
pub mod verify;
mod xtensa;

use std::collections::BTreeMap;

use npuscope_core::{
    Ledger,
    ledger::{Artifact, ArtifactId, Fact},
};
use serde::de::DeserializeOwned;

use crate::page::Page;

/// Every view is offered every artifact that has facts, and passes over those that are not its own.
const FORMAT_VIEWS: &[&dyn FormatView] = &[
    &chip_table::ChipTables,
    &function::CodeEvidence,
    &config::Configs,
    &neff::Neffs,
    #[cfg(feature = "onnx")]
    &onnx::Models,
    &q7_files::Q7Files,
    &firmware::Containers,
    &firmware_image::Images,
    &xtensa::XtensaFiles,
    &nbg::Nbgs,
    &op_types::TypeTables,
    &elf::Elves,
];

/// How one format appears in the commands that serve all formats.
trait FormatView {
    /// One line for `scan`, if the artifact is NPU content of this format.
    fn summary(&self, _about: &About) -> Option<String> {
        None
    }

    /// Its sections of `show`.
    fn show(&self, _about: &About, _page: &mut Page) {}

    /// Its sections of `check`, which follow the verdict and the checks.
    fn check(&self, _about: &About, _page: &mut Page) {}
}

/// An artifact and the facts about it.
pub struct About<'a> {
    pub ledger: &'a Ledger,
    pub artifact: &'a Artifact,
    pub facts: Vec<&'a Fact>,
}

impl<'a> About<'a> {
    pub fn new(ledger: &'a Ledger, id: ArtifactId) -> Self {
        Self { ledger, artifact: ledger.artifact(id), facts: ledger.facts_about(id).collect() }
    }

    /// Every artifact that has facts, in the ledger's order.
    pub fn all(ledger: &'a Ledger) -> impl Iterator<Item = Self> {
        let mut by_subject = BTreeMap::<_, Vec<_>>::new();
        for fact in ledger.facts() {
            if let Some(subject) = fact.subject() {
                by_subject.entry(subject).or_default().push(fact);
            }
        }
        by_subject.into_iter().map(move |(id, facts)| Self { ledger, artifact: ledger.artifact(id), facts })
    }

    /// The facts called `name`, each with its value.
    pub fn named<T: DeserializeOwned>(&self, name: &str) -> Vec<(&'a Fact, T)> {
        self.facts
            .iter()
            .filter(|fact| fact.name() == name)
            .filter_map(|fact| Some((*fact, fact.value_as()?)))
            .collect()
    }

    /// The values of the facts called `name`.
    pub fn values<T: DeserializeOwned>(&self, name: &str) -> Vec<T> {
        self.named(name).into_iter().map(|(_, value)| value).collect()
    }

    /// The value of the first fact called `name`.
    pub fn value<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        self.facts.iter().filter(|fact| fact.name() == name).find_map(|fact| fact.value_as())
    }
}
