//! Starts bubblewrap, lets the program go once it can be watched, and sees it to its end.

mod arguments;
mod folder;
#[cfg(test)]
mod tests;
mod watch;

use std::{
    fs,
    io::{self, BufRead, BufReader, PipeReader, PipeWriter, Read, Write},
    os::{
        fd::{AsRawFd, BorrowedFd, RawFd},
        unix::process::CommandExt,
    },
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicU64, Ordering},
    thread,
    time::{Duration, Instant},
};

use rustix::{
    io::{FdFlags, fcntl_setfd},
    process::Pid,
};
use watch::{Watch, handle, has_ended};

use crate::{End, Error, Job, Limit, Report};

/// The time between two readings of memory and processes, and of the output folder.
const READING_INTERVAL: Duration = Duration::from_millis(10);
const FOLDER_INTERVAL: Duration = Duration::from_millis(100);
/// Setting up takes a few milliseconds.
const LONGEST_SETUP: Duration = Duration::from_secs(20);
const KEPT_LOG: usize = 8 << 20;

/// A running `bwrap`.
struct Bubblewrap {
    process: Child,
    /// A line of JSON when the sandbox is made, and another when the program ends.
    status: io::Lines<BufReader<PipeReader>>,
    /// The program starts when this is written to.
    gate: PipeWriter,
}

pub(crate) fn run(job: &Job) -> Result<Report, Error> {
    let (mut bubblewrap, log) = Bubblewrap::start(job)?;
    let logged = AtomicU64::new(0);
    let (outcome, log) = thread::scope(|scope| {
        let reader = scope.spawn(|| read_log(log, &logged));
        let outcome = bubblewrap.supervise(job, &logged);
        // Whatever went wrong, nothing may be left to hold the log open.
        let _already_gone = bubblewrap.process.kill();
        let _reaped = bubblewrap.process.wait();
        (outcome, reader.join().unwrap_or_default())
    });
    job.output.iter().for_each(|output| folder::reclaim(&output.host));
    match outcome {
        Ok((End::Exited(_), tried_network)) if has_too_much_output(job, &logged) => {
            Ok(Report { end: End::Stopped(Limit::Output), log, tried_network })
        }
        Ok((end, tried_network)) => Ok(Report { end, log, tried_network }),
        Err(error) => {
            let log = String::from_utf8_lossy(&log);
            Err(match (log.trim(), log.trim().strip_prefix("bwrap: execvp ")) {
                (_, Some(reason)) => Error::NotStarted(reason.into()),
                ("", _) => Error::NoIsolation(error.to_string()),
                (message, _) => Error::NoIsolation(message.trim_end_matches('.').into()),
            })
        }
    }
}

impl Bubblewrap {
    /// Starts `bwrap`, which sets the sandbox up and then waits at the gate. Also returns the log's pipe.
    fn start(job: &Job) -> Result<(Self, PipeReader), Error> {
        let failed = |error: io::Error| Error::NoIsolation(error.to_string());
        let pipe = || io::pipe().map_err(failed);
        let ((log, log_end), (status, status_end), (gate_end, gate)) = (pipe()?, pipe()?, pipe()?);
        let passed = [status_end.as_raw_fd(), gate_end.as_raw_fd()];
        let mut command = Command::new("bwrap");
        command.args(["--json-status-fd", &passed[0].to_string(), "--block-fd", &passed[1].to_string()]);
        arguments::add(&mut command, job)?;
        // The program can read the environment of the sandbox's first process, which is a fork of `bwrap`.
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.stdin(Stdio::null()).stdout(log_end.try_clone().map_err(failed)?).stderr(log_end);
        inherit_only(&mut command, passed).map_err(failed)?;
        let process = command.spawn().map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => Error::NoBubblewrap,
            _ => failed(error),
        })?;
        Ok((Self { process, status: BufReader::new(status).lines(), gate }, log))
    }

    /// Returns how the program ended and whether it tried the network; an error if it never started.
    fn supervise(&mut self, job: &Job, logged: &AtomicU64) -> io::Result<(End, bool)> {
        let outer = handle(Pid::from_child(&self.process))?;
        let first = self.next_status("child-pid").and_then(Pid::from_raw);
        let mut watch = Watch::new(first.ok_or(io::Error::other("bubblewrap made no sandbox"))?, &job.limits)?;
        let setup = Instant::now();
        while !watch.is_ready() {
            if has_ended(&outer, Some(Duration::from_micros(250))) || setup.elapsed() > LONGEST_SETUP {
                return Err(io::Error::other("the sandbox's processes cannot be watched"));
            }
        }
        self.gate.write_all(b"go")?;

        let (start, mut folder_read) = (Instant::now(), Instant::now());
        let mut exceeded = None;
        while exceeded.is_none() && !has_ended(&outer, Some(READING_INTERVAL)) {
            exceeded =
                watch.exceeded(&job.limits).or((start.elapsed() >= job.limits.wall_time).then_some(Limit::WallTime));
            if exceeded.is_none() && folder_read.elapsed() >= FOLDER_INTERVAL {
                exceeded = has_too_much_output(job, logged).then_some(Limit::Output);
                folder_read = Instant::now();
            }
        }
        watch.end();
        let end = exceeded.map(End::Stopped).or_else(|| self.next_status("exit-code").map(End::Exited));
        Ok((end.ok_or(io::Error::other("bubblewrap did not start the program"))?, watch.tried_network()))
    }

    fn next_status(&mut self, key: &str) -> Option<i32> {
        let value = |line: String| serde_json::from_str::<serde_json::Value>(&line).ok()?[key].as_i64();
        self.status.by_ref().map_while(Result::ok).find_map(value)?.try_into().ok()
    }
}

fn has_too_much_output(job: &Job, logged: &AtomicU64) -> bool {
    match job.limits.output.checked_sub(logged.load(Ordering::Relaxed)) {
        Some(left) => job.output.as_ref().is_some_and(|output| folder::is_larger(&output.host, left)),
        None => true,
    }
}

/// Lets the child keep `passed` and its standard streams, and no other file that this process has open.
fn inherit_only(command: &mut Command, passed: [RawFd; 2]) -> io::Result<()> {
    let number = |entry: fs::DirEntry| entry.file_name().to_str()?.parse::<RawFd>().ok();
    let open: Vec<_> = fs::read_dir("/proc/self/fd")?.flatten().filter_map(number).filter(|fd| *fd > 2).collect();
    // SAFETY: between fork and exec the closure only calls `fcntl`, which is async-signal-safe, and allocates nothing.
    // A descriptor that was closed since it was listed gives an error, which is harmless.
    unsafe {
        command.pre_exec(move || {
            for fd in &open {
                let flags = if passed.contains(fd) { FdFlags::empty() } else { FdFlags::CLOEXEC };
                let _closed = fcntl_setfd(BorrowedFd::borrow_raw(*fd), flags);
            }
            Ok(())
        });
    }
    Ok(())
}

/// Reads to the end, keeping the last part, and counts the bytes in `total`.
fn read_log(mut pipe: PipeReader, total: &AtomicU64) -> Vec<u8> {
    let mut log = Vec::new();
    while let Ok(length @ 1..) = pipe.by_ref().take(1 << 16).read_to_end(&mut log) {
        total.fetch_add(length as u64, Ordering::Relaxed);
        if log.len() > 2 * KEPT_LOG {
            log.drain(..log.len() - KEPT_LOG);
        }
    }
    log
}
