//! `check`: does this model, library, config or SDK fit?

use std::path::{Path, PathBuf};

use npuscope_ledger::{Ledger, Request};
use npuscope_neuron::{Generation, q7::Slot};
use npuscope_vivante::chip::Reference;

use crate::{
    ChipOptions, Error, QualifyOptions, Result, Settings,
    formats::{FORMATS, config},
    package::{Package, locate},
    qualify,
};

/// The options of [`check`].
#[derive(Clone, Debug, Default)]
pub struct CheckOptions {
    /// The chip that the input should fit.
    pub chip: Option<String>,
    /// The Q7 core that is to load a custom op, whatever its name says.
    pub core: Option<Slot>,
    /// SDKs or libraries to take the chip's facts from.
    pub sdks: Vec<PathBuf>,
    /// More `gc_feature_database.h` files.
    pub headers: Vec<PathBuf>,
    /// More board files.
    pub boards: Vec<PathBuf>,
    /// What loads an NBG, or checks operator types: a name such as `viplite-2.0.3` or `ovxlib-1.1.37`, or libraries.
    pub runtime: Option<PathBuf>,
    /// Firmware whose tables route a NEFF's POOL instructions, in place of the published ones.
    pub firmware: Option<PathBuf>,
    /// What an SDK is held to.
    pub qualify: QualifyOptions,
    /// Sizes for the dynamic dimensions of an ONNX model, as `INPUT=1x3x224x224` or `DIMENSION=1`.
    pub shapes: Vec<String>,
    /// Whether an ONNX model fails unless every node is placed on the NPU's fast engines.
    pub strict: bool,
    /// The NEFF features that the Neuron runtime supports.
    pub feature_mask: Option<u64>,
}

impl CheckOptions {
    /// The Q7 core that the library or linker script at `path` is meant for: the one asked about, or the one it names.
    pub(crate) fn slot_of(&self, path: &str) -> Option<Slot> {
        self.core.or_else(|| Slot::in_name(path).map(|(slot, _)| slot))
    }

    /// Where the facts about [`CheckOptions::chip`] come from.
    pub(crate) fn chip_options(&self) -> ChipOptions {
        ChipOptions { sdks: self.sdks.clone(), headers: self.headers.clone(), boards: self.boards.clone(), log: None }
    }

    /// The options that `request` records, for `verify`. It leaves a request with any other option unrepeated.
    pub(crate) fn recorded_in(request: &Request, chip: Option<String>, sources: ChipOptions) -> Self {
        Self {
            chip,
            sdks: sources.sdks,
            headers: sources.headers,
            boards: sources.boards,
            qualify: QualifyOptions::recorded_in(request),
            core: request.value::<String>("core").and_then(|core| core.parse().ok()),
            shapes: request.value("shape").unwrap_or_default(),
            strict: request.value("strict").unwrap_or_default(),
            feature_mask: request.value("feature-mask").map(|npuscope_ledger::Hex(mask)| mask),
            ..Self::default()
        }
    }

    fn request(&self) -> Request {
        self.qualify
            .record(Request { query: self.chip.clone(), ..Request::new("check") })
            .option("core", self.core)
            .option("shape", Some(&self.shapes).filter(|shapes| !shapes.is_empty()))
            .option("strict", self.strict)
            .option("feature-mask", self.feature_mask.map(npuscope_ledger::Hex))
    }
}

/// Makes the checks that suit what `path` is, or else those that suit each of its members.
pub fn check(path: &Path, options: &CheckOptions, settings: &Settings) -> Result<Ledger> {
    let mut ledger = settings.ledger(options.request());
    if options.chip.as_deref().is_some_and(|chip| Generation::from_name(chip).is_none()) {
        // Reading the built-in Vivante chips takes as long as hashing a model, so the two overlap.
        std::thread::spawn(Reference::built_in);
    }
    let input = locate(path, settings)?;
    let package = Package::of_input(&input, qualify::READING, settings, &mut ledger);
    if qualify::is_sdk(&package, options) {
        let needs_chip = || Error::input(&input.path, "an SDK is checked for one chip; name it with --chip");
        let query = options.chip.as_ref().ok_or_else(needs_chip)?;
        qualify::qualify(&package, query, &options.chip_options(), &options.qualify, settings, &mut ledger)?;
        return Ok(ledger);
    }
    for format in FORMATS {
        let files = package.files_of(format.name());
        if !files.is_empty() {
            format.check(&files, options, settings, &mut ledger)?;
        }
    }
    if ledger.checks.is_empty() {
        config::check_if_named_so(&input, package.root, options, settings, &mut ledger)?;
    }
    qualify::check_download(&package, &options.qualify, &mut ledger);
    // With a gap there may have been something to check in the part that was not read.
    if ledger.checks.is_empty() && ledger.complete {
        let what =
            "an NBG, ONNX or NEFF model, an Xtensa library, linker scripts, a config file, an op_check error or an SDK";
        return Err(Error::input(&input.path, format!("there is nothing to check; `check` takes {what}")));
    }
    Ok(ledger)
}
