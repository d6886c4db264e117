//! Race detection by happens-before.
//!
//! An engine issues its instructions in order and completes them in order, but up to [`PIPELINE_DEPTH`] are under way
//! at once. So an instruction follows only what its engine has waited for, and its own engine's distant past.
//! A transfer follows what its trigger followed. A queue's transfers complete in order, but they overlap too.

use indexmap::IndexMap;
use npuscope_neuron::Engine;
use npuscope_neuron::isa::{Comparison, Condition, Effect, Operands, SBUF_PARTITION_STEP, Update, Wait};
use rustc_hash::FxHashMap;

use super::footprint::Footprint;
use super::history::{History, Touch};
use super::order::{Clock, Epoch, Semaphore, Signal, Timeline};
use super::{Defect, Party, Proof, Race, Region, instruction_at};
use crate::{Access, AccessKind, Barrier, DmaQueue, Place, Program, Space};

/// Beyond this many racing pairs of instructions, more would tell the reader nothing.
const MOST_RACES: usize = 4096;
/// Each core has 256 semaphores, and as many events, which are treated alike.
const COUNTERS: usize = 512;

/// An instruction does not start before the one this many places ahead of it on its engine is complete.
///
/// Compilers make an instruction wait for its own engine's results at distances of 1 to 7, and never beyond.
const PIPELINE_DEPTH: usize = 8;

/// One execution of an instruction.
#[derive(Clone, Copy, Debug)]
struct Issue {
    slot: u32,
    stream: u32,
    /// Its writes are complete at this tick of its engine, and its reads one tick earlier.
    tick: u32,
}

impl Issue {
    fn place(self) -> Place {
        let (stream, engines) = (self.stream as usize, Engine::ALL.len());
        Place { core: stream / engines, engine: Engine::ALL[stream % engines], slot: self.slot as usize }
    }

    fn epoch(self, complete: bool) -> Epoch {
        Epoch { timeline: self.stream, tick: self.tick - u32::from(!complete) }
    }
}

#[derive(Clone, Default)]
struct EngineState {
    clock: Clock,
    tick: u32,
    next_slot: usize,
    /// Whether the latest instruction decides which comes next, so that it has read its operands before that starts.
    is_deciding: bool,
    /// The ticks of the latest instructions that touched memory, oldest first.
    in_flight: [u32; PIPELINE_DEPTH],
}

/// An access whose epoch is not known yet.
type Pending = (Space, Footprint, bool);

/// A transfer between its trigger and its completion.
struct Triggered {
    issue: Issue,
    queue: DmaQueue,
    clock: Clock,
    /// The read of its address list, if it is indirect.
    addresses: Vec<Pending>,
}

pub struct Races<'p> {
    program: &'p Program,
    engines: Vec<EngineState>,
    current: Issue,
    pending: Vec<Pending>,
    triggered: FxHashMap<u64, Triggered>,
    /// The latest epoch of the transfers that each engine has put in each queue.
    transfers: FxHashMap<(u32, DmaQueue), Epoch>,
    counters: Vec<Semaphore<Issue>>,
    /// What all parties know at the latest round of each barrier.
    barriers: FxHashMap<(Barrier, bool), (u32, Clock)>,
    histories: Vec<Option<History<Issue>>>,
    /// The most signals that one semaphore can get from a program without loops.
    longest_history: usize,
    found: IndexMap<[Place; 2], (Race, [Epoch; 2])>,
    overtakings: Vec<Defect>,
}

impl<'p> Races<'p> {
    pub fn new(program: &'p Program) -> Self {
        let cores = program.layout.cores;
        Self {
            program,
            engines: vec![EngineState::default(); program.streams.len()],
            current: Issue { slot: 0, stream: 0, tick: 0 },
            pending: Vec::new(),
            triggered: FxHashMap::default(),
            transfers: FxHashMap::default(),
            counters: std::iter::repeat_with(Semaphore::default).take(cores * COUNTERS).collect(),
            barriers: FxHashMap::default(),
            histories: std::iter::repeat_with(|| None).take(2 * cores + program.buffers().len()).collect(),
            longest_history: (2 * program.slots() as usize).max(1 << 16),
            found: IndexMap::new(),
            overtakings: Vec::new(),
        }
    }

    pub fn begin(&mut self, place: Place, operands: &Operands) {
        let engine = &mut self.engines[place.stream()];
        let earlier = Epoch { timeline: place.stream() as Timeline, tick: engine.tick };
        if matches!(operands, Operands::Drain) {
            engine.clock.learn(earlier, &Clock::default());
        } else if engine.is_deciding {
            engine.clock.learn(Epoch { tick: earlier.tick - 1, ..earlier }, &Clock::default());
        }
        engine.is_deciding = matches!(operands, Operands::PseudoRangeCheck(_));
        (engine.tick, engine.next_slot) = (engine.tick.saturating_add(2), place.slot + 1);
        self.current = Issue { slot: place.slot as u32, stream: earlier.timeline, tick: engine.tick };
    }

