//! Which file of one package is which file of another.

use std::collections::{HashMap, HashSet};

use npuscope_ledger::{Artifact, ArtifactId, Difference, Ledger, compare_keyed};
use npuscope_neuron::firmware::facts::{KERNEL_TABLE, KernelTableFact};
use serde::{Deserialize, Serialize};

/// What became of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Change {
    /// Its bytes differ. Its name may differ too.
    Changed,
    /// Only the new input has it.
    Added,
    /// Only the old input has it.
    Removed,
    /// The same bytes have another name.
    Renamed,
}

/// An item of the `diff.files` fact.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileChange {
    /// What became of the file.
    pub change: Change,
    /// The old artifact; null if it was added.
    pub old: Option<ArtifactId>,
    /// The new artifact; null if it was removed.
    pub new: Option<ArtifactId>,
    /// Whether other findings say what changed inside it.
    pub explained: bool,
}

/// The ways to recognise a file, the surest first.
#[derive(Clone, Copy, PartialEq)]
enum Key {
    Name,
    NameInAnyVersion,
    NameAndContent,
    Content,
    FolderAndFileName,
    FileName,
    /// The only archive of its kind, or the only file with such NPU content.
    Role,
    /// An embedded ELF file is named by its offset, which says nothing in another build. Those that serve the same
    /// first kernel, or none, are paired in order. This makes sense only within one pair of holders.
    Embedded,
}

const KEYS: [Key; 8] = [
    Key::Name,
    Key::NameInAnyVersion,
    Key::NameAndContent,
    Key::Content,
    Key::Embedded,
    Key::FolderAndFileName,
    Key::FileName,
    Key::Role,
];

/// The old and the new artifacts that have no partner yet.
type Unpaired = [Vec<ArtifactId>; 2];

/// A ledger's artifacts, by what holds them.
pub(super) struct Tree<'a> {
    ledger: &'a Ledger,
    members: Vec<Vec<ArtifactId>>,
    /// The name of the first fact about each artifact's NPU content.
    roles: HashMap<ArtifactId, &'a str>,
    /// The first kernel of each kernel library.
    first_kernels: HashMap<ArtifactId, String>,
}

impl<'a> Tree<'a> {
    pub fn of(ledger: &'a Ledger) -> Self {
        let mut members = vec![Vec::new(); ledger.artifacts().len()];
        for artifact in ledger.artifacts() {
            if let Some(parent) = artifact.parent {
                members[parent.0].push(artifact.id);
            }
        }
        let content = ledger.facts().iter().rev().filter(|fact| !fact.name().starts_with("elf."));
        let roles = content.filter_map(|fact| Some((fact.subject()?, fact.name()))).collect();
        let first_kernels = ledger.facts_named(KERNEL_TABLE).filter_map(|fact| {
            let KernelTableFact { entries, named } = fact.value_as()?;
            let keys = entries.iter().map(|row| row.key().to_string());
            Some((fact.subject()?, keys.chain(named.into_iter().map(|kernel| kernel.name)).next()?))
        });
        Self { ledger, members, roles, first_kernels: first_kernels.collect() }
    }

    /// Every change below two lists of inputs, in the order of the artifacts.
    pub fn compare(&self, old: &[ArtifactId], new: &[ArtifactId]) -> Vec<FileChange> {
        let mut changes = Vec::new();
        let (mut pairs, mut unpaired) = match (old, new) {
            // What the user calls the two inputs makes no difference.
            ([old], [new]) => (vec![(*old, *new)], Unpaired::default()),
            _ => (Vec::new(), [old.to_vec(), new.to_vec()]),
        };
        let mut opened = HashSet::new();
        loop {
            while let Some((old, new)) = pairs.pop() {
                let change = self.change(old, new);
                if change == Some(Change::Changed) || self.artifact(old).sha256.and(self.artifact(new).sha256).is_none()
                {
                    let unopened =
                        |id: ArtifactId| if opened.insert(id) { self.members[id.0].clone() } else { Vec::new() };
                    let mut members = [old, new].map(unopened);
                    pairs.extend(self.pair(&mut members, KEYS));
                    unpaired.iter_mut().zip(members).for_each(|(all, rest)| all.extend(rest));
                }
                changes.extend(change.map(|change| FileChange {
                    change,
                    old: Some(old),
                    new: Some(new),
                    explained: false,
                }));
            }
            // A file can move to another container, so those that found no partner nearby look everywhere.
            pairs = self.pair(&mut unpaired, KEYS.into_iter().filter(|key| *key != Key::Embedded));
            if pairs.is_empty() && !self.open_containers(&mut unpaired, &mut opened) {
                break;
            }
        }
        let [old, new] = unpaired;
        let lone = |change, old, new| FileChange { change, old, new, explained: false };
        changes.extend(old.into_iter().map(|id| lone(Change::Removed, Some(id), None)));
        changes.extend(new.into_iter().map(|id| lone(Change::Added, None, Some(id))));
        self.explain_containers(&mut changes);
        changes.sort_by_key(|change| (change.new.is_none(), change.new, change.old));
        changes
    }

