use std::path::PathBuf;

use npuscope_core::{Result, RunOptions, Settings, run::NeffOptions};

use super::Reply;
use crate::views;

/// Execute a NEFF or an ONNX model on this computer
#[derive(clap::Args)]
#[command(after_help = "Examples:
  npuscope run model.neff --inputs inputs.npz --outputs outputs.npz
  npuscope run model.neff --inputs inputs.npz --expect expected.npz --tolerance 2e-2
  npuscope run model.onnx --shape batch=1 --inputs rate=rate.npy --seed 1
  npuscope run model.neff --sanitize --trace schedule.json
  npuscope run model.neff --stop-at DVE:12 --dump sbuf:0x4000+2048:float32 --outputs dump.npz")]
pub struct Arguments {
    /// A NEFF or an ONNX model
    model: PathBuf,
    /// Inputs: a .npz, a safetensors file, or NAME=FILE.npy; may be repeated
    #[arg(long, value_name = "FILE")]
    inputs: Vec<PathBuf>,
    /// Make random inputs from this seed; for ONNX, those that --inputs lacks [default without --inputs: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Write the outputs to a .npz, .safetensors or .npy file
    #[arg(long, short, value_name = "FILE")]
    outputs: Option<PathBuf>,
    /// Compare the outputs with these, given like --inputs
    #[arg(long, value_name = "FILE")]
    expect: Vec<PathBuf>,
    /// The largest difference over the largest expected value [default: 1e-4; 2e-2 for 16-bit floats; 0 for integers]
    #[arg(long, value_name = "T", requires = "expect")]
    tolerance: Option<f64>,
    /// Fix dynamic sizes of an ONNX model: INPUT=1x3x224x224 or DIMENSION=1; may be repeated
    #[arg(long, value_name = "NAME=SIZES")]
    shape: Vec<String>,
    #[command(flatten)]
    neff: NeffArguments,
}

#[derive(clap::Args)]
#[command(next_help_heading = "For a NEFF")]
struct NeffArguments {
    /// Look for races and uninitialised values
    #[arg(long)]
    sanitize: bool,
    /// Write the schedule in the Chrome trace format, which ui.perfetto.dev opens
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Route a NEFF's POOL instructions by the tables in this libnrtucode, and not by the published ones
    #[arg(long, value_name = "PATH")]
    firmware: Option<PathBuf>,
    /// Follow a random legal schedule with this seed
    #[arg(long, value_name = "N")]
    shuffle: Option<u64>,
    /// Stop before this instruction; the outputs are then the --dump ranges
    #[arg(long, value_name = "[SUBGRAPH:]ENGINE:SLOT")]
    stop_at: Option<String>,
    /// sbuf or psum, then any of :OFFSET+BYTES, :TYPE and :pFIRST+COUNT; may be repeated [default: all of both]
    #[arg(long, value_name = "RANGE", requires = "stop_at")]
    dump: Vec<String>,
    #[arg(long, value_name = "N", help = format!("Stop after this many instructions [default: {}]", NeffOptions::DEFAULT_MAX_STEPS))]
    max_steps: Option<u64>,
    /// Threads to compute on; results do not depend on it [default: one per core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    threads: Option<u16>,
}

impl Arguments {
    pub fn options(&self) -> RunOptions {
        let neff = NeffOptions {
            max_steps: self.neff.max_steps,
            threads: self.neff.threads.map(usize::from),
            sanitize: self.neff.sanitize,
            trace: self.neff.trace.clone(),
            firmware: self.neff.firmware.clone(),
            shuffle: self.neff.shuffle,
            stop_at: self.neff.stop_at.clone(),
            dumps: self.neff.dump.clone(),
        };
        RunOptions {
            inputs: self.inputs.clone(),
            seed: self.seed,
            outputs: self.outputs.clone(),
            expect: self.expect.clone(),
            tolerance: self.tolerance,
            shapes: self.shape.clone(),
            neff,
        }
    }

    pub fn run(&self, settings: &Settings) -> Result<Reply> {
        let options = self.options();
        let ledger = npuscope_core::run(&self.model, &options, settings)?;
        Ok(Reply::new(ledger, move |ledger| views::run::page(ledger, &options)))
    }
}
