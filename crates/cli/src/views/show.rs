//! `show`: one artifact in full.

use npuscope_core::{
    Ledger,
    ledger::{ArtifactId, text},
};

use super::{About, FORMAT_VIEWS, scan};
use crate::page::{Page, Tone, row};

const MOST_MEMBERS: usize = 30;

pub fn page(ledger: &Ledger) -> Page {
    let mut page = Page::default();
    let about = About::new(ledger, ArtifactId(0));
    let artifact = about.artifact;
    let mut content = scan::npu_content(ledger);
    let summary = content.extract_if(.., |(found, _)| found.id == artifact.id).next().map(|(_, summary)| summary);
    page.line(Tone::Strong.on(format!("{}: {}", artifact.path, summary.as_ref().unwrap_or(&artifact.kind))));
    if let Some(digest) = artifact.sha256 {
        page.line(Tone::Faint.on(format!("{} bytes, SHA-256 {digest}", text::grouped(artifact.size))));
    }
    for view in FORMAT_VIEWS {
        view.show(&about, &mut page);
    }
    // A model or a firmware library has described its own members above.
    if summary.is_none() {
        scan::list_content(&content, MOST_MEMBERS, &mut page);
        list_members(&about, &mut page);
    }
    let unknown: Vec<_> = about.facts.iter().filter(|fact| fact.is_unknown()).collect();
    if !unknown.is_empty() {
        page.heading("Not known");
        page.table(&[], unknown.iter().map(|fact| row![fact.name(), fact.notes().join(" ")]));
    }
    page.problems(ledger);
    page
}

fn list_members(about: &About, page: &mut Page) {
    let members: Vec<_> =
        about.ledger.artifacts().iter().filter(|member| member.parent == Some(about.artifact.id)).collect();
    if members.is_empty() {
        return;
    }
    page.heading(text::count(members.len(), "member"));
    let named = members.iter().map(|member| {
        let name = &member.path[about.artifact.path.len()..];
        (*member, name.strip_prefix("::").or(name.strip_prefix('/')).unwrap_or(name))
    });
    scan::list_files(named.take(MOST_MEMBERS), page);
    if members.len() > MOST_MEMBERS {
        page.line(Tone::Faint.on(format!("and {} more; `scan --files` lists them all", members.len() - MOST_MEMBERS)));
    }
}
