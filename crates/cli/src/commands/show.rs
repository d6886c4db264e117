use std::path::PathBuf;

use npuscope_core::{Result, Settings, ShowOptions};

use super::Reply;
use crate::views;

/// Show one artifact in full
#[derive(clap::Args)]
#[command(after_help = "Examples:
  npuscope show model.nb
  npuscope show sdk.whl::sdk.tar.gz::lib/libGAL.so")]
pub struct Arguments {
    /// A file, or a member of a container
    path: PathBuf,
}

impl Arguments {
    pub fn run(&self, settings: &Settings) -> Result<Reply> {
        let options = ShowOptions {};
        Ok(Reply::new(npuscope_core::show(&self.path, &options, settings)?, views::show::page))
    }
}
