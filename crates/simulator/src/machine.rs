//! The engines and DMA queues of all cores, stepped one task at a time.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use npuscope_neuron::Engine;
use npuscope_neuron::isa::{Update, Wait};

use crate::dma::Transfer;
use crate::memory::Storage;
use crate::ops::{Action, Context, CoreState, Flow};
use crate::program::{Step, Stream};
use crate::semaphores::{Registers, Semaphores, resolve};
use crate::team::Team;
use crate::{
    Assumption, Barrier, Blocked, DmaQueue, Fault, Observer, OnChip, Options, Outcome, Place, Program, Progress,
    Scheduler, Task,
};

const ENGINES: usize = Engine::ALL.len();
const STEPS_PER_PROGRESS_REPORT: u64 = 256;

struct EngineState {
    /// The next slot.
    slot: usize,
    registers: Registers,
}

/// A DMA between its trigger and its completion.
struct Pending {
    id: u64,
    trigger: Place,
    transfer: Arc<Transfer>,
}

pub(crate) struct Machine<'a, 'p, 't> {
    program: &'p Program,
    storage: &'a mut Storage<'p>,
    team: &'a mut Team<'t>,
    observer: Option<&'a mut (dyn Observer + 'a)>,
    /// In the order of the program's streams.
    engines: Vec<EngineState>,
    semaphores: Vec<Semaphores>,
    cores: Vec<CoreState>,
    /// The queues that have pending transfers.
    queues: Vec<(DmaQueue, VecDeque<Pending>)>,
    triggered: u64,
    /// How often each party has got past each barrier. See [`Machine::party`].
    barrier_rounds: HashMap<(Barrier, usize), u32>,
    outcome: Outcome,
}

