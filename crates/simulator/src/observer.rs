//! A view of everything that happens in a run, for tracers and sanitizers.

use npuscope_neuron::isa::{PARTITIONS, SBUF_PARTITION_STEP, Update, Wait};
use npuscope_neuron::neff::Dimension;

use crate::layout::Layout;
use crate::memory::Memory;
use crate::{DmaQueue, Place};

/// A memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Space {
    /// The state buffer of this core.
    Sbuf(usize),
    /// The matrix accumulator of this core.
    Psum(usize),
    /// This entry of [`Program::buffers`](crate::Program::buffers).
    Device(usize),
}

/// What an access does to the bytes that it covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AccessKind {
    /// Reads them.
    Read,
    /// Replaces them all.
    Write,
    /// Adds to them. Elements that the accumulation group has not yet written are replaced.
    Accumulate,
    /// Replaces some, depending on data, and leaves the others.
    WriteSome,
}

/// What the bytes of an access are for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Purpose {
    /// Values that flow into the result, or the result itself.
    Data,
    /// One value for each partition, which flows into all of that partition's results.
    Scalar,
    /// Indices, predicates and register values.
    Control,
    /// Device addresses.
    Address,
}

/// A strided set of bytes that one instruction or DMA touches.
///
/// In both SBUF and PSUM, a byte is numbered `partition << 18 | offset`, and no run crosses into the next partition.
#[derive(Clone, Copy, Debug)]
pub struct Access<'a> {
    /// The memory.
    pub space: Space,
    /// Whether it reads or writes.
    pub kind: AccessKind,
    /// What the bytes are for.
    pub purpose: Purpose,
    /// The first byte of the first run.
    pub start: u64,
    /// The adjacent bytes at each position.
    pub run: u64,
    /// How the run repeats, innermost first, with steps in bytes. For an engine's operand the last is the partitions.
    pub dimensions: &'a [Dimension],
    /// The size of an element.
    pub element_bytes: usize,
}

impl Access<'_> {
    /// Calls `visit` with the first byte of each run, in the order that the elements pair up.
    ///
    /// A reduction and a load of weights may visit their source in another order than the instruction gives.
    pub fn for_each_run(&self, mut visit: impl FnMut(u64)) {
        fn walk(start: u64, dimensions: &[Dimension], visit: &mut impl FnMut(u64)) {
            let Some((outer, inner)) = dimensions.split_last() else { return visit(start) };
            for index in 0..outer.count {
                walk(start.wrapping_add_signed(index as i64 * outer.step), inner, visit);
            }
        }
        walk(self.start, self.dimensions, &mut visit);
    }
}

/// A meeting point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Barrier {
    /// Of the engines of this core.
    Engines(usize),
    /// Of all cores, with this id.
    Cores(u32),
}

/// What a DMA does with the data on the way. The two sides pair up as flat streams of elements.
#[derive(Clone, Debug, PartialEq)]
pub enum DmaMethod {
    /// Moves the bytes.
    Move,
    /// Adds the sources in fp32, each times its factor. A conversion is a sum of one source.
    Sum(Vec<f32>),
    /// Reads the source as tiles, and transposes each.
    Transpose {
        /// The rows of a source tile.
        rows: usize,
        /// Its columns.
        columns: usize,
        /// The size of an element.
        element_bytes: usize,
    },
}

/// Read-only access to SBUF and PSUM in the middle of a run.
pub struct OnChip<'a> {
    pub(crate) layout: &'a Layout,
    pub(crate) memory: Memory<'a>,
    /// Those of the engine that is about to run.
    pub(crate) registers: &'a [u32],
}

impl OnChip<'_> {
    /// The `len` bytes from `start`, numbered as in an [`Access`], if they lie in one partition of SBUF or PSUM.
    pub fn read(&self, space: Space, start: u64, len: usize) -> Option<&[u8]> {
        let (step, plane) = (u64::from(SBUF_PARTITION_STEP), self.layout.plane(space)?);
        let (partition, offset) = ((start / step) as usize, (start % step) as usize);
        let is_inside = partition < PARTITIONS && offset.checked_add(len)? <= plane.width;
        let first = is_inside.then(|| partition * plane.pitch + offset)?;
        Some(self.memory.bytes(self.layout.block(space), first..first + len))
    }
}

/// Receives the events of a run, in order, on the calling thread.
///
/// An instruction gives `begin`, its `wait`s, its `access`es, perhaps `dma_triggered`, its `update`s and `end`.
/// A DMA later gives `dma_begin`, its `access`es and `dma_end`. Neither is interleaved with anything else.
#[allow(unused_variables)]
pub trait Observer {
    /// An instruction starts. `memory` is as the instruction finds it.
    fn begin(&mut self, place: Place, memory: &OnChip<'_>) {}

    /// It got past a wait. A value that was in a register has been filled in.
    fn wait(&mut self, wait: Wait) {}

    /// It got past a barrier, for the `round`th time. Every party has finished what came before its own arrival.
    fn barrier(&mut self, barrier: Barrier, round: u32) {}

    /// The present instruction or DMA touches memory. Reads are reported before writes.
    fn access(&mut self, access: &Access<'_>) {}

    /// It triggered a DMA. Ids count up from zero.
    fn dma_triggered(&mut self, id: u64, queue: DmaQueue) {}

    /// It updated a semaphore or an event of its core, which now has `value`.
    fn update(&mut self, update: Update, value: u32) {}

    /// The instruction has finished.
    fn end(&mut self, place: Place) {}

    /// A DMA that the instruction at `trigger` started is about to move its data.
    fn dma_begin(&mut self, id: u64, queue: DmaQueue, trigger: Place) {}

    /// One copy of that DMA follows: a read for each source, and then one write.
    fn dma_copy(&mut self, method: &DmaMethod) {}

    /// The DMA has finished, and added `increment` to a semaphore of its core, if it has one.
    fn dma_end(&mut self, id: u64, semaphore: Option<u8>, increment: u32) {}
}

/// Passes every event to each of several observers.
pub struct Observers<'a>(pub Vec<&'a mut dyn Observer>);

macro_rules! pass_on {
    ($($event:ident($($name:ident: $type:ty),*);)*) => {$(
        fn $event(&mut self, $($name: $type),*) {
            self.0.iter_mut().for_each(|observer| observer.$event($($name),*));
        }
    )*};
}

impl Observer for Observers<'_> {
    pass_on! {
        begin(place: Place, memory: &OnChip<'_>);
        wait(wait: Wait);
        barrier(barrier: Barrier, round: u32);
        access(access: &Access<'_>);
        dma_triggered(id: u64, queue: DmaQueue);
        update(update: Update, value: u32);
        end(place: Place);
        dma_begin(id: u64, queue: DmaQueue, trigger: Place);
        dma_copy(method: &DmaMethod);
        dma_end(id: u64, semaphore: Option<u8>, increment: u32);
    }
}
