//! The SDK's release against a minimum, and the user driver's against the kernel driver's.

use std::{collections::BTreeSet, fmt, str::FromStr};

use npuscope_ledger::{ArtifactId, Check, Fact, FactId, Ledger, Status};

use super::{Gate, some_of};
use crate::{
    chip::{Version, VersionFact},
    sdk::{
        Sdk,
        inventory::{Inventory, Mark, Stated},
    },
};

pub(super) const VERSION: &str = "sdk.version";

/// The three numbers that order the vendor's releases.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release([u32; 3]);

impl Release {
    fn of(numbers: &[u32]) -> Self {
        Self(std::array::from_fn(|index| numbers.get(index).copied().unwrap_or(0)))
    }

    /// The release that `text` starts with, as in `6.4.15_CL690884`.
    pub(in crate::sdk) fn leading(text: &str) -> Option<Self> {
        let dotted = text.split(|c: char| !c.is_ascii_digit() && c != '.').next()?;
        let numbers: Vec<_> = dotted.split('.').map_while(|part| part.parse().ok()).collect();
        (numbers.len() >= 3).then(|| Self::of(&numbers))
    }
}

/// The oldest release that is reported to build an NBG without a kernel driver.
impl Default for Release {
    fn default() -> Self {
        Self([6, 4, 22])
    }
}

impl FromStr for Release {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers: Result<Vec<_>, _> = text.split('.').map(str::parse).collect();
        let numbers = numbers.ok().filter(|numbers| numbers.len() <= 3);
        numbers.map(|numbers| Self::of(&numbers)).ok_or("a release is up to three numbers, such as 6.4.22")
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, patch] = self.0;
        write!(f, "{major}.{minor}.{patch}")
    }
}

type Embedded<'a> = Vec<&'a (ArtifactId, Version)>;

fn listed(versions: &Embedded) -> String {
    let texts: Vec<_> = versions.iter().map(|(_, version)| version.to_string()).collect();
    some_of(texts.iter().map(String::as_str))
}

fn facts_of(versions: &Embedded, ledger: &Ledger) -> Vec<FactId> {
    let files: BTreeSet<_> = versions.iter().map(|(file, _)| Some(*file)).collect();
    let facts = ledger.facts_named(VersionFact::NAME).filter(|fact| files.contains(&fact.subject()));
    facts.map(|fact| fact.id().clone()).collect()
}

/// Judges the libraries of `chain`, which is what the no-kernel route loads, or else all of them.
pub(super) fn against_minimum(
    inventory: &Inventory,
    sdk: &Sdk,
    chain: Option<&[ArtifactId]>,
    minimum: &Release,
    ledger: &mut Ledger,
) -> Gate {
    let of_chain: Embedded =
        sdk.versions.iter().filter(|(file, _)| chain.is_some_and(|chain| chain.contains(file))).collect();
    let versions = if of_chain.is_empty() { sdk.versions.iter().collect() } else { of_chain };
    let is_recent = |(_, version): &&(ArtifactId, Version)| Release::of(&version.numbers()) >= *minimum;
    let label = inventory
        .labels
        .iter()
        .filter(|label| is_label_of_driver(label, sdk, ledger))
        .min_by_key(|label| &label.release);

    let found = listed(&versions);
    let (status, summary) = match label {
        _ if !versions.is_empty() && versions.iter().all(is_recent) => {
            (Status::Pass, format!("{found} meets {minimum}"))
        }
        Some(Stated { release, .. }) if release >= minimum => (
            Status::Limited,
            format!("only a VERSION file, with {release}, meets {minimum}; embedded strings are often stale"),
        ),
        None if versions.is_empty() => {
            (Status::Unknown, format!("nothing states a version, so {minimum} is not shown"))
        }
        _ => {
            let label = label.map(|label| format!("{} in VERSION", label.release));
            let stated: Vec<_> = [Some(found).filter(|found| !found.is_empty()), label].into_iter().flatten().collect();
            (
                Status::Fail,
                format!("it states {}, not {minimum} or later; the embedded string is often stale", stated.join(", ")),
            )
        }
    };
    let mut facts = facts_of(&versions, ledger);
    facts.extend(ledger.add_facts(
        label.map(|label| Fact::read("sdk.release_label", label.release.to_string(), label.source.clone())),
    ));
    let fix = "Ask the vendor which release this build is, and identify it by its hash.";
    let ask = format!("Release {minimum} or later, with a statement of the release that each library belongs to.");
    Gate::new(Check::new(VERSION, status, summary).resting_on(facts), fix, ask)
}

