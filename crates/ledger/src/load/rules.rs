//! What must hold between the parts of a ledger, which no schema can say.

use std::collections::HashSet;

use super::LoadError;
use crate::{
    Artifact, ArtifactId, Confidence, Fact, FactId, Ledger, PATH_SEPARATOR, Representation, Source, ValidationState,
    text::escapes_its_folder,
};

/// A member whose own name escapes is listed under that name, with this finding about it.
const UNSAFE_PATH: &str = "archive.unsafe_path";

/// A broken rule: the key within the item, and the reason.
type Broken = (String, String);

fn require(holds: bool, key: &str, reason: impl FnOnce() -> String) -> Result<(), Broken> {
    if holds { Ok(()) } else { Err((key.into(), reason())) }
}

/// Applies `rule` to each item of the list called `list`.
fn each<'a, T>(
    list: &str,
    items: &'a [T],
    mut rule: impl FnMut(usize, &'a T) -> Result<(), Broken>,
) -> Result<(), Broken> {
    items.iter().enumerate().try_for_each(|(index, item)| {
        let dot = |key: &str| if key.is_empty() { "" } else { "." };
        rule(index, item).map_err(|(key, reason)| (format!("{list}[{index}]{}{key}", dot(&key)), reason))
    })
}

impl Ledger {
    /// Checks that every reference resolves and that no statement claims more than its evidence.
    pub fn validate(&self) -> Result<(), LoadError> {
        self.check_rules().map_err(|(place, reason)| LoadError { place, reason })
    }

    fn check_rules(&self) -> Result<(), Broken> {
        let flagged = self.findings.iter().filter(|finding| finding.code == UNSAFE_PATH);
        let flagged: HashSet<_> = flagged.filter_map(|finding| finding.subject).collect();
        let mut paths = HashSet::new();
        each("artifacts", &self.artifacts, |index, artifact| {
            self.check_artifact(index, artifact, flagged.contains(&artifact.id))?;
            let is_new = paths.insert((artifact.parent, &artifact.path));
            require(is_new || artifact.parent.is_none(), "path", || format!("{:?} is listed twice", artifact.path))
        })?;

        let mut ids = HashSet::new();
        each("facts", &self.facts, |_, fact| {
            require(ids.insert(&fact.id), "id", || format!("the id {:?} is used twice", fact.id.0))?;
            self.check_subject(fact.subject)?;
            self.check_sources(&fact.sources)?;
            check_evidence(fact)
        })?;
        self.check_unknowns()?;

        each("checks", &self.checks, |_, check| {
            self.check_subject(check.subject)?;
            each("facts", &check.facts, |_, id| {
                require(ids.contains(id), "", || format!("there is no fact {:?}", id.0))
            })
        })?;
        each("findings", &self.findings, |_, finding| self.check_subject(finding.subject))
    }

    fn check_artifact(&self, index: usize, artifact: &Artifact, is_flagged: bool) -> Result<(), Broken> {
        let Artifact { id, path, .. } = artifact;
        require(id.0 == index, "id", || format!("the id is {id}, and must be its position, {index}"))?;
        let own_name = match artifact.parent {
            None => path
                .split(PATH_SEPARATOR)
                .next()
                .map(|name| name.strip_prefix("old:").or_else(|| name.strip_prefix("new:")).unwrap_or(name)),
            Some(parent) => {
                require(parent < *id, "parent", || format!("there is no artifact {parent} before this one"))?;
                artifact.name_in(self.artifact(parent))
            }
        };
        require(own_name.is_some(), "path", || format!("{path:?} does not lie inside its parent"))?;
        let is_excused = is_flagged && artifact.parent.is_some();
        require(is_excused || !own_name.is_some_and(escapes_its_folder), "path", || {
            format!("{path:?} escapes from the input: it is absolute or climbs with \"..\"")
        })
    }

    fn known_artifact(&self, id: ArtifactId, key: &str) -> Result<&Artifact, Broken> {
        self.artifacts.get(id.0).ok_or_else(|| (key.into(), format!("there is no artifact {id}")))
    }

    fn check_subject(&self, subject: Option<ArtifactId>) -> Result<(), Broken> {
        subject.map_or(Ok(()), |id| self.known_artifact(id, "subject").map(drop))
    }

    fn check_sources(&self, sources: &[Source]) -> Result<(), Broken> {
        let mut seen = HashSet::new();
        each("sources", sources, |_, source| {
            require(seen.insert(source), "", || format!("duplicate source: {source}"))?;
            let Source::Bytes { artifact, offset, length, .. } = *source else { return Ok(()) };
            let size = self.known_artifact(artifact, "artifact")?.size;
            let fits = offset.0.checked_add(length).is_some_and(|end| end <= size);
            require(fits, "", || format!("{source} lie beyond its {size} bytes"))
        })
    }

    fn check_unknowns(&self) -> Result<(), Broken> {
        let unknown = || self.facts.iter().filter(|fact| fact.is_unknown()).map(Fact::id);
        let mut unlisted: HashSet<&FactId> = unknown().collect();
        each("unknowns", &self.unknowns, |_, id| {
            require(unlisted.remove(id), "", || format!("{:?} is not an unknown fact, or is listed twice", id.0))
        })?;
        match unknown().find(|id| unlisted.contains(id)) {
            Some(id) => Err(("unknowns".into(), format!("the unknown fact {:?} is not listed", id.0))),
            None => Ok(()),
        }
    }
}

fn check_evidence(fact: &Fact) -> Result<(), Broken> {
    let marks_of_an_unknown = [
        ("value", fact.value.is_null(), "a null value"),
        ("confidence", fact.confidence == Confidence::None, "confidence \"none\""),
        ("validation_state", fact.validation_state == ValidationState::Unresolved, "the state \"unresolved\""),
        ("sources", fact.sources.is_empty(), "no sources"),
    ];
    for (key, has_it, mark) in marks_of_an_unknown {
        require(has_it == fact.is_unknown(), key, || {
            if has_it {
                format!("only an unknown fact has {mark}")
            } else {
                format!("an unknown fact must have {mark}")
            }
        })?;
    }
    let fits = fact.representation == Representation::of(&fact.value);
    require(fits, "representation", || "it is not the shape that the value has".into())
}
