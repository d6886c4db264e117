//! `disasm`: one listing after another.

use npuscope_core::{Ledger, disasm::neff::Stream, ledger::text};

use crate::page::Page;

pub fn page(ledger: &Ledger) -> Page {
    let mut page = Page::default();
    for stream in ledger.facts_named("neff.stream").filter_map(|fact| fact.value_as::<Stream>()) {
        page.heading(format!("{} {}: {}", stream.subgraph, stream.engine, text::count(stream.slots, "instruction")));
        page.verbatim(stream.text);
    }
    super::xtensa::listings(ledger, &mut page);
    page.problems(ledger);
    page
}
