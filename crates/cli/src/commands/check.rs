use std::path::PathBuf;

use npuscope_core::{CheckOptions, Result, Settings};

use super::{Reply, chip::Sources, gates::Gates};
use crate::views;

/// Check whether a model, library, config or SDK fits a chip
#[derive(clap::Args)]
#[command(after_help = "Examples:
  npuscope check model.nb --chip A733 --runtime viplite-2.0.3
  npuscope check model.nb --chip A733
  npuscope check model.onnx --chip imx8mp --shape batch=1
  npuscope check model.neff --chip trn1
  npuscope check sdk.whl --chip VIM3")]
pub struct Arguments {
    /// A model, Xtensa library, config file, op_check error, SDK, or a folder or archive of them
    path: PathBuf,
    /// The chip that it should fit: a board or chip name, an ID, identity words or a file
    #[arg(long, value_name = "QUERY")]
    chip: Option<String>,
    /// The Q7 core that is to load a custom op [default: the one in its name]
    #[arg(long, value_name = "N|single")]
    core: Option<npuscope_core::neuron::q7::Slot>,
    #[command(flatten)]
    sources: Sources,
    /// The board's libraries, or a name: viplite-2.0.3 for an NBG, ovxlib-1.1.37 for an op_check error
    #[arg(long, value_name = "NAME-VERSION|PATH")]
    runtime: Option<PathBuf>,
    /// Route a NEFF's POOL instructions by the tables in this libnrtucode, and not by the published ones
    #[arg(long, value_name = "PATH")]
    firmware: Option<PathBuf>,
    #[command(flatten)]
    gates: Gates,
    /// Fix dynamic sizes of an ONNX model: INPUT=1x3x224x224 or DIMENSION=1; may be repeated
    #[arg(long, value_name = "NAME=SIZES")]
    shape: Vec<String>,
    /// Fail unless every node of an ONNX model is placed on the NPU's fast engines
    #[arg(long)]
    strict: bool,
    /// The NEFF features that the Neuron runtime supports, in hexadecimal as its error message prints them
    #[arg(long, value_name = "MASK", value_parser = mask)]
    feature_mask: Option<u64>,
}

fn mask(text: &str) -> std::result::Result<u64, std::num::ParseIntError> {
    u64::from_str_radix(text.trim().to_ascii_lowercase().trim_start_matches("0x"), 16)
}

impl Arguments {
    pub fn run(&self, settings: &Settings) -> Result<Reply> {
        let options = CheckOptions {
            chip: self.chip.clone(),
            qualify: self.gates.options(),
            core: self.core,
            sdks: self.sources.sdk.clone(),
            headers: self.sources.header.clone(),
            boards: self.sources.boards.clone(),
            runtime: self.runtime.clone(),
            firmware: self.firmware.clone(),
            feature_mask: self.feature_mask,
            shapes: self.shape.clone(),
            strict: self.strict,
        };
        Ok(Reply::new(npuscope_core::check(&self.path, &options, settings)?, views::check::page))
    }
}
