//! What the decoders have in common: an instruction, reduced to what following constants needs.

/// A general register, by its number in the instruction encoding.
pub(super) type Register = u8;

/// An input of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operand {
    Register(Register),
    Constant(u64),
}

/// What an instruction computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Effect {
    Move {
        to: Register,
        from: Operand,
    },
    /// Forms an address from the program counter.
    Address {
        to: Register,
        address: u64,
    },
    /// Replaces sixteen bits, as `movk` and `movt` do.
    Insert {
        to: Register,
        bits: u16,
        shift: u8,
    },
    Add {
        to: Register,
        left: Operand,
        right: Operand,
    },
    Subtract {
        to: Register,
        left: Operand,
        right: Operand,
    },
    ShiftRight {
        to: Register,
        by: u64,
    },
    /// Without `to`, only the flags are set.
    And {
        to: Option<Register>,
        left: Operand,
        right: Operand,
    },
    Compare {
        left: Operand,
        right: Operand,
    },
    /// Reads a pointer at `base + offset`.
    Load {
        base: Operand,
        offset: u64,
    },
    /// x86 `rep movs` or `rep stos`, over units of `unit` bytes.
    Repeat {
        copies: bool,
        count: Register,
        unit: u64,
    },
    /// Anything else. The registers that it writes become unknown.
    Other,
}

/// Where execution goes after an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Flow {
    Next,
    Jump(u64),
    /// `inclusive` marks the conditions that part "less or equal" from "greater".
    Branch {
        target: u64,
        inclusive: bool,
    },
    /// A direct call has a target. On 32-bit Arm, the low bit of the target marks Thumb code.
    Call(Option<u64>),
    /// A return, an indirect jump, a trap, or data.
    End,
}

/// One line of a disassembly.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instruction {
    /// Its virtual address.
    pub address: u64,
    /// Its length in bytes.
    pub size: usize,
    /// Its assembly text. Bytes that are data, or that the decoder does not know, appear as a directive.
    pub text: String,
    /// The function that it calls or jumps to, where the file names one.
    pub callee: Option<String>,
    pub(super) effect: Effect,
    pub(super) flow: Flow,
    /// Bit n is set if register n may be written.
    pub(super) writes: u32,
    /// Whether it works on 32 bits.
    pub(super) narrow: bool,
}

impl Instruction {
    /// Bytes of which nothing is known, so that any register may have changed.
    pub(super) fn opaque(address: u64, size: usize, text: String) -> Self {
        Self { address, size, text, callee: None, effect: Effect::Other, flow: Flow::Next, writes: !0, narrow: false }
    }

    /// The bytes after the last whole instruction.
    pub(super) fn leftover(address: u64, bytes: &[u8]) -> Self {
        let bytes_text: Vec<_> = bytes.iter().map(|byte| format!("{byte:#04x}")).collect();
        Self { flow: Flow::End, ..Self::opaque(address, bytes.len(), format!(".byte {}", bytes_text.join(", "))) }
    }

    /// `value` cut to the width that the instruction works on.
    pub(super) fn truncate(&self, value: u64) -> u64 {
        if self.narrow { u64::from(value as u32) } else { value }
    }

    /// `value` as a signed number of the width that the instruction works on.
    pub(super) fn signed(&self, value: u64) -> i64 {
        if self.narrow { i64::from(value as i32) } else { value as i64 }
    }
}

/// Replaces the `$+0x10` that ends an Arm instruction's text with the address that it stands for.
pub(super) fn with_absolute_target(text: String, target: u64) -> String {
    match text.split_once('$') {
        Some((head, _)) => format!("{head}{target:#x}"),
        None => text,
    }
}
