//! Feeds damaged input to the commands that read it. The mutation test and the fuzzer share this list of subjects.

mod parts;
mod samples;
mod subjects;

use std::{fs, path::Path};

use npuscope::embedded;
use npuscope_core::{Ledger, Model, Settings};
pub use parts::Packing;
pub use subjects::SUBJECTS;
use tempfile::TempDir;

/// A model with larger inputs is not run: it is within its rights, and merely slow.
const MOST_INPUT_ELEMENTS: usize = 1 << 18;

/// One kind of input.
pub struct Subject {
    /// Its name on the fuzzer's command line.
    pub name: &'static str,
    /// Sound inputs to start from.
    pub samples: fn() -> Vec<Vec<u8>>,
    /// How an input becomes a file.
    pub packing: Packing,
    /// The name of that file.
    file: &'static str,
    /// What reads it. `FILE` is the input, `SAMPLE` the first sample, `OUT` a file to write, and `@NAME` an example.
    commands: &'static [&'static str],
}

impl Subject {
    /// The subject called `name`.
    pub fn named(name: &str) -> &'static Self {
        SUBJECTS.iter().find(|subject| subject.name == name).unwrap_or_else(|| panic!("no subject is called {name}"))
    }

    /// Sets up a folder to run its commands in.
    pub fn harness(&'static self) -> Harness {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("sample")).unwrap();
        fs::write(folder.path().join("sample").join(self.file), self.packing.pack(&(self.samples)()[0])).unwrap();
        Harness { subject: self, folder }
    }
}

/// Runs the commands of one subject.
pub struct Harness {
    subject: &'static Subject,
    folder: TempDir,
}

impl Harness {
    /// Runs each command on `input`, and returns for each whether it refused it.
    ///
    /// It panics if a command does, gives a ledger that does not load again, or lets a control character through.
    pub fn exercise(&self, input: &[u8]) -> Vec<Result<(), String>> {
        let file = self.folder.path().join(self.subject.file);
        fs::write(&file, self.subject.packing.pack(input)).unwrap();
        self.subject.commands.iter().map(|command| self.run(command, &file)).collect()
    }

    fn run(&self, command: &str, file: &Path) -> Result<(), String> {
        if command.starts_with("run FILE") && is_large_model(file) {
            return Err(format!("{command}: the model is too large"));
        }
        let arguments = command.split(' ').map(|word| match word {
            "FILE" => file.into(),
            "SAMPLE" => self.folder.path().join("sample").join(self.subject.file).into(),
            "OUT" => self.folder.path().join("out").into(),
            _ => word.strip_prefix('@').map_or_else(|| word.into(), |name| samples::example_path(name).into()),
        });
        let (ledger, text) = embedded::answer(arguments.collect()).map_err(|error| format!("{command}: {error}"))?;
        assert!(
            !text.contains(|c: char| c.is_control() && c != '\n'),
            "{command} prints a control character: {text:?}"
        );
        if let Err(error) = Ledger::load(&serde_json::to_vec(&ledger).unwrap()) {
            panic!("{command} gives a ledger that does not load: {error}");
        }
        Ok(())
    }
}

fn is_large_model(file: &Path) -> bool {
    let inputs = Model::load(file, &Settings::default()).and_then(|model| model.inputs()).unwrap_or_default();
    inputs
        .iter()
        .any(|input| input.shape.iter().fold(1usize, |all, size| all.saturating_mul(*size)) > MOST_INPUT_ELEMENTS)
}
