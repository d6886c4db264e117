//! The memory model of the Q7 (GPSIMD) cores, and the checks that rest on it.
//!
//! [`Map`] is the address space as data. [`locate`] explains an address, [`model`] executes windows, heaps and the
//! stack, and [`custom_op`], [`kernel`] and [`script_set`] check files against the map.

pub mod custom_op;
mod data;
pub mod header;
mod image;
pub mod kernel;
pub mod locate;
mod map;
pub mod model;
mod number;
pub mod picture;
pub mod prelink;
pub mod profile;
pub mod replay;
pub mod script;
pub mod script_set;
mod siblings;
mod slot;

pub use data::MAP_TOML;
pub use image::{Image, PACKED_SYMBOL};
pub use map::{CORES, Evidence, Kind, Map, Program, Region, Register, SocPlace, Unit};
use npuscope_ledger::{Check, Status};
pub use number::{binary_size, parse_number};
pub use slot::Slot;

/// A check that passes with the summary `fine`, or fails with the first few of `problems`.
fn verdict(name: &str, problems: Vec<String>, fine: String) -> Check {
    const NAMED: usize = 3;
    match problems.len() {
        0 => Check::new(name, Status::Pass, fine),
        1..=NAMED => Check::new(name, Status::Fail, problems.join("; ")),
        all => Check::new(name, Status::Fail, format!("{}; and {} more", problems[..NAMED].join("; "), all - NAMED)),
    }
}

/// The settings of every property test: the same cases on each run, and no files left behind.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(0x97);
    proptest::test_runner::Config { rng_seed, cases: 64, failure_persistence: None, ..Default::default() }
}
