//! A saved ledger against a fresh one. What the fresh one knows in addition is no failure.

use std::collections::{HashMap, HashSet};

use npuscope_ledger::{
    Artifact, ArtifactId, Check, Digest, EvidenceClass, Fact, Finding, Ledger, Source, Status, text,
};
use npuscope_unpack::Bytes;
use serde_json::Value;

use super::Inputs;
use crate::{Settings, diff::facts, package::locate};

/// The checks of a verification, and what they found. Subjects are artifacts of the fresh ledger.
#[derive(Default)]
pub(super) struct Outcome {
    checks: Vec<Check>,
    findings: Vec<Finding>,
}

impl Outcome {
    /// Adds a check on `total` things, which each of `faults` fails.
    fn judge(&mut self, name: &str, total: usize, noun: &str, faults: Vec<Finding>) {
        let total = text::count(total, noun);
        self.checks.push(match faults.len() {
            0 => Check::new(name, Status::Pass, format!("{total}, none changed")),
            count => Check::new(name, Status::Fail, format!("{total}, {}", text::count(count, "difference"))),
        });
        let fix = "Restore the files, or review the change with `npuscope diff` and save a new ledger.";
        self.findings.extend(faults.into_iter().map(|fault| Finding { check: Some(name.into()), ..fault.fix(fix) }));
    }

    fn doubt(&mut self, name: &str, summary: String, fix: &str) {
        let check = Check::new(name, Status::Unknown, summary);
        self.findings.push(check.finding(name, fix));
        self.checks.push(check);
    }

    pub fn add_to(self, ledger: &mut Ledger) {
        ledger.checks.extend(self.checks);
        ledger.findings.extend(self.findings);
    }
}

pub(super) struct Comparison<'a> {
    saved: &'a Ledger,
    fresh: &'a Ledger,
    inputs: &'a Inputs<'a>,
    /// Whether `fresh` answers the saved request, and is not just a listing.
    is_repeated: bool,
    /// For each saved artifact, the fresh one at its place.
    now: Vec<Option<&'a Artifact>>,
    /// The saved name of each input that goes by another now, and that name.
    renamed: Vec<(&'a str, &'a str)>,
}

impl<'a> Comparison<'a> {
    pub fn new(saved: &'a Ledger, fresh: &'a Ledger, inputs: &'a Inputs<'a>, is_repeated: bool) -> Self {
        let mut now = vec![None; saved.artifacts().len()];
        let given = inputs.0.iter().filter(|(_, path)| path.is_some()).map(|(root, _)| *root);
        let roots: Vec<_> = given.zip(fresh.artifacts().iter().filter(|artifact| artifact.parent.is_none())).collect();
        roots.iter().for_each(|(was, is)| now[was.id.0] = Some(*is));
        let by_place: HashMap<_, _> =
            fresh.artifacts().iter().filter_map(|is| Some((fresh.place_of(is)?, is))).collect();
        for was in saved.artifacts() {
            if let Some((container, name)) = saved.place_of(was) {
                now[was.id.0] = now[container.0].and_then(|container| by_place.get(&(container.id, name)).copied());
            }
        }
        let renamed =
            roots.iter().filter(|(was, is)| was.path != is.path).map(|(was, is)| (was.path.as_str(), is.path.as_str()));
        Self { saved, fresh, inputs, is_repeated, now, renamed: renamed.collect() }
    }

    pub fn run(&self, settings: &Settings) -> Outcome {
        let mut outcome = Outcome::default();
        outcome.judge("verify.artifacts", self.saved.artifacts().len(), "artifact", self.artifact_faults());

        let known: Vec<_> = self.saved.facts().iter().filter(|fact| !fact.is_unknown()).collect();
        let mut derived = HashMap::<_, Vec<_>>::new();
        self.fresh.facts().iter().for_each(|fact| derived.entry((fact.subject(), fact.name())).or_default().push(fact));
        let mut ranges = Ranges::new(self, settings);
        let (mut faults, mut underived) = (Vec::new(), 0);
        for fact in &known {
            let subject = fact.subject().and_then(|id| self.now[id.0]).map(|artifact| artifact.id);
            let is_placed = subject.is_some() == fact.subject().is_some();
            let candidates = derived.get(&(subject, fact.name())).filter(|_| is_placed).map_or(&[][..], Vec::as_slice);
            let reason = match (
                fact.sources().iter().find_map(|source| ranges.fault(source)),
                self.contradiction(fact, candidates),
            ) {
                (_, Some(reason)) if !candidates.is_empty() => reason,
                (Some(reason), _) => reason,
                (None, Some(reason)) if self.is_repeated => reason,
                (None, reason) => {
                    underived += usize::from(reason.is_some());
                    continue;
                }
            };
            let message = format!("{} no longer holds: {reason}", fact.name());
            faults.push(Finding { subject, ..Finding::error("verify.fact", message) });
        }
        outcome.judge("verify.facts", known.len() - underived, "fact", faults);

        if !self.is_repeated && (underived > 0 || !self.saved.checks.is_empty()) {
            let (facts, checks) = (text::count(underived, "fact"), text::count(self.saved.checks.len(), "check"));
            let summary = format!(
                "this `{}` could not be repeated, so {facts} and {checks} were not derived again",
                self.saved.request.command
            );
            outcome.doubt(
                "verify.request",
                summary,
                "Run the command again, and compare the two ledgers with `npuscope diff`.",
            );
        } else if !self.saved.checks.is_empty() {
            outcome.judge("verify.checks", self.saved.checks.len(), "check", self.check_faults());
        }
        outcome
    }

