//! tar archives, which OCI and `docker save` images are too.

use std::{
    cell::Cell,
    io::{self, Read, Seek, SeekFrom},
};

use bytes::Bytes;
use npuscope_ledger::text::name_from_bytes;
use tar::EntryType;

use crate::{
    Problem,
    entry::{Content, Data, Entry, Sink, Stop},
    limits::Budget,
    stream::Watched,
};

const BLOCK: usize = 512;

/// The `tar` crate reads long names and extended headers into memory whole, so they are capped here.
const LONGEST_HEADERS: u64 = 4 << 20;

/// Whether `head` starts with a header whose checksum holds. Old archives have no other signature.
pub(super) fn is_header(head: &[u8]) -> bool {
    let Some(block) = head.get(..BLOCK) else { return false };
    let mut header = tar::Header::from_byte_slice(block).clone();
    // The cheap test first: this runs on every file.
    if !matches!(header.as_old().cksum[0], b' ' | b'0'..=b'7') {
        return false;
    }
    let stored = header.cksum().ok();
    header.set_cksum();
    stored.is_some() && stored == header.cksum().ok() && header.entry_size().is_ok()
}

pub(super) fn read(content: Content, budget: &Budget, sink: &mut dyn Sink) -> Result<(), Stop> {
    let whole = match &content {
        Content::Whole(bytes) => Some(bytes.clone()),
        Content::Stream { .. } => None,
    };
    let state = State::default();
    let mut source = Source { content, put_back: io::Cursor::default(), state: &state };
    loop {
        let Some(error) = read_run(&mut source, whole.as_ref(), budget, sink)? else {
            // Archives can be chained, so zeros are not yet the end.
            if state.ended.get() {
                return Err(source.cut_off().into());
            }
            match source.next_header()? {
                Next::End { only_zeros: true } => return Ok(()),
                Next::Header { only_zeros: true } => continue,
                Next::End { .. } => {
                    return Err(Problem::Damaged("data that is not tar follows the archive's end".into()).into());
                }
                Next::Header { .. } => {
                    sink.problem(Problem::Damaged(format!(
                        "members before offset {:#x} have no header",
                        state.position.get()
                    )));
                    continue;
                }
            }
        };
        if let Some(problem) = state.problem.take() {
            return Err(problem.into());
        }
        if state.ended.get() {
            return Err(source.cut_off().into());
        }
        let offset = state.position.get().saturating_sub(BLOCK as u64);
        sink.problem(Problem::Damaged(format!("the tar header at offset {offset:#x} is wrong ({error})")));
        budget.add_member()?;
        if let Next::End { .. } = source.next_header()? {
            return Ok(());
        }
    }
}

/// Reads members up to a block of zeros or a wrong header, and returns the error in the second case.
fn read_run(
    source: &mut Source,
    whole: Option<&Bytes>,
    budget: &Budget,
    sink: &mut dyn Sink,
) -> Result<Option<io::Error>, Stop> {
    let state = source.state;
    state.run_start.set(state.position.get());
    let mut archive = tar::Archive::new(source);
    let mut members = archive.entries_with_seek()?;
    loop {
        state.allowance.set(LONGEST_HEADERS);
        let next = members.next();
        state.allowance.set(u64::MAX);
        let mut member = match next {
            Some(Ok(member)) => member,
            Some(Err(error)) => return Ok(Some(error)),
            None => return Ok(None),
        };
        let name = member.path_bytes().into_owned();
        let target = name_from_bytes(&member.link_name_bytes().unwrap_or_default());
        let (size, mode) = (member.size(), member.header().mode().unwrap_or(0));
        let in_place = whole.and_then(|bytes| {
            let range = state.position.get() as usize..usize::try_from(state.position.get().checked_add(size)?).ok()?;
            (range.end <= bytes.len()).then(|| bytes.slice(range))
        });
        let mut holes;
        let entry = match member.header().entry_type() {
            EntryType::Directory | EntryType::XGlobalHeader => continue,
            EntryType::Regular if name.ends_with(b"/") && size == 0 => continue,
            EntryType::Symlink => Entry::Symlink(target),
            EntryType::Link => Entry::Hardlink(target),
            EntryType::Char | EntryType::Block | EntryType::Fifo => Entry::Device,
            EntryType::GNUSparse => {
                holes = budget.metered(&mut member);
                Entry::file(Data::Stream { reader: &mut holes, size: Some(size) }, mode)
            }
            _ if is_pax_sparse(&mut member) => {
                Entry::Unreadable(Problem::NotOpened("a sparse file in pax form".into()))
            }
            _ => {
                Entry::file(in_place.map_or(Data::Stream { reader: &mut member, size: Some(size) }, Data::plain), mode)
            }
        };
        sink.entry(&name, entry)?;
    }
}

