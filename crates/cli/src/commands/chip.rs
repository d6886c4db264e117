use std::path::PathBuf;

use npuscope_core::{ChipOptions, Result, Settings};

use super::Reply;
use crate::views;

/// Describe a chip: its names, identity, cores, SRAM, and whether an SDK knows it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  npuscope chip VIM3L
  npuscope chip trn2
  npuscope chip 0x1000003b --sdk acuitylite.whl
  npuscope chip 0x9000,0x9002,0x05090001,0x04000000,0x1000000e --sdk libNNArchPerf.so --all
  dmesg | npuscope chip -")]
pub struct Arguments {
    /// A board or chip name, a catalog name, a customer ID, five identity words, a pasted log, or a file (config,
    /// log, NBG, saved profile). With none, the chips are listed
    query: Option<String>,
    #[command(flatten)]
    sources: Sources,
    /// A device's log or capability record, to compare with the table
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// Show every field of the chip, or list every chip of the public headers
    #[arg(long)]
    all: bool,
}

/// Where facts about chips come from.
#[derive(clap::Args)]
pub struct Sources {
    /// An SDK or library to take the chip's facts from. A second one confirms the first
    #[arg(long, value_name = "PATH")]
    pub sdk: Vec<PathBuf>,
    /// A gc_feature_database.h that adds chips and field names
    #[arg(long, value_name = "FILE")]
    pub header: Vec<PathBuf>,
    /// A TOML file that adds boards
    #[arg(long, value_name = "FILE")]
    pub boards: Vec<PathBuf>,
}

impl Sources {
    pub fn options(&self) -> ChipOptions {
        ChipOptions { sdks: self.sdk.clone(), headers: self.header.clone(), boards: self.boards.clone(), log: None }
    }
}

impl Arguments {
    pub fn run(&self, settings: &Settings) -> Result<Reply> {
        let (options, all) = (ChipOptions { log: self.log.clone(), ..self.sources.options() }, self.all);
        let ledger = npuscope_core::chip(self.query.as_deref(), &options, settings)?;
        Ok(Reply::new(ledger, move |ledger| views::chip::page(ledger, all)))
    }
}
