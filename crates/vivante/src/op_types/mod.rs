//! Operator type tables: which combinations of tensor types ovxlib accepts for each operator.
//!
//! ovxlib is the operator library beneath TIM-VX, Acuity and ONNX Runtime's VSINPU provider. Its tables are read from
//! its C source ([`SourceFile`]), from a compiled library ([`LibraryTables`]) or from built-in data
//! ([`TypeTables::latest`]), and all three end in one [`TypeTables`] value.

mod builtin;
mod c_tokens;
mod cell;
mod diff;
mod library;
mod log;
mod source;
mod table;
mod tables;

pub use builtin::{DATA, Release, render_releases};
pub use cell::{Cell, Element, Quantization};
pub use diff::diff;
pub use library::{LibraryTables, Naming, Place};
pub use log::{Rejection, rejections};
pub use source::{SourceError, SourceFile};
pub use table::{Matching, Refusal, TypeTable};
pub use tables::{Operator, TypeTables, Verdict};
