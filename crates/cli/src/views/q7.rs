//! The `q7` commands, and the profile of a Neuron chip.

use std::{collections::BTreeMap, path::Path};

use npuscope_core::{
    Ledger,
    ledger::{EvidenceClass, Fact, Hex, Outcome, text},
    neuron::q7::{
        binary_size,
        locate::{Named, Partition, Place, Space},
        profile::{GenerationRecord, RegionRecord, RegisterRecord},
        replay::{Step, Totals},
    },
};

use crate::page::{Page, Text, Tone, row};

/// More steps or registers than this are counted.
const MOST_LISTED: usize = 40;

/// `sunda (NeuronCore-v2: trn1, inf2)`.
fn generation(ledger: &Ledger) -> String {
    let Some(GenerationRecord { name, core_version, chips }) = ledger.value("neuron.generation") else {
        return String::new();
    };
    let chips = if chips.is_empty() { String::new() } else { format!(": {}", chips.join(", ")) };
    format!("{name} (NeuronCore-v{core_version}{chips})")
}

fn doubt(fact: &Fact) -> &'static str {
    if fact.evidence_class() == EvidenceClass::Inferred { " (inferred)" } else { "" }
}

/// The regions whose facts start with `prefix`, each with the rest of its name.
fn regions<'a>(ledger: &'a Ledger, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a Fact, RegionRecord)> {
    ledger.facts().iter().filter_map(move |fact| Some((fact.name().strip_prefix(prefix)?, fact, fact.value_as()?)))
}

fn unknowns(ledger: &Ledger, page: &mut Page) {
    let unknown = ledger.facts().iter().filter(|fact| fact.is_unknown());
    let rows: Vec<_> = unknown.map(|fact| row![fact.name(), fact.notes().join(" ")]).collect();
    if !rows.is_empty() {
        page.heading("Not known");
        page.table(&[], rows);
    }
}

/// The Neuron part of the list of chips.
pub fn generations(ledger: &Ledger, page: &mut Page) {
    let all = ledger.value::<Vec<GenerationRecord>>("neuron.generations").unwrap_or_default();
    page.heading("AWS Neuron");
    page.table(
        &[],
        all.iter().map(|it| row![it.name, format!("NeuronCore-v{}", it.core_version), it.chips.join(", ")]),
    );
}

pub fn chip(ledger: &Ledger) -> Page {
    let mut page = Page::default();
    page.line(Tone::Strong.on(format!("AWS Neuron {}", generation(ledger))));
    let number = |name: &str| ledger.value::<u64>(name).unwrap_or_default();
    let size = |name: &str| ledger.value(name).map_or("not known".into(), binary_size);
    let region = |name: &str| ledger.value::<RegionRecord>(name).map(|it| binary_size(it.size)).unwrap_or_default();
    let preproc = match number("neuron.preproc_clusters") {
        0 => "none".into(),
        clusters => format!("{clusters} clusters of four Q7 cores"),
    };
    let (iram, dataram) = (region("q7.local.iram"), region("q7.local.dataram"));
    let (custom_ops, windows) = match ledger.value("neuron.custom_ops") {
        Some(true) => {
            (format!("yes, in {} a core", region("q7.local.core0_slice")), "three retargetable and two fixed a core")
        }
        _ => ("no".into(), "forty programmable a cluster"),
    };
    page.gap();
    page.fields([
        ("NeuronCores", number("neuron.cores").to_string()),
        ("SBUF", size("neuron.sbuf_bytes")),
        ("PSUM", size("neuron.psum_bytes")),
        ("HBM", format!("{} stacks of {}", number("neuron.hbm_stacks"), region("q7.soc.hbm0"))),
        (
            "Q7 cores",
            format!("{} a NeuronCore, each with {iram} for code and {dataram} for data", number("neuron.q7_cores")),
        ),
        ("PREPROC", preproc),
        ("windows", windows.into()),
        ("custom ops", custom_ops),
        (
            "kernel libraries",
            format!("{} of code, {} of data", region("q7.local.kernel_code"), region("q7.local.kernel_data")),
        ),
    ]);
    page.gap();
    if regions(ledger, "q7.").all(|(_, fact, _)| !doubt(fact).is_empty()) {
        page.line(Tone::Doubtful.on("All of this is inferred from the generation before."));
    }
    page.line(Tone::Faint.on("`npuscope q7 map` shows the addresses; --json gives the evidence."));
    page
}

