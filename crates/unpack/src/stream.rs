//! Readers that remember how they ended.

use std::io::{self, Cursor, Read, Write};

use npuscope_ledger::{Digest, Hasher, text::grouped};

use crate::Problem;

/// The unit of streaming: large enough to hide the cost of a call, small enough to stay in the cache.
pub(crate) const CHUNK: usize = 128 << 10;

/// Counts and optionally hashes what passes, and repeats its first problem on every later read.
///
/// Decompressors tend to report an error once and a clean end afterwards, which would hide the damage from
/// whoever reads next.
pub(crate) struct Watched<R> {
    reader: R,
    hasher: Option<Hasher>,
    declared: Option<u64>,
    pub position: u64,
    pub problem: Option<Problem>,
}

impl<R: Read> Watched<R> {
    /// With `declared`, an end before that many bytes is a problem.
    pub fn new(reader: R, declared: Option<u64>) -> Self {
        Self { reader, hasher: None, declared, position: 0, problem: None }
    }

    pub fn hashing(self, wanted: bool) -> Self {
        Self { hasher: wanted.then(Hasher::default), ..self }
    }

    /// Reads up to `count` bytes, to be put back with [`rejoin`]. A problem comes again after them.
    pub fn head(&mut self, count: usize) -> Vec<u8> {
        let mut head = Vec::new();
        let _remembered = self.by_ref().take(count as u64).read_to_end(&mut head);
        head
    }

    /// Reads what is left, which makes decompressors verify their checksums.
    pub fn finish(&mut self) -> Result<Option<Digest>, Problem> {
        io::copy(self, &mut io::sink())?;
        Ok(self.hasher.take().map(Hasher::finish))
    }
}

impl<R: Read> Read for Watched<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(problem) = &self.problem {
            return Err(problem.clone().into());
        }
        let problem =
            match (self.reader.read(buffer), self.declared) {
                (Ok(0), Some(declared)) if self.position < declared && !buffer.is_empty() => Problem::Truncated(
                    format!("only {} of its {} bytes are there", grouped(self.position), grouped(declared)),
                ),
                (Ok(count), _) => {
                    self.position += count as u64;
                    if let Some(hasher) = &mut self.hasher {
                        hasher.update(&buffer[..count]);
                    }
                    return Ok(count);
                }
                (Err(error), _) if error.kind() == io::ErrorKind::Interrupted => return Err(error),
                (Err(error), _) => error.into(),
            };
        Err(self.problem.insert(problem).clone().into())
    }
}

/// The stream as it was before `head` was taken from it.
pub(crate) fn rejoin<R: Read>(head: Vec<u8>, rest: R) -> io::Chain<Cursor<Vec<u8>>, R> {
    Cursor::new(head).chain(rest)
}

/// Copies a stream. A failure to read is the member's problem; a failure to write is an error.
pub(crate) fn copy(reader: &mut dyn Read, writer: &mut impl Write) -> io::Result<Option<Problem>> {
    let mut watched = Watched::new(reader, None);
    match io::copy(&mut io::BufReader::with_capacity(CHUNK, &mut watched), writer) {
        Err(error) if watched.problem.is_none() => Err(error),
        _ => Ok(watched.problem),
    }
}

/// Skips zero padding, and returns whether anything follows it.
pub(crate) fn skip_zeros(reader: &mut impl io::BufRead) -> io::Result<bool> {
    loop {
        let available = reader.fill_buf()?;
        let zeros = available.iter().take_while(|byte| **byte == 0).count();
        let (ended, found) = (available.is_empty(), zeros < available.len());
        reader.consume(zeros);
        if ended || found {
            return Ok(found);
        }
    }
}
