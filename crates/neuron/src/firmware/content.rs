//! What one image holds, as far as it can be read without the others.

use npuscope_binary::xtensa::{Code, Score};

use super::{Cam, Globstruct, KernelLibrary, ProfilerTable, Reset, Role, Strings};

/// The meaning of an image.
#[derive(Clone, Debug)]
pub enum Content {
    /// Code that loads at address 0.
    Code {
        /// Its vectors, if it opens with any.
        reset: Option<Reset>,
        /// How it reads under the two length rules.
        score: Score,
    },
    /// Initialised data.
    Data {
        /// The block that it opens with.
        globstruct: Option<Globstruct>,
        /// Its text.
        strings: Strings,
    },
    /// The opcodes that the profiler matches.
    Cam(Cam),
    /// What the profiler does on a match.
    Table(ProfilerTable),
    /// A kernel library.
    Library(Box<KernelLibrary>),
}

impl Content {
    /// Reads an image; `None` if it is empty, a manifest, or not the kernel library that its role calls for.
    pub fn read(role: Role, bytes: &[u8]) -> Option<Self> {
        let reset = Reset::of(bytes);
        Some(match role {
            _ if bytes.is_empty() => return None,
            Role::Manifest(_) => return None,
            Role::Library(_) => Self::Library(Box::new(KernelLibrary::parse(bytes)?)),
            Role::Cam => Self::Cam(Cam::parse(bytes)),
            Role::Table => Self::Table(ProfilerTable::parse(bytes)),
            // Some cores have no instruction RAM, and start from another memory.
            _ if role == Role::Iram || (role != Role::Dram && reset.is_some()) => {
                Self::Code { reset, score: Code::flat(bytes, 0).score() }
            }
            _ => Self::Data { globstruct: Globstruct::parse(bytes), strings: Strings::of(bytes) },
        })
    }

    /// Its text, if it has any.
    pub fn strings(&self) -> Option<&Strings> {
        match self {
            Self::Data { strings, .. } => Some(strings),
            Self::Library(library) => Some(&library.strings),
            _ => None,
        }
    }
}
