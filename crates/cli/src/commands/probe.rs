use std::path::PathBuf;

use npuscope_core::{ProbeOptions, Result, Settings, ledger::Digest};

use super::Reply;
use crate::views;

/// Ask the vendor's own code about config files or a chip, in a sandbox, and compare
#[derive(clap::Args)]
#[command(after_help = "Examples:
  npuscope probe my.config --sdk acuitylite.whl
  npuscope probe --chip A733 --sdk acuitylite.whl
  npuscope probe --sdk acuitylite.whl")]
pub struct Arguments {
    /// Config files for the vendor's parser. With none, and no --chip, 13 built-in cases
    #[arg(value_name = "CONFIG")]
    configs: Vec<PathBuf>,
    /// An SDK with the x86-64 simulator: a folder, an archive or a wheel
    #[arg(long, value_name = "PATH")]
    sdk: PathBuf,
    /// Have the vendor's architecture model print this chip's values, which takes 4.2 GB
    #[arg(long, value_name = "QUERY")]
    chip: Option<String>,
    /// A digest that the SDK or one of its files must have. It vouches for a library that is no known build
    #[arg(long, value_name = "DIGEST")]
    sha256: Vec<Digest>,
}

impl Arguments {
    pub fn run(&self, settings: &Settings) -> Result<Reply> {
        let options =
            ProbeOptions { configs: self.configs.clone(), chip: self.chip.clone(), sha256: self.sha256.clone() };
        Ok(Reply::new(npuscope_core::probe(&self.sdk, &options, settings)?, views::probe::page))
    }
}
