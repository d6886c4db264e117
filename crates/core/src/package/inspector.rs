//! Offers each file that the unpacker finds to the formats.

use std::collections::HashSet;

use npuscope_unpack::{Bytes, Child, Inspection, Inspector, Unpacker};

use super::Reading;
use crate::{
    Settings,
    formats::{Candidate, FORMATS, Format, Recognition, STATIC_LIBRARY_FORMATS, elf},
};

pub(crate) struct Recognisers<'a> {
    pub settings: &'a Settings,
    pub reading: Reading<'a>,
}

/// What all formats together said about one file.
#[derive(Default)]
pub(crate) struct Notes {
    pub recognition: Recognition,
    pub formats: Vec<&'static str>,
    pub kept: Option<Bytes>,
}

impl<'a> Recognisers<'a> {
    /// For finding and extracting members, which keeps none.
    pub fn new(settings: &'a Settings) -> Self {
        Self { settings, reading: Reading::LISTING }
    }

    pub fn unpacker(&self) -> Unpacker<'_, Self> {
        Unpacker::new(self, self.settings.limits)
    }

    fn offer(&self, offered_to: &[&dyn Format], name: &str, bytes: &Bytes) -> Inspection<Option<Box<Notes>>> {
        let (mut all, mut formats, mut is_npu_content) = (Recognition::default(), Vec::new(), false);
        let file = Candidate { name, bytes, limits: &self.settings.limits };
        for format in offered_to {
            let Some(found) = format.recognise(&file) else { continue };
            formats.push(format.name());
            is_npu_content |= format.is_npu_content();
            all.kind = all.kind.or(found.kind);
            all.facts.extend(found.facts);
            all.findings.extend(found.findings);
            all.gaps.extend(found.gaps);
            let taken: HashSet<_> = all.children.iter().map(|child| child.bytes.as_ptr()).collect();
            all.children.extend(found.children.into_iter().filter(|child| !taken.contains(&child.bytes.as_ptr())));
        }
        let kept = (self.reading.keep)(&file, is_npu_content).then(|| bytes.clone());
        let (kind, children) = (all.kind, std::mem::take(&mut all.children));
        let notes =
            (kept.is_some() || !formats.is_empty()).then(|| Box::new(Notes { recognition: all, formats, kept }));
        Inspection { kind, children, notes }
    }
}

impl Inspector for Recognisers<'_> {
    /// Boxed, because most files have none and an image can hold millions.
    type Notes = Option<Box<Notes>>;

    fn inspect(&self, name: &str, bytes: &Bytes) -> Inspection<Self::Notes> {
        self.offer(FORMATS, name, bytes)
    }

    fn inspect_static_library(&self, name: &str, bytes: &Bytes) -> Inspection<Self::Notes> {
        self.offer(STATIC_LIBRARY_FORMATS, name, bytes)
    }

    fn needs_whole(&self, head: &[u8]) -> bool {
        FORMATS.iter().any(|format| format.needs_whole(head))
    }

    fn first_embedded(&self, piece: &[u8]) -> Option<usize> {
        elf::first_header(piece)
    }

    fn embedded(&self, tail: &Bytes, offset: u64) -> Vec<Child> {
        elf::embedded(tail, offset)
    }

    fn wants_expanded_digests(&self) -> bool {
        self.reading.expanded_digests
    }

    fn advanced(&self, bytes: u64) {
        self.settings.progress.add_bytes(bytes);
    }
}
