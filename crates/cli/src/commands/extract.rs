use std::path::PathBuf;

use npuscope_core::{ExtractOptions, Result, Settings};

use super::Reply;
use crate::views;

/// Write out one nested member or embedded image, or all below it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  npuscope extract sdk.whl::sdk.tar.gz::lib/libGAL.so -o libGAL.so
  npuscope extract sdk.whl::sdk.tar.gz:: -o sdk
  npuscope extract sdk.whl -o everything --recursive
  npuscope extract kernels.so --prelink --chip trn2 -o kernels.ucpl")]
pub struct Arguments {
    /// A member to write as one file; or a container, a folder in one, or MEMBER:: to write all that it holds
    path: PathBuf,
    /// The file or folder to write. Nothing in a folder is overwritten
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Also open each nested container, into NAME.unpacked beside it
    #[arg(short, long)]
    recursive: bool,
    /// Relocate a Q7 kernel library as the Neuron runtime does, and write the staged image
    #[arg(long, conflicts_with = "recursive")]
    prelink: bool,
    /// The Neuron chip to prelink for [default: trn2]
    #[arg(long, value_name = "QUERY", requires = "prelink")]
    chip: Option<String>,
}

impl Arguments {
    pub fn run(&self, settings: &Settings) -> Result<Reply> {
        let output = self.output.clone();
        if self.prelink {
            let chip = self.chip.as_deref().unwrap_or("trn2");
            let ledger = npuscope_core::q7::prelink(&self.path, &output, chip, settings)?;
            return Ok(Reply::new(ledger, move |ledger| views::q7::prelink(ledger, &output)));
        }
        let options = ExtractOptions { recursive: self.recursive };
        let ledger = npuscope_core::extract(&self.path, &self.output, &options, settings)?;
        Ok(Reply::new(ledger, move |ledger| views::extract::page(ledger, &output)))
    }
}
