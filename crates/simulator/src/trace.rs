//! The schedule of a run in the Chrome trace format, which Perfetto opens.
//!
//! Time is logical: every instruction and transfer takes one step, and starts as soon as its engine or queue is free
//! and its waits are met. The trace shows what depends on what, and not how long a chip would take.

use std::collections::HashMap;
use std::io::{self, Write};

use indexmap::IndexSet;
use npuscope_neuron::Engine;
use npuscope_neuron::isa::{Comparison, Condition, Effect, Update, Wait};
use npuscope_neuron::neff::Origin;
use serde_json::{Value, json};

use crate::{Barrier, DmaQueue, Observer, OnChip, Place, Program};

/// An instruction or a transfer, on the track of its engine or queue.
#[derive(Clone, Copy)]
struct Slice {
    place: Place,
    /// Engines come first, by core, and then the queues in the order of their first use.
    track: usize,
    start: u64,
}

/// What the slice `to` had to wait for.
struct Arrow {
    from: usize,
    to: usize,
    /// `None` for the step from a trigger to its transfer.
    wait: Option<Wait>,
}

/// An [`Observer`] that records the schedule.
pub struct Trace<'p> {
    program: &'p Program,
    slices: Vec<Slice>,
    arrows: Vec<Arrow>,
    queues: IndexSet<DmaQueue>,
    /// When each track is next free.
    free: Vec<u64>,
    /// For each core and semaphore or event, its values since it last fell, each with the slice that gave it.
    signals: HashMap<(usize, bool, u8), Vec<(u32, usize)>>,
    triggers: HashMap<u64, usize>,
    barriers: HashMap<(Barrier, u32), u64>,
    is_cut_short: bool,
}

const TIME_NOTE: &str = "logical time: 1 us is one step, not a measurement";

impl<'p> Trace<'p> {
    /// The most instructions and transfers that are recorded. A viewer would not load more.
    pub const MOST_SLICES: usize = 2_000_000;

    /// An empty trace for one run of `program`.
    pub fn new(program: &'p Program) -> Self {
        Self {
            program,
            slices: Vec::new(),
            arrows: Vec::new(),
            queues: IndexSet::new(),
            free: vec![0; program.streams.len()],
            signals: HashMap::new(),
            triggers: HashMap::new(),
            barriers: HashMap::new(),
            is_cut_short: false,
        }
    }

    /// The number of steps in the longest chain of dependent instructions and transfers.
    pub fn critical_path(&self) -> u64 {
        self.free.iter().copied().max().unwrap_or(0)
    }

    /// Whether the run went on after [`Trace::MOST_SLICES`].
    pub fn is_cut_short(&self) -> bool {
        self.is_cut_short
    }

    /// The index of the slice that is being recorded.
    fn current(&self) -> Option<usize> {
        self.slices.len().checked_sub(1).filter(|_| !self.is_cut_short)
    }

    fn open(&mut self, place: Place, track: usize) {
        self.is_cut_short |= self.slices.len() >= Self::MOST_SLICES;
        if !self.is_cut_short {
            self.free.resize(self.free.len().max(track + 1), 0);
            self.slices.push(Slice { place, track, start: self.free[track] });
            self.free[track] += 1;
        }
    }

    fn delay(&mut self, index: usize, until: u64) {
        let slice = &mut self.slices[index];
        slice.start = slice.start.max(until);
        self.free[slice.track] = slice.start + 1;
    }

    fn follow(&mut self, from: usize, to: usize, wait: Option<Wait>) {
        self.delay(to, self.slices[from].start + 1);
        self.arrows.push(Arrow { from, to, wait });
    }

    fn signal(&mut self, is_event: bool, index: u8, value: impl FnOnce(u32) -> u32) {
        let Some(slice) = self.current() else { return };
        let values = self.signals.entry((self.slices[slice].place.core, is_event, index)).or_default();
        let before = values.last().map_or(0, |(value, _)| *value);
        let value = value(before);
        if value < before {
            values.clear();
        }
        values.push((value, slice));
    }

