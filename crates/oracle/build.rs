//! Compiles `src/probe.c` into a program that the crate embeds, so that users need no C compiler.

use std::{env, fs, path::PathBuf};

fn main() {
    println!("cargo::rerun-if-changed=src/probe.c");
    let program = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join("probe");
    // The vendor's simulator exists for x86-64 Linux with glibc only. Elsewhere the program is left empty.
    if env::var("TARGET").is_ok_and(|target| target == "x86_64-unknown-linux-gnu") {
        let mut compiler = cc::Build::new().opt_level(1).debug(false).get_compiler().to_command();
        let status = compiler.args(["src/probe.c", "-s", "-ldl", "-o"]).arg(&program).status();
        assert!(status.is_ok_and(|status| status.success()), "src/probe.c could not be compiled");
    } else {
        fs::write(program, b"").expect("OUT_DIR is writable");
    }
}
