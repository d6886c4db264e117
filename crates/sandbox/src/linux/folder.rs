//! Walking a folder that may be changing.

use std::{fs, io, path::Path};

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
