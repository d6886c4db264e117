//! The PE array: a stationary matrix is loaded, and moving matrices are multiplied with it into PSUM.

mod fusion;
#[cfg(target_arch = "x86_64")]
mod packed;
mod product;
mod transpose;
mod weights;
mod written;

pub(crate) use fusion::fuse_fp32_halves;
use npuscope_neuron::isa::{self, DataType, Fp32Part};
use npuscope_tensor::Dtype;

use self::product::{Deposit, Product};
use self::weights::{Source, Weights};
use self::written::{Coverage, Written};
use super::{Context, Decoded, Flow, Operation};
use crate::decode::{Decoder, same_length};
use crate::fault::refuse;
use crate::team::GROUP;
use crate::view::View;
use crate::{AccessKind, Problem, Purpose};

/// Below this many multiplications, handing work to another thread costs more than it saves.
const SMALLEST_SPLIT: usize = 1 << 15;
/// The same for a load, in weights.
const SMALLEST_SPLIT_LOAD: usize = 1 << 11;
pub(crate) const START_GROUP: u8 = 1;

/// The state of one core's array.
#[derive(Default)]
pub(crate) struct Array {
    /// Separate matrices can sit in different parts of the array. Each is kept under its first row and column group.
    tiles: [Tile; 16],
    written: Written,
    /// The multiplications and additions done.
    pub flops: u64,
}

#[derive(Default)]
struct Tile {
    source: Option<Source>,
    /// Whether `weights` has been left unfilled, for the one product that follows to read `source` itself.
    is_deferred: bool,
    weights: Weights,
}

pub(crate) fn tile_index(row_groups: u8, column_groups: u8) -> usize {
    (row_groups.trailing_zeros() % 4 * 4 + column_groups.trailing_zeros() % 4) as usize
}

/// The part of each value that a pass of an fp32 product takes.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    Whole,
    High,
    Low,
}

impl Part {
    fn decode(part: Fp32Part, dtype: Dtype) -> Result<Self, Problem> {
        Ok(match part {
            _ if dtype != Dtype::F32 => Self::Whole,
            Fp32Part::NONE | Fp32Part::LOW_HIGH => Self::Whole,
            Fp32Part::HIGH => Self::High,
            Fp32Part::LOW => Self::Low,
            other => refuse!(Unsupported, "fp32 part {other}"),
        })
    }

    /// The chip's own split is not known. Any split whose parts add up to the value gives the same product.
    #[inline(always)]
    fn apply(self, values: &mut [f32]) {
        let high = |value: f32| if value.is_nan() { value } else { f32::from_bits(value.to_bits() & 0xffff_0000) };
        match self {
            Self::Whole => {}
            Self::High => values.iter_mut().for_each(|value| *value = high(*value)),
            Self::Low => values.iter_mut().for_each(|it| *it = if it.is_finite() { *it - high(*it) } else { 0.0 }),
        }
    }
}

/// An operand of the array, which multiplies floats and bytes.
fn operand(pattern: &isa::Pattern<3>, code: DataType, rows: u8, decoder: &mut Decoder) -> Result<View, Problem> {
    let view = decoder.view(pattern, code, rows)?;
    if !view.dtype.is_float() && view.dtype != Dtype::U8 {
        refuse!(Unsupported, "a matrix product of {code}");
    }
    if decoder.is_psum(&view) {
        refuse!(Invalid, "the PE array reads only SBUF");
    }
    Ok(view)
}

struct LoadWeights {
    source: Source,
    tile: usize,
    is_deferred: bool,
}

pub(super) fn load_weights(it: &isa::LdWeights, decoder: &mut Decoder) -> Decoded {
    let src = operand(&it.src, it.src_type, it.rows, decoder)?.reversed();
    if src.len() > isa::PARTITIONS {
        refuse!(OutOfBounds, "it loads {} columns into an array of {}", src.len(), isa::PARTITIONS);
    }
    let part = if it.transpose != 0 { Part::Whole } else { Part::decode(it.fp32_part, src.dtype)? };
    let is_deferred = decoder.registers.is_none() && fusion::can_defer(it, decoder.code_from_here());
    Ok(LoadWeights {
        source: Source { view: src, part },
        tile: tile_index(it.row_groups, it.column_groups),
        is_deferred,
    }
    .into())
}

