//! Memory for a tensor's elements.

use std::fmt;
use std::ops::{Deref, DerefMut};

use memmap2::MmapMut;
use zerocopy::IntoBytes;

use crate::TensorError;

/// Bytes that are aligned for every element type.
///
/// A large buffer asks for huge pages: faulting in 4 KiB at a time takes longer than filling it.
pub struct Buffer {
    storage: Storage,
    len: usize,
}

enum Storage {
    Heap(Vec<u128>),
    Mapped(MmapMut),
}

const HUGE_PAGE: usize = 2 << 20;

impl Buffer {
    /// `len` zero bytes.
    pub fn zeroed(len: usize) -> Result<Self, TensorError> {
        if len < HUGE_PAGE {
            return Ok(Self { storage: Storage::Heap(vec![0; len.div_ceil(size_of::<u128>())]), len });
        }
        // The kernel aligns a mapping to huge pages only if its length is a multiple of them.
        let map = len.checked_next_multiple_of(HUGE_PAGE).and_then(|rounded| MmapMut::map_anon(rounded).ok());
        let map = map.ok_or(TensorError::OutOfMemory(len as u128))?;
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Ok(Self { storage: Storage::Mapped(map), len })
    }
}

impl From<&[u8]> for Buffer {
    fn from(bytes: &[u8]) -> Self {
        let mut buffer = Self::zeroed(bytes.len()).expect("there is memory for a copy");
        buffer.copy_from_slice(bytes);
        buffer
    }
}

impl Deref for Buffer {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &self.storage {
            Storage::Heap(words) => &words.as_bytes()[..self.len],
            Storage::Mapped(map) => &map[..self.len],
        }
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        match &mut self.storage {
            Storage::Heap(words) => &mut words.as_mut_bytes()[..self.len],
            Storage::Mapped(map) => &mut map[..self.len],
        }
    }
}

impl Clone for Buffer {
    fn clone(&self) -> Self {
        Self::from(&**self)
    }
}

impl PartialEq for Buffer {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.len)
    }
}
