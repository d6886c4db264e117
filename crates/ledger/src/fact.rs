//! Statements and their evidence.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{ArtifactId, Digest, Hex};

/// Names a fact within its ledger: the subject, the fact's name, and `#2` and so on for a repeat.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct FactId(pub String);

/// How a statement is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum EvidenceClass {
    /// Taken from the user's own device log.
    ObservedLive,
    /// Read from the bytes.
    StaticVerified,
    /// Two independent artifacts agree.
    DifferentiallyVerified,
    /// Reported by a named public source, or built-in data.
    Carried,
    /// Reasoned, and not confirmed.
    Inferred,
    /// Not known.
    Unknown,
}

/// How far a statement can be relied on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Confidence {
    /// No doubt is known.
    High,
    /// Usually right.
    Medium,
    /// A hint.
    Low,
    /// The fact is unknown.
    None,
}

/// Whether anything else supports a statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ValidationState {
    /// A second line of evidence agrees.
    Corroborated,
    /// There is one line of evidence.
    SingleSource,
    /// Plausible, and waiting for confirmation.
    Candidate,
    /// The fact is unknown.
    Unresolved,
}

/// The shape of a fact's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Representation {
    /// An object with named fields.
    Record,
    /// An array.
    List,
    /// A count or a size.
    Number,
    /// An integer as a `0x` string.
    Hex,
    /// Any other string.
    Text,
    /// True or false.
    Boolean,
    /// Null: the fact is unknown.
    None,
}

impl Representation {
    /// The shape that `value` has.
    pub fn of(value: &Value) -> Self {
        match value {
            Value::Object(_) => Self::Record,
            Value::Array(_) => Self::List,
            Value::Number(_) => Self::Number,
            Value::String(text) if text.parse::<Hex>().is_ok() => Self::Hex,
            Value::String(_) => Self::Text,
            Value::Bool(_) => Self::Boolean,
            Value::Null => Self::None,
        }
    }
}

/// Displays an enum by the name that it has in the JSON, so that text and JSON cannot drift apart.
macro_rules! display_as_stored {
    ($($type:ty),*) => {$(
        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(serde_json::to_value(self).map_err(|_| std::fmt::Error)?.as_str().unwrap_or_default())
            }
        }
    )*};
}
pub(crate) use display_as_stored;
display_as_stored!(EvidenceClass, Confidence, ValidationState, FactId);

/// Where a fact comes from.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
pub enum Source {
    /// A range of an artifact's bytes.
    Bytes {
        /// The artifact.
        artifact: ArtifactId,
        /// Where the range starts.
        offset: Hex,
        /// Its length in bytes.
        length: u64,
        /// The digest of the range.
        sha256: Digest,
    },
    /// A named public source, built-in data, or the user's own request.
    Citation {
        /// Enough to find the source.
        citation: String,
    },
}

impl Source {
    /// A source outside the input files.
    pub fn citation(text: impl Into<String>) -> Self {
        Self::Citation { citation: text.into() }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bytes { artifact, offset, length, .. } => {
                write!(f, "{length} bytes at {offset} of artifact {artifact}")
            }
            Self::Citation { citation } => f.write_str(citation),
        }
    }
}

/// One statement, with its evidence.
///
/// A fact is either known, with a value and at least one source, or unknown, with neither. The fields are private
/// and no method produces anything in between.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fact {
    /// Unique within the ledger.
    pub(crate) id: FactId,
    /// The artifact that it is about; null for a fact about a chip or a request.
    pub(crate) subject: Option<ArtifactId>,
    /// What is stated, such as `vivante.chip_table`.
    pub(crate) name: String,
    /// Null exactly when the fact is unknown.
    pub(crate) value: Value,
    pub(crate) representation: Representation,
    pub(crate) evidence_class: EvidenceClass,
    pub(crate) confidence: Confidence,
    pub(crate) validation_state: ValidationState,
    /// Empty exactly when the fact is unknown.
    pub(crate) sources: Vec<Source>,
    /// Caveats, or why the fact is unknown.
    pub(crate) notes: Vec<String>,
}

impl Fact {
    /// A fact of any class. It is about the artifact that `source` lies in, if any.
    ///
    /// A value that is null, or the class `Unknown`, gives an unknown fact.
    ///
    /// # Panics
    /// If `value` has no JSON form, which takes a map whose keys are not strings.
    pub fn new(name: impl Into<String>, value: impl Serialize, class: EvidenceClass, source: Source) -> Self {
        let value = serde_json::to_value(value).expect("fact values are plain data");
        let subject = match source {
            Source::Bytes { artifact, .. } => Some(artifact),
            Source::Citation { .. } => None,
        };
        let blank = Self { subject, ..Self::blank(name.into()) };
        let (confidence, validation_state) = match class {
            _ if value.is_null() => return blank,
            EvidenceClass::Unknown => return blank,
            EvidenceClass::ObservedLive | EvidenceClass::StaticVerified => {
                (Confidence::High, ValidationState::SingleSource)
            }
            EvidenceClass::DifferentiallyVerified => (Confidence::High, ValidationState::Corroborated),
            EvidenceClass::Carried => (Confidence::Medium, ValidationState::SingleSource),
            EvidenceClass::Inferred => (Confidence::Medium, ValidationState::Candidate),
        };
        let representation = Representation::of(&value);
        Self {
            value,
            representation,
            evidence_class: class,
            confidence,
            validation_state,
            sources: vec![source],
            ..blank
        }
    }

