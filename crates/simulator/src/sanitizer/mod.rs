//! Finds races and uninitialised values. One run covers every legal schedule of the path that it takes.
//!
//! [`races`] orders accesses by happens-before and compares the unordered ones byte by byte. [`flow`] and
//! [`transfers`] follow uninitialised values through instructions and DMA, in the [`shadow`] of each memory.

mod defect;
mod flow;
mod footprint;
mod history;
mod operand;
mod order;
mod races;
mod registers;
mod shadow;
mod taint;
mod transfers;
mod values;

pub use defect::{Defect, Party, Proof, Race, Region, Sink, Uninitialised};
use npuscope_neuron::isa::{self, Instruction, Update, Wait};

use self::races::Races;
use self::values::Values;
use crate::{Access, Barrier, DmaMethod, DmaQueue, Observer, OnChip, Place, Program};

/// An [`Observer`] that looks for [`Defect`]s. It needs the default schedule, which completes each DMA at once.
pub struct Sanitizer<'p> {
    program: &'p Program,
    races: Races<'p>,
    values: Values<'p>,
}

impl<'p> Sanitizer<'p> {
    /// A sanitizer for one run of `program`.
    pub fn new(program: &'p Program) -> Self {
        Self { program, races: Races::new(program), values: Values::new(program) }
    }

    /// What was found, races first. The outputs are examined only if the run `finished`.
    pub fn finish(self, finished: bool) -> Vec<Defect> {
        let mut defects = self.races.finish();
        defects.extend(self.values.finish(finished));
        defects
    }
}

fn instruction_at(program: &Program, place: Place) -> Option<Instruction> {
    isa::slots(program.neff().subgraphs[place.core].code(place.engine)).get(place.slot).map(Instruction::decode)
}

impl Observer for Sanitizer<'_> {
    fn begin(&mut self, place: Place, memory: &OnChip<'_>) {
        let instruction = instruction_at(self.program, place).expect("it is about to run");
        self.races.begin(place, &instruction.operands);
        self.values.begin(place, &instruction, memory);
    }

    fn wait(&mut self, wait: Wait) {
        self.races.wait(wait);
    }

    fn barrier(&mut self, barrier: Barrier, round: u32) {
        self.races.barrier(barrier, round);
    }

    fn access(&mut self, access: &Access<'_>) {
        self.races.access(access);
        self.values.access(access);
    }

    fn dma_triggered(&mut self, id: u64, queue: DmaQueue) {
        self.races.dma_triggered(id, queue);
    }

    fn update(&mut self, update: Update, value: u32) {
        self.races.update(update, value);
    }

    fn end(&mut self, _: Place) {
        self.races.end();
    }

    fn dma_begin(&mut self, _: u64, _: DmaQueue, trigger: Place) {
        self.values.dma_begin(trigger);
    }

    fn dma_copy(&mut self, method: &DmaMethod) {
        self.values.dma_copy(method);
    }

    fn dma_end(&mut self, id: u64, semaphore: Option<u8>, increment: u32) {
        self.races.dma_end(id, semaphore, increment);
    }
}

#[cfg(test)]
mod tests;
