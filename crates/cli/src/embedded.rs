//! The command line for a host program, such as the Python package: the same options and views, but nothing printed.

use std::ffi::OsString;

use clap::Parser;
use npuscope_core::{Error, Ledger, Result, RunOptions, Settings};

use crate::{
    Arguments,
    commands::{Command, Reply},
    page::Page,
    terminal, views,
};

/// Runs a command line, without the program's name. Returns the ledger and the text that the command would print.
pub fn answer(arguments: Vec<OsString>) -> Result<(Ledger, String)> {
    let arguments = parse(arguments)?;
    match arguments.reply(&arguments.limits.settings())? {
        Reply::Ledger { ledger, view } => {
            let text = plain_text(&view(&ledger));
            Ok((*ledger, text))
        }
        Reply::Text(_) => Err(Error::usage("this command gives no ledger")),
    }
}

/// Reads the options of `run`, for a host that loads the model itself.
pub fn run_options(options: Vec<OsString>) -> Result<(RunOptions, Settings)> {
    let arguments = parse(["run".into(), "model".into()].into_iter().chain(options))?;
    let Command::Run(run) = &arguments.command else { unreachable!("the command was given as `run`") };
    if arguments.html.is_some() {
        return Err(Error::usage("a loaded model has no HTML report"));
    }
    Ok((run.options(), arguments.limits.settings()))
}

/// The text that `run` would print.
pub fn run_text(ledger: &Ledger, options: &RunOptions) -> String {
    plain_text(&views::run::page(ledger, options))
}

fn parse(arguments: impl IntoIterator<Item = OsString>) -> Result<Arguments> {
    Arguments::try_parse_from(["npuscope".into()].into_iter().chain(arguments)).map_err(|usage| {
        // The cause comes first. The synopsis and the pointer to `--help` below it are for a shell.
        let message = usage.to_string();
        Error::usage(message.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default())
    })
}

fn plain_text(page: &Page) -> String {
    let mut text = Vec::new();
    terminal::render(&page.blocks, false, &mut text).expect("writing to memory succeeds");
    String::from_utf8_lossy(&text).into()
}
