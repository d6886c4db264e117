//! The commands. Each module holds one command's arguments, and joins a function of the core to a view.

mod check;
mod chip;
mod compile;
mod config;
mod diff;
mod disasm;
mod extract;
mod gates;
mod manual;
mod probe;
mod q7;
mod run;
mod scan;
mod show;
mod verify;

use npuscope_core::{Ledger, Result, Settings};

use crate::page::Page;

#[derive(clap::Subcommand)]
pub enum Command {
    Scan(scan::Arguments),
    Show(show::Arguments),
    Extract(extract::Arguments),
    Diff(diff::Arguments),
    Verify(verify::Arguments),
    Chip(chip::Arguments),
    Config(config::Arguments),
    Check(check::Arguments),
    Disasm(disasm::Arguments),
    Run(run::Arguments),
    Q7(q7::Arguments),
    Probe(probe::Arguments),
    Compile(compile::Arguments),
    /// Print the JSON Schema of the ledger that --json prints
    #[command(after_help = "Example:\n  npuscope schema > ledger.schema.json")]
    Schema,
    Completions(manual::Completions),
    Man(manual::Man),
}

impl Command {
    pub fn run(&self, settings: &Settings) -> Result<Reply> {
        match self {
            Self::Scan(arguments) => arguments.run(settings),
            Self::Show(arguments) => arguments.run(settings),
            Self::Extract(arguments) => arguments.run(settings),
            Self::Diff(arguments) => arguments.run(settings),
            Self::Chip(arguments) => arguments.run(settings),
            Self::Config(arguments) => arguments.run(settings),
            Self::Verify(arguments) => arguments.run(settings),
            Self::Check(arguments) => arguments.run(settings),
            Self::Disasm(arguments) => arguments.run(settings),
            Self::Q7(arguments) => arguments.run(settings),
            Self::Completions(arguments) => Ok(arguments.run()),
            Self::Man(arguments) => arguments.run(),
            Self::Run(arguments) => arguments.run(settings),
            Self::Probe(arguments) => arguments.run(settings),
            Self::Compile(arguments) => arguments.run(settings),
            Self::Schema => Ok(Reply::Text(format!("{:#}\n", Ledger::schema()))),
        }
    }
}

/// What a command gives back.
pub enum Reply {
    /// A result, and the view that shows it to a person.
    Ledger { ledger: Box<Ledger>, view: Box<dyn FnOnce(&Ledger) -> Page> },
    /// npuscope's own text, the same with and without `--json`.
    Text(String),
}

impl Reply {
    pub fn new(ledger: Ledger, view: impl FnOnce(&Ledger) -> Page + 'static) -> Self {
        Self::Ledger { ledger: Box::new(ledger), view: Box::new(view) }
    }
}
