//! cpio archives in the `newc`, `crc`, `odc` and old binary forms, alone or chained as in an initramfs.

use std::{
    collections::BTreeMap,
    io::{self, BufRead, Read},
};

use npuscope_ledger::text::name_from_bytes;

use crate::{
    Problem,
    entry::{Data, Entry, Sink, Stop},
    stream::{Watched, rejoin, skip_zeros},
};

const TRAILER: &[u8] = b"TRAILER!!!";
const LONGEST_NAME: u64 = 1 << 16;
const SHORTEST_HEADER: usize = 26;

const TYPE_MASK: u64 = 0o170000;
const REGULAR: u64 = 0o100000;
const DIRECTORY: u64 = 0o040000;
const SYMLINK: u64 = 0o120000;

/// Where one form keeps its fields, as offset and width.
struct Form {
    magic: &'static [u8],
    length: usize,
    alignment: u64,
    number: fn(&[u8]) -> Option<u64>,
    /// Inode, mode, link count, name size and file size.
    fields: [(usize, usize); 5],
}

const NEWC: Form = Form {
    magic: b"070701",
    length: 110,
    alignment: 4,
    number: |digits| text_number(digits, 16),
    fields: [(6, 8), (14, 8), (38, 8), (94, 8), (54, 8)],
};

const FORMS: [Form; 4] = [
    NEWC,
    Form { magic: b"070702", ..NEWC },
    Form {
        magic: b"070707",
        length: 76,
        alignment: 1,
        number: |digits| text_number(digits, 8),
        fields: [(12, 6), (18, 6), (36, 6), (59, 6), (65, 11)],
    },
    Form {
        magic: b"\xc7\x71",
        length: SHORTEST_HEADER,
        alignment: 2,
        // Little-endian halves, the high one first.
        number: |bytes| {
            Some(bytes.chunks(2).fold(0, |sum, half| sum << 16 | u64::from(half[1]) << 8 | u64::from(half[0])))
        },
        fields: [(4, 2), (6, 2), (12, 2), (20, 2), (22, 4)],
    },
];

fn text_number(digits: &[u8], radix: u32) -> Option<u64> {
    u64::from_str_radix(str::from_utf8(digits).ok()?, radix).ok()
}

struct Header {
    inode: u64,
    mode: u64,
    links: u64,
    name_size: u64,
    size: u64,
}

impl Form {
    fn of(head: &[u8]) -> Option<&'static Self> {
        FORMS.iter().find(|form| head.starts_with(form.magic))
    }

    fn header(&self, head: &[u8]) -> Option<Header> {
        let [inode, mode, links, name_size, size] =
            self.fields.map(|(at, width)| (self.number)(head.get(at..at + width)?));
        let header = Header { inode: inode?, mode: mode?, links: links?, name_size: name_size?, size: size? };
        (1..LONGEST_NAME).contains(&header.name_size).then_some(header)
    }
}

/// The name is tested too, because the binary form's signature is only two bytes.
pub(super) fn is_header(head: &[u8]) -> bool {
    Form::of(head).is_some_and(|form| {
        let name = form.header(head).and_then(|header| head.get(form.length..)?.get(..header.name_size as usize));
        name.is_some_and(|name| matches!(name, [text @ .., 0] if !text.is_empty() && !text[0].is_ascii_control()))
    })
}

pub(super) fn read(reader: &mut impl BufRead, sink: &mut dyn Sink) -> Result<(), Stop> {
    let mut head = Vec::new();
    loop {
        read_archive(&mut Watched::new(rejoin(head, &mut *reader), None), sink)?;
        if !skip_zeros(reader)? {
            return Ok(());
        }
        head = Watched::new(&mut *reader, None).head(SHORTEST_HEADER);
        if Form::of(&head).is_none() {
            let reader = &mut rejoin(head, reader);
            return sink.entry(b"after-trailer", Entry::file(Data::Stream { reader, size: None }, 0));
        }
    }
}

fn read_archive(stream: &mut Watched<impl Read>, sink: &mut dyn Sink) -> Result<(), Stop> {
    // In `newc`, only the last name of a file with several carries its content.
    let mut waiting_links = BTreeMap::<u64, Vec<Vec<u8>>>::new();
    loop {
        let (form, header, name) = read_header(stream)?;
        if name == TRAILER {
            let mut empty_files = waiting_links.into_values().flatten();
            return empty_files.try_for_each(|name| sink.entry(&name, Entry::file(Data::plain(Default::default()), 0)));
        }
        let end = (stream.position + header.size).next_multiple_of(form.alignment);
        let reader = &mut stream.by_ref().take(header.size);
        match header.mode & TYPE_MASK {
            DIRECTORY => {}
            REGULAR if header.links > 1 && header.size == 0 => {
                waiting_links.entry(header.inode).or_default().push(name)
            }
            REGULAR => {
                sink.entry(&name, Entry::file(Data::Stream { reader, size: Some(header.size) }, header.mode as u32))?;
                for link in waiting_links.remove(&header.inode).unwrap_or_default() {
                    sink.entry(&link, Entry::Hardlink(name_from_bytes(&name)))?;
                }
            }
            SYMLINK => {
                let target = Watched::new(reader, None).head(LONGEST_NAME as usize);
                sink.entry(&name, Entry::Symlink(name_from_bytes(&target)))?;
            }
            _ => sink.entry(&name, Entry::Device)?,
        }
        let unread = end - stream.position;
        io::copy(&mut stream.by_ref().take(unread), &mut io::sink())?;
    }
}

fn read_header(stream: &mut Watched<impl Read>) -> Result<(&'static Form, Header, Vec<u8>), Problem> {
    let start = stream.position;
    let damaged = || Problem::Damaged(format!("there is no cpio header at offset {start:#x}"));
    let mut exactly = |count: usize| match stream.head(count) {
        bytes if bytes.len() == count => Ok(bytes),
        _ => Err(Problem::Truncated(format!("the cpio archive ends near offset {start:#x}, before its trailer"))),
    };
    let mut head = exactly(SHORTEST_HEADER)?;
    let form = Form::of(&head).ok_or_else(damaged)?;
    head.extend(exactly(form.length - SHORTEST_HEADER)?);
    let header = form.header(&head).ok_or_else(damaged)?;
    let padded = (form.length as u64 + header.name_size).next_multiple_of(form.alignment);
    let mut name = exactly(padded as usize - form.length)?;
    name.truncate(memchr::memchr(0, &name).unwrap_or(name.len()));
    Ok((form, header, name))
}
