//! DMA. An instruction only triggers a [`Transfer`]; its data moves when the scheduler completes it.

mod descriptor;
mod indirect;
mod side;

use std::sync::Arc;

pub(crate) use indirect::{indirect, range_check};
use npuscope_neuron::isa::{self, DataType, DmaBase, DmaKind, DmaOffset, DmaPattern};
use npuscope_neuron::neff::{self, Dimension, DmaOp, VariableKind};
pub(crate) use side::Side;

use self::descriptor::Descriptor;
use crate::decode::Decoder;
use crate::fault::refuse;
use crate::ops::{Action, Context, Decoded, Flow};
use crate::{DmaMethod, DmaQueue, Problem};

/// What one trigger starts.
pub(crate) struct Transfer {
    pub queue: DmaQueue,
    /// The semaphore that completion adds `increment` to.
    pub semaphore: Option<u8>,
    pub increment: u32,
    descriptors: Vec<Descriptor>,
}

impl Transfer {
    /// Moves the data.
    pub fn perform(&self, context: &mut Context) {
        self.descriptors.iter().for_each(|descriptor| descriptor.perform(context));
    }
}

impl From<Transfer> for Action {
    fn from(transfer: Transfer) -> Self {
        Self::Flow(Flow::StartDma(Arc::new(transfer)))
    }
}

pub(crate) fn queued(it: &isa::DmaTrigger, decoder: &mut Decoder) -> Decoded {
    if it.raw_count != 0 {
        refuse!(Unsupported, "a trigger that counts descriptors");
    }
    let subgraph = decoder.subgraph();
    let found = str::from_utf8(it.queue.as_bytes()).ok().and_then(|queue| subgraph.transfer_index(queue, it.transfer));
    let Some(index) = found else {
        refuse!(Invalid, "it triggers transfer {} of queue {}, which the model does not list", it.transfer, it.queue);
    };
    // A transfer can be long and be triggered from many slots.
    if let Some(known) = decoder.transfers.get(&index) {
        return known.clone().map(|transfer| Action::Flow(Flow::StartDma(transfer)));
    }
    let listed = &subgraph.transfers[index];
    let descriptors = listed.descriptors.iter().map(|it| descriptor(it, decoder)).collect::<Result<_, _>>();
    let transfer = descriptors.map(|descriptors| {
        Arc::new(Transfer {
            queue: DmaQueue::Declared { core: decoder.place.core, index: listed.queue },
            semaphore: listed.semaphore,
            increment: subgraph.queues[listed.queue].num_queues,
            descriptors,
        })
    });
    decoder.transfers.insert(index, transfer.clone());
    transfer.map(|transfer| Action::Flow(Flow::StartDma(transfer)))
}

fn descriptor(it: &neff::Descriptor, decoder: &mut Decoder) -> Result<Descriptor, Problem> {
    if let DmaOp::Unknown(name) = &it.op {
        refuse!(Unsupported, "the DMA operation {name:?}");
    }
    let mut side =
        |region: &neff::Region| decoder.side(region.variable, region.offset, &region.dimensions, region.dtype);
    let dst = side(&it.destination)?;
    let method = match it.op {
        DmaOp::Sum { ref scales } => DmaMethod::Sum(scales.clone()),
        DmaOp::Transpose { rows, columns, element_bytes } => DmaMethod::Transpose {
            rows: rows as usize,
            columns: columns as usize,
            element_bytes: element_bytes as usize,
        },
        _ => return Descriptor::copy(side(&it.sources[0])?, dst),
    };
    Descriptor::new(method, it.sources.iter().map(side).collect::<Result<_, _>>()?, dst)
}

pub(crate) fn inline(it: &isa::DmaDirect2d, decoder: &mut Decoder) -> Decoded {
    if it.kind != DmaKind::DIRECT {
        refuse!(Unsupported, "an inline DMA of kind {}", it.kind);
    }
    let (src, dst) = (inline_side(&it.src, it.src_type, decoder)?, inline_side(&it.dst, it.dst_type, decoder)?);
    Ok(Transfer {
        queue: DmaQueue::Inline { core: decoder.place.core, engine: decoder.place.engine },
        semaphore: Some(it.semaphore),
        increment: it.increment.into(),
        descriptors: vec![Descriptor::copy(src, dst)?],
    }
    .into())
}

fn inline_side(pattern: &DmaPattern, data_type: DataType, decoder: &mut Decoder) -> Result<Side, Problem> {
    let Some((base, offset)) = pattern.address.parts() else {
        refuse!(Unsupported, "the DMA address {}", pattern.address);
    };
    let id = match base {
        DmaBase::Variable(id) => id,
        DmaBase::TableEntry(index) => {
            let entry = decoder.subgraph().variables.iter().rev().find_map(|variable| match &variable.kind {
                VariableKind::DgeTable(ids) => ids.get(index as usize).copied(),
                _ => None,
            });
            entry.ok_or_else(|| Problem::OutOfBounds(format!("the subgraph's dge-table has no entry {index}")))?
        }
    };
    let offset = match offset {
        DmaOffset::Bytes(bytes) => bytes,
        DmaOffset::Register(number) => decoder.register(number)?,
    };
    decoder.assume_if(pattern.run == 0, "a DMA run of 0 standing for 65536 bytes");
    let run = Dimension { step: 1, count: if pattern.run == 0 { 1 << 16 } else { pattern.run.into() } };
    let repeat = |axis: usize| Dimension { step: pattern.steps[axis].into(), count: pattern.counts[axis].into() };
    let (variable, dtype) = (decoder.variable(id)?, decoder.dtype(data_type)?);
    decoder.side(variable, offset.into(), &[run, repeat(0), repeat(1)], dtype)
}
