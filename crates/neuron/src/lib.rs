//! AWS Neuron: generations, NEFF files, the instruction set, firmware and the Q7 memory model.

mod engine;
pub mod firmware;
mod generation;
pub mod isa;
pub mod neff;
pub mod q7;

pub use engine::Engine;
pub use generation::{Chip, CoreMemory, GENERATIONS_TOML, Generation};
