//! The ledger itself: how it is built, and what exit status follows from it.

use std::collections::{BTreeMap, HashMap};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Artifact, ArtifactId, Check, Digest, Fact, FactId, Finding, Severity, Source, Status};

/// The version of the ledger format that this release writes.
pub const FORMAT: u32 = 1;

/// The program that wrote a ledger.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Producer {
    /// npuscope's version.
    pub version: String,
    /// The digest of its built-in data.
    pub data: Digest,
}

/// What was asked, in enough detail for `verify` to ask again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Request {
    /// The command, such as `scan`.
    pub command: String,
    /// The chip that was asked about, as it was given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub query: Option<String>,
    /// The options that shape the result, by their long names. Never a host path.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub options: BTreeMap<String, Value>,
}

impl Request {
    /// A request with no query and no options.
    pub fn new(command: &str) -> Self {
        Self { command: command.into(), ..Self::default() }
    }

    /// The option called `name`, if it was recorded and has this shape.
    pub fn value<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        T::deserialize(self.options.get(name)?).ok()
    }

    /// Records an option, unless it is `None` or false.
    #[must_use]
    pub fn option(mut self, name: &str, value: impl Serialize) -> Self {
        match serde_json::to_value(value) {
            Ok(Value::Null | Value::Bool(false)) | Err(_) => {}
            Ok(value) => drop(self.options.insert(name.into(), value)),
        }
        self
    }
}

/// What a ledger amounts to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Everything was read and every required check passed.
    Passed,
    /// A required check failed.
    Failed,
    /// Something was not read, or a required check could not be made.
    Incomplete,
}

/// The result of a command.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ledger {
    /// The version of this format.
    pub format: u32,
    /// The program that wrote it.
    pub producer: Producer,
    /// What was asked.
    pub request: Request,
    /// Whether everything was read and modelled.
    pub complete: bool,
    /// Every file, each after the one that holds it.
    pub(crate) artifacts: Vec<Artifact>,
    /// Every statement.
    pub(crate) facts: Vec<Fact>,
    /// The ids of exactly the unknown facts.
    pub(crate) unknowns: Vec<FactId>,
    /// Every question that was put, with its answer.
    pub checks: Vec<Check>,
    /// Every problem and change.
    pub findings: Vec<Finding>,
    /// How often each id was wanted, so that numbering a repeat needs no search.
    #[serde(skip)]
    id_uses: HashMap<String, usize>,
}

impl Ledger {
    /// An empty, complete ledger.
    pub fn new(producer: Producer, request: Request) -> Self {
        Self {
            format: FORMAT,
            producer,
            request,
            complete: true,
            artifacts: Vec::new(),
            facts: Vec::new(),
            unknowns: Vec::new(),
            checks: Vec::new(),
            findings: Vec::new(),
            id_uses: HashMap::new(),
        }
    }

    /// The JSON Schema of a ledger.
    pub fn schema() -> Value {
        schemars::schema_for!(Self).to_value()
    }

    /// Adds an artifact under the next id, whatever id it came with.
    pub fn add_artifact(&mut self, artifact: Artifact) -> ArtifactId {
        let id = ArtifactId(self.artifacts.len());
        self.artifacts.push(Artifact { id, ..artifact });
        id
    }

    /// Adds a fact and gives it its id.
    pub fn add_fact(&mut self, mut fact: Fact) -> FactId {
        let stem = fact.subject.map_or_else(|| fact.name.clone(), |subject| format!("{subject}:{}", fact.name));
        let uses = self.id_uses.entry(stem.clone()).and_modify(|uses| *uses += 1).or_insert(1);
        let id = FactId(if *uses == 1 { stem } else { format!("{stem}#{uses}") });
        fact.id = id.clone();
        if fact.is_unknown() {
            self.unknowns.push(id.clone());
        }
        self.facts.push(fact);
        id
    }

    /// Adds several facts.
    pub fn add_facts(&mut self, facts: impl IntoIterator<Item = Fact>) -> Vec<FactId> {
        facts.into_iter().map(|fact| self.add_fact(fact)).collect()
    }

    /// Adds a check and, unless it passes, a finding with `code` and `fix` that explains it.
    pub fn add_check(&mut self, check: Check, code: &str, fix: impl Into<String>) {
        if check.status != Status::Pass {
            self.findings.push(check.finding(code, fix));
        }
        self.checks.push(check);
    }

