//! The instruction streams of a NEFF.

use std::{collections::BTreeMap, fmt::Write};

use npuscope_ledger::{Fact, Hex, Ledger};
use npuscope_neuron::{
    Engine,
    firmware::{PoolDispatch, Route},
    isa::{self, Instruction, Operands},
    neff::{HEADER_BYTES, Keep, Neff, Origin, SourceMap, Subgraph},
};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::DisasmOptions;
use crate::{
    Error, Result, Settings, formats,
    package::File,
    pool::{Firmware, Tables},
};

/// The value of a `neff.stream` fact.
#[derive(Debug, Serialize, Deserialize)]
pub struct Stream {
    /// `sg00` and so on.
    pub subgraph: String,
    /// The engine that runs it.
    pub engine: Engine,
    /// The number of instructions.
    pub slots: usize,
    /// The instructions, one a line.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub text: String,
    /// The instructions, field by field. They take the place of `text` unless [`Settings::text_only`] is set.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub instructions: Vec<Decoded>,
}

/// One instruction.
#[derive(Debug, Serialize, Deserialize)]
pub struct Decoded {
    /// Its place in the stream, which AWS's profiler calls `compiler_pc`.
    pub slot: usize,
    /// Its first byte.
    pub opcode: Hex,
    /// The opcode's name.
    pub name: String,
    /// What it waits for, such as `S[5]>=3`.
    pub waits: Vec<String>,
    /// What it signals, such as `S[6]++@complete`.
    pub updates: Vec<String>,
    /// Each operand as text, by name.
    pub operands: BTreeMap<String, String>,
    /// What a DMA trigger moves.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transfer: Option<String>,
    /// The way that a POOL instruction takes through the firmware.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub route: Option<String>,
    /// Where it came from, if that was asked for and is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
}

pub(super) fn list(file: &File, options: &DisasmOptions, settings: &Settings, ledger: &mut Ledger) -> Result<()> {
    let neff = formats::neff::open(file, if options.source { Keep::All } else { Keep::Program }, settings)?;
    let chosen = match &options.subgraph {
        Some(name) => subgraph_named(&neff, name).map(|index| index..index + 1)?,
        None => 0..neff.subgraphs.len(),
    };
    let payload = file.subject().source(HEADER_BYTES..file.bytes.len());
    let firmware = Firmware::open(options.firmware.as_deref(), settings, ledger)?;
    let tables = Tables::of(&neff, firmware.as_ref())?;
    let dispatch = tables.as_ref().map(|tables| &tables.dispatch);
    for index in chosen {
        let lister = Lister { subgraph: &neff.subgraphs[index], sources: SourceMap::new(&neff, index), dispatch };
        for engine in Engine::ALL.into_iter().filter(|it| options.engines.is_empty() || options.engines.contains(it)) {
            ledger.add_fact(Fact::read("neff.stream", lister.stream(engine, settings.text_only), payload.clone()));
        }
    }
    Ok(())
}

/// The place of the subgraph that the user calls `name`, or numbers so.
pub(crate) fn subgraph_named(neff: &Neff, name: &str) -> Result<usize> {
    let names: Vec<_> = neff.subgraphs.iter().map(|subgraph| subgraph.name.as_str()).collect();
    let place =
        names.iter().position(|known| *known == name).or(name.parse().ok().filter(|&place| place < names.len()));
    place.ok_or_else(|| Error::usage(format!("the model has no subgraph {name}; it has {}", names.join(", "))))
}

struct Lister<'a> {
    subgraph: &'a Subgraph,
    sources: SourceMap<'a>,
    dispatch: Option<&'a PoolDispatch>,
}

