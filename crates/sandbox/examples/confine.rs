//! Runs a command in the sandbox, with the current folder as its output folder. `bench/sandbox.py` times this.

use std::{env, error::Error, io::Write, process::ExitCode};

use npuscope_sandbox::{End, Job, Mount};

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let output = Some(Mount { host: env::current_dir()?, inside: "/output".into() });
    let report = Job { command: env::args_os().skip(1).collect(), output, ..Job::default() }.run()?;
    std::io::stdout().write_all(&report.log)?;
    Ok(if report.end == End::Exited(0) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
