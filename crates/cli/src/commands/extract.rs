use std::path::PathBuf;

use npuscope_core::{ExtractOptions, Result, Settings};

use super::Reply;
use crate::views;

/// Write out one nested member or embedded image, or all below it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  npuscope extract sdk.whl::sdk.tar.gz::lib/libGAL.so -o libGAL.so
  npuscope extract sdk.whl::sdk.tar.gz:: -o sdk
  npuscope extract sdk.whl -o everything --recursive")]
pub struct Arguments {
    /// A member to write as one file; or a container, a folder in one, or MEMBER:: to write all that it holds
    path: PathBuf,
    /// The file or folder to write. Nothing in a folder is overwritten
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Also open each nested container, into NAME.unpacked beside it
    #[arg(short, long)]
    recursive: bool,
}

impl Arguments {
    pub fn run(&self, settings: &Settings) -> Result<Reply> {
        let options = ExtractOptions { recursive: self.recursive };
        let ledger = npuscope_core::extract(&self.path, &self.output, &options, settings)?;
        let output = self.output.clone();
        Ok(Reply::new(ledger, move |ledger| views::extract::page(ledger, &output)))
    }
}
