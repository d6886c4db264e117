//! The two vectors that open a flat image, and where they lead.

use npuscope_binary::xtensa::{
    Dialect, Instruction,
    Operand::{Address, Immediate, Register},
};
use npuscope_ledger::Hex;
use serde::{Deserialize, Serialize};

/// Where the second vector is.
const HALT_VECTOR: u32 = 6;
/// Published boot stubs take three instructions.
const LONGEST_STUB: usize = 16;

/// Where a core goes when it leaves reset.
///
/// This is Cadence's stock start-up code, so it does not show that an image is Neuron's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reset {
    /// The target of the jump at address 0.
    pub boot: Hex,
    /// The target of the jump at address 6.
    pub halt: Option<Hex>,
    /// The address that the boot stub builds and jumps to.
    pub entry: Option<Hex>,
}

impl Reset {
    /// Follows the vectors of an image that loads at address 0; `None` if it does not open with a jump into itself.
    pub fn of(code: &[u8]) -> Option<Self> {
        let jump = |address| {
            let target = instruction_at(code, address).filter(|instruction| instruction.mnemonic() == "j")?.target()?;
            ((target as usize) < code.len()).then_some(target)
        };
        let boot = jump(0)?;
        Some(Self {
            boot: boot.into(),
            halt: jump(HALT_VECTOR).map(Hex::from),
            entry: follow(code, boot).map(Hex::from),
        })
    }
}

/// The instruction at `address` of an image that loads at address 0.
pub(super) fn instruction_at(code: &[u8], address: u32) -> Option<Instruction> {
    Instruction::decode(code.get(address as usize..)?, address, Dialect::Nx)
}

/// Tracks constants up to the first `jx`.
fn follow(code: &[u8], mut address: u32) -> Option<u32> {
    // The high and the low half of each register. `const16` sets one and shifts the other up.
    let mut halves = [[None::<u16>; 2]; 16];
    for _ in 0..LONGEST_STUB {
        let instruction = instruction_at(code, address)?;
        address += instruction.size() as u32;
        match (instruction.mnemonic(), &instruction.operands().collect::<Vec<_>>()[..]) {
            ("const16", &[Register(to), Immediate(half)]) => {
                halves[usize::from(to)] = [halves[usize::from(to)][1], Some(half as u16)];
            }
            ("movi" | "movi.n", &[Register(to), Immediate(value)]) => {
                halves[usize::from(to)] = [Some((value >> 16) as u16), Some(value as u16)];
            }
            ("j", &[Address(target)]) => address = target,
            ("jx", &[Register(from)]) => {
                let [high, low] = halves[usize::from(from)];
                return Some(u32::from(high?) << 16 | u32::from(low?));
            }
            ("nop" | "nop.n", _) => {}
            _ => return None,
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn image(stub: &[u8]) -> Vec<u8> {
        let mut code = vec![0x06, 0x76, 0x00, 0, 0, 0, 0x86, 0x77, 0x00];
        code.resize(0x1dc, 0);
        code.extend(stub);
        code.resize(0x200, 0);
        code
    }

    #[test]
    fn the_boot_stub_is_followed_to_the_entry_point() {
        let reset = Reset::of(&image(&[0x04, 0x01, 0x00, 0x04, 0x90, 0x00, 0xa0, 0x00, 0x00]));
        assert_eq!(reset, Some(Reset { boot: Hex(0x1dc), halt: Some(Hex(0x1e8)), entry: Some(Hex(0x1_0090)) }));
    }

    #[test]
    fn half_an_address_or_an_endless_stub_gives_no_entry_point() {
        assert_eq!(Reset::of(&image(&[0x04, 0x90, 0x00, 0xa0, 0x00, 0x00])).unwrap().entry, None);
        assert_eq!(Reset::of(&image(&[0x06, 0xff, 0xff])).unwrap().entry, None);
        assert_eq!(Reset::of(&image(&[])[..0x100]), None);
    }
}
