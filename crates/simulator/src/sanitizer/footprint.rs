//! The exact set of bytes that an access touches, and whether two such sets meet.

use std::ops::Range;

use npuscope_neuron::isa::SBUF_PARTITION_STEP;

use crate::{Access, Space};

/// A set of partitions, one bit each. Device memory counts as one partition.
pub type Lanes = u128;

/// The `count` partitions from `first`.
pub fn lanes(first: u32, count: u32) -> Lanes {
    Lanes::MAX.checked_shr(Lanes::BITS.saturating_sub(count)).and_then(|low| low.checked_shl(first)).unwrap_or(0)
}

/// The partition and the offset of a byte of SBUF or PSUM, as an [`Access`] numbers it.
pub fn split(address: u64) -> (u32, usize) {
    let pitch = u64::from(SBUF_PARTITION_STEP);
    ((address / pitch) as u32, (address % pitch) as usize)
}

/// A repeat of everything inside it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Axis {
    step: u64,
    count: u64,
}

const MAX_AXES: usize = 4;

/// The same bytes in each of some partitions: a run of adjacent bytes, repeated along axes of growing step.
///
/// Order and repetition are forgotten, so patterns that cover the same bytes mostly become equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Footprint {
    pub lanes: Lanes,
    start: u64,
    run: u64,
    axes: [Axis; MAX_AXES],
    depth: u8,
}

impl Footprint {
    /// Passes `visit` the footprints that make up a pattern of `(step, count)` repeats, which is nearly always one.
    pub fn each(
        lanes: Lanes,
        mut start: u64,
        mut run: u64,
        repeats: impl IntoIterator<Item = (i64, u64)>,
        visit: &mut impl FnMut(Self),
    ) {
        let mut axes = smallvec::SmallVec::<[Axis; MAX_AXES]>::new();
        for (step, count) in repeats {
            match (step, count) {
                (_, 0) => return,
                (0, _) | (_, 1) => {}
                _ => {
                    start = start.saturating_add_signed(step.min(0).saturating_mul(count as i64 - 1));
                    axes.push(Axis { step: step.unsigned_abs(), count });
                }
            }
        }
        if lanes == 0 || run == 0 {
            return;
        }
        axes.sort_unstable();
        let mut kept = 0;
        for index in 0..axes.len() {
            let axis = axes[index];
            match axes[..kept].last_mut() {
                None if axis.step <= run => run += axis.step * (axis.count - 1),
                Some(inner) if axis.step == inner.step * inner.count => inner.count *= axis.count,
                _ => {
                    axes[kept] = axis;
                    kept += 1;
                }
            }
        }
        let (inner, outer) = axes[..kept].split_at(kept.min(MAX_AXES));
        let axes = std::array::from_fn(|index| inner.get(index).copied().unwrap_or_default());
        let depth = inner.len() as u8;
        each_start(start, outer, &mut |start| visit(Self { lanes, start, run, axes, depth }));
    }

    /// Passes `visit` the footprints that make up an access.
    pub fn each_of(access: &Access, visit: &mut impl FnMut(Self)) {
        let repeats = access.dimensions.iter().map(|dimension| (dimension.step, dimension.count));
        if matches!(access.space, Space::Device(_)) {
            return Self::each(1, access.start, access.run, repeats, visit);
        }
        let pitch = i64::from(SBUF_PARTITION_STEP);
        let is_across = |&(step, _): &(i64, u64)| step != 0 && step % pitch == 0;
        let (partition, offset) = split(access.start);
        let within = repeats.clone().filter(|repeat| !is_across(repeat));
        let reach = |side: fn(i64, i64) -> i64| {
            offset as i64 + within.clone().map(|(step, count)| side(step, 0) * (count as i64 - 1)).sum::<i64>()
        };
        if reach(i64::min) < 0 || reach(i64::max) + access.run as i64 > pitch {
            // A diagonal: each partition has bytes of its own.
            return access.for_each_run(|start| {
                let (partition, offset) = split(start);
                Self::each(lanes(partition, 1), offset as u64, access.run, [], visit);
            });
        }
        let partitions = repeats.filter(is_across).fold(lanes(partition, 1), |set, (step, count)| match step / pitch {
            1 if set.is_power_of_two() => lanes(set.trailing_zeros(), count as u32),
            step => {
                (0..count as i64).fold(0, |all, index| all | set.rotate_left((index * step).rem_euclid(128) as u32))
            }
        });
        Self::each(partitions, offset as u64, access.run, within, visit);
    }

    /// Takes in `other` if it differs only in its partitions.
    pub fn absorb(&mut self, other: &Self) -> bool {
        let is_alike = Self { lanes: other.lanes, ..*self } == *other;
        self.lanes |= if is_alike { other.lanes } else { 0 };
        is_alike
    }

