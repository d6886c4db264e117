//! The operands of each instruction, by byte offset in its slot. Bytes that no field covers are zero.

mod control;
mod dma;
mod pool;
mod tensor;

pub use control::*;
pub use dma::*;
pub use pool::*;
pub use tensor::*;