    fn artifact_faults(&self) -> Vec<Finding> {
        let mut faults = Vec::new();
        for was in self.saved.artifacts() {
            let container = was.parent.map(|parent| self.now[parent.0]);
            match (self.now[was.id.0], container) {
                // Its container is reported as missing.
                (None, Some(None)) => {}
                (None, container) => {
                    let missing = Finding::error("verify.missing", format!("{} is missing", was.path));
                    faults.push(Finding { subject: container.flatten().map(|container| container.id), ..missing });
                }
                (Some(is), _) => {
                    faults.extend(change(was, is).map(|how| Finding::error("verify.changed", how).about(is.id)))
                }
            }
        }
        // An archive's hash covers its list of members. A folder has none.
        let pinned: HashSet<_> = self.now.iter().flatten().map(|artifact| artifact.id).collect();
        let is_added = |is: &&Artifact| {
            let is_pinned_folder = |id| pinned.contains(&id) && self.fresh.artifact(id).kind == "directory";
            !pinned.contains(&is.id) && is.parent.is_some_and(is_pinned_folder)
        };
        let added = self.fresh.artifacts().iter().filter(is_added);
        faults
            .extend(added.map(|is| Finding::error("verify.added", "the ledger does not list this file").about(is.id)));
        faults
    }

    /// Why none of `candidates`, the fresh facts of its name and subject, bears out `saved`.
    fn contradiction(&self, saved: &Fact, candidates: &[&Fact]) -> Option<String> {
        let mut agreeing = candidates.iter().filter(|fresh| self.covers(fresh.value(), saved.value())).peekable();
        if let Some(first) = agreeing.peek().map(|fresh| fresh.evidence_class()) {
            let is_as_sure = agreeing.any(|fresh| strength(fresh.evidence_class()) >= strength(saved.evidence_class()));
            return (!is_as_sure).then(|| format!("it is {first}, not {}", saved.evidence_class()));
        }
        let differences = candidates.iter().map(|fresh| facts::differences(saved.value(), fresh.value(), &[]));
        Some(differences.min_by_key(Vec::len).map_or("it is not derived from these files".into(), |how| how.join(", ")))
    }

    /// Whether `fresh` says all that `saved` does. It may have more fields, and values where `saved` has none.
    fn covers(&self, fresh: &Value, saved: &Value) -> bool {
        match (fresh, saved) {
            (_, Value::Null) => true,
            (Value::Object(fresh), Value::Object(saved)) => {
                saved.iter().all(|(field, saved)| self.covers(fresh.get(field).unwrap_or(&Value::Null), saved))
            }
            // A list of names may have grown, with more boards or headers built in.
            (Value::Array(fresh), Value::Array(saved)) if !saved.is_empty() && saved.iter().all(Value::is_string) => {
                let mut rest = fresh.iter();
                saved.iter().all(|saved| rest.any(|fresh| self.covers(fresh, saved)))
            }
            (Value::Array(fresh), Value::Array(saved)) => {
                fresh.len() == saved.len() && fresh.iter().zip(saved).all(|(fresh, saved)| self.covers(fresh, saved))
            }
            (Value::String(fresh), Value::String(saved)) => {
                fresh == saved || self.renamed.iter().any(|(was, is)| saved.replace(was, is) == *fresh)
            }
            _ => fresh == saved,
        }
    }