pub fn map(ledger: &Ledger) -> Page {
    let mut page = Page::default();
    let core = ledger.request.options.get("core").and_then(|core| core.as_str());
    let whose = core.map_or("a Q7 core".into(), |core| format!("Q7 core {core}"));
    page.line(Tone::Strong.on(format!("What {whose} of {} can address", generation(ledger))));
    let bounds = |it: &RegionRecord, digits: usize| {
        let last = it.start.0 + it.size - 1;
        row![format!("{:#0digits$x}", it.start.0), format!("{last:#0digits$x}"), binary_size(it.size)]
    };

    page.heading("Local addresses");
    let rows = regions(ledger, "q7.local.").map(|(name, fact, it)| {
        let soc = it.soc.map(|soc| format!(", at SoC {soc}")).unwrap_or_default();
        [bounds(&it, 10), row![name, it.program.name(), format!("{}{soc}{}", it.about, doubt(fact))]].concat()
    });
    page.table(&["first", "last", "size", "region", "program", ""], rows);

    let registers = ledger.value::<Vec<RegisterRecord>>("q7.registers").unwrap_or_default();
    page.heading("Registers");
    let shown = if registers.len() > MOST_LISTED { 8 } else { MOST_LISTED };
    let lines = registers[..shown.min(registers.len())].chunks(4);
    page.table(&[], lines.map(|line| line.iter().flat_map(|it| row![it.address, &it.name]).collect()));
    if registers.len() > shown {
        page.line(Tone::Faint.on(format!("and {} more; --format c lists them all", registers.len() - shown)));
    }

    page.heading("SoC addresses");
    let digits = regions(ledger, "q7.soc.").map(|(.., it)| it.start.to_string().len()).max().unwrap_or(0);
    let rows = regions(ledger, "q7.soc.").map(|(name, fact, it)| {
        let name = name.split_once('.').map_or(name.into(), |(_, part)| format!("  {part}"));
        let reach = if it.shared { "shared" } else { "private" };
        [bounds(&it, digits), row![name, reach, format!("{}{}", it.about, doubt(fact))]].concat()
    });
    page.table(&["first", "last", "size", "region", "", ""], rows);
    unknowns(ledger, &mut page);
    page
}

/// `core3_slice + 0x95fc`.
fn position(place: &Place) -> String {
    let found = place.region.as_ref().zip(place.offset);
    found.map_or("unmapped".into(), |(region, offset)| format!("{region} + {offset}"))
}

pub fn locate(ledger: &Ledger) -> Page {
    let mut page = Page::default();
    let mut rows: Vec<Vec<Text>> = Vec::new();
    for fact in ledger.facts() {
        let (place, named) = (fact.value_as::<Place>(), fact.value_as::<Named>());
        let (label, value) = match (fact.name(), place, named) {
            ("q7.address", Some(place), _) => {
                let (space, tone) = (
                    if place.space == Space::Soc { "SoC " } else { "" },
                    place.region.as_ref().map_or(Tone::Doubtful, |_| Tone::Strong),
                );
                page.line(tone.on(format!("{space}{} is {}{}", place.address, position(&place), doubt(fact))));
                page.gap();
                rows.push(row![Tone::Faint.on("chip"), generation(ledger)]);
                let (Some(about), Some(shared)) = (place.about, place.shared) else { continue };
                rows.push(row![Tone::Faint.on("region"), about]);
                rows.extend(place.program.map(|program| row![Tone::Faint.on("program"), program.name()]));
                let anyone = if shared { "shared by all cores" } else { "each core has its own" };
                ("owner", place.core.map_or(anyone.into(), |core| format!("core {core}")))
            }
            ("q7.also", Some(place), _) => {
                ("also", format!("{}: {}", position(&place), place.about.unwrap_or_default()))
            }
            (name, Some(place), _) => {
                let core = place.core.map(|core| format!(", core {core}'s")).unwrap_or_default();
                (label(name), format!("{} ({}{core}){}", place.address, position(&place), doubt(fact)))
            }
            (name, _, Some(Named { name: found, offset: Hex(0) })) => (label(name), found),
            (name, _, Some(Named { name: found, offset })) => (label(name), format!("{found} + {offset}")),
            (name, ..) if fact.is_unknown() => (label(name), format!("not known. {}", fact.notes().join(" "))),
            _ => match fact.value_as() {
                Some(Partition { partition, offset, core }) => {
                    ("SBUF", format!("partition {partition} + {offset}, wired to core {core}"))
                }
                None => continue,
            },
        };
        rows.push(row![Tone::Faint.on(label), value]);
        rows.extend(fact.notes().iter().filter(|_| !fact.is_unknown()).map(|note| row!["", Tone::Doubtful.on(note)]));
    }
    page.table(&[], rows);
    page.problems(ledger);
    page
}