    fn artifact(&self, id: ArtifactId) -> &'a Artifact {
        self.ledger.artifact(id)
    }

    fn change(&self, old: ArtifactId, new: ArtifactId) -> Option<Change> {
        let (old, new) = (self.artifact(old), self.artifact(new));
        let differs = match (old.sha256, new.sha256) {
            (Some(old), Some(new)) => old != new,
            // A folder differs only by its members, and what could not be read is a gap and not a difference.
            _ => old.link != new.link || (old.kind == "device") != (new.kind == "device"),
        };
        let is_renamed = old.parent.and(new.parent).is_some() && self.name(old) != self.name(new);
        if differs { Some(Change::Changed) } else { is_renamed.then_some(Change::Renamed) }
    }

    /// Adds the members of the unpaired containers to the unpaired, once. Returns whether there were any.
    fn open_containers(&self, unpaired: &mut Unpaired, opened: &mut HashSet<ArtifactId>) -> bool {
        let mut any = false;
        for side in unpaired {
            let is_container = |id: &ArtifactId| !self.members[id.0].is_empty();
            let closed: Vec<_> = side.iter().copied().filter(|id| is_container(id) && opened.insert(*id)).collect();
            side.extend(closed.iter().flat_map(|id| &self.members[id.0]));
            any |= !closed.is_empty();
        }
        any
    }

    /// A changed container is explained by any change among its members.
    fn explain_containers(&self, changes: &mut [FileChange]) {
        let ids = changes.iter().flat_map(|change| [change.old, change.new]).flatten();
        let parents: HashSet<_> = ids.filter_map(|id| self.artifact(id).parent).collect();
        for change in changes.iter_mut().filter(|change| change.change == Change::Changed) {
            change.explained = change.old.into_iter().chain(change.new).any(|id| parents.contains(&id));
        }
    }

    /// Takes out of `unpaired` every pair that one of `keys` makes.
    fn pair(&self, unpaired: &mut Unpaired, keys: impl IntoIterator<Item = Key>) -> Vec<(ArtifactId, ArtifactId)> {
        let mut pairs = Vec::new();
        for key in keys {
            if unpaired.iter().any(Vec::is_empty) {
                break;
            }
            let [old, new] = [0, 1].map(|side| self.keyed(key, &unpaired[side]));
            let mut paired = HashSet::new();
            for difference in compare_keyed(old, new) {
                if let Difference::Kept(_, old, new) = difference {
                    pairs.push((old, new));
                    paired.extend([old, new]);
                }
            }
            unpaired.iter_mut().for_each(|side| side.retain(|id| !paired.contains(id)));
        }
        pairs
    }

    /// Equal content is interchangeable. Any other key that several files share says nothing about which is which.
    fn keyed(&self, key: Key, ids: &[ArtifactId]) -> Vec<(String, ArtifactId)> {
        let mut keyed: Vec<_> = ids.iter().filter_map(|id| Some((self.key(key, self.artifact(*id))?, *id))).collect();
        if !matches!(key, Key::NameAndContent | Key::Content | Key::Embedded) {
            let mut uses = HashMap::<String, usize>::new();
            keyed.iter().for_each(|(key, _)| *uses.entry(key.clone()).or_default() += 1);
            keyed.retain(|(key, _)| uses[key] == 1);
        }
        keyed
    }

    fn key(&self, key: Key, artifact: &Artifact) -> Option<String> {
        let name = self.name(artifact);
        let last = |count| name.rsplit('/').take(count).map(without_versions).collect::<Vec<_>>().join("/");
        let content = || artifact.sha256.map(|digest| digest.to_string()).or_else(|| artifact.link.clone());
        match key {
            Key::Name => Some(name.into()),
            Key::NameInAnyVersion => Some(without_versions(name)),
            Key::NameAndContent => Some(content()? + artifact.file_name()),
            Key::Content => artifact.sha256.filter(|_| artifact.size > 0).map(|digest| digest.to_string()),
            Key::FolderAndFileName => Some(last(2)),
            Key::FileName => Some(last(1)),
            Key::Embedded => {
                name.starts_with("elf@").then(|| self.first_kernels.get(&artifact.id).cloned().unwrap_or_default())
            }
            Key::Role => {
                let is_container = !self.members[artifact.id.0].is_empty() && artifact.kind != "elf";
                let role = self.roles.get(&artifact.id).copied();
                role.or(is_container.then_some(artifact.kind.as_str())).map(String::from)
            }
        }
    }

    /// Its name in its container.
    fn name<'p>(&self, artifact: &'p Artifact) -> &'p str {
        match artifact.parent {
            None => artifact.path.split_once(':').map_or(&artifact.path, |(_side, name)| name),
            Some(parent) => artifact.name_in(self.artifact(parent)).unwrap_or_default(),
        }
    }
}

/// `name` with each version number as `#`: those of `sdk-6.4.8/v2/x.cpython-310.so.1`, but not the 2 of `conv2d`.
fn without_versions(name: &str) -> String {
    let mut plain = String::with_capacity(name.len());
    for piece in name.split_inclusive(['/', '-', '_', '.', ' ']) {
        let word = piece.trim_end_matches(['/', '-', '_', '.', ' ']);
        let (letters, digits) = word.split_at(word.trim_end_matches(|c: char| c.is_ascii_digit()).len());
        if digits.is_empty() || !matches!(letters, "" | "v" | "V" | "r" | "rc" | "cp" | "python") {
            plain += piece;
            continue;
        }
        // However many parts a number has, it is one mark.
        match plain.strip_suffix(['.', '_', '-']).filter(|head| head.ends_with('#')) {
            Some(head) => plain.truncate(head.len()),
            None => plain.push('#'),
        }
        plain += &piece[word.len()..];
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_numbers_are_told_from_other_digits() {
        assert_eq!(without_versions("sdk-6.4.8/v2/conv2d.cpython-310-x86.so.1.3"), "sdk-#/#/conv2d.cpython-#-x86.so.#");
        assert_eq!(without_versions("sdk-6.4.15.2/lib32"), without_versions("sdk-7/lib32"));
        assert_ne!(without_versions("lib32/a"), without_versions("lib64/a"));
    }
}