    fn check_faults(&self) -> Vec<Finding> {
        let mut fresh = HashMap::<_, Vec<_>>::new();
        self.fresh
            .checks
            .iter()
            .rev()
            .for_each(|check| fresh.entry((check.subject, &check.name)).or_default().push(check));
        let faults = self.saved.checks.iter().filter_map(|was| {
            let subject = was.subject.and_then(|id| self.now[id.0]).map(|artifact| artifact.id);
            let now = match fresh.get_mut(&(subject, &was.name)).and_then(Vec::pop) {
                _ if was.status == Status::Unknown => return None,
                Some(is) if is.status == was.status => return None,
                Some(is) => format!("{}: {}", is.status, is.summary),
                None => "not made".into(),
            };
            Some(Finding {
                subject,
                ..Finding::error("verify.check", format!("{} was {}, and is now {now}", was.name, was.status))
            })
        });
        faults.collect()
    }
}

/// How an artifact differs from what was saved.
fn change(was: &Artifact, is: &Artifact) -> Option<String> {
    let content = |artifact: &Artifact| match (&artifact.link, artifact.sha256) {
        (Some(target), _) => format!("a link to {target}"),
        (_, Some(digest)) => format!("{} bytes that hash to {}", text::grouped(artifact.size), digest.short()),
        _ => artifact.kind.clone(),
    };
    let differs = was.link != is.link || (was.sha256.is_some() && (was.sha256, was.size) != (is.sha256, is.size));
    differs.then(|| format!("it was {}, and is now {}", content(was), content(is)))
}

fn strength(class: EvidenceClass) -> u8 {
    match class {
        EvidenceClass::Unknown => 0,
        EvidenceClass::Inferred => 1,
        EvidenceClass::Carried => 2,
        EvidenceClass::StaticVerified | EvidenceClass::ObservedLive => 3,
        EvidenceClass::DifferentiallyVerified => 4,
    }
}

/// The digests of byte ranges as they are now.
struct Ranges<'a> {
    comparison: &'a Comparison<'a>,
    settings: &'a Settings,
    /// Deriving the facts again has hashed nearly every range that is asked for.
    hashed: HashMap<(ArtifactId, u64, u64), Digest>,
    /// The last file that had to be read for another range.
    open: Option<(ArtifactId, Option<Bytes>)>,
}

impl<'a> Ranges<'a> {
    fn new(comparison: &'a Comparison<'a>, settings: &'a Settings) -> Self {
        let fresh = comparison.fresh;
        let wholes =
            fresh.artifacts().iter().filter_map(|artifact| Some(((artifact.id, 0, artifact.size), artifact.sha256?)));
        let parts = fresh.facts().iter().flat_map(Fact::sources).filter_map(|source| match *source {
            Source::Bytes { artifact, offset, length, sha256 } => Some(((artifact, offset.0, length), sha256)),
            Source::Citation { .. } => None,
        });
        Self { comparison, settings, hashed: wholes.chain(parts).collect(), open: None }
    }

    /// What is wrong with a saved source.
    fn fault(&mut self, source: &Source) -> Option<String> {
        let Source::Bytes { artifact, offset, length, sha256 } = *source else { return None };
        let name = self.comparison.saved.artifact(artifact).file_name();
        let Some(file) = self.comparison.now[artifact.0] else { return Some(format!("{name} is missing")) };
        let found =
            self.hashed.get(&(file.id, offset.0, length)).copied().or_else(|| self.hash(file, offset.0, length));
        (found != Some(sha256))
            .then(|| format!("the {} bytes at {offset} of {name} have changed", text::grouped(length)))
    }

    fn hash(&mut self, file: &Artifact, offset: u64, length: u64) -> Option<Digest> {
        if self.open.as_ref().is_none_or(|(id, _)| *id != file.id) {
            self.open = Some((file.id, self.read(file)));
        }
        let (_, bytes) = self.open.as_ref()?;
        let range = usize::try_from(offset).ok()?..usize::try_from(offset + length).ok()?;
        bytes.as_ref()?.get(range).map(Digest::of)
    }

    /// Reaches `file` from the user's own path, by the names that reading that path has just given.
    fn read(&self, file: &Artifact) -> Option<Bytes> {
        let Comparison { fresh, inputs, .. } = self.comparison;
        let roots = fresh.artifacts().iter().filter(|artifact| artifact.parent.is_none());
        let (root, given) = roots.zip(inputs.given()).take_while(|(root, _)| root.id <= file.id).last()?;
        let mut path = given.as_os_str().to_owned();
        path.push(&file.path[root.path.len()..]);
        locate(path.as_ref(), self.settings).ok()?.bytes().cloned()
    }
}
