//! One run of a program: its options, its memory and its outcome.

use std::ops::{ControlFlow, Range};

use npuscope_neuron::isa::PARTITIONS;
use npuscope_tensor::{Buffer, Tensor, Tensors};

use crate::decode::COLUMN_BYTES;
use crate::layout::{Content, Plane};
use crate::machine::Machine;
use crate::memory::{Backing, Storage};
use crate::team::{Team, with_team};
use crate::{Fault, InOrder, Observer, Place, Program, Scheduler, Space};

/// How far a run has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// The instructions executed. With loops, this can pass `slots`.
    pub steps: u64,
    /// The instructions in the program.
    pub slots: u64,
}

/// How to run.
pub struct Options<'a> {
    /// The most instructions to execute.
    pub step_limit: u64,
    /// The most host memory to take for the model's tensors, scratch and on-chip memories, in bytes.
    pub memory_limit: u64,
    /// The most threads to use. Results do not depend on it.
    pub threads: usize,
    /// The byte that unwritten memory holds. 0xff makes a NaN of every float type.
    pub unwritten: u8,
    /// Stops just before this instruction first executes, and gives a [`Snapshot`] in place of outputs.
    pub stop_at: Option<Place>,
    /// Chooses the order of events; [`InOrder`] if absent.
    pub scheduler: Option<&'a mut dyn Scheduler>,
    /// Sees every event.
    pub observer: Option<&'a mut dyn Observer>,
    /// Called every few hundred instructions. It can cancel the run.
    pub progress: Option<&'a mut dyn FnMut(Progress) -> ControlFlow<()>>,
}

impl Options<'_> {
    /// The default for [`Options::step_limit`].
    pub const DEFAULT_STEP_LIMIT: u64 = 20_000_000;
    /// The default for [`Options::memory_limit`]: the device memory of one trn1 core.
    pub const DEFAULT_MEMORY_LIMIT: u64 = 16 << 30;
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self {
            step_limit: Self::DEFAULT_STEP_LIMIT,
            memory_limit: Self::DEFAULT_MEMORY_LIMIT,
            threads: std::thread::available_parallelism().map_or(1, usize::from),
            unwritten: 0xff,
            stop_at: None,
            scheduler: None,
            observer: None,
            progress: None,
        }
    }
}

/// Semantics that a run used, and that no real file has checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Assumption {
    /// What was assumed.
    pub what: &'static str,
    /// The first instruction that relied on it.
    pub place: Place,
}

/// The result of a run.
pub struct Outcome {
    /// In the order of [`Program::outputs`]. Empty if the run stopped at [`Options::stop_at`].
    pub outputs: Tensors,
    /// The on-chip memories, if the run stopped at [`Options::stop_at`].
    pub snapshot: Option<Snapshot>,
    /// The instructions executed.
    pub steps: u64,
    /// The DMA transfers completed.
    pub transfers: u64,
    /// The multiplications and additions of all matrix products. The two halves of a fused fp32 product count once.
    pub matmul_flops: u64,
    /// Unchecked semantics, each once, in the order of first use.
    pub assumptions: Vec<Assumption>,
}

/// SBUF and PSUM of every core, at the instruction where a run stopped.
pub struct Snapshot {
    memories: Vec<(Space, Plane, Buffer)>,
}

impl Snapshot {
    /// Some bytes of one partition, unless they are outside the memory or `space` is device memory.
    pub fn read(&self, space: Space, partition: usize, bytes: Range<usize>) -> Option<&[u8]> {
        let (_, plane, buffer) = self.memories.iter().find(|memory| memory.0 == space)?;
        buffer.chunks_exact(plane.pitch).nth(partition)?[..plane.width].get(bytes)
    }
}

impl Program {
    /// Runs the model on `inputs`, which match [`Program::inputs`] in order, type and size.
    pub fn run(&self, inputs: Vec<Tensor>, mut options: Options<'_>) -> Result<Outcome, Fault> {
        self.check_inputs(&inputs)?;
        let mut storage = self.allocate(inputs, options.memory_limit)?;
        let mut in_order = InOrder::default();
        let scheduler = options.scheduler.take();
        let (mut outcome, stopped) = with_team(options.threads, |team| {
            self.mark_unwritten(&mut storage, team, &options);
            let scheduler: &mut dyn Scheduler = match scheduler {
                Some(scheduler) => scheduler,
                None => &mut in_order,
            };
            Machine::new(self, &mut storage, team, options.observer.take().map(|it| it as _))
                .run(scheduler, &mut options)
        })?;
        let owned = |backing| if let Backing::Owned(buffer) = backing { Some(buffer) } else { None };
        let mut blocks: Vec<_> = storage.into_backings().into_iter().map(owned).collect();
        if stopped {
            let memory = |(block, space, plane): (usize, _, _)| Some((space, plane, blocks[block].take()?));
            outcome.snapshot = Some(Snapshot { memories: self.planes().filter_map(memory).collect() });
        } else {
            outcome.outputs = self.take_outputs(blocks);
        }
        Ok(outcome)
    }

