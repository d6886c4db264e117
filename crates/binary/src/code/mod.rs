//! A bounded disassembly of one named function, for x86-64, AArch64 and 32-bit Arm, and the constants that it uses.

mod aarch64;
mod arm;
mod constants;
mod graph;
mod instruction;
mod names;
mod registers;
#[cfg(test)]
mod tests;
mod x86;

use std::ops::Range;

pub use constants::{Constant, Role};
pub use instruction::Instruction;
use instruction::{Flow, Register};
use names::Names;
use object::Endian;

use crate::elf::{Elf, abi};

/// An excerpt holds at most this many bytes of a function.
pub const MOST_BYTES: usize = 64 * 1024;

/// What follows a call to one of these is not reached through it.
const NEVER_RETURN: [&str; 7] =
    ["abort", "exit", "_exit", "__assert_fail", "__assert2", "__stack_chk_fail", "__cxa_throw"];

/// Why a function could not be disassembled.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CodeError {
    /// The file is for a machine that has no decoder here.
    #[error("its code is for {0}; functions can be read for x86-64 and little-endian AArch64 and Arm")]
    Machine(String),
    /// No symbol table has the name.
    #[error("it defines no function called {0}")]
    NoSuchFunction(String),
    /// The symbol does not say where the code is.
    #[error("the symbol {0} has no size, or lies outside the file")]
    NoBytes(String),
}

/// An instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Architecture {
    /// x86-64.
    X86_64,
    /// AArch64.
    Aarch64,
    /// 32-bit Arm, in four-byte instructions.
    Arm,
    /// 32-bit Arm, in the Thumb encoding.
    Thumb,
}

impl Architecture {
    /// The instruction set of the code that `address` points at. On Arm, an odd address means Thumb.
    fn at(elf: &Elf, address: u64) -> Option<Self> {
        match elf.machine {
            _ if elf.endian.is_big_endian() => None,
            abi::EM_X86_64 => Some(Self::X86_64),
            abi::EM_AARCH64 => Some(Self::Aarch64),
            abi::EM_ARM => Some(if address & 1 == 1 { Self::Thumb } else { Self::Arm }),
            _ => None,
        }
    }

    /// Its usual name.
    pub fn name(self) -> &'static str {
        match self {
            Self::X86_64 => "x86-64",
            Self::Aarch64 => "AArch64",
            Self::Arm => "Arm",
            Self::Thumb => "Thumb",
        }
    }

    /// Where the code that `address` points at starts.
    fn start(self, address: u64) -> u64 {
        address & !u64::from(self == Self::Thumb)
    }

    fn decode(self, bytes: &[u8], address: u64) -> Vec<Instruction> {
        match self {
            Self::X86_64 => x86::decode(bytes, address),
            Self::Aarch64 => aarch64::decode(bytes, address),
            Self::Arm | Self::Thumb => arm::decode(bytes, address, self == Self::Thumb),
        }
    }

    /// The registers of a call's first three arguments.
    fn arguments(self) -> [Register; 3] {
        if self == Self::X86_64 { [7, 6, 2] } else { [0, 1, 2] }
    }

    /// The registers that a call need not keep.
    fn scratch(self) -> u32 {
        match self {
            Self::X86_64 => 0b1111_1100_0111,
            Self::Aarch64 => 0x4007_ffff,
            Self::Arm | Self::Thumb => 0b0101_0000_0000_1111,
        }
    }
}

/// The code of one function, up to [`MOST_BYTES`].
#[derive(Clone, Debug)]
pub struct Excerpt {
    /// Its instruction set.
    pub architecture: Architecture,
    /// Its virtual address; in a relocatable file, its offset in its section.
    pub address: u64,
    /// The bytes of the file that were decoded.
    pub range: Range<usize>,
    /// The size of the whole function, which is more than that of `range` if the excerpt is cut.
    pub size: usize,
    /// The listing.
    pub instructions: Vec<Instruction>,
}

impl Excerpt {
    /// Decodes the function that either symbol table calls `name`.
    pub fn of(elf: &Elf, name: &str) -> Result<Self, CodeError> {
        let symbols = elf.symbols();
        let symbol = symbols.iter().find(|symbol| symbol.name == name && names::is_function(symbol));
        let address = symbol.map_or(0, |symbol| symbol.value);
        let architecture = Architecture::at(elf, address).ok_or_else(|| CodeError::Machine(elf.machine_name()))?;
        let symbol = symbol.ok_or_else(|| CodeError::NoSuchFunction(name.into()))?;
        let whole = elf.symbol_range(symbol).filter(|range| !range.is_empty());
        let whole = whole.ok_or_else(|| CodeError::NoBytes(name.into()))?;
        let range = whole.start..whole.end.min(whole.start + MOST_BYTES);
        let address = architecture.start(address);

        let mut instructions = architecture.decode(&elf.bytes[range.clone()], address);
        let names = Names::new(elf, &symbols, symbol.section);
        for instruction in &mut instructions {
            instruction.callee = names.callee(instruction).map(str::to_owned);
            settle_call(instruction, architecture);
        }
        Ok(Self { architecture, address, range, size: whole.len(), instructions })
    }

    /// Every use of a constant other than zero, in address order.
    pub fn constants(&self) -> Vec<Constant> {
        constants::find(&self.instructions, self.architecture)
    }

    /// What a function without branches or calls returns, if that is a constant.
    pub fn returned_constant(&self) -> Option<u64> {
        let end = self.instructions.iter().position(|instruction| instruction.flow != Flow::Next)?;
        let mut registers = registers::Registers::new();
        self.instructions[..end].iter().for_each(|instruction| registers.step(instruction));
        // All four instruction sets return a value in their register 0.
        registers.constant(instruction::Operand::Register(0)).filter(|_| self.instructions[end].flow == Flow::End)
    }
}

/// The names of the functions that `elf` defines.
pub fn function_names<'a>(elf: &Elf<'a>) -> Vec<&'a str> {
    elf.symbols().iter().filter(|symbol| names::is_function(symbol)).map(|symbol| symbol.name).collect()
}

/// Applies what a call does to the registers and, now that its callee is known, to the flow.
fn settle_call(instruction: &mut Instruction, architecture: Architecture) {
    let leaves = instruction.callee.as_deref().is_some_and(|callee| NEVER_RETURN.contains(&callee));
    match instruction.flow {
        Flow::Call(_) if leaves => instruction.flow = Flow::End,
        Flow::Call(_) => instruction.writes |= architecture.scratch(),
        // The operand of a jump that the linker has yet to fill in points nowhere.
        Flow::Jump(_) if instruction.callee.is_some() => instruction.flow = Flow::End,
        _ => {}
    }
}
