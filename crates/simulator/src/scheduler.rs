//! The choice of what happens next. A correctly synchronised model gives the same result under any choice.

use npuscope_neuron::Engine;

use crate::Place;

/// A DMA queue. Its transfers complete in the order that they were triggered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum DmaQueue {
    /// A queue that the subgraph declares.
    Declared {
        /// The core.
        core: usize,
        /// The place in the subgraph's queues.
        index: usize,
    },
    /// The queue behind an engine's inline transfers.
    Inline {
        /// The core.
        core: usize,
        /// The engine.
        engine: Engine,
    },
}

/// Something that can happen now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    /// The oldest pending transfer of this queue moves its data and signals completion.
    Dma(DmaQueue),
    /// This instruction, whose waits are met, executes.
    Instruction(Place),
}

/// Chooses among the tasks that are ready.
pub trait Scheduler {
    /// The index of the task to do next. `ready` is not empty, and lists DMAs, then engines by core and in order.
    fn pick(&mut self, ready: &[Task]) -> usize;
}

/// Completes each DMA at once, and otherwise stays with one engine until it blocks.
#[derive(Clone, Debug, Default)]
pub struct InOrder {
    current: Option<(usize, Engine)>,
}

impl Scheduler for InOrder {
    fn pick(&mut self, ready: &[Task]) -> usize {
        let is_due = |task: &Task| match task {
            Task::Dma(_) => true,
            Task::Instruction(place) => Some((place.core, place.engine)) == self.current,
        };
        let index = ready.iter().position(is_due).unwrap_or(0);
        if let Task::Instruction(place) = ready[index] {
            self.current = Some((place.core, place.engine));
        }
        index
    }
}

/// A seeded random schedule. It favours one task at a time for a while, so that others fall far behind.
#[derive(Clone, Debug)]
pub struct Shuffled {
    state: u64,
    favourite: usize,
}

impl Shuffled {
    /// The schedule for `seed`.
    pub fn new(seed: u64) -> Self {
        Self { state: seed, favourite: seed as usize }
    }
}

impl Scheduler for Shuffled {
    fn pick(&mut self, ready: &[Task]) -> usize {
        // Knuth's MMIX generator, whose high bits are the good ones.
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        if self.state >> 61 == 0 {
            self.favourite = (self.state >> 32) as usize;
        }
        self.favourite % ready.len()
    }
}
