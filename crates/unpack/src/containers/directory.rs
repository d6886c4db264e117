//! Folders on disk.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use npuscope_ledger::text::name_from_bytes;

use crate::{Problem, entry::Entry};

/// Something below a folder, other than a folder that can be listed.
pub(crate) enum Item {
    File { path: PathBuf, size: u64 },
    Other(Entry<'static>),
}

/// Everything below `root`, by name, without following links. The flag is false if there is more than `most`.
pub(crate) fn list(root: &Path, most: u64) -> Result<(Vec<(String, Item)>, bool), Problem> {
    let mut items = Vec::new();
    let mut pending = children(root, "").map_err(Problem::unreadable)?;
    while let Some((name, path)) = pending.pop() {
        if items.len() as u64 == most {
            return Ok((items, false));
        }
        let item = fs::symlink_metadata(&path).and_then(|metadata| match metadata.file_type() {
            kind if kind.is_dir() => {
                children(&path, &format!("{name}/")).map(|children| pending.extend(children)).map(|()| None)
            }
            kind if kind.is_file() => Ok(Some(Item::File { size: metadata.len(), path })),
            kind if kind.is_symlink() => Ok(Some(Item::Other(Entry::Symlink(name_of(&fs::read_link(&path)?))))),
            _ => Ok(Some(Item::Other(Entry::Device))),
        });
        let item = item.unwrap_or_else(|error| Some(Item::Other(Entry::Unreadable(Problem::unreadable(error)))));
        items.extend(item.map(|item| (name, item)));
    }
    Ok((items, true))
}

/// A folder's entries in reverse order of name, ready for a stack.
fn children(folder: &Path, prefix: &str) -> io::Result<Vec<(String, PathBuf)>> {
    let child = |entry: fs::DirEntry| (format!("{prefix}{}", name_of(entry.file_name().as_ref())), entry.path());
    let mut children = fs::read_dir(folder)?.map(|entry| entry.map(child)).collect::<io::Result<Vec<_>>>()?;
    children.sort_unstable_by(|a, b| b.cmp(a));
    Ok(children)
}

pub(crate) fn name_of(path: &Path) -> String {
    name_from_bytes(path.as_os_str().as_encoded_bytes())
}
