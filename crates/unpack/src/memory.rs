//! Whole members in memory: on the heap within a budget, and in mapped files beyond it.

use std::{
    fs::File,
    io::{self, Read, Write},
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use bytes::Bytes;

use crate::{Problem, stream};

/// A member up to this size is always read whole, which is faster than streaming and lets every recogniser see it.
pub(crate) const WHOLE: u64 = 32 << 20;

/// Up to this size a read is cheaper than a mapping, and a buffer is not worth a file of its own.
const SMALL: u64 = 256 << 10;

/// The bytes of heap that buffers may still take.
#[derive(Clone)]
pub(crate) struct Memory(Arc<AtomicU64>);

/// A heap buffer that returns its share of the budget when dropped.
pub(crate) struct Buffer {
    pub data: Vec<u8>,
    share: u64,
    memory: Memory,
}

impl Buffer {
    fn claim(&mut self, capacity: u64) -> bool {
        let more = capacity.saturating_sub(SMALL).saturating_sub(self.share);
        let granted = self.memory.0.fetch_update(Relaxed, Relaxed, |free| free.checked_sub(more)).is_ok();
        self.share += if granted { more } else { 0 };
        granted
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        &self.data
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.memory.0.fetch_add(self.share, Relaxed);
    }
}

impl Memory {
    pub fn new(budget: u64) -> Self {
        Self(Arc::new(budget.into()))
    }

    fn empty(&self) -> Buffer {
        Buffer { data: Vec::new(), share: 0, memory: self.clone() }
    }

    /// A buffer of `size` zeros, if the budget has room.
    pub fn zeroed(&self, size: u64) -> Option<Buffer> {
        let mut buffer = self.empty();
        buffer.claim(size).then(|| {
            buffer.data = vec![0; size as usize];
            buffer
        })
    }

    /// Reads to the end, or to the first problem and then returns what came before it.
    ///
    /// `declared` is only a hint: the buffer grows as bytes really arrive.
    pub fn read_all(&self, reader: &mut dyn Read, declared: Option<u64>) -> (Bytes, Option<Problem>) {
        // One byte beyond the end, so that the last read sees the end without growing the buffer.
        let enough = declared.map(|size| size.saturating_add(1));
        let mut capacity = enough.unwrap_or(SMALL).min(WHOLE + 1);
        let mut buffer = self.empty();
        while buffer.claim(capacity) {
            let room = capacity - buffer.data.len() as u64;
            buffer.data.reserve_exact(room as usize);
            match reader.take(room).read_to_end(&mut buffer.data) {
                Ok(count) if count as u64 == room => {}
                ended => return (Bytes::from_owner(buffer), ended.err().map(Problem::from)),
            }
            capacity = enough.filter(|enough| *enough > capacity).unwrap_or(u64::MAX).min(capacity * 2);
        }
        spill(buffer, reader)
            .unwrap_or_else(|error| (Bytes::new(), Some(Problem::Unreadable(format!("temporary file: {error}")))))
    }

    /// The content of a file on disk, or of a pipe.
    pub fn read_file(&self, path: &Path) -> Result<Bytes, Problem> {
        let mut file = File::open(path).map_err(Problem::unreadable)?;
        let metadata = file.metadata().map_err(Problem::unreadable)?;
        if metadata.is_file()
            && metadata.len() > SMALL
            && let Ok(mapped) = map(&file)
        {
            return Ok(mapped);
        }
        self.read_whole(&mut file, Some(metadata.len()))
    }

    /// Like [`Memory::read_all`], where a part is of no use.
    pub fn read_whole(&self, reader: &mut dyn Read, declared: Option<u64>) -> Result<Bytes, Problem> {
        let (bytes, problem) = self.read_all(reader, declared);
        problem.map_or(Ok(bytes), Err)
    }
}

fn spill(start: Buffer, rest: &mut dyn Read) -> io::Result<(Bytes, Option<Problem>)> {
    let mut file = tempfile::tempfile()?;
    file.write_all(&start.data)?;
    drop(start);
    let problem = stream::copy(rest, &mut file)?;
    Ok((map(&file)?, problem))
}

fn map(file: &File) -> io::Result<Bytes> {
    // SAFETY: the mapping is only read. If another process shortens the file meanwhile, the kernel ends this one;
    // copying every input first would cost more than the scan itself.
    unsafe { memmap2::Mmap::map(file) }.map(Bytes::from_owner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_member_beyond_the_budget_is_still_read_whole_and_the_budget_is_returned() {
        let content: Vec<u8> = (0..3_000_000u32).map(|index| (index % 251) as u8).collect();
        for (budget, declared) in [(0, None), (1 << 20, Some(7)), (8 << 20, Some(3_000_000)), (8 << 20, Some(u64::MAX))]
        {
            let memory = Memory::new(budget);
            assert_eq!(memory.read_whole(&mut content.as_slice(), declared).unwrap(), content);
            assert_eq!(memory.0.load(Relaxed), budget);
        }
    }
}
