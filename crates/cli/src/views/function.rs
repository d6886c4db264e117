//! `disasm --function`, and the code evidence in `show`.

use std::collections::BTreeMap;

use npuscope_core::{
    Ledger,
    disasm::function::Function,
    ledger::{ArtifactId, ValidationState, text},
    vivante::chip::code::{LookupFact, StructureFact},
};

use super::{About, FormatView};
use crate::page::{Page, Tone, row};

pub fn page(ledger: &Ledger) -> Page {
    let mut page = Page::default();
    let Some(function) = ledger.value::<Function>(Function::NAME) else { return page };
    let Function { name, architecture, address, size, sha256, .. } = &function;
    page.line(Tone::Strong.on(format!("{name}: {size} bytes of {architecture} at {address}, SHA-256 {sha256}")));
    CodeEvidence.show(&About::new(ledger, ArtifactId(0)), &mut page);

    let mut by_role = BTreeMap::<_, Vec<_>>::new();
    for constant in &function.constants {
        let values = by_role.entry(constant.role.as_str()).or_default();
        if !values.contains(&constant.value) {
            values.push(constant.value);
        }
    }
    page.heading("Constants");
    let spelled = |values: &[_]| values.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ");
    page.fields(by_role.iter().map(|(role, values)| (*role, spelled(values))));
    page.heading("Code");
    page.verbatim(function.text);
    page.problems(ledger);
    page
}

pub struct CodeEvidence;

impl FormatView for CodeEvidence {
    fn show(&self, about: &About, page: &mut Page) {
        for (fact, lookup) in about.named::<LookupFact>(LookupFact::NAME) {
            let unknown = || "unknown".to_owned();
            let agrees = fact.validation_state() == ValidationState::Corroborated;
            page.heading(format!("Chip lookup in {}", lookup.function));
            page.fields([
                ("stride", format!("{} bytes", lookup.stride)),
                ("rows", lookup.rows.map_or_else(unknown, |rows| rows.to_string())),
                ("revision mask", lookup.revision_mask.map_or_else(unknown, |mask| mask.to_string())),
                ("table", if agrees { "agrees" } else { "none found has this stride and row count" }.into()),
            ]);
        }
        let sizes = about.values::<StructureFact>(StructureFact::NAME);
        if !sizes.is_empty() {
            page.heading("Private structures, true of this build only");
        }
        let rows = sizes.into_iter().map(|size| {
            row![
                text::grouped(size.bytes),
                size.action,
                size.function,
                size.address,
                size.structure.unwrap_or_default()
            ]
        });
        page.table(&["bytes", "", "in", "at", "inferred name"], rows);
    }
}
