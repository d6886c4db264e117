//! Where an operand sits in an instruction word, and what its bits mean.

use std::fmt;

/// A decoded operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    /// An address register, `a0` to `a15`.
    Register(u8),
    /// A boolean register, `b0` to `b15`.
    Boolean(u8),
    /// A constant or an offset, already scaled.
    Immediate(i32),
    /// The absolute address of a branch target, a callee or a literal.
    Address(u32),
}

impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Register(number) => write!(f, "a{number}"),
            Self::Boolean(number) => write!(f, "b{number}"),
            Self::Immediate(value @ ..256) => write!(f, "{value}"),
            Self::Immediate(value) => write!(f, "{value:#x}"),
            Self::Address(address) => write!(f, "{address:#x}"),
        }
    }
}

/// An operand's encoding. The nibbles of a word are called, from the lowest: `op0`, `t`, `s`, `r`, `op1`, `op2`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Field {
    /// An address register in `r`.
    Ar,
    /// An address register in `s`.
    As,
    /// An address register in `t`.
    At,
    /// A boolean register in `r`.
    Br,
    /// A boolean register in `s`.
    Bs,
    /// A boolean register in `t`.
    Bt,
    /// `width` bits from bit `low` up, as `value * scale + bias`.
    Unsigned { low: u8, width: u8, scale: i16, bias: i8 },
    /// `width` bits from bit `low` up in two's complement, as `value * scale`.
    Signed { low: u8, width: u8, scale: i16 },
    /// A bit number: the nibble at bit `low`, with its fifth bit at `fifth`.
    BitNumber { low: u8, fifth: u8 },
    /// The count of `slli`, stored as 32 less the count.
    LeftShift,
    /// The twelve bits of `movi`.
    Movi,
    /// The seven bits of `movi.n`, which span -32 to 95.
    MoviNarrow,
    /// The nibble of `addi.n`, where zero stands for -1.
    AddiNarrow,
    /// An index into the constants of signed comparisons.
    Compared,
    /// An index into the constants of unsigned comparisons.
    ComparedUnsigned,
    /// A signed distance in the bits from `low` to the end of the word.
    Branch { low: u8 },
    /// The forward distance of a two-byte branch.
    BranchNarrow,
    /// The forward distance to a loop's end.
    LoopEnd,
    /// A callee's distance in words.
    Callee,
    /// A literal's distance in words, always backward.
    Literal,
}

const COMPARED: [i32; 16] = [-1, 1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 32, 64, 128, 256];

const fn span(low: u8, width: u8) -> u32 {
    ((1 << width) - 1) << low
}

impl Field {
    /// The bits that the operand occupies. All others belong to the opcode.
    pub(super) const fn mask(self) -> u32 {
        match self {
            Self::Ar | Self::Br | Self::Compared | Self::ComparedUnsigned => span(12, 4),
            Self::As | Self::Bs => span(8, 4),
            Self::At | Self::Bt | Self::AddiNarrow => span(4, 4),
            Self::Unsigned { low, width, .. } | Self::Signed { low, width, .. } => span(low, width),
            Self::BitNumber { low, fifth } => span(low, 4) | span(fifth, 1),
            Self::LeftShift => span(4, 4) | span(20, 1),
            Self::Movi => span(8, 4) | span(16, 8),
            Self::MoviNarrow => span(4, 3) | span(12, 4),
            Self::Branch { low } => span(low, 24 - low),
            Self::BranchNarrow => span(4, 2) | span(12, 4),
            Self::LoopEnd => span(16, 8),
            Self::Callee => span(6, 18),
            Self::Literal => span(8, 16),
        }
    }

    /// Whether the operand is an address.
    pub(super) const fn is_address(self) -> bool {
        matches!(self, Self::Branch { .. } | Self::BranchNarrow | Self::LoopEnd | Self::Callee | Self::Literal)
    }

    /// The operand of the instruction `word` at `address`.
    pub(super) fn read(self, word: u32, address: u32) -> Operand {
        let bits = |low: u8, width: u8| ((word & span(low, width)) >> low) as i32;
        let extend = |value: i32, width: u8| value << (32 - width) >> (32 - width);
        let after = |base: u32, distance: i32| Operand::Address(base.wrapping_add(4).wrapping_add_signed(distance));
        let nibble = || bits(self.mask().trailing_zeros() as u8, 4);
        Operand::Immediate(match self {
            Self::Ar | Self::As | Self::At => return Operand::Register(nibble() as u8),
            Self::Br | Self::Bs | Self::Bt => return Operand::Boolean(nibble() as u8),
            Self::Branch { low } => return after(address, extend(bits(low, 24 - low), 24 - low)),
            Self::BranchNarrow => return after(address, bits(4, 2) << 4 | bits(12, 4)),
            Self::LoopEnd => return after(address, bits(16, 8)),
            Self::Callee => return after(address & !3, 4 * extend(bits(6, 18), 18)),
            Self::Literal => return after(address.wrapping_sub(1) & !3, 4 * (bits(8, 16) - 0x1_0000)),
            Self::Unsigned { low, width, scale, bias } => bits(low, width) * i32::from(scale) + i32::from(bias),
            Self::Signed { low, width, scale } => extend(bits(low, width), width) * i32::from(scale),
            Self::BitNumber { low, fifth } => bits(fifth, 1) << 4 | bits(low, 4),
            Self::LeftShift => 32 - (bits(20, 1) << 4 | bits(4, 4)),
            Self::Movi => extend(bits(8, 4) << 8 | bits(16, 8), 12),
            Self::MoviNarrow => ((bits(4, 3) << 4 | bits(12, 4)) + 32) % 128 - 32,
            Self::AddiNarrow if nibble() == 0 => -1,
            Self::AddiNarrow => nibble(),
            Self::ComparedUnsigned if nibble() < 2 => 0x8000 << nibble(),
            Self::Compared | Self::ComparedUnsigned => COMPARED[nibble() as usize],
        })
    }
}
