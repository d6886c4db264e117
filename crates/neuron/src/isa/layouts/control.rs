//! Instructions for synchronisation, registers and branches.

use crate::isa::codes::*;
use crate::isa::field::layouts;
use crate::isa::operand::*;
use crate::isa::{Update, Wait};

layouts! {
    /// A second wait and a second update.
    EventSemaphore {
        32 => wait_mode: u8, "See [`Wait::mode`].";
        33 => wait_index: u8, "See [`Wait::index`].";
        36 => wait_value: u32, "See [`Wait::value`].";
        34 => update_mode: u8, "See [`Update::mode`].";
        35 => update_index: u8, "See [`Update::index`].";
        40 => update_value: u32, "See [`Update::value`].";
    }

    /// Only waits.
    Nop {
        12 => cycles: u32, "The cycles to idle for.";
    }

    /// Sets an engine's ordering mode.
    SetOrderingMode {
        12 => mode: OrderingMode, "The mode.";
    }

    /// The target of branches.
    BranchLabel {
        12 => label: u32, "Its number.";
    }

    /// Compares a register, and jumps to a label if the test holds.
    CompareBranch {
        12 => test: BranchTest, "The test.";
        13 => data_type: DataType, "The type of both sides.";
        32 => src0: u8, "The left side's register.";
        33 => src1: u8, "The right side's register.";
        16 => imm: Word, "The right side of a test against an immediate.";
        48 => label: u32, "The target. The runtime turns it into a distance.";
        14 => target_mode: u8, "How the target is given.";
        34 => target_registers: [u8; 2], "The registers of a computed target.";
    }

    /// Scalar arithmetic. A register pair is (low, high); 32-bit types use only the first.
    RegisterAlu {
        12 => op: AluOp, "The operation.";
        16 => src0: [u8; 2], "The left operand's registers.";
        18 => src1: [u8; 2], "The right operand's registers.";
        24 => imm: LongWord, "An immediate right operand.";
        14 => src1_source: ScalarSource, "Whether the right operand is `src1` or `imm`.";
        20 => dst: [u8; 2], "The result's registers.";
        13 => src_type: DataType, "The type of the operands.";
        15 => dst_type: DataType, "The type of the result.";
    }

    /// Writes up to eight registers.
    Move {
        12 => count: u8, "The number of registers.";
        13 => data_type: DataType, "Their type.";
        14 => source: ScalarSource, "Whether the values are in `src` or in `imm`.";
        16 => src: [u8; 8], "The registers read.";
        32 => imm: [Word; 8], "Immediate values.";
        24 => dst: [u8; 8], "The registers written.";
    }

    /// Moves elements between a variable and registers.
    RegisterTransfer {
        16 => variable: u32, "The `var_id`. Once the runtime has rewritten the slot, the low half of an address.";
        20 => offset: Word, "Bytes into the variable, or the high half of that address.";
        24 => steps: [i32; 2], "Steps in elements, innermost first.";
        14 => counts: [u8; 2], "Element counts, innermost first.";
        12 => data_type: DataType, "The element type.";
        13 => source: ScalarSource, "For a store, whether `data` holds register numbers or values.";
        32 => data: [u8; 32], "Register numbers, or values.";
    }

    /// Zeroes semaphores or events, so that a loop can restart its counts.
    SemaphoreRangeClear {
        12 => mode: ClearMode, "What is zeroed.";
        13 => first: u8, "The first of a range.";
        14 => last: u8, "The last of a range.";
        32 => mask: [LongWord; 4], "A bit for each semaphore.";
    }

    /// A barrier across the physical cores of one logical core.
    CoreBarrier {
        12 => id: u32, "The barrier's number.";
        16 => semaphore: u32, "The semaphore that the runtime builds it from.";
    }
}

impl EventSemaphore {
    /// Packs a second wait and update.
    pub fn new(wait: Wait, update: Update) -> Self {
        Self {
            wait_mode: wait.mode,
            wait_index: wait.index,
            wait_value: wait.value,
            update_mode: update.mode,
            update_index: update.index,
            update_value: update.value,
        }
    }

    /// The second wait.
    pub fn wait(&self) -> Wait {
        Wait { mode: self.wait_mode, index: self.wait_index, value: self.wait_value }
    }

    /// The second update.
    pub fn update(&self) -> Update {
        Update { mode: self.update_mode, index: self.update_index, value: self.update_value }
    }
}
