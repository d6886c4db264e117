//! From rows that look unmistakable to whole tables. A table has no magic, count or terminator.

use std::ops::RangeInclusive;

use zerocopy::{FromBytes, little_endian::U32};

use super::{RowShape, TableSite};

/// Real strides run from 212 to 616 bytes.
pub(super) const STRIDES: RangeInclusive<usize> = 160..=1024;

/// The words at which a row may hold its number of temporary registers, the anchor of every test here.
const ANCHORS: [usize; 3] = [9, 8, 7];

/// The scalars from the anchor on that are small in every known row.
const SMALL_SCALARS: usize = 14;

/// How many of the following heads vote on a stride.
const VOTERS: usize = 12;

/// A place that may be the start of a row, under one assumption about its anchor.
#[derive(Clone, Copy)]
pub(super) struct Head<'a> {
    offset: usize,
    anchor: usize,
    /// The rest of the file; long enough to hold the small scalars.
    words: &'a [U32],
}

impl<'a> Head<'a> {
    fn at(bytes: &'a [u8], offset: usize, anchor: usize) -> Option<Self> {
        let (words, _) = <[U32]>::ref_from_prefix(bytes.get(offset..)?).ok()?;
        (words.len() >= anchor + SMALL_SCALARS).then_some(Self { offset, anchor, words })
    }

    /// The unmistakable rows whose anchor would lie at `offset`.
    pub fn anchored_at(bytes: &'a [u8], offset: usize) -> impl Iterator<Item = Self> {
        let head = move |anchor| Self::at(bytes, offset.checked_sub(anchor * 4)?, anchor);
        ANCHORS.into_iter().filter_map(head).filter(Self::is_unmistakable)
    }

    fn word(&self, index: usize) -> u32 {
        self.words[index].get()
    }

    fn small_scalars(&self) -> impl Iterator<Item = u32> {
        self.words[self.anchor..][..SMALL_SCALARS].iter().map(|word| word.get())
    }

    /// Could be a row, given a neighbour that is one. Some real rows have no model, no revision or no shader.
    fn is_plausible(&self) -> bool {
        let [model, revision, product, _, customer, patch] = std::array::from_fn(|index| self.word(index));
        let pointer_fits = self.anchor != 9 || (self.word(7) == 0 && self.word(8) <= 1);
        patch < 0x40
            && pointer_fits
            && self.word(self.anchor - 1) <= 16
            && (model >= 0x100 || revision >= 0x1000 || product >= 0x1000 || customer >= 0x40)
            && self.small_scalars().all(|value| value <= 0x1000)
            && self.small_scalars().any(|value| value != 0)
    }

    /// Is a row on its own evidence: a usual identity, usual shader figures, and flag words further on.
    fn is_unmistakable(&self) -> bool {
        let (model, threads) = (self.word(0) & 0xffff, self.word(self.anchor + 1));
        let flag_words = self.words.iter().take(200).skip(30).filter(|word| word.get().count_ones() >= 6);
        (0x200..=0x9fff).contains(&model)
            && matches!(model & 0xf, 0 | 5)
            && (0x1000..=0xffff).contains(&self.word(1))
            && matches!(self.word(self.anchor), 0x20 | 0x40 | 0x80 | 0x100 | 0x200)
            && threads.is_power_of_two()
            && self.is_plausible()
            && self.small_scalars().skip(2).filter(|value| *value != 0).count() >= 5
            && flag_words.take(8).count() == 8
    }

    fn shape(&self) -> RowShape {
        match self.anchor {
            9 => RowShape::Pointer64,
            // Before the pointer came, `Streams` stood ahead of the anchor. Three words after it, that order has the
            // number of shader cores where the later one has hundreds of instructions.
            8 if self.word(6) > 1 || (self.word(7) <= 1 && self.word(self.anchor + 3) > 0x20) => RowShape::Pointer32,
            _ => RowShape::NoPointer,
        }
    }
}

