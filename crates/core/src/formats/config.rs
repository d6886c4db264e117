//! Config files for `VIV_GPU_FILE`.

use npuscope_ledger::{ArtifactId, Ledger};
use npuscope_unpack::Input;
use npuscope_vivante::config;

use super::{Candidate, Format, Recognition};
use crate::{CheckOptions, Result, Settings, chip::Chips, package::File};

pub(super) struct Configs;

impl Format for Configs {
    fn name(&self) -> &'static str {
        "vivante-config"
    }

    fn recognise(&self, file: &Candidate) -> Option<Recognition> {
        config::is_config(file.bytes).then(|| {
            let facts = vec![config::identity_fact(file.subject())];
            Recognition { kind: Some(self.name()), facts, ..Recognition::default() }
        })
    }

    fn check(&self, files: &[&File], options: &CheckOptions, settings: &Settings, ledger: &mut Ledger) -> Result<()> {
        let chips = Chips::load(&options.chip_options(), settings, ledger)?;
        let wanted = options.chip.as_ref().map(|query| chips.profile(query, settings, ledger)).transpose()?;
        if let Some(wanted) = &wanted {
            wanted.cite(ledger);
        }
        for file in files {
            config::check(file.subject(), chips.knowledge(), wanted.as_ref(), ledger);
        }
        Ok(())
    }
}

/// Checks an input that only its name shows to be a config, such as an empty one. In a package that would be a guess.
pub(crate) fn check_if_named_so(
    input: &Input,
    id: ArtifactId,
    options: &CheckOptions,
    settings: &Settings,
    ledger: &mut Ledger,
) -> Result<()> {
    let Some(bytes) = input.bytes().filter(|_| input.path.ends_with(config::EXTENSION)) else { return Ok(()) };
    let file = File { id, path: input.path.clone(), bytes: bytes.clone(), formats: Vec::new() };
    Configs.check(&[&file], options, settings, ledger)
}
