//! One side of a DMA: a strided stream of bytes that is known to lie inside its variable.

use std::ops::Range;

use npuscope_neuron::isa::SBUF_PARTITION_STEP;
use npuscope_neuron::neff::Dimension;
use npuscope_tensor::Dtype;

use crate::decode::Decoder;
use crate::fault::refuse;
use crate::memory::Memory;
use crate::ops::Context;
use crate::{Access, AccessKind, Problem, Purpose, Space};

/// The most levels above the innermost run, once those that continue each other are merged.
const MAX_LEVELS: usize = 5;
/// No step or count in a real model comes near this, and below it no sum of their products overflows.
const MAX_REACH: u64 = 1 << 48;

#[derive(Clone, Copy, Default)]
struct Level {
    /// The step in the host's block.
    step: isize,
    /// The step as the program gives it. In SBUF the two differ.
    address_step: i64,
    count: usize,
}

#[derive(Clone)]
pub(crate) struct Side {
    pub block: usize,
    pub dtype: Dtype,
    /// The length of the stream.
    pub bytes: usize,
    /// The first byte, in the host's block and as the program numbers it.
    start: usize,
    address: u64,
    run: usize,
    levels: Box<[Level]>,
    /// The box that it lies in. Device memory is a single partition.
    partitions: Range<i64>,
    offsets: Range<i64>,
    /// The number of partitions, if the stream goes through them one after the other.
    partition_count: Option<usize>,
}

impl Decoder<'_> {
    /// The place of a variable in the subgraph's list.
    pub fn variable(&self, id: u32) -> Result<usize, Problem> {
        let found = self.subgraph().variable_index(id);
        found.ok_or_else(|| Problem::Invalid(format!("it names variable {id}, which the subgraph does not have")))
    }

    /// Part of a variable. The first of `dimensions` counts bytes, and the others repeat it.
    pub fn side(
        &mut self,
        variable: usize,
        offset: u64,
        dimensions: &[Dimension],
        dtype: Dtype,
    ) -> Result<Side, Problem> {
        let (name, size) = (&self.subgraph().variables[variable].name, self.subgraph().variables[variable].size);
        let Some(home) = self.layout.home(self.place.core, variable) else {
            refuse!(Unsupported, "the kind of memory that {name:?} is");
        };
        let bytes = dimensions.iter().fold(1, |bytes: u64, dimension| bytes.saturating_mul(dimension.count));
        let reaches_far =
            |it: &Dimension| it.step.unsigned_abs().saturating_mul(it.count.saturating_sub(1)) > MAX_REACH;
        if bytes.max(offset).max(home.offset) > MAX_REACH || dimensions.len() > 64 || dimensions.iter().any(reaches_far)
        {
            refuse!(OutOfBounds, "its pattern reaches far outside {name:?}");
        }
        if !bytes.is_multiple_of(dtype.size() as u64) {
            refuse!(Invalid, "{bytes} bytes of {name:?} are not whole elements of {dtype}");
        }

        // Device memory is treated as one partition that is wider than any offset.
        let is_sbuf = matches!(home.space, Space::Sbuf(_));
        let (wide, pitch) =
            if is_sbuf { (SBUF_PARTITION_STEP.into(), self.layout.sbuf.pitch as i64) } else { (i64::MAX, 0) };
        let (partition, first) = (offset as i64 / wide, offset as i64 % wide);
        let (mut partitions, mut offsets) = (partition..partition + 1, first..first + 1);
        let (mut run, mut levels, mut partition_count) = (1, Vec::<Level>::new(), None);
        for &Dimension { step, count } in dimensions.iter().filter(|dimension| dimension.count > 1 && bytes > 0) {
            let across = if is_sbuf { (first + step).div_euclid(wide) } else { 0 };
            let along = step - across * wide;
            for (range, step) in [(&mut partitions, across), (&mut offsets, along)] {
                let reach = step * (count as i64 - 1);
                *range = range.start + reach.min(0)..range.end + reach.max(0);
            }
            let level = Level { step: (across * pitch + along) as isize, address_step: step, count: count as usize };
            partition_count = (across == 1).then_some(level.count);
            match levels.last_mut() {
                None if across == 0 && step == run as i64 => run *= level.count,
                Some(inner) if across == 0 && inner.address_step * inner.count as i64 == step => {
                    inner.count *= level.count
                }
                _ => levels.push(level),
            }
        }
        if levels.len() > MAX_LEVELS {
            refuse!(Unsupported, "a DMA pattern of {} dimensions", dimensions.len());
        }
        if bytes > 0 && is_sbuf {
            self.check_extent(home.space, partitions.clone(), offsets.clone())?;
        } else if bytes > 0 && (offsets.start < 0 || offsets.end as u64 > size) {
            refuse!(OutOfBounds, "it reaches bytes {offsets:?} of {name:?}, which has {size}");
        }
        let base = home.offset as i64;
        Ok(Side {
            block: self.layout.block(home.space),
            dtype,
            bytes: bytes as usize,
            start: (base + partition * pitch + first) as usize,
            address: home.offset + offset,
            run,
            levels: levels.into(),
            partitions,
            offsets: base + offsets.start..base + offsets.end,
            partition_count,
        })
    }
}

