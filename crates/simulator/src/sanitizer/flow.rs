//! How uninitialised values flow through each tensor instruction.
//!
//! A result is uninitialised if any element that it is computed from is, whatever the other values are: garbage
//! times zero can be NaN. Only selection drops a value. Nearly every instruction has clean inputs, and then its
//! result is marked clean without a look at single elements.

use npuscope_neuron::isa::{self, Accumulate, Activation, OnMiss, Operands, PARTITIONS, PSUM_BANK_BYTES, SelectTest};

use super::Sink;
use super::footprint::{Lanes, lanes};
use super::operand::{Operand, Row};
use super::taint::{Blame, Taint, memo};
use super::values::Values;
use crate::OnChip;
use crate::ops::matmul::{START_GROUP, tile_index};

/// The partitions that a shuffle or a stream transposition works within.
const QUADRANT: usize = 32;
/// A selector entry that leaves its partition alone.
const KEEP: u8 = 255;

/// What the units of one core hold between instructions.
pub struct Units {
    /// For each part of the PE array, the taint of each column of its weights, by row. `None` if they are clean.
    weights: [Option<Row>; 16],
    /// For each word of PSUM, the partitions that the present accumulation group has written.
    accumulating: Vec<Lanes>,
    /// The Activation engine's sums. `None` until they are first zeroed.
    sums: Option<Taint>,
    selector: [u8; QUADRANT],
    pool_buffer: (isa::PoolBufferLoad, Option<Row>),
}

impl Units {
    pub fn new(psum_bytes: usize) -> Self {
        Self {
            weights: Default::default(),
            accumulating: vec![0; psum_bytes / 4],
            sums: None,
            selector: [KEEP; QUADRANT],
            pool_buffer: Default::default(),
        }
    }

    /// The channels that the selector does not leave alone.
    fn selected(&self) -> Lanes {
        channels_where(|channel| self.selector[channel % QUADRANT] != KEEP)
    }
}

fn channels_where(test: impl Fn(usize) -> bool) -> Lanes {
    (0..PARTITIONS).fold(0, |set, channel| set | Lanes::from(test(channel)) << channel)
}

fn has(set: Lanes, channel: usize) -> bool {
    channel < PARTITIONS && set >> channel & 1 == 1
}

