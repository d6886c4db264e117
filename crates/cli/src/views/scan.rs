//! `scan`: the NPU content and the problems, on one screen.

use npuscope_core::{
    Ledger,
    ledger::{Artifact, text},
};

use super::{About, FORMAT_VIEWS};
use crate::page::{Page, Tone, row};

/// More NPU files than this are counted, unless the whole list is asked for.
const MOST_LISTED: usize = 24;

pub fn page(ledger: &Ledger, all_files: bool) -> Page {
    let mut page = Page::default();
    let content = npu_content(ledger);
    let inputs: Vec<_> = ledger.artifacts().iter().filter(|artifact| artifact.parent.is_none()).collect();
    let name = if let [only] = inputs[..] { only.path.clone() } else { text::count(inputs.len(), "input") };
    // A container that was given is not one of its own files.
    let is_counted = |artifact: &&Artifact| {
        artifact.sha256.is_some() && (artifact.parent.is_some() || !has_members(ledger, artifact))
    };
    let files = text::count(ledger.artifacts().iter().filter(is_counted).count(), "file");
    let found = if content.is_empty() {
        format!("no NPU content in {files}")
    } else {
        format!("NPU content in {} of {files}", content.len())
    };
    let read = if ledger.complete { "everything was read" } else { "INCOMPLETE, not everything was read" };
    page.line(if ledger.complete { Tone::Strong } else { Tone::Doubtful }.on(format!("{name}: {found}; {read}")));

    list_content(&content, if all_files { usize::MAX } else { MOST_LISTED }, &mut page);
    page.problems(ledger);
    if all_files {
        page.heading("Files");
        list_files(ledger.artifacts().iter().map(|artifact| (artifact, artifact.path.as_str())), &mut page);
    }
    page
}

fn has_members(ledger: &Ledger, artifact: &Artifact) -> bool {
    ledger.artifacts().get(artifact.id.0 + 1).is_some_and(|next| next.parent == Some(artifact.id))
}

/// Each artifact that is NPU content, with a line about it.
pub fn npu_content(ledger: &Ledger) -> Vec<(&Artifact, String)> {
    let mut content: Vec<(&Artifact, String)> = Vec::new();
    for about in About::all(ledger) {
        let summaries: Vec<_> = FORMAT_VIEWS.iter().filter_map(|view| view.summary(&about)).collect();
        if !summaries.is_empty() {
            content.push((about.artifact, summaries.join("; ")));
        }
    }
    content
}

/// Lists files by folder, so that a long shared path stands once.
pub(super) fn list_content(content: &[(&Artifact, String)], most: usize, page: &mut Page) {
    let folder = |artifact: &Artifact| artifact.path.len() - artifact.file_name().len();
    let mut shown: Vec<_> =
        content.iter().map(|(artifact, summary)| (artifact.path.split_at(folder(artifact)), summary)).collect();
    // When not all fit, what lies inside NPU content gives way to the content that holds it.
    shown.sort_by_key(|((folder, name), _)| (folder.matches("::").count(), *folder, *name));
    shown.truncate(most);
    for group in shown.chunk_by(|a, b| a.0.0 == b.0.0) {
        match group[0].0.0 {
            "" => page.gap(),
            folder => page.heading(folder),
        }
        page.table(&[], group.iter().map(|((_, name), summary)| row![name, summary]));
    }
    if content.len() > most {
        page.line(Tone::Faint.on(format!("and {} more; `scan --files` lists them all", content.len() - most)));
    }
}

pub(super) fn list_files<'a>(files: impl Iterator<Item = (&'a Artifact, &'a str)>, page: &mut Page) {
    let rows = files.map(|(artifact, name)| {
        let digest = artifact.sha256.map_or("-".into(), |digest| digest.to_string());
        let name = artifact.link.as_ref().map_or(name.into(), |target| format!("{name} -> {target}"));
        row![digest, text::grouped(artifact.size), &artifact.kind, name]
    });
    page.table(&["SHA-256", "bytes", "kind", "path"], rows);
}
