//! Puts the end of a simulated run into the ledger.

use std::cell::OnceCell;

use npuscope_ledger::{Check, Fact, Finding, Status, text};
use npuscope_neuron::neff::{Keep, Neff, Origin, SourceMap};
use npuscope_simulator::{Fault, Outcome, Place, Problem, Program, Site, Trace, Unknown};
use serde::{Deserialize, Serialize};

use super::WorkFact;
use crate::{Settings, formats, package::File, run::Job};

/// An instruction, in the value of a fact.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InstructionFact {
    /// `sg00` and so on.
    pub subgraph: String,
    /// Its engine.
    pub engine: npuscope_neuron::Engine,
    /// Its place in that engine's stream.
    pub slot: usize,
    /// Its disassembly.
    pub text: String,
    /// Where it came from, if the model has debug information.
    pub origin: Option<Origin>,
}

/// A model's debug information. It is a third of the file, so it is read only once there is something to report.
pub(super) struct DebugInfo<'a> {
    file: &'a File,
    settings: &'a Settings,
    neff: OnceCell<Option<Neff>>,
}

impl<'a> DebugInfo<'a> {
    pub fn new(file: &'a File, settings: &'a Settings) -> Self {
        Self { file, settings, neff: OnceCell::new() }
    }

    fn maps(&self) -> Vec<SourceMap<'_>> {
        let neff =
            self.neff.get_or_init(|| formats::neff::read(&self.file.bytes, Keep::All, &self.settings.limits).ok());
        neff.iter().flat_map(|neff| (0..neff.subgraphs.len()).map(move |index| SourceMap::new(neff, index))).collect()
    }
}

pub(super) struct Reporter<'a> {
    debug: &'a DebugInfo<'a>,
    maps: OnceCell<Vec<SourceMap<'a>>>,
}

impl<'a> Reporter<'a> {
    pub fn new(debug: &'a DebugInfo<'a>) -> Self {
        Self { debug, maps: OnceCell::new() }
    }

    pub fn origin(&self, place: Place) -> Option<Origin> {
        self.maps.get_or_init(|| self.debug.maps()).get(place.core)?.origin(place.engine, place.slot)
    }

    pub fn instruction(&self, site: Site) -> InstructionFact {
        let Site { place, subgraph, text, .. } = site;
        InstructionFact { subgraph, engine: place.engine, slot: place.slot, text, origin: self.origin(place) }
    }

    /// An instruction's position and opcode, and its origin if that is known.
    pub fn name(&self, site: &Site) -> String {
        match self.origin(site.place) {
            Some(origin) => format!("{site}, {}", text::printable(&origin.to_string())),
            None => site.to_string(),
        }
    }

    pub fn outcome(&self, program: &Program, outcome: &Outcome, stop: Option<Place>, job: &mut Job) {
        let work =
            WorkFact { instructions: outcome.steps, transfers: outcome.transfers, matmul_flops: outcome.matmul_flops };
        let work = job.state("run.work", work);
        let done = format!(
            "{} and {}",
            text::count(outcome.steps as usize, "instruction"),
            text::count(outcome.transfers as usize, "transfer")
        );
        let (status, summary) = match (stop.map(|place| program.site(place)), &outcome.snapshot) {
            (None, _) => (Status::Pass, format!("ran {done}")),
            (Some(site), Some(_)) => (Status::Pass, format!("stopped before {site}, after {done}")),
            (Some(site), None) => (Status::Unknown, format!("the run ended without reaching {site}")),
        };
        let check = Check::new("run.completed", status, summary).about(self.debug.file.id).resting_on([work]);
        job.ledger.add_check(check, "run.not_reached", "Stop at an instruction that these inputs lead to.");

        for assumption in &outcome.assumptions {
            Unknown::behind(assumption.what).into_iter().for_each(|unknown| self.unknown(unknown, job));
            let message = format!("{}, first at {}", assumption.what, program.site(assumption.place));
            let finding = Finding::warning("run.unchecked_semantics", format!("no real file has checked {message}"));
            job.ledger
                .findings
                .push(finding.about(self.debug.file.id).fix("Compare the outputs with a reference, using --expect."));
        }
    }

    fn unknown(&self, unknown: Unknown, job: &mut Job) {
        job.ledger
            .add_fact(Fact::unknown(unknown.name, format!("Not known: {}.", unknown.why)).about(self.debug.file.id));
    }

    pub fn fault(&self, fault: &Fault, job: &mut Job) {
        if let Fault::Instruction { problem: Problem::Unknown(unknown), .. } = fault {
            self.unknown(*unknown, job);
        }
        let (summary, details) = match fault {
            Fault::Deadlock(blocked) => {
                let waits = blocked.iter().map(|it| format!("{} waits for {}", self.name(&it.site), it.reason));
                (format!("deadlock: {} cannot go on", text::count(blocked.len(), "engine")), waits.collect())
            }
            Fault::Instruction { site, .. } => {
                let origin =
                    self.origin(site.place).map(|origin| format!("from {}", text::printable(&origin.to_string())));
                (fault.to_string(), [site.text.clone()].into_iter().chain(origin).collect())
            }
            _ => (fault.to_string(), Vec::new()),
        };
        let fix = match fault.code() {
            "run.deadlock" => {
                "Find the signal that is missing or the wait that is too high; --trace shows the run up to here."
            }
            "run.out_of_bounds" => {
                "If the address comes from an input, give inputs with valid indices; otherwise --sanitize may show why."
            }
            "run.unsupported" => "This model needs the chip. No outputs were written.",
            "run.bad_opcode" | "run.unknown_extended_opcode" => {
                "Compile the model with the release that the firmware comes from, or name newer firmware with --firmware."
            }
            "limit.steps" => "Raise --max-steps if the program is meant to run this long.",
            "limit.size" => "Raise --max-memory beyond what the model needs, on a host that has that much.",
            _ => "Compile the model again.",
        };
        let status = if fault.blames_the_model() { Status::Fail } else { Status::Unknown };
        let check = Check::new("run.completed", status, summary).about(self.debug.file.id);
        let mut finding = check.finding(fault.code(), fix);
        details.iter().for_each(|line| finding.message += &format!("\n  {line}"));
        job.ledger.complete &= fault.blames_the_model();
        job.ledger.findings.push(finding);
        job.ledger.checks.push(check);
    }

    pub fn trace(&self, trace: &Trace, job: &mut Job) {
        job.state("run.critical_path", trace.critical_path());
        if trace.is_cut_short() {
            let message =
                format!("the trace ends after {} instructions and transfers", text::grouped(Trace::MOST_SLICES as u64));
            job.ledger.add_gap(Finding::warning("limit.trace", message).about(self.debug.file.id));
        }
    }
}