    /// Adds a finding about something that was not read or not modelled, which makes the ledger incomplete.
    pub fn add_gap(&mut self, finding: Finding) {
        self.complete = false;
        self.findings.push(finding);
    }

    /// Appends the artifacts and facts of `other`, with `prefix` before each path, and its problems.
    ///
    /// Its checks answered another request, so they and their findings are left out.
    pub fn absorb(&mut self, other: Self, prefix: &str) {
        let first = self.artifacts.len();
        let moved = |id: ArtifactId| ArtifactId(first + id.0);
        for artifact in other.artifacts {
            let path = format!("{prefix}{}", artifact.path);
            self.add_artifact(Artifact { parent: artifact.parent.map(moved), path, ..artifact });
        }
        for mut fact in other.facts {
            fact.subject = fact.subject.map(moved);
            for source in &mut fact.sources {
                if let Source::Bytes { artifact, .. } = source {
                    *artifact = moved(*artifact);
                }
            }
            self.add_fact(fact);
        }
        let problems =
            other.findings.into_iter().filter(|finding| finding.check.is_none() && finding.severity > Severity::Info);
        self.findings.extend(problems.map(|finding| Finding { subject: finding.subject.map(moved), ..finding }));
        self.complete &= other.complete;
    }

    /// Every file, each after the one that holds it.
    pub fn artifacts(&self) -> &[Artifact] {
        &self.artifacts
    }

    /// One artifact.
    ///
    /// # Panics
    /// If `id` comes from another ledger.
    pub fn artifact(&self, id: ArtifactId) -> &Artifact {
        &self.artifacts[id.0]
    }

    /// Every statement.
    pub fn facts(&self) -> &[Fact] {
        &self.facts
    }

    /// The ids of the unknown facts.
    pub fn unknowns(&self) -> &[FactId] {
        &self.unknowns
    }

    /// The facts about one artifact.
    pub fn facts_about(&self, subject: ArtifactId) -> impl Iterator<Item = &Fact> {
        self.facts.iter().filter(move |fact| fact.subject == Some(subject))
    }

    /// The facts of one name, whatever their subject.
    pub fn facts_named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Fact> {
        self.facts.iter().filter(move |fact| fact.name == name)
    }

    /// The value of the first known fact called `name`.
    pub fn value<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        self.facts_named(name).find_map(Fact::value_as)
    }

    /// What the ledger amounts to. A failure outranks a gap.
    pub fn outcome(&self) -> Outcome {
        match self.checks.iter().filter(|check| check.required).map(|check| check.status).max() {
            Some(Status::Fail) => Outcome::Failed,
            Some(Status::Unknown) => Outcome::Incomplete,
            _ if !self.complete => Outcome::Incomplete,
            _ => Outcome::Passed,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ledger() -> Ledger {
        Ledger::new(Producer { version: "0".into(), data: Digest::of(b"") }, Request::new("scan"))
    }

    #[test]
    fn repeated_facts_get_distinct_ids_and_unknowns_are_listed() {
        let mut ledger = ledger();
        let known = ledger.add_fact(Fact::carried("x", 1, "a manual").about(ArtifactId(3)));
        let unknown = ledger.add_fact(Fact::unknown("x", "not stored").about(ArtifactId(3)));
        assert_eq!((known.0.as_str(), unknown.0.as_str()), ("3:x", "3:x#2"));
        assert_eq!(ledger.unknowns(), [unknown]);
    }

    #[test]
    fn only_required_checks_count_and_a_failure_outranks_a_gap() {
        let mut ledger = ledger();
        ledger.add_check(Check::new("a", Status::Fail, "").optional(), "a", "");
        ledger.add_check(Check::new("b", Status::Limited, ""), "b", "");
        assert_eq!(ledger.outcome(), Outcome::Passed);
        ledger.add_check(Check::new("c", Status::Unknown, ""), "c", "");
        assert_eq!(ledger.outcome(), Outcome::Incomplete);
        ledger.add_check(Check::new("d", Status::Fail, ""), "d", "");
        assert_eq!(ledger.outcome(), Outcome::Failed);
        assert_eq!(ledger.findings.len(), 4);
    }
}
