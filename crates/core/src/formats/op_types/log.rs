//! Logs with ovxlib's `op_check` error, and what to change to be rid of it.

use std::collections::HashSet;

use npuscope_binary::elf;
use npuscope_ledger::{Check, EvidenceClass, Fact, Finding, Ledger, Status, Subject, text};
use npuscope_vivante::{
    chip::Capability,
    op_types::{Cell, Refusal, Rejection, Release, Verdict, rejections},
};
use serde::{Deserialize, Serialize};

use super::{Loaded, load, load::no_tables};
use crate::{
    CheckOptions, ChipOptions, Result, Settings,
    chip::resolve,
    formats::{Candidate, Format, Recognition},
    package::File,
};

const CHECK: &str = "ovxlib.types";
/// A log that is written in a loop repeats itself. Only this many different errors are explained.
const MOST_EXPLAINED: usize = 200;

/// A node that ovxlib refused.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RejectionFact {
    /// The line of the log.
    pub line: usize,
    /// The node's number in the graph.
    pub node: Option<u32>,
    /// Its operator.
    pub operator: Option<String>,
    /// The types of its tensors, inputs first; `None` if they cannot be read.
    pub types: Option<Vec<Cell>>,
}

impl RejectionFact {
    /// The name of the fact, whose value is a list.
    pub const NAME: &str = "ovxlib.rejections";
}

/// The errors in a log, each combination of operator and types once.
fn distinct_rejections(bytes: &[u8]) -> Vec<Rejection> {
    let mut seen = HashSet::new();
    let mut found = rejections(&text::decode(bytes));
    found.retain(|rejection| seen.insert((rejection.operator.clone(), rejection.types.clone())));
    found
}

fn fact(found: &[Rejection], subject: Subject) -> Fact {
    let item = |Rejection { line, node, operator, types }| RejectionFact { line, node, operator, types: types.ok() };
    let items: Vec<_> = found.iter().take(MOST_EXPLAINED).cloned().map(item).collect();
    Fact::new(RejectionFact::NAME, items, EvidenceClass::ObservedLive, subject.whole())
}

pub(crate) struct Logs;

impl Format for Logs {
    fn name(&self) -> &'static str {
        "op-check-log"
    }

    fn recognise(&self, file: &Candidate) -> Option<Recognition> {
        if file.bytes.starts_with(elf::MAGIC) || !Rejection::is_likely(file.bytes) {
            return None;
        }
        let found = Some(distinct_rejections(file.bytes)).filter(|found| !found.is_empty())?;
        let gaps = found.get(MOST_EXPLAINED).map(|first| {
            let message = format!("the errors from line {} on are not explained: there are too many", first.line);
            Finding::warning("ovxlib.too_many_errors", message).fix("check the rest of the log by itself")
        });
        let (facts, gaps) = (vec![fact(&found, file.subject())], gaps.into_iter().collect());
        Some(Recognition { kind: Some(self.name()), facts, gaps, ..Recognition::default() })
    }

    fn check(&self, files: &[&File], options: &CheckOptions, settings: &Settings, ledger: &mut Ledger) -> Result<()> {
        let (given, stream_processor) = driver(options, settings, ledger)?;
        for file in files {
            for rejection in distinct_rejections(&file.bytes).iter().take(MOST_EXPLAINED) {
                let Explanation { status, summary, code, fix, fact } =
                    explain(rejection, given.as_ref(), stream_processor);
                let place = rejection.node.map_or(format!("line {}", rejection.line), |node| format!("node {node}"));
                let facts = ledger.add_facts(fact.map(|fact| fact.about(file.id)));
                let check = Check::new(CHECK, status, format!("{place}: {summary}")).about(file.id).resting_on(facts);
                ledger.add_check(check, code, fix);
            }
        }
        Ok(())
    }
}

