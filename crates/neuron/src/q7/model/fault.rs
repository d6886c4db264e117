//! What can go wrong.

/// The kinds of [`Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FaultKind {
    /// The pointer's window has another target now.
    EvictedWindow,
    /// The access leaves its window.
    WindowCrossed,
    /// Nothing is known to answer at the address.
    Unmapped,
    /// The memory belongs to another core.
    ForeignMemory,
    /// Two cores wrote the same bytes with no barrier between them.
    Race,
    /// No free block is large enough.
    HeapExhausted,
    /// The size or alignment is not allowed.
    BadAllocation,
    /// The pointer is not one that the heap has handed out.
    BadFree,
    /// The stack pointer leaves the stack.
    StackOverflow,
    /// What would happen is not published. This is a gap in the model, not a fault of the program.
    NotModelled,
}

impl FaultKind {
    /// The finding code.
    pub fn code(self) -> &'static str {
        self.texts().0
    }

    /// What to do about it.
    pub fn fix(self) -> &'static str {
        self.texts().1
    }

    fn texts(self) -> (&'static str, &'static str) {
        match self {
            Self::EvictedWindow => ("q7.evicted_window", "Keep the SoC address, and translate it again before use."),
            Self::WindowCrossed => ("q7.window_crossed", "Split the access at the window's end, and translate again."),
            Self::Unmapped => ("q7.unmapped", "`npuscope q7 map` shows what a core can address."),
            Self::ForeignMemory => ("q7.foreign_memory", "Pass data between cores through SBUF or HBM."),
            Self::Race => ("q7.race", "Give each core its own range, or put a barrier between the writes."),
            Self::HeapExhausted => ("q7.heap_exhausted", "Free earlier blocks, or ask for less. No heap grows."),
            Self::BadAllocation => ("q7.bad_allocation", "Ask for at least one byte, aligned to a power of two."),
            Self::BadFree => ("q7.bad_free", "Free the exact pointer that was returned, once, on the same core."),
            Self::StackOverflow => ("q7.stack_overflow", "Set STACK_SIZE to what the kernel needs, at most 4 MiB."),
            Self::NotModelled => ("q7.not_modelled", "Leave this step out to check the rest."),
        }
    }

    pub(super) fn because<T>(self, cause: impl Into<String>) -> Result<T, Fault> {
        Err(Fault { kind: self, cause: cause.into() })
    }
}

/// A step that the model refuses, with the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct Fault {
    /// Its kind.
    pub kind: FaultKind,
    /// What happened, naming the earlier lines that led to it.
    pub cause: String,
}
