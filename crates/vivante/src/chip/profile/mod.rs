//! A chip's profile: the row that a query selects, its named values, and what speaks for or against them.

mod compare;
mod features;
mod live;
mod names;
mod verdicts;

pub use compare::{ComparisonFact, FieldDifference};
pub use features::{FEATURE_PREFIX, LayoutFact, SRAM_UNIT};
pub use names::{BoardFact, CatalogNameFact};
use npuscope_ledger::{Check, Confidence, Digest, EvidenceClass, Fact, FactId, Finding, Ledger, Status};
use serde::{Deserialize, Serialize};

use self::features::Feature;
use super::{Capability, Identity, Knowledge, MatchKind, Naming, PartialIdentity, Query, Word, knowledge::Hit};

/// What a reader of a profile would want to know and no table holds, with the reason.
const BEYOND_THE_TABLES: [(&str, &str); 4] = [
    ("chip.tensor_alignment", "No table holds the compiler's tensor and cache-line alignment rules."),
    ("chip.vip_sram_budget", "No table says how VIP SRAM is divided, or how much of it the planner offers to a graph."),
    (
        "chip.axi_sram_budget",
        "The kernel driver takes SRAM sizes as module parameters, so a board may differ from the table.",
    ),
    ("chip.model_versions", "The versions of the architecture model and of software tiling are in no table."),
];

/// The value of a `chip.row` fact, and of each item of `chip.candidates`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RowFact {
    /// The row's position in its table.
    pub index: usize,
    /// The row's own words.
    pub identity: Identity,
    /// Which pass of the lookup found it.
    #[serde(rename = "match")]
    pub kind: MatchKind,
    /// The digest of the row as stored; null for a row of a header.
    pub sha256: Option<Digest>,
    /// The library or the header's repository.
    pub table: String,
    /// The boards that have the chip, its catalog names, and what a header's comment calls it.
    pub names: Vec<String>,
}

impl RowFact {
    /// The fact's name.
    pub const NAME: &str = "chip.row";
    /// The name of the fact that lists the rows which a partial identity fits.
    pub const CANDIDATES: &str = "chip.candidates";

    fn of(hit: &Hit, knowledge: Knowledge) -> Self {
        let (index, identity) = (hit.row().index, hit.row().identity());
        Self {
            index,
            identity,
            kind: hit.found.kind,
            sha256: hit.sha256(),
            table: hit.place(),
            names: knowledge.names_of(hit),
        }
    }
}

/// A check with the code and the fix of its finding.
#[derive(Clone, Debug)]
pub struct Verdict {
    /// The check.
    pub check: Check,
    /// The finding's code.
    pub code: &'static str,
    /// What to do if it does not pass.
    pub fix: String,
}

/// Everything that is known about the chip that a query names.
#[derive(Clone, Debug)]
pub struct Profile {
    /// What was asked.
    pub query: Query,
    /// The words that were asked for, and those on which all rows that fit them agree.
    pub identity: PartialIdentity,
    /// The rows that fit. Only a partial identity can have several.
    pub rows: Vec<RowFact>,
    /// The boards that have this chip, by maker and name.
    pub boards: Vec<String>,
    /// What the simulator's catalog calls it.
    pub catalog_names: Vec<String>,
    /// Whether the SDKs know the chip, and whether a log agrees.
    pub verdicts: Vec<Verdict>,
    /// Warnings about the query and the tables.
    pub findings: Vec<Finding>,
    features: Vec<Feature>,
    /// The bytes in one unit of the SRAM sizes.
    sram_unit: u32,
    /// The facts that say which chip it is.
    naming_facts: Vec<Fact>,
    /// The rest, but for the features.
    detail_facts: Vec<Fact>,
}

impl Profile {
    /// The name of the fact that holds the words as asked or observed.
    pub const IDENTITY: &str = "chip.identity";

    /// Looks `query` up.
    pub fn of(query: Query, knowledge: Knowledge) -> Self {
        let hits = knowledge.hits(query.identity);
        let mut profile = Self {
            identity: query.identity.or(PartialIdentity::common(hits.iter().map(|hit| hit.row().identity()))),
            rows: hits.iter().map(|hit| RowFact::of(hit, knowledge)).collect(),
            query,
            boards: Vec::new(),
            catalog_names: Vec::new(),
            verdicts: Vec::new(),
            findings: Vec::new(),
            features: Vec::new(),
            sram_unit: 1,
            naming_facts: Vec::new(),
            detail_facts: Vec::new(),
        };
        profile.state_identity(&hits, knowledge);
        profile.find_names(&hits, knowledge);
        // A chip is the same hardware whether or not the SDK can describe it.
        let is_readable = hits.first().is_some_and(|hit| hit.layout(knowledge.reference).naming != Naming::None);
        let public = if is_readable { Vec::new() } else { Hit::in_headers(knowledge.reference, profile.identity) };
        profile.read_features(if public.is_empty() { &hits } else { &public }, knowledge.reference);
        if let [hit] = hits[..] {
            profile.compare_tables(hit, knowledge);
        }
        profile.judge_tables(knowledge);
        profile.judge_observation();
        profile
    }

