//! Element types, tensor files, seeded inputs and the comparison of outputs.

mod dtype;
pub mod npy;

pub use dtype::Dtype;

/// The name, type and shape that a model expects of a tensor.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TensorSpec {
    /// Its name in the model.
    pub name: String,
    /// The type of its elements.
    pub dtype: Dtype,
    /// Outermost axis first.
    pub shape: Vec<usize>,
}
