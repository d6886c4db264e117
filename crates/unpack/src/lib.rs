//! Opens nested containers in memory, within limits, and hashes their members.
//!
//! [`Unpacker::locate`] finds what a path names, even inside containers. [`Unpacker::walk`] reads everything below
//! it in parallel and shows each file to an [`Inspector`]. [`Unpacker::extract`] writes it to disk instead.

mod codec;
mod containers;
mod entry;
mod extract;
mod inspect;
mod limits;
mod locate;
mod memory;
pub mod output;
mod problem;
mod read_ahead;
mod sniff;
mod stream;
mod walk;

pub use bytes::Bytes;
pub use entry::Names;
pub use extract::{Extracted, Written};
pub use inspect::{Child, Inspection, Inspector, Node};
pub use limits::Limits;
pub use locate::{Input, LocateError};
pub use problem::Problem;

/// Reads inputs for one command, all within one memory budget.
pub struct Unpacker<'a, I> {
    inspector: &'a I,
    limits: Limits,
    memory: memory::Memory,
}

impl<'a, I: Inspector> Unpacker<'a, I> {
    /// An unpacker that asks `inspector` about every file that is not a container.
    pub fn new(inspector: &'a I, limits: Limits) -> Self {
        Self { inspector, limits, memory: memory::Memory::new(limits.memory) }
    }

    /// Fresh allowances for an input file of `size` bytes.
    fn budget(&self, size: usize) -> limits::Budget {
        limits::Budget::new(self.limits, self.memory.clone(), size as u64)
    }
}
