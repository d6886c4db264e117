use std::path::PathBuf;

use clap::CommandFactory;
use npuscope_core::{Error, Result, output};

use super::Reply;
use crate::Arguments;

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = "Examples:
  npuscope completions bash > ~/.local/share/bash-completion/completions/npuscope
  npuscope completions fish > ~/.config/fish/completions/npuscope.fish")]
pub struct Completions {
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(&self) -> Reply {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Arguments::command(), "npuscope", &mut script);
        Reply::Text(String::from_utf8_lossy(&script).into())
    }
}

/// Print the man page, or write one for each command
#[derive(clap::Args)]
#[command(after_help = "Examples:
  npuscope man | man -l -
  npuscope man -o ~/.local/share/man/man1")]
pub struct Man {
    /// The folder to write npuscope.1, npuscope-scan.1 and the others to
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
}

impl Man {
    pub fn run(&self) -> Result<Reply> {
        let mut command = Arguments::command().disable_help_subcommand(true);
        command.build();
        let Some(folder) = &self.output else {
            let mut page = Vec::new();
            clap_mangen::Man::new(command).render(&mut page).expect("writing to memory succeeds");
            return Ok(Reply::Text(String::from_utf8_lossy(&page).into()));
        };
        let mut pending = vec![command];
        while let Some(command) = pending.pop() {
            pending.extend(command.get_subcommands().cloned());
            let page = clap_mangen::Man::new(command);
            let path = folder.join(page.get_filename());
            output::write_with(&path, |out| page.render(out)).map_err(|error| Error::output(&path, error))?;
        }
        Ok(Reply::Text(String::new()))
    }
}