/// The tables that the options name, if any, and whether the chip has a stream processor.
fn driver(options: &CheckOptions, settings: &Settings, ledger: &mut Ledger) -> Result<(Option<Loaded>, bool)> {
    let mut given = None;
    for (option, path) in
        options.runtime.iter().map(|path| ("runtime", path)).chain(options.sdks.iter().map(|path| ("sdk", path)))
    {
        given = given.or(load(path, option, settings, ledger)?);
    }
    if let Some(path) = options.runtime.as_ref().or(options.sdks.first()).filter(|_| given.is_none()) {
        return Err(no_tables(path));
    }
    let chip_options = ChipOptions { sdks: Vec::new(), ..options.chip_options() };
    let chip = options.chip.as_ref().map(|query| resolve(query, &chip_options, settings, ledger)).transpose()?;
    Ok((given, chip.is_some_and(|chip| chip.capability(Capability::StreamProcessor) == Some(1))))
}

struct Explanation {
    status: Status,
    summary: String,
    code: &'static str,
    fix: String,
    fact: Option<Fact>,
}

impl Explanation {
    fn unknown(summary: String, fix: &str) -> Self {
        Self { status: Status::Unknown, summary, code: "ovxlib.not_explained", fix: fix.into(), fact: None }
    }
}

fn explain(rejection: &Rejection, given: Option<&Loaded>, stream_processor: bool) -> Explanation {
    let types = match &rejection.types {
        Ok(types) => types,
        Err(text) => return Explanation::unknown(format!("`{text}` is not a known type"), "paste the whole line"),
    };
    let Some(operator) = &rejection.operator else {
        let summary = format!("the log does not say which operator refused {}", Cell::join(types));
        return Explanation::unknown(summary, "paste the next line too, which reads `Check node[N] OPERATOR fail`");
    };
    let node = format!("{operator}({})", Cell::join(types));
    let judged = |release: &Release| release.tables().judge_logged(operator, types, false);
    // Without the board's own tables, the newest release that would have logged this stands in for them.
    let newest_refusing = || Release::all().iter().rev().find(|release| matches!(judged(release), Verdict::Refused(_)));
    let stand_in = given.is_none().then(newest_refusing).flatten().map(Loaded::of_release);
    let own_library = "pass --sdk with the libovxlib.so or libtim-vx.so that logged the error";
    let Some(loaded) = given.or(stand_in.as_ref()) else {
        return Explanation::unknown(format!("no built-in release of ovxlib refuses {node}"), own_library);
    };
    let origin = &loaded.tables.label;
    let (refusal, is_skipped) = match loaded.tables.judge_logged(operator, types, stream_processor) {
        Verdict::Refused(refusal) => (refusal, false),
        Verdict::Skipped(refusal) => (refusal, true),
        Verdict::Unknown => {
            return Explanation::unknown(format!("{origin} has no table that could have refused {node}"), own_library);
        }
        Verdict::Accepted | Verdict::Unchecked => {
            let summary = format!("{origin} accepts {node}, so another ovxlib logged this");
            let fix = format!("make the program load {origin}, or {own_library}");
            return Explanation { status: Status::Limited, summary, code: "ovxlib.other_library", fix, fact: None };
        }
    };
    let accepting = Release::all().iter().rev().take_while(|release| judged(release) == Verdict::Accepted).last();
    let mut fix = advice(&refusal);
    fix.extend(
        accepting.map(|release| format!("\nor update: ovxlib {} and later accept these types", release.version)),
    );
    if is_skipped {
        fix += "\na newer ovxlib skips this table on this chip; it then accepts the node and may compute wrong values";
    }
    let fact = Some(loaded.fact("ovxlib.refusal", &refusal, Some(operator)));
    let summary = format!("{origin} has no row for {node}");
    Explanation { status: Status::Fail, summary, code: "ovxlib.types_refused", fix, fact }
}

fn advice(refusal: &Refusal) -> String {
    let (inputs, outputs) = refusal.nearest.split_at(refusal.inputs);
    let outputs = if outputs.is_empty() { String::new() } else { format!(" -> {}", Cell::join(outputs)) };
    format!("{}; the nearest accepted row is {}{outputs}", refusal.advice(), Cell::join(inputs))
}
