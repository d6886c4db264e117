//! The state of eight cores, and the steps that move windows.

use std::collections::HashMap;

use super::{
    Fault, FaultKind, ProgrammableWindow, ProgrammableWindows, RegisterWrite, WindowTable, heaps::Runtime,
    writes::Writes,
};
use crate::{
    Generation,
    q7::{CORES, Slot, profile::Viewpoint},
};

/// What the runtime decides and no source publishes. The defaults are assumptions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    /// The NeuronCore that the cores belong to.
    pub tpb: u64,
    /// A SoC address in the HBM scratch area.
    pub scratch: u64,
    /// The size of each core's HBM heap. The heaps follow one another after the single-core slice.
    pub hbm_heap: u64,
    /// The size of the libc heap, which follows the data RAM heap.
    pub libc_heap: u64,
    /// The stack that is left, at the top of data RAM, when a kernel is called.
    pub local_stack: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { tpb: 0, scratch: 0x3_0000_0000, hbm_heap: 4 << 20, libc_heap: 4 << 10, local_stack: 8 << 10 }
    }
}

/// A window as it is set at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Window {
    pub start: u64,
    pub size: u64,
    /// The SoC address of its first byte.
    pub target: u64,
}

/// Where a pointer came from, which its value does not show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    Number,
    /// A step that failed.
    Failed {
        line: usize,
    },
    /// The HBM heap, whose pointers are SoC addresses.
    HbmHeap {
        core: u8,
    },
    /// A heap or the stack in one core's data RAM.
    DataRam {
        core: u8,
    },
    Translated {
        core: u8,
        line: usize,
        window: Window,
    },
}

/// An address, with where it came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pointer {
    /// Its value.
    pub address: u64,
    pub(super) origin: Origin,
}

impl From<u64> for Pointer {
    fn from(address: u64) -> Self {
        Self { address, origin: Origin::Number }
    }
}

impl Pointer {
    /// The null pointer that a failed step on `line` leaves behind.
    pub fn failed(line: usize) -> Self {
        Self { address: 0, origin: Origin::Failed { line } }
    }

    /// The pointer `bytes` further on, of the same origin. As in C, it wraps around.
    #[must_use]
    pub fn plus(self, bytes: u64) -> Self {
        Self { address: self.address.wrapping_add(bytes), ..self }
    }

    pub(super) fn expect_valid(self) -> Result<(), Fault> {
        match self.origin {
            Origin::Failed { line } => FaultKind::Unmapped.because(format!("the pointer is null: line {line} failed")),
            _ => Ok(()),
        }
    }
}

/// What [`Machine::translate`] did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Translated {
    /// The local pointer.
    pub pointer: Pointer,
    /// SUNDA's record and what happened to it.
    pub table: Option<super::Translation>,
}

/// The eight Q7 cores of one NeuronCore. One of them is selected, and takes the next steps.
#[derive(Clone, Debug)]
pub struct Machine {
    /// The line of the present step. Faults name the lines of the steps that led to them.
    pub line: usize,
    pub(super) view: Viewpoint,
    pub(super) slot: Slot,
    /// One for each core on SUNDA, and none on later generations.
    pub(super) runtimes: Vec<Runtime>,
    pub(super) tables: Vec<WindowTable>,
    pub(super) programmable: ProgrammableWindows,
    /// The line on which each core's window at a local address was last set.
    pub(super) set_on: HashMap<(u8, u64), usize>,
    pub(super) writes: Writes,
}

impl Machine {
    /// A cold machine with core 0 selected. Fails if `settings` do not fit the generation.
    pub fn new(generation: Generation, settings: Settings) -> Result<Self, String> {
        let view = Viewpoint::new(generation, Some(&format!("tpb{}", settings.tpb)), None)?;
        let cores = 0..if view.map.has_custom_ops() { CORES } else { 0 };
        Ok(Self {
            line: 0,
            view,
            slot: Slot::Core(0),
            runtimes: cores.clone().map(|core| Runtime::new(view.map, core, &settings)).collect::<Result<_, _>>()?,
            tables: cores.map(|_| WindowTable::new(view.cluster.region.start.0, settings.scratch)).collect(),
            programmable: ProgrammableWindows::default(),
            set_on: HashMap::new(),
            writes: Writes::default(),
        })
    }

