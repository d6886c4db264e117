//! Loads and stores: what they reach, and whether they may.

use super::{
    Fault, FaultKind, Machine, Pointer,
    machine::{Origin, Window},
};
use crate::q7::{Kind, Region, Slot, binary_size};

/// Shared memory behind a window of unknown target is tracked at its local address with this bit, which no SoC
/// address has.
const UNKNOWN_TARGET: u64 = 1 << 63;

impl Machine {
    /// Reads `size` bytes. Returns the SoC address that is reached, if a window with a known target is on the way.
    pub fn load(&self, pointer: Pointer, size: u64) -> Result<Option<u64>, Fault> {
        Ok(self.reach(pointer, size)?.filter(|address| address & UNKNOWN_TARGET == 0))
    }

    /// Writes `size` bytes. Returns the same as [`Machine::load`].
    pub fn store(&mut self, pointer: Pointer, size: u64) -> Result<Option<u64>, Fault> {
        let Some(start) = self.reach(pointer, size)? else { return Ok(None) };
        match self.writes.record(start..start + size.max(1), self.core(), self.line) {
            None => Ok(Some(start).filter(|address| address & UNKNOWN_TARGET == 0)),
            Some((at, earlier)) => {
                let place = self.view.map.soc_at(at).map(|place| format!("{} + {:#x}", place.name(), place.offset));
                let place = place.unwrap_or_else(|| format!("{:#x}", at & !UNKNOWN_TARGET));
                let (core, other, line) = (self.core(), earlier.core, earlier.line);
                FaultKind::Race
                    .because(format!("core {core} writes {place}, as core {other} did on line {line}, with no barrier"))
            }
        }
    }

    /// The address by which all cores know the first byte; `None` for the core's own memory.
    fn reach(&self, pointer: Pointer, size: u64) -> Result<Option<u64>, Fault> {
        let (map, address) = (self.view.map, pointer.address);
        self.check_origin(pointer, size)?;
        let region = map.local_at(address);
        if let Some(own) = region.filter(|region| matches!(region.kind, Kind::Memory | Kind::Registers)) {
            return self.check_end(own, address, size, FaultKind::Unmapped).map(|()| None);
        }
        if let Some(window) = self.window_at(address)? {
            self.check_inside(window, address, size)?;
            self.check_slices(address, size)?;
            return self.check_soc(window.target + (address - window.start), size).map(Some);
        }
        let Some(region) = region else {
            return FaultKind::Unmapped
                .because(format!("no region or window of {} holds {address:#x}", map.generation));
        };
        match region.kind {
            Kind::FixedWindow => {
                self.check_end(region, address, size, FaultKind::WindowCrossed)?;
                match self.view.behind(region) {
                    Some(target) => self.check_soc(target + (address - region.start.0), size).map(Some),
                    None => Ok(Some(address | UNKNOWN_TARGET)),
                }
            }
            Kind::Window => FaultKind::Unmapped.because(format!(
                "{address:#x} is in {}, which core {} has not yet set",
                region.name,
                self.core()
            )),
            _ => FaultKind::Unmapped.because(format!("{address:#x} is in {} ({})", region.name, region.about)),
        }
    }

    fn check_origin(&self, pointer: Pointer, size: u64) -> Result<(), Fault> {
        pointer.expect_valid()?;
        let address = pointer.address;
        match pointer.origin {
            Origin::Translated { core, line, window } => {
                self.check_inside(window, address, size)?;
                let meant = window.target + (address - window.start);
                let now = self.window_at(address)?.map(|now| now.target + (address - now.start));
                if now == Some(meant) {
                    return Ok(());
                }
                let why = match self.set_on.get(&(core, window.start)) {
                    _ if core != self.core() => format!("on core {core}, and core {} has other windows", self.core()),
                    Some(later) => format!("and line {later} took its window"),
                    None => "and its window has changed".into(),
                };
                let now = now.map_or("nothing".into(), |now| format!("{now:#x}"));
                let cause =
                    format!("line {line} translated this pointer {why}: {address:#x} reaches {now}, not {meant:#x}");
                FaultKind::EvictedWindow.because(cause)
            }
            Origin::DataRam { core } if core != self.core() => FaultKind::ForeignMemory.because(format!(
                "the pointer is into core {core}'s data RAM; core {} has its own at {address:#x}",
                self.core()
            )),
            origin if matches!(origin, Origin::HbmHeap { .. }) || u32::try_from(address).is_err() => {
                FaultKind::Unmapped.because(format!("{address:#x} is a SoC address, which must be translated first"))
            }
            _ => Ok(()),
        }
    }

    fn check_inside(&self, window: Window, address: u64, size: u64) -> Result<(), Fault> {
        let end = window.start + window.size;
        if window.start <= address && address < end && size <= end - address {
            return Ok(());
        }
        let stray = if address < window.start { address } else { address.max(end) };
        let (length, start, next) = (binary_size(window.size), window.start, self.name_at(stray));
        FaultKind::WindowCrossed
            .because(format!("{size} bytes at {address:#x} leave the {length} window at {start:#x}, for {next}"))
    }

    fn check_end(&self, region: &Region, address: u64, size: u64, kind: FaultKind) -> Result<(), Fault> {
        if size <= region.end() - address {
            return Ok(());
        }
        kind.because(format!("{size} bytes at {address:#x} run past the end of {} at {:#x}", region.name, region.end()))
    }

    fn check_slices(&self, address: u64, size: u64) -> Result<(), Fault> {
        let is_foreign = |slice: &&Region| {
            slice.core.is_some_and(|owner| owner != self.core())
                && address < slice.end()
                && slice.start.0 < address + size
        };
        match self.view.map.local.iter().find(is_foreign).filter(|_| self.slot != Slot::Single) {
            None => Ok(()),
            Some(slice) => self.foreign(&slice.name, address.saturating_sub(slice.start.0), slice),
        }
    }

    fn check_soc(&self, address: u64, size: u64) -> Result<u64, Fault> {
        let map = self.view.map;
        let Some(place) = map.soc_at(address) else {
            return FaultKind::Unmapped
                .because(format!("it reaches {address:#x}, where the SoC has no published region"));
        };
        if let Some(why) = map.hole(&place, size) {
            return FaultKind::Unmapped.because(format!("{size} bytes at SoC {address:#x} are not all there: {why}"));
        }
        match place.region().core {
            Some(owner) if owner != self.core() || place.unit.region != self.view.cluster.region => {
                self.foreign(&place.name(), place.offset, place.region())
            }
            _ => Ok(place.address()),
        }
    }

    fn foreign<T>(&self, name: &str, offset: u64, region: &Region) -> Result<T, Fault> {
        let (core, about) = (self.core(), &region.about);
        let doubt = if region.evidence.is_inferred() { "; that address is inferred" } else { "" };
        FaultKind::ForeignMemory.because(format!("core {core} touches {name} + {offset:#x} ({about}){doubt}"))
    }

    fn name_at(&self, address: u64) -> &str {
        self.view.map.local_at(address).map_or("unmapped addresses", |region| &region.name)
    }
}
