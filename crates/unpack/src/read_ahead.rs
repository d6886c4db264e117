//! Decompressing on a thread of its own, since one compressed stream cannot be split between cores.

use std::{
    io::{self, Cursor, Read},
    sync::mpsc::{Receiver, sync_channel},
    thread,
};

const CHUNK: usize = 1 << 20;
const CHUNKS_AHEAD: usize = 16;

/// Reads what another thread has already read. That thread ends when this is dropped.
pub(crate) struct ReadAhead {
    chunks: Receiver<io::Result<Vec<u8>>>,
    current: Cursor<Vec<u8>>,
}

impl ReadAhead {
    /// `open` runs on the new thread, so the reader itself need not be `Send`.
    pub fn new<R: Read>(open: impl FnOnce() -> io::Result<R> + Send + 'static) -> io::Result<Self> {
        let (sender, chunks) = sync_channel(CHUNKS_AHEAD);
        thread::Builder::new().spawn(move || {
            let ended = open().and_then(|mut reader| {
                loop {
                    let mut chunk = Vec::with_capacity(CHUNK);
                    let read = reader.by_ref().take(CHUNK as u64).read_to_end(&mut chunk);
                    if chunk.is_empty() || sender.send(Ok(chunk)).is_err() || read.is_err() {
                        return read;
                    }
                }
            });
            // An empty chunk marks a clean end, so that a thread that dies cannot look like one.
            let _unheard = sender.send(ended.map(|_| Vec::new()));
        })?;
        let first = chunks.recv().map_err(io::Error::other)??;
        Ok(Self { chunks, current: Cursor::new(first) })
    }
}

impl Read for ReadAhead {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.current.get_ref().len() as u64;
        if length > 0 && self.current.position() == length {
            self.current = Cursor::new(self.chunks.recv().map_err(io::Error::other)??);
        }
        self.current.read(buffer)
    }
}
