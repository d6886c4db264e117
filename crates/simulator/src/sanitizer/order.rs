//! Happens-before: vector clocks, and what a semaphore's value proves.

use std::collections::VecDeque;
use std::rc::Rc;

/// A sequence of events that complete in order: an engine, or the transfers that it puts in one queue.
pub type Timeline = u32;

/// A moment on a timeline. Ticks start at 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Epoch {
    pub timeline: Timeline,
    pub tick: u32,
}

/// For each timeline, how far it has got in every legal schedule. Copies are shared until one changes.
#[derive(Clone, Debug, Default)]
pub struct Clock(Rc<Vec<u32>>);

impl Clock {
    #[inline]
    pub fn tick(&self, timeline: Timeline) -> u32 {
        self.0.get(timeline as usize).copied().unwrap_or(0)
    }

    #[inline]
    pub fn knows(&self, epoch: Epoch) -> bool {
        self.tick(epoch.timeline) >= epoch.tick
    }

    /// Learns that `epoch` has passed, and with it everything that `before` knows.
    pub fn learn(&mut self, epoch: Epoch, before: &Clock) {
        let length = self.0.len().max(before.0.len()).max(epoch.timeline as usize + 1);
        let ticks = Rc::make_mut(&mut self.0);
        ticks.reserve_exact(length - ticks.len());
        ticks.resize(length, 0);
        ticks.iter_mut().zip(before.0.iter()).for_each(|(ours, theirs)| *ours = (*ours).max(*theirs));
        ticks[epoch.timeline as usize] = ticks[epoch.timeline as usize].max(epoch.tick);
    }
}

/// An addition to a semaphore, by `source`.
pub struct Signal<S> {
    pub source: S,
    pub epoch: Epoch,
    /// What is known when it is issued.
    pub clock: Clock,
    pub amount: u32,
    /// A transfer's amount arrives in parts, one from each DMA engine, and may mix with the parts of the next.
    pub in_parts: bool,
}

/// A wait that was taken as proof of one signal, although a later signal can satisfy it first.
pub struct Overtaking<S> {
    pub waiter: S,
    pub overtaken: S,
    /// The value of the semaphore once the overtaken signal is complete.
    pub value: u32,
}

/// A point in a semaphore's history that every later signal is ordered after.
struct Cut<S> {
    /// The value once every signal up to here has arrived.
    total: u32,
    /// The lowest value that proves it.
    proof: u32,
    source: S,
    epoch: Epoch,
    /// The last signals of other timelines since the cut before.
    concurrent: Vec<Epoch>,
    clock: Clock,
    waiter: Option<S>,
}

impl<S> Cut<S> {
    fn epochs(&self) -> impl Iterator<Item = Epoch> {
        self.concurrent.iter().copied().chain([self.epoch])
    }
}

/// The history of one semaphore since it was last set.
///
/// Signals that are ordered one after another can be told apart by the count. Signals that are not ordered can
/// arrive either way round, so only a wait for all of them proves anything.
pub struct Semaphore<S> {
    cuts: VecDeque<Cut<S>>,
}

impl<S> Default for Semaphore<S> {
    fn default() -> Self {
        Self { cuts: VecDeque::new() }
    }
}

impl<S: Copy> Semaphore<S> {
    /// The value once every signal so far has arrived.
    pub fn total(&self) -> u32 {
        self.cuts.back().map_or(0, |cut| cut.total)
    }

    /// Adds a signal, and keeps at most `history` cuts, so that a loop does not use up memory.
    pub fn add(&mut self, signal: Signal<S>, history: usize) -> Option<Overtaking<S>> {
        let Signal { source, epoch, mut clock, amount, in_parts } = signal;
        let before = self.total();
        let total = before.saturating_add(amount);
        let issued = clock.clone();
        let follows = |earlier: Epoch| issued.knows(earlier) || (earlier.timeline == epoch.timeline && !in_parts);

        let mut concurrent = Vec::new();
        let mut overtaking = None;
        while let Some(cut) = self.cuts.pop_back_if(|cut| !cut.epochs().all(follows)) {
            for earlier in cut.epochs() {
                if !concurrent.iter().any(|later: &Epoch| later.timeline == earlier.timeline) {
                    concurrent.push(earlier);
                }
            }
            clock.learn(cut.epoch, &cut.clock);
            overtaking =
                cut.waiter.map(|waiter| Overtaking { waiter, overtaken: cut.source, value: cut.total }).or(overtaking);
        }
        let proof = if in_parts || !concurrent.is_empty() { total } else { total.min(before.saturating_add(1)) };
        if self.cuts.len() >= history {
            self.cuts.pop_front();
            self.cuts.front_mut().into_iter().for_each(|oldest| oldest.proof = 0);
        }
        self.cuts.push_back(Cut { total, proof, source, epoch, concurrent, clock, waiter: None });
        overtaking
    }

    /// Gives the semaphore a new value, which `signal.amount` holds. A wait for it proves that the change was made.
    pub fn set(&mut self, signal: Signal<S>) {
        let Signal { source, epoch, clock, amount: total, .. } = signal;
        let proof = total.max(1);
        self.cuts.clear();
        self.cuts.push_back(Cut { total, proof, source, epoch, concurrent: Vec::new(), clock, waiter: None });
    }

    /// Adds to `clock` what follows from the semaphore having reached `value`.
    pub fn acquire(&mut self, value: u32, waiter: S, clock: &mut Clock) {
        let proven = self.cuts.partition_point(|cut| cut.proof <= value);
        if let Some(cut) = proven.checked_sub(1).map(|index| &mut self.cuts[index])
            && !cut.epochs().all(|epoch| clock.knows(epoch))
        {
            cut.waiter.get_or_insert(waiter);
            clock.learn(cut.epoch, &cut.clock);
        }
    }

    /// The lowest value that proves `epoch` to have passed, if its timeline signals here.
    pub fn proof_of(&self, epoch: Epoch) -> Option<u32> {
        let on_timeline = |cut: &Cut<S>| cut.epochs().any(|own| own.timeline == epoch.timeline);
        let first = self.cuts.partition_point(|cut| {
            let is_past = cut.epoch.timeline == epoch.timeline && cut.epoch.tick >= epoch.tick;
            !is_past && !cut.clock.knows(epoch)
        });
        self.cuts.get(first).filter(|cut| on_timeline(cut)).map(|cut| cut.proof)
    }
}