impl Operation for LoadWeights {
    fn observe(&self, context: &mut Context) {
        context.reads(&self.source.view);
    }

    fn execute(&self, context: &mut Context) -> Result<Flow, Problem> {
        let tile = &mut context.core.array.tiles[self.tile];
        (tile.source, tile.is_deferred) = (Some(self.source), self.is_deferred);
        if !self.is_deferred {
            let (view, memory) = (&self.source.view, context.storage.memory());
            let split = view.len() > GROUP && view.len() * view.channels() >= SMALLEST_SPLIT_LOAD;
            context
                .team
                .run(split, &|share, scratch| tile.weights.load(&self.source, share, &memory, &mut scratch.staging));
        }
        Ok(Flow::Next)
    }
}

struct Multiply {
    src: View,
    dst: View,
    part: Part,
    tile: usize,
    transposes: bool,
    starts_group: bool,
}

pub(super) fn multiply(it: &isa::Matmul, decoder: &mut Decoder) -> Decoded {
    let src = operand(&it.src, it.src_type, it.rows, decoder)?;
    let transposes = it.transpose != 0;
    let dst_type = match it.src_type {
        same if transposes => same,
        DataType::U8 => DataType::I32,
        _ => DataType::FP32,
    };
    let dst = decoder.view(&it.dst, dst_type, it.columns)?;
    same_length(src.len(), &dst)?;
    if !decoder.is_psum(&dst) || !(dst.offset as usize).is_multiple_of(dst.dtype.size()) || dst.partition % 32 != 0 {
        refuse!(Invalid, "the PE array writes only aligned elements of PSUM, from partition 0, 32, 64 or 96");
    }
    if dst.len() > isa::PSUM_PARTITION_BYTES as usize {
        refuse!(OutOfBounds, "it writes {} elements to each partition of PSUM", dst.len());
    }
    let (part, tile) = (Part::decode(it.fp32_part, src.dtype)?, tile_index(it.row_groups, it.column_groups));
    Ok(Multiply { src, dst, part, tile, transposes, starts_group: it.flags & START_GROUP != 0 }.into())
}

impl Operation for Multiply {
    fn observe(&self, context: &mut Context) {
        context.reads(&self.src);
        let replaces = self.transposes || context.core.array.written.is_fresh(&self.dst, self.starts_group);
        context.report(&self.dst, if replaces { AccessKind::Write } else { AccessKind::Accumulate }, Purpose::Data);
    }

    fn execute(&self, context: &mut Context) -> Result<Flow, Problem> {
        let Self { src, dst, .. } = self;
        let (array, mut memory) = (&mut context.core.array, context.storage.memory());
        let tile = &array.tiles[self.tile];
        let fits = |source: &Source| source.view.channels == src.channels && source.view.len() >= dst.channels();
        let Some(source) = tile.source.filter(fits) else {
            refuse!(Invalid, "it needs {} x {} weights, which have not been loaded", src.channels, dst.channels);
        };
        let deposit = if self.transposes {
            Deposit::Replace
        } else {
            match array.written.cover(dst, self.starts_group, &mut memory) {
                Coverage::None => Deposit::Replace,
                Coverage::Some => Deposit::Add,
            }
        };
        let multiplications = src.channels() * dst.channels() * dst.len();
        array.flops += 2 * multiplications as u64;
        let is_identity = self.part != Part::Low && transpose::is_identity(src, &memory);
        let split = multiplications >= SMALLEST_SPLIT && dst.channels() > GROUP;
        let (weights, is_deferred) = (&tile.weights, tile.is_deferred);
        let (src, dst, part, transposes, memory) = (*src, *dst, self.part, self.transposes, &memory);
        context.team.run(split, &move |share, scratch| {
            if is_deferred {
                weights.load(&source, share, memory, &mut scratch.staging);
            }
            let product =
                Product { weights, source: &source, src: &src, part, dst: &dst, deposit, transposes, is_identity };
            // SAFETY: every share reads only SBUF and its own channels of PSUM, and writes only the latter.
            product.compute(share, &mut unsafe { memory.alias() }, scratch);
        });
        Ok(Flow::Next)
    }
}
