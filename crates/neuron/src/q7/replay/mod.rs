//! Runs a text script on the [`Machine`], and states what happened.

mod syntax;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};

use npuscope_ledger::{
    Check, Fact, Finding, Hex, Ledger, Source, Status, Subject,
    text::{self, count},
};
use serde::{Deserialize, Serialize};
pub use syntax::ScriptError;
use syntax::{Action, Base, Line, Operand, SETTINGS};

use super::{
    Map, Region, Slot,
    model::{Fault, FaultKind, Heap, Machine, Pointer, RegisterWrite, Settings, Stack, Translated},
};
use crate::Generation;

/// An element of `q7.steps`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    /// The line of the script.
    pub line: usize,
    /// The core that took the step.
    pub core: u8,
    /// The line, without its comment.
    pub text: String,
    /// The pointer that it gave, or the SoC address that an access reached.
    pub result: Option<Hex>,
    /// What happened, in a few words.
    pub effect: String,
    /// The register writes, in order.
    pub writes: Vec<Written>,
    /// The finding code, if the step was refused.
    pub fault: Option<String>,
}

/// A register write of a [`Step`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Written {
    /// The register's address.
    pub register: Hex,
    /// The value.
    pub value: Hex,
}

/// The value of `q7.replay`: totals over the whole script.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Totals {
    /// Lines that hold a step.
    pub steps: usize,
    /// Translations that retargeted a window.
    pub misses: usize,
    /// Refused steps, by finding code.
    pub faults: BTreeMap<String, usize>,
}

/// A script that has been run.
#[derive(Clone, Debug)]
pub struct Replay {
    /// The totals.
    pub totals: Totals,
    /// The first steps.
    pub steps: Vec<Step>,
    /// The first faults, each with its line.
    pub faults: Vec<(usize, Fault)>,
    /// The defaults that the result rests on, by the name that `set` knows them by.
    pub assumptions: BTreeMap<&'static str, Hex>,
}

/// What a step gave. Wording it is left for later, since most steps of a long script are not listed.
enum Effect {
    None,
    Translated(Translated),
    Reached(Option<u64>),
    Pointer(Pointer),
    Freed(Heap),
    Stack(Stack),
    Programmed(Vec<RegisterWrite>),
}

struct Run {
    machine: Machine,
    scratch_window: Option<&'static Region>,
    variables: Vec<Pointer>,
    /// The pointers that `translate` has returned, by core and value, for scripts that use no names.
    translated: HashMap<(u8, u64), Pointer>,
    /// Whether the result depends on each of [`SETTINGS`].
    relied_on: [bool; SETTINGS.len()],
}

impl Replay {
    /// Runs `script` from a cold start on `first`, and keeps up to `most` steps and as many faults.
    ///
    /// The script goes on after a fault.
    pub fn run(script: &str, generation: Generation, first: Slot, most: usize) -> Result<Self, ScriptError> {
        let mut lines = syntax::lines(script).peekable();
        let (mut settings, mut given, mut last) = (Settings::default(), Vec::new(), 1);
        while let Some(&Ok(Line { action: Action::Set(setting, value), number, .. })) = lines.peek() {
            (*(setting.field)(&mut settings), last) = (value, number);
            given.push(setting.name);
            lines.next();
        }
        let mut machine = Machine::new(generation, settings).map_err(|message| ScriptError { line: last, message })?;
        machine.select(first);
        let scratch_window = Map::of(generation).scratch_window();
        let mut run =
            Run { machine, scratch_window, variables: Vec::new(), translated: HashMap::new(), relied_on: [false; _] };
        let mut replay =
            Self { totals: Totals::default(), steps: vec![], faults: vec![], assumptions: BTreeMap::new() };
        for line in lines {
            let line = line?;
            if let Action::Set(..) = line.action {
                return Err(ScriptError { line: line.number, message: "`set` must come before the first step".into() });
            }
            let outcome = run.step(&line);
            replay.record(&line, run.machine.core(), outcome, most);
        }
        if replay.totals.steps == 0 {
            return Err(ScriptError { line: last, message: "the script has no steps".into() });
        }
        let assumed = SETTINGS.into_iter().zip(run.relied_on).filter(|(it, used)| *used && !given.contains(&it.name));
        let assumed = assumed.filter(|_| Map::of(generation).has_custom_ops());
        replay.assumptions = assumed.map(|(it, _)| (it.name, Hex(*(it.field)(&mut settings)))).collect();
        Ok(replay)
    }

