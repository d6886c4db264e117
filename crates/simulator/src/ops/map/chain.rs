//! The execution of element-wise instructions.

use std::ops::Range;

use npuscope_tensor::Dtype;
use npuscope_tensor::convert::to_f32;

use crate::memory::Memory;
use crate::ops::activation::{self, Function};
use crate::ops::alu::{self, FloatOp};
use crate::ops::context::Lane;
use crate::ops::integer::{self, IntegerOp};
use crate::ops::{Context, Flow, Operation};
use crate::simd::LINE;
use crate::team::{GROUP, Scratch, lock};
use crate::view::View;
use crate::{AccessKind, Problem, Purpose};

/// The second operand of a stage.
pub(super) enum Operand {
    /// A value of this type, in the low bits.
    Constant(Dtype, u64),
    /// One value for each channel.
    Scalars(View),
    /// One value for each element.
    Elements(View),
}

impl Operand {
    pub fn dtype(&self) -> Dtype {
        match self {
            Self::Constant(dtype, _) => *dtype,
            Self::Scalars(view) | Self::Elements(view) => view.dtype,
        }
    }

    fn view(&self) -> Option<&View> {
        match self {
            Self::Constant(..) => None,
            Self::Scalars(view) | Self::Elements(view) => Some(view),
        }
    }

    fn observe(&self, context: &mut Context) {
        match self {
            Self::Constant(..) => {}
            Self::Scalars(view) => context.report(view, AccessKind::Read, Purpose::Scalar),
            Self::Elements(view) => context.reads(view),
        }
    }

    /// The value for each of `channels`, or one value for all. Not for [`Operand::Elements`].
    fn scalars<'a>(&self, memory: &Memory, channels: Range<usize>, values: &'a mut [f32; GROUP]) -> &'a [f32] {
        let (size, mut bytes) = (self.dtype().size(), [0; 8 * GROUP]);
        let count = match self {
            Self::Constant(_, bits) => {
                bytes[..8].copy_from_slice(&bits.to_le_bytes());
                1
            }
            Self::Scalars(view) | Self::Elements(view) => {
                for (element, channel) in bytes.chunks_exact_mut(size).zip(channels.clone()) {
                    element.copy_from_slice(memory.span(view, channel));
                }
                channels.len()
            }
        };
        to_f32(self.dtype(), &bytes[..count * size], &mut values[..count]);
        &values[..count]
    }
}

pub(super) enum FloatStage {
    /// The flag swaps the operands.
    Binary(FloatOp, Operand, bool),
    /// A function, and its parameter if it has one.
    Function(Function, Option<Operand>),
}

/// What an activation does with the per-partition accumulator.
#[derive(Clone, Copy)]
pub(super) struct Sum {
    pub zeroes: bool,
    pub adds: bool,
}

/// Widens to fp32, computes, and rounds once.
pub(super) struct FloatChain {
    pub src: View,
    pub stages: Vec<FloatStage>,
    pub sum: Option<Sum>,
    pub dst: View,
}

impl FloatChain {
    fn operands(&self) -> impl Iterator<Item = &Operand> {
        self.stages.iter().filter_map(|stage| match stage {
            FloatStage::Binary(_, operand, _) => Some(operand),
            FloatStage::Function(_, parameter) => parameter.as_ref(),
        })
    }

