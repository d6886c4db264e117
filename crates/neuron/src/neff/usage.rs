//! What a subgraph asks of a core, found without running it.

use super::{Region, Subgraph, VariableKind};
use crate::Engine;
use crate::isa::{self, DmaBase, DmaOffset, DmaPattern, Instruction, Opcode, Operands, SBUF_PARTITION_STEP};

/// The instructions and memory that a subgraph uses. Addresses that are computed at run time are not counted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Usage {
    /// For each engine, the number of slots with each opcode.
    counts: [[u64; 256]; 5],
    /// The end of the highest byte that it touches in any SBUF partition.
    pub sbuf_partition_bytes: u64,
    /// The same for PSUM.
    pub psum_partition_bytes: u64,
    /// The size of its constants.
    pub constant_bytes: u64,
    /// The size of its scratch memory.
    pub scratch_bytes: u64,
    /// The first reference to something that is not there, in words.
    pub dangling: Option<String>,
}

impl Usage {
    /// Reads every instruction and transfer of `subgraph`.
    pub fn of(subgraph: &Subgraph) -> Self {
        let total = |counted: fn(&VariableKind) -> bool| {
            let variables = subgraph.variables.iter().filter(|variable| counted(&variable.kind));
            variables.fold(0u64, |sum, variable| sum.saturating_add(variable.size))
        };
        let own_scratch = total(|kind| matches!(kind, VariableKind::Scratch { offset: None }));
        let mut usage = Self {
            counts: [[0; 256]; 5],
            sbuf_partition_bytes: 0,
            psum_partition_bytes: 0,
            constant_bytes: total(|kind| matches!(kind, VariableKind::Constant { .. })),
            scratch_bytes: subgraph.scratch_bytes().saturating_add(own_scratch),
            dangling: None,
        };
        for engine in Engine::ALL {
            for (index, slot) in isa::slots(subgraph.code(engine)).iter().enumerate() {
                usage.counts[engine as usize][usize::from(slot[0])] += 1;
                if let Err(problem) = usage.add_instruction(subgraph, &Instruction::decode(slot).operands) {
                    usage.dangling.get_or_insert_with(|| format!("{}:{engine}:{index} {problem}", subgraph.name));
                }
            }
        }
        for transfer in &subgraph.transfers {
            for region in transfer.descriptors.iter().flat_map(|it| it.sources.iter().chain([&it.destination])) {
                if let Err(problem) = usage.add_region(subgraph, region) {
                    let queue = &subgraph.queues[transfer.queue].name;
                    usage.dangling.get_or_insert_with(|| {
                        format!("{}: transfer {} of {queue} {problem}", subgraph.name, transfer.id)
                    });
                }
            }
        }
        usage
    }

    /// The opcodes in the stream of `engine`, each with its count.
    pub fn opcodes(&self, engine: Engine) -> impl Iterator<Item = (Opcode, u64)> {
        (0..=u8::MAX).map(Opcode).zip(self.counts[engine as usize]).filter(|(_, count)| *count > 0)
    }

    fn add_instruction(&mut self, subgraph: &Subgraph, operands: &Operands) -> Result<(), String> {
        match operands {
            Operands::PseudoDmaTrigger(it) if it.raw_count == 0 => {
                let known = subgraph.transfer_index(&String::from_utf8_lossy(it.queue.as_bytes()), it.transfer);
                known.ok_or_else(|| format!("starts transfer {} of {}, which is not listed", it.transfer, it.queue))?;
            }
            Operands::PseudoDmaDirect2d(it) => {
                self.add_inline(subgraph, &it.src)?;
                self.add_inline(subgraph, &it.dst)?;
            }
            _ => {
                for tile in operands.tiles().iter().filter(|tile| tile.address_register().is_none()) {
                    let end =
                        if tile.in_psum() { &mut self.psum_partition_bytes } else { &mut self.sbuf_partition_bytes };
                    *end = tile.end().max(*end);
                }
            }
        }
        Ok(())
    }

    fn add_inline(&mut self, subgraph: &Subgraph, side: &DmaPattern) -> Result<(), String> {
        let Some((DmaBase::Variable(id), DmaOffset::Bytes(offset))) = side.address.parts() else { return Ok(()) };
        let variable =
            subgraph.variable_index(id).ok_or_else(|| format!("names variable {id}, which is not listed"))?;
        if subgraph.variables[variable].kind == VariableKind::StateBuffer {
            let repeats = side.steps.iter().zip(side.counts).map(|(&step, count)| (step.into(), count.into()));
            self.add_sbuf(offset.into(), repeats.chain([(1, u64::from(side.run.wrapping_sub(1)) + 1)]));
        }
        Ok(())
    }

    fn add_region(&mut self, subgraph: &Subgraph, region: &Region) -> Result<(), String> {
        let variable = &subgraph.variables[region.variable];
        let dimensions = region.dimensions.iter().map(|dimension| (dimension.step, dimension.count));
        match variable.kind {
            _ if region.bytes() == Some(0) => {}
            VariableKind::StateBuffer => self.add_sbuf(region.offset, dimensions),
            VariableKind::Other(_) => {}
            _ => {
                let end = end_of(region.offset, dimensions);
                if end > variable.size {
                    return Err(format!("reaches byte {end} of {}, which has {}", variable.name, variable.size));
                }
            }
        }
        Ok(())
    }

    fn add_sbuf(&mut self, address: u64, dimensions: impl Iterator<Item = (i64, u64)>) {
        // A step is a number of partitions plus a distance within one, which may be backwards.
        let pitch = i64::from(SBUF_PARTITION_STEP);
        let within = |step: i64| {
            if step.unsigned_abs() < pitch as u64 { step } else { (step % pitch + pitch * 3 / 2) % pitch - pitch / 2 }
        };
        let end = end_of(address % pitch as u64, dimensions.map(|(step, count)| (within(step), count)));
        self.sbuf_partition_bytes = self.sbuf_partition_bytes.max(end);
    }
}

/// The end of the highest byte that `(step, count)` dimensions reach from `start`.
fn end_of(start: u64, dimensions: impl Iterator<Item = (i64, u64)>) -> u64 {
    let reaches = dimensions.map(|(step, count)| (step.max(0) as u64).saturating_mul(count.saturating_sub(1)));
    reaches.fold(start.saturating_add(1), u64::saturating_add)
}
