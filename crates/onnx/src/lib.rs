//! ONNX models: what they hold, where each node would run on a VeriSilicon NPU, and running them on the CPU.
//!
//! [`Model::parse`] validates a file. [`place`] infers its shapes, folds its constants and judges each node the way
//! ONNX Runtime's VSINPU provider and the vendor's driver would. [`Runner`] executes it. The operators, for shapes
//! and for values, are tract's.

mod diff;
mod fused;
mod guard;
mod infer;
mod model;
mod place;
mod quirks;
mod run;
mod shapes;

pub use diff::{Change, diff};
pub use model::{Dim, ElementType, Model, Port, Summary, TensorType, is_model};
pub use place::{Advice, Cause, ENGINE_DATA, NodeVerdict, PROVIDER_DATA, Partition, Placed, Placement, Target, place};
pub use run::{ExternalFiles, Runner};
pub use shapes::{ShapeOption, fix_shapes};

/// Why a model cannot be read or run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OnnxError {
    /// The bytes are not a whole protobuf message.
    #[error("damaged at offset {offset:#x}: {problem}")]
    Damaged {
        /// Where the damaged field starts.
        offset: usize,
        /// What is wrong with it.
        problem: String,
    },
    /// The model is larger than npuscope reads.
    #[error("{0}")]
    Limit(String),
    /// The model breaks a rule of the ONNX specification.
    #[error("{0}")]
    Invalid(String),
    /// An option or an input does not fit the model.
    #[error("{0}")]
    Usage(String),
    /// The model may be right, but tract cannot run it.
    #[error("{0}")]
    Unsupported(String),
}

type Result<T> = std::result::Result<T, OnnxError>;
