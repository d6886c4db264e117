//! The wait and the update that any instruction can carry.

use std::fmt;

/// A comparison of two integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    /// `==`
    Equal,
    /// `!=`
    NotEqual,
    /// `<`
    Less,
    /// `<=`
    LessOrEqual,
    /// `>`
    Greater,
    /// `>=`
    GreaterOrEqual,
}

impl Comparison {
    /// Whether `left` and `right` compare this way.
    #[inline]
    pub fn holds<T: PartialOrd>(self, left: T, right: T) -> bool {
        match self {
            Self::Equal => left == right,
            Self::NotEqual => left != right,
            Self::Less => left < right,
            Self::LessOrEqual => left <= right,
            Self::Greater => left > right,
            Self::GreaterOrEqual => left >= right,
        }
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Equal => "==",
            Self::NotEqual => "!=",
            Self::Less => "<",
            Self::LessOrEqual => "<=",
            Self::Greater => ">",
            Self::GreaterOrEqual => ">=",
        })
    }
}

/// The mode bit which says that the value is a register number.
const IN_REGISTER: u8 = 0x80;
/// The update mode bit which says that it applies on completion, and not once the inputs are read.
const ON_COMPLETION: u8 = 0x10;

/// What an instruction waits for, as it is encoded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wait {
    /// 0 for no wait. Compiled models use only [`Wait::AT_LEAST`].
    pub mode: u8,
    /// The semaphore or event.
    pub index: u8,
    /// The value to compare with, or the register that holds it.
    pub value: u32,
}

/// The meaning of a [`Wait`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    /// The semaphore compares this way with the value.
    Semaphore {
        /// The test.
        comparison: Comparison,
        /// Whether the value is a register number.
        in_register: bool,
    },
    /// The event has a state.
    Event {
        /// The state waited for.
        set: bool,
        /// Whether the wait then inverts the event.
        flip: bool,
    },
}

impl Wait {
    /// The mode for "semaphore >= value".
    pub const AT_LEAST: u8 = 5;

    /// Waits until `semaphore` has reached `value`.
    pub fn at_least(semaphore: u8, value: u32) -> Self {
        Self { mode: Self::AT_LEAST, index: semaphore, value }
    }

    /// The same test, against `value` and not against a register.
    pub fn with_value(self, value: u32) -> Self {
        Self { mode: self.mode & !IN_REGISTER, value, ..self }
    }

    /// Whether there is a wait at all.
    pub fn is_some(self) -> bool {
        self.mode != 0
    }

    /// What is waited for; `None` for no wait and for a mode whose meaning is not known.
    #[inline]
    pub fn condition(self) -> Option<Condition> {
        use Comparison::*;
        match (self.mode, self.mode & !IN_REGISTER) {
            (_, test @ 1..=5) => Some(Condition::Semaphore {
                comparison: [Equal, Less, LessOrEqual, Greater, GreaterOrEqual][usize::from(test) - 1],
                in_register: self.mode & IN_REGISTER != 0,
            }),
            (6 | 7 | 14 | 15, mode) => Some(Condition::Event { set: mode < 14, flip: mode & 1 == 1 }),
            _ => None,
        }
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { mode, index, value } = self;
        match self.condition() {
            Some(Condition::Semaphore { comparison, in_register }) => {
                write!(f, "S[{index}]{comparison}{}{value}", if in_register { "r" } else { "" })
            }
            Some(Condition::Event { set, flip }) => {
                write!(f, "E[{index}]=={}{}", u8::from(set), if flip { ",flip" } else { "" })
            }
            None => write!(f, "wait(mode={mode},index={index},value={value})"),
        }
    }
}

/// What an instruction signals, as it is encoded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Update {
    /// 0 for no update. Compiled models use only [`Update::INCREMENT_ON_COMPLETION`].
    pub mode: u8,
    /// The semaphore or event.
    pub index: u8,
    /// The operand, or the register that holds it. A slot's first update shares it with the first wait.
    pub value: u32,
}

/// The meaning of an [`Update`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Sets the event.
    SetEvent,
    /// Clears the event.
    ClearEvent,
    /// Adds one to the semaphore.
    Increment,
    /// Takes one from the semaphore.
    Decrement,
    /// Adds the operand.
    Add,
    /// Subtracts the operand.
    Subtract,
    /// Replaces the semaphore with the operand.
    Write,
}

impl Update {
    /// The mode for "add one when the instruction has completed".
    pub const INCREMENT_ON_COMPLETION: u8 = 19;

    /// Adds one to `semaphore` on completion.
    pub fn increment(semaphore: u8) -> Self {
        Self { mode: Self::INCREMENT_ON_COMPLETION, index: semaphore, value: 0 }
    }

    /// Sets `semaphore` to zero on completion.
    pub fn zero(semaphore: u8) -> Self {
        Self { mode: 9 | ON_COMPLETION, index: semaphore, value: 0 }
    }

    /// Clears `event` on completion.
    pub fn clear_event(event: u8) -> Self {
        Self { mode: 2 | ON_COMPLETION, index: event, value: 0 }
    }

    /// Whether there is an update at all.
    pub fn is_some(self) -> bool {
        self.mode != 0
    }

    /// Whether the update waits for the instruction's writes, and not only for its reads.
    pub fn on_completion(self) -> bool {
        self.mode & ON_COMPLETION != 0
    }

    /// Whether the value is a register number.
    pub fn in_register(self) -> bool {
        self.mode & IN_REGISTER != 0
    }

    /// What the update does; `None` for no update and for a mode whose meaning is not known.
    #[inline]
    pub fn effect(self) -> Option<Effect> {
        Some(match self.mode & !ON_COMPLETION {
            1 => Effect::SetEvent,
            2 => Effect::ClearEvent,
            3 => Effect::Increment,
            4 => Effect::Decrement,
            5 | 133 => Effect::Add,
            7 | 135 => Effect::Subtract,
            9 | 137 => Effect::Write,
            _ => return None,
        })
    }

    pub(super) fn has_operand(self) -> bool {
        matches!(self.effect(), Some(Effect::Add | Effect::Subtract | Effect::Write))
    }
}

impl fmt::Display for Update {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { mode, index, value } = self;
        let register = if self.in_register() { "r" } else { "" };
        match self.effect() {
            Some(Effect::SetEvent) => write!(f, "E[{index}]=1"),
            Some(Effect::ClearEvent) => write!(f, "E[{index}]=0"),
            Some(Effect::Increment) => write!(f, "S[{index}]++"),
            Some(Effect::Decrement) => write!(f, "S[{index}]--"),
            Some(Effect::Add) => write!(f, "S[{index}]+={register}{value}"),
            Some(Effect::Subtract) => write!(f, "S[{index}]-={register}{value}"),
            Some(Effect::Write) => write!(f, "S[{index}]={register}{value}"),
            None => return write!(f, "update(mode={mode},index={index})"),
        }?;
        f.write_str(if self.on_completion() { "@complete" } else { "@read" })
    }
}
