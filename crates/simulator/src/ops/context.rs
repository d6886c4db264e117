//! What an executing instruction can reach.

use std::ops::Range;
use std::sync::Mutex;

use npuscope_neuron::isa::{PARTITIONS, SBUF_PARTITION_STEP};
use npuscope_neuron::neff::Dimension;

use super::matmul::Array;
use super::moves::PoolBuffer;
use super::pool::Generators;
use crate::memory::{Memory, Storage};
use crate::semaphores::Registers;
use crate::simd::Intent;
use crate::team::{GROUP, Scratch, Team};
use crate::view::View;
use crate::{Access, AccessKind, Observer, Place, Program, Purpose};

/// Below this many elements, handing work to another thread costs more than it saves.
const SMALLEST_SPLIT: usize = 4096;

/// Short rows are handed out several at a time, up to this many elements, which stay in the first-level cache.
const BATCH_ELEMENTS: usize = 1024;

/// One sum for each partition, in groups so that threads can update them separately.
pub(crate) type Sums = [Mutex<[f32; GROUP]>; PARTITIONS / GROUP];

/// The state that one core's instructions leave for later ones, other than memory and registers.
#[derive(Default)]
pub(crate) struct CoreState {
    pub array: Array,
    /// The Activation engine's accumulator.
    pub sums: Sums,
    /// The vector engine's shuffle selector, once it is loaded.
    pub selector: Option<[u8; 32]>,
    pub pool_buffer: Option<PoolBuffer>,
    pub generators: Generators,
}

pub(crate) struct Context<'a, 'p, 't> {
    pub program: &'p Program,
    pub place: Place,
    pub storage: &'a mut Storage<'p>,
    pub team: &'a mut Team<'t>,
    pub core: &'a mut CoreState,
    pub registers: &'a mut Registers,
    pub observer: Option<&'a mut (dyn Observer + 'a)>,
}

/// The channels that one thread works on, and its means to do so.
pub(crate) struct Lane<'a> {
    pub channels: Range<usize>,
    pub memory: Memory<'a>,
    pub scratch: &'a mut Scratch,
    pub core: &'a CoreState,
}

impl Context<'_, '_, '_> {
    /// Calls `work` for all of `dst`'s channels, a few of one group at a time, on several threads if that pays.
    ///
    /// `work` may write only those channels of `dst`, and read only those channels of `dst` and `sources`.
    pub fn for_each_group<'v>(
        &mut self,
        dst: &View,
        sources: impl IntoIterator<Item = &'v View>,
        work: impl Fn(Lane) + Sync,
    ) {
        let (mut len, mut crosses, mut prefetched) = (dst.len(), false, [None; 2]);
        for source in sources {
            len = len.max(source.len());
            crosses |= source.partition != dst.partition && source.overlaps(dst);
            if let Some(free) = prefetched.iter_mut().find(|it| it.is_none() && source != dst && source.len() > 1) {
                *free = Some(*source);
            }
        }
        let split = !crosses && dst.channels() > GROUP && len * dst.channels() >= SMALLEST_SPLIT;
        self.share_out(split, (BATCH_ELEMENTS / len).clamp(1, GROUP), *dst, prefetched, &work);
    }

    /// Hands out `batch` channels at a time, and keeps the operands coming into the cache a little ahead of that.
    fn share_out(
        &mut self,
        split: bool,
        batch: usize,
        dst: View,
        sources: [Option<View>; 2],
        work: &(dyn Fn(Lane) + Sync),
    ) {
        let (memory, core) = (&self.storage.memory(), &*self.core);
        self.team.run(split, &move |share, scratch| {
            let mut upcoming = share.groups(dst.channels()).flatten();
            let mut prefetch = |channels: usize| {
                for channel in upcoming.by_ref().take(channels) {
                    sources.iter().flatten().for_each(|src| memory.prefetch(src, channel, Intent::Read));
                    memory.prefetch(&dst, channel, Intent::Write);
                }
            };
            prefetch(batch.max(2));
            for group in share.groups(dst.channels()) {
                for first in group.clone().step_by(batch) {
                    let channels = first..group.end.min(first + batch);
                    prefetch(channels.len());
                    // SAFETY: shares have different channels, and no source meets `dst` in another channel.
                    work(Lane { channels, memory: unsafe { memory.alias() }, scratch, core });
                }
            }
        });
    }

    /// The memory and working space for an instruction that runs on one thread.
    pub fn serial(&mut self) -> (Memory<'_>, &mut Scratch) {
        (self.storage.memory(), self.team.scratch())
    }

    /// Reports that `view` is read as data.
    pub fn reads(&mut self, view: &View) {
        self.report(view, AccessKind::Read, Purpose::Data);
    }

    /// Reports that all of `view` is written.
    pub fn writes(&mut self, view: &View) {
        self.report(view, AccessKind::Write, Purpose::Data);
    }

    pub fn report(&mut self, view: &View, kind: AccessKind, purpose: Purpose) {
        let Some(observer) = &mut self.observer else { return };
        let (element_bytes, adjacent) = (view.dtype.size(), view.adjacent());
        let partitions = Dimension { step: SBUF_PARTITION_STEP.into(), count: view.channels.into() };
        let (mut dimensions, mut used) = ([partitions; 5], 0);
        for axis in view.walk.axes.iter().skip(usize::from(adjacent > 1)).filter(|axis| axis.count > 1) {
            dimensions[used] = Dimension { step: axis.step.into(), count: axis.count.into() };
            used += 1;
        }
        observer.access(&Access {
            space: self.program.layout.space(view.block as usize),
            kind,
            purpose,
            start: (u32::from(view.partition) * SBUF_PARTITION_STEP + view.offset + view.walk.first).into(),
            run: (adjacent * element_bytes) as u64,
            dimensions: &dimensions[..=used],
            element_bytes,
        });
    }
}
