//! `samples` lists the subjects. `samples SUBJECT FOLDER [FILE]...` writes a subject's samples, and any real files, as
//! the fuzzer's first inputs.

use std::{env, fs, io, path::Path};

use npuscope_hardening::{SUBJECTS, Subject};

fn main() -> io::Result<()> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let [name, folder, files @ ..] = &arguments[..] else {
        SUBJECTS.iter().for_each(|subject| println!("{}", subject.name));
        return Ok(());
    };
    let subject = Subject::named(name);
    let mut inputs = (subject.samples)();
    for file in files {
        inputs.push(subject.packing.input_for(&fs::read(file)?));
    }
    fs::create_dir_all(folder)?;
    inputs
        .iter()
        .enumerate()
        .try_for_each(|(index, input)| fs::write(Path::new(folder).join(format!("sample-{index}")), input))
}
