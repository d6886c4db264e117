//! What is at an address, and which other address reaches the same byte.

use npuscope_binary::elf::abi;
use npuscope_ledger::{
    Fact, Finding, Hex, Ledger,
    text::{nearest, printable},
};
use serde::{Deserialize, Serialize};

use super::{Image, Kind, Program, Region, SocPlace, parse_number, profile::Viewpoint};
use crate::{CoreMemory, Generation};

/// The two address spaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Space {
    /// The 32 bits that a core dereferences.
    Local,
    /// The whole chip, as DMA and the windows see it.
    Soc,
}

/// The value of `q7.address`, `q7.soc_address`, `q7.local_address` and `q7.also`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// The address.
    pub address: Hex,
    /// The space that it belongs to.
    pub space: Space,
    /// The region; null where the map has none.
    pub region: Option<String>,
    /// The core that owns the byte; null for shared memory, and for private memory when no core was named.
    pub core: Option<u8>,
    /// The offset into the region.
    pub offset: Option<Hex>,
    /// Whether all cores reach the same byte.
    pub shared: Option<bool>,
    /// The program that uses a local region.
    pub program: Option<Program>,
    /// What the region is.
    pub about: Option<String>,
}

/// The value of `q7.register`, `q7.section` and `q7.symbol`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Named {
    /// The name.
    pub name: String,
    /// How far past its start the address lies.
    pub offset: Hex,
}

/// The value of `q7.partition`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Partition {
    /// The SBUF partition.
    pub partition: u64,
    /// The offset into it.
    pub offset: Hex,
    /// The core that is wired to it.
    pub core: u64,
}

/// Explains addresses as one core, or any, sees them.
#[derive(Clone, Copy, Debug)]
pub struct Locator<'a> {
    /// The generation, cluster and core.
    pub view: Viewpoint,
    /// A SoC address in the HBM scratch area, if the user knows one.
    pub scratch: Option<u64>,
    /// The library whose sections and symbols are looked up.
    pub image: Option<&'a Image<'a>>,
}

