//! The emulator's config parser.

use std::fs;

use serde::{Deserialize, Serialize};

use crate::{Bench, EMULATOR, Error, FOLDER, PREFIX, PROXY, ask};

/// What the emulator is asked to select a chip by.
#[derive(Clone, Copy, Debug)]
pub enum Question<'a> {
    /// A config file with these bytes.
    File(&'a [u8]),
    /// A config file that does not exist.
    MissingFile,
    /// A name, as in `VSIMULATOR_CONFIG`.
    Name(&'a str),
}

/// What the parser printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Message {
    /// Nothing, whether it took the file or ignored it.
    None,
    /// That no row of its chip table matches what it selected.
    LookupError,
    /// That the file or the name does not exist.
    Warning,
}

/// What the parser made of one file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reply {
    /// Model, revision, product, eco and customer. They start as zero.
    pub selected: [u32; 5],
    /// What it printed.
    pub message: Message,
}

/// The parser of one emulator library.
pub struct Parser(Bench);

impl Parser {
    /// Puts copies of the two libraries where the sandbox finds them, and nothing else of the SDK.
    pub fn new(emulator: &[u8], proxy: &[u8]) -> Result<Self, Error> {
        let bench = Bench::new()?;
        fs::write(bench.path(EMULATOR), emulator)?;
        fs::write(bench.path(PROXY), proxy)?;
        Ok(Self(bench))
    }

    /// Puts `question` to a fresh process.
    pub fn ask(&mut self, question: Question) -> Result<Reply, Error> {
        let (verb, argument) = match question {
            Question::File(bytes) => {
                fs::write(self.0.path("case.config"), bytes)?;
                ("file", format!("{FOLDER}/case.config"))
            }
            Question::MissingFile => ("file", format!("{FOLDER}/missing.config")),
            Question::Name(name) => ("name", name.to_owned()),
        };
        let mut job = self.0.job(&[verb, &argument], 30, 1 << 30);
        job.environment.push(("LD_LIBRARY_PATH".into(), FOLDER.into()));
        ask(&job, reply)
    }
}

fn reply(log: &str) -> Option<Reply> {
    let words = log.lines().rev().find_map(|line| line.strip_prefix(PREFIX)?.strip_prefix("selected "))?;
    let words: Vec<_> = words.split(' ').map(|word| u32::from_str_radix(word, 16).ok()).collect::<Option<_>>()?;
    let message = if log.contains("QueryFeatureDB") {
        Message::LookupError
    } else if log.contains("Warning") {
        Message::Warning
    } else {
        Message::None
    };
    Some(Reply { selected: words.try_into().ok()?, message })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_selection_is_read_past_the_vendors_own_lines() {
        let log = "ERROR: QueryFeatureDB(chip=0x00009000) failed\n\nprobe: selected 9000 0 0 0 ffffffff\n";
        assert_eq!(reply(log), Some(Reply { selected: [0x9000, 0, 0, 0, u32::MAX], message: Message::LookupError }));
        assert_eq!(reply("probe: selected 9000 0\n"), None);
    }
}
