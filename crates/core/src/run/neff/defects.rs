//! Puts the sanitizer's defects into words, with repeats grouped.

use std::collections::HashMap;

use npuscope_ledger::{ArtifactId, Check, Finding, Hex, Status, text};
use npuscope_neuron::neff::VariableKind;
use npuscope_simulator::{Defect, Party, Place, Program, Proof, Race, Region, Sink, Space, Uninitialised};
use serde::{Deserialize, Serialize};

use super::findings::{InstructionFact, Reporter};
use crate::run::Job;

const RACE: &str = "run.race";
const UNINITIALISED: &str = "run.uninitialised";

/// The value of a `run.race` or `run.uninitialised` fact. There is one for each finding of that code.
#[derive(Debug, Serialize, Deserialize)]
pub struct DefectFact {
    /// `read-write`, `write-write`, `semaphore`, `output`, `address`, `branch` or `unwritten-output`.
    pub kind: String,
    /// The instructions that the finding names, in its order.
    pub instructions: Vec<InstructionFact>,
    /// The memory concerned, unless it is a register or a semaphore.
    pub memory: Option<MemoryFact>,
    /// The number of defects in its group.
    pub count: usize,
    /// The positions of the other instructions in its group, as `--stop-at` takes them.
    pub also: Vec<String>,
}

/// A part of a memory.
#[derive(Debug, Serialize, Deserialize)]
pub struct MemoryFact {
    /// `SBUF`, `PSUM` or the name of a tensor.
    pub name: String,
    /// The first and last partition, for SBUF and PSUM.
    pub partitions: Option<[u32; 2]>,
    /// The first byte.
    pub offset: Hex,
    /// The distance to the end of the last.
    pub length: u64,
}

impl std::fmt::Display for MemoryFact {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} bytes {}..{:#x}", text::printable(&self.name), self.offset, self.offset.0 + self.length)?;
        match self.partitions {
            Some([first, last]) if first == last => write!(f, " of partition {first}"),
            Some([first, last]) => write!(f, " of partitions {first} to {last}"),
            None => Ok(()),
        }
    }
}

/// One defect in words.
struct Account {
    code: &'static str,
    kind: &'static str,
    headline: String,
    /// Each instruction, with what it does.
    parties: Vec<(&'static str, Place)>,
    memory: Option<MemoryFact>,
    fix: String,
}

/// Adds the checks `run.races` and `run.initialised`. A run that has not `finished` cannot pass them.
pub(super) fn report(program: &Program, defects: &[Defect], finished: bool, reporter: &Reporter, job: &mut Job) {
    let mut groups: Vec<(Account, Vec<Vec<Place>>)> = Vec::new();
    let mut known = HashMap::new();
    for account in defects.iter().map(|defect| Account::of(defect, program)) {
        // Unrolling turns one mistake into many defects, which agree in all but their slots and addresses.
        let party = |&(role, place): &(_, Place)| {
            (
                role,
                place.core,
                place.engine,
                program.site(place).opcode,
                reporter.origin(place).and_then(|origin| origin.line),
            )
        };
        let key = (
            account.kind,
            account.parties.iter().map(party).collect::<Vec<_>>(),
            account.memory.as_ref().map(|it| it.name.clone()),
        );
        let places = account.parties.iter().map(|(_, place)| *place).collect();
        let group = *known.entry(key).or_insert(groups.len());
        match groups.get_mut(group) {
            Some((_, repeats)) => repeats.push(places),
            None => groups.push((account, Vec::new())),
        }
    }
    for (code, name, noun) in [(RACE, "run.races", "race"), (UNINITIALISED, "run.initialised", "uninitialised value")] {
        let mut facts = Vec::new();
        for (account, repeats) in groups.extract_if(.., |(account, _)| account.code == code) {
            let (finding, fact) = account.render(&repeats, program, reporter);
            job.ledger.findings.push(Finding { check: Some(name.into()), ..finding });
            facts.push(job.state(code, fact));
        }
        let (status, summary) = match facts.len() {
            0 if finished => (Status::Pass, format!("no {noun} found")),
            0 => (Status::Limited, format!("no {noun} found as far as the run got")),
            found => (Status::Fail, format!("{} found", text::count(found, noun))),
        };
        let check = Check::new(name, status, summary).about(ArtifactId(0)).resting_on(facts);
        match status {
            Status::Limited => job.ledger.add_check(check, "run.partly_sanitized", "Let the run finish."),
            _ => job.ledger.checks.push(check),
        }
    }
}

impl Account {
    fn of(defect: &Defect, program: &Program) -> Self {
        match defect {
            Defect::Race(race) => Self::of_race(race, program),
            &Defect::Overtaking { waiter, overtaken, overtaker, missing } => Self {
                code: RACE,
                kind: "semaphore",
                headline: format!("a wait for {} can be met by the wrong signal", wait(missing)),
                parties: vec![("waiting", waiter), ("meant", overtaken), ("can count first", overtaker)],
                memory: None,
                fix: format!(
                    "Make {} wait for {}, or give it a semaphore of its own.",
                    short(overtaker),
                    wait(missing)
                ),
            },
            Defect::Uninitialised(value) => Self::of_value(value, program),
            Defect::Unwritten { region, bytes } => {
                let memory = memory(region, program);
                Self {
                    code: UNINITIALISED,
                    kind: "unwritten-output",
                    headline: format!(
                        "an output is not fully written: {} within {memory}",
                        text::count(*bytes as usize, "byte")
                    ),
                    parties: Vec::new(),
                    memory: Some(memory),
                    fix: "Store to every element of the output.".into(),
                }
            }
        }
    }

