use std::{ffi::OsString, path::PathBuf, time::Duration};

use npuscope_core::{
    CompileOptions, Result, Settings,
    ledger::Digest,
    sandbox::Limits,
    vivante::sdk::gates::{Release, Route},
};

use super::Reply;
use crate::{
    limits::{size, spelled},
    views,
};

/// Run your own compiler command for one chip, in a sandbox, and validate the models that it writes
#[derive(clap::Args)]
#[command(after_help = "The command starts in DIR and sees only the system's programs, the SDK and each --input, \
under their absolute paths.

Example:
  npuscope compile --chip A733 --sdk acuitylite.whl --input model -o out -- ./convert \"$PWD/model/net.onnx\"")]
pub struct Arguments {
    /// The chip to build for. A saved profile must verify against the SDK
    #[arg(long, value_name = "QUERY")]
    chip: String,
    /// The SDK: a folder, an archive or a wheel
    #[arg(long, value_name = "PATH")]
    sdk: PathBuf,
    /// A new or empty folder for the models, the log and the ledger
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// A file or folder that the command may read
    #[arg(long, value_name = "PATH")]
    input: Vec<PathBuf>,
    /// A further variable for the command
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    env: Vec<(String, OsString)>,
    /// How the chip is selected; by default, as the SDK allows
    #[arg(long, value_name = "no-kernel|simulator")]
    route: Option<Route>,
    /// The oldest SDK that the no-kernel route accepts [default: 6.4.22]
    #[arg(long, value_name = "VERSION")]
    min_version: Option<Release>,
    /// The board's libraries, or a name such as viplite-2.0.3, that must be able to load the models
    #[arg(long, value_name = "NAME-VERSION|PATH")]
    runtime: Option<PathBuf>,
    /// A digest that the SDK, one of its files, the profile, the program or an input must have
    #[arg(long, value_name = "DIGEST")]
    sha256: Vec<Digest>,
    /// A gc_feature_database.h that adds chips and field names
    #[arg(long, value_name = "FILE")]
    header: Vec<PathBuf>,
    /// A TOML file that adds boards
    #[arg(long, value_name = "FILE")]
    boards: Vec<PathBuf>,
    /// The compiler and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    limits: SandboxLimits,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Limits (for all the command's processes together)")]
struct SandboxLimits {
    /// Time on the clock
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value = Limits::default().wall_time.as_secs().to_string())]
    time_limit: Duration,
    /// Memory in use
    #[arg(long, value_name = "SIZE", value_parser = size, default_value = spelled(Limits::default().memory))]
    memory_limit: u64,
    /// Processes and threads at any one time
    #[arg(long, value_name = "N", default_value_t = Limits::default().processes)]
    process_limit: u64,
    /// The output folder and the log
    #[arg(long, value_name = "SIZE", value_parser = size, default_value = spelled(Limits::default().output))]
    output_limit: u64,
}

fn variable(text: &str) -> std::result::Result<(String, OsString), &'static str> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("write NAME=VALUE")?;
    Ok((name.into(), value.into()))
}

fn seconds(text: &str) -> std::result::Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| *seconds > 0.0);
    seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).ok_or("give a positive number of seconds")
}

impl Arguments {
    pub fn run(&self, settings: &Settings) -> Result<Reply> {
        let SandboxLimits { time_limit, memory_limit, process_limit, output_limit } = self.limits;
        let options = CompileOptions {
            chip: self.chip.clone(),
            sdk: self.sdk.clone(),
            headers: self.header.clone(),
            boards: self.boards.clone(),
            route: self.route,
            min_version: self.min_version.clone(),
            runtime: self.runtime.clone(),
            inputs: self.input.clone(),
            environment: self.env.clone(),
            sha256: self.sha256.clone(),
            limits: Limits {
                wall_time: time_limit,
                memory: memory_limit,
                processes: process_limit,
                output: output_limit,
            },
        };
        let (ledger, out) =
            (npuscope_core::compile(&self.command, &self.output, &options, settings)?, self.output.clone());
        Ok(Reply::new(ledger, move |ledger| views::compile::page(ledger, &out)))
    }
}