impl Lister<'_> {
    fn stream(&self, engine: Engine, as_text: bool) -> Stream {
        const LINES_PER_TASK: usize = 1024;
        let slots = isa::slots(self.subgraph.code(engine));
        let mut stream = Stream {
            subgraph: self.subgraph.name.clone(),
            engine,
            slots: slots.len(),
            text: String::new(),
            instructions: Vec::new(),
        };
        if as_text {
            let lines = |(task, chunk): (usize, &[isa::Slot])| {
                let mut text = String::new();
                for (slot, bytes) in (task * LINES_PER_TASK..).zip(chunk) {
                    self.write_line(engine, slot, &Instruction::decode(bytes), &mut text)
                        .expect("a string accepts any text");
                }
                text
            };
            stream.text = slots.par_chunks(LINES_PER_TASK).enumerate().map(lines).collect::<Vec<_>>().concat();
        } else {
            let decoded = |(slot, bytes)| self.decoded(engine, slot, &Instruction::decode(bytes));
            stream.instructions = slots.par_iter().enumerate().map(decoded).collect();
        }
        stream
    }

    fn write_line(
        &self,
        engine: Engine,
        slot: usize,
        instruction: &Instruction,
        text: &mut String,
    ) -> std::fmt::Result {
        write!(text, "{slot:6}  {instruction}")?;
        // Names come from the file, and must not start a line of their own.
        for comment in self
            .route(engine, slot, instruction)
            .into_iter()
            .chain(self.transfer(instruction))
            .chain(self.sources.origin(engine, slot).map(|it| it.to_string()))
        {
            write!(text, "  ; {}", npuscope_ledger::text::printable(&comment))?;
        }
        writeln!(text)
    }

    fn decoded(&self, engine: Engine, slot: usize, instruction: &Instruction) -> Decoded {
        let operands = instruction.operand_text();
        let pairs = operands.split(' ').filter_map(|operand| operand.split_once('='));
        Decoded {
            slot,
            opcode: Hex(instruction.opcode().0.into()),
            name: instruction.opcode().to_string(),
            waits: instruction.waits().map(|wait| wait.to_string()).collect(),
            updates: instruction.updates().map(|update| update.to_string()).collect(),
            operands: pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
            transfer: self.transfer(instruction),
            route: self.route(engine, slot, instruction),
            origin: self.sources.origin(engine, slot),
        }
    }

    fn route(&self, engine: Engine, slot: usize, instruction: &Instruction) -> Option<String> {
        let dispatch = self.dispatch.filter(|_| engine == Engine::Pool)?;
        let route = match dispatch.route(&isa::slots(self.subgraph.code(engine))[slot]) {
            Ok(route) => route,
            Err(fault) => return Some(fault.to_string()),
        };
        let tiles = instruction.operands.tiles();
        let tile = tiles
            .iter()
            .next()
            .filter(|tile| matches!(route, Route::Kernel { .. }) && tile.address_register().is_none());
        let partitions =
            tile.map(|tile| tile.partition() as usize..tile.partition() as usize + usize::from(tile.channels));
        let cores: Vec<_> = partitions.into_iter().flat_map(PoolDispatch::split).map(|(core, _)| core).collect();
        Some(match cores[..] {
            [] => route.to_string(),
            [only] => format!("{route}, on core {only}"),
            [first, .., last] => format!("{route}, on cores {first} to {last}"),
        })
    }

    /// What a trigger moves, which the slot itself does not say.
    fn transfer(&self, instruction: &Instruction) -> Option<String> {
        let Operands::PseudoDmaTrigger(trigger) = &instruction.operands else { return None };
        let index = self.subgraph.transfer_index(str::from_utf8(trigger.queue.as_bytes()).ok()?, trigger.transfer)?;
        let transfer = &self.subgraph.transfers[index];
        let (first, others) = transfer.descriptors.split_first()?;
        let [from, to] = [first.sources.first()?, &first.destination]
            .map(|region| format!("{}+{:#x}", self.subgraph.variables[region.variable].name, region.offset));
        let mut text = format!("{} bytes {from} -> {to}", first.destination.bytes()?);
        if !others.is_empty() {
            write!(text, " and {} more", others.len()).ok()?;
        }
        if let Some(semaphore) = transfer.semaphore {
            write!(text, ", then S[{semaphore}]+={}", self.subgraph.queues[transfer.queue].num_queues).ok()?;
        }
        Some(text)
    }
}