    fn record(&mut self, line: &Line, core: u8, outcome: Result<Effect, Fault>, most: usize) {
        self.totals.steps += 1;
        if self.steps.len() < most {
            let step = Step { line: line.number, core, text: line.text.into(), ..Step::default() };
            self.steps.push(match &outcome {
                Ok(effect) => effect.described(step),
                Err(fault) => Step { fault: Some(fault.kind.code().into()), ..step },
            });
        }
        match outcome {
            Ok(Effect::Translated(found)) => self.totals.misses += found.table.and_then(|it| it.writes).iter().len(),
            Ok(_) => {}
            Err(fault) => {
                let seen = self.totals.faults.entry(fault.kind.code().into()).or_default();
                *seen += 1;
                // The first of each kind is always kept, so that every code in the totals has a finding.
                if self.faults.len() < most || *seen == 1 {
                    self.faults.push((line.number, fault));
                }
            }
        }
    }

    /// Adds the facts, the check and a finding for each fault that was kept.
    pub fn state(self, ledger: &mut Ledger, script: Subject) {
        let (source, model) = (script.whole(), Source::citation("the Q7 model, after GrigoryEvko/crucible-notes"));

        let mut facts = ledger.add_facts([
            Fact::inferred("q7.replay", &self.totals, source.clone()).also_from(model.clone()),
            Fact::inferred("q7.steps", &self.steps, source).also_from(model.clone()),
        ]);
        if !self.assumptions.is_empty() {
            let note = "Not published. A `set` line changes each.";
            facts.push(ledger.add_fact(Fact::inferred("q7.assumptions", &self.assumptions, model).note(note)));
        }
        let gaps = self.totals.faults.get(FaultKind::NotModelled.code()).copied().unwrap_or(0);
        let (faults, steps) = (self.totals.faults.values().sum::<usize>() - gaps, count(self.totals.steps, "step"));
        let (status, summary) = match (faults, gaps) {
            (0, 0) => (Status::Pass, format!("no fault in {steps}")),
            (0, _) => (Status::Unknown, format!("{} of {steps} not modelled", text::grouped(gaps as u64))),
            _ => (Status::Fail, format!("{} in {steps}", count(faults, "fault"))),
        };
        let check = Check::new("q7.replay", status, summary).about(script.id).resting_on(facts);
        for (line, Fault { kind, cause }) in self.faults {
            let finding = if kind == FaultKind::NotModelled { Finding::warning } else { Finding::error };
            let finding = finding(kind.code(), format!("line {line}: {cause}")).fix(kind.fix()).about(script.id);
            ledger.findings.push(Finding { check: Some(check.name.clone()), ..finding });
        }
        ledger.complete &= gaps == 0;
        ledger.checks.push(check);
    }
}

impl Run {
    fn step(&mut self, line: &Line) -> Result<Effect, Fault> {
        self.machine.line = line.number;
        let outcome = self.act(line.action);
        if let Some(variable) = line.result {
            let pointer = outcome.as_ref().ok().and_then(Effect::pointer).unwrap_or(Pointer::failed(line.number));
            self.variables.resize(self.variables.len().max(variable + 1), pointer);
            self.variables[variable] = pointer;
        }
        outcome
    }

