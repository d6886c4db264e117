//! `diff`: what changed between two packages, files or saved ledgers, in the subject's own terms.

mod chips;
pub(crate) mod facts;
mod firmware;
mod pairing;

use std::{
    collections::{HashMap, HashSet},
    path::Path,
};

use npuscope_ledger::{
    ArtifactId, Check, Fact, Finding, Ledger, Request, Severity, Source, Status, compare_keyed, text,
};
use pairing::Tree;
pub use pairing::{Change, FileChange};

use crate::{
    Result, Settings,
    formats::FORMATS,
    package::{File, Package, Reading, locate},
    saved,
};

/// The name of the fact that lists every [`FileChange`].
pub const FILES: &str = "diff.files";

/// Whether `finding` only repeats an item of the `diff.files` fact.
pub fn is_about_whole_file(finding: &Finding) -> bool {
    matches!(finding.code.as_str(), "diff.added" | "diff.removed" | "diff.renamed" | "diff.changed")
}

/// The options of [`diff`]. With any of them, only the Neuron firmware that they select is compared.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DiffOptions {
    /// The generation to take from the old input; the same as `new` if none.
    pub old: Option<String>,
    /// The generation to take from the new input; the same as `old` if none.
    pub new: Option<String>,
    /// The one engine to compare, such as `POOL`, or the one core, such as `Q7_POOL`.
    pub engine: Option<String>,
}

/// Stated where two saved chip profiles are compared. The ledger's first facts are the old one's, then the new one's.
#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub struct Profiles {
    /// How many facts the old profile has.
    pub old_facts: usize,
    /// How many the new one has.
    pub new_facts: usize,
}

impl Profiles {
    /// The name of its fact.
    pub const NAME: &str = "diff.profiles";
}

/// One input, read into a ledger of its own.
#[derive(Clone)]
struct Side {
    name: String,
    ledger: Ledger,
    /// Empty for a saved ledger.
    files: Vec<File>,
}

impl Side {
    fn read(path: &Path, settings: &Settings) -> Result<Self> {
        let input = locate(path, settings)?;
        let name = input.path.clone();
        if input.bytes().is_some_and(|bytes| Ledger::is_claimed_by(bytes)) {
            return Ok(Self { name, ledger: saved::load(&input)?, files: Vec::new() });
        }
        let mut ledger = settings.ledger(Request::new("scan"));
        let files = Package::of_input(&input, Reading::NPU_CONTENT, settings, &mut ledger).files;
        Ok(Self { name, ledger, files })
    }

    /// Moves its content into `ledger`, and its files into `files`.
    fn join(self, prefix: &str, ledger: &mut Ledger, files: &mut HashMap<ArtifactId, File>) -> Joined {
        let (first_artifact, first_fact) = (ledger.artifacts().len(), ledger.facts().len());
        let checks = self.ledger.checks.clone();
        ledger.absorb(self.ledger, prefix);
        for file in self.files {
            let id = ArtifactId(first_artifact + file.id.0);
            files.insert(id, File { id, path: ledger.artifact(id).path.clone(), ..file });
        }
        let inputs = ledger.artifacts()[first_artifact..].iter().filter(|artifact| artifact.parent.is_none());
        Joined { inputs: inputs.map(|input| input.id).collect(), facts: first_fact..ledger.facts().len(), checks }
    }
}

/// Where one side lies in the ledger of the diff.
struct Joined {
    inputs: Vec<ArtifactId>,
    facts: std::ops::Range<usize>,
    checks: Vec<Check>,
}

/// Reports each change from `old` to `new` as a finding. Either may be a package, a file or a saved ledger.
pub fn diff(old: &Path, new: &Path, options: &DiffOptions, settings: &Settings) -> Result<Ledger> {
    // Plain threads, because reading an input blocks until the unpacker's own threads are done with it.
    let read_both = || {
        std::thread::scope(|scope| {
            let old = scope.spawn(|| Side::read(old, settings));
            let new = Side::read(new, settings);
            (old.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), new)
        })
    };
    // Two generations of firmware are usually in one file.
    let (old, new) = if old == new {
        Side::read(old, settings).map(|side| (side.clone(), side))?
    } else {
        let (old, new) = read_both();
        (old?, new?)
    };
    let (old_name, new_name) = (old.name.clone(), new.name.clone());
    let request = Request::new("diff").option("old", &old_name).option("new", &new_name);
    let selection = request.option("old-generation", &options.old).option("new-generation", &options.new);
    let mut ledger = settings.ledger(selection.option("engine", &options.engine));
    let are_profiles = [&old, &new].iter().all(|side| side.ledger.request.command == "chip");
    let mut files = HashMap::new();
    let old = old.join("old:", &mut ledger, &mut files);
    let new = new.join("new:", &mut ledger, &mut files);
    let first_change = ledger.findings.len();

    let changes = if *options == DiffOptions::default() {
        compare_everything(&old, &new, &files, &mut ledger)
    } else {
        let (old_files, new_files) = files.values().partition(|file| file.path.starts_with("old:"));
        firmware::compare_selected([old_files, new_files], [&old_name, &new_name], options, &mut ledger)?;
        Vec::new()
    };

    let evidence = Source::citation("the paths and digests of this ledger's artifacts");
    let list = ledger.add_fact(Fact::read(FILES, &changes, evidence));
    if are_profiles {
        let sizes = Profiles { old_facts: old.facts.len(), new_facts: new.facts.len() };
        ledger.add_fact(Fact::read(Profiles::NAME, sizes, Source::citation("the two saved profiles")));
    }
    let (status, summary) = match ledger.findings.len() - first_change {
        0 if ledger.complete => (Status::Pass, "no difference".into()),
        0 => (Status::Unknown, "no difference in what could be read".into()),
        count => (Status::Fail, text::count(count, "difference")),
    };
    ledger.checks.push(Check::new("diff.same", status, summary).resting_on([list]));
    Ok(ledger)
}