    /// Writes the trace as JSON. `origin` tells where an instruction came from.
    pub fn write(&self, out: &mut dyn Write, origin: &dyn Fn(Place) -> Option<Origin>) -> io::Result<()> {
        write!(out, "{{\"otherData\":{},\"traceEvents\":[", json!({"time": TIME_NOTE}))?;
        let mut separator = "\n";
        let mut emit = |event: Value| {
            out.write_all(std::mem::replace(&mut separator, ",\n").as_bytes())?;
            serde_json::to_writer(&mut *out, &event).map_err(io::Error::from)
        };
        // A viewer takes the id 0 for the idle process.
        for (pid, subgraph) in (1..).zip(&self.program.neff().subgraphs) {
            let name = format!("{} ({TIME_NOTE})", subgraph.name);
            emit(json!({"ph": "M", "name": "process_name", "pid": pid, "args": {"name": name}}))?;
        }
        for (track, (core, name)) in self.tracks().enumerate() {
            emit(
                json!({"ph": "M", "name": "thread_name", "pid": core + 1, "tid": self.thread(track), "args": {"name": name}}),
            )?;
        }
        for &Slice { place, track, start } in &self.slices {
            let site = self.program.site(place);
            let name = if track == place.stream() { site.opcode } else { "transfer".to_owned() };
            let mut args = json!({"engine": place.engine, "slot": place.slot, "instruction": site.text});
            if let Some(origin) = origin(place) {
                args["origin"] = origin.to_string().into();
            }
            emit(
                json!({"ph": "X", "name": name, "pid": place.core + 1, "tid": self.thread(track), "ts": start, "dur": 1, "args": args}),
            )?;
        }
        for (id, Arrow { from, to, wait }) in self.arrows.iter().enumerate() {
            let (category, name) = wait.map_or(("trigger", "trigger".to_owned()), |wait| ("wait", wait.to_string()));
            // Each end lies inside its slice, which is how a viewer binds it.
            for (phase, Slice { place, track, start }, within) in
                [("s", self.slices[*from], 0.75), ("f", self.slices[*to], 0.25)]
            {
                let (pid, tid, time) = (place.core + 1, self.thread(track), start as f64 + within);
                emit(
                    json!({"ph": phase, "bp": "e", "cat": category, "name": name, "id": id, "pid": pid, "tid": tid, "ts": time}),
                )?;
            }
        }
        out.write_all(b"\n]}\n")
    }

    /// A track's id. It differs from every process id, which a viewer would take for that process's main thread.
    fn thread(&self, track: usize) -> usize {
        self.program.layout.cores + 1 + track
    }

    /// The core and name of each track.
    fn tracks(&self) -> impl Iterator<Item = (usize, String)> {
        let engines =
            (0..self.program.layout.cores).flat_map(|core| Engine::ALL.map(|engine| (core, engine.to_string())));
        engines.chain(self.queues.iter().map(|queue| match *queue {
            DmaQueue::Declared { core, index } => {
                (core, format!("DMA {}", self.program.neff().subgraphs[core].queues[index].name))
            }
            DmaQueue::Inline { core, engine } => (core, format!("DMA inline from {engine}")),
        }))
    }
}

impl Observer for Trace<'_> {
    fn begin(&mut self, place: Place, _: &OnChip<'_>) {
        self.open(place, place.stream());
    }

    fn wait(&mut self, wait: Wait) {
        let (Some(waiter), Some(condition)) = (self.current(), wait.condition()) else { return };
        let key = (self.slices[waiter].place.core, matches!(condition, Condition::Event { .. }), wait.index);
        let Some(values) = self.signals.get(&key) else { return };
        let signal = match condition {
            Condition::Semaphore { comparison: test @ (Comparison::GreaterOrEqual | Comparison::Greater), .. } => {
                values
                    .get(values.partition_point(|(value, _)| !test.holds(*value, wait.value)))
                    .filter(|_| !test.holds(0, wait.value))
            }
            _ => values.last(),
        };
        if let Some(&(_, from)) = signal {
            self.follow(from, waiter, Some(wait));
        }
    }

    fn barrier(&mut self, barrier: Barrier, round: u32) {
        let Some(waiter) = self.current() else { return };
        let engines = match barrier {
            Barrier::Engines(core) => core * Engine::ALL.len()..(core + 1) * Engine::ALL.len(),
            Barrier::Cores(_) => 0..self.program.streams.len(),
        };
        let opens =
            *self.barriers.entry((barrier, round)).or_insert(self.free[engines].iter().copied().max().unwrap_or(0));
        self.delay(waiter, opens);
    }

    fn dma_triggered(&mut self, id: u64, _: DmaQueue) {
        self.triggers.extend(self.current().map(|trigger| (id, trigger)));
    }

    fn update(&mut self, update: Update, value: u32) {
        self.signal(matches!(update.effect(), Some(Effect::SetEvent | Effect::ClearEvent)), update.index, |_| value);
    }

    fn dma_begin(&mut self, id: u64, queue: DmaQueue, trigger: Place) {
        let track = self.program.streams.len() + self.queues.insert_full(queue).0;
        self.open(trigger, track);
        if let (Some(from), Some(transfer)) = (self.triggers.remove(&id), self.current()) {
            self.follow(from, transfer, None);
        }
    }

    fn dma_end(&mut self, _: u64, semaphore: Option<u8>, increment: u32) {
        semaphore.into_iter().for_each(|index| self.signal(false, index, |before| before.wrapping_add(increment)));
    }
}
