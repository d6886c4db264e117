//! Compiled Trainium and Inferentia2 models.

use npuscope_ledger::{Check, Fact, Finding, Ledger, Status};
use npuscope_neuron::{
    Chip, Generation,
    neff::{Archive, Checker, Header, Keep, Neff, NeffError, Usage, facts},
};
use npuscope_unpack::{Bytes, Child, Limits, Names, Problem};
use rayon::prelude::*;

use super::{Candidate, Format, Recognition};
use crate::{
    CheckOptions, Error, Result, Settings,
    package::File,
    pool::{Firmware, Tables},
};

pub(super) struct Neffs;

impl Format for Neffs {
    fn name(&self) -> &'static str {
        "neff"
    }

    fn needs_whole(&self, head: &[u8]) -> bool {
        Header::is_at(head)
    }

    fn recognise(&self, file: &Candidate) -> Option<Recognition> {
        Header::is_at(file.bytes).then(|| {
            let mut found = Recognition { kind: Some("neff"), ..Recognition::default() };
            if let Err(error) = describe(file, &mut found) {
                found.gaps.push(gap(&error));
            }
            found
        })
    }

    fn diff(&self, old: &File, new: &File) -> Vec<Finding> {
        let read = |file: &File| read(&file.bytes, Keep::Program, &Limits::DEFAULT);
        match rayon::join(|| read(old), || read(new)) {
            (Ok(old), Ok(new)) => npuscope_neuron::neff::diff(&old, &new),
            _ => Vec::new(),
        }
    }

    fn check(&self, files: &[&File], options: &CheckOptions, settings: &Settings, ledger: &mut Ledger) -> Result<()> {
        let chip = options.chip.as_deref().map(|name| (name, crate::q7::generation(name, settings)));
        // In a package of mixed models the chip may be meant for the others.
        if let (Some((name, None)), [only]) = (chip, files)
            && ledger.artifact(only.id).parent.is_none()
        {
            return Err(Error::usage(format!("{} is a NEFF, and {}", only.path, not_a_neuron_chip(name))));
        }
        let firmware = Firmware::open(options.firmware.as_deref(), settings, ledger)?;
        // A batch at a time, so that a folder of models is read in parallel and yet not held in memory.
        for batch in files.chunks(rayon::current_num_threads()) {
            let read =
                |file: &&File| read(&file.bytes, Keep::Program, &settings.limits).map(|neff| (usages(&neff), neff));
            for (file, program) in batch.iter().zip(batch.par_iter().map(read).collect::<Vec<_>>()) {
                check_one(file, &program, chip, options, ledger);
                if let Ok((_, neff)) = &program
                    && let Some(tables) = Tables::of(neff, firmware.as_ref())?
                {
                    tables.check(neff, file.id, ledger);
                }
            }
        }
        Ok(())
    }
}

type Program = std::result::Result<(Vec<Usage>, Neff), NeffError>;

fn check_one(
    file: &File,
    program: &Program,
    chip: Option<(&str, Option<Generation>)>,
    options: &CheckOptions,
    ledger: &mut Ledger,
) {
    let digest = ledger.facts_about(file.id).find(|fact| fact.name() == facts::DIGEST).and_then(Fact::value_as);
    let mut checker = Checker { ledger, subject: file.id };
    match program {
        // The ledger has the gap already.
        Err(NeffError::TooLarge(_)) => {}
        other => checker.structure(other.as_ref().map(|(usages, _)| usages.as_slice()).map_err(ToString::to_string)),
    }
    digest.into_iter().for_each(|digest| checker.digest(digest));
    if let (Ok(header), Some(mask)) = (Header::parse(&file.bytes), options.feature_mask) {
        checker.features(&header, mask);
    }
    match (program, chip) {
        (Ok((usages, neff)), Some((name, Some(generation)))) => checker.fit(neff, usages, name, generation),
        (_, Some((name, None))) => {
            let check = Check::new("neff.generation", Status::Fail, not_a_neuron_chip(name)).about(file.id);
            ledger.add_check(check, "neff.wrong_chip", "Compile the model with this chip's own toolchain.");
        }
        _ => {}
    }
}

fn not_a_neuron_chip(name: &str) -> String {
    let chips: Vec<_> = Chip::all().iter().map(|chip| chip.name.as_str()).collect();
    format!("{name} is not one of the chips that run NEFFs: {}", chips.join(", "))
}

/// Reads a NEFF within the user's limits.
pub(crate) fn read(file: &[u8], keep: Keep, limits: &Limits) -> std::result::Result<Neff, NeffError> {
    let header = Header::parse(file)?;
    let archive = Archive::read(&header, file, keep, allowance(file, limits))?;
    Neff::from_archive(header, archive)
}

/// Like [`read`], for a command that can do nothing with a damaged one.
pub(crate) fn open(file: &File, keep: Keep, settings: &Settings) -> Result<Neff> {
    read(&file.bytes, keep, &settings.limits).map_err(|error| match error {
        NeffError::TooLarge(_) => file.error(format!("{error}. {RAISE_LIMITS}")),
        _ => file.error(error),
    })
}

const RAISE_LIMITS: &str = "Raise --max-memory, and --max-size or --max-ratio if you set them.";

/// How far `file` may expand. Its members are held in memory, so it gets the memory limit or a multiple of its size.
fn allowance(file: &[u8], limits: &Limits) -> u64 {
    const ORDINARY_RATIO: u64 = 64;
    let size = file.len() as u64;
    let by_ratio = size.saturating_mul(limits.ratio).max(Limits::RATIO_GRACE);
    limits.memory.max(size * ORDINARY_RATIO).min(by_ratio).min(limits.expanded)
}

fn usages(neff: &Neff) -> Vec<Usage> {
    neff.subgraphs.iter().map(Usage::of).collect()
}

fn describe(file: &Candidate, found: &mut Recognition) -> std::result::Result<(), NeffError> {
    let header = Header::parse(file.bytes)?;
    found.facts = facts::of_header(file.subject(), &header);
    let archive = Archive::read(&header, file.bytes, Keep::All, allowance(file.bytes, file.limits))?;
    let mut names = Names::default();
    for member in archive.members() {
        let name = names.unique(&member.name);
        if name != member.name {
            found.findings.push(Problem::DuplicateName(member.name.clone()).finding());
        }
        found.children.push(Child { name, bytes: Bytes::from_owner(member.data.clone()) });
    }
    let neff = Neff::from_archive(header, archive)?;
    found.facts.extend(facts::of_program(file.subject(), &neff, &usages(&neff)));
    Ok(())
}

fn gap(error: &NeffError) -> Finding {
    let again = "Copy or compile the model again.";
    let (code, fix) = match error {
        NeffError::Truncated { .. } => ("archive.truncated", again),
        NeffError::TooLarge(_) => ("limit.size", RAISE_LIMITS),
        _ => ("neff.malformed", again),
    };
    Finding::error(code, error.to_string()).fix(fix)
}
