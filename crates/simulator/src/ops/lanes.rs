//! Instructions that move data between partitions.

use std::ops::Range;

use npuscope_neuron::isa::{self, AluOp, CrossLaneAxis, CrossLaneOp};

use super::alu::{self, FloatOp};
use super::integer::IntegerOp;
use super::map::Domain;
use super::moves::same_size;
use super::{Context, Decoded, Flow, Operation};
use crate::Problem;
use crate::decode::{Decoder, same_length};
use crate::fault::refuse;
use crate::view::{Axis, View, Walk};

/// Shuffles and transpositions stay within groups of this many partitions.
const QUADRANT: usize = 32;
/// The selector that leaves a partition alone.
const KEEP: u8 = 255;

enum Combine {
    /// The operation, and a factor for each element.
    Float(FloatOp, f32),
    Integer(IntegerOp),
}

struct Reduce {
    src: View,
    dst: View,
    combine: Combine,
}

pub(super) fn reduce(it: &isa::CrossLaneReduce, domain: Domain, decoder: &mut Decoder) -> Decoded {
    let (mut src, mut dst) = (decoder.view(&it.src, it.src_type, it.channels)?, decoder.view(&it.dst, it.dst_type, 1)?);
    match it.axis {
        CrossLaneAxis::PARTITIONS => same_length(src.len(), &dst)?,
        CrossLaneAxis::ALL => same_length(1, &dst)?,
        other => refuse!(Unsupported, "reduction axis {other}"),
    }
    let is_checked = it.op == CrossLaneOp::SUM && it.axis == CrossLaneAxis::PARTITIONS;
    decoder.assume_if(!is_checked, "a reduction across partitions other than a plain sum");
    let mut bitwise = |op| {
        (src, dst) = (src.raw_bits(), dst.raw_bits());
        IntegerOp::decode(op, src.dtype, decoder).map(Combine::Integer)
    };
    let combine = match (it.op, domain) {
        (CrossLaneOp::SUM, Domain::Arith) => Combine::Float(FloatOp::ADD, 1.0),
        (CrossLaneOp::SCALED_SUM, Domain::Arith) => Combine::Float(FloatOp::ADD, it.scale),
        (CrossLaneOp::MAX, Domain::Arith) => Combine::Float(FloatOp::MAX, 1.0),
        (CrossLaneOp::OR, Domain::Bitvec) => bitwise(AluOp::BIT_OR)?,
        (CrossLaneOp::AND, Domain::Bitvec) => bitwise(AluOp::BIT_AND)?,
        (CrossLaneOp::XOR, Domain::Bitvec) => bitwise(AluOp::BIT_XOR)?,
        (other, _) => refuse!(Unsupported, "the reduction {other} under this opcode"),
    };
    Ok(Reduce { src, dst, combine }.into())
}

impl Operation for Reduce {
    fn observe(&self, context: &mut Context) {
        context.reads(&self.src);
        context.writes(&self.dst);
    }

    fn execute(&self, context: &mut Context) -> Result<Flow, Problem> {
        let (Self { src, dst, .. }, (mut memory, scratch)) = (self, context.serial());
        let staging = &mut scratch.staging;
        match self.combine {
            Combine::Float(op, scale) => {
                let (results, row) = (scratch.values.resized(src.len()), scratch.operand.resized(src.len()));
                for channel in 0..src.channels() {
                    memory.load(src, channel, row, staging);
                    row.iter_mut().for_each(|value| *value *= scale);
                    if channel == 0 { results.copy_from_slice(row) } else { alu::combine(op, false, results, row) }
                }
                if dst.len() == 1 {
                    results[0] = alu::reduce(op, results);
                }
                memory.store(dst, 0, results, staging);
            }
            Combine::Integer(op) => {
                let mut results: Vec<_> = memory.integers(src, 0, staging).collect();
                for channel in 1..src.channels() {
                    for (result, value) in results.iter_mut().zip(memory.integers(src, channel, staging)) {
                        *result = op.apply(*result, value);
                    }
                }
                if dst.len() == 1 {
                    results[0] = results[1..].iter().fold(results[0], |a, &b| op.apply(a, b));
                }
                memory.store_integers(dst, 0, results, staging);
            }
        }
        Ok(Flow::Next)
    }
}

pub(super) struct LoadSelector(pub [u8; QUADRANT]);

impl Operation for LoadSelector {
    fn observe(&self, _: &mut Context) {}

    fn execute(&self, context: &mut Context) -> Result<Flow, Problem> {
        context.core.selector = Some(self.0);
        Ok(Flow::Next)
    }
}

fn selector(context: &Context) -> Result<[u8; QUADRANT], Problem> {
    context.core.selector.ok_or_else(|| Problem::Invalid("no LoadMaskSelect comes before it".to_owned()))
}

/// The runs of consecutive numbers in a set of channels or columns.
fn runs(members: impl Iterator<Item = usize>) -> impl Iterator<Item = Range<usize>> {
    let mut set = members.fold(0u128, |set, member| set | 1 << member);
    std::iter::from_fn(move || {
        let first = (set != 0).then(|| set.trailing_zeros())?;
        let end = first + (set >> first).trailing_ones();
        set &= u128::MAX.checked_shl(end).unwrap_or(0);
        Some(first as usize..end as usize)
    })
}

struct Shuffle {
    src: View,
    dst: View,
}