    fn act(&mut self, action: Action) -> Result<Effect, Fault> {
        Ok(match action {
            Action::Core(slot) => {
                self.machine.select(slot);
                Effect::None
            }
            Action::Barrier => {
                self.machine.barrier();
                Effect::None
            }
            Action::Translate(address) => {
                let found = self.machine.translate(self.value(address))?;
                self.translated.insert((self.machine.core(), found.pointer.address), found.pointer);
                self.note_window(found.pointer);
                Effect::Translated(found)
            }
            Action::Load(address, size) => {
                let pointer = self.local(address);
                Effect::Reached(self.machine.load(pointer, size)?)
            }
            Action::Store(address, size) => {
                let pointer = self.local(address);
                Effect::Reached(self.machine.store(pointer, size)?)
            }
            Action::Allocate { heap, size, alignment } => {
                self.rely_on([&["scratch", "hbm_heap"][..], &[], &["libc_heap"]][heap as usize]);
                Effect::Pointer(self.machine.allocate(heap, size, alignment)?)
            }
            Action::Free(heap, address) => Effect::Freed(self.machine.free(heap, self.value(address))?),
            Action::Stack(size) => {
                self.rely_on(&["local_stack"]);
                let stack = self.machine.call_kernel(size);
                if !stack.as_ref().is_ok_and(|stack| stack.block.is_none()) {
                    self.rely_on(&["scratch", "hbm_heap"]);
                }
                Effect::Stack(stack?)
            }
            Action::Push(size) => {
                self.rely_on(&["local_stack"]);
                Effect::Pointer(self.machine.push(size)?)
            }
            Action::Pop(size) => Effect::Pointer(self.machine.pop(size)?),
            Action::Window(index, window) => Effect::Programmed(self.machine.program(index, window)?),
            Action::Copy(address) => Effect::Pointer(self.value(address)),
            Action::Set(..) => Effect::None,
        })
    }

    fn value(&self, operand: Operand) -> Pointer {
        match operand.base {
            Base::Number(number) => Pointer::from(number),
            Base::Variable(index) => self.variables[index],
        }
        .plus(operand.offset)
    }

    /// The pointer of an access. A number that `translate` returned on this core stands for that pointer.
    fn local(&mut self, operand: Operand) -> Pointer {
        let earlier = match operand.base {
            Base::Number(number) => self.translated.get(&(self.machine.core(), number)),
            Base::Variable(_) => None,
        };
        let pointer = earlier.map_or_else(|| self.value(operand), |pointer| pointer.plus(operand.offset));
        self.note_window(pointer);
        pointer
    }

    /// Where the scratch window leads is a setting.
    fn note_window(&mut self, pointer: Pointer) {
        if self.scratch_window.is_some_and(|window| window.offset_of(pointer.address).is_some()) {
            self.rely_on(&["scratch"]);
        }
    }

    fn rely_on(&mut self, names: &[&str]) {
        for (setting, relied_on) in SETTINGS.iter().zip(&mut self.relied_on) {
            *relied_on |= names.contains(&setting.name);
        }
    }
}

impl Effect {
    fn pointer(&self) -> Option<Pointer> {
        match self {
            Self::Translated(found) => Some(found.pointer),
            Self::Pointer(pointer) => Some(*pointer),
            Self::Stack(stack) => Some(stack.pointer),
            _ => None,
        }
    }

    fn described(&self, step: Step) -> Step {
        let written = |writes: &[RegisterWrite]| {
            writes.iter().map(|write| Written { register: Hex(write.address), value: write.value.into() }).collect()
        };
        let step = Step { result: self.pointer().map(|pointer| Hex(pointer.address)), ..step };
        let with = |effect: String| Step { effect, ..step.clone() };
        match self {
            Self::Translated(Translated { table: Some(found), .. }) => match found.writes {
                None => with(format!("hit in record {}", found.record)),
                Some(writes) => {
                    let evicted = found.evicted.map(|tag| format!(", evicts {tag:#x}")).unwrap_or_default();
                    Step { writes: written(&writes), ..with(format!("miss, record {}{evicted}", found.record)) }
                }
            },
            Self::Reached(Some(address)) => Step { result: Some(Hex(*address)), ..with("SoC address".into()) },
            Self::Freed(heap) => with(format!("back to the {} heap", heap.name())),
            Self::Stack(stack) => {
                let place = stack.block.map_or("in place".into(), |block| format!("switched to HBM at {block:#x}"));
                with(format!("{place}, limit {:#x}", stack.limit))
            }
            Self::Programmed(writes) => Step { writes: written(writes), ..step },
            _ => step,
        }
    }
}
