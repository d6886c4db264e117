//! A summary of a tensor's values.

use rayon::prelude::*;

use crate::{Tensor, convert};

/// The extremes of a tensor, rounded to float32.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ValueRange {
    /// The smallest finite element. Above `max` if there is none.
    pub min: f32,
    /// The largest finite element.
    pub max: f32,
    /// The number of NaNs and infinities.
    pub non_finite: u64,
}

impl ValueRange {
    const EMPTY: Self = Self { min: f32::INFINITY, max: f32::NEG_INFINITY, non_finite: 0 };

    /// Looks at every element of `tensor`.
    pub fn of(tensor: &Tensor) -> Self {
        const BLOCK: usize = 4096;
        let block = |bytes: &[u8]| {
            let mut values = [0.0; BLOCK];
            let values = &mut values[..bytes.len() / tensor.dtype.size()];
            convert::to_f32(tensor.dtype, bytes, values);
            // Integers that sort like the floats, because the compiler vectorises their minimum and maximum.
            let ordered = |bits: i32| bits ^ (bits >> 31 & i32::MAX);
            let (mut min, mut max, mut non_finite) =
                (ordered(Self::EMPTY.min.to_bits() as i32), ordered(Self::EMPTY.max.to_bits() as i32), 0u32);
            for value in values {
                let (key, is_finite) = (ordered(value.to_bits() as i32), value.is_finite());
                min = min.min(if is_finite { key } else { i32::MAX });
                max = max.max(if is_finite { key } else { i32::MIN });
                non_finite += u32::from(!is_finite);
            }
            let [min, max] = [min, max].map(|key| f32::from_bits(ordered(key) as u32));
            Self { min, max, non_finite: non_finite.into() }
        };
        let both = |a: Self, b: Self| Self {
            min: a.min.min(b.min),
            max: a.max.max(b.max),
            non_finite: a.non_finite + b.non_finite,
        };
        tensor.data.par_chunks(BLOCK * tensor.dtype.size()).with_min_len(64).map(block).reduce(|| Self::EMPTY, both)
    }
}
