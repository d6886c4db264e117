//! Operator type tables: `show --op`, and their line in `scan` and `show`.

use npuscope_core::{
    Ledger,
    formats::op_types::{OperatorFact, OperatorSummary, RejectionFact, TableRows, TablesFact},
    ledger::{Fact, text},
    vivante::op_types::Cell,
};

use super::{About, FormatView};
use crate::page::{Page, Text, Tone, row};

const LEGEND: &str = "asym: scale and zero point; sym: scale only; pc: per channel; dfp: fixed point; -: left out";
const NAMES_PER_LINE: usize = 4;

pub struct TypeTables;

impl FormatView for TypeTables {
    fn summary(&self, about: &About) -> Option<String> {
        if let Some(rejections) = about.value::<Vec<RejectionFact>>(RejectionFact::NAME) {
            return Some(format!("log with {}", text::count(rejections.len(), "op_check error")));
        }
        let fact: TablesFact = about.value(TablesFact::NAME)?;
        let release = fact.nearest_release.zip(fact.identical);
        let release = release.map(|(release, identical)| format!(", {identical} as in ovxlib {release}"));
        Some(format!("{}{}", text::count(fact.tables, "operator type table"), release.unwrap_or_default()))
    }

    fn show(&self, about: &About, page: &mut Page) {
        if let Some(rejections) = about.value::<Vec<RejectionFact>>(RejectionFact::NAME) {
            page.heading("Refused nodes; `npuscope check` explains them");
            let rows = rejections.into_iter().map(|RejectionFact { line, operator, types, .. }| {
                row![line, operator.unwrap_or_default(), Cell::join(&types.unwrap_or_default())]
            });
            page.table(&["line", "operator", "types"], rows);
        }
        if let Some(fact) = about.value::<TablesFact>(TablesFact::NAME) {
            page.heading(format!("Type tables, with {}; --op NAME prints one", text::count(fact.rows, "row")));
            page.table(&[], fact.names.chunks(NAMES_PER_LINE).map(|names| names.iter().map(Text::from).collect()));
        }
    }
}

/// The accepted types of the operators that were asked for, or the list of all operators.
pub fn page(ledger: &Ledger) -> Page {
    let mut page = Page::default();
    if let Some(operators) = ledger.value::<Vec<OperatorSummary>>(OperatorSummary::NAME) {
        let count = text::count(operators.len(), "operator");
        page.line(Tone::Strong.on(format!("{count}; --op NAME prints the types that one accepts")));
        page.gap();
        let rows = operators.iter().map(|item| row![&item.operator, item.rows, item.tables.join(", ")]);
        page.table(&["operator", "rows", "tables"], rows);
    }
    for fact in ledger.facts_named(OperatorFact::NAME) {
        fact.value_as().into_iter().for_each(|operator| show_operator(fact, &operator, &mut page));
    }
    page.problems(ledger);
    page
}

fn show_operator(fact: &Fact, value: &OperatorFact, page: &mut Page) {
    let OperatorFact { operator, origin, tables, skipped_with_stream_processor } = value;
    if !page.blocks.is_empty() {
        page.gap();
    }
    if tables.is_empty() {
        return page
            .line(Tone::Strong.on(format!("{operator} in {origin}: no type table, so its types are not checked")));
    }
    let total = |count: fn(&TableRows) -> usize| tables.iter().map(count).sum::<usize>();
    let (rows, distinct) = (text::count(total(|table| table.rows.len()), "row"), total(|table| table.distinct));
    page.line(Tone::Strong.on(format!("{operator} in {origin}: {rows} of accepted types, {distinct} distinct")));
    for table in tables {
        let unexamined = if table.outputs == 0 { "; outputs are not examined" } else { "" };
        page.heading(format!("Table {}{unexamined}", table.name));
        let columns = |role, count| (1..=count).map(move |number| format!("{role} {number}"));
        let header: Vec<_> = columns("input", table.inputs).chain(columns("output", table.outputs)).collect();
        let header: Vec<_> = header.iter().map(String::as_str).collect();
        page.table(&header, table.rows.iter().map(|row| row.iter().map(Text::from).collect()));
    }
    page.gap();
    page.line(Tone::Faint.on(LEGEND));
    if *skipped_with_stream_processor {
        page.line("A chip with a stream processor skips this check, and may compute wrong values for other types.");
    }
    fact.notes().iter().for_each(|note| page.line(Tone::Faint.on(format!("Note: {note}."))));
}
