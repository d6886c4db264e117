//! Linker scripts, above all Cadence's `elf32xtensa.*`.

use memchr::memmem;
use npuscope_binary::ldscript::{Script, could_start_script};
use npuscope_ledger::{
    ArtifactId, Finding, Ledger,
    text::{decode, is_binary},
};
use npuscope_neuron::q7::script_set::{self, Member};

use super::{Candidate, Format, Recognition};
use crate::{CheckOptions, Result, Settings, ShowOptions, package::File, q7};

/// Real scripts have tens of kilobytes. The limit applies only to files that are not named as scripts.
const LARGEST_UNNAMED: usize = 256 << 10;

pub(super) struct LinkerScripts;

impl Format for LinkerScripts {
    fn name(&self) -> &'static str {
        "ldscript"
    }

    fn recognise(&self, file: &Candidate) -> Option<Recognition> {
        let is_named = is_cadence(file.name) || [".ld", ".lds"].iter().any(|end| file.name.ends_with(end));
        // A script opens with a comment, a command or a byte-order mark.
        let opens = |first: &u8| b"/#EMOPS\xef\xfe\xff".contains(first);
        let may_be = file.bytes.len() <= LARGEST_UNNAMED && file.bytes.trim_ascii_start().first().is_some_and(opens);
        let text = (is_named || may_be && !is_binary(file.bytes)).then(|| decode(file.bytes))?;
        let places = || text.contains("SECTIONS") || text.contains("MEMORY");
        if !is_cadence(file.name) && !((is_named || could_start_script(&text)) && places()) {
            return None;
        }
        let mut found = Recognition { kind: Some("ldscript"), ..Recognition::default() };
        match Script::parse(&text) {
            Ok(script) => found.facts.extend(script_set::slice_fact(&script, file.subject())),
            Err(error) if is_cadence(file.name) => {
                found.findings.push(Finding::warning("ldscript.invalid", error.to_string()));
            }
            Err(_) => {}
        }
        Some(found)
    }

    fn show(&self, file: &File, _: &ShowOptions, ledger: &mut Ledger) -> Result<()> {
        let text = decode(&file.bytes);
        let script = Script::parse(&text).map_err(|error| file.error(error))?;
        ledger.add_fact(script_set::script_fact(&script, file.subject()));
        Ok(())
    }

    fn check(&self, files: &[&File], options: &CheckOptions, settings: &Settings, ledger: &mut Ledger) -> Result<()> {
        // A folder may hold scripts for any processor, which are none of our business.
        let is_ours = |file: &&&File| {
            let names_a_slice =
                || [&b"_0_seg"[..], b"0x84"].iter().any(|mark| memmem::find(&file.bytes, mark).is_some());
            file.id == ArtifactId(0) || is_cadence(&file.path) || names_a_slice()
        };
        let members = files.iter().filter(is_ours).map(|file| {
            let slot = options.slot_of(&file.path);
            Member { subject: file.subject(), path: &file.path, slot }
        });
        let generation = options.chip.as_ref().and_then(|chip| q7::generation(chip, settings));
        // The check says it better than the warning of the scan does.
        ledger.findings.retain(|finding| finding.code != "ldscript.invalid");
        script_set::check(ledger, ArtifactId(0), &members.collect::<Vec<_>>(), generation);
        Ok(())
    }
}

fn is_cadence(path: &str) -> bool {
    path.rsplit(['/', ':']).next().is_some_and(|name| name.starts_with("elf32xtensa.x"))
}
