//! Which partitions of a value are uninitialised, and which read is to blame for each.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::footprint::Lanes;

/// The read of unwritten memory that a value comes from, as an index into the sanitizer's list of such reads.
pub type Blame = u32;

/// Stands for the blame of memory that nothing has written, until something reads it.
pub const UNWRITTEN: Blame = 0;

/// The state of one byte or element in all 128 partitions at once, as an index into [`Taints`].
///
/// Engines do the same to every partition, so tracking a value costs one step where computing it costs 128.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Taint(u32);

impl Taint {
    /// Initialised in every partition.
    pub const CLEAN: Self = Self(0);
    /// Unwritten in every partition.
    pub const UNWRITTEN: Self = Self(1);
}

/// Disjoint sets of partitions, sorted by their blame.
type Parts = SmallVec<[(Blame, Lanes); 1]>;

/// Every distinct [`Taint`] so far.
pub struct Taints {
    parts: IndexSet<Parts, FxBuildHasher>,
    lanes: Vec<Lanes>,
    unions: FxHashMap<(Taint, Taint), Taint>,
}

impl Taints {
    pub fn new() -> Self {
        let mut taints = Self { parts: IndexSet::default(), lanes: Vec::new(), unions: FxHashMap::default() };
        taints.intern(Parts::new());
        taints.of([(UNWRITTEN, Lanes::MAX)]);
        taints
    }

    /// The partitions in which `taint` is uninitialised.
    #[inline]
    pub fn lanes(&self, taint: Taint) -> Lanes {
        self.lanes[taint.0 as usize]
    }

    pub fn parts(&self, taint: Taint) -> &[(Blame, Lanes)] {
        &self.parts[taint.0 as usize]
    }

    /// The blame of one of the partitions `among` that are uninitialised.
    pub fn blame(&self, taint: Taint, among: Lanes) -> Option<Blame> {
        self.parts(taint).iter().find(|(_, lanes)| lanes & among != 0).map(|(blame, _)| *blame)
    }

    /// The taint with these parts. Where they overlap, the first has the blame.
    pub fn of(&mut self, given: impl IntoIterator<Item = (Blame, Lanes)>) -> Taint {
        let mut parts = Parts::new();
        let mut taken = 0;
        for (blame, lanes) in given {
            match parts.binary_search_by_key(&blame, |part| part.0) {
                _ if lanes & !taken == 0 => {}
                Ok(place) => parts[place].1 |= lanes & !taken,
                Err(place) => parts.insert(place, (blame, lanes & !taken)),
            }
            taken |= lanes;
        }
        self.intern(parts)
    }

    /// `taint` with each of its parts changed.
    pub fn map(&mut self, taint: Taint, change: impl FnMut((Blame, Lanes)) -> (Blame, Lanes)) -> Taint {
        if taint == Taint::CLEAN {
            return taint;
        }
        let parts: Parts = self.parts(taint).iter().copied().map(change).collect();
        self.of(parts)
    }

    /// `taint` with its partitions moved or masked.
    pub fn map_lanes(&mut self, taint: Taint, change: impl Fn(Lanes) -> Lanes) -> Taint {
        self.map(taint, |(blame, lanes)| (blame, change(lanes)))
    }

    /// The taint of something that is computed from both.
    #[inline]
    pub fn union(&mut self, first: Taint, second: Taint) -> Taint {
        if self.lanes(second) & !self.lanes(first) == 0 {
            return first;
        }
        if first == Taint::CLEAN {
            return second;
        }
        if let Some(&known) = self.unions.get(&(first, second)) {
            return known;
        }
        let union = self.of(Parts::from_iter(self.parts(first).iter().chain(self.parts(second)).copied()));
        self.unions.insert((first, second), union);
        union
    }

    fn intern(&mut self, parts: Parts) -> Taint {
        let lanes = parts.iter().fold(0, |all, (_, lanes)| all | lanes);
        let (index, new) = self.parts.insert_full(parts);
        if new {
            self.lanes.push(lanes);
        }
        Taint(index as u32)
    }
}

/// Wraps `compute` to remember its last answer. Neighbouring elements nearly always have the same taint.
pub fn memo<K: Copy + PartialEq>(mut compute: impl FnMut(K) -> Taint) -> impl FnMut(K) -> Taint {
    let mut last = None;
    move |key| match last {
        Some((known, answer)) if known == key => answer,
        _ => last.insert((key, compute(key))).1,
    }
}
