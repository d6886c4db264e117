use std::path::PathBuf;

use npuscope_core::{DiffOptions, Result, Settings};

use super::Reply;
use crate::views;

/// Show what changed between two packages, files or saved ledgers
#[derive(clap::Args)]
#[command(after_help = "Examples:
  npuscope diff sdk-6.33.whl sdk-6.57.whl
  npuscope diff old/libGAL.so new/libGAL.so --all
  npuscope diff libnrtucode.so libnrtucode.so --old CAYMAN --new MARIANA --engine POOL
  npuscope diff vendor.ledger.json vendor/")]
pub struct Arguments {
    /// The earlier file, folder, archive or saved ledger
    old: PathBuf,
    /// The later one
    new: PathBuf,
    /// Of Neuron firmware, the generation to take from OLD, such as CAYMAN or trn2
    #[arg(long = "old", value_name = "GENERATION")]
    old_generation: Option<String>,
    /// The generation to take from NEW
    #[arg(long = "new", value_name = "GENERATION")]
    new_generation: Option<String>,
    /// Of Neuron firmware, only this engine: POOL, ACT, DVE, PE or SP
    #[arg(long, value_name = "NAME")]
    engine: Option<String>,
    /// List every file, field and name, and give each chip's five words
    #[arg(long)]
    all: bool,
}

impl Arguments {
    pub fn run(&self, settings: &Settings) -> Result<Reply> {
        let all = self.all;
        let options = DiffOptions {
            old: self.old_generation.clone(),
            new: self.new_generation.clone(),
            engine: self.engine.clone(),
        };
        let ledger = npuscope_core::diff(&self.old, &self.new, &options, settings)?;
        Ok(Reply::new(ledger, move |ledger| views::diff::page(ledger, all)))
    }
}
