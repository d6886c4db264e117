use std::path::PathBuf;

use npuscope_core::{DisasmOptions, Result, Settings, binary::xtensa::LengthRule, neuron::Engine};

use super::Reply;
use crate::views;

/// List the instructions of a NEFF, or Xtensa code
#[derive(clap::Args)]
#[command(after_help = "Examples:
  npuscope disasm model.neff
  npuscope disasm libNNArchPerf.so --function CreateAPModel
  npuscope disasm model.neff --engine pool --source
  npuscope disasm libnrtucode.so::CAYMAN_NX_POOL_PERF_IRAM
  npuscope disasm itcm.bin --base 0x2000")]
pub struct Arguments {
    /// A NEFF, an Xtensa ELF file or flat image, or an archive or firmware library of those
    path: PathBuf,
    /// Only this engine of a NEFF: PE, Activation, Pool, DVE or SP
    #[arg(long, value_name = "NAME", value_parser = engine, value_delimiter = ',')]
    engine: Vec<Engine>,
    /// Only this subgraph of a NEFF, such as sg01
    #[arg(long, value_name = "NAME")]
    subgraph: Option<String>,
    /// Add each instruction's name and source line from a NEFF's debug information
    #[arg(long)]
    source: bool,
    /// Route a NEFF's POOL instructions by the tables in this libnrtucode, and not by the published ones
    #[arg(long, value_name = "PATH")]
    firmware: Option<PathBuf>,
    /// Only this function of an x86-64, AArch64 or Arm library, with the constants that it uses
    #[arg(long, value_name = "NAME", conflicts_with_all = ["engine", "subgraph", "source", "firmware", "base", "rule"])]
    function: Option<String>,
    /// The address at which a flat Xtensa image loads [default: 0]
    #[arg(long, value_name = "ADDRESS", value_parser = address)]
    base: Option<u32>,
    /// Size Xtensa bundles by this rule, A or B, and not by the one that scores better
    #[arg(long, value_name = "RULE", value_parser = rule)]
    rule: Option<LengthRule>,
}

impl Arguments {
    pub fn run(&self, settings: &Settings) -> Result<Reply> {
        let options = DisasmOptions {
            engines: self.engine.clone(),
            subgraph: self.subgraph.clone(),
            source: self.source,
            firmware: self.firmware.clone(),
            function: self.function.clone(),
            base: self.base,
            rule: self.rule,
        };
        let view = if self.function.is_some() { views::function::page } else { views::disasm::page };
        Ok(Reply::new(npuscope_core::disasm(&self.path, &options, settings)?, view))
    }
}

fn address(text: &str) -> std::result::Result<u32, String> {
    let digits = text.strip_prefix("0x").or_else(|| text.strip_prefix("0X"));
    digits
        .map_or_else(|| text.parse(), |digits| u32::from_str_radix(digits, 16))
        .map_err(|_| "give a 32-bit address, such as 0x84000000".into())
}

fn rule(name: &str) -> std::result::Result<LengthRule, String> {
    let named = [LengthRule::A, LengthRule::B].into_iter().find(|rule| rule.to_string().eq_ignore_ascii_case(name));
    named.ok_or_else(|| "the rules are A and B".into())
}

fn engine(name: &str) -> std::result::Result<Engine, String> {
    Engine::from_name(name).ok_or_else(|| format!("the engines are {}", Engine::ALL.map(Engine::name).join(", ")))
}
