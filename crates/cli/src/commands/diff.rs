use std::path::PathBuf;

use npuscope_core::{Result, Settings};

use super::Reply;
use crate::views;

/// Show what changed between two packages, files or saved ledgers
#[derive(clap::Args)]
#[command(after_help = "Examples:
  npuscope diff sdk-6.33.whl sdk-6.57.whl
  npuscope diff old/libGAL.so new/libGAL.so --all
  npuscope diff vendor.ledger.json vendor/")]
pub struct Arguments {
    /// The earlier file, folder, archive or saved ledger
    old: PathBuf,
    /// The later one
    new: PathBuf,
    /// List every change, however long the lists
    #[arg(long)]
    all: bool,
}

impl Arguments {
    pub fn run(&self, settings: &Settings) -> Result<Reply> {
        let all = self.all;
        let ledger = npuscope_core::diff(&self.old, &self.new, settings)?;
        Ok(Reply::new(ledger, move |ledger| views::diff::page(ledger, all)))
    }
}
