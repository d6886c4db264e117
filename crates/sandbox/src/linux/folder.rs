//! Walking a folder that may be changing.

use std::{fs, io, os::unix::fs::PermissionsExt, path::Path};

/// What an entry costs besides its content, so that empty files count towards the output limit too.
const ENTRY_COST: u64 = 512;

/// Everything below `root`, with an error for each folder that cannot be listed. Links are not followed.
pub(super) fn entries(root: &Path) -> impl Iterator<Item = io::Result<fs::DirEntry>> {
    let mut pending = vec![root.to_owned()];
    let mut current = None::<fs::ReadDir>;
    std::iter::from_fn(move || {
        loop {
            if let Some(entry) = current.as_mut().and_then(Iterator::next) {
                let folder = entry.as_ref().ok().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
                pending.extend(folder.map(fs::DirEntry::path));
                return Some(entry);
            }
            match fs::read_dir(pending.pop()?) {
                Ok(listing) => current = Some(listing),
                Err(error) => return Some(Err(error)),
            }
        }
    })
}

/// Whether the files below `root` hold more than `limit` bytes. A folder that hides its content counts as too large.
pub(super) fn is_larger(root: &Path, limit: u64) -> bool {
    let mut total = 0_u64;
    entries(root).any(|entry| {
        let size = match entry.and_then(|entry| entry.metadata()) {
            Ok(metadata) => ENTRY_COST.saturating_add(if metadata.is_file() { metadata.len() } else { 0 }),
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => 0,
            Err(_) => return true,
        };
        total = total.saturating_add(size);
        total > limit
    })
}

/// Lets the owner read, move and remove all that a program left below `root`, and takes set-ID bits away.
///
/// No process of the program may be left, or it could put a link in place of what is being changed.
pub(super) fn reclaim(root: &Path) {
    let reset = |path: &Path| {
        let Ok(metadata) = fs::symlink_metadata(path) else { return };
        let (mode, needed) = (metadata.permissions().mode() & 0o7777, if metadata.is_dir() { 0o700 } else { 0o400 });
        // On a folder, the set-group-ID bit only hands the group down.
        let wanted = needed | if metadata.is_dir() { mode } else { mode & 0o777 };
        if wanted != mode && !metadata.is_symlink() {
            let _reported_by_whoever_needs_the_file = fs::set_permissions(path, fs::Permissions::from_mode(wanted));
        }
    };
    reset(root);
    // A folder is listed only after it was yielded.
    entries(root).flatten().for_each(|entry| reset(&entry.path()));
}
