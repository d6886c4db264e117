//! The shadow of an engine's tensor operands, element by element.

use npuscope_neuron::isa::{PARTITIONS, SBUF_PARTITION_STEP, Tile};

use super::footprint::{Footprint, Lanes, lanes};
use super::taint::{Taint, UNWRITTEN, memo};
use super::values::Values;
use super::{Region, Sink};
use crate::decode::MAX_ELEMENTS;
use crate::{OnChip, Space};

/// The taint of each element of an operand. Bit 0 of its lanes is the operand's first channel.
pub type Row = Vec<Taint>;

/// A tile that lies within its memory.
#[derive(Clone, Copy)]
pub struct Operand {
    pub tile: Tile,
    pub space: Space,
    pub footprint: Footprint,
}

impl Operand {
    pub fn len(&self) -> usize {
        self.tile.elements() as usize
    }

    pub fn size(&self) -> usize {
        self.tile.element_bytes as usize
    }

    /// Its channels, counted from its first.
    pub fn channels(&self) -> Lanes {
        lanes(0, self.tile.channels.into())
    }

    /// The offset of each element in a partition, in order.
    pub fn offsets(&self) -> impl Iterator<Item = usize> + use<> {
        let (pattern, size) = (self.tile.pattern, self.size() as isize);
        let along = move |axis: usize, start: usize| {
            (0..pattern.counts[axis] as isize)
                .map(move |index| start.wrapping_add_signed(index * pattern.steps[axis] as isize * size))
        };
        let planes = along(3, self.tile.offset() as usize).flat_map(move |start| along(2, start));
        planes.flat_map(move |start| along(1, start)).flat_map(move |start| along(0, start))
    }

    /// The bits of each element of one channel.
    pub fn bits(&self, memory: &OnChip, channel: usize) -> impl Iterator<Item = u64> {
        let row = (u64::from(self.tile.partition()) + channel as u64) * u64::from(SBUF_PARTITION_STEP);
        self.offsets().map(move |offset| {
            let bytes = memory.read(self.space, row + offset as u64, self.size()).unwrap_or_default();
            bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
        })
    }
}

impl Values<'_> {
    /// Finds `tile` in memory. `None` if it is empty, or if the instruction is about to fault on it.
    pub(super) fn locate(&mut self, mut tile: Tile, memory: &OnChip) -> Option<Operand> {
        if let Some(number) = tile.address_register() {
            self.use_register(number, Sink::Address);
            tile.pattern.address = *memory.registers.get(usize::from(number))?;
        }
        let space = if tile.in_psum() { Space::Psum(self.place.core) } else { Space::Sbuf(self.place.core) };
        let size = i64::from(tile.element_bytes);
        let repeats = tile
            .pattern
            .steps
            .iter()
            .zip(tile.pattern.counts)
            .map(|(&step, count)| (i64::from(step) * size, u64::from(count)));
        let lowest: i64 = repeats.clone().map(|(step, count)| step.min(0) * (count as i64 - 1)).sum();
        let fits = i64::from(tile.offset()) + lowest >= 0
            && tile.end() <= self.chips[self.program.layout.block(space)].cells.len() as u64
            && (tile.partition() + u32::from(tile.channels)) as usize <= PARTITIONS
            && tile.elements() <= MAX_ELEMENTS;
        let mut found = None;
        if fits {
            let partitions = lanes(tile.partition(), tile.channels.into());
            Footprint::each(partitions, tile.offset().into(), size as u64, repeats, &mut |footprint| {
                found = Some(footprint)
            });
        }
        found.map(|footprint| Operand { tile, space, footprint })
    }

    /// The taint of each element, or of each byte with `bytewise`. `None` if all are clean.
    pub(super) fn gather(&mut self, operand: &Operand, bytewise: bool) -> Option<Row> {
        if self.is_clean(operand.space, &operand.footprint) {
            return None;
        }
        let (chip, partitions) = (&self.chips[self.program.layout.block(operand.space)], operand.footprint.lanes);
        let mut first_read = UNWRITTEN;
        operand.footprint.each_run(|run| {
            for (range, taint) in chip.stretches(run) {
                if let Some(&(UNWRITTEN, lanes)) =
                    self.taints.parts(taint).first().filter(|(_, lanes)| lanes & partitions != 0)
                {
                    let region = Region {
                        space: operand.space,
                        partitions: lanes & partitions,
                        bytes: range.start as u64..range.end as u64,
                    };
                    first_read = self.first_reads.of_memory(self.place, operand.tile.pattern.address.into(), region);
                }
            }
        });

        let (taints, size, mut row) = (&mut self.taints, operand.size(), Row::with_capacity(operand.len()));
        operand.offsets().for_each(|offset| match &chip.cells[offset..offset + size] {
            bytes if bytewise => row.extend(bytes),
            bytes => row.push(
                bytes.iter().fold(bytes[0], |all, &byte| if all == byte { all } else { taints.union(all, byte) }),
            ),
        });
        let read = |(blame, lanes)| {
            (if blame == UNWRITTEN { first_read } else { blame }, (lanes & partitions) >> operand.tile.partition())
        };
        let mut read = memo(|taint| taints.map(taint, read));
        row.iter_mut().for_each(|taint| *taint = read(*taint));
        Some(row)
    }

    /// Writes `row`, which has a taint for each element or for each byte, to the channels `written`.
    pub(super) fn scatter(&mut self, operand: &Operand, row: Option<&[Taint]>, written: Lanes) {
        let shift = operand.tile.partition();
        let mut footprint = operand.footprint;
        footprint.lanes &= written << shift;
        let Some(row) = row else { return self.clean(operand.space, &footprint) };

        let (chip, taints) = (&mut self.chips[self.program.layout.block(operand.space)], &mut self.taints);
        let mut replaced = memo(|(old, new)| {
            let kept = taints.map_lanes(old, |lanes| lanes & !footprint.lanes);
            let added = taints.map_lanes(new, |lanes| lanes << shift & footprint.lanes);
            taints.union(kept, added)
        });
        let (size, bytewise) = (operand.size(), row.len() != operand.len());
        operand.offsets().enumerate().for_each(|(index, offset)| {
            for (byte, cell) in chip.cells[offset..offset + size].iter_mut().enumerate() {
                *cell = replaced((*cell, row[if bytewise { index * size + byte } else { index }]));
            }
        });
    }

    /// The taints that the elements of `operand` keep if they are not written.
    pub(super) fn peek(&mut self, operand: &Operand) -> Row {
        let (chip, taints) = (&self.chips[self.program.layout.block(operand.space)], &mut self.taints);
        let element = |offset: usize| {
            chip.cells[offset..offset + operand.size()].iter().fold(Taint::CLEAN, |all, &byte| taints.union(all, byte))
        };
        let mut row: Row = operand.offsets().map(element).collect();
        let mut shifted = memo(|taint| taints.map_lanes(taint, |lanes| lanes >> operand.tile.partition()));
        row.iter_mut().for_each(|taint| *taint = shifted(*taint));
        row
    }
}
