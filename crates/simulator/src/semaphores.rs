//! The semaphores and events of one core.

use npuscope_neuron::isa::{Condition, Effect, Update, Wait};

/// An engine's registers.
pub(crate) type Registers = [u32; 64];

/// Waits and updates reach here only after decoding has checked their modes and register numbers.
#[derive(Clone)]
pub(crate) struct Semaphores {
    counts: [u32; 256],
    events: [bool; 256],
}

impl Default for Semaphores {
    fn default() -> Self {
        Self { counts: [0; 256], events: [false; 256] }
    }
}

/// The same wait, with a register replaced by its value.
#[inline]
pub(crate) fn resolve(wait: Wait, registers: &Registers) -> Wait {
    match wait.condition() {
        Some(Condition::Semaphore { in_register: true, .. }) => wait.with_value(registers[wait.value as usize]),
        _ => wait,
    }
}

impl Semaphores {
    /// Whether a resolved wait, or the absence of one, lets an instruction start.
    #[inline]
    pub fn allows(&self, wait: Wait) -> bool {
        let index = usize::from(wait.index);
        match wait.condition() {
            None => true,
            Some(Condition::Semaphore { comparison, .. }) => comparison.holds(self.counts[index], wait.value),
            Some(Condition::Event { set, .. }) => self.events[index] == set,
        }
    }

    /// Applies the side effect of getting past a wait.
    pub fn pass(&mut self, wait: Wait) {
        if let Some(Condition::Event { set, flip: true }) = wait.condition() {
            self.events[usize::from(wait.index)] = !set;
        }
    }

    /// The semaphore behind an unmet wait, and a description of the wait.
    pub fn explain(&self, wait: Wait) -> (Option<u8>, String) {
        let Wait { index, value, .. } = wait;
        match wait.condition() {
            Some(Condition::Semaphore { comparison, .. }) => {
                let now = self.counts[usize::from(index)];
                (Some(index), format!("semaphore {index} {comparison} {value}, which is at {now}"))
            }
            _ => {
                (None, format!("event {index} to be {}", if self.events[usize::from(index)] { "clear" } else { "set" }))
            }
        }
    }

    /// Applies an update, and returns the new value.
    pub fn update(&mut self, update: Update, registers: &Registers) -> u32 {
        let index = usize::from(update.index);
        let operand = if update.in_register() { registers[update.value as usize] } else { update.value };
        let count = &mut self.counts[index];
        *count = match update.effect() {
            Some(Effect::Increment) => count.wrapping_add(1),
            Some(Effect::Decrement) => count.wrapping_sub(1),
            Some(Effect::Add) => count.wrapping_add(operand),
            Some(Effect::Subtract) => count.wrapping_sub(operand),
            Some(Effect::Write) => operand,
            Some(effect @ (Effect::SetEvent | Effect::ClearEvent)) => {
                self.events[index] = effect == Effect::SetEvent;
                return self.events[index].into();
            }
            None => *count,
        };
        *count
    }

    /// Counts the completion of a DMA.
    pub fn add(&mut self, semaphore: u8, amount: u32) {
        let count = &mut self.counts[usize::from(semaphore)];
        *count = count.wrapping_add(amount);
    }
}