    fn shape(&self) -> Shape<'_> {
        Shape { start: self.start as i64, run: self.run as i64, axes: &self.axes[..self.depth.into()] }
    }

    /// From its first byte to its last.
    pub fn span(&self) -> Range<u64> {
        self.start..self.shape().end() as u64
    }

    /// The bytes in each partition, counting twice any that its axes reach twice.
    pub fn bytes(&self) -> u64 {
        self.shape().axes.iter().fold(self.run, |bytes, axis| bytes.saturating_mul(axis.count))
    }

    /// Passes `visit` each run of adjacent bytes.
    #[inline]
    pub fn each_run(&self, mut visit: impl FnMut(Range<usize>)) {
        let run = self.run as usize;
        match self.shape().axes.split_first() {
            None => visit(self.start as usize..self.start as usize + run),
            Some((inner, outer)) => each_start(self.start, outer, &mut |first| {
                (0..inner.count).map(|index| (first + index * inner.step) as usize).for_each(|at| visit(at..at + run));
            }),
        }
    }

    /// Whether any byte belongs to both.
    pub fn meets(&self, other: &Self) -> bool {
        self.lanes & other.lanes != 0 && self.shape().meets(other.shape())
    }

    /// From the first byte that belongs to both to the last. Slow, and meant for reports.
    pub fn common_span(&self, other: &Self) -> Option<Range<u64>> {
        let [mut ours, mut theirs] = [self, other].map(|footprint| {
            let mut runs = Vec::new();
            footprint.each_run(|run| runs.push(run));
            runs.sort_unstable_by_key(|run| run.start);
            runs.into_iter().peekable()
        });
        let mut span: Option<Range<u64>> = None;
        while let (Some(a), Some(b)) = (ours.peek(), theirs.peek()) {
            let common = a.start.max(b.start) as u64..a.end.min(b.end) as u64;
            if !common.is_empty() {
                span = Some(span.map_or(common.start, |span| span.start)..common.end);
            }
            if a.end < b.end {
                ours.next()
            } else {
                theirs.next()
            };
        }
        span
    }
}

fn each_start(start: u64, axes: &[Axis], visit: &mut impl FnMut(u64)) {
    match axes.split_last() {
        None => visit(start),
        Some((outer, inner)) => (0..outer.count).for_each(|index| each_start(start + index * outer.step, inner, visit)),
    }
}

/// A footprint within one partition, or one repeat of it.
#[derive(Clone, Copy)]
struct Shape<'a> {
    start: i64,
    run: i64,
    axes: &'a [Axis],
}

impl Shape<'_> {
    fn end(&self) -> i64 {
        self.start + self.run + self.axes.iter().map(|axis| axis.step * (axis.count - 1)).sum::<u64>() as i64
    }

    fn outer_step(&self) -> u64 {
        self.axes.last().map_or(0, |axis| axis.step)
    }

    /// Unrolls the axis with the largest step, trying only the repeats that lie within reach of the other side.
    fn meets(self, other: Self) -> bool {
        if self.start >= other.end() || other.start >= self.end() {
            return false;
        }
        let (wide, mut narrow) = if self.outer_step() >= other.outer_step() { (self, other) } else { (other, self) };
        let Some((outer, axes)) = wide.axes.split_last() else { return true };
        let (repeat, step) = (Shape { axes, ..wide }, outer.step as i64);
        // With equal steps only the difference between the two indices matters, which makes tiles of one array cheap.
        let mut lowest = 0;
        if let Some((twin, axes)) = narrow.axes.split_last().filter(|(twin, _)| twin.step == outer.step) {
            (narrow.axes, lowest) = (axes, 1 - twin.count as i64);
        }
        let first = ((narrow.start - repeat.end()).div_euclid(step) + 1).max(lowest);
        let last = (narrow.end() - 1 - repeat.start).div_euclid(step).min(outer.count as i64 - 1);
        (first..=last).any(|index| Shape { start: repeat.start + index * step, ..repeat }.meets(narrow))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use npuscope_fixtures::Random;

    use super::*;

    /// A random pattern, as footprints and as the bytes that plain enumeration gives.
    fn pattern(random: &mut Random) -> (Vec<Footprint>, BTreeSet<i64>) {
        let (start, run) = (600 + random.below(60) as i64, 1 + random.below(3) as i64);
        let repeats: Vec<_> =
            (0..random.below(6)).map(|_| (random.below(13) as i64 * 3 - 12, 1 + random.below(3) as u64)).collect();
        let mut bytes: BTreeSet<i64> = (start..start + run).collect();
        for &(step, count) in &repeats {
            bytes = bytes.iter().flat_map(|byte| (0..count as i64).map(move |index| byte + index * step)).collect();
        }
        let mut footprints = Vec::new();
        Footprint::each(1, start as u64, run as u64, repeats, &mut |footprint| footprints.push(footprint));
        (footprints, bytes)
    }

    #[test]
    fn overlap_is_exact_to_the_byte() {
        let mut random = Random(1);
        let mut outcomes = [0; 2];
        for _ in 0..4000 {
            let ((ours, our_bytes), (theirs, their_bytes)) = (pattern(&mut random), pattern(&mut random));
            let mut covered = BTreeSet::new();
            ours.iter().for_each(|it| it.each_run(|run| covered.extend(run.map(|byte| byte as i64))));
            assert_eq!(covered, our_bytes);

            let pairs = || ours.iter().flat_map(|a| theirs.iter().map(move |b| (a, b)));
            let first = our_bytes.intersection(&their_bytes).next().map(|&byte| byte as u64);
            assert_eq!(pairs().any(|(a, b)| a.meets(b)), first.is_some(), "{ours:?} {theirs:?}");
            assert_eq!(pairs().filter_map(|(a, b)| a.common_span(b)).map(|span| span.start).min(), first);
            outcomes[usize::from(first.is_some())] += 1;
        }
        assert!(outcomes.iter().all(|&count| count > 500), "{outcomes:?}");
    }
}
