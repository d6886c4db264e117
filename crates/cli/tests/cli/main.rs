//! End-to-end tests of the `npuscope` command. They share one binary, because linking is the slow part.
//!
//! Ignored tests read real files. Those named `real_*` run in CI; those named `manual_*` need files that it lacks.

mod chip;
mod chip_corpus;
mod config;
mod containers;
mod damage;
mod docs;
mod extract;
mod firmware;
mod html;
mod model_examples;
mod nbg;
mod neff;
mod neff_corpus;
mod neff_example;
mod neff_run;
#[cfg(feature = "onnx")]
mod onnx;
mod op_types;
mod pool;
mod q7;
mod q7_libraries;
mod q7_toolchain;
mod reports;
mod scan;
mod sdk;
mod support;
mod usage;
mod xtensa;
