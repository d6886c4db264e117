//! The chip and the runtime that a model is to run on.

use std::path::Path;

use npuscope_binary::elf::{self, Elf};
use npuscope_ledger::{Check, Fact, FactId, Hex, Ledger, PATH_SEPARATOR, Status};
use npuscope_vivante::{
    chip::{Profile, Verdict},
    nbg::{Checksum, Nbg, Runtime, Target},
};

use super::label;
use crate::{
    CheckOptions, Error, Result, Settings,
    chip::{Chips, record_input},
    formats::Candidate,
    package::{File, Package, Reading},
};

const RUNTIME_FACT: &str = "nbg.runtime";
const VIP_SRAM: &str = "VIP_SRAM_SIZE";
const AXI_SRAM: &str = "AXI_SRAM_SIZE";
const CORES: &str = "CoreCount";

/// What the user said of the board. Either part may be missing.
#[derive(Default)]
pub(crate) struct Device {
    chip: Option<Profile>,
    runtime: Option<Runtime>,
    pub(super) chip_facts: Vec<FactId>,
    pub(super) runtime_facts: Vec<FactId>,
}

impl Device {
    pub(super) fn of_options(options: &CheckOptions, settings: &Settings, ledger: &mut Ledger) -> Result<Self> {
        let mut device = Self::default();
        if let Some(query) = &options.chip {
            let profile = Chips::load(&options.chip_options(), settings, ledger)?.profile(query, settings, ledger)?;
            let facts = profile.cite(ledger);
            device = device.with_chip(profile, facts, ledger);
        }
        device.with_runtime(options.runtime.as_deref(), settings, ledger)
    }

    /// Sets the chip, which `facts` name, and states the figures that models are compared with.
    pub fn with_chip(self, profile: Profile, mut facts: Vec<FactId>, ledger: &mut Ledger) -> Self {
        facts.extend(ledger.add_facts([VIP_SRAM, AXI_SRAM, CORES].map(|name| profile.feature_fact(name))));
        Self { chip: Some(profile), chip_facts: facts, ..self }
    }

    /// Sets the runtime that `name` stands for: a release, or a library, folder or archive.
    pub fn with_runtime(self, name: Option<&Path>, settings: &Settings, ledger: &mut Ledger) -> Result<Self> {
        let Some(name) = name else { return Ok(self) };
        let text = name.to_string_lossy();
        let (runtime, fact) = if name.exists() || text.contains(PATH_SEPARATOR) {
            read_runtime(name, settings, ledger)?
        } else {
            let runtime: Runtime = text.parse().map_err(Error::usage)?;
            record_input("runtime", &text, ledger);
            (runtime, Fact::carried(RUNTIME_FACT, runtime, "the request"))
        };
        let fact = runtime.citation().map(npuscope_ledger::Source::citation).into_iter().fold(fact, Fact::also_from);
        Ok(Self { runtime: Some(runtime), runtime_facts: vec![ledger.add_fact(fact)], ..self })
    }

    /// Every check of `nbg`, the likeliest reasons for a refusal first.
    pub(super) fn verdicts(&self, nbg: &Nbg, checksum: Option<Checksum>) -> Vec<Verdict> {
        let mut verdicts = self.chip.as_ref().map(|chip| chip_fit(nbg, chip)).unwrap_or_default();
        if self.chip.is_some() || self.runtime.is_some() {
            verdicts.insert(verdicts.len().min(1), nbg.version_fit(self.runtime.as_ref()));
        }
        verdicts.extend(nbg.integrity(checksum));
        verdicts.extend(nbg.engine_use());
        verdicts
    }
}

fn chip_fit(nbg: &Nbg, chip: &Profile) -> Vec<Verdict> {
    let built_for = label(nbg.target);
    let Some(customer) = chip.customer() else {
        let is_possible = chip.rows.is_empty() || chip.rows.iter().any(|row| row.identity.customer == nbg.target);
        let (status, code, verdict) = match is_possible {
            true => (Status::Unknown, "nbg.chip_figure_unknown", "the query leaves the chip's customer ID open"),
            false => (Status::Fail, "nbg.wrong_chip", "no chip that fits the query has that ID"),
        };
        let check = Check::new("nbg.target", status, format!("built for {built_for}; {verdict}"));
        return vec![Verdict { check, code, fix: "name the board, or give the chip's customer ID".into() }];
    };
    let target = Target {
        customer,
        label: match &chip.boards[..] {
            [] => label(customer),
            boards => format!("{} ({})", Hex::from(customer), boards.join(", ")),
        },
        config_names: chip.catalog_names.clone(),
        vip_sram: chip.sram_bytes(VIP_SRAM),
        axi_sram: chip.sram_bytes(AXI_SRAM),
        cores: chip.feature(CORES),
    };
    nbg.fit(&target, &built_for)
}

/// The one runtime among the libraries at `path`.
fn read_runtime(path: &Path, settings: &Settings, ledger: &mut Ledger) -> Result<(Runtime, Fact)> {
    let runtime_of = |bytes: &[u8]| Runtime::of_library(&Elf::parse(bytes).ok()?);
    let keep = |file: &Candidate, _| file.bytes.starts_with(elf::MAGIC) && runtime_of(file.bytes).is_some();
    let package = Package::open(path, Reading { keep: &keep, ..Reading::LISTING }, settings, ledger)?;
    let name = ledger.artifact(package.root).path.clone();
    record_input("runtime", &name, ledger);

    let mut found: Vec<(&File, _)> =
        package.files.iter().filter_map(|file| Some((file, runtime_of(&file.bytes)?))).collect();
    // A board's 32-bit driver, whose limit cannot be read, says nothing against the 64-bit one beside it.
    let is_unread = |runtime: &Runtime| *runtime == Runtime::OpenVx { newest_format: None };
    if found.iter().any(|(_, (runtime, _))| matches!(runtime, Runtime::OpenVx { newest_format: Some(_) })) {
        found.retain(|(_, (runtime, _))| !is_unread(runtime));
    }
    let none =
        "it holds no NBG runtime; give libNBGlinker.so, libVIPlite.so or libOpenVX.so, or a name such as viplite-2.0.3";
    let (file, (runtime, range)) = found.first().cloned().ok_or_else(|| Error::input(&name, none))?;
    if let Some((other, _)) = found.iter().find(|(_, (other, _))| *other != runtime) {
        let message =
            format!("it holds different runtimes; name the one in use, such as {} or {}", file.path, other.path);
        return Err(Error::input(name, message));
    }
    let source = file.subject().source(range);
    Ok(match runtime {
        Runtime::VipLite { .. } => (runtime, Fact::read(RUNTIME_FACT, runtime, source)),
        Runtime::OpenVx { .. } => (runtime, Fact::inferred(RUNTIME_FACT, runtime, source)),
    })
}
