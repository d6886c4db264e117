//! The three kinds of DMA. All are pseudo instructions, which the runtime expands.

use crate::isa::codes::*;
use crate::isa::field::layouts;
use crate::isa::operand::*;

layouts! {
    /// Starts a transfer whose descriptors are listed in an engine's JSON file.
    DmaTrigger {
        12 => queue: QueueName, "The transfer's queue.";
        48 => transfer: u32, "Its `id` within that queue.";
        44 => raw_count: u32, "Non-zero when `transfer` counts descriptors instead.";
    }

    /// A transfer that the slot itself describes.
    DmaDirect2d {
        16 => src: DmaPattern, "The bytes read.";
        40 => dst: DmaPattern, "The bytes written.";
        62 => src_type: DataType, "The type read.";
        63 => dst_type: DataType, "The type written. Elements are converted when the two differ.";
        13 => semaphore: u8, "The semaphore that counts completion.";
        14 => increment: u8, "What completion adds to it.";
        15 => kind: DmaKind, "The kind of transfer.";
        38 => bound_checks: [u8; 2], "For each side, bit 7 enables a check and the rest names its register.";
    }

    /// A gather or scatter through a list of 64-bit device addresses in SBUF.
    DmaIndirect {
        60 => mode: IndirectMode, "The direction.";
        12 => pointers: Word, "The list's SBUF address.";
        16 => pointer_steps: [i32; 2], "The list's inner step in addresses, and its outer step in bytes.";
        24 => pointer_counts: [u32; 2], "The list's counts, innermost first.";
        56 => variable: u16, "The `var_id` of the direct side.";
        32 => offset: Word, "Bytes into that variable.";
        36 => steps: [i32; 2], "The direct side's steps in bytes, innermost first.";
        44 => counts: [u32; 2], "The direct side's counts.";
        52 => run: u32, "The bytes that each address moves.";
        58 => halfway_low: u16, "The low half of the queue's semaphore once the descriptors are generated.";
        62 => halfway_high: u16, "The high half.";
    }
}
