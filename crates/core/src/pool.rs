//! How a model's POOL instructions pass through the firmware's tables, for `run`, `check` and `disasm`.

use std::{collections::BTreeMap, path::Path};

use npuscope_ledger::{ArtifactId, Check, EvidenceClass, Fact, FactId, Hex, Ledger, Source, Status, text};
use npuscope_neuron::{
    Engine, Generation,
    firmware::{Container, KernelKey, Origin, PoolDispatch, Route, RouteFault},
    isa::{self, Opcode},
    neff::Neff,
};
use serde::{Deserialize, Serialize};

use crate::{Result, Settings, package::File};

/// The value of a `pool.route` fact: the way of all instructions with one opcode and spec.
#[derive(Debug, Serialize, Deserialize)]
pub struct RouteFact {
    /// The opcode.
    pub opcode: Hex,
    /// Zero, except under the extended opcode.
    pub spec: u8,
    /// How many such instructions the model has.
    pub count: usize,
    /// `kernel`, `built-in`, `bad-opcode` or `unknown-extended-opcode`.
    pub route: String,
    /// The number of the library that has the kernel.
    pub library: Option<u32>,
    /// The kernel's address, if the tables were carved.
    pub address: Option<Hex>,
}

/// The file that `--firmware` names.
pub(crate) struct Firmware(File);

impl Firmware {
    /// Reads the file, and lists it in `ledger` and its request.
    pub fn open(path: Option<&Path>, settings: &Settings, ledger: &mut Ledger) -> Result<Option<Self>> {
        let Some(path) = path else { return Ok(None) };
        let file = File::open(path, "neuron-firmware", settings, ledger)?;
        ledger.request = std::mem::take(&mut ledger.request).option("firmware", &file.path);
        Ok(Some(Self(file)))
    }

    fn carve(&self, generation: Generation) -> Result<PoolDispatch> {
        let not_firmware = "this is not Neuron firmware; --firmware takes libnrtucode*.so or libnrtucode.a";
        let container = Container::carve(&self.0.bytes).ok_or_else(|| self.0.error(not_firmware))?;
        match container.damage.first() {
            Some(damage) => Err(self.0.error(damage)),
            None => PoolDispatch::carved(&container, generation).map_err(|error| self.0.error(error)),
        }
    }
}

/// The tables for one model.
pub(crate) struct Tables<'f> {
    pub dispatch: PoolDispatch,
    firmware: Option<&'f Firmware>,
}

/// The instructions that share a key.
struct Uses {
    route: std::result::Result<Route, RouteFault>,
    /// The subgraph and the slot of the first.
    first: (usize, usize),
    count: usize,
}

impl<'f> Tables<'f> {
    /// Those of the generation that `neff` is compiled for; `None` if that is not a known one.
    pub fn of(neff: &Neff, firmware: Option<&'f Firmware>) -> Result<Option<Self>> {
        let Some(generation) = neff.generation() else { return Ok(None) };
        let dispatch =
            firmware.map_or_else(|| Ok(PoolDispatch::published(generation).clone()), |file| file.carve(generation))?;
        Ok(Some(Self { dispatch, firmware }))
    }

    fn evidence(&self, origin: &Origin) -> (EvidenceClass, Source) {
        let bytes = |range: &std::ops::Range<usize>| {
            self.firmware.expect("only a file gives carved tables").0.subject().source(range.clone())
        };
        match origin {
            Origin::Published(source) => (EvidenceClass::Carried, Source::citation(source)),
            Origin::Inferred(source) => (EvidenceClass::Inferred, Source::citation(source)),
            Origin::Carved(range) => (EvidenceClass::StaticVerified, bytes(range)),
            Origin::Recognised(range) => (EvidenceClass::Inferred, bytes(range)),
        }
    }

    /// Every key in the POOL streams that reaches the firmware.
    fn uses(&self, neff: &Neff) -> BTreeMap<KernelKey, Uses> {
        let mut all = BTreeMap::new();
        for (core, subgraph) in neff.subgraphs.iter().enumerate() {
            let slots = isa::slots(subgraph.code(Engine::Pool)).iter().enumerate();
            for (index, slot) in slots.filter(|(_, slot)| !Opcode(slot[0]).is_pseudo()) {
                let first_use = || Uses { route: self.dispatch.route(slot), first: (core, index), count: 0 };
                all.entry(KernelKey::of(slot)).or_insert_with(first_use).count += 1;
            }
        }
        all
    }

    /// Adds a `pool.route` fact for each kind of instruction.
    pub fn state(&self, neff: &Neff, subject: ArtifactId, ledger: &mut Ledger) -> Vec<FactId> {
        let [legal, rows] =
            [&self.dispatch.legal_origin, &self.dispatch.rows_origin].map(|origin| self.evidence(origin));
        let fact = |(key, uses): (KernelKey, Uses)| {
            let (route, (class, source), library, address) = match uses.route {
                Ok(Route::Kernel { library, address, .. }) => ("kernel", rows.clone(), Some(library), address),
                Ok(_) => ("built-in", (EvidenceClass::Inferred, legal.1.clone()), None, None),
                Err(RouteFault::BadOpcode(_)) => ("bad-opcode", legal.clone(), None, None),
                Err(RouteFault::UnknownExtended(_)) => ("unknown-extended-opcode", rows.clone(), None, None),
            };
            let (opcode, address) = (key.opcode.into(), address.map(Hex::from));
            let value = RouteFact { opcode, spec: key.spec, count: uses.count, route: route.into(), library, address };
            Fact::new("pool.route", value, class, source).about(subject)
        };
        ledger.add_facts(self.uses(neff).into_iter().map(fact))
    }

    /// Adds the check that the firmware has a route for every POOL instruction.
    pub fn check(&self, neff: &Neff, subject: ArtifactId, ledger: &mut Ledger) {
        let (facts, uses) = (self.state(neff, subject, ledger), self.uses(neff));
        let tables = match self.firmware {
            Some(Firmware(file)) => format!("the {} tables of {}", self.dispatch.generation, file.path),
            None => format!("the published {} tables", self.dispatch.generation),
        };
        let check =
            |status, summary| Check::new("pool.dispatch", status, summary).about(subject).resting_on(facts.clone());
        let faults: Vec<_> = uses.values().filter_map(|uses| Some((uses, uses.route.err()?))).collect();
        let described = faults.iter().map(|(Uses { first: (core, slot), count, .. }, fault)| {
            let place = format!("{} Pool slot {slot}", neff.subgraphs[*core].name);
            let others = if *count > 1 { format!(" and {} more", count - 1) } else { String::new() };
            let code = match fault {
                RouteFault::BadOpcode(_) => "pool.bad_opcode",
                RouteFault::UnknownExtended(_) => "pool.unknown_extended_opcode",
            };
            (code, check(Status::Fail, format!("{place}{others}: {fault}, by {tables}")))
        });
        let described: Vec<_> = described.collect();
        let fix =
            "Compile the model with the release that the firmware comes from, or name newer firmware with --firmware.";
        ledger.findings.extend(described.iter().map(|(code, check)| check.finding(*code, fix)));
        let total = text::count(uses.values().map(|uses| uses.count).sum(), "POOL instruction");
        let passed = || check(Status::Pass, format!("{tables} have a route for each of {total}"));
        ledger.checks.push(described.into_iter().next().map_or_else(passed, |(_, check)| check));
    }
}
