//! Inputs that hold several files. Damage to a packed file would stop at its checksum, so the files are damaged loose.

use memchr::memmem;
use npuscope_core::neuron::{
    Engine, Generation,
    neff::{Archive, Header, Keep, NeffWriter},
};
use npuscope_fixtures::archive;

/// It opens each part, before a line with the part's name.
const MARK: &[u8] = b"\n==> ";
const SLOT: usize = 64;
const LONGEST_TAR_NAME: usize = 100;

/// How an input becomes a file.
#[derive(Clone, Copy)]
pub enum Packing {
    /// It is the file.
    Plain,
    /// Its parts are the members of a tar.
    Tar,
    /// Its parts are the members of a NEFF.
    Neff,
}

impl Packing {
    pub(crate) fn pack(self, input: &[u8]) -> Vec<u8> {
        match self {
            Self::Plain => input.to_vec(),
            Self::Tar => archive::tar(&split(input)),
            Self::Neff => {
                let mut writer = NeffWriter::new("damaged", Generation::Sunda);
                for (name, content) in split(input) {
                    // A stream with a ragged end is refused before any of it is decoded.
                    let is_stream = Engine::ALL.iter().any(|engine| name.ends_with(&format!("{engine}.bin")));
                    writer.member(name, &content[..content.len() - if is_stream { content.len() % SLOT } else { 0 }]);
                }
                writer.finish()
            }
        }
    }

    /// The input that stands for a real `file`.
    pub fn input_for(self, file: &[u8]) -> Vec<u8> {
        let Self::Neff = self else { return file.to_vec() };
        let archive = Archive::read(&Header::parse(file).unwrap(), file, Keep::All, Archive::DEFAULT_LIMIT).unwrap();
        join(archive.members().iter().map(|member| (&member.name, &member.data)))
    }
}

pub(crate) fn join(parts: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<[u8]>)>) -> Vec<u8> {
    let framed = |(name, content): (_, _)| {
        [MARK, AsRef::<str>::as_ref(&name).as_bytes(), b"\n", AsRef::<[u8]>::as_ref(&content)].concat()
    };
    parts.into_iter().flat_map(framed).collect()
}

fn split(input: &[u8]) -> Vec<(&str, &[u8])> {
    let starts: Vec<_> = memmem::find_iter(input, MARK).chain([input.len()]).collect();
    let parts = starts.windows(2).filter_map(|ends| {
        let part = &input[ends[0] + MARK.len()..ends[1]];
        let line_end = memchr::memchr(b'\n', part)?;
        Some((str::from_utf8(&part[..line_end]).ok()?, &part[line_end + 1..]))
    });
    // The tar writers take only plain relative names.
    let is_plain = |step: &str| !step.contains('\0') && !["", ".", ".."].contains(&step);
    parts.filter(|(name, _)| name.len() < LONGEST_TAR_NAME && name.split('/').all(is_plain)).collect()
}
