//! Neuron firmware, which is compared core by core and not file by file.

use std::collections::{HashMap, HashSet};

use npuscope_ledger::{ArtifactId, Fact, Finding, Ledger};
use npuscope_neuron::{
    Engine,
    firmware::{
        Container, Core, ImageName,
        diff::{self, CoreDiff, Verdict},
    },
};

use super::{Change, DiffOptions, FileChange};
use crate::{Error, Result, formats::firmware::CONTAINERS, package::File};

/// A file, with its images.
type Carved<'f> = (&'f File, Container<'f>);

fn carve(file: &File) -> Option<Carved<'_>> {
    file.formats.contains(&CONTAINERS).then(|| Some((file, Container::carve(&file.bytes)?)))?
}

/// Compares each container that changed, and takes its images out of `changes`, since the comparison covers them.
///
/// Returns the new id of each such container.
pub(super) fn compare_changed(
    changes: &mut Vec<FileChange>,
    files: &HashMap<ArtifactId, File>,
    ledger: &mut Ledger,
) -> HashSet<ArtifactId> {
    let mut compared = HashSet::new();
    for change in changes.iter_mut().filter(|change| change.change == Change::Changed) {
        let [Some(old), Some(new)] = [change.old, change.new].map(|id| carve(files.get(&id?)?)) else { continue };
        change.explained = report([&old, &new], &generation_pairs(&old.1, &new.1), |_| true, ledger);
        compared.extend([old.0.id, new.0.id]);
    }
    let is_covered = |id: ArtifactId| {
        let mut lineage =
            std::iter::successors(Some(ledger.artifact(id)), |artifact| Some(ledger.artifact(artifact.parent?)));
        lineage.any(|artifact| {
            let is_image =
                ImageName::of_file(&artifact.path).or_else(|| ImageName::of_object(artifact.file_name())).is_some();
            is_image && artifact.parent.is_some_and(|parent| compared.contains(&parent))
        })
    };
    changes.retain(|change| !change.old.into_iter().chain(change.new).all(is_covered));
    compared
}

/// Compares the generations and the engine that `options` select, in the firmware among each side's `files`.
pub(super) fn compare_selected(
    files: [Vec<&File>; 2],
    names: [&str; 2],
    options: &DiffOptions,
    ledger: &mut Ledger,
) -> Result<()> {
    // Either option alone names the generation on both sides.
    let wanted = [options.old.as_deref().or(options.new.as_deref()), options.new.as_deref().or(options.old.as_deref())];
    let [old, new] = [0, 1].map(|side| select(&files[side], names[side], wanted[side]));
    let ((old, old_generation), (new, new_generation)) = (old?, new?);
    let pairs = match (&old_generation, &new_generation) {
        (Some(old), Some(new)) => vec![[old.as_str(), new.as_str()]],
        _ => generation_pairs(&old.1, &new.1),
    };
    let is_selected = |core: &Core| {
        options.engine.as_deref().is_none_or(|wanted| {
            let is_alias =
                Engine::from_name(wanted).is_some_and(|engine| Engine::from_name(core.engine) == Some(engine));
            is_alias || [core.engine, core.name].iter().any(|name| name.eq_ignore_ascii_case(wanted))
        })
    };
    let in_scope = |side: usize| {
        let pairs = &pairs;
        [&old, &new][side].1.cores().filter(move |core| pairs.iter().any(|pair| pair[side] == core.generation))
    };
    if !in_scope(0).chain(in_scope(1)).any(|core| is_selected(&core)) {
        let engines: std::collections::BTreeSet<_> = in_scope(0).chain(in_scope(1)).map(|core| core.engine).collect();
        let wanted = options.engine.as_deref().unwrap_or_default();
        return Err(Error::usage(format!(
            "the firmware has no engine {wanted}; it has {}",
            Vec::from_iter(engines).join(", ")
        )));
    }
    report([&old, &new], &pairs, is_selected, ledger);
    Ok(())
}

/// The fullest container that has the `wanted` generation, and its spelling of that.
fn select<'f>(files: &[&'f File], input: &str, wanted: Option<&str>) -> Result<(Carved<'f>, Option<String>)> {
    let mut all: Vec<_> = files.iter().filter_map(|file| carve(file)).collect();
    all.sort_by_key(|(file, container)| (std::cmp::Reverse(container.images.len()), file.id));
    let Some(fullest) = all.first() else {
        return Err(Error::input(input, "--old, --new and --engine select from Neuron firmware, and this holds none"));
    };
    let Some(wanted) = wanted else { return Ok((all.swap_remove(0), None)) };
    let absent =
        Error::usage(format!("{input} has no firmware for {wanted}; it has {}", fullest.1.generations().join(", ")));
    let found =
        |carved: Carved<'f>| carved.1.find_generation(wanted).map(str::to_owned).map(|name| (carved, Some(name)));
    all.into_iter().find_map(found).ok_or(absent)
}

/// Each generation with itself. Two containers of one generation each are compared even if it is not the same.
fn generation_pairs<'c>(old: &'c Container, new: &'c Container) -> Vec<[&'c str; 2]> {
    let (old, new) = (old.generations(), new.generations());
    if let ([old], [new]) = (&old[..], &new[..]) {
        return vec![[old, new]];
    }
    let mut seen = HashSet::new();
    old.into_iter().chain(new).filter(|name| seen.insert(*name)).map(|name| [name, name]).collect()
}

/// Adds a fact for each core and a finding for each difference. Returns whether there was any.
fn report(
    sides: [&Carved; 2],
    generations: &[[&str; 2]],
    is_selected: impl Fn(&Core) -> bool,
    ledger: &mut Ledger,
) -> bool {
    let mut cores = sides.map(|(_, container)| {
        let mut by_generation = HashMap::<_, Vec<_>>::new();
        container
            .cores()
            .filter(&is_selected)
            .for_each(|core| by_generation.entry(core.generation).or_default().push(core));
        by_generation
    });
    let [old, new] = sides.map(|(file, _)| file.subject().whole());
    let before = ledger.findings.len();
    for pair in generations {
        for diff in diff::compare(*pair, [0, 1].map(|side| cores[side].remove(pair[side]).unwrap_or_default())) {
            ledger.findings.extend(diff.findings().into_iter().map(|finding: Finding| finding.about(sides[1].0.id)));
            ledger.complete &= diff.verdict != Verdict::Incomplete;
            ledger.add_fact(Fact::read(CoreDiff::NAME, diff, new.clone()).also_from(old.clone()));
        }
    }
    ledger.findings.len() > before
}
