//! Element types, tensor files, seeded inputs and the comparison of outputs.

mod bind;
mod buffer;
mod compare;
pub mod convert;
mod dtype;
mod file;
mod fp8;
pub mod npy;
mod npz;
mod range;
mod safetensors;
mod seed;
mod tensor;
mod vectors;
mod write;

pub use bind::{Expected, bind, conform};
pub use buffer::Buffer;
pub use compare::{Comparison, compare};
pub use dtype::Dtype;
pub use file::TensorFile;
pub use range::ValueRange;
pub use seed::seeded;
pub use tensor::{Tensor, TensorSpec, Tensors};
pub use vectors::Vectors;
pub use write::{FileFormat, write};

/// Why tensors cannot be read, written or given to a model.
#[derive(Debug, thiserror::Error)]
pub enum TensorError {
    /// A file cannot be read, or is not what it should be.
    #[error("{file}: {problem}")]
    File {
        /// The file's name.
        file: String,
        /// What is wrong with it.
        problem: String,
    },
    /// The tensors that were given are not those of the model. The text lists each difference.
    #[error("{0}")]
    Mismatch(String),
    /// There is not enough memory.
    #[error("cannot allocate {0} bytes for a tensor")]
    OutOfMemory(u128),
}

#[cfg(test)]
mod tests;