    fn counter(issue: Issue, index: u8, is_event: bool) -> usize {
        issue.place().core * COUNTERS + usize::from(is_event) * 256 + usize::from(index)
    }

    pub fn wait(&mut self, wait: Wait) {
        use Comparison::{Equal, Greater, GreaterOrEqual};
        // Any other wait passes because of the latest change, as far as this run can tell.
        let (is_event, reached) = match wait.condition() {
            Some(Condition::Semaphore { comparison: GreaterOrEqual | Equal, .. }) if wait.value > 0 => {
                (false, wait.value)
            }
            Some(Condition::Semaphore { comparison: GreaterOrEqual, .. }) | None => return,
            Some(Condition::Semaphore { comparison: Greater, .. }) => (false, wait.value.saturating_add(1)),
            Some(Condition::Semaphore { .. }) => (false, u32::MAX),
            Some(Condition::Event { .. }) => (true, u32::MAX),
        };
        let clock = &mut self.engines[self.current.stream as usize].clock;
        self.counters[Self::counter(self.current, wait.index, is_event)].acquire(reached, self.current, clock);
    }

    pub fn barrier(&mut self, barrier: Barrier, round: u32) {
        // The first party to pass finds all the others waiting there. None can get two rounds ahead.
        let key = (barrier, round % 2 == 1);
        if self.barriers.get(&key).is_none_or(|(known, _)| *known != round) {
            let mut joined = Clock::default();
            for (stream, engine) in (0..).zip(&self.engines) {
                let next = Issue { slot: engine.next_slot as u32, stream, tick: 0 }.place();
                let is_party = match (barrier, instruction_at(self.program, next).map(|it| it.operands)) {
                    (Barrier::Engines(core), _) => next.core == core,
                    (Barrier::Cores(id), Some(Operands::PseudoCoreBarrier(it))) => it.id == id,
                    (Barrier::Cores(_), _) => false,
                };
                if is_party || stream == self.current.stream {
                    joined.learn(Epoch { timeline: stream, tick: engine.tick }, &engine.clock);
                }
            }
            self.barriers.insert(key, (round, joined));
        }
        self.engines[self.current.stream as usize].clock.learn(Epoch::default(), &self.barriers[&key].1);
    }

    pub fn access(&mut self, access: &Access) {
        let (space, writes) = (access.space, access.kind != AccessKind::Read);
        Footprint::each_of(access, &mut |footprint| {
            // Shuffles and gathers report each partition by itself.
            let mut recent = self.pending.iter_mut().rev().take(2);
            if !recent.any(|other| (other.0, other.2) == (space, writes) && other.1.absorb(&footprint)) {
                self.pending.push((space, footprint, writes));
            }
        });
    }

    pub fn update(&mut self, update: Update, value: u32) {
        let issue = self.current;
        let is_event = matches!(update.effect(), Some(Effect::SetEvent | Effect::ClearEvent));
        let counter = Self::counter(issue, update.index, is_event);
        let clock = self.engines[issue.stream as usize].clock.clone();
        let signal =
            Signal { source: issue, epoch: issue.epoch(update.on_completion()), clock, amount: value, in_parts: false };
        if matches!(update.effect(), Some(Effect::Increment | Effect::Add)) {
            self.signal(counter, Signal { amount: value.wrapping_sub(self.counters[counter].total()), ..signal });
        } else {
            self.counters[counter].set(signal);
        }
    }

    fn signal(&mut self, counter: usize, signal: Signal<Issue>) {
        let overtaker = signal.source.place();
        if let Some(found) = self.counters[counter].add(signal, self.longest_history)
            && self.overtakings.len() < MOST_RACES
        {
            let (waiter, overtaken) = (found.waiter.place(), found.overtaken.place());
            let missing = Proof { semaphore: counter as u8, value: found.value };
            self.overtakings.push(Defect::Overtaking { waiter, overtaken, overtaker, missing });
        }
    }

    pub fn end(&mut self) {
        if !self.pending.is_empty() {
            let issue = self.current;
            let clock = self.engines[issue.stream as usize].clock.clone();
            self.settle(issue, &clock, |writes| issue.epoch(writes));
            let in_flight = &mut self.engines[issue.stream as usize].in_flight;
            in_flight.rotate_left(1);
            in_flight[PIPELINE_DEPTH - 1] = issue.tick;
        }
    }

    pub fn dma_triggered(&mut self, id: u64, queue: DmaQueue) {
        let clock = self.engines[self.current.stream as usize].clock.clone();
        let addresses = if self.pending.is_empty() { Vec::new() } else { std::mem::take(&mut self.pending) };
        self.triggered.insert(id, Triggered { issue: self.current, queue, clock, addresses });
    }

