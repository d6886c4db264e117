//! `probe`: the vendor's answers beside ours.

use npuscope_core::{
    Ledger,
    ledger::{Outcome, Status, text},
    vendor::{ComparedValue, ParserFact},
};

use crate::page::{Page, Tone, row};

pub fn page(ledger: &Ledger) -> Page {
    let mut page = Page::default();
    let cases: Vec<ParserFact> = ledger.facts_named(ParserFact::NAME).filter_map(|fact| fact.value_as()).collect();
    let values: Vec<ComparedValue> = ledger.value(ComparedValue::NAME).unwrap_or_default();
    let compared = [(cases.len(), "case"), (values.iter().filter(|value| value.profile.is_some()).count(), "value")];
    let compared: Vec<_> =
        compared.iter().filter(|(number, _)| *number > 0).map(|(n, noun)| text::count(*n, noun)).collect();
    let has_run = !cases.is_empty() || ledger.facts_named("probe.printed").next().is_some();
    let verdict = match ledger.outcome() {
        Outcome::Passed => format!("the vendor's code agrees with npuscope on {}", compared.join(" and ")),
        Outcome::Failed if has_run => "the vendor's code DISAGREES with npuscope".into(),
        Outcome::Failed => "REFUSED, and nothing was run".into(),
        Outcome::Incomplete => "INCOMPLETE, not everything was read or answered".into(),
    };
    page.line(Tone::from(ledger.outcome()).on(format!("{}: {verdict}", ledger.artifacts()[0].path)));

    if !cases.is_empty() {
        page.heading("Config parser");
        let rows = cases.iter().map(|case| {
            let predicted =
                if case.vendor == case.predicted { Tone::Good.on("the same") } else { Tone::Bad.on(case.predicted) };
            row![&case.case, case.vendor, predicted]
        });
        page.table(&["case", "the vendor selects", "check predicts"], rows);
    }
    if !values.is_empty() {
        page.heading("Architecture model");
        let rows = values.iter().map(|value| {
            let ours = value.profile.map_or("-".into(), |ours| text::grouped(ours.into()));
            let tone = if value.differs() { Tone::Bad } else { Tone::Plain };
            row![&value.label, text::grouped(value.vendor.into()), tone.on(ours)]
        });
        page.table(&["value", "vendor", "profile"], rows);
    }
    page.checks_where(ledger, |check| check.name != ParserFact::NAME || check.status != Status::Pass);
    page.problems(ledger);
    page
}
