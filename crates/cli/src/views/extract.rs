//! `extract`: what was written, and what was not.

use std::path::Path;

use npuscope_core::{Ledger, ledger::text};

use crate::page::{Page, Tone};

pub fn page(ledger: &Ledger, output: &Path) -> Page {
    let mut page = Page::default();
    let written: Vec<_> = ledger.artifacts().iter().filter(|artifact| artifact.kind == "written").collect();
    let (files, size) = (text::count(written.len(), "file"), text::size(written.iter().map(|file| file.size).sum()));
    let caveat = if ledger.complete { "" } else { "; INCOMPLETE, some members were left out" };
    page.line(Tone::from(ledger.outcome()).on(format!("wrote {files} ({size}) to {}{caveat}", output.display())));
    page.problems(ledger);
    page
}