    fn of_race(race: &Race, program: &Program) -> Self {
        // Where either order is possible, a write more often belongs before the read than after it.
        let [mut first, mut second] = race.parties;
        if !race.issued_in_order && !first.writes {
            std::mem::swap(&mut first, &mut second);
        }
        let role = |party: Party| match (party.writes, party.by_transfer) {
            (true, false) => ("write", party.place),
            (true, true) => ("DMA write", party.place),
            (false, false) => ("read", party.place),
            (false, true) => ("DMA read", party.place),
        };
        let order = |earlier: Party, later: Party| match earlier.proof {
            _ if earlier.place.core != later.place.core => "put a core barrier between them".to_owned(),
            Some(proof) => format!("make {} wait for {}", short(later.place), wait(proof)),
            None => format!("make {} signal a semaphore and {} wait for it", short(earlier.place), short(later.place)),
        };
        let mut fix = format!("To keep this order, {}.", order(first, second));
        if !race.issued_in_order && first.place.core == second.place.core {
            fix += &format!(" For the opposite, {}.", order(second, first));
        }
        let memory = memory(&race.region, program);
        Self {
            code: RACE,
            kind: if first.writes && second.writes { "write-write" } else { "read-write" },
            headline: format!("nothing orders two accesses to {memory}"),
            parties: vec![role(first), role(second)],
            memory: Some(memory),
            fix,
        }
    }

    fn of_value(value: &Uninitialised, program: &Program) -> Self {
        let memory = value.region.as_ref().map(|region| memory(region, program));
        let source = memory.as_ref().map_or("a register or accumulator".into(), ToString::to_string);
        let (kind, role, reached) = match &value.sink {
            Sink::Address => ("address", "used by", "an address".to_owned()),
            Sink::Branch => ("branch", "used by", "a branch or a wait".to_owned()),
            Sink::Output { buffer, span, bytes } => {
                let output = self::memory(
                    &Region { space: Space::Device(*buffer), partitions: 1, bytes: span.clone() },
                    program,
                );
                ("output", "stored by", format!("{} within {output}", text::count(*bytes as usize, "byte")))
            }
        };
        Self {
            code: UNINITIALISED,
            kind,
            headline: format!("an unwritten value from {source} reaches {reached}"),
            parties: vec![("read by", value.read), (role, value.user)],
            memory,
            fix: format!("Write it before {} reads it: a load, a Memset or a wait is missing.", short(value.read)),
        }
    }

    fn render(self, repeats: &[Vec<Place>], program: &Program, reporter: &Reporter) -> (Finding, DefectFact) {
        let mut message = self.headline;
        let width = self.parties.iter().map(|(role, _)| role.len()).max().unwrap_or(0);
        for (role, place) in &self.parties {
            message += &format!("\n  {role:width$}  {}", reporter.name(&program.site(*place)));
        }
        if !repeats.is_empty() {
            message += &format!("\n  and {} more like it", text::grouped(repeats.len() as u64));
        }
        let mut others: Vec<_> =
            repeats.iter().flatten().filter(|place| self.parties.iter().all(|(_, own)| own != *place)).collect();
        others.sort();
        others.dedup();
        let position =
            |place: &Place| format!("{}:{}:{}", program.neff().subgraphs[place.core].name, place.engine, place.slot);
        let fact = DefectFact {
            kind: self.kind.into(),
            instructions: self.parties.iter().map(|(_, place)| reporter.instruction(program.site(*place))).collect(),
            memory: self.memory,
            count: repeats.len() + 1,
            also: others.into_iter().map(position).collect(),
        };
        (Finding::error(self.code, message).about(ArtifactId(0)).fix(self.fix), fact)
    }
}

fn short(place: Place) -> String {
    format!("{} slot {}", place.engine, place.slot)
}

fn wait(Proof { semaphore, value }: Proof) -> String {
    format!("S[{semaphore}]>={value}")
}

fn memory(region: &Region, program: &Program) -> MemoryFact {
    let lanes = Some([region.partitions.trailing_zeros(), region.partitions.checked_ilog2().unwrap_or(0)]);
    let (name, partitions) = match region.space {
        Space::Sbuf(_) => ("SBUF".to_owned(), lanes),
        Space::Psum(_) => ("PSUM".to_owned(), lanes),
        Space::Device(buffer) => (buffer_name(buffer, region.bytes.start, program), None),
    };
    MemoryFact { name, partitions, offset: Hex(region.bytes.start), length: region.bytes.end - region.bytes.start }
}

/// A buffer's name. For a scratch area, it is followed by the variables that can hold `byte`.
fn buffer_name(buffer: usize, byte: u64, program: &Program) -> String {
    const MOST_VARIABLES: usize = 3;
    let name = &program.buffers()[buffer].name;
    let owner = program.neff().subgraphs.iter().find(|subgraph| name.strip_suffix(" scratch") == Some(&subgraph.name));
    let holders = owner.into_iter().flat_map(|subgraph| &subgraph.variables).filter(|variable| {
        matches!(variable.kind, VariableKind::Scratch { offset: Some(start) } if byte >= start && byte - start < variable.size)
    });
    match holders.take(MOST_VARIABLES).map(|variable| variable.name.as_str()).collect::<Vec<_>>() {
        holders if holders.is_empty() => name.clone(),
        holders => format!("{name} ({})", holders.join(" or ")),
    }
}
