//! Gathers and scatters through device addresses that the program computes, and the check that guards them.

use std::sync::Arc;

use npuscope_neuron::isa::{self, ImmediateSource, IndirectMode, LongWord};
use npuscope_neuron::neff::{Dimension, VariableKind};
use npuscope_tensor::Dtype;

use super::{Descriptor, Side, Transfer};
use crate::decode::Decoder;
use crate::fault::refuse;
use crate::ops::{Context, Decoded, Flow, Operation};
use crate::view::View;
use crate::{AccessKind, DmaQueue, Problem, Purpose};

/// More addresses than this would not fit in SBUF.
const MAX_ADDRESSES: usize = 1 << 22;

struct Indirect {
    it: isa::DmaIndirect,
    addresses: Side,
    /// The places of the direct side's variable and of the queue in the subgraph's lists.
    variable: usize,
    queue: usize,
}

pub(crate) fn indirect(it: &isa::DmaIndirect, decoder: &mut Decoder) -> Decoded {
    let subgraph = decoder.subgraph();
    if it.mode.name().is_none() {
        refuse!(Unsupported, "indirect mode {}", it.mode);
    }
    let Some(queue) = subgraph.queues.iter().position(|queue| queue.indirect_memcpy) else {
        refuse!(Invalid, "the subgraph has no queue for indirect copies");
    };
    let Some(sbuf) = subgraph.variables.iter().position(|variable| variable.kind == VariableKind::StateBuffer) else {
        refuse!(Invalid, "the subgraph has no state buffer");
    };
    decoder.assume_if(it.pointer_counts[0] != 1, "several addresses per partition in an indirect DMA");
    let list = [
        Dimension { step: 1, count: 8 },
        Dimension { step: 8 * i64::from(it.pointer_steps[0]), count: it.pointer_counts[0].into() },
        Dimension { step: it.pointer_steps[1].into(), count: it.pointer_counts[1].into() },
    ];
    let addresses = decoder.side(sbuf, it.pointers.0.into(), &list, Dtype::U64)?;
    let runs = u64::from(it.counts[0]) * u64::from(it.counts[1]);
    if addresses.elements() as u64 != runs || addresses.elements() > MAX_ADDRESSES {
        refuse!(Invalid, "it has {} addresses for {runs} runs", addresses.elements());
    }
    // Checked as a whole now, although the runs are cut out of it one by one later.
    let repeat = |axis: usize| Dimension { step: it.steps[axis].into(), count: it.counts[axis].into() };
    let direct = [Dimension { step: 1, count: it.run.into() }, repeat(0), repeat(1)];
    let variable = decoder.variable(it.variable.into())?;
    decoder.side(variable, it.offset.0.into(), &direct, Dtype::U8)?;
    Ok(Indirect { it: *it, addresses, variable, queue }.into())
}

impl Indirect {
    fn descriptor(&self, index: usize, address: u64, decoder: &mut Decoder) -> Result<Descriptor, Problem> {
        let it = &self.it;
        let Some((variable, offset)) = decoder.layout.locate(decoder.place.core, address) else {
            refuse!(OutOfBounds, "address {index} of its list is {address:#x}, which is in no tensor");
        };
        let run = [Dimension { step: 1, count: it.run.into() }];
        let far = decoder.side(variable, offset, &run, Dtype::U8)?;
        if far.block == self.addresses.block {
            refuse!(Unsupported, "an indirect address in SBUF");
        }
        let (inner, outer) = (index as i64 % i64::from(it.counts[0]), index as i64 / i64::from(it.counts[0]));
        let offset = i64::from(it.offset.0) + inner * i64::from(it.steps[0]) + outer * i64::from(it.steps[1]);
        let near = decoder.side(self.variable, offset as u64, &run, Dtype::U8)?;
        if it.mode == IndirectMode::GATHER { Descriptor::copy(far, near) } else { Descriptor::copy(near, far) }
    }
}

impl Operation for Indirect {
    fn observe(&self, context: &mut Context) {
        self.addresses.report(context, AccessKind::Read, Purpose::Address);
    }

    fn execute(&self, context: &mut Context) -> Result<Flow, Problem> {
        let mut list = vec![0; self.addresses.bytes];
        self.addresses.cursor(0).read(&context.storage.memory(), &mut list);
        let descriptors = context.program.with_decoder(context.place, context.registers, |decoder| {
            let addresses = list.as_chunks().0.iter().map(|&bytes| u64::from_le_bytes(bytes));
            addresses
                .enumerate()
                .map(|(index, address)| self.descriptor(index, address, decoder))
                .collect::<Result<_, _>>()
        })?;
        let queue = &context.program.neff().subgraphs[context.place.core].queues[self.queue];
        Ok(Flow::StartDma(Arc::new(Transfer {
            queue: DmaQueue::Declared { core: context.place.core, index: self.queue },
            semaphore: queue.semaphore_set.first().copied(),
            // The queue is used twice: once to write the descriptors, and once to run them.
            increment: queue.num_queues.wrapping_mul(2),
            descriptors,
        })))
    }
}

enum Bound {
    Constant(i128),
    PerChannel(View),
}

struct RangeCheck {
    src: View,
    /// The minimum and the size.
    bounds: [Bound; 2],
}

pub(crate) fn range_check(it: &isa::RangeCheck, decoder: &mut Decoder) -> Decoded {
    let src = decoder.view(&it.src, it.src_dst_types.first(), it.channels)?;
    let mut bound = |value: LongWord, source, data_type| match source {
        ImmediateSource::SLOT => Ok(Bound::Constant(value.0.into())),
        ImmediateSource::POINTER => decoder.scalars(value.0 as u32, data_type, it.channels).map(Bound::PerChannel),
        other => refuse!(Unsupported, "a bound from source {other}"),
    };
    let minimum = bound(it.minimum, it.minimum_source, it.imm_types.first())?;
    Ok(RangeCheck { src, bounds: [minimum, bound(it.size, it.size_source, it.imm_types.second())?] }.into())
}

impl Operation for RangeCheck {
    fn observe(&self, context: &mut Context) {
        context.report(&self.src, AccessKind::Read, Purpose::Address);
        for bound in &self.bounds {
            if let Bound::PerChannel(view) = bound {
                context.report(view, AccessKind::Read, Purpose::Address);
            }
        }
    }

    /// The chip probably skips the whole copy after a failed check. That gives a wrong result, so here it is a fault.
    fn execute(&self, context: &mut Context) -> Result<Flow, Problem> {
        let (memory, scratch) = context.serial();
        for channel in 0..self.src.channels() {
            let [minimum, size] = self.bounds.each_ref().map(|bound| match bound {
                Bound::Constant(value) => *value,
                Bound::PerChannel(view) => memory.integers(view, channel, &mut scratch.staging).next().unwrap_or(0),
            });
            let mut offsets =
                memory.integers(&self.src, channel, &mut scratch.staging).map(|it| it.wrapping_sub(minimum));
            if let Some(offset) = offsets.find(|offset| !(0..size).contains(offset)) {
                refuse!(OutOfBounds, "an index in channel {channel} selects byte {offset} of a tensor that has {size}");
            }
        }
        Ok(Flow::Next)
    }
}
