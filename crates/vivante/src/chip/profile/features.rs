//! The named values of a chip's row.

use npuscope_ledger::{Confidence, EvidenceClass, Fact, Source, ValidationState};
use serde::{Deserialize, Serialize};

use super::{Capability, Hit, Naming, Profile};
use crate::chip::{Reference, knowledge::Origin};

/// What the name of a field is prefixed with in a fact.
pub const FEATURE_PREFIX: &str = "chip.feature.";

/// The fields that people come for. One that is not found is stated as unknown, not left out.
const EXPECTED: [&str; 8] = [
    "NNCoreCount",
    "NNCoreCount_INT8",
    "NNCoreCount_INT16",
    "NNCoreCount_FLOAT16",
    "TPEngine_CoreCount",
    "TPLite_CoreCount",
    "VIP_SRAM_SIZE",
    "AXI_SRAM_SIZE",
];

/// The name of the fact that is stated where a table does not count SRAM in bytes.
pub const SRAM_UNIT: &str = "chip.sram_unit";
const SRAM_FIELDS: [&str; 2] = ["VIP_SRAM_SIZE", "AXI_SRAM_SIZE"];
/// Tables up to 2018 count SRAM in KiB: the A311D has 512 and 1,024 there, and 524,288 and 1,048,576 since. No table
/// of either kind has its largest size anywhere near this.
const LARGEST_SRAM_IN_KIB: u32 = 0x4000;

/// One named value with its evidence.
#[derive(Clone, Debug)]
pub(super) struct Feature {
    pub name: String,
    pub value: u32,
    pub class: EvidenceClass,
    pub confidence: Confidence,
    /// The first is the row that answers.
    pub sources: Vec<Source>,
    pub is_corroborated: bool,
    pub note: Option<String>,
}

impl Feature {
    pub fn fact(&self) -> Fact {
        let fact = Fact::new(format!("{FEATURE_PREFIX}{}", self.name), self.value, self.class, self.sources[0].clone());
        let fact = self.sources[1..].iter().cloned().fold(fact, Fact::also_from).with_confidence(self.confidence);
        let fact = if self.is_corroborated { fact.with_state(ValidationState::Corroborated) } else { fact };
        self.note.iter().fold(fact, Fact::note)
    }
}

/// The value of a `chip.layout` fact.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LayoutFact {
    /// How the columns got their names.
    pub naming: Naming,
    /// The number of scalars.
    pub scalars: usize,
    /// How many of them have a name.
    pub named_scalars: usize,
    /// The number of flags. Unless the naming is exact, trailing flags that no chip sets are not counted.
    pub flags: usize,
    /// How many of them have a name.
    pub named_flags: usize,
    /// The headers that supplied the names.
    pub headers: Vec<String>,
}

impl LayoutFact {
    /// The fact's name.
    pub const NAME: &str = "chip.layout";
}

impl Hit<'_> {
    /// The row's named values.
    pub(super) fn features(&self, reference: &Reference) -> Vec<Feature> {
        let (class, confidence) = self.named_evidence(reference);
        let feature = |(column, name): (_, &str)| {
            let (name, value, sources) = (name.into(), self.row().value(column), vec![self.source(Some(column))]);
            Feature { name, value, class, confidence, sources, is_corroborated: false, note: None }
        };
        self.columns(reference).map(feature).collect()
    }
}

impl Profile {
    /// Keeps the values on which all of `hits` agree.
    pub(super) fn read_features(&mut self, hits: &[Hit], reference: &Reference) {
        let mut disputed = Vec::new();
        if let [first, others @ ..] = hits {
            self.features = first.features(reference);
            for other in others {
                let values = other.values(reference);
                let differs = |feature: &mut Feature| values.get(&*feature.name) != Some(&feature.value);
                disputed.extend(self.features.extract_if(.., differs).map(|feature| feature.name));
            }
            let note = (!others.is_empty()).then(|| format!("All {} rows that fit have this value.", hits.len()));
            self.features.iter_mut().for_each(|feature| feature.note.clone_from(&note));
            self.find_sram_unit(first, reference);
            // Rows of several headers have no one layout.
            if others.is_empty() || matches!(first.origin, Origin::Sdk(_)) {
                self.describe_layout(first, others.is_empty(), reference);
            }
        }
        let absent =
            EXPECTED.into_iter().filter(|name| self.feature(name).is_none() && !disputed.iter().any(|d| d == name));
        let mut unknown: Vec<_> = absent.map(|name| self.feature_fact(name)).collect();
        let why = "The rows that fit do not all give one value.";
        unknown.extend(disputed.iter().map(|name| Fact::unknown(format!("{FEATURE_PREFIX}{name}"), why)));
        self.detail_facts.extend(unknown);

        for capability in Capability::ALL {
            let name = format!("chip.capability.{}", capability.name());
            let predicted = capability.predict(|name| self.feature(name));
            self.detail_facts.push(match predicted.and_then(|(value, field)| Some((value, self.named(field)?))) {
                Some((value, field)) => Fact::inferred(name, capability.stored(value), field.sources[0].clone())
                    .note(format!("Follows from {}.", field.name)),
                None => Fact::unknown(name, "The field that decides it is not known."),
            });
        }
    }

    /// `VIP_SRAM_SIZE` or `AXI_SRAM_SIZE` in bytes, whatever the table's unit.
    pub fn sram_bytes(&self, name: &str) -> Option<u32> {
        self.feature(name).map(|size| size * self.sram_unit)
    }

    fn find_sram_unit(&mut self, hit: &Hit, reference: &Reference) {
        let largest = SRAM_FIELDS.into_iter().flat_map(|name| hit.column(reference, name)).max();
        if largest.is_some_and(|largest| (1..=LARGEST_SRAM_IN_KIB).contains(&largest)) {
            self.sram_unit = 1024;
            let note = "Every SRAM size in this table is too small to be a count of bytes.";
            self.detail_facts.push(Fact::inferred(SRAM_UNIT, self.sram_unit, hit.source(None)).note(note));
            for feature in self.features.iter_mut().filter(|feature| SRAM_FIELDS.contains(&&*feature.name)) {
                feature.note = Some("This table counts it in KiB.".into());
            }
        }
    }

    fn describe_layout(&mut self, hit: &Hit, is_only_row: bool, reference: &Reference) {
        let layout = hit.layout(reference);
        let value = LayoutFact {
            naming: layout.naming,
            scalars: layout.scalars.len(),
            named_scalars: layout.scalars.iter().flatten().count(),
            flags: layout.flags.len(),
            named_flags: layout.flags.iter().flatten().count(),
            headers: layout.headers.clone(),
        };
        let (class, confidence) = hit.named_evidence(reference);
        let (class, source) = match hit.origin {
            Origin::Sdk(table) if layout.naming == Naming::None => (EvidenceClass::StaticVerified, table.source()),
            Origin::Sdk(table) => (class, table.source()),
            Origin::Header(_) => (class, hit.source(None)),
        };
        let fact = Fact::new(LayoutFact::NAME, value, class, source).with_confidence(confidence);
        self.detail_facts.push(layout.headers.iter().map(Source::citation).fold(fact, Fact::also_from));
        for (column, _) in layout.columns().filter(|(_, name)| name.is_none()) {
            let holds = if is_only_row { format!(" It holds {:#x}.", hit.row().value(column)) } else { String::new() };
            self.detail_facts
                .push(Fact::unknown(format!("chip.column.{column}"), format!("No header names it.{holds}")));
        }
    }
}
