//! What the sanitizer reports.

use std::ops::Range;

use crate::{Place, Space};

/// A fault in the program under test.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Defect {
    /// Two accesses to the same bytes, one of them a write, that can happen either way round.
    Race(Race),
    /// A wait that the wrong signal can satisfy, because two signals on its semaphore are not ordered.
    Overtaking {
        /// The instruction that waits.
        waiter: Place,
        /// The instruction or transfer that it means to wait for.
        overtaken: Place,
        /// The later one, which can count first.
        overtaker: Place,
        /// The wait that the later one lacks.
        missing: Proof,
    },
    /// A value from unwritten memory has reached something that matters.
    Uninitialised(Uninitialised),
    /// Some bytes of an output were never written.
    Unwritten {
        /// From the first such byte to the last.
        region: Region,
        /// How many there are.
        bytes: u64,
    },
}

/// Two unordered accesses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Race {
    /// The two, in the order that this run made them.
    pub parties: [Party; 2],
    /// Whether the first is issued before the second in every schedule, so that only the second can wait.
    pub issued_in_order: bool,
    /// From the first byte that they share to the last.
    pub region: Region,
}

/// One side of a [`Race`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Party {
    /// The instruction, or the trigger of the transfer.
    pub place: Place,
    /// Whether it writes.
    pub writes: bool,
    /// Whether a DMA makes the access.
    pub by_transfer: bool,
    /// The wait that shows it to be over, if it or a later instruction of its engine signals at all.
    pub proof: Option<Proof>,
}

/// A wait for a semaphore to reach a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Proof {
    /// The semaphore.
    pub semaphore: u8,
    /// The value.
    pub value: u32,
}

/// A part of a memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    /// The memory.
    pub space: Space,
    /// One bit for each partition. 1 for device memory.
    pub partitions: u128,
    /// The bytes in each.
    pub bytes: Range<u64>,
}

/// A read of something unwritten, and where its value went.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Uninitialised {
    /// The instruction that read it, or the trigger of the transfer.
    pub read: Place,
    /// From the first unwritten byte that it read to the last. `None` for a register or an accumulator.
    pub region: Option<Region>,
    /// The instruction that used the value, or stored it in an output.
    pub user: Place,
    /// What the value became.
    pub sink: Sink,
}

/// Where an uninitialised value matters.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Sink {
    /// It is in an output when the run ends.
    Output {
        /// The output's place in [`Program::buffers`](crate::Program::buffers).
        buffer: usize,
        /// From the first such byte to the last.
        span: Range<u64>,
        /// How many there are.
        bytes: u64,
    },
    /// It selects the memory to access.
    Address,
    /// It decides a branch or a wait.
    Branch,
}