    fn check_inputs(&self, inputs: &[Tensor]) -> Result<(), Fault> {
        if inputs.len() != self.inputs().len() {
            return Err(Fault::Inputs(format!("the model takes {} inputs, not {}", self.inputs().len(), inputs.len())));
        }
        for ((spec, input), buffer) in self.inputs().iter().zip(inputs).zip(self.buffers()) {
            if input.dtype != spec.dtype || input.data.len() as u64 != buffer.bytes {
                return Err(Fault::Inputs(format!(
                    "input {:?} must be {} {:?}, not {} {:?}",
                    spec.name, spec.dtype, spec.shape, input.dtype, input.shape
                )));
            }
        }
        Ok(())
    }

    /// The block, space and shape of each on-chip memory.
    fn planes(&self) -> impl Iterator<Item = (usize, Space, Plane)> {
        let layout = &self.layout;
        (0..layout.cores)
            .flat_map(|core| [(Space::Sbuf(core), layout.sbuf), (Space::Psum(core), layout.psum)])
            .map(|(space, plane)| (layout.block(space), space, plane))
    }

    fn allocate(&self, inputs: Vec<Tensor>, limit: u64) -> Result<Storage<'_>, Fault> {
        let needed = self.layout.total_bytes();
        if needed > limit {
            return Err(Fault::Memory { needed });
        }
        let fresh = |bytes: usize| Buffer::zeroed(bytes).map(Backing::Owned).map_err(|_| Fault::Memory { needed });
        let mut inputs = inputs.into_iter();
        let device = self.buffers().iter().map(|buffer| match &buffer.content {
            Content::Input => Ok(Backing::Owned(inputs.next().expect("the inputs were counted").data)),
            Content::Constant(bytes) => Ok(Backing::Borrowed(bytes)),
            Content::Unwritten => fresh(buffer.bytes as usize),
        });
        self.planes().map(|(.., plane)| fresh(plane.bytes())).chain(device).collect::<Result<_, _>>().map(Storage::new)
    }

    fn mark_unwritten(&self, storage: &mut Storage, team: &mut Team, options: &Options) {
        let (memory, byte, is_all_visible) = (storage.memory(), options.unwritten, options.stop_at.is_some());
        team.run(true, &|share, _| {
            // SAFETY: every block is cut into 128 disjoint parts, and each part belongs to one share.
            let mut memory = unsafe { memory.alias() };
            for (block, _, plane) in self.planes() {
                let is_reached = |column: &usize| is_all_visible || self.columns[block] >> column & 1 == 1;
                for partition in share.groups(PARTITIONS).flatten() {
                    for column in (0..plane.width / COLUMN_BYTES).filter(is_reached) {
                        let start = partition * plane.pitch + column * COLUMN_BYTES;
                        memory.bytes_mut(block, start..start + COLUMN_BYTES).fill(byte);
                    }
                }
            }
            for (index, buffer) in self.buffers().iter().enumerate().filter(|(_, buffer)| !buffer.is_initialised()) {
                let edge =
                    |part: usize| (buffer.bytes as usize).min((buffer.bytes as usize).div_ceil(PARTITIONS) * part);
                for parts in share.groups(PARTITIONS) {
                    let block = self.layout.block(Space::Device(index));
                    memory.bytes_mut(block, edge(parts.start)..edge(parts.end)).fill(byte);
                }
            }
        });
    }

    fn take_outputs(&self, mut blocks: Vec<Option<Buffer>>) -> Tensors {
        let mut outputs = Tensors::new();
        // Where a block has already become an output, for the outputs that alias the same input.
        let mut taken_by = vec![0; blocks.len()];
        for spec in self.outputs() {
            let block = self.layout.block(Space::Device(self.layout.tensors[&spec.name]));
            let data = blocks[block].take().unwrap_or_else(|| Buffer::from(&outputs[taken_by[block]].1.data[..]));
            taken_by[block] = outputs.len();
            outputs.push((spec.name.clone(), Tensor { dtype: spec.dtype, shape: spec.shape.clone(), data }));
        }
        outputs
    }
}
