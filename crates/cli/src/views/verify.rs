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
    page.findings("What does not hold", ledger, ledger.findings.iter().filter(|finding| finding.check.is_some()));
    page.problems(ledger);
    page
}
