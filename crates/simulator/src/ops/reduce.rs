//! Reductions within each partition.

use npuscope_neuron::isa::{self, DataType, Dimensions, Pattern, PoolFunction};
use npuscope_tensor::Dtype;

use super::alu::{self, FloatOp};
use super::context::Lane;
use super::integer::{IntegerOp, is_integer_op};
use super::{Context, Decoded, Flow, Operation};
use crate::Problem;
use crate::decode::{Decoder, same_length};
use crate::fault::refuse;
use crate::team::GROUP;
use crate::team::lock;
use crate::view::View;

#[derive(Clone, Copy)]
enum Method {
    /// Each window is loaded as a run, and reduced by itself.
    Windows(FloatOp),
    /// The source is loaded as one row for each position in the window, and the rows are combined.
    Rows(FloatOp),
    Integer(IntegerOp),
}

struct Reduce {
    src: View,
    dst: View,
    method: Method,
    /// Multiplies each result.
    scale: f32,
}

/// The source and destination, and whether the source is walked in the order of [`Method::Rows`].
fn operands(
    (src, src_type): (&Pattern<4>, DataType),
    (dst, dst_type): (&Pattern<4>, DataType),
    channels: u8,
    dimensions: Dimensions,
    may_reorder: bool,
    decoder: &mut Decoder,
) -> Result<(View, View, bool), Problem> {
    if dimensions.name().is_none() {
        refuse!(Unsupported, "reduced dimensions {dimensions}");
    }
    let reduced = usize::from(dimensions.0 - 1);
    decoder.assume_if(reduced > 2, "a reduction of three or four dimensions");
    let product = |counts: &[u16]| counts.iter().map(|&count| usize::from(count)).product::<usize>();
    let (window, results) = (product(&src.counts[..reduced]), product(&src.counts[reduced..]));
    let (mut src, by_rows) = (*src, may_reorder && results > 1 && results >= window.min(usize::from(src.counts[0])));
    if by_rows {
        src.steps.rotate_left(reduced);
        src.counts.rotate_left(reduced);
    }
    let (src, dst) = (decoder.view(&src, src_type, channels)?, decoder.view(dst, dst_type, channels)?);
    same_length(results, &dst)?;
    Ok((src, dst, by_rows))
}

pub(super) fn tensor_reduce(it: &isa::TensorReduce, decoder: &mut Decoder) -> Decoded {
    let is_float = !is_integer_op(it.op);
    let (src, dst, by_rows) =
        operands((&it.src, it.src_type), (&it.dst, it.dst_type), it.channels, it.dimensions, is_float, decoder)?;
    let method = match (is_float, by_rows) {
        (true, true) => Method::Rows(FloatOp::decode(it.op, decoder)?),
        (true, false) => Method::Windows(FloatOp::decode(it.op, decoder)?),
        (false, _) => Method::Integer(IntegerOp::decode(it.op, src.dtype, decoder)?),
    };
    Ok(Reduce { src, dst, method, scale: if it.negate == 0 { 1.0 } else { -1.0 } }.into())
}

pub(super) fn pool(it: &isa::Pool, decoder: &mut Decoder) -> Decoded {
    let (op, scale) = match it.function {
        PoolFunction::MAX => (FloatOp::MAX, 1.0),
        PoolFunction::AVERAGE => (FloatOp::ADD, it.scale),
        other => refuse!(Unsupported, "pool function {other}"),
    };
    decoder.assume_if(it.function == PoolFunction::AVERAGE, "average pooling");
    let (src, dst, by_rows) =
        operands((&it.src, it.src_type), (&it.dst, it.dst_type), it.channels, it.dimensions, true, decoder)?;
    Ok(Reduce { src, dst, method: if by_rows { Method::Rows(op) } else { Method::Windows(op) }, scale }.into())
}

impl Reduce {
    fn reduce(&self, channel: usize, Lane { memory, scratch, .. }: &mut Lane) {
        let (results, window) = (self.dst.len(), self.src.len() / self.dst.len());
        let staging = &mut scratch.staging;
        let row = scratch.values.resized(self.src.len());
        match self.method {
            Method::Rows(op) => {
                memory.load(&self.src, channel, row, staging);
                alu::reduce_rows(op, row, results);
            }
            Method::Windows(op) => {
                memory.load(&self.src, channel, row, staging);
                for index in 0..results {
                    row[index] = alu::reduce(op, &mut row[index * window..][..window]);
                }
            }
            Method::Integer(op) => {
                let values: Vec<_> = memory.integers(&self.src, channel, staging).collect();
                let reduce = |window: &[i128]| window[1..].iter().fold(window[0], |a, &b| op.apply(a, b));
                let results = values.chunks_exact(window).map(|window| reduce(window).wrapping_mul(self.scale as i128));
                return memory.store_integers(&self.dst, channel, results, staging);
            }
        }
        if self.scale != 1.0 {
            row[..results].iter_mut().for_each(|result| *result *= self.scale);
        }
        memory.store(&self.dst, channel, row, staging);
    }
}

impl Operation for Reduce {
    fn observe(&self, context: &mut Context) {
        context.reads(&self.src);
        context.writes(&self.dst);
    }

    fn execute(&self, context: &mut Context) -> Result<Flow, Problem> {
        context.for_each_group(&self.dst, [&self.src], |mut lane| {
            lane.channels.clone().for_each(|channel| self.reduce(channel, &mut lane));
        });
        Ok(Flow::Next)
    }
}

struct ReadAccumulator {
    dst: View,
    negate: bool,
}

pub(super) fn read_accumulator(it: &isa::ReadAccumulator, decoder: &mut Decoder) -> Decoded {
    let dst = decoder.view(&it.dst, it.dst_type, it.channels)?;
    same_length(1, &dst)?;
    decoder.assume_if(it.negate != 0 || dst.dtype != Dtype::F32, "a negated or narrowed accumulator");
    Ok(ReadAccumulator { dst, negate: it.negate != 0 }.into())
}

impl Operation for ReadAccumulator {
    fn observe(&self, context: &mut Context) {
        context.writes(&self.dst);
    }

    fn execute(&self, context: &mut Context) -> Result<Flow, Problem> {
        context.for_each_group(&self.dst, [], |Lane { channels, mut memory, scratch, core }| {
            let sums = *lock(&core.sums[channels.start / GROUP]);
            for (channel, sum) in channels.map(|channel| (channel, sums[channel % GROUP])) {
                memory.store(&self.dst, channel, &[if self.negate { -sum } else { sum }], &mut scratch.staging);
            }
        });
        Ok(Flow::Next)
    }
}
