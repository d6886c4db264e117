//! The limits on what an input may cost, and the running account of one input file against them.

use std::{
    io::{self, Read},
    sync::{
        OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use crate::{Problem, memory::Memory};

/// How much an input may cost. The defaults are well above a real 20 GB container image.
///
/// All but `memory` apply to each file on disk by itself, so one bad archive does not hide the rest of a folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Containers within containers.
    pub depth: usize,
    /// Bytes out of decompressors, over all levels.
    pub expanded: u64,
    /// Expanded bytes per byte of the file, once they pass [`Limits::RATIO_GRACE`].
    pub ratio: u64,
    /// Members, over all levels.
    pub members: u64,
    /// Bytes of members held in memory. Further ones go to an unlinked temporary file.
    pub memory: u64,
}

impl Limits {
    /// The most that `depth` can be, which the threads' stacks are sized for.
    pub const DEEPEST: usize = 256;

    /// Any file may expand this far, since a small file of zeros is both honest and cheap.
    pub const RATIO_GRACE: u64 = 64_000_000;

    /// The limits unless the user sets others.
    pub const DEFAULT: Self = Self {
        depth: 16,
        expanded: 256_000_000_000,
        // One layer of deflate reaches 1,032 at most, so no plain zip or tar.gz is refused.
        ratio: 2_000,
        members: 4_000_000,
        memory: 384_000_000,
    };
}

impl Default for Limits {
    fn default() -> Self {
        Self::DEFAULT
    }
}

/// What one input file has used so far.
pub(crate) struct Budget {
    pub limits: Limits,
    pub memory: Memory,
    input_size: u64,
    expanded: AtomicU64,
    members: AtomicU64,
    exhausted: OnceLock<Problem>,
}

impl Budget {
    pub fn new(limits: Limits, memory: Memory, input_size: u64) -> Self {
        Self { limits, memory, input_size, expanded: 0.into(), members: 0.into(), exhausted: OnceLock::new() }
    }

    /// The limit that was reached, if one was. Nothing more is granted after that.
    pub fn exhausted(&self) -> Option<&Problem> {
        self.exhausted.get()
    }

    pub fn expand(&self, bytes: u64) -> Result<(), Problem> {
        let total = self.expanded.fetch_add(bytes, Relaxed).saturating_add(bytes);
        if total > self.limits.expanded {
            self.exhausted.get_or_init(|| Problem::Expanded(self.limits.expanded));
        } else if total > self.input_size.saturating_mul(self.limits.ratio).max(Limits::RATIO_GRACE) {
            self.exhausted.get_or_init(|| Problem::Ratio(self.limits.ratio));
        }
        self.granted()
    }

    pub fn add_member(&self) -> Result<(), Problem> {
        if self.members.fetch_add(1, Relaxed) >= self.limits.members {
            self.exhausted.get_or_init(|| Problem::Members(self.limits.members));
        }
        self.granted()
    }

    /// Charges whatever is read from `reader` as expanded bytes.
    pub fn metered<R: Read>(&self, reader: R) -> Metered<'_, R> {
        Metered { reader, budget: self }
    }

    fn granted(&self) -> Result<(), Problem> {
        self.exhausted().cloned().map_or(Ok(()), Err)
    }
}

pub(crate) struct Metered<'a, R> {
    reader: R,
    budget: &'a Budget,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer)?;
        self.budget.expand(count as u64)?;
        Ok(count)
    }
}
