//! Holds the processes of one sandbox to their limits.
//!
//! An ordinary user has no control group to give them, and the kernel's resource limits count each process apart, do
//! not bind root, and say nothing when they are hit. So the totals are read from the sandbox's own `/proc` every few
//! milliseconds, and the kernel's limits are set somewhat higher, to bound what can happen between two readings.

use std::{
    fs::{self, File},
    io::{self, Read},
    os::{fd::OwnedFd, unix::fs::MetadataExt},
    path::{Path, PathBuf},
    time::Duration,
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    process::{Pid, PidfdFlags, Resource, Rlimit, Signal, getrlimit, pidfd_open, pidfd_send_signal, prlimit},
};

use crate::{Limit, Limits};

/// Address space that programs reserve and never touch, such as the stacks of their threads.
const UNTOUCHED_MEMORY: u64 = 8 << 30;

/// The first process of a sandbox. Dropping it ends every process in there.
pub(super) struct Watch {
    pid: Pid,
    handle: OwnedFd,
    /// The sandbox's `/proc`, as seen from outside.
    processes: PathBuf,
    /// The sandbox's network counters, which stay readable after it has gone.
    counters: File,
}

/// A handle that stays with one process even if its number is used again.
pub(super) fn handle(pid: Pid) -> io::Result<OwnedFd> {
    Ok(pidfd_open(pid, PidfdFlags::empty())?)
}

/// Waits up to `timeout`, or without end, for a process to end.
pub(super) fn has_ended(process: &OwnedFd, timeout: Option<Duration>) -> bool {
    let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
    let wait = || poll(&mut [PollFd::new(process, PollFlags::IN)], timeout.as_ref());
    rustix::io::retry_on_intr(wait).is_ok_and(|ready| ready > 0)
}

impl Watch {
    /// Takes hold of a first process that has not yet started the program, so that the program inherits the limits.
    pub fn new(pid: Pid, limits: &Limits) -> io::Result<Self> {
        let folder = PathBuf::from(format!("/proc/{pid}"));
        let counters = File::open(folder.join("net/snmp"))?;
        let watch = Self { pid, handle: handle(pid)?, processes: folder.join("root/proc"), counters };
        watch.limit(Resource::Data, limits.memory.saturating_add(UNTOUCHED_MEMORY))?;
        watch.limit(Resource::Nproc, limits.processes.saturating_mul(2).saturating_add(2))?;
        watch.limit(Resource::Fsize, limits.output.saturating_add(1))?;
        watch.limit(Resource::Core, 0)?;
        Ok(watch)
    }

    fn limit(&self, resource: Resource, most: u64) -> io::Result<()> {
        let most = Some(getrlimit(resource).current.map_or(most, |ours| ours.min(most)).min(i64::MAX as u64));
        prlimit(Some(self.pid), resource, Rlimit { current: most, maximum: most })?;
        Ok(())
    }

    /// Whether the sandbox has its own root, and its processes can be seen.
    pub fn is_ready(&self) -> bool {
        let device = |path: &Path| fs::metadata(path).map(|metadata| metadata.dev()).ok();
        device(&self.processes.join("1")).is_some_and(|inside| Some(inside) != device(Path::new("/proc")))
    }

    /// The limit on memory or processes that is exceeded now, if any.
    pub fn exceeded(&self, limits: &Limits) -> Option<Limit> {
        let is_program =
            |entry: &fs::DirEntry| entry.file_name().to_str().and_then(|name| name.parse().ok()) > Some(1_u32);
        let folders = fs::read_dir(&self.processes).ok()?.flatten().filter(is_program).map(|entry| entry.path());
        let (mut threads, mut usage) = (0, Vec::new());
        for folder in folders {
            let status = read(&folder.join("status"));
            threads += field(&status, "Threads:").unwrap_or(0);
            if threads > limits.processes {
                return Some(Limit::Processes);
            }
            usage.push((folder, kilobytes(&status, ["VmRSS:", "VmSwap:"]).unwrap_or(0)));
        }
        // Forked processes share pages, which only the slower proportional figures count once.
        let share = |(folder, whole): &(PathBuf, u64)| match fs::read_to_string(folder.join("smaps_rollup")) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => *whole,
            text => kilobytes(&text.unwrap_or_default(), ["Pss:", "SwapPss:"]).unwrap_or(0),
        };
        // Shares shift when a process ends in the middle of a reading, so one reading is not enough.
        let is_over = usage.iter().map(|(_, bytes)| bytes).sum::<u64>() > limits.memory
            && (0..3).all(|_| usage.iter().map(share).sum::<u64>() > limits.memory);
        is_over.then_some(Limit::Memory)
    }

    /// Ends every process in the sandbox. The first process is the last to go.
    pub fn end(&self) {
        let _already_gone = pidfd_send_signal(&self.handle, Signal::KILL);
        has_ended(&self.handle, None);
    }

    /// Whether a connection was refused or had no route.
    pub fn tried_network(&mut self) -> bool {
        let mut text = String::new();
        let _unreadable = self.counters.read_to_string(&mut text);
        // Each protocol has a line of names and a line of values.
        let lines: Vec<_> = text.lines().map(str::split_whitespace).collect();
        let mut counters = lines.as_chunks().0.iter().flat_map(|[names, values]| names.clone().zip(values.clone()));
        counters.any(|(name, value)| matches!(name, "OutNoRoutes" | "AttemptFails" | "NoPorts") && value != "0")
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.end();
    }
}

/// A file of a process, which may end at any time and may have any bytes in its name.
fn read(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

fn field(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
}

/// The sum in bytes of a field and an optional one, which are given in kB.
fn kilobytes(text: &str, [name, optional]: [&str; 2]) -> Option<u64> {
    Some((field(text, name)? + field(text, optional).unwrap_or(0)) * 1024)
}
