//! Aligns a table's columns with a header's fields, in order, as Needleman and Wunsch align two sequences.
//!
//! Order is essential: many flags have the same value in every chip, and only their neighbours tell them apart.

use super::{
    ChipTable, Header, Layout, Name, Naming, Pairs,
    score::{self, Score},
};

/// The cost of a column that the header lacks. Releases add fields more often than they drop them.
const EXTRA_COLUMN: f32 = 3.0;

/// The cost of a field that the table lacks.
const MISSING_FIELD: f32 = 5.0;

/// By how much the best alignment must beat the best one that treats a column otherwise.
const MARGIN: f32 = 4.0;

/// A flag keeps its name only among this many neighbours that follow the header without a break.
const SHORTEST_FLAG_RUN: usize = 8;

/// Aligning takes time and memory by the product of both lengths. Real layouts have under 1,000 fields.
const MOST_CELLS: usize = 1 << 24;

/// The names that `header` suggests for the columns of `table`.
pub(super) fn layout(table: &ChipTable, header: &Header, pairs: &Pairs) -> Layout {
    let align = |score: fn(&Pairs, usize, usize) -> Vec<Score>, columns: usize, fields: usize| {
        let is_feasible = (1..=MOST_CELLS).contains(&columns.saturating_mul(fields));
        if is_feasible { certain_fields(&score(pairs, columns, fields), columns, fields) } else { Vec::new() }
    };
    let scalars = align(score::scalars, table.scalar_count(), header.scalars.len());
    let mut flags = align(score::flags, table.flags_in_use(), header.flags.len());
    for run in flags.chunk_by_mut(|a, b| a.is_some_and(|field| *b == Some(field + 1))) {
        if run.len() < SHORTEST_FLAG_RUN {
            run.fill(None);
        }
    }
    let named = |fields: Vec<Option<usize>>, names: &[Name]| {
        fields.into_iter().map(|field| field.map(|field| names[field].clone())).collect()
    };
    let headers = vec![header.source.clone()];
    Layout {
        naming: Naming::Aligned,
        scalars: named(scalars, &header.scalars),
        flags: named(flags, &header.flags),
        headers,
    }
}

/// For each column, the field that it is in the best alignment, if no other choice comes close.
fn certain_fields(scores: &[Score], columns: usize, fields: usize) -> Vec<Option<usize>> {
    let before = best_prefixes(scores.iter(), columns, fields);
    // Reversing both sequences reverses the matrix, and turns the best prefixes into the best suffixes.
    let mut after = best_prefixes(scores.iter().rev(), columns, fields);
    after.reverse();
    let width = fields + 1;
    let certain = |column: usize| {
        let (before, after) = (&before[column * width..][..width], &after[(column + 1) * width..][..width]);
        let scores = &scores[column * fields..][..fields];
        let unmatched = before.iter().zip(after).fold(f32::MIN, |best, (a, b)| larger(best, a + b)) - EXTRA_COLUMN;
        let (mut choice, mut best, mut second) = (None, unmatched, f32::MIN);
        for (field, score) in scores.iter().enumerate() {
            let total = before[field] + score.weight + after[field + 1];
            if total > best {
                (choice, best, second) = (Some(field), total, best);
            } else if total > second {
                second = total;
            }
        }
        choice.filter(|field| best - second >= MARGIN && scores[*field].agrees)
    };
    (0..columns).map(certain).collect()
}

/// The score of the best alignment of the first `c` columns with the first `f` fields, at `c * (fields + 1) + f`.
fn best_prefixes<'a>(mut scores: impl Iterator<Item = &'a Score>, columns: usize, fields: usize) -> Vec<f32> {
    let width = fields + 1;
    let mut best = vec![0.0; (columns + 1) * width];
    (0..width).for_each(|field| best[field] = -MISSING_FIELD * field as f32);
    for column in 0..columns {
        let (above, row) = best[column * width..][..2 * width].split_at_mut(width);
        let mut left = above[0] - EXTRA_COLUMN;
        row[0] = left;
        for ((cell, above), score) in row[1..].iter_mut().zip(above.windows(2)).zip(scores.by_ref()) {
            left = larger(larger(above[0] + score.weight, above[1] - EXTRA_COLUMN), left - MISSING_FIELD);
            *cell = left;
        }
    }
    best
}

/// `f32::max` also handles NaN, which no score is. That triples the latency of a step that every cell waits for.
fn larger(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}
