//! Neuron firmware: the libraries and archives that AWS ships it in, and the images that they hold.

use std::collections::BTreeMap;

use npuscope_ledger::{
    ArtifactId, Difference, Digest, EvidenceClass, Fact, Finding, Ledger, Source, compare_keyed, text,
};
use npuscope_neuron::firmware::{
    Container, Content, Globstruct, ImageName, Packaging, Role,
    diff::{Comparison, compare_images},
    facts::{self, ContainerFact, ImageFact},
    image_in_object,
};
use npuscope_unpack::{Child, Names};
use serde::{Deserialize, Serialize};

use super::{Candidate, Format, Recognition, xtensa::is_xtensa_elf};
use crate::package::File;

/// The name of the format of containers.
pub(crate) const CONTAINERS: &str = "neuron-firmware";

/// A folder of many releases would otherwise be reconciled in every combination.
const MOST_ARCHIVES_PER_LIBRARY: usize = 4;

pub(super) struct Containers;

impl Format for Containers {
    fn name(&self) -> &'static str {
        CONTAINERS
    }

    fn recognise(&self, file: &Candidate) -> Option<Recognition> {
        let container = Container::carve(file.bytes)?;
        let mut names = Names::default();
        let images = container.images.iter();
        let gap = |damage: &_| {
            Finding::error("firmware.damaged", ToString::to_string(damage)).fix("Download or copy the file again.")
        };
        Some(Recognition {
            kind: Some("neuron-firmware"),
            facts: container.facts(file.subject()),
            findings: container.naming_findings(),
            gaps: container.damage.iter().map(gap).collect(),
            children: images
                .map(|image| Child { name: names.unique(&image.label), bytes: file.bytes.slice(image.range.clone()) })
                .collect(),
        })
    }
}

/// Images, carved or loose. Flat ones have no header, so a name has to say what they are.
pub(super) struct Images;

fn role(name: &str, bytes: &[u8]) -> Option<Role> {
    match ImageName::of_file(name) {
        Some(name) => Some(name.role),
        None if is_xtensa_elf(bytes) => Some(Role::Library(0)),
        None => Globstruct::parse(bytes).map(|_| Role::Dram),
    }
}

impl Format for Images {
    fn name(&self) -> &'static str {
        "neuron-firmware-image"
    }

    fn recognise(&self, file: &Candidate) -> Option<Recognition> {
        if let Some(name) = ImageName::of_object(file.name) {
            let image = Child { name: name.to_string(), bytes: file.bytes.slice(image_in_object(file.bytes)?) };
            return Some(Recognition { children: vec![image], ..Recognition::default() });
        }
        let content = Content::read(role(file.name, file.bytes)?, file.bytes)?;
        let name = file.name.rsplit('/').next().unwrap_or(file.name);
        let kind = (!matches!(content, Content::Library(_))).then_some("firmware-image");
        Some(Recognition { kind, facts: content.facts(name, file.subject()), ..Recognition::default() })
    }

    fn diff(&self, old: &File, new: &File) -> Vec<Finding> {
        let comparisons = role(&new.path, &new.bytes).map(|role| compare_images(role, [&old.bytes, &new.bytes]));
        comparisons.iter().flatten().flat_map(Comparison::findings).collect()
    }
}

/// The value of a `firmware.reconciliation` fact, which is about a library.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Reconciliation {
    /// The path of the archive that was scanned beside it.
    pub archive: String,
    /// The number of images that are not empty and the same in both.
    pub identical: usize,
    /// The images that both have, with different content.
    pub different: Vec<String>,
    /// The images with content that the archive lacks.
    pub only_in_library: Vec<String>,
    /// The images with content that the library lacks.
    pub only_in_archive: Vec<String>,
}

impl Reconciliation {
    /// The fact's name.
    pub const NAME: &str = "firmware.reconciliation";
}

/// What a scan found in one container.
struct Found {
    id: ArtifactId,
    source: Source,
    images: Vec<ImageFact>,
}

/// Compares each library in `ledger` with the archives in its folder or, if it has none, with the only archive.
pub(crate) fn reconcile(ledger: &mut Ledger) {
    let (mut libraries, mut archives) = (BTreeMap::new(), BTreeMap::new());
    for fact in ledger.facts_named(facts::CONTAINER) {
        let (Some(id), Some(container)) = (fact.subject(), fact.value_as::<ContainerFact>()) else { continue };
        let found = Found { id, source: fact.sources()[0].clone(), images: Vec::new() };
        if container.packaging == Packaging::Library { &mut libraries } else { &mut archives }.insert(id, found);
    }
    if libraries.is_empty() || archives.is_empty() {
        return;
    }
    for fact in ledger.facts_named(facts::IMAGE) {
        if let Some(found) = fact.subject().and_then(|id| libraries.get_mut(&id).or(archives.get_mut(&id))) {
            found.images.extend(fact.value_as());
        }
    }
    let folder = |ledger: &Ledger, id| {
        let artifact = ledger.artifact(id);
        artifact.path[..artifact.path.len() - artifact.file_name().len()].to_owned()
    };
    let mut by_folder = BTreeMap::<_, Vec<_>>::new();
    for archive in archives.values() {
        by_folder.entry(folder(ledger, archive.id)).or_default().push(archive);
    }
    for library in libraries.values() {
        let beside =
            by_folder.get(&folder(ledger, library.id)).or(by_folder.values().next().filter(|_| archives.len() == 1));
        for archive in beside.into_iter().flatten().take(MOST_ARCHIVES_PER_LIBRARY) {
            reconcile_pair(library, archive, ledger);
        }
    }
}

fn reconcile_pair(library: &Found, archive: &Found, ledger: &mut Ledger) {
    let [ours, theirs] =
        [library, archive].map(|found| found.images.iter().map(|image| (image.name.clone(), image.sha256)));
    let mut result = Reconciliation { archive: ledger.artifact(archive.id).path.clone(), ..Reconciliation::default() };
    let empty = Digest::of(&[]);
    for difference in compare_keyed(ours, theirs) {
        match difference {
            Difference::Kept(name, ours, theirs) if ours != theirs => result.different.push(name),
            Difference::Kept(_, digest, _) => result.identical += usize::from(digest != empty),
            Difference::Removed(name, digest) => result.only_in_library.extend((digest != empty).then_some(name)),
            Difference::Added(name, digest) => result.only_in_archive.extend((digest != empty).then_some(name)),
        }
    }
    let class = if result.different.is_empty() && result.identical > 0 {
        EvidenceClass::DifferentiallyVerified
    } else {
        EvidenceClass::StaticVerified
    };
    ledger.add_fact(
        Fact::new(Reconciliation::NAME, &result, class, library.source.clone()).also_from(archive.source.clone()),
    );
    if !result.different.is_empty() {
        let message = format!(
            "{} not the same as in {}: {}",
            text::count(result.different.len(), "image"),
            result.archive,
            result.different.join(", ")
        );
        let fix = "Take both files from one release. `diff` shows what changed between them.";
        ledger.findings.push(Finding::warning("firmware.archive_differs", message).fix(fix).about(library.id));
    }
}
