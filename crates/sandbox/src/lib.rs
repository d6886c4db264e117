//! Runs one program in isolation, under limits.
//!
//! The program sees the system's programs and libraries, the paths that it is given (all read-only), a scratch folder
//! in memory and at most one output folder. It has no network and a fixed environment. Isolation comes from
//! [bubblewrap](https://github.com/containers/bubblewrap); where that cannot be had, nothing runs.

#[cfg(target_os = "linux")]
mod linux;

use std::{ffi::OsString, fmt, io, path::PathBuf, time::Duration};

/// The program's `PATH`.
pub const SEARCH_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
/// The program's `HOME` and `TMPDIR`, and where it starts if it has no output folder.
pub const SCRATCH: &str = "/run/scratch";

/// A file or folder of the host, and where the program finds it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mount {
    /// The path on the host.
    pub host: PathBuf,
    /// The absolute path inside the sandbox.
    pub inside: PathBuf,
}

/// What all the program's processes together may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Time on the clock.
    pub wall_time: Duration,
    /// Bytes of memory, resident or swapped.
    pub memory: u64,
    /// Processes and threads at any one time.
    pub processes: u64,
    /// Bytes in the output folder and the log. The scratch folder holds as many again.
    pub output: u64,
}

impl Default for Limits {
    /// Room for VeriSilicon's simulator, which takes 4.2 GB for the smallest graph.
    fn default() -> Self {
        Self { wall_time: Duration::from_secs(1800), memory: 12_000_000_000, processes: 512, output: 4_000_000_000 }
    }
}

/// One of the [`Limits`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "they are the fields of `Limits`")]
pub enum Limit {
    WallTime,
    Memory,
    Processes,
    Output,
}

/// A program to run, with everything that it may see.
#[derive(Clone, Debug, Default)]
pub struct Job {
    /// The program and its arguments. A bare name is looked up in [`SEARCH_PATH`].
    pub command: Vec<OsString>,
    /// Variables besides `PATH`, `HOME`, `TMPDIR`, `LANG` and `TZ`.
    pub environment: Vec<(String, OsString)>,
    /// What it may read.
    pub read_only: Vec<Mount>,
    /// The existing folder that it may write, and starts in.
    pub output: Option<Mount>,
    /// What it may use.
    pub limits: Limits,
}

/// How a program ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// By itself, with this status. As in a shell, 128 + n stands for signal n.
    Exited(i32),
    /// It went over a limit.
    Stopped(Limit),
}

impl fmt::Display for End {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(status @ 129..=192) => write!(f, "ended with status {status} (signal {})", status - 128),
            Self::Exited(status) => write!(f, "ended with status {status}"),
            Self::Stopped(Limit::WallTime) => f.write_str("was stopped at the time limit"),
            Self::Stopped(Limit::Memory) => f.write_str("was stopped at the memory limit"),
            Self::Stopped(Limit::Processes) => f.write_str("was stopped at the limit on processes"),
            Self::Stopped(Limit::Output) => f.write_str("was stopped at the limit on output size"),
        }
    }
}

/// What became of a job. By the time that it is returned, none of the job's processes is left.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    /// How it ended.
    pub end: End,
    /// Its standard output and standard error together. Of a very long log, at least the last 8 MiB.
    pub log: Vec<u8>,
    /// Whether it tried to reach a network address, which cannot succeed.
    pub tried_network: bool,
}

/// Why a job did not run.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// This is not Linux.
    #[error("running vendor code needs Linux, where it can be isolated")]
    NeedsLinux,
    /// `bwrap` is not on the `PATH`.
    #[error("the sandbox needs bubblewrap 0.8 or newer, and `bwrap` was not found; install the package `bubblewrap`")]
    NoBubblewrap,
    /// bubblewrap or the kernel refused.
    #[error(
        "this system cannot isolate the program, so nothing was run: {0}. The sandbox needs bubblewrap 0.8 or newer, \
         Linux 5.14 or newer, and permission to create user namespaces (see docs/sandbox.md)"
    )]
    NoIsolation(String),
    /// The program is not there, or is not a program.
    #[error("the command could not be started in the sandbox: {0}")]
    NotStarted(String),
    /// A read-only path holds a way to talk to processes outside.
    #[error("{} is a socket, a named pipe or a device, which would lead out of the sandbox; give a path without it", .0.display())]
    LeadsOutside(PathBuf),
    /// A path clashes with one of the sandbox's own.
    #[error("{} cannot be shown in the sandbox, which keeps {} to itself; use another folder", .0.display(), .1)]
    Reserved(PathBuf, &'static str),
    /// A path to be mounted cannot be read.
    #[error("cannot read {}: {}", .0.display(), .1)]
    Path(PathBuf, io::Error),
}

/// Fails where there can be no sandbox at all, so that a caller can refuse before doing any work.
pub fn require_linux() -> Result<(), Error> {
    if cfg!(target_os = "linux") { Ok(()) } else { Err(Error::NeedsLinux) }
}

impl Job {
    /// Runs the program to its end or to a limit.
    pub fn run(&self) -> Result<Report, Error> {
        #[cfg(target_os = "linux")]
        return linux::run(self);
        #[cfg(not(target_os = "linux"))]
        Err(Error::NeedsLinux)
    }
}
