//! `check`: the verdict, then each check with its fix.

use npuscope_core::{
    Ledger,
    ledger::{Outcome, Status, text},
};

use super::{About, FORMAT_VIEWS};
use crate::page::{Page, Tone};

pub fn page(ledger: &Ledger) -> Page {
    let mut page = Page::default();
    if let Some(letter) = ledger.value::<String>(npuscope_core::qualify::VENDOR_REQUEST) {
        page.verbatim(letter);
        return page;
    }
    let required = |status| ledger.checks.iter().filter(|check| check.required && check.status == status).count();
    let verdict = match ledger.outcome() {
        Outcome::Passed => "passes the known checks".into(),
        Outcome::Failed => format!("FAILS {}", text::count(required(Status::Fail), "check")),
        Outcome::Incomplete if required(Status::Unknown) == 0 => "INCOMPLETE, not everything was read".into(),
        Outcome::Incomplete => {
            format!("INCOMPLETE, {} could not be made", text::count(required(Status::Unknown), "check"))
        }
    };
    let chip = ledger.request.query.as_ref().map(|chip| format!(" for {chip}")).unwrap_or_default();
    page.line(Tone::from(ledger.outcome()).on(format!("{}{chip}: {verdict}", ledger.artifacts()[0].path)));
    if super::gates::are_in(ledger) {
        page.problems(ledger);
        super::gates::add(ledger, &mut page);
        return page;
    }
    page.checks(ledger);
    for about in About::all(ledger) {
        FORMAT_VIEWS.iter().for_each(|view| view.check(&about, &mut page));
    }
    page.problems(ledger);
    page
}
