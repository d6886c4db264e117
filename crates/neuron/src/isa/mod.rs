//! The NeuronCore instruction set: opcodes, and the layout of each 64-byte slot.
//!
//! Each layout is described once, in [`layouts`]. Decoding, encoding and printing all follow from that description.
//!
//! ```
//! use npuscope_neuron::isa::{DataType, Instruction, Operands, Pattern, Unary, sbuf_address};
//!
//! let copy = Instruction::new(Operands::Copy(Unary {
//!     src: Pattern::contiguous(sbuf_address(0, 0x100), 8),
//!     dst: Pattern::contiguous(sbuf_address(0, 0x200), 8),
//!     src_type: DataType::FP32,
//!     dst_type: DataType::FP32,
//!     channels: 128,
//! }))
//! .after(8, 16)
//! .then_increment(6);
//! assert_eq!(Instruction::decode(&copy.encode()), copy);
//! assert!(copy.to_string().starts_with("Copy S[8]>=16 S[6]++@complete src=0x100[1,1,1,1][8,1,1,1]"));
//! ```

mod codes;
mod field;
mod instruction;
pub mod layouts;
mod opcode;
mod operand;
mod sync;
mod tile;

pub use codes::*;
pub use instruction::{Instruction, Operands, assemble, slots};
pub use layouts::*;
pub use opcode::Opcode;
pub use operand::*;
pub use sync::{Comparison, Condition, Effect, Update, Wait};
pub use tile::{PSUM_PARTITION_STEP, Tile, Tiles};

/// The size of every instruction.
pub const SLOT_BYTES: usize = 64;

/// One encoded instruction.
pub type Slot = [u8; SLOT_BYTES];