/// Any package may have a `VERSION` file. The driver's own lies beside its libraries or a folder or two above them,
/// and starts with their first two numbers.
fn is_label_of_driver(label: &Stated, sdk: &Sdk, ledger: &Ledger) -> bool {
    const MOST_FOLDERS: usize = 2;
    let file = ledger.artifact(label.file);
    let folder = file.path.trim_end_matches("VERSION");
    sdk.versions.iter().any(|(library, version)| {
        let library = ledger.artifact(*library);
        library.parent == file.parent
            && library.path.strip_prefix(folder).is_some_and(|rest| rest.matches('/').count() <= MOST_FOLDERS)
            && Release::of(&version.numbers()).0[..2] == label.release.0[..2]
    })
}

/// libGAL refuses a kernel driver of another version, which shows as a failure to create a context or a tensor.
pub(super) fn drivers(inventory: &Inventory, sdk: &Sdk, ledger: &mut Ledger) -> Gate {
    let simulators: BTreeSet<_> = inventory.with(Mark::SimulatorConfig).map(|(id, _)| id).collect();
    let with_binary = || sdk.versions.iter().filter_map(|entry| Some((entry, inventory.binaries.get(&entry.0)?)));
    let kernels: Embedded =
        with_binary().filter(|(_, binary)| binary.is_kernel_module).map(|(entry, _)| entry).collect();
    let users = with_binary().filter(|(_, binary)| {
        binary.file_name.starts_with("libGAL") && !binary.needs.iter().any(|need| simulators.contains(need))
    });
    let users: Embedded = users.map(|(entry, _)| entry).collect();

    // A log gives the release, but not always the change number.
    let has_partner = |(_, user): &&(ArtifactId, Version)| {
        kernels.iter().any(|(_, kernel)| kernel == user)
            || inventory.logs.iter().any(|log| log.release == Release::of(&user.numbers()))
    };
    let logged: Vec<_> = inventory.logs.iter().map(|log| format!("{} (from a log)", log.release)).collect();
    let modules = Some(listed(&kernels)).filter(|modules| !modules.is_empty());
    let kernel = some_of(modules.iter().chain(&logged).map(String::as_str));
    let both = format!("user driver {}, kernel driver {kernel}", listed(&users));
    let is_one_kernel = BTreeSet::from_iter(
        kernels
            .iter()
            .map(|(_, version)| Release::of(&version.numbers()))
            .chain(inventory.logs.iter().map(|log| log.release.clone())),
    )
    .len()
        == 1;
    let (status, summary) = match users.iter().filter(|user| has_partner(user)).count() {
        _ if users.is_empty() => (Status::Unknown, "there is no user driver for a device to compare".into()),
        _ if kernel.is_empty() => {
            (Status::Unknown, format!("user driver {}; there is no kernel module or log", listed(&users)))
        }
        0 => (Status::Fail, format!("they differ: {both}")),
        paired if paired == users.len() && is_one_kernel => (Status::Pass, format!("they agree: {both}")),
        _ => (Status::Limited, format!("only some agree: {both}")),
    };
    let mut facts = facts_of(&[users, kernels].concat(), ledger);
    facts.extend(ledger.add_facts(
        inventory.logs.iter().map(|log| Fact::read("sdk.kernel_release", log.release.to_string(), log.source.clone())),
    ));
    let fix = match status {
        Status::Unknown => "For a board, put its libGAL.so in one folder with its galcore.ko or its dmesg output.",
        _ => "Install libGAL.so and galcore.ko from one release.",
    };
    let ask = if status == Status::Unknown { "" } else { "A user driver and a kernel driver from one release." };
    Gate::new(Check::new("sdk.driver_versions", status, summary).resting_on(facts), fix, ask)
}
