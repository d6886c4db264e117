//! The tensor files that a run reads.

use std::path::{Path, PathBuf};

use npuscope_ledger::{Artifact, ArtifactId, Hasher};
use npuscope_tensor::TensorFile;

use super::Job;
use crate::{Error, Result, Settings, package::locate};

/// Splits `NAME=FILE`, unless a file is called just that.
fn split(argument: &Path) -> (Option<&str>, &Path) {
    match argument.to_str().and_then(|text| text.split_once('=')) {
        Some((name, path)) if !argument.exists() => (Some(name), Path::new(path)),
        _ => (None, argument),
    }
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The arguments without their folders, for the ledger's request.
pub(super) fn names(arguments: &[PathBuf]) -> Option<Vec<String>> {
    let name = |argument: &PathBuf| match split(argument) {
        (Some(name), path) => format!("{name}={}", file_name(path)),
        (None, path) => file_name(path),
    };
    (!arguments.is_empty()).then(|| arguments.iter().map(name).collect())
}

pub(super) fn open(arguments: &[PathBuf], settings: &Settings) -> Result<Vec<TensorFile>> {
    let open_one = |argument: &PathBuf| {
        let (name, path) = split(argument);
        let file = if path.is_file() {
            TensorFile::open(path)?
        } else {
            let input = locate(path, settings)?;
            let bytes =
                input.bytes().ok_or_else(|| Error::input(&input.path, "this is a folder; name a file in it"))?;
            TensorFile::from_bytes(&input.path, bytes.to_vec())?
        };
        Ok(match name {
            Some(name) => file.named(name)?,
            None => file,
        })
    };
    arguments.iter().map(open_one).collect()
}

/// Lists `files` as artifacts of `kind`. Hashing them can take as long as the run, so a text view goes without.
pub(super) fn list(files: &[TensorFile], kind: &str, job: &mut Job) {
    for file in files {
        let sha256 = (!job.settings.text_only).then(|| {
            let mut hasher = Hasher::default();
            file.for_each_piece(|piece| hasher.update(piece));
            hasher.finish()
        });
        let path = crate::package::root_names(&job.ledger).unique(&file_name(Path::new(file.name())));
        let size = file.bytes().len() as u64;
        job.ledger.add_artifact(Artifact {
            id: ArtifactId::default(),
            parent: None,
            path,
            kind: kind.into(),
            size,
            sha256,
            link: None,
        });
    }
}
