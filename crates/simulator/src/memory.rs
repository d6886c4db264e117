//! The bytes of a run, and the handle through which several threads reach them.

use std::marker::PhantomData;
use std::ops::Range;
use std::slice::{from_raw_parts, from_raw_parts_mut};

use npuscope_tensor::Buffer;

/// The owner of one block.
pub(crate) enum Backing<'a> {
    Owned(Buffer),
    /// A constant that is still the model's own copy.
    Borrowed(&'a [u8]),
}

struct Block {
    start: *mut u8,
    len: usize,
    writable: bool,
}

impl Block {
    fn of(backing: &mut Backing) -> Self {
        match backing {
            Backing::Owned(buffer) => Self { len: buffer.len(), start: buffer.as_mut_ptr(), writable: true },
            Backing::Borrowed(bytes) => Self { len: bytes.len(), start: bytes.as_ptr().cast_mut(), writable: false },
        }
    }

    #[inline]
    fn pointer(&self, range: &Range<usize>) -> *mut u8 {
        assert!(range.start <= range.end && range.end <= self.len, "decoding checks every access");
        self.start.wrapping_add(range.start)
    }
}

/// Every block, in the order of [`Layout::block`](crate::layout::Layout::block).
pub(crate) struct Storage<'a> {
    /// Not touched while `blocks` points into them.
    backings: Vec<Backing<'a>>,
    blocks: Vec<Block>,
}

impl<'a> Storage<'a> {
    pub fn new(mut backings: Vec<Backing<'a>>) -> Self {
        Self { blocks: backings.iter_mut().map(Block::of).collect(), backings }
    }

    /// Gives a constant memory of its own, before it is first written.
    pub fn make_writable(&mut self, block: usize) {
        if !self.blocks[block].writable
            && let Backing::Borrowed(bytes) = self.backings[block]
        {
            self.backings[block] = Backing::Owned(bytes.into());
            self.blocks[block] = Block::of(&mut self.backings[block]);
        }
    }

    pub fn memory(&mut self) -> Memory<'_> {
        Memory { blocks: &self.blocks, exclusive: PhantomData }
    }

    pub fn into_backings(self) -> Vec<Backing<'a>> {
        self.backings
    }
}

/// Bounds-checked access to every block. It borrows like a slice: many readers, or one writer.
pub(crate) struct Memory<'a> {
    blocks: &'a [Block],
    exclusive: PhantomData<&'a mut [u8]>,
}

// SAFETY: `&Memory` only reads, except through `alias`, whose caller answers for the threads.
unsafe impl Sync for Memory<'_> {}

impl Memory<'_> {
    /// A second handle, for another thread.
    ///
    /// # Safety
    ///
    /// While it lives, no byte that is written through one handle may be read or written through another.
    pub unsafe fn alias(&self) -> Memory<'_> {
        Memory { blocks: self.blocks, exclusive: PhantomData }
    }

    #[inline]
    pub fn bytes(&self, block: usize, range: Range<usize>) -> &[u8] {
        // SAFETY: the range is inside a live block, and nothing writes while `self` is borrowed.
        unsafe { from_raw_parts(self.pointer(block, &range), range.len()) }
    }

    #[inline]
    pub fn bytes_mut(&mut self, block: usize, range: Range<usize>) -> &mut [u8] {
        // SAFETY: the range is inside a live, writable block, and `self` is borrowed exclusively.
        unsafe { from_raw_parts_mut(self.pointer_mut(block, &range), range.len()) }
    }

    /// One `(block, range)` to read and one to write, unless they overlap.
    #[inline]
    pub fn bytes_apart(
        &mut self,
        from: (usize, Range<usize>),
        to: (usize, Range<usize>),
    ) -> Option<(&[u8], &mut [u8])> {
        if from.0 == to.0 && from.1.start < to.1.end && to.1.start < from.1.end {
            return None;
        }
        let (source, destination) = (self.pointer(from.0, &from.1), self.pointer_mut(to.0, &to.1));
        // SAFETY: the ranges are apart and inside live blocks, and `self` is borrowed exclusively.
        Some(unsafe { (from_raw_parts(source, from.1.len()), from_raw_parts_mut(destination, to.1.len())) })
    }

    /// Copies `len` bytes from one `(block, offset)` to another. They may overlap.
    #[inline]
    pub fn copy(&mut self, from: (usize, usize), to: (usize, usize), len: usize) {
        let source = self.pointer(from.0, &(from.1..from.1 + len));
        let destination = self.pointer_mut(to.0, &(to.1..to.1 + len));
        // SAFETY: both ranges are inside live blocks, and `self` is borrowed exclusively.
        unsafe {
            // Transposing DMAs move one word at a time, and a constant length makes that one instruction.
            if len == 4 { std::ptr::copy(source, destination, 4) } else { std::ptr::copy(source, destination, len) }
        }
    }

    /// The start of a range that has been checked against its block, for vector code.
    #[inline]
    pub fn pointer(&self, block: usize, range: &Range<usize>) -> *const u8 {
        self.blocks[block].pointer(range)
    }

    #[inline]
    pub fn pointer_mut(&mut self, block: usize, range: &Range<usize>) -> *mut u8 {
        assert!(self.blocks[block].writable, "a constant is copied before it is written");
        self.blocks[block].pointer(range)
    }
}
