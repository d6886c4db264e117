//! `run`: how it ended, the outputs, and what went wrong.

use std::collections::HashMap;

use npuscope_core::{
    Ledger, RunOptions,
    ledger::{Status, text},
    run::{ComparisonFact, InputsFact, OutputFact},
};

use crate::page::{Page, Text, Tone, row};

const MOST_OUTPUTS: usize = 16;

pub fn page(ledger: &Ledger, options: &RunOptions) -> Page {
    let mut page = Page::default();
    // The last check that went worst is the most specific one.
    if let Some(check) = ledger
        .checks
        .iter()
        .max_by_key(|check| (check.status, check.name == "run.completed" && check.status != Status::Pass))
    {
        let verdict = match check.status {
            Status::Pass if check.name == "run.expect" => "matches the expected values".to_owned(),
            Status::Pass => ledger.checks.iter().map(|check| check.summary.as_str()).collect::<Vec<_>>().join("; "),
            Status::Limited => check.summary.clone(),
            Status::Unknown => format!("INCOMPLETE, {}", check.summary),
            Status::Fail => format!("FAILS, {}", check.summary),
        };
        page.line(Tone::from(ledger.outcome()).on(format!("{}: {verdict}", ledger.artifacts()[0].path)));
    }
    if let Some(InputsFact { count: count @ 1.., seed: Some(seed), given }) = ledger.value("run.inputs") {
        page.line(Tone::Faint.on(format!("{} made from seed {seed}", text::count(count - given, "input"))));
    }
    if list_outputs(ledger, &mut page) {
        options.outputs.iter().for_each(|path| page.line(format!("Wrote the outputs to {}", path.display())));
    }
    if let (Some(path), Some(steps)) = (&options.neff.trace, ledger.value::<usize>("run.critical_path")) {
        page.line(format!(
            "Wrote the schedule to {}; its critical path has {}",
            path.display(),
            text::count(steps, "step")
        ));
    }
    page.findings("Problems", ledger, &ledger.findings);
    page
}

/// Says whether there are any.
fn list_outputs(ledger: &Ledger, page: &mut Page) -> bool {
    let comparisons = ledger.facts_named("run.comparison").filter_map(|fact| fact.value_as::<ComparisonFact>());
    let comparisons: HashMap<_, _> = comparisons.map(|it| (it.name.clone(), it)).collect();
    let mut outputs: Vec<OutputFact> = ledger.facts_named("run.output").filter_map(|fact| fact.value_as()).collect();
    if outputs.is_empty() {
        return false;
    }
    outputs.sort_by_key(|output| comparisons.get(&output.name).is_none_or(|it| it.within));
    let rows = outputs.iter().take(MOST_OUTPUTS).map(|output| {
        let mut row = row![&output.name, format!("{}{:?}", output.dtype, output.shape)];
        row.extend(comparisons.get(&output.name).map(error).or_else(|| values(output)));
        row
    });
    page.heading(text::count(outputs.len(), "output"));
    page.table(&[], rows);
    if outputs.len() > MOST_OUTPUTS {
        page.line(Tone::Faint.on(format!("and {} more; --json lists them all", outputs.len() - MOST_OUTPUTS)));
    }
    page.gap();
    true
}

fn error(comparison: &ComparisonFact) -> Text {
    let (tone, side) = if comparison.within { (Tone::Good, "within") } else { (Tone::Bad, "beyond") };
    tone.on(match comparison.error {
        Some(0.0) => "identical".to_owned(),
        Some(error) => format!("error {error:.1e}, {side} {:e}", comparison.tolerance),
        None => "NaN or infinite on one side only".to_owned(),
    })
}

fn values(output: &OutputFact) -> Option<Text> {
    let range = output.range.map(|[min, max]| format!("from {min:?} to {max:?}"));
    let non_finite =
        output.non_finite.filter(|count| *count > 0).map(|count| format!("{} NaN or infinite", text::grouped(count)));
    let tone = if non_finite.is_some() { Tone::Doubtful } else { Tone::Plain };
    range
        .into_iter()
        .chain(non_finite)
        .reduce(|range, non_finite| format!("{range}, {non_finite}"))
        .map(|text| tone.on(text))
}