impl<'a, 'p, 't> Machine<'a, 'p, 't> {
    pub fn new(
        program: &'p Program,
        storage: &'a mut Storage<'p>,
        team: &'a mut Team<'t>,
        observer: Option<&'a mut (dyn Observer + 'a)>,
    ) -> Self {
        Self {
            program,
            storage,
            team,
            observer,
            engines: program.streams.iter().map(|_| EngineState { slot: 0, registers: [0; _] }).collect(),
            semaphores: vec![Semaphores::default(); program.layout.cores],
            cores: (0..program.layout.cores).map(|_| CoreState::default()).collect(),
            queues: Vec::new(),
            triggered: 0,
            barrier_rounds: HashMap::new(),
            outcome: Outcome {
                outputs: Vec::new(),
                snapshot: None,
                steps: 0,
                transfers: 0,
                matmul_flops: 0,
                assumptions: Vec::new(),
            },
        }
    }

    /// Runs to the end or to [`Options::stop_at`], and says whether it was the latter.
    pub fn run(mut self, scheduler: &mut dyn Scheduler, options: &mut Options) -> Result<(Outcome, bool), Fault> {
        let slots = self.program.slots();
        let mut ready = Vec::new();
        let stopped = loop {
            ready.clear();
            ready.extend(self.queues.iter().map(|(queue, _)| Task::Dma(*queue)));
            ready.extend((0..self.engines.len()).filter_map(|engine| self.ready(engine)).map(Task::Instruction));
            if ready.is_empty() {
                let blocked: Vec<_> = (0..self.engines.len()).filter_map(|engine| self.blocked(engine)).collect();
                if !blocked.is_empty() {
                    return Err(Fault::Deadlock(blocked));
                }
                break false;
            }
            let choice = scheduler.pick(&ready);
            let Task::Instruction(place) = ready[choice] else {
                self.complete_dma(choice);
                continue;
            };
            let steps = self.outcome.steps;
            if options.stop_at == Some(place) {
                break true;
            }
            if steps >= options.step_limit {
                return Err(Fault::StepLimit { limit: options.step_limit, site: Box::new(self.program.site(place)) });
            }
            if let Some(progress) = &mut options.progress
                && steps.is_multiple_of(STEPS_PER_PROGRESS_REPORT)
                && progress(Progress { steps, slots }).is_break()
            {
                return Err(Fault::Cancelled);
            }
            self.step(place)?;
        };
        self.outcome.matmul_flops = self.cores.iter().map(|core| core.array.flops).sum();
        Ok((self.outcome, stopped))
    }

    /// An engine's stream and next instruction, unless it has finished.
    #[inline]
    fn next(&self, engine: usize) -> Option<(&'p Stream, &'p Step)> {
        let stream = &self.program.streams[engine];
        Some((stream, stream.steps.get(self.engines[engine].slot)?))
    }

    #[inline]
    fn unmet_wait(&self, engine: usize, step: &Step) -> Option<Wait> {
        let waits = step.waits.iter().take_while(|wait| wait.is_some());
        let mut resolved = waits.map(|&wait| resolve(wait, &self.engines[engine].registers));
        resolved.find(|&wait| !self.semaphores[engine / ENGINES].allows(wait))
    }

    #[inline]
    fn ready(&self, engine: usize) -> Option<Place> {
        let (stream, step) = self.next(engine)?;
        let is_held = matches!(step.action, Action::Barrier(barrier) if !self.is_open(barrier, engine));
        (self.unmet_wait(engine, step).is_none() && !is_held).then(|| stream.place(self.engines[engine].slot))
    }

    fn blocked(&self, engine: usize) -> Option<Blocked> {
        let (stream, step) = self.next(engine)?;
        let (semaphore, reason) = match (self.unmet_wait(engine, step), &step.action) {
            (Some(wait), _) => self.semaphores[stream.core].explain(wait),
            (None, Action::Barrier(Barrier::Cores(id))) => (None, format!("the other cores at barrier {id}")),
            (None, _) => (None, "the other engines at a barrier".to_owned()),
        };
        Some(Blocked { site: self.program.site(stream.place(self.engines[engine].slot)), semaphore, reason })
    }

    /// Who an engine stands for at a barrier: itself, or its whole core.
    fn party(barrier: Barrier, engine: usize) -> usize {
        if matches!(barrier, Barrier::Engines(_)) { engine } else { engine / ENGINES }
    }

    /// Whether every party has arrived at the round of `barrier` that `engine` is at, or is past it.
    fn is_open(&self, barrier: Barrier, engine: usize) -> bool {
        let round = |engine| self.barrier_rounds.get(&(barrier, Self::party(barrier, engine))).copied().unwrap_or(0);
        let is_here = |other: usize| {
            self.next(other).is_some_and(|(_, step)| {
                matches!(step.action, Action::Barrier(at) if at == barrier) && self.unmet_wait(other, step).is_none()
            })
        };
        let has_arrived =
            |other: usize| round(other) > round(engine) || round(other) == round(engine) && is_here(other);
        let engines_of = |core: usize| core * ENGINES..(core + 1) * ENGINES;
        match barrier {
            Barrier::Engines(core) => {
                engines_of(core).all(|other| self.program.streams[other].steps.is_empty() || has_arrived(other))
            }
            Barrier::Cores(_) => (0..self.cores.len()).all(|core| engines_of(core).any(has_arrived)),
        }
    }

    #[inline]
    fn observe(&mut self, event: impl FnOnce(&mut dyn Observer)) {
        if let Some(observer) = &mut self.observer {
            event(*observer);
        }
    }

    fn step(&mut self, place: Place) -> Result<(), Fault> {
        let engine = place.stream();
        let stream = &self.program.streams[engine];
        let mut step = &stream.steps[place.slot];
        let late;
        if matches!(step.action, Action::DecodeLate) {
            late = self.program.decode_late(place, &self.engines[engine].registers);
            step = &late;
        }
        self.outcome.steps += 1;
        for &what in &step.assumptions {
            if self.outcome.assumptions.iter().all(|known| known.what != what) {
                self.outcome.assumptions.push(Assumption { what, place });
            }
        }

        if let Some(observer) = &mut self.observer {
            let (layout, registers) = (&self.program.layout, &self.engines[engine].registers);
            observer.begin(place, &OnChip { layout, memory: self.storage.memory(), registers });
        }
        for &wait in step.waits.iter().take_while(|wait| wait.is_some()) {
            let wait = resolve(wait, &self.engines[engine].registers);
            self.semaphores[place.core].pass(wait);
            self.observe(|observer| observer.wait(wait));
        }
        self.engines[engine].slot = match self.act(&step.action, engine, place)? {
            Flow::Next => place.slot + 1,
            Flow::Jump(slot) => slot,
            Flow::Halt => stream.steps.len(),
            Flow::StartDma(transfer) => {
                self.trigger_dma(transfer, place);
                place.slot + 1
            }
        };
        for &update in step.updates.iter().take_while(|update| update.is_some()) {
            self.update(engine, update);
        }
        self.observe(|observer| observer.end(place));
        Ok(())
    }

    fn act(&mut self, action: &Action, engine: usize, place: Place) -> Result<Flow, Fault> {
        match action {
            Action::Nothing | Action::DecodeLate => {}
            Action::Fault(problem) => return Err(self.program.fault(place, (**problem).clone())),
            Action::Flow(flow) => return Ok(flow.clone()),
            Action::Updates(updates) => updates.iter().for_each(|&update| self.update(engine, update)),
            &Action::Barrier(barrier) => {
                let rounds = self.barrier_rounds.entry((barrier, Self::party(barrier, engine))).or_default();
                let round = std::mem::replace(rounds, rounds.wrapping_add(1));
                self.observe(|observer| observer.barrier(barrier, round));
            }
            Action::ObserveOnly(operation) => operation.observe(&mut self.context(place)),
            Action::Execute(operation) => {
                let (program, is_observed) = (self.program, self.observer.is_some());
                let mut context = self.context(place);
                if is_observed {
                    operation.observe(&mut context);
                }
                return operation.execute(&mut context).map_err(|problem| program.fault(place, problem));
            }
        }
        Ok(Flow::Next)
    }

    fn context(&mut self, place: Place) -> Context<'_, 'p, 't> {
        Context {
            program: self.program,
            place,
            storage: self.storage,
            team: self.team,
            core: &mut self.cores[place.core],
            registers: &mut self.engines[place.stream()].registers,
            observer: self.observer.as_deref_mut().map(|observer| observer as _),
        }
    }

    fn update(&mut self, engine: usize, update: Update) {
        let value = self.semaphores[engine / ENGINES].update(update, &self.engines[engine].registers);
        self.observe(|observer| observer.update(update, value));
    }

    fn trigger_dma(&mut self, transfer: Arc<Transfer>, trigger: Place) {
        let (id, queue) = (self.triggered, transfer.queue);
        self.triggered += 1;
        let pending = Pending { id, trigger, transfer };
        match self.queues.iter_mut().find(|(known, _)| *known == queue) {
            Some((_, transfers)) => transfers.push_back(pending),
            None => self.queues.push((queue, VecDeque::from([pending]))),
        }
        self.observe(|observer| observer.dma_triggered(id, queue));
    }

    fn complete_dma(&mut self, queue: usize) {
        let Pending { id, trigger, transfer } = self.queues[queue].1.pop_front().expect("an empty queue is removed");
        if self.queues[queue].1.is_empty() {
            self.queues.remove(queue);
        }
        self.observe(|observer| observer.dma_begin(id, transfer.queue, trigger));
        transfer.perform(&mut self.context(trigger));
        if let Some(semaphore) = transfer.semaphore {
            self.semaphores[trigger.core].add(semaphore, transfer.increment);
        }
        self.outcome.transfers += 1;
        self.observe(|observer| observer.dma_end(id, transfer.semaphore, transfer.increment));
    }
}
