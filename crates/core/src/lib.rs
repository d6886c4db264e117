//! npuscope as a library: one function for each command, each returning a [`Ledger`].
//!
//! ```no_run
//! let ledger = npuscope_core::scan(&["sdk.whl"], &npuscope_core::Settings::default())?;
//! for table in ledger.facts_named("vivante.chip_table") {
//!     println!("{}", table.value());
//! }
//! # Ok::<(), npuscope_core::Error>(())
//! ```

mod check;
pub mod chip;
pub mod diff;
pub mod disasm;
mod error;
mod extract;
pub mod formats;
mod package;
pub mod pool;
pub mod q7;
pub mod qualify;
pub mod run;
mod saved;
mod scan;
mod settings;
pub mod vendor;
mod verify;

pub use check::{CheckOptions, check};
pub use chip::{ChipOptions, chip, config};
pub use diff::{DiffOptions, diff};
pub use disasm::{DisasmOptions, disasm};
pub use error::{Error, Result};
pub use extract::{ExtractOptions, extract};
pub use npuscope_binary as binary;
pub use npuscope_ledger::{self as ledger, Ledger};
pub use npuscope_neuron as neuron;
#[cfg(feature = "onnx")]
pub use npuscope_onnx as onnx;
pub use npuscope_sandbox as sandbox;
pub use npuscope_tensor as tensor;
pub use npuscope_unpack::{Limits, output};
pub use npuscope_vivante as vivante;
pub use qualify::QualifyOptions;
pub use run::{Model, RunOptions, run};
pub use scan::{ShowOptions, scan, show};
pub use settings::{Progress, Settings};
pub use vendor::{CompileOptions, ProbeOptions, compile, probe};
pub use verify::{VerifyOptions, verify};
