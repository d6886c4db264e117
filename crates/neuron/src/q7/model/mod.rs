//! An executable model of how Q7 code reaches memory: windows, heaps and the stack.
//!
//! [`WindowTable`], [`ProgrammableWindows`] and [`Allocator`] behave as their originals do, which never complain.
//! [`Machine`] puts them together for eight cores, remembers where each [`Pointer`] came from, and reports a [`Fault`]
//! where the chip would hang or touch the wrong bytes.
//!
//! ```
//! use npuscope_neuron::{Generation, q7::model::{FaultKind, Machine, Pointer, Settings}};
//!
//! let mut machine = Machine::new(Generation::Sunda, Settings::default()).unwrap();
//! let first = machine.translate(Pointer::from(0x10_0000_0000)).unwrap().pointer;
//! for window in 1..=3 {
//!     machine.translate(Pointer::from(0x10_0000_0000 + (window << 24))).unwrap();
//! }
//! assert_eq!(machine.load(first, 4).unwrap_err().kind, FaultKind::EvictedWindow);
//! ```

mod access;
mod allocator;
mod fault;
mod heaps;
mod machine;
mod programmable;
mod window_table;
mod writes;

pub use allocator::{AllocationError, Allocator};
pub use fault::{Fault, FaultKind};
pub use heaps::{Heap, Stack};
pub use machine::{Machine, Pointer, Settings, Translated};
pub use programmable::{Audience, ProgrammableWindow, ProgrammableWindows};
pub use window_table::{RegisterWrite, Translation, WindowTable};
