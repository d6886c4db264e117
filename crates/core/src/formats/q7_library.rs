//! Custom-op and kernel libraries for Neuron's Q7 cores, and the manifest by which a NEFF lists its own.

use std::collections::{BTreeMap, HashMap};

use npuscope_binary::elf;
use npuscope_ledger::{ArtifactId, Check, Ledger, Status};
use npuscope_neuron::{
    Generation,
    q7::{
        Image, PACKED_SYMBOL, Slot,
        custom_op::{self, Offer},
        kernel,
    },
};
use npuscope_unpack::Child;

use super::{Candidate, Format, Recognition};
use crate::{CheckOptions, Error, Result, Settings, package::File, q7};

/// A manifest lists at most eight libraries of ten functions.
const LARGEST_MANIFEST: usize = 1 << 20;

pub(super) struct Q7Libraries;

impl Format for Q7Libraries {
    fn name(&self) -> &'static str {
        "q7-library"
    }

    fn recognise(&self, file: &Candidate) -> Option<Recognition> {
        if !file.bytes.starts_with(elf::MAGIC) {
            let could_be_manifest = file.name.ends_with(".json") && file.bytes.len() <= LARGEST_MANIFEST;
            return could_be_manifest.then(|| custom_op::read_manifest(file.bytes))?.map(|_| Recognition::default());
        }
        let image = Image::open(file.subject())?;
        Some(match image.offset {
            0 => Recognition { facts: custom_op::library_fact(&image).into_iter().collect(), ..Recognition::default() },
            _ => {
                let library = Child { name: PACKED_SYMBOL.into(), bytes: file.bytes.slice(image.range()) };
                Recognition { children: vec![library], ..Recognition::default() }
            }
        })
    }

    fn check(&self, files: &[&File], options: &CheckOptions, settings: &Settings, ledger: &mut Ledger) -> Result<()> {
        // A packed library is checked as the member that it holds.
        let images = files.iter().filter_map(|file| Some((*file, Image::open(file.subject())?)));
        let images: Vec<_> = images.filter(|(_, image)| image.offset == 0).collect();
        if files[0].id == ArtifactId(0)
            && let Some((file, image)) = images.first()
        {
            return check_named(file, image.clone(), options, settings, ledger);
        }

        let generation = options.chip.as_ref().and_then(|chip| q7::generation(chip, settings));
        let listed = check_manifests(files, &images, ledger);
        let mut offers = BTreeMap::<_, Vec<_>>::new();
        for (file, image) in images {
            let slot = listed.get(&file.id).copied().unwrap_or_else(|| options.slot_of(&file.path));
            if image.is_custom_op() || listed.contains_key(&file.id) {
                let offer = Offer { image, path: file.path.clone(), slot };
                offers.entry(holder(ledger, file.id)).or_default().push(offer);
            } else if image.is_in_bands() && !is_for_another(ledger.artifact(file.id).file_name(), generation) {
                check_kernel(&image, generation, ledger);
            }
        }
        for (holder, offers) in offers {
            match (&options.chip, generation) {
                (_, Some(generation)) => custom_op::check_chip(ledger, holder, generation),
                (Some(_), None) => needs_chip(ledger, holder),
                (None, None) => {}
            }
            custom_op::check_libraries(ledger, holder, &offers);
        }
        Ok(())
    }
}

/// Checks the one library that the user named, whatever it is linked for.
fn check_named(
    file: &File,
    image: Image,
    options: &CheckOptions,
    settings: &Settings,
    ledger: &mut Ledger,
) -> Result<()> {
    let chip =
        options.chip.as_ref().ok_or_else(|| Error::usage("an Xtensa library needs --chip, such as --chip trn1"))?;
    let generation = q7::required_generation(chip, settings)?;
    if image.is_kernel_library() {
        kernel::check(ledger, &image, generation);
        return Ok(());
    }
    let slot = options.slot_of(&file.path);
    if slot.is_none() && image.is_custom_op() {
        return Err(file.error("its name does not say which core loads it; give --core N or --core single"));
    }
    custom_op::check_chip(ledger, file.id, generation);
    custom_op::check_libraries(ledger, file.id, &[Offer { image, path: file.path.clone(), slot }]);
    Ok(())
}

/// Checks each manifest among `files`, and returns the slots that they give to libraries.
fn check_manifests(
    files: &[&File],
    images: &[(&File, Image)],
    ledger: &mut Ledger,
) -> HashMap<ArtifactId, Option<Slot>> {
    let packed = format!("::{PACKED_SYMBOL}");
    let by_path: HashMap<_, _> =
        images.iter().map(|(file, _)| (file.path.trim_end_matches(&packed), file.id)).collect();
    let mut slots = HashMap::new();
    for file in files.iter().filter(|file| !file.bytes.starts_with(elf::MAGIC)) {
        // A manifest by itself has no libraries to speak of.
        let Some(libraries) = custom_op::read_manifest(&file.bytes).filter(|_| file.id != ArtifactId(0)) else {
            continue;
        };
        let folder = &file.path[..file.path.len() - ledger.artifact(file.id).file_name().len()];
        let mut unreadable = Vec::new();
        for library in &libraries {
            match by_path.get(format!("{folder}{}", library.member.trim_start_matches("./")).as_str()) {
                Some(id) => drop(slots.insert(*id, custom_op::slot_in_manifest(library))),
                None => unreadable.push(library.member.as_str()),
            }
        }
        custom_op::check_manifest(ledger, file.id, &libraries, &unreadable);
    }
    slots
}

fn check_kernel(image: &Image, generation: Option<Generation>, ledger: &mut Ledger) {
    match generation {
        Some(generation) => drop(kernel::check(ledger, image, generation)),
        None => needs_chip(ledger, image.subject.id),
    }
}

fn needs_chip(ledger: &mut Ledger, subject: ArtifactId) {
    let check =
        Check::new("q7.chip", Status::Unknown, "it holds code for Neuron's Q7 cores, and no Neuron chip was named");
    ledger.add_check(check.about(subject), "q7.unknown_chip", "Give --chip trn1, trn2 or trn3.");
}

/// Whether a library from a firmware container is named for another generation than the one asked about.
fn is_for_another(name: &str, generation: Option<Generation>) -> bool {
    let named =
        Generation::ALL.into_iter().rev().find(|it| name.contains(&format!("{}_Q7_", it.name().to_uppercase())));
    named.zip(generation).is_some_and(|(named, asked)| named != asked)
}

/// The NEFF that holds an artifact, or else the input.
fn holder(ledger: &Ledger, id: ArtifactId) -> ArtifactId {
    let mut above = std::iter::successors(Some(id), |id| ledger.artifact(*id).parent);
    above.find(|id| ledger.artifact(*id).kind == "neff").unwrap_or_default()
}
