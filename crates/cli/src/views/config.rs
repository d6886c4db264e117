//! `config`, and config files in `scan` and `show`.

use std::path::Path;

use npuscope_core::{
    Ledger,
    chip::{CandidateFact, manifest_path},
    ledger::Severity,
    vivante::{chip::PartialIdentity, config::IDENTITY_FACT},
};

use super::{About, FormatView, chip};
use crate::page::{Page, Tone};

/// Without an output file, the page is the config and nothing else, so that it can be redirected.
pub fn page(ledger: &Ledger, output: Option<&Path>) -> Page {
    let (mut page, mut aside) = (Page::default(), Page::default());
    match (ledger.value::<CandidateFact>(CandidateFact::NAME), output) {
        (Some(config), None) => page.verbatim(config.text),
        (Some(_), Some(path)) if path.is_file() => {
            page.line(Tone::Strong.on(format!("Wrote {} and {}", path.display(), manifest_path(path).display())));
            page.line(CandidateFact::CAVEAT);
        }
        (Some(_), Some(_)) => {}
        (None, _) => {
            aside.line(Tone::Bad.on("No config was written."));
            chip::candidates(ledger, false, &mut aside);
        }
    }
    aside.findings("Problems", ledger, ledger.findings.iter().filter(|finding| finding.severity > Severity::Info));
    page.aside = aside.blocks;
    page
}

pub struct Configs;

impl FormatView for Configs {
    fn summary(&self, about: &About) -> Option<String> {
        let chip = about.value::<PartialIdentity>(IDENTITY_FACT)?;
        Some(chip.complete().map_or("config with faulty fields".into(), |chip| format!("config for {chip}")))
    }
}
