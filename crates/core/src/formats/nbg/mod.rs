//! Compiled VeriSilicon models: what they are, and whether they fit a board.

mod device;

use std::collections::{HashMap, HashSet};

pub(crate) use device::Device;
use npuscope_ledger::{Check, Fact, Finding, Hex, Ledger, Source, Status};
use npuscope_vivante::{
    chip::{Reference, Verdict, Word},
    nbg::{self, Nbg},
};
use serde::{Deserialize, Serialize};

use super::{Candidate, Format, Recognition};
use crate::{CheckOptions, Result, Settings, ShowOptions, package::File};

/// The kind of artifact, and the format's name.
pub(crate) const KIND: &str = "nbg";

/// What a model's target is called.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TargetFact {
    /// The customer ID.
    pub customer: Hex,
    /// The products with that core.
    pub chips: Vec<String>,
    /// The boards built on them.
    pub boards: Vec<String>,
    /// The simulator's config names for it.
    pub config_names: Vec<String>,
}

impl TargetFact {
    /// The name of the fact.
    pub const NAME: &str = "nbg.target";

    /// The ID with the products' names: `0x88 (Amlogic A311D)`.
    pub fn label(&self) -> String {
        match &self.chips[..] {
            [] => self.customer.to_string(),
            chips => format!("{} ({})", self.customer, chips.join(", ")),
        }
    }
}

/// The label of the chip with the ID `customer`.
pub(crate) fn label(customer: u32) -> String {
    target_fact(customer).value_as::<TargetFact>().map_or_else(|| Hex::from(customer).to_string(), |fact| fact.label())
}

fn target_fact(customer: u32) -> Fact {
    let boards = Reference::built_in().boards().iter();
    let boards: Vec<_> = boards.filter(|board| board.identity()[Word::Customer] == Some(customer)).collect();
    let Some(first) = boards.first() else {
        return Fact::unknown(TargetFact::NAME, format!("no known product has the ID {customer:#x}"));
    };
    let mut config_names: Vec<_> = boards.iter().flat_map(|board| board.catalog_names.clone()).collect();
    config_names.dedup();
    let value = TargetFact {
        customer: customer.into(),
        chips: boards.iter().map(|board| board.title()).collect(),
        boards: boards.iter().flat_map(|board| board.products.clone()).collect(),
        config_names,
    };
    let fact = Fact::new(TargetFact::NAME, value, first.link.evidence_class(), Source::citation(&first.source));
    boards.iter().fold(fact, |fact, board| fact.also_from(Source::citation(&board.source)))
}

/// The verdict on a file that is too short for even a version and a target.
fn cut_off(bytes: &[u8]) -> Verdict {
    let summary = format!("the header is cut off: the file has {} bytes", bytes.len());
    let check = Check::new("nbg.structure", Status::Fail, summary);
    Verdict { check, code: "nbg.damaged", fix: "copy the file again, or export it again".into() }
}

pub(super) struct Nbgs;

impl Format for Nbgs {
    fn name(&self) -> &'static str {
        KIND
    }

    fn recognise(&self, file: &Candidate) -> Option<Recognition> {
        // Text that happens to start with the magic has no zero byte where the version would be.
        let version = file.bytes.strip_prefix(nbg::MAGIC)?.first_chunk::<4>();
        if version.is_some_and(|version| version.iter().all(|byte| (b'\t'..=b'~').contains(byte))) {
            return None;
        }
        let mut facts = Vec::new();
        let verdicts = Nbg::parse(file.bytes).map_or(vec![cut_off(file.bytes)], |nbg| {
            let checksum = nbg.checksum();
            facts = nbg.facts(file.subject());
            facts.extend([target_fact(nbg.target), nbg.checksum_fact(checksum, file.subject())]);
            nbg.integrity(checksum)
        });
        let gaps =
            verdicts.into_iter().filter(|verdict| verdict.check.required && verdict.check.status > Status::Limited);
        let gaps =
            gaps.map(|Verdict { check, code, fix }| Finding { check: None, ..check.finding(code, fix) }).collect();
        Some(Recognition { kind: Some(KIND), facts, gaps, ..Recognition::default() })
    }

    fn needs_whole(&self, head: &[u8]) -> bool {
        head.starts_with(nbg::MAGIC)
    }

    fn show(&self, file: &File, _: &ShowOptions, ledger: &mut Ledger) -> Result<()> {
        ledger.add_facts(Nbg::parse(&file.bytes).into_iter().flat_map(|nbg| nbg.detail_facts(file.subject())));
        Ok(())
    }

    fn check(&self, files: &[&File], options: &CheckOptions, settings: &Settings, ledger: &mut Ledger) -> Result<()> {
        let device = Device::of_options(options, settings, ledger)?;
        check_all(files, &device, ledger);
        Ok(())
    }

    fn diff(&self, old: &File, new: &File) -> Vec<Finding> {
        Nbg::parse(&old.bytes).zip(Nbg::parse(&new.bytes)).map(|(old, new)| old.diff(&new, label)).unwrap_or_default()
    }
}

/// Adds every check of each model in `files` against `device`.
pub(crate) fn check_all(files: &[&File], device: &Device, ledger: &mut Ledger) {
    // The checks say again what recognising the files said of their damage.
    let ids: HashSet<_> = files.iter().map(|file| Some(file.id)).collect();
    let is_repeated = |finding: &Finding| finding.code.starts_with("nbg.") && ids.contains(&finding.subject);
    ledger.findings.retain(|finding| !is_repeated(finding));

    let mut own_facts = HashMap::<_, Vec<_>>::new();
    for fact in ledger.facts().iter().filter(|fact| ids.contains(&fact.subject())) {
        own_facts.entry(fact.subject()).or_default().push(fact.clone());
    }
    for file in files {
        let facts = own_facts.remove(&Some(file.id)).unwrap_or_default();
        let checksum = facts.iter().find(|fact| fact.name() == nbg::name::CHECKSUM).and_then(Fact::value_as);
        let nbg = Nbg::parse(&file.bytes);
        let verdicts = nbg.map_or(vec![cut_off(&file.bytes)], |nbg| device.verdicts(&nbg, checksum));
        let confirmed = ["nbg.target", "nbg.version"].map(|name| {
            verdicts.iter().any(|verdict| verdict.check.name == name && verdict.check.status == Status::Pass)
        });
        let refused = verdicts.iter().any(|verdict| verdict.check.required && verdict.check.status > Status::Limited);
        for Verdict { check, code, fix } in verdicts {
            let (own, others) = match &*check.name {
                "nbg.target" => (nbg::name::HEADER, &device.chip_facts[..]),
                "nbg.version" => (nbg::name::HEADER, &device.runtime_facts[..]),
                "nbg.vip_sram" | "nbg.axi_sram" | "nbg.cores" => (nbg::name::MEMORY, &device.chip_facts[..]),
                "nbg.checksum" => (nbg::name::CHECKSUM, &[][..]),
                _ => (nbg::name::NETWORK, &[][..]),
            };
            let own = facts.iter().filter(|fact| fact.name() == own).map(|fact| fact.id());
            ledger.add_check(check.about(file.id).resting_on(own.chain(others).cloned()), code, fix);
        }
        if confirmed == [true; 2] && !refused {
            let message = "target and version both fit; if the board still refuses the file, the cause is unknown";
            ledger.findings.push(Finding::info("nbg.no_known_cause", message).about(file.id));
        }
    }
}