/// Plausible rows at a fixed distance.
struct Run {
    site: TableSite,
    /// How many of the rows are unmistakable.
    support: usize,
}

/// The tables that `heads`, which are in order of their anchors, belong to.
pub(super) fn tables(bytes: &[u8], heads: &[Head]) -> Vec<TableSite> {
    let mut runs = Vec::new();
    for anchor in ANCHORS {
        let heads: Vec<_> = heads.iter().filter(|head| head.anchor == anchor).collect();
        let mut floor = 0;
        for (index, head) in heads.iter().enumerate() {
            if head.offset >= floor {
                let run = grow(bytes, head, commonest_gap(&heads[index..]), floor);
                floor = run.site.range().end;
                runs.push(run);
            }
        }
    }
    // One table can pass under two anchors, its revision read as a model. The true reading has the most support.
    runs.sort_by_key(|run| run.site.offset);
    let mut kept: Vec<Run> = Vec::new();
    for run in runs {
        match kept.last_mut() {
            Some(last) if run.site.offset < last.site.range().end => {
                if run.support > last.support {
                    *last = run;
                }
            }
            _ => kept.push(run),
        }
    }
    kept.into_iter().flat_map(|run| split_copies(bytes, run.site)).collect()
}

/// The commonest distance between the leading heads that could be a stride; the smallest on a tie.
fn commonest_gap(heads: &[&Head]) -> Option<usize> {
    let gaps = heads.windows(2).take(VOTERS).map(|pair| pair[1].offset - pair[0].offset);
    let nearby = gaps.take_while(|gap| *gap <= VOTERS * STRIDES.end());
    let gaps: Vec<_> = nearby.filter(|gap| STRIDES.contains(gap)).collect();
    let votes = |gap: usize| gaps.iter().filter(|other| **other == gap).count();
    gaps.iter().copied().max_by_key(|gap| (votes(*gap), std::cmp::Reverse(*gap)))
}

/// Extends `head` both ways, but not below `floor`.
fn grow(bytes: &[u8], head: &Head, stride: Option<usize>, floor: usize) -> Run {
    let lone = TableSite { offset: head.offset, rows: 1, stride: None, shape: head.shape() };
    let Some(stride) = stride else { return Run { site: lone, support: 1 } };
    let row_at = |offset: usize| {
        Head::at(bytes, offset, head.anchor).filter(|row| offset + stride <= bytes.len() && row.is_plausible())
    };
    let earlier = (1..=(head.offset - floor) / stride).map_while(|step| row_at(head.offset - step * stride));
    let offset = earlier.last().map_or(head.offset, |first| first.offset);
    let rows = (0..).map_while(|step| row_at(offset + step * stride));
    match rows.fold((0, 0), |(rows, support), row| (rows + 1, support + usize::from(row.is_unmistakable()))) {
        (0 | 1, _) => Run { site: lone, support: 1 },
        (rows, support) => Run { site: TableSite { offset, rows, stride: Some(stride), ..lone }, support },
    }
}

/// Cuts a run whose rows repeat into its copies, which a linker may place without a gap.
fn split_copies(bytes: &[u8], run: TableSite) -> Vec<TableSite> {
    let Some(stride) = run.stride else { return vec![run] };
    let pointer = run.shape.pointer_words();
    let row = |index: usize| {
        let row = &bytes[run.offset + index * stride..][..stride];
        (&row[..pointer.start * 4], &row[pointer.end * 4..])
    };
    let repeats = |period: &usize| (*period..run.rows).all(|index| row(index) == row(index - period));
    let rows = (1..run.rows).filter(|period| run.rows.is_multiple_of(*period)).find(repeats).unwrap_or(run.rows);
    // The distance between copies of one row may include a gap, so it is no stride.
    let copy = TableSite { rows, stride: run.stride.filter(|_| rows > 1), ..run };
    (0..run.rows).step_by(rows).map(|first| TableSite { offset: run.offset + first * stride, ..copy }).collect()
}
