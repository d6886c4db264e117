//! The forty hardware windows that a cluster has from CAYMAN on.

use crate::q7::map::SOC_BITS;

/// Mask, match and replacement all leave out the bits below this one.
const GRANULE_BITS: u32 = 20;
/// Mask and match stop below this bit.
const MATCH_BITS: u32 = 40;

/// The cores that a window serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    /// The sequencer and every Q7 core.
    All,
    /// The sequencer only.
    Sequencer,
    /// Every Q7 core.
    Q7,
    /// One Q7 core.
    Core(u8),
}

/// One valid entry: when `address & mask == matches`, the access goes to `replace + (address & !mask)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProgrammableWindow {
    mask: u64,
    matches: u64,
    replace: u64,
    audience: Audience,
}

impl ProgrammableWindow {
    /// The entry that shows `size` bytes from the SoC address `target` at `local`.
    pub fn new(local: u64, size: u64, target: u64, audience: Audience) -> Result<Self, &'static str> {
        if !size.is_power_of_two() || size >> GRANULE_BITS == 0 {
            return Err("a window's size is a power of two, and at least 1 MiB");
        }
        if !local.is_multiple_of(size) || local.saturating_add(size) > 1 << u32::BITS {
            return Err("a window starts at a multiple of its size, and ends within 32 bits");
        }
        if target.trailing_zeros() < GRANULE_BITS || target >> SOC_BITS != 0 {
            return Err("a window's target is a multiple of 1 MiB, with at most 58 bits");
        }
        Ok(Self { mask: (1 << MATCH_BITS) - size, matches: local, replace: target, audience })
    }

    /// Its first local address.
    pub fn start(&self) -> u64 {
        self.matches
    }

    /// Its size in bytes.
    pub fn size(&self) -> u64 {
        1 << self.mask.trailing_zeros()
    }

    /// The SoC address that a local address reaches through it.
    pub fn route(&self, local: u64) -> Option<u64> {
        (local >> MATCH_BITS == 0 && local & self.mask == self.matches).then(|| self.replace + (local & !self.mask))
    }

    /// The values of its seven registers, in address order.
    pub fn words(&self) -> [u32; 7] {
        let control = match self.audience {
            Audience::All => 0b0001,
            Audience::Sequencer => 0b0011,
            Audience::Q7 => 0b0101,
            Audience::Core(core) => 0b1101 | u32::from(core) << 4,
        };
        let [a, b, c] = [self.mask, self.matches, self.replace].map(|value| [value as u32, (value >> 32) as u32]);
        [control, a[0], a[1], b[0], b[1], c[0], c[1]]
    }

    fn serves(&self, core: u8) -> bool {
        matches!(self.audience, Audience::All | Audience::Q7) || self.audience == Audience::Core(core)
    }
}

/// The window entries of one cluster.
#[derive(Clone, Debug)]
pub struct ProgrammableWindows([Option<ProgrammableWindow>; Self::COUNT]);

impl Default for ProgrammableWindows {
    fn default() -> Self {
        Self([None; Self::COUNT])
    }
}

impl ProgrammableWindows {
    /// How many entries there are.
    pub const COUNT: usize = 40;

    /// Programs or clears an entry.
    ///
    /// # Panics
    /// If `index` is not below [`Self::COUNT`].
    pub fn set(&mut self, index: usize, window: Option<ProgrammableWindow>) {
        self.0[index] = window;
    }

    /// The entries that `core` sees, with their numbers.
    pub fn serving(&self, core: u8) -> impl Iterator<Item = (usize, &ProgrammableWindow)> {
        let valid = self.0.iter().enumerate().filter_map(|(index, window)| Some((index, window.as_ref()?)));
        valid.filter(move |(_, window)| window.serves(core))
    }

    /// A local address at which `core` reaches a SoC address.
    pub fn local_for(&self, core: u8, address: u64) -> Option<u64> {
        self.serving(core).find_map(|(_, window)| {
            let offset = address.checked_sub(window.replace).filter(|offset| *offset < window.size())?;
            Some(window.matches + offset)
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::q7::seeded;

    #[test]
    fn the_registers_hold_control_mask_match_and_replacement() {
        let window = ProgrammableWindow::new(0x0700_0000, 1 << 24, 0x40_0010_0000, Audience::Core(5)).unwrap();
        assert_eq!(window.words(), [0x5d, 0xff00_0000, 0xff, 0x0700_0000, 0, 0x0010_0000, 0x40]);
    }

    #[test]
    fn what_the_registers_cannot_hold_is_refused() {
        let cases =
            [(0, 3 << 20, 0), (0, 1 << 19, 0), (1 << 20, 1 << 21, 0), (1 << 32, 1 << 20, 0), (0, 1 << 20, 4096)];
        for (local, size, target) in cases {
            assert!(ProgrammableWindow::new(local, size, target, Audience::All).is_err(), "{local:#x} {size:#x}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_window_moves_exactly_its_range_for_exactly_its_core(
            bits in 20..30u32, place in 0..4u64, megabyte in 0..1u64 << 30, local in 0..1u64 << 32, core in 0..2u8,
        ) {
            let (start, size, target, local) = (place << bits, 1 << bits, megabyte << 20, local % (4 << bits));
            let mut windows = ProgrammableWindows::default();
            windows.set(39, ProgrammableWindow::new(start, size, target, Audience::Core(1)).ok());
            let reached = windows.serving(core).find_map(|(_, window)| window.route(local));
            let inside = core == 1 && (start..start + size).contains(&local);
            prop_assert_eq!(reached, inside.then(|| target + local - start));
            prop_assert_eq!(reached.and_then(|address| windows.local_for(core, address)), inside.then_some(local));
        }
    }
}
