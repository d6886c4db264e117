//! Xtensa code in `show` and `disasm`.

use npuscope_core::{
    Ledger,
    disasm::xtensa::Listing,
    ledger::text,
    neuron::firmware::facts::{self, CodeFact, RuleScore},
};

use super::{About, FormatView};
use crate::page::{Page, Tone};

pub struct XtensaFiles;

impl FormatView for XtensaFiles {
    fn show(&self, about: &About, page: &mut Page) {
        let Some(code) = about.value::<CodeFact>(facts::CODE) else { return };
        page.heading("Xtensa code");
        page.fields([("length rule", verdict(&code)), ("counts", counts(&code))]);
    }
}

fn scores(a: RuleScore, b: RuleScore) -> String {
    let score =
        |score: RuleScore| format!("{} of {}", text::grouped(score.tiled as u64), text::grouped(score.runs as u64));
    format!("A tiles {} runs, B {}", score(a), score(b))
}

fn verdict(code: &CodeFact) -> String {
    format!("{} (by {}: {})", code.rule, code.basis, scores(code.a, code.b))
}

fn counts(code: &CodeFact) -> String {
    [(code.entries, "function"), (code.returns, "return"), (code.bundles, "opaque bundle")]
        .map(|(count, noun)| text::count(count, noun))
        .join(", ")
}

/// Each file's length rule and then its code, after the sum of the scores where there are several files.
pub fn listings(ledger: &Ledger, page: &mut Page) {
    let has_listing = |about: &About| about.facts.iter().any(|fact| fact.name() == Listing::NAME);
    let files: Vec<_> = About::all(ledger)
        .filter(has_listing)
        .filter_map(|about| Some((about.value::<CodeFact>(facts::CODE)?, about)))
        .collect();
    if files.len() > 1 {
        let sum = |score: fn(&CodeFact) -> RuleScore| {
            let scores = files.iter().map(|(code, _)| score(code));
            RuleScore {
                runs: scores.clone().map(|score| score.runs).sum(),
                tiled: scores.map(|score| score.tiled).sum(),
            }
        };
        let scores = scores(sum(|code| code.a), sum(|code| code.b));
        page.line(Tone::Strong.on(format!(
            "{}: Xtensa code in {} files; rule {scores}",
            ledger.artifacts()[0].path,
            files.len()
        )));
    }
    for (code, about) in files {
        page.heading(format!("{}: length rule {}", about.artifact.path, verdict(&code)));
        page.line(Tone::Faint.on(counts(&code)));
        for listing in about.values::<Listing>(Listing::NAME) {
            let name = if listing.section.is_empty() { "code" } else { &listing.section };
            page.heading(format!("{name} at {}, read by rule {}", listing.address, listing.rule));
            page.verbatim(listing.text);
        }
    }
}
