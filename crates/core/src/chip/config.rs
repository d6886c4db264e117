//! `config`: a chip's `VIV_GPU_FILE` config, and the manifest that goes with it.

use std::{
    io::Write,
    path::{Path, PathBuf},
};

use npuscope_ledger::{Check, Digest, EvidenceClass, Fact, Finding, Hex, Ledger, Outcome, Request, Source, Status};
use npuscope_unpack::output;
use npuscope_vivante::{
    chip::{Identity, Profile, RowFact, Word},
    config::render,
};
use serde::{Deserialize, Serialize};

use super::{ChipOptions, Chips};
use crate::{Error, Result, Settings};

/// The value of a `config.candidate` fact.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CandidateFact {
    /// The five lines.
    pub text: String,
    /// Their digest.
    pub sha256: Digest,
    /// Always false: no compiler was run with the file.
    pub qualified_for_compiler: bool,
    /// Always false: nothing built with it ran on a device.
    pub qualified_for_device: bool,
}

impl CandidateFact {
    /// The fact's name.
    pub const NAME: &str = "config.candidate";
    /// What the file is, and is not.
    pub const CAVEAT: &str = "This file is a candidate. It is not qualified for a compiler or a device.";
}

/// Where the manifest of the config at `path` goes.
pub fn manifest_path(path: &Path) -> PathBuf {
    path.with_added_extension("manifest.json")
}

/// Renders the config of the chip that `query` names. With `destination`, writes it, and the ledger as its manifest.
///
/// Nothing is rendered or written if a word is unknown or ambiguous, or a required check fails.
pub fn config(query: &str, destination: Option<&Path>, options: &ChipOptions, settings: &Settings) -> Result<Ledger> {
    let mut ledger = settings.ledger(Request { query: Some(query.into()), ..Request::new("config") });
    let chips = Chips::load(options, settings, &mut ledger)?.with_every_table()?;
    let mut profile = chips.profile(query, settings, &mut ledger)?;
    // The user's own five words need no public header to vouch for them.
    for verdict in profile.verdicts.iter_mut().filter(|verdict| verdict.check.status == Status::Unknown) {
        verdict.check.required = false;
    }
    let facts = profile.cite(&mut ledger);
    profile.judge(&mut ledger, &facts);
    let words = Word::ALL.map(|word| word_fact(word, &profile, &ledger));
    let words = ledger.add_facts(words);

    if profile.query.class == EvidenceClass::Inferred {
        let message = format!("that {} has these words is inferred, not confirmed", profile.title());
        ledger.findings.push(Finding::warning("config.inferred", message).fix("Compare them with the device's log."));
    }

    let open: Vec<_> = profile.identity.missing().map(Word::config_key).collect();
    let check = match (open.is_empty(), profile.rows.len()) {
        (true, _) => Check::new("config.words", Status::Pass, "all five words are known"),
        (_, 0) => Check::new("config.words", Status::Fail, format!("unknown: {}", open.join(", "))),
        (_, rows) => {
            Check::new("config.words", Status::Fail, format!("ambiguous among {rows} rows: {}", open.join(", ")))
        }
    };
    let fix =
        "Give all five words, as etnaviv's debugfs file prints them, or name an SDK that knows the chip with --sdk.";
    ledger.add_check(check.resting_on(words), "config.word_unknown", fix);

    if let Some(chip) = profile.identity.complete().filter(|_| ledger.outcome() != Outcome::Failed) {
        state_and_write(chip, destination, &mut ledger)?;
    }
    Ok(ledger)
}

/// A word has the evidence of the query if the query gives it, and else that of the rows.
fn word_fact(word: Word, profile: &Profile, ledger: &Ledger) -> Fact {
    let name = format!("config.word.{}", word.config_key());
    let Some(value) = profile.identity[word] else { return Fact::unknown(name, "No row gives one value for it.") };
    let origin = match (profile.query.identity[word], profile.rows.len()) {
        (Some(_), _) => Profile::IDENTITY,
        (None, 1) => RowFact::NAME,
        (None, _) => RowFact::CANDIDATES,
    };
    let basis = ledger.facts_named(origin).next().expect("the profile has stated where its words come from");
    let fact = Fact::new(name, Hex::from(value), basis.evidence_class(), basis.sources()[0].clone());
    fact.with_confidence(basis.confidence()).note(format!("Taken from {origin}."))
}

fn state_and_write(chip: Identity, destination: Option<&Path>, ledger: &mut Ledger) -> Result<()> {
    let text = render(chip);
    let sha256 = Digest::of(text.as_bytes());
    let value =
        CandidateFact { text: text.clone(), sha256, qualified_for_compiler: false, qualified_for_device: false };
    let source = Source::citation("the five config.word facts");
    ledger.add_fact(Fact::inferred(CandidateFact::NAME, value, source).note(CandidateFact::CAVEAT));
    let Some(path) = destination else { return Ok(()) };

    // The manifest goes first, so that a config never stands without one. A pipe has no place beside it.
    if !path.exists() || path.is_file() {
        let manifest = manifest_path(path);
        let write = |out: &mut dyn Write| {
            serde_json::to_writer_pretty(&mut *out, &ledger)?;
            writeln!(out)
        };
        output::write_with(&manifest, write).map_err(|error| Error::output(&manifest, error))?;
    }
    output::write(path, text.as_bytes()).map_err(|error| Error::output(path, error))
}
