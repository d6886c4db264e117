//! Which values are uninitialised, where each came from, and where it ends up.

use std::collections::BTreeMap;
use std::ops::Range;

use indexmap::{IndexMap, IndexSet};
use npuscope_neuron::isa::{Instruction, Operands};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::flow::Units;
use super::footprint::Footprint;
use super::registers::RegisterFile;
use super::shadow::{ChipShadow, DeviceShadow};
use super::taint::{Blame, Taints, UNWRITTEN};
use super::transfers::Stream;
use super::{Defect, Region, Sink, Uninitialised};
use crate::{OnChip, Place, Program, Space};

/// Beyond this many uses of uninitialised values, more would tell the reader nothing.
const MOST_USES: usize = 4096;

/// An instruction, and the start of its operand if that lies in memory.
type Reader = (Place, Option<(Space, u64)>);

/// The reads of unwritten memory. A [`Blame`] is a place in this list, plus one.
#[derive(Default)]
pub struct FirstReads(IndexMap<Reader, Option<Region>, FxBuildHasher>);

impl FirstReads {
    /// The blame for the operand of `place` that starts at `operand`, which has now also read the unwritten `region`.
    pub fn of_memory(&mut self, place: Place, operand: u64, region: Region) -> Blame {
        let entry = self.0.entry((place, Some((region.space, operand))));
        let blame = entry.index() as Blame + 1;
        let known = entry.or_default().get_or_insert(region.clone());
        known.partitions |= region.partitions;
        known.bytes = known.bytes.start.min(region.bytes.start)..known.bytes.end.max(region.bytes.end);
        blame
    }

    /// The blame for `place` reading a register or an accumulator that was never set.
    pub fn of_state(&mut self, place: Place) -> Blame {
        self.0.insert_full((place, None), None).0 as Blame + 1
    }

    fn trace(&self, blame: Blame, user: Place, sink: Sink) -> Defect {
        let ((read, _), region) = self.0.get_index(blame as usize - 1).expect("every blame is listed");
        Defect::Uninitialised(Uninitialised { read: *read, region: region.clone(), user, sink })
    }
}

pub struct Values<'p> {
    pub(super) program: &'p Program,
    /// The instruction that is running, or the trigger of the transfer that is.
    pub(super) place: Place,
    pub(super) taints: Taints,
    pub(super) first_reads: FirstReads,
    /// SBUF and PSUM of each core, in the order of the layout's blocks.
    pub(super) chips: Vec<ChipShadow>,
    /// Made on first use, when the simulator has found room for the memory itself.
    devices: Vec<Option<DeviceShadow>>,
    pub(super) units: Vec<Units>,
    pub(super) registers: Vec<RegisterFile>,
    pub(super) stream: Stream,
    /// The last instruction to store a value of each blame in each device buffer.
    pub(super) stores: FxHashMap<(usize, Blame), Place>,
    uses: IndexSet<(Blame, Place, Sink)>,
}

impl<'p> Values<'p> {
    pub fn new(program: &'p Program) -> Self {
        let layout = &program.layout;
        Self {
            program,
            place: Place { core: 0, engine: npuscope_neuron::Engine::Pe, slot: 0 },
            taints: Taints::new(),
            first_reads: FirstReads::default(),
            chips: (0..layout.cores)
                .flat_map(|_| [layout.sbuf.width, layout.psum.width])
                .map(ChipShadow::new)
                .collect(),
            devices: program.buffers().iter().map(|_| None).collect(),
            units: (0..layout.cores).map(|_| Units::new(layout.psum.width)).collect(),
            registers: vec![RegisterFile::default(); program.streams.len()],
            stream: Stream::default(),
            stores: FxHashMap::default(),
            uses: IndexSet::new(),
        }
    }

    pub fn begin(&mut self, place: Place, instruction: &Instruction, memory: &OnChip) {
        self.place = place;
        self.stream = Stream::of_instruction(&instruction.operands);
        self.follow_registers(instruction);
        if !matches!(instruction.operands, Operands::EventSemaphore(_)) {
            self.follow_tensors(&instruction.operands, memory);
        }
    }

    pub(super) fn device(&mut self, buffer: usize) -> &mut DeviceShadow {
        let memory = &self.program.buffers()[buffer];
        self.devices[buffer].get_or_insert_with(|| DeviceShadow::new(memory.bytes as usize, memory.is_initialised()))
    }

    pub(super) fn is_clean(&mut self, space: Space, footprint: &Footprint) -> bool {
        match space {
            Space::Device(buffer) => self.device(buffer).is_clean(footprint),
            _ => self.chips[self.program.layout.block(space)].is_clean(footprint, &self.taints),
        }
    }

    pub(super) fn clean(&mut self, space: Space, footprint: &Footprint) {
        match space {
            Space::Device(buffer) => self.device(buffer).clean(footprint),
            _ => self.chips[self.program.layout.block(space)].clean(footprint, &mut self.taints),
        }
    }

    /// Notes that the present instruction uses an uninitialised value as `sink`.
    pub(super) fn misuse(&mut self, blame: Blame, sink: Sink) {
        if self.uses.len() < MOST_USES {
            self.uses.insert((blame, self.place, sink));
        }
    }

    pub fn finish(mut self, finished: bool) -> Vec<Defect> {
        let uses = std::mem::take(&mut self.uses);
        let mut defects: Vec<_> =
            uses.into_iter().map(|(blame, user, sink)| self.first_reads.trace(blame, user, sink)).collect();
        let program = self.program;
        let outputs =
            program.outputs().iter().filter(|_| finished).filter_map(|output| program.tensor_buffer(&output.name));
        for buffer in outputs.collect::<IndexSet<_>>() {
            let mut spoiled = BTreeMap::<Blame, (Range<u64>, u64)>::new();
            self.device(buffer).each_spoiled(0..program.buffers()[buffer].bytes as usize, |range, blame| {
                let (span, bytes) = spoiled.entry(blame).or_insert((range.start as u64..0, 0));
                (span.end, *bytes) = (range.end as u64, *bytes + range.len() as u64);
            });
            defects.extend(spoiled.into_iter().map(|(blame, (span, bytes))| match blame {
                UNWRITTEN => Defect::Unwritten {
                    region: Region { space: Space::Device(buffer), partitions: 1, bytes: span },
                    bytes,
                },
                _ => self.first_reads.trace(blame, self.stores[&(buffer, blame)], Sink::Output { buffer, span, bytes }),
            }));
        }
        defects
    }
}
