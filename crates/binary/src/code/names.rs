//! Naming the function that an instruction calls: directly, through the linkage table, or by a relocation.

use std::collections::HashMap;

use super::{
    Architecture,
    instruction::{Effect, Flow, Instruction},
    registers::Registers,
};
use crate::elf::{Elf, Relocation, Symbol, abi};

/// No linker writes a longer entry in the procedure linkage table.
const STUB_BYTES: usize = 24;

pub(super) fn is_function(symbol: &Symbol) -> bool {
    symbol.is_defined() && symbol.kind == abi::STT_FUNC
}

pub(super) struct Names<'e, 'a> {
    elf: &'e Elf<'a>,
    /// Functions, by the value of their symbol.
    functions: HashMap<u64, &'a str>,
    /// The symbol that is filled in at each place: by the loader, or in a relocatable file by the linker.
    relocated: HashMap<u64, &'a str>,
}

impl<'e, 'a> Names<'e, 'a> {
    /// The names that code in `section` can call.
    pub(super) fn new(elf: &'e Elf<'a>, symbols: &[Symbol<'a>], section: u16) -> Self {
        let is_linked = elf.file_type != abi::ET_REL;
        let reachable = symbols.iter().filter(|symbol| is_function(symbol) && (is_linked || symbol.section == section));
        let named = |relocations: Vec<Relocation>, symbols: &[Symbol<'a>]| {
            let name = |entry: &Relocation| Some((entry.offset, symbols.get(entry.symbol as usize)?.name));
            relocations.iter().filter_map(name).collect()
        };
        let relocated = if is_linked {
            named(elf.dynamic_relocations(), &elf.dynamic_symbols())
        } else {
            let mut tables = elf.sections.iter().filter(|table| matches!(table.kind, abi::SHT_REL | abi::SHT_RELA));
            let table = tables.find(|table| table.info == u32::from(section));
            named(table.map(|table| elf.relocations_in(table)).unwrap_or_default(), symbols)
        };
        Self { elf, functions: reachable.map(|symbol| (symbol.value, symbol.name)).collect(), relocated }
    }

    pub(super) fn callee(&self, instruction: &Instruction) -> Option<&'a str> {
        let name = match instruction.flow {
            Flow::Call(Some(target)) | Flow::Jump(target) if self.elf.file_type == abi::ET_REL => {
                let end = instruction.address.saturating_add(instruction.size as u64);
                let relocated = (instruction.address..end).find_map(|place| self.relocated.get(&place));
                relocated.copied().or_else(|| self.function(target))
            }
            Flow::Call(Some(target)) | Flow::Jump(target) => {
                self.function(target).or_else(|| self.through_stub(target))
            }
            Flow::Call(None) | Flow::End => self.loaded(instruction, &Registers::new()),
            Flow::Next | Flow::Branch { .. } => None,
        };
        name.filter(|name| !name.is_empty())
    }

    fn function(&self, address: u64) -> Option<&'a str> {
        let as_thumb = address | u64::from(self.elf.machine == abi::EM_ARM);
        self.functions.get(&address).or_else(|| self.functions.get(&as_thumb)).copied()
    }

    /// A stub forms the address of a slot, loads from it, and jumps there without using an argument.
    fn through_stub(&self, target: u64) -> Option<&'a str> {
        let architecture = Architecture::at(self.elf, target)?;
        let start = architecture.start(target);
        let bytes = self.elf.read_from(start)?;
        let mut registers = Registers::new();
        let mut name = None;
        for instruction in architecture.decode(&bytes[..bytes.len().min(STUB_BYTES)], start) {
            name = name.or_else(|| self.loaded(&instruction, &registers));
            let arguments = architecture.arguments().iter().fold(0, |mask, number| mask | 1 << number);
            match instruction.flow {
                _ if instruction.writes & arguments != 0 => return None,
                Flow::Next => registers.step(&instruction),
                Flow::End => return name,
                _ => return None,
            }
        }
        None
    }

    /// The symbol whose address `instruction` loads.
    fn loaded(&self, instruction: &Instruction, registers: &Registers) -> Option<&'a str> {
        let Effect::Load { base, offset } = instruction.effect else { return None };
        let slot = registers.constant(base)?.wrapping_add(offset);
        self.relocated.get(&if self.elf.is_64 { slot } else { u64::from(slot as u32) }).copied()
    }
}
