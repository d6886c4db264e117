//! Runs libFuzzer on the subject that `NPUSCOPE_FUZZ` names. The `run` script beside this crate builds and starts it.
#![no_main]

use std::{env, sync::LazyLock};

use npuscope_hardening::{Harness, Subject};

static HARNESS: LazyLock<Harness> =
    LazyLock::new(|| Subject::named(&env::var("NPUSCOPE_FUZZ").expect("NPUSCOPE_FUZZ names a subject")).harness());

libfuzzer_sys::fuzz_target!(|input: &[u8]| drop(HARNESS.exercise(input)));
