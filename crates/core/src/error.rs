//! Why a command gives no ledger at all. Anything less than that is a finding in the ledger.

use std::{fmt::Display, io, path::Path};

/// The result of a command.
pub type Result<T> = std::result::Result<T, Error>;

/// Wrong usage, or input that cannot be read at all.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request makes no sense. The message says what to ask instead.
    #[error("{0}")]
    Usage(String),
    /// A path names nothing that can be read.
    #[error(transparent)]
    Path(#[from] npuscope_unpack::LocateError),
    /// Tensors cannot be read, or do not fit the model.
    #[error(transparent)]
    Tensors(#[from] npuscope_tensor::TensorError),
    /// A file is not what the command needs.
    #[error("{path}: {message}")]
    Input {
        /// The file.
        path: String,
        /// The place in it, the cause, and what to do.
        message: String,
    },
    /// Vendor code cannot be run in isolation here, so it was not run.
    #[error(transparent)]
    Sandbox(#[from] npuscope_sandbox::Error),
    /// An output could not be written. Nothing of it was left behind.
    #[error("cannot write {path}: {source}")]
    Output {
        /// Where it was to go.
        path: String,
        /// Why not.
        source: io::Error,
    },
}

impl Error {
    /// An [`Error::Usage`].
    pub fn usage(message: impl Display) -> Self {
        Self::Usage(message.to_string())
    }

    /// An [`Error::Input`].
    pub fn input(path: impl Display, message: impl Display) -> Self {
        Self::Input { path: path.to_string(), message: message.to_string() }
    }

    /// An [`Error::Output`].
    pub fn output(path: &Path, source: io::Error) -> Self {
        Self::Output { path: path.display().to_string(), source }
    }
}