impl Values<'_> {
    fn units(&mut self) -> &mut Units {
        &mut self.units[self.place.core]
    }

    /// Follows an instruction that is about to run.
    pub(super) fn follow_tensors(&mut self, operands: &Operands, memory: &OnChip) {
        let tiles = operands.tiles();
        let sources = tiles.sources.map(|tile| self.locate(tile?, memory));
        let destination = tiles.destination.and_then(|tile| self.locate(tile, memory));
        match (operands, &sources, &destination) {
            (Operands::LoadMaskSelect(it), ..) => self.units().selector = it.selector,
            (Operands::LdWeights(it), [Some(src), ..], _) => {
                let columns = self.gather(src, false).map(|row| row.into_iter().rev().collect());
                self.units().weights[tile_index(it.row_groups, it.column_groups)] = columns;
            }
            (Operands::PoolBufferLoad(it), [Some(src), ..], _) => {
                self.units().pool_buffer = (*it, self.gather(src, false))
            }
            (_, _, None) => {}
            (Operands::Matmul(it), [Some(src), ..], Some(dst)) if src.len() == dst.len() => self.multiply(it, src, dst),
            (Operands::Copy(_), [Some(src), ..], Some(dst)) if (src.len(), src.size()) == (dst.len(), dst.size()) => {
                let bytes = self.gather(src, true);
                self.scatter(dst, bytes.as_deref(), Lanes::MAX);
            }
            (Operands::StreamShuffle(_), [Some(src), ..], Some(dst)) if src.len() == dst.len() => {
                self.shuffle(src, dst)
            }
            (Operands::StreamTranspose(it), [Some(src), ..], Some(dst)) => self.transpose(it.masked != 0, src, dst),
            (Operands::CopyPredicated(_), [Some(predicate), Some(src), ..], Some(dst)) => {
                self.copy_predicated(predicate, src, dst, memory);
            }
            (Operands::AffineSelect(it), [Some(src), ..], Some(dst)) => self.affine_select(it, src, dst),
            (Operands::Gather(it), [Some(indices), ..], Some(dst)) => self.look_up(it, indices, dst, memory),
            (Operands::ActReadAccumulator(_), _, Some(dst)) => {
                let sums = self.sums();
                self.scatter(dst, Some(&vec![sums; dst.len()]), Lanes::MAX);
            }
            (_, _, Some(dst)) => self.compute(operands, &sources, dst),
        }
    }

    /// Anything that works element by element, broadcasts scalars or reduces neighbouring elements.
    fn compute(&mut self, operands: &Operands, sources: &[Option<Operand>], dst: &Operand) {
        let mut result = self.register_immediates(operands).map(|blame| vec![self.everywhere(blame); dst.len()]);
        let ignores_inputs = matches!(operands, Operands::Activate(it) if it.function == Activation::ZERO);
        for source in sources.iter().flatten().filter(|_| !ignores_inputs) {
            let Some(row) = self.gather(source, false) else { continue };
            let result = result.get_or_insert_with(|| vec![Taint::CLEAN; dst.len()]);
            let mut union = memo(|(first, second)| self.taints.union(first, second));
            if row.len() >= result.len() {
                let groups = row.chunks(row.len().div_ceil(result.len()));
                result
                    .iter_mut()
                    .zip(groups)
                    .for_each(|(to, group)| *to = group.iter().fold(*to, |all, &taint| union((all, taint))));
            } else {
                let share = result.len().div_ceil(row.len());
                result
                    .chunks_mut(share)
                    .zip(row)
                    .for_each(|(group, taint)| group.iter_mut().for_each(|to| *to = union((*to, taint))));
            }
        }
        match operands {
            Operands::CrossLaneReduceArith(_) | Operands::CrossLaneReduceBitvec(_) => self.spread(&mut result, 1),
            Operands::Activate(it) if it.accumulate != Accumulate::IDLE => {
                let before = if it.accumulate == Accumulate::ADD { self.sums() } else { Taint::CLEAN };
                let added = result.iter().flatten().filter(|_| it.accumulate != Accumulate::ZERO);
                self.units().sums = Some(added.fold(before, |all, &taint| self.taints.union(all, taint)));
            }
            _ => {}
        }
        self.scatter(dst, result.as_deref(), Lanes::MAX);
    }

    fn everywhere(&mut self, blame: Blame) -> Taint {
        self.taints.of([(blame, Lanes::MAX)])
    }

    fn sums(&mut self) -> Taint {
        self.units().sums.unwrap_or_else(|| {
            let blame = self.first_reads.of_state(self.place);
            self.everywhere(blame)
        })
    }

    /// Makes an element that is uninitialised in any channel so in all of `channels`.
    fn spread(&mut self, row: &mut Option<Row>, channels: Lanes) {
        let mut spread = memo(|taint| self.taints.map_lanes(taint, |_| channels));
        row.iter_mut().flatten().for_each(|taint| *taint = spread(*taint));
    }

    /// The taint whose channel `n` is channel `from` of `elements[n]`.
    fn column(&mut self, elements: &[Taint], from: impl Fn(usize) -> Lanes, first_channel: usize) -> Taint {
        let blames = elements.iter().enumerate().filter(|(_, taint)| **taint != Taint::CLEAN);
        let parts: Vec<_> = blames
            .filter_map(|(index, &taint)| {
                Some((self.taints.blame(taint, from(index))?, lanes((first_channel + index) as u32, 1)))
            })
            .collect();
        self.taints.of(parts)
    }

    fn multiply(&mut self, it: &isa::Matmul, src: &Operand, dst: &Operand) {
        let tile = tile_index(it.row_groups, it.column_groups);
        let mut result = self.gather(src, false);
        self.spread(&mut result, dst.channels());
        if let Some(weights) = self.units().weights[tile].take() {
            // A transposition moves row `n` of the weights into element `n`; a product sums all rows into each.
            let summed = (it.transpose == 0).then(|| self.column(&weights, |_| Lanes::MAX, 0));
            for (index, to) in result.get_or_insert_with(|| vec![Taint::CLEAN; dst.len()]).iter_mut().enumerate() {
                let taint = summed.unwrap_or_else(|| self.column(&weights, |_| lanes(index as u32, 1), 0));
                *to = self.taints.union(*to, taint);
            }
            self.units().weights[tile] = Some(weights);
        }
        if it.transpose != 0 {
            return self.scatter(dst, result.as_deref(), Lanes::MAX);
        }

        let partitions = dst.footprint.lanes;
        if it.flags & START_GROUP != 0 {
            let words = PSUM_BANK_BYTES as usize / 4;
            let bank = self.units().accumulating.chunks_mut(words).nth(dst.tile.offset() as usize / 4 / words);
            bank.into_iter().flatten().for_each(|written| *written &= !partitions);
        }
        if !self.is_clean(dst.space, &dst.footprint) {
            let before = self.peek(dst);
            let (accumulating, taints) = (&self.units[self.place.core].accumulating, &mut self.taints);
            let mut added = memo(|(new, old, written): (_, _, Lanes)| {
                let kept = taints.map_lanes(old, |lanes| lanes & written >> dst.tile.partition());
                taints.union(new, kept)
            });
            let elements = result.get_or_insert_with(|| vec![Taint::CLEAN; dst.len()]).iter_mut().zip(before);
            for ((to, old), offset) in elements.zip(dst.offsets()) {
                *to = added((*to, old, accumulating.get(offset / 4).copied().unwrap_or(0)));
            }
        }
        let accumulating = &mut self.units().accumulating;
        dst.footprint.each_run(|run| {
            accumulating
                .get_mut(run.start / 4..run.end / 4)
                .into_iter()
                .flatten()
                .for_each(|written| *written |= partitions)
        });
        self.scatter(dst, result.as_deref(), Lanes::MAX);
    }

    fn shuffle(&mut self, src: &Operand, dst: &Operand) {
        let (selector, written) = (self.units().selector, self.units().selected());
        let mut row = self.gather(src, false);
        let moved = |set| channels_where(|to| has(set, to - to % QUADRANT + usize::from(selector[to % QUADRANT])));
        let mut moved = memo(|taint| self.taints.map_lanes(taint, moved));
        row.iter_mut().flatten().for_each(|taint| *taint = moved(*taint));
        drop(moved);
        self.scatter(dst, row.as_deref(), written);
    }

    /// Element `n` of a block comes from channel `n` of each quadrant.
    fn transpose(&mut self, masked: bool, src: &Operand, dst: &Operand) {
        let written = if masked { self.units().selected() } else { Lanes::MAX };
        let result = self.gather(src, false).map(|row| {
            let mut result = Row::new();
            for (block, within) in
                row.chunks(QUADRANT).flat_map(|block| (0..QUADRANT).map(move |within| (block, within))).take(dst.len())
            {
                let mut all = Taint::CLEAN;
                for first in (0..usize::from(src.tile.channels)).step_by(QUADRANT) {
                    let quadrant = self.column(block, |_| lanes((first + within) as u32, 1), first);
                    all = self.taints.union(all, quadrant);
                }
                result.push(all);
            }
            result.resize(dst.len(), Taint::CLEAN);
            result
        });
        self.scatter(dst, result.as_deref(), written);
    }

    /// Writes `taken` in the `chosen` channels of each element, and `others` in the rest.
    fn select(&mut self, dst: &Operand, chosen: Vec<Lanes>, taken: Option<Row>, mut others: Row) {
        let mut merged = memo(|(chosen, taken, other): (Lanes, _, _)| {
            let taken = self.taints.map_lanes(taken, |lanes| lanes & chosen);
            let other = self.taints.map_lanes(other, |lanes| lanes & !chosen);
            self.taints.union(taken, other)
        });
        let taken = taken.into_iter().flatten().chain(std::iter::repeat(Taint::CLEAN));
        others.iter_mut().zip(chosen).zip(taken).for_each(|((to, chosen), taken)| *to = merged((chosen, taken, *to)));
        drop(merged);
        self.scatter(dst, Some(&others), Lanes::MAX);
    }

    fn copy_predicated(&mut self, predicate: &Operand, src: &Operand, dst: &Operand, memory: &OnChip) {
        let (unsure, mut taken) = (self.gather(predicate, false), self.gather(src, false));
        if unsure.is_none() && taken.is_none() && self.is_clean(dst.space, &dst.footprint) {
            return;
        }
        let mut chosen = vec![0; dst.len()];
        for channel in 0..usize::from(dst.tile.channels) {
            chosen
                .iter_mut()
                .zip(predicate.bits(memory, channel))
                .for_each(|(set, bits)| *set |= Lanes::from(bits != 0) << channel);
        }
        // A choice by an uninitialised predicate is itself uninitialised.
        if let Some(unsure) = unsure {
            for ((set, to), taint) in chosen.iter_mut().zip(taken.get_or_insert_with(|| unsure.clone())).zip(&unsure) {
                (*set, *to) = (*set | self.taints.lanes(*taint), self.taints.union(*to, *taint));
            }
        }
        let kept = self.peek(dst);
        self.select(dst, chosen, taken, kept);
    }

    fn affine_select(&mut self, it: &isa::AffineSelect, src: &Operand, dst: &Operand) {
        let (taken, fill) = (self.gather(src, false), self.register(it.fill_register));
        if taken.is_none() && fill.is_none() {
            return self.scatter(dst, None, Lanes::MAX);
        }
        let passes = |value: i32| match it.test {
            SelectTest::GT => value > 0,
            SelectTest::GE => value >= 0,
            SelectTest::EQ => value == 0,
            _ => value != 0,
        };
        let chosen = (0..dst.len()).map(|element| {
            let axes = it.steps.into_iter().zip(it.counts.map(|count| usize::from(count.max(1))));
            let (_, first) = axes.fold((element, it.base), |(rest, sum), (step, count)| {
                (rest / count, sum.wrapping_add((rest % count) as i32 * i32::from(step)))
            });
            channels_where(|channel| passes(first.wrapping_add(it.channel_multiplier.wrapping_mul(channel as i32))))
        });
        let filled = vec![fill.map_or(Taint::CLEAN, |blame| self.everywhere(blame)); dst.len()];
        self.select(dst, chosen.collect(), taken, filled);
    }

    fn look_up(&mut self, it: &isa::Gather, indices: &Operand, dst: &Operand, memory: &OnChip) {
        for taint in self.gather(indices, false).into_iter().flatten() {
            self.taints.blame(taint, Lanes::MAX).into_iter().for_each(|blame| self.misuse(blame, Sink::Address));
        }
        let skips = it.on_miss == OnMiss::SKIP && !self.is_clean(dst.space, &dst.footprint);
        if self.units().pool_buffer.1.is_none() && !skips {
            return self.scatter(dst, None, Lanes::MAX);
        }
        let (load, table) = self.units().pool_buffer.clone();
        let (mut hits, mut taken) = (vec![0; dst.len()], vec![Taint::CLEAN; dst.len()]);
        for channel in 0..usize::from(dst.tile.channels) {
            for ((hit, to), index) in hits.iter_mut().zip(&mut taken).zip(indices.bits(memory, channel)) {
                if index as u32 & !load.mask.0 == load.first_index {
                    *hit |= 1 << channel;
                    let entry = table.as_ref().and_then(|table| table.get((index as u32 & load.mask.0) as usize));
                    let taint = self.taints.map_lanes(entry.copied().unwrap_or_default(), |lanes| lanes & 1 << channel);
                    *to = self.taints.union(*to, taint);
                }
            }
        }
        let missed = if skips { self.peek(dst) } else { vec![Taint::CLEAN; dst.len()] };
        self.select(dst, hits, Some(taken), missed);
    }
}
