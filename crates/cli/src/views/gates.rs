//! `check` of an SDK: one line a gate, the routes, and what to do about the gates that decide.

use npuscope_core::{
    Ledger,
    ledger::{Check, Status},
    vivante::sdk::gates::Route,
};

use crate::page::{Page, Tone, row};

/// The names of the checks that give the routes' verdicts start with this.
const ROUTES: &str = "sdk.route";

/// Whether `ledger` holds the qualification of an SDK.
pub fn are_in(ledger: &Ledger) -> bool {
    ledger.checks.iter().any(|check| check.name.starts_with(ROUTES))
}

pub fn add(ledger: &Ledger, page: &mut Page) {
    let (routes, gates): (Vec<_>, Vec<_>) = ledger.checks.iter().partition(|check| check.name.starts_with(ROUTES));
    let status = |check: &Check| Tone::from(check.status).on(check.status);
    page.heading("Gates");
    page.table(&[], gates.iter().map(|gate| row![status(gate), &gate.name, &gate.summary]));

    // Where either route will do, the gates of both matter until one is open.
    let both_count = routes.iter().any(|check| check.name == ROUTES && check.status > Status::Limited);
    let decides = |gate: &&&Check| {
        let is_of_a_route = Route::ALL.iter().any(|route| route.gates().contains(&gate.name.as_str()));
        gate.status > Status::Limited && (gate.required || (both_count && is_of_a_route))
    };
    let fixes = gates.iter().filter(decides).filter_map(|gate| {
        let finding = ledger.findings.iter().find(|finding| finding.check.as_ref() == Some(&gate.name))?;
        Some((gate.name.as_str(), finding.fix.clone()?))
    });
    let fixes: Vec<_> = fixes.collect();
    if !fixes.is_empty() {
        page.heading("What to do (--request writes to the vendor)");
        page.fields(fixes);
    }

    page.heading("Routes to an NBG");
    let rows = Route::ALL.into_iter().filter_map(|route| {
        let check = routes.iter().find(|check| check.name == route.check_name())?;
        Some(row![
            status(check),
            route,
            format!("{}{}", check.summary, if check.required { " (required)" } else { "" })
        ])
    });
    page.table(&[], rows);
}