    fn compute(&self, mut lane: Lane) {
        let (mut channels, dst, src) = (lane.channels, &self.dst, &self.src);
        // The distance between rows of the tile. Whole lines spare the stages a ragged end.
        let pitch = dst.len().next_multiple_of(LINE);
        if self.stages.is_empty() && self.sum.is_none() {
            while !channels.is_empty() && lane.memory.try_narrow_row(src, dst, channels.start) {
                channels.start += 1;
            }
            if channels.is_empty() {
                return;
            }
        }
        let Scratch { values, operand: other, staging, .. } = lane.scratch;
        let (memory, mut scalars) = (&mut lane.memory, [0.0; GROUP]);
        let tile = values.resized(channels.len() * pitch);
        for (row, channel) in tile.chunks_exact_mut(pitch).zip(channels.clone()) {
            memory.load(src, channel, row, staging);
        }
        for stage in &self.stages {
            match stage {
                FloatStage::Binary(op, Operand::Elements(view), swapped) => {
                    for (row, channel) in tile.chunks_exact_mut(pitch).zip(channels.clone()) {
                        let operands = memory.floats(view, channel).unwrap_or_else(|| {
                            let operands = other.resized(pitch);
                            memory.load(view, channel, operands, staging);
                            operands
                        });
                        alu::combine(*op, *swapped, row, operands);
                    }
                }
                FloatStage::Binary(op, operand, swapped) => {
                    alu::combine_scalars(*op, *swapped, tile, operand.scalars(memory, channels.clone(), &mut scalars));
                }
                FloatStage::Function(function, None) => activation::apply(*function, 0.0, tile),
                FloatStage::Function(function, Some(parameter)) => {
                    let slopes = parameter.scalars(memory, channels.clone(), &mut scalars);
                    for (rows, &slope) in tile.chunks_exact_mut(tile.len() / slopes.len()).zip(slopes) {
                        activation::apply(*function, slope, rows);
                    }
                }
            }
        }
        for (row, channel) in tile.chunks_exact_mut(pitch).zip(channels) {
            memory.store(dst, channel, row, staging);
            if let Some(Sum { zeroes, adds }) = self.sum {
                let added = if adds { alu::reduce(FloatOp::ADD, &mut row[..dst.len()]) } else { 0.0 };
                let sum = &mut lock(&lane.core.sums[channel / GROUP])[channel % GROUP];
                *sum = if zeroes { added } else { *sum + added };
            }
        }
    }
}

impl Operation for FloatChain {
    fn observe(&self, context: &mut Context) {
        context.reads(&self.src);
        self.operands().for_each(|operand| operand.observe(context));
        context.writes(&self.dst);
    }

    fn execute(&self, context: &mut Context) -> Result<Flow, Problem> {
        let sources = std::iter::once(&self.src).chain(self.operands().filter_map(Operand::view));
        context.for_each_group(&self.dst, sources, |lane| self.compute(lane));
        Ok(Flow::Next)
    }
}

pub(super) struct IntegerStage {
    pub op: IntegerOp,
    pub operand: Operand,
    pub swapped: bool,
}

/// Computes exactly, and keeps the low bits.
pub(super) struct IntegerChain {
    pub src: View,
    pub stages: Vec<IntegerStage>,
    pub dst: View,
}

impl IntegerStage {
    fn apply(&self, values: &mut [i128], operands: impl Iterator<Item = i128>) {
        for (value, operand) in values.iter_mut().zip(operands) {
            *value = if self.swapped { self.op.apply(operand, *value) } else { self.op.apply(*value, operand) };
        }
    }
}

impl Operation for IntegerChain {
    fn observe(&self, context: &mut Context) {
        context.reads(&self.src);
        self.stages.iter().for_each(|stage| stage.operand.observe(context));
        context.writes(&self.dst);
    }

    fn execute(&self, context: &mut Context) -> Result<Flow, Problem> {
        let sources = self.stages.iter().filter_map(|stage| stage.operand.view()).chain([&self.src]);
        context.for_each_group(&self.dst, sources, |Lane { channels, mut memory, scratch, .. }| {
            let (staging, mut values) = (&mut scratch.staging, Vec::new());
            for channel in channels {
                values.extend(memory.integers(&self.src, channel, staging));
                for stage in &self.stages {
                    match &stage.operand {
                        Operand::Constant(dtype, bits) => {
                            let constant = integer::read(*dtype, &bits.to_le_bytes()[..dtype.size()]);
                            stage.apply(&mut values, std::iter::repeat(constant));
                        }
                        Operand::Scalars(view) | Operand::Elements(view) => {
                            stage.apply(&mut values, memory.integers(view, channel, staging).cycle());
                        }
                    }
                }
                memory.store_integers(&self.dst, channel, values.drain(..), staging);
            }
        });
        Ok(Flow::Next)
    }
}
