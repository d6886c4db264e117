//! Little-endian Xtensa machine code: scalar instructions are decoded, bundles are sized and left opaque.
//!
//! [`Code`] finds the code of an ELF file or a flat image and scores the two [`LengthRule`]s on it.
//! [`Code::items`] then walks it, by its `.xt.prop` table where there is one.
//!
//! ```
//! use npuscope_binary::xtensa::{Dialect, Instruction};
//!
//! let jump = Instruction::decode(&[0x06, 0xcb, 0x00], 0x2e68, Dialect::Nx).unwrap();
//! assert_eq!(jump.to_string(), "j 0x3198");
//! ```

mod code;
mod instruction;
mod length;
mod operand;
mod property;
mod score;
mod table;
mod walk;

pub use code::{Code, Region, core_description};
pub use instruction::{Dialect, Flow, Instruction};
pub use length::LengthRule;
pub use operand::Operand;
pub use score::{Basis, Fit, Score, Tiling};
pub use walk::{Content, Item};
