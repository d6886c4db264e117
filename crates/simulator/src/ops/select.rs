//! Instructions that choose each element by a predicate or by its position.

use npuscope_neuron::isa::{self, Comparison, SelectTest};
use npuscope_tensor::convert::from_f32;

use super::context::Lane;
use super::{Context, Decoded, Flow, Operation};
use crate::decode::{Decoder, same_length};
use crate::fault::refuse;
use crate::memory::Memory;
use crate::team::Scratch;
use crate::view::View;
use crate::{AccessKind, Problem, Purpose};

/// One channel of `src` as elements of `dst`'s type, in `scratch.bytes`. Equal types keep their bits.
fn converted(src: &View, dst: &View, channel: usize, memory: &Memory, scratch: &mut Scratch) {
    let row = scratch.bytes.resized(dst.row_bytes());
    if src.dtype == dst.dtype {
        memory.gather(src, channel, row);
    } else {
        let values = scratch.values.resized(src.len());
        memory.load(src, channel, values, &mut scratch.staging);
        from_f32(dst.dtype, values, row);
    }
}

struct CopyPredicated {
    predicate: View,
    src: View,
    dst: View,
}

pub(super) fn copy_predicated(it: &isa::TensorTensor, decoder: &mut Decoder) -> Decoded {
    let predicate = decoder.view(&it.src0, it.src_types.first(), it.channels)?;
    let src = decoder.view(&it.src1, it.src_types.second(), it.channels)?;
    let dst = decoder.view(&it.dst, it.dst_type, it.channels)?;
    same_length(predicate.len(), &dst)?;
    same_length(src.len(), &dst)?;
    Ok(CopyPredicated { predicate, src, dst }.into())
}

impl Operation for CopyPredicated {
    fn observe(&self, context: &mut Context) {
        context.report(&self.predicate, AccessKind::Read, Purpose::Control);
        context.reads(&self.src);
        context.report(&self.dst, AccessKind::WriteSome, Purpose::Data);
    }

    fn execute(&self, context: &mut Context) -> Result<Flow, Problem> {
        let Self { predicate, src, dst } = self;
        let (size, inner) = (dst.dtype.size(), dst.walk.axes[0]);
        context.for_each_group(dst, [predicate, src], |Lane { channels, mut memory, scratch, .. }| {
            for channel in channels {
                converted(src, dst, channel, &memory, scratch);
                let chosen = scratch.operand.resized(dst.len());
                memory.load(predicate, channel, chosen, &mut scratch.staging);
                let (row, span) = (scratch.bytes.first(dst.row_bytes()), memory.span_mut(dst, channel));
                dst.walk.for_each_run(|first, start| {
                    for index in (0..inner.count as usize).filter(|index| chosen[first + index] != 0.0) {
                        let at = start.wrapping_add_signed(index as isize * inner.step as isize);
                        span[at..at + size].copy_from_slice(&row[(first + index) * size..][..size]);
                    }
                });
            }
        });
        Ok(Flow::Next)
    }
}

/// `base + channel * channel_multiplier + sum of index * step`, in 32 bits.
struct Ramp {
    base: i32,
    steps: [i16; 4],
    counts: [u16; 4],
    channel_multiplier: i32,
}

impl Ramp {
    fn len(&self) -> usize {
        self.counts.iter().fold(1, |len: usize, &count| len.saturating_mul(count.into()))
    }

    fn values(&self, channel: usize) -> impl Iterator<Item = i32> {
        let first = self.base.wrapping_add(self.channel_multiplier.wrapping_mul(channel as i32));
        let along = move |axis: usize, start: i32| {
            (0..self.counts[axis]).map(move |index| start.wrapping_add(i32::from(index) * i32::from(self.steps[axis])))
        };
        along(3, first).flat_map(move |w| along(2, w)).flat_map(move |z| along(1, z)).flat_map(move |y| along(0, y))
    }
}

struct Iota {
    ramp: Ramp,
    dst: View,
}

pub(super) fn iota(it: &isa::Iota, decoder: &mut Decoder) -> Decoded {
    let ramp = Ramp { base: it.base, steps: it.steps, counts: it.counts, channel_multiplier: it.channel_multiplier };
    let dst = decoder.view(&it.dst, it.dst_type, it.channels)?;
    same_length(ramp.len(), &dst)?;
    Ok(Iota { ramp, dst }.into())
}

impl Operation for Iota {
    fn observe(&self, context: &mut Context) {
        context.writes(&self.dst);
    }

    fn execute(&self, context: &mut Context) -> Result<Flow, Problem> {
        context.for_each_group(&self.dst, [], |Lane { channels, mut memory, scratch, .. }| {
            for channel in channels {
                memory.store_integers(
                    &self.dst,
                    channel,
                    self.ramp.values(channel).map(i128::from),
                    &mut scratch.staging,
                );
            }
        });
        Ok(Flow::Next)
    }
}

struct AffineSelect {
    ramp: Ramp,
    test: Comparison,
    src: View,
    dst: View,
    /// An element of `dst`'s type, in the low bytes.
    fill: [u8; 8],
}

pub(super) fn affine_select(it: &isa::AffineSelect, decoder: &mut Decoder) -> Decoded {
    decoder.assume("AffineSelect");
    let ramp = Ramp { base: it.base, steps: it.steps, counts: it.counts, channel_multiplier: it.channel_multiplier };
    let src = decoder.view(&it.src, it.src_dst_types.first(), it.channels)?;
    let dst = decoder.view(&it.dst, it.src_dst_types.second(), it.channels)?;
    same_length(ramp.len(), &dst)?;
    same_length(src.len(), &dst)?;
    let test = match it.test {
        SelectTest::GT => Comparison::Greater,
        SelectTest::GE => Comparison::GreaterOrEqual,
        SelectTest::EQ => Comparison::Equal,
        SelectTest::NE => Comparison::NotEqual,
        other => refuse!(Unsupported, "test {other}"),
    };
    let mut fill = [0; 8];
    from_f32(dst.dtype, &[f32::from_bits(decoder.register(it.fill_register)?)], &mut fill[..dst.dtype.size()]);
    Ok(AffineSelect { ramp, test, src, dst, fill }.into())
}

impl Operation for AffineSelect {
    fn observe(&self, context: &mut Context) {
        context.reads(&self.src);
        context.writes(&self.dst);
    }

    fn execute(&self, context: &mut Context) -> Result<Flow, Problem> {
        let Self { ramp, test, src, dst, fill } = self;
        let size = dst.dtype.size();
        context.for_each_group(dst, [src], |Lane { channels, mut memory, scratch, .. }| {
            for channel in channels {
                converted(src, dst, channel, &memory, scratch);
                let row = scratch.bytes.resized(dst.row_bytes());
                for (element, position) in row.chunks_exact_mut(size).zip(ramp.values(channel)) {
                    if !test.holds(position, 0) {
                        element.copy_from_slice(&fill[..size]);
                    }
                }
                memory.scatter(dst, channel, row);
            }
        });
        Ok(Flow::Next)
    }
}