    /// Lets another core take the next steps.
    pub fn select(&mut self, slot: Slot) {
        self.slot = slot;
    }

    /// The selected core.
    pub fn core(&self) -> u8 {
        self.slot.core()
    }

    /// All cores meet: no write before this races with one after it.
    pub fn barrier(&mut self) {
        self.writes = Writes::default();
    }

    /// Turns a SoC address into a local pointer: by SUNDA's table, or else through a window that is programmed.
    pub fn translate(&mut self, pointer: Pointer) -> Result<Translated, Fault> {
        pointer.expect_valid()?;
        let (core, address) = (self.core(), pointer.address);
        let table = self.tables.get_mut(usize::from(core)).map(|table| table.translate(address));
        let local = table.map(|found| found.local).or_else(|| self.programmable.local_for(core, address));
        let Some((local, window)) = local.zip(local.map(|local| self.window_at(local)).transpose()?.flatten()) else {
            let generation = self.view.map.generation;
            return FaultKind::Unmapped.because(format!(
                "no window of core {core} covers {address:#x}; on {generation} a `window` line must program one"
            ));
        };
        if table.is_some_and(|found| found.writes.is_some()) {
            self.set_on.insert((core, window.start), self.line);
        }
        let origin = Origin::Translated { core, line: self.line, window };
        Ok(Translated { pointer: Pointer { address: local, origin }, table })
    }

    /// Programs or clears one of the forty windows of CAYMAN and later, and returns the register writes.
    pub fn program(&mut self, index: usize, window: Option<ProgrammableWindow>) -> Result<Vec<RegisterWrite>, Fault> {
        let Viewpoint { map, cluster, .. } = self.view;
        let control = map.registers.iter().filter(|register| register.name.ends_with("_CONTROL")).nth(index);
        let Some((control, block)) = control.and_then(|control| Some((control, cluster.part(&control.block)?))) else {
            return FaultKind::Unmapped.because(format!("{} has no programmable window {index}", map.generation));
        };
        for core in 0..CORES {
            let lost = self.programmable.serving(core).find(|(number, _)| *number == index);
            self.set_on.extend(lost.map(|(_, lost)| ((core, lost.start()), self.line)));
        }
        self.programmable.set(index, window);
        let first = cluster.region.start.0 + block.start.0 + control.offset;
        let words = window.map_or(vec![0], |window| window.words().into());
        Ok((first..).step_by(4).zip(words).map(|(address, value)| RegisterWrite { address, value }).collect())
    }

    /// The window that the selected core has on the SoC at a local address.
    pub(super) fn window_at(&self, local: u64) -> Result<Option<Window>, Fault> {
        if let Some(table) = self.tables.get(usize::from(self.core())) {
            let window = |record| {
                let region = table.window(record);
                Some(Window { start: region.start.0, size: region.size, target: table.target(record)? })
            };
            return Ok(table.record_at(local).and_then(window));
        }
        let mut hits = self.programmable.serving(self.core()).filter_map(|(index, window)| {
            let target = window.route(local)? - (local - window.start());
            Some((index, Window { start: window.start(), size: window.size(), target }))
        });
        let Some((first, window)) = hits.next() else { return Ok(None) };
        match hits.find(|(_, other)| other.target.wrapping_sub(other.start) != window.target.wrapping_sub(window.start))
        {
            None => Ok(Some(window)),
            Some((second, _)) => FaultKind::NotModelled
                .because(format!("windows {first} and {second} both hold {local:#x}, and which wins is not published")),
        }
    }
}