/// The `tar` crate would hand out such a member's map and data as its content.
fn is_pax_sparse(member: &mut tar::Entry<impl Read>) -> bool {
    let is_member = !member.header().entry_type().is_pax_local_extensions();
    let is_sparse = |mut records: tar::PaxExtensions| {
        records.any(|record| record.is_ok_and(|record| record.key_bytes().starts_with(b"GNU.sparse.")))
    };
    is_member && member.pax_extensions().ok().flatten().is_some_and(is_sparse)
}

/// What has to be seen and set while the `tar` crate owns the reader.
#[derive(Default)]
struct State {
    position: Cell<u64>,
    /// Where the current `tar::Archive` started, which it takes for offset zero.
    run_start: Cell<u64>,
    allowance: Cell<u64>,
    ended: Cell<bool>,
    problem: Cell<Option<Problem>>,
}

/// The archive's bytes. It seeks forwards only: for free in memory, and by reading in a stream.
struct Source<'a, 'c> {
    content: Content<'c>,
    put_back: io::Cursor<Vec<u8>>,
    state: &'a State,
}

enum Next {
    Header { only_zeros: bool },
    End { only_zeros: bool },
}

impl Source<'_, '_> {
    fn cut_off(&self) -> Problem {
        Problem::Truncated(format!(
            "the tar archive ends at offset {:#x}, before its end mark",
            self.state.position.get()
        ))
    }

    /// Moves to the next block that is a header.
    fn next_header(&mut self) -> Result<Next, Problem> {
        let position = self.state.position.get();
        self.seek(SeekFrom::Current((position.next_multiple_of(BLOCK as u64) - position) as i64))?;
        let mut only_zeros = true;
        loop {
            let mut reader = Watched::new(&mut *self, None);
            let block = reader.head(BLOCK);
            reader.problem.map_or(Ok(()), Err)?;
            if is_header(&block) {
                self.state.position.update(|position| position - BLOCK as u64);
                self.put_back = io::Cursor::new(block);
                return Ok(Next::Header { only_zeros });
            }
            only_zeros &= block.iter().all(|byte| *byte == 0);
            if block.len() < BLOCK {
                return Ok(Next::End { only_zeros });
            }
        }
    }

    fn advance(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match (self.put_back.read(buffer)?, &mut self.content) {
            (0, Content::Whole(bytes)) => (&bytes[self.state.position.get() as usize..]).read(buffer),
            (0, Content::Stream { reader, .. }) => reader.read(buffer),
            (count, _) => Ok(count),
        };
        let count =
            count.map_err(Problem::from).inspect_err(|problem| self.state.problem.set(Some(problem.clone())))?;
        self.state.position.update(|position| position + count as u64);
        self.state.ended.update(|ended| ended || count == 0 && !buffer.is_empty());
        Ok(count)
    }
}

impl Read for Source<'_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.advance(buffer)?;
        let left = self.state.allowance.get().checked_sub(count as u64);
        self.state.allowance.set(left.ok_or_else(|| io::Error::other("its extended headers exceed 4 MiB"))?);
        Ok(count)
    }
}

impl Seek for Source<'_, '_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let SeekFrom::Current(distance @ 0..) = to else { return Err(io::ErrorKind::Unsupported.into()) };
        let goal = self.state.position.get().saturating_add(distance as u64);
        if let Content::Whole(bytes) = &self.content {
            self.state.position.set(goal.min(bytes.len() as u64));
        }
        let mut skipped = [0; 16 * BLOCK];
        while self.state.position.get() < goal {
            let step = (goal - self.state.position.get()).min(skipped.len() as u64);
            if self.advance(&mut skipped[..step as usize])? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        Ok(goal - self.state.run_start.get())
    }
}
