//! Executes a NEFF on the host.
//!
//! [`Program::load`] decodes every instruction once, checking its operands against the memories. [`Program::run`]
//! then steps the engines in an order that a [`Scheduler`] chooses. Instructions run one at a time; the work inside a
//! large one is split between threads by partition, so results do not depend on the number of threads.
//!
//! ```no_run
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! use npuscope_neuron::neff::Neff;
//! use npuscope_simulator::{Options, Program};
//!
//! let program = Program::load(Neff::parse(&std::fs::read("model.neff")?)?)?;
//! let inputs = npuscope_tensor::seeded(program.inputs(), 0)?;
//! let outcome = program.run(inputs, Options::default())?;
//! # Ok(()) }
//! ```

mod decode;
mod dma;
mod fault;
mod layout;
mod machine;
mod memory;
mod observer;
mod ops;
mod program;
mod run;
mod sanitizer;
mod scheduler;
mod semaphores;
mod simd;
mod team;
mod trace;
mod unknown;
mod view;

pub use fault::{Blocked, Fault, Place, Problem, Site};
pub use layout::DeviceBuffer;
pub use observer::{Access, AccessKind, Barrier, DmaMethod, Observer, Observers, OnChip, Purpose, Space};
pub use program::Program;
pub use run::{Assumption, Options, Outcome, Progress, Snapshot};
pub use sanitizer::{Defect, Party, Proof, Race, Region, Sanitizer, Sink, Uninitialised};
pub use scheduler::{DmaQueue, InOrder, Scheduler, Shuffled, Task};
pub use trace::Trace;
pub use unknown::Unknown;
