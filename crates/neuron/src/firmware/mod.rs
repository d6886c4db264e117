//! The firmware of a NeuronCore: carving it out of AWS's libraries, reading it, comparing it, and routing by it.
//!
//! Each engine has a sequencer core (class `NX`), and POOL has eight compute cores (class `Q7`) besides.
//! [`Container::carve`] finds their images, [`Content::read`] makes sense of one, and [`Core`] gathers those of one
//! core for [`diff::compare`]. [`PoolDispatch`] is what a simulator needs of it all.

mod carve;
mod content;
mod cores;
pub mod diff;
mod dispatch;
pub mod facts;
mod kernels;
mod mailbox;
mod name;
mod profiler;
mod reset;
mod route;
mod strings;
#[cfg(all(test, target_os = "linux", target_arch = "x86_64"))]
mod tests;

pub use carve::{Container, Damage, Image, Naming, Packaging, image_in_object};
pub use content::Content;
pub use cores::{Core, Sequencer};
pub use dispatch::Dispatch;
pub use kernels::{EXTENDED_OPCODE, Kernel, KernelKey, KernelLibrary, NamedKernel};
pub use mailbox::Globstruct;
pub use name::{ImageName, Role};
pub use profiler::{Cam, CamRecord, OpaqueRecord, ProfilerTable};
pub use reset::Reset;
pub use route::{NoDispatch, Origin, PoolDispatch, Route, RouteFault};
pub use strings::Strings;

/// Where a core's data image is loaded.
pub const DRAM_ADDRESS: u32 = 0x8_0000;
