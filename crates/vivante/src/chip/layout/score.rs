//! How well each column of a table agrees with each field of a header, over the chips that both list.

use std::collections::HashMap;

use super::{Column, Pairs};

/// The share of rows in which a field may differ between two releases.
const NOISE: f32 = 0.02;

/// Chips come in families, so more rows than this add no independent evidence.
const INDEPENDENT_ROWS: f32 = 30.0;

/// The share of rows that must agree before a name is taken. One may always differ, as when a chip is revised.
const AGREEMENT: f32 = 0.95;

/// The evidence that one column is one field.
#[derive(Clone, Copy)]
pub(super) struct Score {
    /// The log-likelihood against chance, limited so that no single pair can override the order.
    pub weight: f32,
    /// Whether nearly all rows agree.
    pub agrees: bool,
}

impl Score {
    /// `surprise` is the sum of -ln(chance) over the rows that agree.
    fn new(surprise: f32, differing: usize, rows: usize) -> Self {
        let likelihood = (surprise + differing as f32 * NOISE.ln()) / (rows as f32 / INDEPENDENT_ROWS).max(1.0);
        Self {
            weight: likelihood.clamp(-12.0, 15.0) + 1.0,
            agrees: differing <= 1 || (rows - differing) as f32 >= AGREEMENT * rows as f32,
        }
    }
}

/// Scores scalars. Agreeing on a value counts for more the rarer that value is in the whole table.
pub(super) fn scalars(pairs: &Pairs, columns: usize, fields: usize) -> Vec<Score> {
    let mut counts = HashMap::<u32, usize>::new();
    for value in pairs.iter().flat_map(|(row, _)| &row.fields()[..columns]) {
        *counts.entry(*value).or_default() += 1;
    }
    let cells = (pairs.len() * columns) as f32;
    let mut sums = vec![(0.0, 0); columns * fields];
    for (row, reference) in pairs {
        for (value, sums) in row.fields().iter().zip(sums.chunks_mut(fields.max(1))) {
            let surprise = (cells / counts[value] as f32).ln();
            for (other, (sum, differing)) in reference.fields().iter().zip(sums) {
                if value == other { *sum += surprise } else { *differing += 1 }
            }
        }
    }
    sums.into_iter().map(|(surprise, differing)| Score::new(surprise, differing, pairs.len())).collect()
}

/// Scores flags. Agreeing on a value counts for more the rarer that value is in its column.
pub(super) fn flags(pairs: &Pairs, columns: usize, fields: usize) -> Vec<Score> {
    let bits = |value: &dyn Fn(usize) -> u32| {
        let mut bits = vec![0_u64; pairs.len().div_ceil(64)];
        (0..pairs.len()).for_each(|pair| bits[pair / 64] |= u64::from(value(pair)) << (pair % 64));
        let ones = bits.iter().map(|word| word.count_ones() as usize).sum::<usize>();
        (bits, ones)
    };
    let references: Vec<_> = (0..fields).map(|field| bits(&|pair| pairs[pair].1.value(Column::Flag(field)))).collect();
    let (rows, mut scores) = (pairs.len(), Vec::with_capacity(columns * fields));
    for column in 0..columns {
        let (ours, ones) = bits(&|pair| pairs[pair].0.value(Column::Flag(column)));
        let [rarity_of_one, rarity_of_zero] =
            [ones, rows - ones].map(|n| ((rows as f32 + 1.0) / (n as f32 + 0.5)).ln());
        scores.extend(references.iter().map(|(theirs, their_ones)| {
            let both: usize = ours.iter().zip(theirs).map(|(a, b)| (a & b).count_ones() as usize).sum();
            let differing = ones + their_ones - 2 * both;
            let neither = rows - both - differing;
            Score::new(both as f32 * rarity_of_one + neither as f32 * rarity_of_zero, differing, rows)
        }));
    }
    scores
}
