//! The accesses made to one memory, indexed to find those that conflict with a new one.

use std::ops::Range;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::footprint::Footprint;
use super::order::{Epoch, Timeline};

/// One access by `source`.
#[derive(Clone, Copy, Debug)]
pub struct Touch<S> {
    pub source: S,
    pub footprint: Footprint,
    pub writes: bool,
    pub epoch: Epoch,
}

/// The latest access of one timeline to one footprint. Whatever races with an older one races with it too.
struct Record<S> {
    source: S,
    tick: u32,
    /// The last query that looked at it, since it can lie in several buckets.
    visited: u64,
}

/// The accesses of one timeline to one bucket, oldest first.
struct Lane {
    timeline: Timeline,
    latest: u32,
    /// Pairs of tick and record. A pair is stale once its record has a later tick.
    entries: Vec<(u32, u32)>,
}

/// Past accesses, by address and then by timeline.
///
/// Most of them are ordered before a new access, and one comparison per timeline dismisses those. Only the few that
/// may still be under way are compared byte by byte.
pub struct History<S> {
    records: IndexMap<(Footprint, Timeline, bool), Record<S>, FxBuildHasher>,
    /// For each range of addresses, the lanes of reads and the lanes of writes.
    buckets: Vec<[Vec<Lane>; 2]>,
    bucket_shift: u32,
    queries: u64,
}

/// How many conflicts one access reports per timeline, so that a program without any wait still takes linear time.
const CONFLICTS_PER_LANE: usize = 16;

impl<S: Copy> History<S> {
    /// A history with about `buckets` buckets for `bytes` addresses.
    pub fn new(bytes: u64, buckets: u64) -> Self {
        let bucket_shift = (bytes / buckets).max(512).next_power_of_two().ilog2();
        Self { records: IndexMap::default(), buckets: Vec::new(), bucket_shift, queries: 0 }
    }

    fn reached(&self, footprint: &Footprint) -> Range<usize> {
        let span = footprint.span();
        (span.start >> self.bucket_shift) as usize..((span.end - 1) >> self.bucket_shift) as usize + 1
    }

    /// Passes `conflict` the recorded accesses that `touch` races with.
    ///
    /// `ordered` gives the tick up to which the reads (`false`) or writes (`true`) of a timeline precede it.
    #[inline]
    pub fn conflicts(
        &mut self,
        touch: &Touch<S>,
        ordered: impl Fn(Timeline, bool) -> u32,
        mut conflict: impl FnMut(Touch<S>),
    ) {
        let reached = self.reached(&touch.footprint);
        self.queries += 1;
        for bucket in self.buckets.iter().take(reached.end).skip(reached.start) {
            for (lanes, writes) in bucket.iter().zip([false, true]).filter(|&(_, writes)| writes || touch.writes) {
                for lane in lanes {
                    let known = ordered(lane.timeline, writes);
                    if lane.latest <= known {
                        continue;
                    }
                    let pending = lane.entries.iter().rev().take_while(|(tick, _)| *tick > known);
                    let racing = pending.filter_map(|&(_, index)| {
                        let (&(footprint, timeline, _), record) = self.records.get_index_mut(index as usize)?;
                        let fresh = std::mem::replace(&mut record.visited, self.queries) != self.queries;
                        let epoch = Epoch { timeline, tick: record.tick };
                        (fresh && footprint.meets(&touch.footprint)).then_some(Touch {
                            source: record.source,
                            footprint,
                            writes,
                            epoch,
                        })
                    });
                    racing.take(CONFLICTS_PER_LANE).for_each(&mut conflict);
                }
            }
        }
    }

    /// Adds an access, which is the latest of its timeline.
    pub fn record(&mut self, touch: &Touch<S>) {
        let reached = self.reached(&touch.footprint);
        if self.buckets.len() < reached.end {
            self.buckets.resize_with(reached.end, Default::default);
        }
        let Epoch { timeline, tick } = touch.epoch;
        let record = Record { source: touch.source, tick, visited: 0 };
        let (index, _) = self.records.insert_full((touch.footprint, timeline, touch.writes), record);
        for bucket in &mut self.buckets[reached] {
            let lanes = &mut bucket[usize::from(touch.writes)];
            let lane = match lanes.iter().position(|lane| lane.timeline == timeline) {
                Some(place) => &mut lanes[place],
                None => lanes.push_mut(Lane { timeline, latest: 0, entries: Vec::new() }),
            };
            lane.latest = tick;
            lane.entries.pop_if(|(_, last)| *last == index as u32);
            if lane.entries.len() == lane.entries.capacity() {
                lane.entries.retain(|&(tick, index)| self.records[index as usize].tick == tick);
                lane.entries.reserve(lane.entries.len());
            }
            lane.entries.push((tick, index as u32));
        }
    }
}