impl Side {
    pub fn elements(&self) -> usize {
        self.bytes / self.dtype.size()
    }

    pub fn partition_count(&self) -> Option<usize> {
        self.partition_count
    }

    /// The bytes of the box that it lies in.
    pub fn box_bytes(&self) -> u64 {
        ((self.partitions.end - self.partitions.start) * (self.offsets.end - self.offsets.start)) as u64
    }

    /// Whether the two may have a byte in common.
    pub fn overlaps(&self, other: &Self) -> bool {
        let meet = |a: &Range<i64>, b: &Range<i64>| a.start < b.end && b.start < a.end;
        self.block == other.block && meet(&self.partitions, &other.partitions) && meet(&self.offsets, &other.offsets)
    }

    /// Whether it is certain that no byte comes twice in the stream.
    pub fn never_repeats(&self) -> bool {
        let mut levels = [Level::default(); MAX_LEVELS];
        let levels = &mut levels[..self.levels.len()];
        levels.copy_from_slice(&self.levels);
        levels.sort_unstable_by_key(|level| level.step.unsigned_abs());
        let widen = |span: usize, level: &Level| {
            (level.step.unsigned_abs() >= span).then(|| span + level.step.unsigned_abs() * (level.count - 1))
        };
        levels.iter().try_fold(self.run, widen).is_some()
    }

    /// A cursor at byte `position` of the stream.
    pub fn cursor(&self, position: usize) -> Cursor<'_> {
        let mut cursor = Cursor { side: self, indices: [0; _], run_start: self.start, used: position % self.run };
        let mut runs = position / self.run;
        for (index, level) in cursor.indices.iter_mut().zip(&self.levels) {
            (*index, runs) = (runs % level.count, runs / level.count);
            cursor.run_start = cursor.run_start.wrapping_add_signed(*index as isize * level.step);
        }
        cursor
    }

    pub fn report(&self, context: &mut Context, kind: AccessKind, purpose: Purpose) {
        let Some(observer) = context.observer.as_mut().filter(|_| self.bytes > 0) else { return };
        let mut dimensions = [Dimension { step: 0, count: 1 }; MAX_LEVELS];
        for (dimension, level) in dimensions.iter_mut().zip(&self.levels) {
            *dimension = Dimension { step: level.address_step, count: level.count as u64 };
        }
        observer.access(&Access {
            space: context.program.layout.space(self.block),
            kind,
            purpose,
            start: self.address,
            run: self.run as u64,
            dimensions: &dimensions[..self.levels.len()],
            element_bytes: self.dtype.size(),
        });
    }
}

/// A position in the stream of a [`Side`].
pub(crate) struct Cursor<'a> {
    side: &'a Side,
    indices: [usize; MAX_LEVELS],
    run_start: usize,
    /// The bytes of the present run that lie behind.
    used: usize,
}

impl Cursor<'_> {
    /// The adjacent bytes that lie ahead.
    #[inline]
    fn adjacent(&self) -> usize {
        self.side.run - self.used
    }

    /// Moves past `len` adjacent bytes, and returns the offset of the first.
    #[inline]
    fn take(&mut self, len: usize) -> usize {
        let offset = self.run_start + self.used;
        self.used += len;
        if self.used == self.side.run {
            self.used = 0;
            for (index, level) in self.indices.iter_mut().zip(&self.side.levels) {
                *index += 1;
                self.run_start = self.run_start.wrapping_add_signed(level.step);
                if *index < level.count {
                    break;
                }
                *index = 0;
                self.run_start = self.run_start.wrapping_add_signed(-level.step * level.count as isize);
            }
        }
        offset
    }

    pub fn read(&mut self, memory: &Memory, mut into: &mut [u8]) {
        while !into.is_empty() {
            let (part, rest) = into.split_at_mut(self.adjacent().min(into.len()));
            let offset = self.take(part.len());
            part.copy_from_slice(memory.bytes(self.side.block, offset..offset + part.len()));
            into = rest;
        }
    }

    pub fn write(&mut self, memory: &mut Memory, mut from: &[u8]) {
        while !from.is_empty() {
            let (part, rest) = from.split_at(self.adjacent().min(from.len()));
            let offset = self.take(part.len());
            memory.bytes_mut(self.side.block, offset..offset + part.len()).copy_from_slice(part);
            from = rest;
        }
    }

    pub fn copy_from(&mut self, source: &mut Cursor, memory: &mut Memory, mut len: usize) {
        while len > 0 {
            let part = len.min(self.adjacent()).min(source.adjacent());
            memory.copy((source.side.block, source.take(part)), (self.side.block, self.take(part)), part);
            len -= part;
        }
    }
}
