//! Asks VeriSilicon's own code what it makes of a config file or a chip, inside the sandbox.
//!
//! The vendor's libraries are never loaded into this process. A small program (`src/probe.c`) calls them, once for
//! each question, because their state is global.

mod libraries;
mod model;
mod parser;

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

pub use libraries::{DATA, EMULATOR, PROXY, known_build};
pub use model::{PRINTED_FIELDS, PrintedField, PrintedValues, Simulator};
use npuscope_ledger::text;
use npuscope_sandbox::{End, Job, Limits, Mount};
pub use parser::{Message, Parser, Question, Reply};
use tempfile::TempDir;

/// The compiled `src/probe.c`; empty on a target that the vendor's libraries do not exist for.
const PROGRAM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/probe"));
/// Where the sandbox sees the program and the files beside it.
const FOLDER: &str = "/probe";
/// Starts each line that the program itself prints.
const PREFIX: &str = "probe: ";

/// Why the vendor's code gave no answer.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It could not be run.
    #[error(transparent)]
    Sandbox(#[from] npuscope_sandbox::Error),
    /// This build cannot load the vendor's libraries.
    #[error("the vendor's simulator exists only for x86-64 Linux with glibc, and this build is for another system")]
    Platform,
    /// Its files could not be put in place.
    #[error("cannot write to a temporary folder: {0}")]
    Scratch(#[from] io::Error),
    /// It ran, and crashed, was stopped or did not answer.
    #[error("the vendor's code {end}{}", if .detail.is_empty() { String::new() } else { format!(": {}", .detail) })]
    NoAnswer {
        /// How it ended.
        end: End,
        /// The last line that it printed.
        detail: String,
    },
}

/// A temporary folder with the program in it.
struct Bench(TempDir);

impl Bench {
    fn new() -> Result<Self, Error> {
        npuscope_sandbox::require_linux()?;
        if PROGRAM.is_empty() {
            return Err(Error::Platform);
        }
        let bench = Self(TempDir::with_prefix("npuscope-probe-")?);
        fs::write(bench.path("probe"), PROGRAM)?;
        #[cfg(unix)]
        fs::set_permissions(bench.path("probe"), std::os::unix::fs::PermissionsExt::from_mode(0o500))?;
        Ok(bench)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// A job that runs the program with `arguments`.
    fn job(&self, arguments: &[&str], seconds: u64, memory: u64) -> Job {
        let program = Path::new(FOLDER).join("probe").into_os_string();
        Job {
            command: [program].into_iter().chain(arguments.iter().map(Into::into)).collect(),
            read_only: vec![Mount { host: self.0.path().into(), inside: FOLDER.into() }],
            limits: Limits { wall_time: Duration::from_secs(seconds), memory, processes: 256, output: 64 << 20 },
            ..Job::default()
        }
    }
}

/// Runs `job`, and reads its answer from the log with `read`.
fn ask<T>(job: &Job, read: impl FnOnce(&str) -> Option<T>) -> Result<T, Error> {
    let report = job.run()?;
    let log = text::decode(&report.log);
    read(&log).filter(|_| report.end == End::Exited(0)).ok_or_else(|| {
        let last = log.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
        Error::NoAnswer { end: report.end, detail: last.trim_start_matches(PREFIX).chars().take(300).collect() }
    })
}
