//! `compile`: what was built, or why nothing was.

use std::path::Path;

use npuscope_core::{
    Ledger,
    ledger::{Status, text},
    vendor::{LEDGER_FILE, LOG_FILE, ManifestFact},
};

use crate::page::{Page, Tone, row};

pub fn page(ledger: &Ledger, out: &Path) -> Page {
    let mut page = Page::default();
    let fact = ledger.facts_named(ManifestFact::NAME).next();
    let manifest = fact.and_then(|fact| fact.value_as::<ManifestFact>());
    let chip = ledger.request.query.as_deref().unwrap_or_default();
    let verdict = match &manifest {
        None => format!("REFUSED to build for {chip}; nothing was run"),
        Some(run) if run.kept => {
            format!("built {} for {chip} by the {} route", text::count(run.outputs.len(), "model"), run.route)
        }
        Some(run) => format!("FAILED to build for {chip} by the {} route; no model was kept", run.route),
    };
    page.line(Tone::from(ledger.outcome()).on(verdict));

    if let Some(manifest) = manifest.as_ref().filter(|manifest| manifest.kept) {
        page.heading("Models");
        let digest =
            |model: &npuscope_core::vendor::FileHash| model.sha256.map(|it| it.to_string()).unwrap_or_default();
        page.table(&[], manifest.outputs.iter().map(|model| row![&model.path, Tone::Faint.on(digest(model))]));
        fact.iter().flat_map(|fact| fact.notes()).for_each(|caveat| page.line(Tone::Doubtful.on(caveat)));
    }
    // Once the SDK has passed, its gates are for the ledger. Before that, only those in the way matter.
    page.checks_where(ledger, |check| match manifest {
        Some(_) => ["compile.", "nbg.", "vendor."].iter().any(|area| check.name.starts_with(area)),
        None => check.status > Status::Limited && (check.required || ledger.request.value::<String>("route").is_none()),
    });
    page.problems(ledger);
    if manifest.is_some() {
        page.gap();
        page.fields(
            [("log", LOG_FILE), ("ledger", LEDGER_FILE)]
                .map(|(what, name)| (what, out.join(name).display().to_string())),
        );
    }
    page
}
