//! Instructions that move bits within each partition, and compute nothing.

use npuscope_neuron::isa::{self, OnMiss};
use npuscope_tensor::Dtype;

use super::context::Lane;
use super::{Context, Decoded, Flow, Operation};
use crate::decode::{Decoder, same_length};
use crate::fault::refuse;
use crate::view::View;
use crate::{AccessKind, Problem, Purpose};

/// The elements that the pool buffer holds for each channel.
const POOL_BUFFER_ELEMENTS: usize = 512;

/// Requires that bits can move from one type to the other unchanged.
pub(super) fn same_size(src: Dtype, dst: Dtype) -> Result<(), Problem> {
    if src.size() != dst.size() {
        refuse!(Unsupported, "a move of bits from {src} to {dst}");
    }
    Ok(())
}

impl Decoder<'_> {
    /// The source and the destination.
    pub(super) fn unary(&mut self, it: &isa::Unary) -> Result<(View, View), Problem> {
        Ok((self.view(&it.src, it.src_type, it.channels)?, self.view(&it.dst, it.dst_type, it.channels)?))
    }
}

pub(super) struct Copy {
    pub src: View,
    pub dst: View,
}

pub(super) fn copy(it: &isa::Unary, decoder: &mut Decoder) -> Decoded {
    let (src, dst) = decoder.unary(it)?;
    same_length(src.len(), &dst)?;
    same_size(src.dtype, dst.dtype)?;
    Ok(Copy { src, dst }.into())
}

impl Operation for Copy {
    fn observe(&self, context: &mut Context) {
        context.reads(&self.src);
        context.writes(&self.dst);
    }

    fn execute(&self, context: &mut Context) -> Result<Flow, Problem> {
        context.for_each_group(&self.dst, [&self.src], |Lane { channels, mut memory, scratch, .. }| {
            channels.for_each(|channel| memory.copy_row(&self.src, &self.dst, channel, &mut scratch.staging));
        });
        Ok(Flow::Next)
    }
}

struct Fill {
    dst: View,
    /// The element, repeated.
    pattern: [u8; 8],
}

pub(super) fn fill(it: &isa::Fill, decoder: &mut Decoder) -> Decoded {
    let dst = decoder.view(&it.dst, it.dst_type, it.channels)?;
    let value = u64::from(it.value.0).to_le_bytes();
    Ok(Fill { dst, pattern: std::array::from_fn(|index| value[index % dst.dtype.size()]) }.into())
}

impl Operation for Fill {
    fn observe(&self, context: &mut Context) {
        context.writes(&self.dst);
    }

    fn execute(&self, context: &mut Context) -> Result<Flow, Problem> {
        context.for_each_group(&self.dst, [], |Lane { channels, mut memory, scratch, .. }| {
            let row = scratch.bytes.resized(self.dst.row_bytes().next_multiple_of(self.pattern.len()));
            row.as_chunks_mut().0.fill(self.pattern);
            channels.for_each(|channel| memory.scatter(&self.dst, channel, row));
        });
        Ok(Flow::Next)
    }
}

/// The table that gathers read.
pub(crate) struct PoolBuffer {
    load: LoadPoolBuffer,
    /// One row for each channel.
    rows: Vec<u8>,
}

#[derive(Clone, std::marker::Copy)]
struct LoadPoolBuffer {
    src: View,
    first_index: u32,
    mask: u32,
}

pub(super) fn load_pool_buffer(it: &isa::PoolBufferLoad, decoder: &mut Decoder) -> Decoded {
    decoder.assume("gathers through the pool buffer");
    let src = decoder.view(&it.src, it.src_type, it.channels)?;
    if src.len() > POOL_BUFFER_ELEMENTS {
        refuse!(OutOfBounds, "it loads {} elements, but the pool buffer holds {POOL_BUFFER_ELEMENTS}", src.len());
    }
    Ok(LoadPoolBuffer { src, first_index: it.first_index, mask: it.mask.0 }.into())
}

impl Operation for LoadPoolBuffer {
    fn observe(&self, context: &mut Context) {
        context.reads(&self.src);
    }

    fn execute(&self, context: &mut Context) -> Result<Flow, Problem> {
        let mut rows = vec![0; self.src.channels() * self.src.row_bytes()];
        for (channel, row) in rows.chunks_exact_mut(self.src.row_bytes()).enumerate() {
            context.storage.memory().gather(&self.src, channel, row);
        }
        context.core.pool_buffer = Some(PoolBuffer { load: *self, rows });
        Ok(Flow::Next)
    }
}

struct Gather {
    indices: View,
    dst: View,
    /// What a miss writes, in the low bytes.
    on_miss: Option<[u8; 8]>,
}

pub(super) fn gather(it: &isa::Gather, decoder: &mut Decoder) -> Decoded {
    let indices = decoder.view(&it.indices, it.index_type, it.channels)?;
    let dst = decoder.view(&it.dst, it.dst_type, it.channels)?;
    same_length(indices.len(), &dst)?;
    let on_miss = match it.on_miss {
        OnMiss::IMMEDIATE => Some(u64::from(it.imm.0).to_le_bytes()),
        OnMiss::SKIP => None,
        other => refuse!(Unsupported, "miss behaviour {other}"),
    };
    Ok(Gather { indices, dst, on_miss }.into())
}

impl Operation for Gather {
    fn observe(&self, context: &mut Context) {
        context.report(&self.indices, AccessKind::Read, Purpose::Control);
        let kind = if self.on_miss.is_some() { AccessKind::Write } else { AccessKind::WriteSome };
        context.report(&self.dst, kind, Purpose::Data);
    }

    fn execute(&self, context: &mut Context) -> Result<Flow, Problem> {
        let Some(PoolBuffer { load, rows }) = &context.core.pool_buffer else {
            refuse!(Invalid, "no PoolBufferLoad comes before it");
        };
        same_size(load.src.dtype, self.dst.dtype)?;
        if self.dst.channels > load.src.channels {
            refuse!(OutOfBounds, "it reads {} channels of a pool buffer with {}", self.dst.channels, load.src.channels);
        }
        let (mut memory, scratch, size) = (context.storage.memory(), context.team.scratch(), self.dst.dtype.size());
        let results = scratch.bytes.resized(self.dst.row_bytes());
        for (channel, table) in rows.chunks_exact(load.src.row_bytes()).enumerate().take(self.dst.channels()) {
            memory.gather(&self.dst, channel, results);
            let indices = memory.integers(&self.indices, channel, &mut scratch.staging).map(|index| index as u32);
            for (result, index) in results.chunks_exact_mut(size).zip(indices) {
                if index & !load.mask == load.first_index {
                    let Some(element) = table.chunks_exact(size).nth((index & load.mask) as usize) else {
                        refuse!(
                            OutOfBounds,
                            "index {index} is past the {} elements in the pool buffer",
                            load.src.len()
                        );
                    };
                    result.copy_from_slice(element);
                } else if let Some(immediate) = self.on_miss {
                    result.copy_from_slice(&immediate[..size]);
                }
            }
            memory.scatter(&self.dst, channel, results);
        }
        Ok(Flow::Next)
    }
}