/// Adds a finding for each change, and returns the files that changed.
fn compare_everything(
    old: &Joined,
    new: &Joined,
    files: &HashMap<ArtifactId, File>,
    ledger: &mut Ledger,
) -> Vec<FileChange> {
    let mut changes = Tree::of(ledger).compare(&old.inputs, &new.inputs);
    let loose = |side: &Joined| ledger.facts()[side.facts.clone()].iter().filter(|fact| facts::is_loose(fact));
    let mut findings = facts::compare(loose(old), loose(new));
    findings.extend(compare_checks(&old.checks, &new.checks));
    let with_chips = chips::compare(&changes, files, ledger);
    let with_firmware = firmware::compare_changed(&mut changes, files, ledger);
    findings.extend(explain(&mut changes, files, &with_chips, &with_firmware, ledger));
    ledger.findings.extend(findings);
    changes
}

/// A finding for each file, and for a changed one, those of its format or else those of its facts.
fn explain(
    changes: &mut [FileChange],
    files: &HashMap<ArtifactId, File>,
    with_chips: &HashMap<ArtifactId, bool>,
    with_firmware: &HashSet<ArtifactId>,
    ledger: &Ledger,
) -> Vec<Finding> {
    let mut facts_about = HashMap::<_, Vec<_>>::new();
    for fact in ledger.facts().iter().filter(|fact| !facts::is_loose(fact) && !fact.name().starts_with("diff.")) {
        facts_about.entry(fact.subject()).or_default().push(fact);
    }
    let mut findings = Vec::new();
    for change in changes {
        let mut details = Vec::new();
        if let (Change::Changed, Some(old), Some(new)) = (change.change, change.old, change.new) {
            if let Some((old, new)) = files.get(&old).zip(files.get(&new)) {
                let is_shared = |name| old.formats.contains(&name) && new.formats.contains(&name);
                let formats = FORMATS.iter().filter(|format| is_shared(format.name()));
                details.extend(formats.flat_map(|format| format.diff(old, new)));
            }
            if details.is_empty() {
                let is_open = |fact: &&Fact| {
                    let is_firmware = with_firmware.contains(&new) && fact.name().starts_with("firmware.");
                    let is_chip = with_chips.contains_key(&new) && chips::covers(fact);
                    !is_firmware && !is_chip
                };
                let about = |id| facts_about.get(&Some(id)).into_iter().flatten().copied().filter(is_open);
                details = facts::compare(about(old), about(new));
            }
            change.explained |= !details.is_empty() || with_chips.get(&new) == Some(&true);
            details =
                details.into_iter().map(|detail| Finding { severity: Severity::Info, ..detail.about(new) }).collect();
        }
        findings.push(file_finding(change, ledger));
        findings.extend(details);
    }
    findings
}

fn file_finding(change: &FileChange, ledger: &Ledger) -> Finding {
    let [old, new] = [change.old, change.new].map(|id| id.map(|id| ledger.artifact(id)));
    let (code, message) = match (change.change, old, new) {
        (Change::Renamed, Some(old), _) => ("diff.renamed", format!("renamed from {}", old.path)),
        (_, Some(old), Some(new)) => {
            let how = match (&old.link, &new.link) {
                (Some(old), Some(new)) => format!("link to {old} -> {new}"),
                _ if old.kind != new.kind => format!("{} -> {}", old.kind, new.kind),
                _ => format!("{} -> {} bytes", text::grouped(old.size), text::grouped(new.size)),
            };
            let unexplained = if change.explained { "" } else { "; no known content accounts for it" };
            ("diff.changed", format!("changed from {}: {how}{unexplained}", old.path))
        }
        (_, Some(old), None) => ("diff.removed", format!("removed: {}, {}", old.kind, text::size(old.size))),
        (_, None, new) => {
            let what = new.map(|new| format!("{}, {}", new.kind, text::size(new.size)));
            ("diff.added", format!("added: {}", what.unwrap_or_default()))
        }
    };
    Finding { subject: change.new.or(change.old), ..Finding::info(code, message) }
}

/// The checks that two saved ledgers both made, and that came out differently.
fn compare_checks<'a>(old: &'a [Check], new: &'a [Check]) -> impl Iterator<Item = Finding> {
    let keyed = |checks: &'a [Check]| checks.iter().map(|check| (check.name.as_str(), check));
    compare_keyed(keyed(old), keyed(new)).into_iter().filter_map(|difference| match difference {
        npuscope_ledger::Difference::Kept(name, old, new) if old.status != new.status => {
            Some(Finding::info("diff.check", format!("{name}: {} -> {} ({})", old.status, new.status, new.summary)))
        }
        _ => None,
    })
}
