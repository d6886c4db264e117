//! Uninitialised values in DMA and in loads and stores of registers, which all move flat streams of bytes.

use std::ops::Range;

use npuscope_neuron::isa::{Operands, ScalarSource};

use super::footprint::{Footprint, lanes, split};
use super::taint::{Blame, UNWRITTEN};
use super::values::Values;
use super::{Region, Sink};
use crate::{Access, AccessKind, DmaMethod, Place, Space};

/// Uninitialised positions of a stream, each range with its blame.
type Spoiled = Vec<(Range<usize>, Blame)>;

/// What becomes of the accesses that are reported next.
#[derive(Default)]
pub enum Stream {
    /// Nothing: they are those of a tensor instruction, which has been followed already.
    #[default]
    Ignored,
    Addresses,
    ToRegisters([u8; 32]),
    /// `None` stands for immediate values.
    FromRegisters(Option<[u8; 32]>),
    /// A copy, with what its sources have given so far: bytes for a move, and otherwise elements.
    Copy(DmaMethod, Spoiled),
}

impl Stream {
    pub fn of_instruction(operands: &Operands) -> Self {
        match operands {
            Operands::PseudoDmaMemcpyFullInd(_) | Operands::PseudoRangeCheck(_) => Self::Addresses,
            Operands::PseudoTensorLoad(it) => Self::ToRegisters(it.data),
            Operands::PseudoTensorStore(it) => {
                Self::FromRegisters((it.source == ScalarSource::REGISTER).then_some(it.data))
            }
            _ => Self::Ignored,
        }
    }
}

/// The size of the pieces that `method` keeps together.
fn unit(method: &DmaMethod, access: &Access) -> usize {
    match method {
        DmaMethod::Move => 1,
        DmaMethod::Sum(_) => access.element_bytes,
        DmaMethod::Transpose { element_bytes, .. } => *element_bytes,
    }
}

fn elements(access: &Access) -> usize {
    access.dimensions.iter().fold(access.run, |bytes, dimension| bytes * dimension.count) as usize
        / access.element_bytes
}

impl Values<'_> {
    pub fn dma_begin(&mut self, trigger: Place) {
        self.place = trigger;
    }

    pub fn dma_copy(&mut self, method: &DmaMethod) {
        // The factors of a sum make no difference here.
        let method = if matches!(method, DmaMethod::Sum(_)) { DmaMethod::Sum(Vec::new()) } else { method.clone() };
        self.stream = Stream::Copy(method, Spoiled::new());
    }

    pub fn access(&mut self, access: &Access) {
        let mut stream = std::mem::take(&mut self.stream);
        let size = access.element_bytes;
        match &mut stream {
            Stream::Ignored => {}
            Stream::Addresses => self.read(access).into_iter().for_each(|(_, blame)| self.misuse(blame, Sink::Address)),
            Stream::ToRegisters(numbers) => {
                let spoiled = self.read(access);
                for (index, &number) in numbers.iter().enumerate().take(elements(access)) {
                    let found =
                        spoiled.iter().find(|(range, _)| range.start < (index + 1) * size && index * size < range.end);
                    self.set_register(number, found.map(|(_, blame)| *blame));
                }
            }
            Stream::FromRegisters(numbers) => {
                let numbers = numbers.iter().flatten().enumerate().take(elements(access));
                let spoiled = numbers
                    .filter_map(|(index, &number)| Some((index * size..(index + 1) * size, self.register(number)?)));
                let spoiled = spoiled.collect();
                self.write(access, spoiled);
            }
            Stream::Copy(method, spoiled) if access.kind == AccessKind::Read => {
                let unit = unit(method, access);
                let in_units =
                    |(range, blame): (Range<usize>, _)| (range.start / unit..range.end.div_ceil(unit), blame);
                spoiled.extend(self.read(access).into_iter().map(in_units));
            }
            Stream::Copy(method, spoiled) => {
                let (unit, mut spoiled) = (unit(method, access), std::mem::take(spoiled));
                if let DmaMethod::Transpose { rows, columns, .. } = *method {
                    let moved = |at: usize| at - at % (rows * columns) + at % columns * rows + at / columns % rows;
                    let each = |(range, blame): (Range<usize>, _)| range.map(moved).map(move |at| (at..at + 1, blame));
                    spoiled = spoiled.into_iter().flat_map(each).collect();
                }
                spoiled.iter_mut().for_each(|(range, _)| *range = range.start * unit..range.end * unit);
                self.write(access, spoiled);
            }
        }
        self.stream = stream;
    }

    /// The uninitialised bytes of the stream that `access` reads.
    fn read(&mut self, access: &Access) -> Spoiled {
        let (space, run, mut is_clean) = (access.space, access.run as usize, true);
        Footprint::each_of(access, &mut |footprint| is_clean = is_clean && self.is_clean(space, &footprint));
        let (mut spoiled, mut position) = (Spoiled::new(), 0);
        if is_clean {
            return spoiled;
        }
        let mut in_run = Spoiled::new();
        access.for_each_run(|start| {
            let (partitions, first) = if let Space::Device(buffer) = space {
                self.device(buffer)
                    .each_spoiled(start as usize..start as usize + run, |range, blame| in_run.push((range, blame)));
                (1, start as usize)
            } else {
                let (partition, offset) = split(start);
                let stretches = self.chips[self.program.layout.block(space)].stretches(offset..offset + run);
                in_run.extend(
                    stretches
                        .filter_map(|(range, taint)| Some((range, self.taints.blame(taint, lanes(partition, 1))?))),
                );
                (lanes(partition, 1), offset)
            };
            for (range, mut blame) in in_run.drain(..) {
                if blame == UNWRITTEN {
                    let region = Region { space, partitions, bytes: range.start as u64..range.end as u64 };
                    blame = self.first_reads.of_memory(self.place, access.start, region);
                }
                let range = position + range.start - first..position + range.end - first;
                match spoiled.last_mut() {
                    Some((last, same)) if last.end == range.start && *same == blame => last.end = range.end,
                    _ => spoiled.push((range, blame)),
                }
            }
            position += run;
        });
        spoiled
    }

    /// Writes a stream that is initialised but for `spoiled`.
    fn write(&mut self, access: &Access, mut spoiled: Spoiled) {
        let (space, run) = (access.space, access.run as usize);
        Footprint::each_of(access, &mut |footprint| self.clean(space, &footprint));
        if spoiled.is_empty() {
            return;
        }
        if let Space::Device(buffer) = space {
            self.stores.extend(spoiled.iter().map(|(_, blame)| ((buffer, *blame), self.place)));
        }
        spoiled.sort_by_key(|(range, _)| range.start);
        let (mut rest, mut position) = (spoiled.as_slice(), 0);
        access.for_each_run(|start| {
            rest = &rest[rest.iter().take_while(|(range, _)| range.end <= position).count()..];
            for (range, blame) in rest.iter().take_while(|(range, _)| range.start < position + run) {
                let (from, to) = (range.start.saturating_sub(position), range.end.saturating_sub(position).min(run));
                match space {
                    _ if from >= to => {}
                    Space::Device(buffer) => {
                        self.device(buffer).spoil(start as usize + from..start as usize + to, *blame)
                    }
                    _ => {
                        let ((partition, offset), chip) =
                            (split(start), &mut self.chips[self.program.layout.block(space)]);
                        chip.spoil(offset + from..offset + to, lanes(partition, 1), *blame, &mut self.taints);
                    }
                }
            }
            position += run;
        });
    }
}