    /// A fact read from an artifact's bytes.
    pub fn read(name: impl Into<String>, value: impl Serialize, source: Source) -> Self {
        Self::new(name, value, EvidenceClass::StaticVerified, source)
    }

    /// A fact that a named public source reports.
    pub fn carried(name: impl Into<String>, value: impl Serialize, citation: impl Into<String>) -> Self {
        Self::new(name, value, EvidenceClass::Carried, Source::citation(citation))
    }

    /// A fact that is reasoned from `source`, and not confirmed.
    pub fn inferred(name: impl Into<String>, value: impl Serialize, source: Source) -> Self {
        Self::new(name, value, EvidenceClass::Inferred, source)
    }

    /// Something that a reader would want to know and that is not known, with the reason.
    pub fn unknown(name: impl Into<String>, why: impl Into<String>) -> Self {
        Self::blank(name.into()).note(why)
    }

    fn blank(name: String) -> Self {
        Self {
            id: FactId::default(),
            subject: None,
            name,
            value: Value::Null,
            representation: Representation::None,
            evidence_class: EvidenceClass::Unknown,
            confidence: Confidence::None,
            validation_state: ValidationState::Unresolved,
            sources: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// Sets the artifact that the fact is about.
    #[must_use]
    pub fn about(mut self, subject: ArtifactId) -> Self {
        self.subject = Some(subject);
        self
    }

    /// Adds a caveat.
    #[must_use]
    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    /// Adds a further source that a known fact rests on.
    #[must_use]
    pub fn also_from(mut self, source: Source) -> Self {
        if !self.is_unknown() && !self.sources.contains(&source) {
            self.sources.push(source);
        }
        self
    }

    /// Adds a source that confirms a known fact by itself.
    #[must_use]
    pub fn corroborated_by(self, source: Source) -> Self {
        self.also_from(source).with_state(ValidationState::Corroborated)
    }

    /// Sets the confidence of a known fact to `High`, `Medium` or `Low`.
    #[must_use]
    pub fn with_confidence(mut self, confidence: Confidence) -> Self {
        if !self.is_unknown() && confidence != Confidence::None {
            self.confidence = confidence;
        }
        self
    }

    /// Sets the state of a known fact to anything but `Unresolved`.
    #[must_use]
    pub fn with_state(mut self, state: ValidationState) -> Self {
        if !self.is_unknown() && state != ValidationState::Unresolved {
            self.validation_state = state;
        }
        self
    }

    /// Points the subject and every byte range at `artifact`.
    ///
    /// Members are recognised in parallel, before their place in the ledger is known.
    #[must_use]
    pub fn rebound_to(mut self, artifact: ArtifactId) -> Self {
        for source in &mut self.sources {
            if let Source::Bytes { artifact: id, .. } = source {
                *id = artifact;
            }
        }
        self.about(artifact)
    }

    /// The id, which a fact gets when it is added to a ledger.
    pub fn id(&self) -> &FactId {
        &self.id
    }

    /// The artifact that the fact is about.
    pub fn subject(&self) -> Option<ArtifactId> {
        self.subject
    }

    /// What is stated.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The value; null if the fact is unknown.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// The value as the type that it was made from; `None` if the fact is unknown or has another shape.
    pub fn value_as<T: DeserializeOwned>(&self) -> Option<T> {
        T::deserialize(&self.value).ok().filter(|_| !self.is_unknown())
    }

    /// Whether the value is not known.
    pub fn is_unknown(&self) -> bool {
        self.evidence_class == EvidenceClass::Unknown
    }

    /// How the value is known.
    pub fn evidence_class(&self) -> EvidenceClass {
        self.evidence_class
    }

    /// How far the value can be relied on.
    pub fn confidence(&self) -> Confidence {
        self.confidence
    }

    /// Whether anything else supports the value.
    pub fn validation_state(&self) -> ValidationState {
        self.validation_state
    }

    /// Where the value comes from.
    pub fn sources(&self) -> &[Source] {
        &self.sources
    }

    /// Caveats, or why the fact is unknown.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_fact_cannot_gain_evidence() {
        let fact = Fact::unknown("x", "no table holds it")
            .corroborated_by(Source::citation("a manual"))
            .with_confidence(Confidence::High);
        assert_eq!((fact.confidence(), fact.validation_state()), (Confidence::None, ValidationState::Unresolved));
        assert!(fact.sources().is_empty());
    }

    #[test]
    fn a_missing_value_is_an_unknown_fact() {
        let fact = Fact::carried("x", None::<u32>, "a manual");
        assert!(fact.is_unknown() && fact.sources().is_empty());
    }

    #[test]
    fn a_known_fact_cannot_lose_its_evidence() {
        let fact =
            Fact::carried("x", 1, "a manual").with_confidence(Confidence::None).with_state(ValidationState::Unresolved);
        assert_eq!((fact.confidence(), fact.validation_state()), (Confidence::Medium, ValidationState::SingleSource));
    }
}
