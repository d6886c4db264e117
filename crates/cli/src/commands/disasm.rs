use std::path::PathBuf;

use npuscope_core::{DisasmOptions, Result, Settings, neuron::Engine};

use super::Reply;
use crate::views;

/// List the instructions of a NEFF
#[derive(clap::Args)]
#[command(after_help = "Examples:
  npuscope disasm model.neff
  npuscope disasm model.neff --engine pool --source")]
pub struct Arguments {
    /// A NEFF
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
}

impl Arguments {
    pub fn run(&self, settings: &Settings) -> Result<Reply> {
        let options =
            DisasmOptions { engines: self.engine.clone(), subgraph: self.subgraph.clone(), source: self.source };
        Ok(Reply::new(npuscope_core::disasm(&self.path, &options, settings)?, views::disasm::page))
    }
}

fn engine(name: &str) -> std::result::Result<Engine, String> {
    Engine::from_name(name).ok_or_else(|| format!("the engines are {}", Engine::ALL.map(Engine::name).join(", ")))
}