impl Locator<'_> {
    /// The address that `text` stands for: a number, or a register, region or symbol with an optional `+offset`.
    ///
    /// A number is local unless it needs more than 32 bits.
    pub fn resolve(&self, text: &str) -> Result<(u64, Space), String> {
        let (base, offset) = text.split_once('+').map_or((text.trim(), "0"), |(base, by)| (base.trim(), by.trim()));
        let offset = parse_number(offset).ok_or_else(|| format!("`{}` is not an offset", printable(offset)))?;
        let by_width = |address: u64| (address, if u32::try_from(address).is_ok() { Space::Local } else { Space::Soc });
        // Disassemblers print addresses as zero-padded hex without a prefix.
        let bare_hex = || parse_number(&format!("0x{base}"));
        let number = if base.starts_with('0') { bare_hex() } else { None }.or_else(|| parse_number(base));
        let (start, space) = match number {
            Some(number) => by_width(number),
            None => self.named(base).or_else(|error| bare_hex().map(by_width).ok_or(error))?,
        };
        let address = start.checked_add(offset).ok_or("the address has more than 64 bits")?;
        Ok(if space == Space::Soc { (address, space) } else { by_width(address) })
    }

    fn named(&self, wanted: &str) -> Result<(u64, Space), String> {
        let Viewpoint { map, .. } = self.view;
        let symbols = self.image.map(|image| image.elf.symbols()).unwrap_or_default();
        let symbols = symbols.iter().filter(|symbol| symbol.is_defined() && !symbol.name.is_empty());
        let register_space = if map.generation == Generation::Sunda { Space::Local } else { Space::Soc };
        let mut names: Vec<_> = symbols.map(|symbol| (symbol.name.to_owned(), symbol.value, Space::Local)).collect();
        names.extend(self.view.registers().into_iter().map(|it| (it.name, it.address.0, register_space)));
        names.extend(map.local.iter().map(|region| (region.name.clone(), region.start.0, Space::Local)));
        for unit in &map.units {
            let Region { name, start, .. } = &unit.region;
            names.push((name.clone(), start.0, Space::Soc));
            names.extend(unit.parts.iter().map(|it| (format!("{name}.{}", it.name), start.0 + it.start.0, Space::Soc)));
        }
        let exact = names.iter().find(|(name, ..)| name == wanted);
        match exact.or_else(|| names.iter().find(|(name, ..)| name.eq_ignore_ascii_case(wanted))) {
            Some(&(_, address, space)) => Ok((address, space)),
            None => {
                let near = nearest(wanted, names.iter().map(|(name, ..)| name.as_str()), 3).join(", ");
                let hint = if near.is_empty() { String::new() } else { format!("; did you mean {near}?") };
                Err(printable(&format!("`{wanted}` is no address, register, region or symbol{hint}")).into_owned())
            }
        }
    }

    /// Adds all that is known about `address` to `ledger`.
    pub fn explain(&self, ledger: &mut Ledger, address: u64, space: Space) {
        match space {
            Space::Local => self.local(ledger, address),
            Space::Soc => self.soc(ledger, address),
        }
    }

    fn local(&self, ledger: &mut Ledger, address: u64) {
        let map = self.view.map;
        let region = map.local_at(address);
        match region {
            Some(region) => {
                ledger.add_fact(region.fact("q7.address", self.local_place(region, address)));
                self.register(ledger, region, address - region.start.0);
                self.warn(ledger, region);
            }
            None => self.unmapped(ledger, address, Space::Local),
        }
        let around = || map.local.iter().filter(|other| other.offset_of(address).is_some());
        for other in around().filter(|other| Some(*other) != region) {
            ledger.add_fact(other.fact("q7.also", self.local_place(other, address)));
        }
        if let Some(outer) = around().find(|outer| !outer.is_overlay()) {
            self.behind(ledger, outer, address - outer.start.0);
        }
        self.in_image(ledger, address);
    }

    fn warn(&self, ledger: &mut Ledger, region: &Region) {
        if let (Some(asked), Some(owner)) = (self.view.core, region.core)
            && asked != owner
        {
            let message = format!("core {asked} was named, but this address is in core {owner}'s private slice");
            ledger.findings.push(Finding::warning("q7.foreign_memory", message));
        }
        if region.kind == Kind::Hangs {
            let message = format!("on {} an access to this address hangs the core", self.view.map.generation);
            ledger.findings.push(Finding::warning("q7.unmapped", message));
        }
    }

    /// The SoC address of a local region's first byte.
    fn target(&self, region: &Region, view: &Viewpoint) -> Option<u64> {
        let is_scratch = view.map.scratch_window() == Some(region);
        if is_scratch { self.scratch.map(|base| base - base % region.size) } else { view.behind(region) }
    }

    fn behind(&self, ledger: &mut Ledger, region: &Region, offset: u64) {
        if let Some(address) = self.target(region, &self.view).map(|base| base + offset)
            && let Some(place) = self.view.map.soc_at(address)
        {
            let fact =
                region.evidence.weaker(&place.region().evidence).fact("q7.soc_address", soc_place(&place, address));
            ledger.add_fact(place.region().caution.iter().fold(fact, Fact::note));
            return self.partition(ledger, &place);
        }
        let why = match region.kind {
            Kind::LinkBand | Kind::Hangs => return,
            _ if self.view.map.scratch_window() == Some(region) => {
                format!("It is the HBM scratch area + {offset:#x}. The runtime chooses that area; --scratch names it.")
            }
            Kind::Window => {
                format!("It is the window's present target + {offset:#x}. `q7 replay` follows the targets.")
            }
            _ if region.backing.is_some() => "Each core has its own; --core names one.".into(),
            _ => "No source gives it.".into(),
        };
        ledger.add_fact(Fact::unknown("q7.soc_address", why));
    }

    fn soc(&self, ledger: &mut Ledger, address: u64) {
        let map = self.view.map;
        let Some(place) = map.soc_at(address) else { return self.unmapped(ledger, address, Space::Soc) };
        let mut fact = place.region().fact("q7.address", soc_place(&place, address));
        if address != place.address() {
            fact = fact.note(routing(address));
        }
        ledger.add_fact(fact);
        self.register(ledger, place.region(), place.offset);
        self.partition(ledger, &place);

        let cluster = if place.unit.cores > 0 { place.unit } else { self.view.cluster };
        let owner = Self { view: Viewpoint { map, cluster, core: place.region().core.or(self.view.core) }, ..*self };
        let reaches = |region: &Region| {
            let offset = place.address().checked_sub(self.target(region, &owner.view)?)?;
            let local = region.start.0 + Some(offset).filter(|offset| *offset < region.size)?;
            Some((map.local_at(local)?, local))
        };
        let Some((region, local)) = map.local.iter().find_map(reaches) else {
            let why = match map.local.iter().find(|region| region.kind == Kind::Window) {
                Some(window) => format!("It takes neuron_translate: a window's base + {:#x}.", address % window.size),
                None => "It takes a programmable window.".into(),
            };
            ledger.add_fact(Fact::unknown("q7.local_address", why));
            return;
        };
        let evidence = place.region().evidence.weaker(&region.evidence);
        ledger.add_fact(evidence.fact("q7.local_address", owner.local_place(region, local)));
        self.in_image(ledger, local);
    }

    fn local_place(&self, region: &Region, address: u64) -> Place {
        let is_own = matches!(region.kind, Kind::Memory | Kind::Registers);
        Place {
            core: region.core.or(self.view.core.filter(|_| is_own)),
            program: Some(region.program),
            ..place(region, region.name.clone(), address, Space::Local, address - region.start.0)
        }
    }

    fn unmapped(&self, ledger: &mut Ledger, address: u64, space: Space) {
        let map = self.view.map;
        let nowhere = Place {
            address: Hex(address),
            space,
            region: None,
            core: None,
            offset: None,
            shared: None,
            program: None,
            about: None,
        };
        ledger.add_fact(map.local[0].evidence.fact("q7.address", nowhere));
        let mut message = format!("no published region of {} holds {address:#x}", map.generation);
        let before = map.local.iter().filter(|it| !it.is_overlay() && it.end() <= address).max_by_key(|it| it.end());
        if let Some(before) = before.filter(|before| space == Space::Local && address - before.end() < before.size) {
            message += &format!("; it is {:#x} past the end of {}", address - before.end(), before.name);
        } else if space == Space::Local && !map.has_custom_ops() {
            message += ", though a programmable window may";
        }
        ledger.findings.push(Finding::warning("q7.unmapped", message));
    }

    fn register(&self, ledger: &mut Ledger, block: &Region, offset: u64) {
        if let Some(register) = self.view.map.register_at(block, offset) {
            let named = Named { name: register.name.clone(), offset: Hex(offset - register.offset) };
            ledger.add_fact(register.evidence.fact("q7.register", named));
        }
    }

    fn partition(&self, ledger: &mut Ledger, place: &SocPlace) {
        let Some(sbuf) = place.part.filter(|part| part.name == "sbuf") else { return };
        let step = u64::from(CoreMemory::SBUF_PARTITION_STEP);
        let (partition, offset) = (place.offset / step, place.offset % step);
        let core = partition / u64::from(CoreMemory::PARTITIONS / u32::from(place.unit.cores));
        ledger.add_fact(sbuf.evidence.fact("q7.partition", Partition { partition, offset: Hex(offset), core }));
        if let Some(why) = self.view.map.hole(place, 1) {
            ledger.findings.push(Finding::warning("q7.unmapped", why));
        }
    }

    fn in_image(&self, ledger: &mut Ledger, address: u64) {
        let Some(image) = self.image else { return };
        let holds = |start: u64, size: u64| address.checked_sub(start).is_some_and(|offset| offset < size);
        let mut sections = image.elf.sections.iter().filter(|section| section.is_allocated());
        let Some(section) = sections.find(|section| holds(section.address, section.size)) else {
            let linked = image.base().map(|base| format!(", which is linked at {base:#x}")).unwrap_or_default();
            let why = format!("The address lies in no section of the image{linked}.");
            ledger.add_fact(Fact::unknown("q7.section", why).about(image.subject.id));
            return;
        };
        let source = image.source();
        let named = |name: &str, start: u64| Named { name: name.into(), offset: Hex(address - start) };
        ledger.add_fact(Fact::read("q7.section", named(section.name, section.address), source.clone()));

        let mut symbols = image.elf.symbols();
        symbols.retain(|it| usize::from(it.section) == section.index && it.kind != abi::STT_SECTION);
        // A symbol that says it covers the address beats a nearer label.
        let best = symbols
            .iter()
            .filter(|it| !it.name.is_empty() && (holds(it.value, it.size) || (it.size == 0 && it.value <= address)))
            .max_by_key(|it| (it.size > 0, it.value));
        let why = if image.elf.is_stripped() { "The image is stripped." } else { "No symbol covers the address." };
        ledger.add_fact(match best {
            Some(symbol) => Fact::read("q7.symbol", named(symbol.name, symbol.value), source),
            None => Fact::unknown("q7.symbol", why).about(image.subject.id),
        });
    }
}

fn place(region: &Region, name: String, address: u64, space: Space, offset: u64) -> Place {
    Place {
        address: Hex(address),
        space,
        region: Some(name),
        core: region.core,
        offset: Some(Hex(offset)),
        shared: Some(region.shared),
        program: None,
        about: Some(region.about.clone()),
    }
}

fn soc_place(found: &SocPlace, address: u64) -> Place {
    place(found.region(), found.name(), address, Space::Soc, found.offset)
}

/// What the bits above 47 of a SoC address ask for.
fn routing(address: u64) -> String {
    let chip = format!("chip {}", address >> 48 & 0x3f);
    let meanings = [(54, chip.as_str()), (56, "relaxed ordering"), (57, "may fail")];
    let set: Vec<_> = meanings.into_iter().filter(|(bit, _)| address >> bit & 1 == 1).map(|(_, text)| text).collect();
    format!("The high bits say: {}.", if set.is_empty() { "nothing published".into() } else { set.join(", ") })
}
