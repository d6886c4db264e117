//! `verify`: the verdict, the counts, then each thing that no longer holds.

use npuscope_core::{Ledger, ledger::Outcome};

use crate::page::{Page, Tone, row};

pub fn page(ledger: &Ledger) -> Page {
    let mut page = Page::default();
    let verdict = match ledger.outcome() {
        Outcome::Passed => "still holds",
        Outcome::Failed => "NO LONGER HOLDS",
        Outcome::Incomplete => "INCOMPLETE, it holds as far as it could be checked",
    };
    let name = ledger.request.value::<String>("ledger").unwrap_or_default();
    page.line(Tone::from(ledger.outcome()).on(format!("{name}: {verdict}")));
    page.heading("Checks");
    let checks =
        ledger.checks.iter().map(|check| row![Tone::from(check.status).on(check.status), &check.name, &check.summary]);
    page.table(&[], checks);
    let faults = || ledger.findings.iter().filter(|finding| finding.check.is_some());
    let facts: Vec<_> = faults().filter(|finding| finding.code == "verify.fact").collect();
    for same_file in facts.chunk_by(|a, b| a.subject == b.subject) {
        page.heading(same_file[0].subject.map_or("Facts", |id| &ledger.artifact(id).path));
        same_file.iter().for_each(|finding| page.line(&finding.message));
    }
    page.findings("Files and checks", ledger, faults().filter(|finding| finding.code != "verify.fact"));
    page.problems(ledger);
    page
}