fn label(fact: &str) -> &str {
    match fact {
        "q7.soc_address" => "SoC address",
        "q7.local_address" => "local address",
        other => other.trim_start_matches("q7."),
    }
}

pub fn replay(ledger: &Ledger) -> Page {
    let mut page = Page::default();
    let summary = ledger.checks.first().map(|check| check.summary.as_str()).unwrap_or_default();
    page.line(Tone::from(ledger.outcome()).on(format!(
        "{} on {}: {summary}",
        ledger.artifacts()[0].path,
        generation(ledger)
    )));
    let most = if ledger.request.options.contains_key("all") { usize::MAX } else { MOST_LISTED };
    let rest = |page: &mut Page, all: usize, shown: usize| {
        if all > shown {
            page.line(Tone::Faint.on(format!("and {} more; --all lists them", text::grouped((all - shown) as u64))));
        }
    };
    let totals = ledger.value::<Totals>("q7.replay").unwrap_or_default();
    if !ledger.findings.is_empty() {
        page.heading("Faults");
        let mut explained = Vec::new();
        for finding in ledger.findings.iter().take(most) {
            page.line(Tone::Bad.on(format!("{} [{}]", finding.message, finding.code)));
            if let Some(fix) = finding.fix.as_ref().filter(|fix| !explained.contains(fix)) {
                page.line(format!("  Fix: {fix}"));
                explained.push(fix);
            }
        }
        rest(&mut page, totals.faults.values().sum(), most);
    }

    page.heading("Steps");
    let steps = ledger.value::<Vec<Step>>("q7.steps").unwrap_or_default();
    let rows = steps.into_iter().take(most).map(|step| {
        let writes = step.writes.iter().map(|write| format!("{} <- {}", write.register, write.value));
        let parts: Vec<_> = [step.effect].into_iter().filter(|effect| !effect.is_empty()).chain(writes).collect();
        let effect = step.fault.map_or_else(|| parts.join("; ").into(), |code| Tone::Bad.on(code));
        let result = step.result.map(|result| format!("{:#010x}", result.0)).unwrap_or_default();
        row![step.line, step.core, step.text, result, effect]
    });
    page.table(&["line", "core", "step", "result", ""], rows);
    rest(&mut page, totals.steps, most);

    if let Some(assumptions) = ledger.value::<BTreeMap<String, Hex>>("q7.assumptions") {
        page.heading("Assumed, since it is not published; a line like these changes it");
        assumptions.iter().for_each(|(name, value)| page.line(format!("set {name} {value}")));
    }
    page
}

pub fn script(ledger: &Ledger) -> Page {
    let mut page = Page::default();
    page.verbatim(ledger.value::<String>("q7.script_text").unwrap_or_default());
    page
}

pub fn prelink(ledger: &Ledger, output: &Path) -> Page {
    let mut page = match ledger.outcome() {
        Outcome::Passed => super::extract::page(ledger, output),
        outcome => {
            let mut page = Page::default();
            page.line(
                Tone::from(outcome).on(format!("{} cannot be staged; nothing was written", ledger.artifacts()[0].path)),
            );
            page
        }
    };
    page.checks(ledger);
    page
}
