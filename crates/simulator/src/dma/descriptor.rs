//! One copy of a DMA, and how it is carried out.

use std::ops::Range;

use npuscope_neuron::isa::PARTITIONS;
use npuscope_tensor::convert::{from_f32, to_f32};

use super::Side;
use crate::fault::refuse;
use crate::memory::Memory;
use crate::ops::Context;
use crate::team::Scratch;
use crate::{AccessKind, DmaMethod, Problem, Purpose};

/// The elements that are converted at a time. They stay in the first-level cache.
const CHUNK: usize = 2048;
/// Below this many bytes, handing work to another thread costs more than it saves.
const SMALLEST_SPLIT: usize = 8 << 10;
/// The most bytes that are held between reading and writing, for a tile or for sides that overlap.
const LARGEST_STAGE: usize = 64 << 20;

pub(super) struct Descriptor {
    method: DmaMethod,
    sources: Vec<Side>,
    dst: Side,
    /// Whether a source may be overwritten, so that everything must be read first.
    overlaps: bool,
}

impl Descriptor {
    /// A move, or a conversion if the types differ.
    pub fn copy(src: Side, dst: Side) -> Result<Self, Problem> {
        Self::new(if src.dtype == dst.dtype { DmaMethod::Move } else { DmaMethod::Sum(vec![1.0]) }, vec![src], dst)
    }

    pub fn new(method: DmaMethod, sources: Vec<Side>, dst: Side) -> Result<Self, Problem> {
        if let Some(src) = sources.iter().find(|src| src.elements() != dst.elements()) {
            refuse!(Invalid, "a DMA reads {} elements and writes {}", src.elements(), dst.elements());
        }
        // This bounds the work by the size of the memory, whatever the counts are.
        if dst.bytes as u64 > 2 * dst.box_bytes().max(LARGEST_STAGE as u64) {
            refuse!(Unsupported, "a DMA that writes {} bytes over the same {}", dst.bytes, dst.box_bytes());
        }
        let overlaps = sources.iter().any(|src| src.overlaps(&dst));
        let mut staged = if overlaps { dst.bytes } else { 0 };
        if let DmaMethod::Transpose { rows, columns, element_bytes } = method {
            let tile = rows.saturating_mul(columns).saturating_mul(element_bytes);
            if tile == 0 || !dst.bytes.is_multiple_of(tile) || sources[0].dtype != dst.dtype {
                refuse!(Invalid, "a DMA of {} bytes of {} does not transpose in tiles of {tile}", dst.bytes, dst.dtype);
            }
            staged = dst.bytes;
        }
        if staged > LARGEST_STAGE {
            refuse!(Unsupported, "a DMA of {staged} bytes that transposes, or whose sides overlap");
        }
        Ok(Self { method, sources, dst, overlaps })
    }

    pub fn perform(&self, context: &mut Context) {
        if let Some(observer) = &mut context.observer {
            observer.dma_copy(&self.method);
        }
        self.sources.iter().for_each(|src| src.report(context, AccessKind::Read, Purpose::Data));
        self.dst.report(context, AccessKind::Write, Purpose::Data);
        context.storage.make_writable(self.dst.block);

        let elements = self.dst.elements();
        if self.overlaps || matches!(self.method, DmaMethod::Transpose { .. }) {
            let (mut memory, scratch) = context.serial();
            return self.through_stage(0..elements, &mut memory, scratch);
        }
        // The stream is cut by partition where it can be, so that each thread fills its own cache.
        let parts = self.dst.partition_count().or(self.sources[0].partition_count()).unwrap_or(PARTITIONS);
        let edge = |part: usize| elements.min(elements.div_ceil(parts) * part);
        let split = self.dst.bytes >= SMALLEST_SPLIT && self.dst.never_repeats();
        let memory = context.storage.memory();
        context.team.run(split, &|share, scratch| {
            // SAFETY: shares write different parts of a stream that repeats no byte, and no source overlaps it.
            let mut memory = unsafe { memory.alias() };
            for group in share.groups(parts) {
                self.directly(edge(group.start)..edge(group.end), &mut memory, scratch);
            }
        });
    }

    fn directly(&self, elements: Range<usize>, memory: &mut Memory, scratch: &mut Scratch) {
        if elements.is_empty() {
            return;
        }
        if let DmaMethod::Move = self.method {
            let (start, len) = (elements.start * self.dst.dtype.size(), elements.len() * self.dst.dtype.size());
            return self.dst.cursor(start).copy_from(&mut self.sources[0].cursor(start), memory, len);
        }
        for start in elements.clone().step_by(CHUNK) {
            self.through_stage(start..elements.end.min(start + CHUNK), memory, scratch);
        }
    }

    /// Reads all of `elements` before it writes any.
    fn through_stage(&self, elements: Range<usize>, memory: &mut Memory, scratch: &mut Scratch) {
        let Scratch { values, operand, bytes, staging } = scratch;
        let size = self.dst.dtype.size();
        let result = bytes.resized(elements.len() * size);
        match self.method {
            DmaMethod::Move => self.sources[0].cursor(elements.start * size).read(memory, result),
            DmaMethod::Sum(ref factors) => {
                for (start, result) in elements.clone().step_by(CHUNK).zip(result.chunks_mut(CHUNK * size)) {
                    let (sums, terms) = (values.resized(result.len() / size), operand.resized(result.len() / size));
                    for (index, (src, &factor)) in self.sources.iter().zip(factors).enumerate() {
                        let raw = staging.resized(sums.len() * src.dtype.size());
                        src.cursor(start * src.dtype.size()).read(memory, raw);
                        to_f32(src.dtype, raw, if index == 0 { sums } else { terms });
                        if index > 0 {
                            sums.iter_mut().zip(&*terms).for_each(|(sum, term)| *sum += term * factor);
                        } else if factor != 1.0 {
                            sums.iter_mut().for_each(|sum| *sum *= factor);
                        }
                    }
                    from_f32(self.dst.dtype, sums, result);
                }
            }
            DmaMethod::Transpose { rows, columns, element_bytes } => {
                let (mut src, tile) = (self.sources[0].cursor(0), rows * columns * element_bytes);
                for result in result.chunks_exact_mut(tile) {
                    let tile = staging.resized(tile);
                    src.read(memory, tile);
                    for (index, element) in result.chunks_exact_mut(element_bytes).enumerate() {
                        let (column, row) = (index / rows, index % rows);
                        element.copy_from_slice(&tile[(row * columns + column) * element_bytes..][..element_bytes]);
                    }
                }
            }
        }
        self.dst.cursor(elements.start * size).write(memory, result);
    }
}
