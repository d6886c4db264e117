//! `disasm`: machine code as text.

pub mod function;
pub mod neff;
pub mod xtensa;

use std::path::{Path, PathBuf};

use npuscope_binary::xtensa::LengthRule;
use npuscope_ledger::{Hex, Ledger, Request};
use npuscope_neuron::{Engine, neff::Header};

use crate::{Result, Settings, package::File};

/// The options of [`disasm`].
#[derive(Clone, Debug, Default)]
pub struct DisasmOptions {
    /// The engines of a NEFF to list; all if empty.
    pub engines: Vec<Engine>,
    /// The subgraph of a NEFF to list, by name or number; all if none.
    pub subgraph: Option<String>,
    /// Whether to give each instruction's origin, where a NEFF has debug information.
    pub source: bool,
    /// Firmware whose tables route a NEFF's POOL instructions, in place of the published ones.
    pub firmware: Option<PathBuf>,
    /// The one function of an x86-64, AArch64 or Arm file to list.
    pub function: Option<String>,
    /// Where a flat Xtensa image loads; at 0 if none.
    pub base: Option<u32>,
    /// The length rule for Xtensa bundles; the one that scores better if none.
    pub rule: Option<LengthRule>,
}

impl DisasmOptions {
    fn request(&self) -> Request {
        Request::new("disasm")
            .option("engine", Some(&self.engines).filter(|engines| !engines.is_empty()))
            .option("subgraph", &self.subgraph)
            .option("function", &self.function)
            .option("source", self.source)
            .option("base", self.base.map(Hex::from))
            .option("rule", self.rule.map(|rule| rule.to_string()))
    }
}

/// Decodes the instructions in the file that `path` names.
pub fn disasm(path: &Path, options: &DisasmOptions, settings: &Settings) -> Result<Ledger> {
    let mut ledger = settings.ledger(options.request());
    let input = crate::package::locate(path, settings)?;
    if let Some(name) = &options.function {
        function::list(&File::of_input(&input, "elf", &mut ledger)?, name, &mut ledger)?;
        return Ok(ledger);
    }
    if input.bytes().is_some_and(|bytes| Header::is_at(bytes)) {
        neff::list(&File::of_input(&input, "neff", &mut ledger)?, options, settings, &mut ledger)?;
    } else {
        xtensa::list(&input, options, settings, &mut ledger)?;
    }
    Ok(ledger)
}
