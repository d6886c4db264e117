//! Checks, and findings that say what is wrong and what to do.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ArtifactId, FactId, fact::display_as_stored};

/// How a check came out, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    /// Passes, as far as the check goes.
    Pass,
    /// Passes with a reservation.
    Limited,
    /// The check could not be made.
    Unknown,
    /// Fails.
    Fail,
}

/// One question with its answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Check {
    /// The question, such as `sdk.version`.
    pub name: String,
    /// The artifact that was checked, if it was one.
    pub subject: Option<ArtifactId>,
    /// Only required checks decide the exit status.
    pub required: bool,
    /// The answer.
    pub status: Status,
    /// What was seen, in one line.
    pub summary: String,
    /// The facts that the answer rests on.
    pub facts: Vec<FactId>,
}

impl Check {
    /// A required check.
    pub fn new(name: impl Into<String>, status: Status, summary: impl Into<String>) -> Self {
        Self { name: name.into(), subject: None, required: true, status, summary: summary.into(), facts: Vec::new() }
    }

    /// Sets the artifact that was checked.
    #[must_use]
    pub fn about(mut self, subject: ArtifactId) -> Self {
        self.subject = Some(subject);
        self
    }

    /// Keeps the check from deciding the exit status.
    #[must_use]
    pub fn optional(mut self) -> Self {
        self.required = false;
        self
    }

    /// Adds facts that the answer rests on.
    #[must_use]
    pub fn resting_on(mut self, facts: impl IntoIterator<Item = FactId>) -> Self {
        self.facts.extend(facts);
        self
    }

    /// The finding that explains this check, for one that does not pass.
    pub fn finding(&self, code: impl Into<String>, fix: impl Into<String>) -> Finding {
        let severity = match self.status {
            Status::Fail if self.required => Severity::Error,
            Status::Fail | Status::Unknown | Status::Limited => Severity::Warning,
            Status::Pass => Severity::Info,
        };
        let finding = Finding::new(severity, code, self.summary.clone()).fix(fix);
        Finding { subject: self.subject, check: Some(self.name.clone()), ..finding }
    }
}

/// How much a finding matters, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    /// Worth knowing, such as a change between two releases.
    Info,
    /// May be a problem.
    Warning,
    /// Is a problem.
    Error,
}

display_as_stored!(Status, Severity);

/// A problem or a change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Finding {
    /// A stable name for scripts, such as `archive.truncated`.
    pub code: String,
    /// How much it matters.
    pub severity: Severity,
    /// The artifact concerned, if there is one.
    pub subject: Option<ArtifactId>,
    /// What was found.
    pub message: String,
    /// What to do about it; null where there is nothing to do.
    pub fix: Option<String>,
    /// The name of the check that it explains.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
}

impl Finding {
    /// A finding with no subject and no fix yet.
    pub fn new(severity: Severity, code: impl Into<String>, message: impl Into<String>) -> Self {
        Self { code: code.into(), severity, subject: None, message: message.into(), fix: None, check: None }
    }

    /// A problem.
    pub fn error(code: impl Into<String>, message: impl Into<String>) -> Self {
        Self::new(Severity::Error, code, message)
    }

    /// A possible problem.
    pub fn warning(code: impl Into<String>, message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, code, message)
    }

    /// Something worth knowing.
    pub fn info(code: impl Into<String>, message: impl Into<String>) -> Self {
        Self::new(Severity::Info, code, message)
    }

    /// Sets the artifact concerned.
    #[must_use]
    pub fn about(mut self, subject: ArtifactId) -> Self {
        self.subject = Some(subject);
        self
    }

    /// Says what to do.
    #[must_use]
    pub fn fix(mut self, fix: impl Into<String>) -> Self {
        self.fix = Some(fix.into());
        self
    }
}
