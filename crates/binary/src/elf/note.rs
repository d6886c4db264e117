//! Notes: small records that a toolchain or a vendor attaches under its own name.

use std::ops::Range;

use object::Endian;

use super::{Elf, abi, string_at};

/// The three words that open a note: the sizes of its owner and payload, and its type.
const HEADER_SIZE: usize = 12;

/// One note.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note<'a> {
    /// Who defines its meaning, such as `GNU`.
    pub owner: &'a str,
    /// The owner's number for this kind of note.
    pub kind: u32,
    /// Its content.
    pub payload: &'a [u8],
    /// Where the whole note lies in the file.
    pub range: Range<usize>,
}

impl<'a> Elf<'a> {
    /// The notes of all note sections and note segments, in file order, each once.
    pub fn notes(&self) -> Vec<Note<'a>> {
        let sections = self.sections.iter().filter(|section| section.kind == abi::SHT_NOTE);
        let segments = self.segments.iter().filter(|segment| segment.kind == abi::PT_NOTE);
        let mut areas: Vec<_> = (sections.map(|section| (section.offset, section.data, section.alignment)))
            .chain(segments.filter_map(|area| Some((area.offset, self.segment_data(area)?, area.alignment))))
            .filter(|(_, data, _)| !data.is_empty())
            .collect();
        areas.sort_by_key(|area| area.0);

        let mut notes: Vec<Note> = Vec::new();
        for (offset, data, alignment) in areas {
            let (start, alignment) = (offset as usize, if alignment == 8 { 8 } else { 4 });
            let mut at = notes.last().map_or(start, |last| last.range.end.max(start));
            while let Some(note) = self.note_at(at, start + data.len(), alignment) {
                at = note.range.end;
                notes.push(note);
            }
        }
        notes
    }

    fn note_at(&self, start: usize, end: usize, alignment: usize) -> Option<Note<'a>> {
        let bytes = self.bytes.get(start..end)?;
        let word = |index: usize| Some(self.endian.read_u32(*bytes.get(4 * index..)?.first_chunk()?));
        let (owner_size, payload_size, kind) = (word(0)? as usize, word(1)? as usize, word(2)?);
        let owner = bytes.get(HEADER_SIZE..)?.get(..owner_size)?;
        let payload_at = (HEADER_SIZE + owner_size).next_multiple_of(alignment);
        let payload = bytes.get(payload_at..)?.get(..payload_size)?;
        let length = (payload_at + payload_size).next_multiple_of(alignment).min(bytes.len());
        Some(Note { owner: string_at(owner, 0), kind, payload, range: start..start + length })
    }
}
