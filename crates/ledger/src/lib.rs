//! The result of every npuscope command: artifacts, facts with their evidence, checks and findings.
//!
//! A [`Ledger`] is the one result type, so one schema, one renderer and one `verify` serve every command.

mod artifact;
mod fact;
mod keyed;
mod ledger;
mod load;
mod members;
mod scalar;
pub mod text;
mod verdict;

pub use artifact::{Artifact, ArtifactId, PATH_SEPARATOR, Subject};
pub use fact::{Confidence, EvidenceClass, Fact, FactId, Representation, Source, ValidationState};
pub use keyed::{Difference, compare_keyed};
pub use ledger::{FORMAT, Ledger, Outcome, Producer, Request};
pub use load::LoadError;
pub use members::Members;
pub use scalar::{Digest, Hasher, Hex};
pub use verdict::{Check, Finding, Severity, Status};