pub(super) fn shuffle(it: &isa::Unary, decoder: &mut Decoder) -> Decoded {
    let (src, dst) = decoder.unary(it)?;
    same_length(src.len(), &dst)?;
    same_size(src.dtype, dst.dtype)?;
    Ok(Shuffle { src, dst }.into())
}

impl Shuffle {
    /// The source and destination channel of each move.
    fn moves(&self, context: &Context) -> Result<Vec<(usize, usize)>, Problem> {
        let selector = selector(context)?;
        let written = (0..self.dst.channels()).filter(|to| selector[to % QUADRANT] != KEEP);
        let source = |to: usize| {
            let (within, first) = (usize::from(selector[to % QUADRANT]), to - to % QUADRANT);
            if within >= QUADRANT || first + within >= self.src.channels() {
                refuse!(OutOfBounds, "channel {to} selects channel {within} of its group, which is not there");
            }
            Ok((first + within, to))
        };
        written.map(source).collect()
    }
}

impl Operation for Shuffle {
    fn observe(&self, context: &mut Context) {
        let moves = self.moves(context).unwrap_or_default();
        runs(moves.iter().map(|&(from, _)| from)).for_each(|channels| context.reads(&self.src.narrowed(channels)));
        runs(moves.iter().map(|&(_, to)| to)).for_each(|channels| context.writes(&self.dst.narrowed(channels)));
    }

    fn execute(&self, context: &mut Context) -> Result<Flow, Problem> {
        let moves = self.moves(context)?;
        let ((mut memory, scratch), row_bytes) = (context.serial(), self.src.row_bytes());
        for moves in moves.chunk_by(|a, b| a.1 / QUADRANT == b.1 / QUADRANT) {
            let rows = scratch.bytes.resized(moves.len() * row_bytes);
            for (row, &(from, _)) in rows.chunks_exact_mut(row_bytes).zip(moves) {
                memory.gather(&self.src, from, row);
            }
            for (row, &(_, to)) in rows.chunks_exact(row_bytes).zip(moves) {
                memory.scatter(&self.dst, to, row);
            }
        }
        Ok(Flow::Next)
    }
}

/// The destination may be shorter than the source. It then takes the first elements of each transposed row.
struct Transpose {
    src: View,
    dst: View,
    masked: bool,
}

pub(super) fn transpose(it: &isa::StreamTranspose, decoder: &mut Decoder) -> Decoded {
    let src = decoder.view(&it.src, it.src_type, it.channels)?;
    let dst = decoder.view(&it.dst, it.dst_type, it.channels)?;
    same_size(src.dtype, dst.dtype)?;
    if !src.channels().is_multiple_of(QUADRANT) || !src.len().is_multiple_of(QUADRANT) || dst.len() > src.len() {
        let (channels, len) = (src.channels(), src.len());
        refuse!(Unsupported, "a transposition of {channels} channels of {len} elements into {}", dst.len());
    }
    Ok(Transpose { src, dst, masked: it.masked != 0 }.into())
}

impl Transpose {
    /// These columns of each source block that reaches the result. Compilers let other work overwrite the rest.
    fn used(&self, columns: Range<usize>) -> View {
        let Axis { step, count } = self.src.walk.axes[0];
        if count != self.src.len || step < 0 {
            return self.src;
        }
        let (width, blocks) = (columns.len() as u32, self.dst.len().div_ceil(QUADRANT) as u32);
        let axes = [Axis { step, count: width }, Axis { step: step * QUADRANT as i32, count: blocks }];
        let offset = self.src.offset + columns.start as u32 * step as u32;
        View { offset, len: width * blocks, walk: Walk::new(axes, self.src.dtype.size()), ..self.src }
    }

    fn selector(&self, context: &Context) -> Result<[u8; QUADRANT], Problem> {
        if self.masked { selector(context) } else { Ok([0; QUADRANT]) }
    }
}

impl Operation for Transpose {
    fn observe(&self, context: &mut Context) {
        let selector = self.selector(context).unwrap_or([KEEP; _]);
        // Only as many source channels reach the result as it has elements.
        for columns in runs((0..QUADRANT).filter(|&column| selector[column] != KEEP)) {
            for first in (0..self.src.channels()).step_by(QUADRANT) {
                context.reads(&self.used(columns.clone()).narrowed(first..first + self.dst.len().min(QUADRANT)));
            }
        }
        let written = (0..self.dst.channels()).filter(|channel| selector[channel % QUADRANT] != KEEP);
        runs(written).for_each(|channels| context.writes(&self.dst.narrowed(channels)));
    }

    fn execute(&self, context: &mut Context) -> Result<Flow, Problem> {
        let selector = self.selector(context)?;
        let (Self { src, dst, .. }, (mut memory, scratch)) = (self, context.serial());
        let (size, row_bytes) = (src.dtype.size(), src.row_bytes());
        let (rows, result) = (scratch.bytes.resized(QUADRANT * row_bytes), scratch.staging.resized(dst.row_bytes()));
        for first in (0..src.channels()).step_by(QUADRANT) {
            for (channel, row) in (first..).zip(rows.chunks_exact_mut(row_bytes)) {
                memory.gather(src, channel, row);
            }
            for column in (0..QUADRANT).filter(|&column| selector[column] != KEEP) {
                for (index, element) in result.chunks_exact_mut(size).enumerate() {
                    let (block_start, row) = (index - index % QUADRANT, index % QUADRANT);
                    element.copy_from_slice(&rows[row * row_bytes + (block_start + column) * size..][..size]);
                }
                memory.scatter(dst, first + column, result);
            }
        }
        Ok(Flow::Next)
    }
}