    pub fn dma_end(&mut self, id: u64, semaphore: Option<u8>, mut increment: u32) {
        let Some(Triggered { issue, queue, mut clock, addresses }) = self.triggered.remove(&id) else { return };
        if !addresses.is_empty() {
            // An indirect copy is two transfers: the first turns the addresses into descriptors for the second. The
            // engine waits for the first, and compilers take it that the copy before is complete by then too.
            clock.learn(self.transfers.get(&(issue.stream, queue)).copied().unwrap_or_default(), &Clock::default());
            let copies = std::mem::replace(&mut self.pending, addresses);
            let first = self.transfer(issue, queue, clock.clone(), semaphore, increment / 2);
            clock.learn(first, &Clock::default());
            self.engines[issue.stream as usize].clock = clock.clone();
            (self.pending, increment) = (copies, increment - increment / 2);
        }
        self.transfer(issue, queue, clock, semaphore, increment);
    }

    fn transfer(&mut self, issue: Issue, queue: DmaQueue, clock: Clock, semaphore: Option<u8>, amount: u32) -> Epoch {
        let timeline = (self.engines.len() + self.transfers.len()) as Timeline;
        let latest = self.transfers.entry((issue.stream, queue)).or_insert(Epoch { timeline, tick: 0 });
        latest.tick = latest.tick.saturating_add(1);
        let epoch = *latest;
        if let Some(index) = semaphore {
            let signal = Signal { source: issue, epoch, clock: clock.clone(), amount, in_parts: true };
            self.signal(Self::counter(issue, index, false), signal);
        }
        self.settle(issue, &clock, |_| epoch);
        epoch
    }

    /// Compares the pending accesses with the past, and only then records them, so that they do not meet each other.
    fn settle(&mut self, source: Issue, clock: &Clock, epoch: impl Fn(bool) -> Epoch) {
        let mut pending = std::mem::take(&mut self.pending);
        let touches = pending
            .iter()
            .map(|&(space, footprint, writes)| (space, Touch { source, footprint, writes, epoch: epoch(writes) }));
        let (mut conflicts, retired) = (Vec::new(), self.engines[source.stream as usize].in_flight[0]);
        for (space, touch) in touches.clone() {
            let ordered = |timeline, earlier_writes| match timeline == source.stream && timeline == touch.epoch.timeline
            {
                true if pipeline_orders(source, earlier_writes, touch.writes) => u32::MAX,
                true => clock.tick(timeline).max(retired),
                false => clock.tick(timeline),
            };
            self.history(space).conflicts(&touch, ordered, |earlier| conflicts.push(earlier));
            conflicts.drain(..).for_each(|earlier| self.report(space, [earlier, touch], clock));
        }
        touches.for_each(|(space, touch)| self.history(space).record(&touch));
        pending.clear();
        self.pending = pending;
    }

    fn history(&mut self, space: Space) -> &mut History<Issue> {
        self.histories[self.program.layout.block(space)].get_or_insert_with(|| match space {
            Space::Device(buffer) => History::new(self.program.buffers()[buffer].bytes.max(1 << 20), 128),
            Space::Sbuf(_) | Space::Psum(_) => History::new(SBUF_PARTITION_STEP.into(), 256),
        })
    }

    fn report(&mut self, space: Space, touches: [Touch<Issue>; 2], later_clock: &Clock) {
        let places = touches.map(|touch| touch.source.place());
        if self.found.len() >= MOST_RACES || self.found.contains_key(&places) {
            return;
        }
        let [earlier, later] = &touches;
        let Some(bytes) = earlier.footprint.common_span(&later.footprint) else { return };
        let party = |touch: Touch<Issue>| Party {
            place: touch.source.place(),
            writes: touch.writes,
            by_transfer: touch.epoch.timeline != touch.source.stream,
            proof: self.proof(touch.source.place(), touch.epoch),
        };
        let race = Race {
            parties: touches.map(party),
            issued_in_order: earlier.source.stream == later.source.stream
                || later_clock.knows(earlier.source.epoch(false)),
            region: Region { space, partitions: earlier.footprint.lanes & later.footprint.lanes, bytes },
        };
        self.found.insert(places, (race, touches.map(|touch| touch.epoch)));
    }

    fn proof(&self, place: Place, epoch: Epoch) -> Option<Proof> {
        let mut semaphores = (0..=u8::MAX).zip(&self.counters[place.core * COUNTERS..]);
        semaphores.find_map(|(semaphore, counter)| Some(Proof { semaphore, value: counter.proof_of(epoch)? }))
    }

    pub fn finish(mut self) -> Vec<Defect> {
        let mut defects = std::mem::take(&mut self.overtakings);
        for (mut race, epochs) in std::mem::take(&mut self.found).into_values() {
            // The signal that follows an access may come long after the race was seen.
            for (party, epoch) in race.parties.iter_mut().zip(epochs) {
                party.proof = party.proof.or_else(|| self.proof(party.place, epoch));
            }
            defects.push(Defect::Race(race));
        }
        defects
    }
}

/// Whether two accesses of one engine need no wait however close they are, as when products accumulate in PSUM.
fn pipeline_orders(later: Issue, earlier_writes: bool, later_writes: bool) -> bool {
    later_writes && earlier_writes && later.place().engine == Engine::Pe
}
