use std::path::PathBuf;

use npuscope_core::{Result, Settings, VerifyOptions};

use super::Reply;
use crate::views;

/// Check that a saved ledger still follows from these files
#[derive(clap::Args)]
#[command(after_help = "Examples:
  npuscope scan vendor/ --json > vendor.ledger.json
  npuscope verify vendor.ledger.json vendor/
  npuscope verify vim3.profile.json sdk.whl --chip VIM3")]
pub struct Arguments {
    /// What an earlier command printed with --json
    ledger: PathBuf,
    /// The files that it is about, or a folder that holds them
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Refuse the ledger unless it is about this chip
    #[arg(long, value_name = "QUERY")]
    chip: Option<String>,
}

impl Arguments {
    pub fn run(&self, settings: &Settings) -> Result<Reply> {
        let options = VerifyOptions { chip: self.chip.clone() };
        Ok(Reply::new(npuscope_core::verify(&self.ledger, &self.paths, &options, settings)?, views::verify::page))
    }
}
