use std::path::PathBuf;

use npuscope_core::{Result, Settings};

use super::{Reply, chip::Sources};
use crate::views;

/// Write a chip's VIV_GPU_FILE config
#[derive(clap::Args)]
#[command(after_help = "Examples:
  npuscope config A733
  npuscope config VIPPICO_V3_PID0X99 --sdk acuitylite.whl -o VIPPICO_V3_PID0X99.config")]
pub struct Arguments {
    /// The chip, named as for `chip`
    query: String,
    #[command(flatten)]
    sources: Sources,
    /// Write the config to FILE, and its evidence to FILE.manifest.json
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Arguments {
    pub fn run(&self, settings: &Settings) -> Result<Reply> {
        let output = self.output.clone();
        let ledger = npuscope_core::config(&self.query, output.as_deref(), &self.sources.options(), settings)?;
        Ok(Reply::new(ledger, move |ledger| views::config::page(ledger, output.as_deref())))
    }
}
