//! `extract`: writing members to disk.

use std::{collections::HashMap, path::Path};

use npuscope_ledger::{Artifact, ArtifactId, Digest, Ledger, Request};
use npuscope_unpack::Problem;

use crate::{Error, Result, Settings, package::Recognisers};

/// The options of [`extract`].
#[derive(Clone, Debug, Default)]
pub struct ExtractOptions {
    /// Whether to open a named member too, and every container below it.
    pub recursive: bool,
}

/// Writes the member that `path` names as the file `out`, or all members of a container below the folder `out`.
///
/// The ledger's first artifact is the input. The others have the kind `written` or `skipped`.
pub fn extract(path: &Path, out: &Path, options: &ExtractOptions, settings: &Settings) -> Result<Ledger> {
    let recognisers = Recognisers::new(settings);
    let unpacker = recognisers.unpacker();
    let input = unpacker.locate(path)?;
    let done = unpacker.extract(&input, out, options.recursive).map_err(|error| Error::output(out, error))?;

    let mut ledger = settings.ledger(Request::new("extract").option("recursive", options.recursive));
    let blank = |path: &str, kind: &str, parent| Artifact {
        id: ArtifactId::default(),
        parent,
        path: path.into(),
        kind: kind.into(),
        size: 0,
        sha256: None,
        link: None,
    };
    let mut ids = HashMap::new();
    let root = done.written.first().is_none_or(|first| first.path != input.path).then(|| {
        let (size, sha256) = input.bytes().map_or((0, None), |bytes| (bytes.len() as u64, Some(Digest::of(bytes))));
        ledger.add_artifact(Artifact { size, sha256, ..blank(&input.path, "container", None) })
    });
    ids.extend(root.map(|root| (input.path.clone(), root)));
    for file in done.written {
        let artifact =
            Artifact { size: file.size, sha256: file.sha256, link: file.link, ..blank(&file.path, "written", root) };
        ids.insert(file.path, ledger.add_artifact(artifact));
    }
    for (path, problem) in done.problems {
        let id = *ids.entry(path).or_insert_with_key(|path| ledger.add_artifact(blank(path, "skipped", root)));
        // An unsafe name is only a warning to `scan`, but here it means that the member was left out.
        ledger.complete &= matches!(problem, Problem::DuplicateName(_));
        ledger.findings.push(problem.finding().about(id));
    }
    Ok(ledger)
}
