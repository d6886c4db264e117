//! How far an output is from its reference.

use rayon::prelude::*;

use crate::convert::{self, read};
use crate::{Dtype, Tensor};

/// The largest difference between two tensors. Equal infinities agree, and so do two NaNs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Comparison {
    /// The largest absolute difference. Infinite where only one side is finite.
    pub difference: f64,
    /// The largest finite absolute value in the reference.
    pub scale: f64,
    /// The first element with that difference, counted in row-major order.
    pub place: usize,
    /// The output's value there.
    pub actual: f64,
    /// The reference's value there.
    pub expected: f64,
}

impl Comparison {
    /// The largest difference over the largest expected value, or the difference itself if the reference is all zero.
    pub fn error(&self) -> f64 {
        if self.scale > 0.0 { self.difference / self.scale } else { self.difference }
    }

    fn followed_by(self, later: Self) -> Self {
        let worst = if later.difference > self.difference { later } else { self };
        Self { scale: self.scale.max(later.scale), ..worst }
    }
}

const BLOCK: usize = 2048;

/// Compares two tensors of one shape, by value.
pub fn compare(actual: &Tensor, expected: &Tensor) -> Comparison {
    let block = |index: usize| compare_block(actual, expected, index * BLOCK);
    let blocks = actual.elements().min(expected.elements()).div_ceil(BLOCK);
    if blocks <= 128 {
        (0..blocks).map(block).fold(Comparison::default(), Comparison::followed_by)
    } else {
        (0..blocks).into_par_iter().map(block).reduce(Comparison::default, Comparison::followed_by)
    }
}

fn compare_block(actual: &Tensor, expected: &Tensor, first: usize) -> Comparison {
    let count = BLOCK.min(actual.elements().min(expected.elements()) - first);
    let (ours, theirs) = (widened(actual, first, count), widened(expected, first, count));
    let mut worst = Comparison::default();
    for (place, (&ours, &theirs)) in (first..first + count).zip(ours.iter().zip(&theirs)) {
        if theirs.abs() > worst.scale && theirs.is_finite() {
            worst.scale = theirs.abs();
        }
        let difference = match (ours - theirs).abs() {
            difference if !difference.is_nan() => difference,
            _ if ours == theirs || (ours.is_nan() && theirs.is_nan()) => 0.0,
            _ => f64::INFINITY,
        };
        if difference > worst.difference {
            worst = Comparison { difference, place, actual: ours, expected: theirs, ..worst };
        }
    }
    // Integers beyond 2^53 can differ and still round to the same float.
    if worst.difference == 0.0 && actual.dtype == expected.dtype && matches!(actual.dtype, Dtype::I64 | Dtype::U64) {
        let differs =
            |index: &usize| actual.data[(first + index) * 8..][..8] != expected.data[(first + index) * 8..][..8];
        if let Some(index) = (0..count).find(differs) {
            let (actual, expected) = (ours[index], theirs[index]);
            worst = Comparison { difference: 1.0, place: first + index, actual, expected, ..worst };
        }
    }
    worst
}

fn widened(tensor: &Tensor, first: usize, count: usize) -> [f64; BLOCK] {
    let from = &tensor.data[first * tensor.dtype.size()..][..count * tensor.dtype.size()];
    let mut values = [0.0; BLOCK];
    match tensor.dtype {
        Dtype::U32 => read(from, &mut values, |bytes| u32::from_le_bytes(bytes).into()),
        Dtype::I32 => read(from, &mut values, |bytes| i32::from_le_bytes(bytes).into()),
        Dtype::U64 => read(from, &mut values, |bytes| u64::from_le_bytes(bytes) as f64),
        Dtype::I64 => read(from, &mut values, |bytes| i64::from_le_bytes(bytes) as f64),
        Dtype::F64 => read(from, &mut values, f64::from_le_bytes),
        exact_in_f32 => {
            let mut narrow = [0.0; BLOCK];
            convert::to_f32(exact_in_f32, from, &mut narrow);
            values = narrow.map(f64::from);
        }
    }
    values
}
