use std::path::PathBuf;

use npuscope_core::{Result, Settings};

use super::Reply;
use crate::views;

/// List and hash everything inside, and recognise the NPU content
#[derive(clap::Args)]
#[command(after_help = "Examples:
  npuscope scan sdk.whl
  npuscope scan image.tar --files
  npuscope scan vendor/ --json > vendor.ledger.json")]
pub struct Arguments {
    /// Files, folders or archives
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// List every file, with its size, kind and SHA-256
    #[arg(long)]
    files: bool,
}

impl Arguments {
    pub fn run(&self, settings: &Settings) -> Result<Reply> {
        let files = self.files;
        Ok(Reply::new(npuscope_core::scan(&self.paths, settings)?, move |ledger| views::scan::page(ledger, files)))
    }
}
