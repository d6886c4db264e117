//! What the program sees, as arguments to `bwrap`.

use std::{fs, path::Path, process::Command};

use super::folder;
use crate::{Error, Job, SCRATCH, SEARCH_PATH};

/// Root keeps its capabilities without `--cap-drop`, and a new session keeps the program off the user's terminal.
const ISOLATION: [&str; 10] = [
    "--unshare-all",
    "--unshare-user",
    "--disable-userns",
    "--die-with-parent",
    "--new-session",
    "--clearenv",
    "--cap-drop",
    "ALL",
    "--hostname",
    "sandbox",
];

/// The system's programs and libraries, and what is needed to find them. The root is not mounted whole, because
/// sockets can be reached through a read-only mount.
const SYSTEM: [&str; 10] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/ld.so.conf",
    "/etc/ld.so.conf.d",
];

/// `/dev` holds no device nodes, only the links that shell scripts rely on. The standard input of the sandbox's
/// first process is the null device.
const DEVICE_LINKS: [(&str, &str); 6] = [
    ("/dev/null", "/proc/1/fd/0"),
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/shm", SCRATCH),
];

const ENVIRONMENT: [(&str, &str); 5] =
    [("PATH", SEARCH_PATH), ("HOME", SCRATCH), ("TMPDIR", SCRATCH), ("LANG", "C.UTF-8"), ("TZ", "UTC")];

/// Adds everything up to and including the job's command.
pub(super) fn add(bwrap: &mut Command, job: &Job) -> Result<(), Error> {
    bwrap.args(ISOLATION);
    for path in SYSTEM {
        match fs::read_link(path) {
            Ok(target) => bwrap.arg("--symlink").arg(target).arg(path),
            Err(_) => bwrap.args(["--ro-bind-try", path, path]),
        };
    }
    bwrap.args(["--proc", "/proc", "--remount-ro", "/proc"]);
    bwrap.args(["--size", &job.limits.output.max(1).to_string(), "--tmpfs", SCRATCH]);
    bwrap.args(DEVICE_LINKS.into_iter().flat_map(|(link, target)| ["--symlink", target, link]));

    // A folder goes before what lies inside it.
    let mut mounts: Vec<_> = job.read_only.iter().collect();
    mounts.sort_by_key(|mount| &mount.inside);
    let mut unmoved: Vec<&Path> = SYSTEM.iter().map(Path::new).collect();
    for mount in mounts {
        if mount.host == mount.inside {
            if unmoved.iter().any(|visible| mount.host.starts_with(visible)) {
                continue;
            }
            unmoved.push(&mount.host);
        }
        refuse_reserved(&mount.inside)?;
        refuse_channels(&mount.host)?;
        bwrap.arg("--ro-bind").args([&mount.host, &mount.inside]);
    }
    if let Some(output) = &job.output {
        refuse_reserved(&output.inside)?;
        bwrap.arg("--bind").args([&output.host, &output.inside]);
    }
    bwrap.args(["--remount-ro", "/", "--chdir"]);
    bwrap.arg(job.output.as_ref().map_or(Path::new(SCRATCH), |output| &output.inside));

    bwrap.args(ENVIRONMENT.into_iter().flat_map(|(name, value)| ["--setenv", name, value]));
    for (name, value) in &job.environment {
        bwrap.args(["--setenv", name]).arg(value);
    }
    bwrap.arg("--").args(&job.command);
    Ok(())
}

/// Fails if a mount at `path` would cover one of the sandbox's own folders, or show the host's.
fn refuse_reserved(path: &Path) -> Result<(), Error> {
    let clashes = |own: &Path| own.starts_with(path) || path.starts_with(own);
    let own = ["/proc", "/sys", "/dev", SCRATCH].into_iter().find(|own| clashes(Path::new(own)));
    own.map_or(Ok(()), |own| Err(Error::Reserved(path.into(), own)))
}

/// Fails if `path` is or holds a socket, a named pipe or a device.
fn refuse_channels(path: &Path) -> Result<(), Error> {
    let is_channel = |kind: fs::FileType| !(kind.is_file() || kind.is_dir() || kind.is_symlink());
    let kind = fs::metadata(path).map_err(|error| Error::Path(path.into(), error))?.file_type();
    let inside = || folder::entries(path).flatten().find(|entry| entry.file_type().is_ok_and(is_channel));
    let channel = if is_channel(kind) { Some(path.to_owned()) } else { inside().map(|entry| entry.path()) };
    channel.map_or(Ok(()), |path| Err(Error::LeadsOutside(path)))
}