    fn state_identity(&mut self, hits: &[Hit], knowledge: Knowledge) {
        let Query { identity, class, source, notes, .. } = self.query.clone();
        let asked = Fact::new(Self::IDENTITY, identity, class, source);
        let asked = if class == EvidenceClass::Carried { asked.with_confidence(Confidence::High) } else { asked };
        self.naming_facts.push(notes.iter().fold(asked, Fact::note));
        self.findings.extend(notes.iter().map(|note| Finding::info("chip.query", note)));
        match hits {
            [] => self
                .naming_facts
                .push(Fact::unknown(RowFact::NAME, format!("There is no row in {}.", knowledge.tables()))),
            [hit] => self.naming_facts.push(Fact::new(RowFact::NAME, &self.rows[0], hit.class(), hit.source(None))),
            [first, rest @ ..] => {
                let listed = Fact::new(RowFact::CANDIDATES, &self.rows, first.class(), first.source(None));
                let open: Vec<_> = self.identity.missing().map(Word::name).collect();
                let message = format!("{} rows fit {identity}; they differ in {}", hits.len(), open.join(", "));
                self.naming_facts.push(Fact::unknown(RowFact::NAME, format!("{message}.")));
                self.naming_facts.push(rest.iter().map(|hit| hit.source(None)).fold(listed, Fact::also_from));
                self.findings
                    .push(Finding::warning("chip.ambiguous", message).fix("Ask again with the five words of one row."));
            }
        }
    }

    /// The customer ID, which is the target of a model compiled for this chip.
    pub fn customer(&self) -> Option<u32> {
        self.identity[Word::Customer]
    }

    /// The chip's best name: the one that was asked for, a board, a catalog name, or else its words.
    pub fn title(&self) -> String {
        let name = self.query.name.iter().chain(&self.boards).chain(&self.catalog_names).next();
        name.cloned().unwrap_or_else(|| self.query.identity.to_string())
    }

    /// The value of the field that the headers call `name`, if it is known.
    pub fn feature(&self, name: &str) -> Option<u32> {
        self.named(name).map(|feature| feature.value)
    }

    /// The same as a fact, for a command whose verdict rests on it.
    pub fn feature_fact(&self, name: &str) -> Fact {
        let why = "The chip has no row, its rows disagree, or no column could be given this name.";
        self.named(name).map_or_else(|| Fact::unknown(format!("{FEATURE_PREFIX}{name}"), why), Feature::fact)
    }

    fn named(&self, name: &str) -> Option<&Feature> {
        self.features.iter().find(|feature| feature.name == name)
    }

    /// What the device said about `capability`, or else what the table predicts. Truth is 1.
    pub fn capability(&self, capability: Capability) -> Option<u32> {
        let observed = self.query.observation.as_ref().and_then(|seen| seen.capabilities.get(&capability).copied());
        observed.or_else(|| Some(capability.predict(|name| self.feature(name))?.0))
    }

    /// Adds the few facts that say which chip this is, and the warnings, for a command that is about something else.
    pub fn cite(&self, ledger: &mut Ledger) -> Vec<FactId> {
        ledger.findings.extend(self.findings.iter().cloned());
        ledger.add_facts(self.naming_facts.iter().cloned())
    }

    /// Adds the verdicts, as resting on `facts`.
    pub fn judge(&self, ledger: &mut Ledger, facts: &[FactId]) {
        for Verdict { check, code, fix } in self.verdicts.iter().cloned() {
            ledger.add_check(check.resting_on(facts.iter().cloned()), code, fix);
        }
    }

    /// Adds the whole profile.
    pub fn record(&self, ledger: &mut Ledger) {
        let facts = self.cite(ledger);
        self.judge(ledger, &facts);
        ledger.add_facts(self.features.iter().map(Feature::fact).chain(self.detail_facts.iter().cloned()));
        ledger.add_facts(BEYOND_THE_TABLES.map(|(name, why)| Fact::unknown(name, why)));
    }

    fn add_verdict(&mut self, check: Check, code: &'static str, fix: impl Into<String>) {
        let fix = if check.status == Status::Pass { String::new() } else { fix.into() };
        self.verdicts.push(Verdict { check, code, fix });
    }
}

#[cfg(test)]
mod tests;
