//! Which column of one table is which column of another.
//!
//! Names settle it where both tables have them. The vendor inserts fields and seldom moves them, so the other
//! columns are aligned in order, by how well their values agree over the chips that both tables hold.

use std::collections::HashMap;

use super::Side;
use crate::chip::{Column, Row};

/// A column of the old table and its counterpart in the new one; one of them may be missing.
pub(super) type Pair = (Option<Column>, Option<Column>);

/// One column's values over the shared chips.
struct Values<'a> {
    column: Column,
    name: Option<&'a str>,
    /// A word a chip for a scalar, and a bit a chip for a flag.
    packed: Vec<u64>,
}

impl<'a> Values<'a> {
    fn of(column: Column, side: &Side<'a>, rows: &[Row]) -> Self {
        let pack = |rows: &[Row]| rows.iter().fold(0, |bits, row| bits << 1 | u64::from(row.value(column)));
        let per_word = if matches!(column, Column::Flag(_)) { 64 } else { 1 };
        Self { column, name: side.layout.name_of(column), packed: rows.chunks(per_word).map(pack).collect() }
    }

    /// The number of chips for which the two columns differ.
    fn distance(&self, other: &Self) -> u32 {
        let words = self.packed.iter().zip(&other.packed);
        match self.column {
            Column::Scalar(_) => words.filter(|(ours, theirs)| ours != theirs).count() as u32,
            Column::Flag(_) => words.map(|(ours, theirs)| (ours ^ theirs).count_ones()).sum(),
        }
    }
}

/// Pairs all columns, scalars first. `old_rows` and `new_rows` are the same chips, in the same order.
pub(super) fn pair(old: &Side, old_rows: &[Row], new: &Side, new_rows: &[Row]) -> Vec<Pair> {
    let scalars = |side: &Side| (0..side.table.scalar_count()).map(Column::Scalar).collect::<Vec<_>>();
    let is_used =
        |side: &Side, flag| side.layout.name_of(flag).is_some() || side.table.rows().any(|row| row.value(flag) == 1);
    // Unnamed flags at the end that no chip sets cannot be told from padding.
    let used = |side: &Side| {
        (0..side.table.flag_capacity()).rfind(|index| is_used(side, Column::Flag(*index))).map_or(0, |last| last + 1)
    };
    let same_width = old.table.flag_capacity() == new.table.flag_capacity();
    let flags = |side| {
        let count = if same_width { used(old).max(used(new)) } else { used(side) };
        (0..count).map(Column::Flag).collect::<Vec<_>>()
    };
    let both = [(scalars(old), scalars(new)), (flags(old), flags(new))].map(|(old_columns, new_columns)| {
        let olds: Vec<_> = old_columns.into_iter().map(|column| Values::of(column, old, old_rows)).collect();
        let news: Vec<_> = new_columns.into_iter().map(|column| Values::of(column, new, new_rows)).collect();
        pair_kind(&olds, &news, old_rows.len())
    });
    both.concat()
}

fn pair_kind(olds: &[Values], news: &[Values], chips: usize) -> Vec<Pair> {
    // Leaving two columns unpaired costs as much as a quarter of the chips disagreeing, and more than three chips.
    let gap = (chips as u32 / 8).max(2);
    let in_place = || olds.iter().zip(news);
    let by_position = || in_place().map(|(old, new)| (Some(old.column), Some(new.column))).collect();
    let same_length = olds.len() == news.len();
    if same_length && in_place().map(|(old, new)| old.distance(new)).sum::<u32>() <= 2 * gap {
        return by_position();
    }

    let new_by_name: HashMap<_, _> = news.iter().enumerate().filter_map(|(at, new)| Some((new.name?, at))).collect();
    let mut partner: Vec<_> = olds.iter().map(|old| new_by_name.get(old.name?).copied()).collect();
    let mut is_taken = vec![false; news.len()];
    partner.iter().flatten().for_each(|at| is_taken[*at] = true);
    let cost = |old: usize, new: usize| match partner[old] {
        Some(namesake) => (namesake == new).then_some(0),
        None => (!is_taken[new]).then(|| olds[old].distance(&news[new])),
    };
    for (old, new) in align(olds.len(), news.len(), gap, cost) {
        (partner[old], is_taken[new]) = (Some(new), true);
    }
    if same_length && partner.iter().enumerate().all(|(old, new)| new.is_none_or(|new| new == old)) {
        // Nothing has shifted, so a column that matches no other has simply changed for many chips.
        return by_position();
    }
    let kept = olds.iter().zip(partner).map(|(old, new)| (Some(old.column), new.map(|at| news[at].column)));
    let added = news.iter().zip(is_taken).filter(|(_, is_taken)| !is_taken).map(|(new, _)| (None, Some(new.column)));
    kept.chain(added).collect()
}

/// The cheapest pairing that keeps both orders. `cost` gives `None` for two items that cannot pair.
fn align(olds: usize, news: usize, gap: u32, cost: impl Fn(usize, usize) -> Option<u32>) -> Vec<(usize, usize)> {
    // `rest[at(old, new)]` is the cost of all items from `old` and `new` on.
    let at = |old: usize, new: usize| old * (news + 1) + new;
    let mut rest = vec![0_u64; (olds + 1) * (news + 1)];
    let paired = |rest: &[u64], old, new| cost(old, new).map(|cost| u64::from(cost) + rest[at(old + 1, new + 1)]);
    let gap = u64::from(gap);
    for old in (0..=olds).rev() {
        for new in (0..=news).rev() {
            rest[at(old, new)] = if old == olds || new == news {
                gap * (olds - old + news - new) as u64
            } else {
                let skipped = gap + rest[at(old + 1, new)].min(rest[at(old, new + 1)]);
                paired(&rest, old, new).map_or(skipped, |paired| paired.min(skipped))
            };
        }
    }
    let (mut old, mut new, mut pairs) = (0, 0, Vec::new());
    while old < olds && new < news {
        if paired(&rest, old, new) == Some(rest[at(old, new)]) {
            pairs.push((old, new));
            (old, new) = (old + 1, new + 1);
        } else if rest[at(old + 1, new)] < rest[at(old, new + 1)] {
            old += 1;
        } else {
            new += 1;
        }
    }
    pairs
}
