//! What a ledger says about an NBG.

use std::{collections::BTreeMap, ops::Range};

use npuscope_ledger::{Digest, Fact, Hex, Subject};
use serde::{Deserialize, Serialize};

use super::{Checksum, Engine, Envelope, Nbg, TableKind};

/// The names of the facts.
pub mod name {
    /// A [`HeaderFact`](super::HeaderFact).
    pub const HEADER: &str = "nbg.header";
    /// A [`NetworkFact`](super::NetworkFact).
    pub const NETWORK: &str = "nbg.network";
    /// A [`Memory`](crate::nbg::Memory).
    pub const MEMORY: &str = "nbg.memory";
    /// A list of [`Port`](crate::nbg::Port)s.
    pub const INPUTS: &str = "nbg.inputs";
    /// A list of [`Port`](crate::nbg::Port)s.
    pub const OUTPUTS: &str = "nbg.outputs";
    /// A list of [`Layer`](crate::nbg::Layer)s.
    pub const LAYERS: &str = "nbg.layers";
    /// A list of [`TableFact`](super::TableFact)s.
    pub const TABLES: &str = "nbg.tables";
    /// A [`Checksum`](crate::nbg::Checksum).
    pub const CHECKSUM: &str = "nbg.checksum";
}

/// The words that decide whether a runtime takes the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HeaderFact {
    /// The format version.
    pub version: Hex,
    /// The customer ID of the chip.
    pub target: Hex,
}

/// The network in brief.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NetworkFact {
    /// Its name.
    pub name: String,
    /// How many layers it has.
    pub layers: usize,
    /// How many layers each engine takes part in.
    pub engines: BTreeMap<Engine, usize>,
}

/// One table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableFact {
    /// What it holds.
    pub name: String,
    /// Where it starts.
    pub offset: Hex,
    /// Its size in bytes.
    pub size: usize,
    /// The digest of its bytes.
    pub sha256: Digest,
}

impl Nbg<'_> {
    /// The facts that sum the model up. What could not be read is stated as unknown.
    pub fn facts(&self, subject: Subject) -> Vec<Fact> {
        let header = HeaderFact { version: self.version.into(), target: self.target.into() };
        let network = self.network.as_ref();
        let summary = network.zip(self.layers.as_ref()).map(|(network, layers)| {
            let value =
                NetworkFact { name: network.name.clone(), layers: layers.len(), engines: self.layers_by_engine() };
            (value, network.range.clone())
        });
        let ports = |ports: &Option<Vec<_>>, kind| ports.clone().map(|ports| (ports, self.range_of(kind)));
        vec![
            Fact::read(name::HEADER, header, subject.source(0..size_of::<Envelope>())),
            self.fact(subject, name::NETWORK, summary).also_from(subject.source(self.range_of(TableKind::Operations))),
            self.fact(subject, name::MEMORY, network.map(|network| (network.memory, network.range.clone()))),
            self.fact(subject, name::INPUTS, ports(&self.inputs, TableKind::Inputs)),
            self.fact(subject, name::OUTPUTS, ports(&self.outputs, TableKind::Outputs)),
        ]
    }

    /// The fact of what [`Nbg::checksum`] gave.
    pub fn checksum_fact(&self, checksum: Option<Checksum>, subject: Subject) -> Fact {
        let covered = match checksum {
            None => return Fact::unknown(name::CHECKSUM, "the header cannot be read"),
            // The header alone shows that there is none, which saves hashing the file again.
            Some(Checksum::Absent) => self.network.as_ref().map(|network| 0..network.range.end),
            Some(_) => None,
        };
        Fact::read(name::CHECKSUM, checksum, covered.map_or_else(|| subject.whole(), |range| subject.source(range)))
    }

    /// The facts about each layer and each table.
    pub fn detail_facts(&self, subject: Subject) -> Vec<Fact> {
        let layers = self.layers.as_ref().map(|layers| (layers, self.range_of(TableKind::Layers)));
        let mut layers =
            self.fact(subject, name::LAYERS, layers).also_from(subject.source(self.range_of(TableKind::Operations)));
        if self.layers_by_engine().contains_key(&Engine::Sp) {
            layers = layers.note("that engine code 6 is the stream processor is inferred from the layers' names");
        }
        let head = self.tables.iter().map(|table| table.range.start).min();
        vec![layers, self.fact(subject, name::TABLES, head.map(|end| (self.table_facts(), 0..end)))]
    }

    /// How many layers each engine takes part in.
    pub(super) fn layers_by_engine(&self) -> BTreeMap<Engine, usize> {
        let mut counts = BTreeMap::new();
        for engine in self.layers.iter().flatten().flat_map(|layer| layer.engines.keys()) {
            *counts.entry(*engine).or_default() += 1;
        }
        counts
    }

    pub(super) fn table_facts(&self) -> Vec<TableFact> {
        let fact = |table: &super::Table| TableFact {
            name: table.kind.to_string(),
            offset: table.range.start.into(),
            size: table.range.len(),
            sha256: Digest::of(&self.bytes[table.range.clone()]),
        };
        self.tables.iter().map(fact).collect()
    }

    fn range_of(&self, kind: TableKind) -> Range<usize> {
        self.table(kind).map_or(0..size_of::<Envelope>(), |table| table.range.clone())
    }

    fn fact(&self, subject: Subject, name: &str, part: Option<(impl Serialize, Range<usize>)>) -> Fact {
        match part {
            Some((value, range)) => Fact::read(name, value, subject.source(range)),
            None if self.is_layout_known() => Fact::unknown(name, "the file is damaged").about(subject.id),
            None => Fact::unknown(name, "the layout of this format version is not known").about(subject.id),
        }
    }
}
