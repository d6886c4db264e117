//! Writing output whole or not at all.

use std::{
    fs,
    io::{self, BufWriter, Write},
    path::Path,
};

/// Writes a file through a temporary one beside it, which takes its place only if `write` succeeds.
///
/// A link at `path` is replaced, not followed. A device or a pipe, such as `/dev/stdout`, is written to directly.
pub fn write_with(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    if fs::metadata(path).is_ok_and(|existing| !existing.is_file() && !existing.is_dir()) {
        return write(&mut fs::OpenOptions::new().write(true).open(path)?);
    }
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    let mut writer = BufWriter::new(builder.prefix(".npuscope-").tempfile_in(folder_of(path)?)?);
    write(&mut writer)?;
    writer.into_inner()?.persist(path)?;
    Ok(())
}

/// Writes `bytes` as [`write_with`] does.
pub fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    write_with(path, |writer| writer.write_all(bytes))
}

/// Fills a temporary folder with `fill`, then moves its content to `path` if that succeeds.
///
/// `path` may exist. If anything in it would be replaced or written through, nothing is moved.
pub fn write_folder<T>(path: &Path, fill: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    let exists = path.is_dir();
    if !exists && path.symlink_metadata().is_ok() {
        return Err(io::Error::new(io::ErrorKind::AlreadyExists, "it exists and is not a folder"));
    }
    let holder =
        tempfile::Builder::new().prefix(".npuscope-").tempdir_in(if exists { path } else { folder_of(path)? })?;
    let staged = holder.path().join("content");
    fs::create_dir(&staged)?;
    let result = fill(&staged)?;
    if exists {
        merge(&staged, path, &|_, _| Ok(()))?;
        merge(&staged, path, &|from, to| fs::rename(from, to))?;
    } else {
        fs::rename(&staged, path)?;
    }
    Ok(result)
}

/// Calls `place` for each entry of `from` that `to` lacks, descending where both have a real folder.
fn merge(from: &Path, to: &Path, place: &dyn Fn(&Path, &Path) -> io::Result<()>) -> io::Result<()> {
    for entry in fs::read_dir(from)?.collect::<io::Result<Vec<_>>>()? {
        let target = to.join(entry.file_name());
        match target.symlink_metadata() {
            Ok(existing) if existing.is_dir() && entry.file_type()?.is_dir() => merge(&entry.path(), &target, place)?,
            Ok(_) => {
                let message = format!("{} is in the way; remove it or choose a new folder", target.display());
                return Err(io::Error::new(io::ErrorKind::AlreadyExists, message));
            }
            Err(_) => place(&entry.path(), &target)?,
        }
    }
    Ok(())
}

/// The folder that `path` is to be in, created if it is missing.
fn folder_of(path: &Path) -> io::Result<&Path> {
    let folder = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    Ok(folder)
}
