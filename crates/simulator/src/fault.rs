//! Why a run stops without a result.

use std::fmt;

use npuscope_neuron::Engine;
use npuscope_neuron::firmware::RouteFault;

use crate::Unknown;

/// The position of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    /// The physical core: an index into the model's subgraphs.
    pub core: usize,
    /// The engine.
    pub engine: Engine,
    /// The index in the engine's stream.
    pub slot: usize,
}

impl Place {
    /// The index of its stream among those of all cores.
    pub(crate) fn stream(self) -> usize {
        self.core * Engine::ALL.len() + self.engine as usize
    }
}

/// An instruction, described for a person.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    /// Its position.
    pub place: Place,
    /// The name of its subgraph.
    pub subgraph: String,
    /// The name of its opcode.
    pub opcode: String,
    /// Its disassembly.
    pub text: String,
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} slot {} ({})", self.subgraph.escape_debug(), self.place.engine, self.place.slot, self.opcode)
    }
}

/// What is wrong with one instruction.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    /// It reaches outside a memory or a tensor.
    #[error("out of bounds: {0}")]
    OutOfBounds(String),
    /// Its meaning is not known, or is not modelled.
    #[error("not modelled: {0}")]
    Unsupported(String),
    /// Its operands contradict each other.
    #[error("{0}")]
    Invalid(String),
    /// The Pool engine's firmware has no route for it.
    #[error("{0}")]
    Route(RouteFault),
    /// Its result depends on something that nobody has published.
    #[error("it depends on {}", .0.why)]
    Unknown(Unknown),
}

impl Problem {
    /// The code of the finding that reports it.
    pub fn code(&self) -> &'static str {
        match self {
            Self::OutOfBounds(_) => "run.out_of_bounds",
            Self::Unsupported(_) | Self::Unknown(_) => "run.unsupported",
            Self::Route(RouteFault::BadOpcode(_)) => "run.bad_opcode",
            Self::Route(RouteFault::UnknownExtended(_)) => "run.unknown_extended_opcode",
            Self::Invalid(_) => "run.invalid_instruction",
        }
    }
}

/// Returns a [`Problem`] of the given kind, with a formatted message.
macro_rules! refuse {
    ($kind:ident, $($message:tt)+) => {
        return Err($crate::fault::Problem::$kind(format!($($message)+)))
    };
}

pub(crate) use refuse;

/// An engine that cannot go on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Blocked {
    /// The instruction that it is at.
    pub site: Site,
    /// The semaphore that it waits on, unless it waits for an event or at a barrier.
    pub semaphore: Option<u8>,
    /// What it waits for, and the present value.
    pub reason: String,
}

impl fmt::Display for Blocked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} waits for {}", self.site, self.reason)
    }
}

/// Why a model cannot be loaded, or a run gave no outputs.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// An instruction cannot be executed.
    #[error("{site}: {problem}")]
    Instruction {
        /// The instruction. For a DMA, the one that triggered it.
        site: Box<Site>,
        /// What is wrong.
        problem: Problem,
    },
    /// Some engines have not finished, and none of them can move.
    #[error("deadlock: {}", .0.iter().map(Blocked::to_string).collect::<Vec<_>>().join("; "))]
    Deadlock(Vec<Blocked>),
    /// The run used up [`Options::step_limit`](crate::Options::step_limit).
    #[error("stopped at {site} after the limit of {limit} instructions; the program may loop for ever")]
    StepLimit {
        /// The limit.
        limit: u64,
        /// The next instruction.
        site: Box<Site>,
    },
    /// The model's memory is more than [`Options::memory_limit`](crate::Options::memory_limit), or than the host has.
    #[error("the model needs {needed} bytes of memory, which is more than the limit or the host allows")]
    Memory {
        /// Tensors, constants, scratch and on-chip memories together.
        needed: u64,
    },
    /// The model as a whole is of a kind that is not modelled.
    #[error("not modelled: {0}")]
    Unsupported(String),
    /// The inputs are not those that [`Program::inputs`](crate::Program::inputs) lists.
    #[error("{0}")]
    Inputs(String),
    /// The progress callback asked to stop.
    #[error("the run was cancelled")]
    Cancelled,
}

impl Fault {
    /// The code of the finding that reports it.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Instruction { problem, .. } => problem.code(),
            Self::Deadlock(_) => "run.deadlock",
            Self::StepLimit { .. } => "limit.steps",
            Self::Memory { .. } => "limit.size",
            Self::Unsupported(_) => "run.unsupported",
            Self::Inputs(_) => "run.inputs",
            Self::Cancelled => "run.cancelled",
        }
    }

    /// Whether the model is at fault, and not the simulator, a limit or the caller.
    pub fn blames_the_model(&self) -> bool {
        match self {
            Self::Instruction { problem, .. } => !matches!(problem, Problem::Unsupported(_) | Problem::Unknown(_)),
            other => matches!(other, Self::Deadlock(_)),
        }
    }
}
