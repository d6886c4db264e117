//! The `npuscope` command line: arguments, progress and rendering. The work is done by `npuscope-core`.

mod commands;
pub mod embedded;
mod html;
mod limits;
mod page;
mod progress;
mod terminal;
mod views;

use std::{
    ffi::OsString,
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use clap::Parser;
use commands::{Command, Reply};
use npuscope_core::{Error, Ledger, Settings, ledger::Outcome, output};

const EXIT_STATUSES: &str = "\
Any PATH may reach inside containers: sdk.whl::sdk.tar.gz::lib/libGAL.so. `-` is standard input.

Exit status:
  0  done; every check passed; no difference
  1  a check failed, a difference was found, or the program under test is at fault
  2  wrong usage, or input that cannot be read at all
  3  incomplete: something was not read, not modelled or could not be checked";

/// Inspects, checks and runs software for closed NPUs (VeriSilicon VIP, AWS Neuron) without the hardware.
#[derive(Parser)]
#[command(name = "npuscope", version, after_help = EXIT_STATUSES, max_term_width = 120)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print the ledger as JSON, and nothing else
    #[arg(long, global = true, help_heading = "Output")]
    json: bool,
    /// Also write the result as one HTML page that works offline
    #[arg(long, global = true, value_name = "FILE", help_heading = "Output")]
    html: Option<PathBuf>,
    #[command(flatten)]
    limits: limits::LimitArguments,
}

impl Arguments {
    /// Runs the command, and writes its HTML report if one was asked for.
    fn reply(&self, settings: &Settings) -> Result<Reply, Error> {
        let reply = self.command.run(settings)?;
        match &self.html {
            Some(path) => write_html(reply, path, settings),
            None => Ok(reply),
        }
    }
}

/// The exit status of the command that gave `ledger`.
pub fn exit_status(ledger: &Ledger) -> u8 {
    match ledger.outcome() {
        Outcome::Passed => 0,
        Outcome::Failed => 1,
        Outcome::Incomplete => 3,
    }
}

/// Runs one command line, program name first, and returns its exit status.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let arguments = match Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments,
        Err(usage) => {
            let _closed_pipe = usage.print();
            return usage.exit_code() as u8;
        }
    };
    let text_only = !arguments.json && arguments.html.is_none();
    let settings = Settings { text_only, ..arguments.limits.settings() };
    let reply = progress::shown_during(&settings.progress, || arguments.reply(&settings));
    reply.and_then(|reply| deliver(reply, &arguments)).unwrap_or_else(|error| {
        terminal::report(&error);
        2
    })
}

fn write_html(reply: Reply, path: &Path, settings: &Settings) -> Result<Reply, Error> {
    let Reply::Ledger { ledger, view } = reply else { return Err(Error::usage("this command has no HTML report")) };
    let page = view(&ledger);
    output::write(path, html::report(&ledger, &page, settings).as_bytes())
        .map_err(|error| Error::output(path, error))?;
    Ok(Reply::new(*ledger, |_| page))
}

fn deliver(reply: Reply, arguments: &Arguments) -> Result<u8, Error> {
    let status = match &reply {
        Reply::Text(_) => 0,
        Reply::Ledger { ledger, .. } => exit_status(ledger),
    };
    match print(reply, arguments.json) {
        // A reader such as `head` has seen enough, which is no failure.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::output("standard output".as_ref(), error))
        }
        _ => Ok(status),
    }
}

fn print(reply: Reply, json: bool) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match reply {
        Reply::Text(text) => out.write_all(text.as_bytes())?,
        Reply::Ledger { ledger, .. } if json => {
            serde_json::to_writer_pretty(&mut out, &ledger)?;
            writeln!(out)?;
        }
        Reply::Ledger { ledger, view } => {
            let page = view(&ledger);
            terminal::render(&page.aside, true, &mut anstream::stderr())?;
            terminal::render(&page.blocks, terminal::wants_colour(), &mut out)?;
        }
    }
    out.flush()
}
