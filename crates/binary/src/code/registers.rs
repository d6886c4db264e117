//! What is known about each register along one path through a function.

use super::instruction::{Effect, Instruction, Operand, Register};

/// What a register holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Value {
    Constant(u64),
    /// An unknown quantity plus a constant. Values of one `origin` differ by a known amount.
    Offset {
        origin: usize,
        delta: u64,
    },
    /// An address rounded down to a word boundary.
    Aligned,
    /// A size, less the few bytes by which an address was aligned, shifted right. gcc opens an inline copy this way:
    /// it moves the unaligned ends apart, and the middle with `rep movs`.
    AlignedSize {
        bytes: u64,
        shift: u64,
    },
}

impl Value {
    /// `self - other`, where that is known.
    pub(super) fn minus(self, other: Self) -> Option<u64> {
        match (self, other) {
            (Self::Constant(a), Self::Constant(b)) => Some(a.wrapping_sub(b)),
            (Self::Offset { origin, delta: a }, Self::Offset { origin: same, delta: b }) if origin == same => {
                Some(a.wrapping_sub(b))
            }
            _ => None,
        }
    }

    fn plus(self, amount: u64) -> Option<Self> {
        match self {
            Self::Constant(value) => Some(Self::Constant(value.wrapping_add(amount))),
            Self::Offset { origin, delta } => Some(Self::Offset { origin, delta: delta.wrapping_add(amount) }),
            Self::AlignedSize { bytes, shift: 0 } => {
                Some(Self::AlignedSize { bytes: bytes.wrapping_add(amount), shift: 0 })
            }
            Self::AlignedSize { .. } | Self::Aligned => None,
        }
    }
}

/// The general registers.
#[derive(Clone, Debug)]
pub(super) struct Registers {
    values: [Value; 32],
    origins: usize,
}

impl Registers {
    /// Registers of which nothing is known.
    pub(super) fn new() -> Self {
        Self { values: std::array::from_fn(|origin| Value::Offset { origin, delta: 0 }), origins: 32 }
    }

    pub(super) fn value(&self, operand: Operand) -> Value {
        match operand {
            Operand::Register(number) => self.values[usize::from(number)],
            Operand::Constant(value) => Value::Constant(value),
        }
    }

    pub(super) fn constant(&self, operand: Operand) -> Option<u64> {
        self.value(operand).minus(Value::Constant(0))
    }

    /// Makes the registers in `mask` unknown.
    pub(super) fn forget(&mut self, mask: u32) {
        for number in (0..32).filter(|number| mask >> number & 1 == 1) {
            self.values[number] = Value::Offset { origin: self.origins, delta: 0 };
            self.origins += 1;
        }
    }

    /// Applies one instruction.
    pub(super) fn step(&mut self, instruction: &Instruction) {
        let result = self.result(instruction);
        self.forget(instruction.writes);
        if let Some((to, value)) = result {
            self.values[usize::from(to)] = match value {
                Value::Constant(value) => Value::Constant(instruction.truncate(value)),
                other => other,
            };
        }
    }

    fn result(&self, instruction: &Instruction) -> Option<(Register, Value)> {
        Some(match instruction.effect {
            Effect::Move { to, from } => (to, self.value(from)),
            Effect::Address { to, address } => (to, Value::Constant(address)),
            Effect::Insert { to, bits, shift } => {
                let kept = self.constant(Operand::Register(to))? & !0xffff_u64.wrapping_shl(shift.into());
                (to, Value::Constant(kept | u64::from(bits).wrapping_shl(shift.into())))
            }
            Effect::Add { to, left, right } => match self.constant(right) {
                Some(amount) => (to, self.value(left).plus(amount)?),
                None => (to, self.value(right).plus(self.constant(left)?)?),
            },
            Effect::Subtract { to, right, .. } if self.value(right) == Value::Aligned => {
                (to, Value::AlignedSize { bytes: 0, shift: 0 })
            }
            Effect::Subtract { to, left, right } => (to, self.value(left).plus(self.constant(right)?.wrapping_neg())?),
            Effect::ShiftRight { to, by } => match self.value(Operand::Register(to)) {
                Value::AlignedSize { bytes, shift: 0 } => (to, Value::AlignedSize { bytes, shift: by }),
                _ => return None,
            },
            Effect::And { to, right, .. } if matches!(instruction.signed(self.constant(right)?), -4 | -8) => {
                (to?, Value::Aligned)
            }
            _ => return None,
        })
    }
}
