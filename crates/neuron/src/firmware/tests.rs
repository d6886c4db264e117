//! Carving and comparing containers that the system's toolchain links.

use std::{collections::BTreeMap, fs, sync::LazyLock};

use npuscope_fixtures::{
    Random,
    firmware::{self as fixture, Firmware, Linking},
};
use npuscope_ledger::{ArtifactId, Subject};

use super::{
    diff::{CoreDiff, Outcome, Topic, Verdict},
    *,
};
use crate::Generation;

/// The library with its symbols, and stripped.
fn link(firmware: &Firmware, linking: &Linking) -> [Vec<u8>; 2] {
    let folder = tempfile::tempdir().unwrap();
    let paths = ["internal.so", "stripped.so"].map(|name| folder.path().join(name));
    linking.link(&firmware.images(), &paths[0]);
    fixture::strip(&paths[0], &paths[1]);
    paths.map(|path| fs::read(path).unwrap())
}

static TWO_GENERATIONS: LazyLock<[Vec<u8>; 2]> =
    LazyLock::new(|| link(&Firmware::cayman_and_mariana(), &Linking::default()));

fn assert_carves(bytes: &[u8], images: &[fixture::Image], case: &str) {
    let container = Container::carve(bytes).unwrap_or_else(|| panic!("{case}: not recognised"));
    let carved: BTreeMap<_, _> = container.images.iter().map(|image| (image.label.as_str(), image.bytes)).collect();
    let wrong: Vec<_> = images
        .iter()
        .filter(|image| carved.get(image.name.as_str()) != Some(&&image.bytes[..]))
        .map(|image| &image.name)
        .collect();
    assert!(wrong.is_empty(), "{case}: {wrong:?}");
    assert_eq!((container.images.len(), container.damage), (images.len(), vec![]), "{case}");
}

/// The sequencer's and the compute cores' comparison from CAYMAN to MARIANA.
fn compare(bytes: &[u8]) -> [CoreDiff; 2] {
    let container = Container::carve(bytes).unwrap();
    compare_generations(&container).try_into().unwrap()
}

fn compare_generations(container: &Container) -> Vec<CoreDiff> {
    let names = ["CAYMAN", "MARIANA"];
    diff::compare(names, names.map(|name| container.cores().filter(|core| core.generation == name).collect()))
}

fn topic(diff: &CoreDiff, topic: Topic) -> &diff::Comparison {
    diff.comparisons.iter().find(|comparison| comparison.topic == topic).unwrap()
}

#[test]
fn every_image_is_carved_under_its_name_however_the_library_is_linked() {
    let in_source_order = vec!["-fno-toplevel-reorder"];
    let linkings = [
        Linking::default(),
        Linking {
            flags: vec!["-fno-toplevel-reorder", "-Wl,-z,noseparate-code,-Ttext-segment=0x400000"],
            ..Linking::default()
        },
        Linking { shuffle: Some(1), ..Linking::default() },
        Linking { without_resolvers: true, ..Linking::default() },
        Linking { shuffle: Some(2), without_resolvers: true, flags: in_source_order },
    ];
    let mut uneven = Firmware::cayman_and_mariana();
    uneven.generations[0].libraries.truncate(2);
    uneven.generations[1].builds = vec!["PERF"];
    let cases = [
        (Firmware::cayman_and_mariana(), &linkings[..]),
        (Firmware::five_generations(), &linkings[..3]),
        (uneven, &linkings[..4]),
    ];
    for (number, (firmware, linkings)) in cases.iter().enumerate() {
        let images = firmware.images();
        for linking in *linkings {
            for (bytes, kind) in link(firmware, linking).iter().zip(["with symbols", "stripped"]) {
                assert_carves(bytes, &images, &format!("container {number} {kind}, {linking:?}"));
            }
        }
    }
    assert_eq!(cases[1].0.images().len(), 386);
}

#[test]
fn an_archive_gives_the_same_images() {
    let (folder, images) = (tempfile::tempdir().unwrap(), &Firmware::cayman_and_mariana().images()[..12]);
    fixture::archive(images, &folder.path().join("a.a"));
    let bytes = fs::read(folder.path().join("a.a")).unwrap();
    assert_carves(&bytes, images, "archive");
    assert!(matches!(Container::carve(&bytes[..bytes.len() / 2]).unwrap().damage[..], [Damage::Member { .. }, ..]));
}

#[test]
fn undefined_getters_and_identical_images_are_noted() {
    let container = Container::carve(&TWO_GENERATIONS[0]).unwrap();
    assert_eq!(container.undefined, ["SUNDA_Q7_POOL_RELEASE_EXTISA_0_JSON", "SUNDA_Q7_POOL_RELEASE_EXTISA_0_SO"]);
    let sets = container.identical_images();
    let labels: Vec<Vec<_>> = sets.iter().map(|set| set.iter().map(|image| image.label.as_str()).collect()).collect();
    assert!(labels.contains(&vec![
        "CAYMAN_Q7_POOL_DYNAMIC_KERNEL_LOAD_PERF_IRAM",
        "CAYMAN_Q7_POOL_DYNAMIC_KERNEL_LOAD_TEST_IRAM"
    ]));
}

#[test]
fn a_getter_that_points_outside_the_file_is_damage() {
    let mut bytes = TWO_GENERATIONS[0].clone();
    let size_at = memchr::memmem::find(&bytes, &[0x48, 0x89, 0x07, 0x48, 0xc7, 0x06]).unwrap() + 6;
    bytes[size_at + 3] = 0x7f;
    let container = Container::carve(&bytes).unwrap();
    assert!(matches!(&container.damage[..], [Damage::Outside { image, .. }] if image == "CAYMAN_NX_POOL_PERF_IRAM"));
    assert_eq!(container.images.len(), 91);
}

#[test]
fn cayman_to_mariana_gives_the_published_findings() {
    let [sequencer, compute] = compare(&TWO_GENERATIONS[0]);
    assert_eq!([sequencer.clone(), compute.clone()], compare(&TWO_GENERATIONS[1]));
    let expected = [
        (
            &sequencer,
            Topic::Reset,
            Outcome::Moved,
            "reset moves by +0x1c (boot 0x1dc -> 0x1f8, halt 0x1e8 -> 0x204, entry 0x90)",
        ),
        (&sequencer, Topic::Opcodes, Outcome::Same, "55 of 178 slots are handled on both (from opcode 0x41)"),
        (&sequencer, Topic::Handlers, Outcome::Same, "the same 41 handlers"),
        (&sequencer, Topic::Bridge, Outcome::Same, "0xf0 is handled on both"),
        (
            &sequencer,
            Topic::Cam,
            Outcome::Changed,
            "the CAM is disarmed (46 capture records before, 0 capture records now)",
        ),
        (&compute, Topic::Reset, Outcome::Same, "reset does not move (boot 0x200, halt 0x20c, entry 0x90)"),
        (&compute, Topic::Kernels, Outcome::Moved, "the same 19 kernel keys (14 rows moved, none rerouted)"),
        (&compute, Topic::Generators, Outcome::Changed, "Xorwow(SW) gives way to Xorwow(TIE) and Lfsr"),
        (&compute, Topic::Dequantisation, Outcome::Same, "the same 2 dequantisation names"),
    ];
    for (core, name, outcome, summary) in expected {
        assert_eq!((topic(core, name).outcome, topic(core, name).summary.as_str()), (outcome, summary));
    }
    assert_eq!(topic(&sequencer, Topic::Sources).added, ["addr_bits.hpp"]);
    assert!(topic(&compute, Topic::Sections).details[0].contains(".text 0x6f1e -> 0x6f66 (+0x48)"));
}

#[test]
fn changes_are_told_from_moves() {
    let mut firmware = Firmware::cayman_and_mariana();
    let [old, new] = &mut firmware.generations[..] else { unreachable!() };
    (new.dispatch.base, new.dispatch.slots, new.dispatch.sites) = (0x30, 188, vec![(0x1001, 0x300)]);
    new.dispatch.handled.retain(|opcode| *opcode != 0x96 && *opcode < 0xec);
    new.dispatch.handled.push(0x30);
    new.libraries = old.libraries.clone();
    let rows = &mut new.libraries[0].rows;
    (rows[0].2, rows[1].2) = (rows[1].2, rows[0].2);
    rows.retain(|row| row.0 != 0x45 && (row.0, row.1) != (0xf0, 1));
    new.libraries[0].as_notes = true;
    new.libraries[0].named = vec![("topk", 0x100)];

    let [sequencer, compute] = compare(&link(&firmware, &Linking::default())[1]);
    assert_eq!(topic(&sequencer, Topic::Opcodes).added, ["0x30 Exponential"]);
    assert_eq!(
        topic(&sequencer, Topic::Opcodes).removed,
        ["0x96 Sort", "0xf0 ExtendedInst", "0xf1 DmaGatherTranspose", "0xf2 NonzeroWithCount"]
    );
    assert_eq!(topic(&sequencer, Topic::Bridge).summary, "the 0xf0 bridge is gone");
    let kernels = topic(&compute, Topic::Kernels);
    assert_eq!((kernels.added.len(), kernels.removed.len(), compute.verdict), (1, 1, Verdict::Changed));
    let rerouted: Vec<_> = kernels.details.iter().filter(|detail| detail.contains("rerouted")).collect();
    let expected = [
        "library 0 0x7c CrossLaneReduceArith: rerouted, it now leads where 0x7e did",
        "library 0 0x7e Iota: rerouted, it now leads where 0x7c did",
        "library 3 0x45 Pool: rerouted, it was served by library 0",
    ];
    assert_eq!(rerouted, expected);
}

#[test]
fn carved_tables_route_like_the_built_in_ones() {
    let container = Container::carve(&TWO_GENERATIONS[1]).unwrap();
    for generation in [Generation::Cayman, Generation::Mariana, Generation::MarianaPlus] {
        let (carved, published) =
            (PoolDispatch::carved(&container, generation).unwrap(), PoolDispatch::published(generation));
        assert!(carved.legal().eq(published.legal()) && carved.keys().eq(published.keys()));
        assert!(matches!((carved.legal_origin, carved.rows_origin), (Origin::Carved(_), Origin::Carved(_))));
    }
    assert!(matches!(PoolDispatch::carved(&container, Generation::Sunda), Err(NoDispatch::Generation { .. })));
}

#[test]
fn damaged_containers_never_panic() {
    let mut firmware = Firmware::cayman_and_mariana();
    for generation in &mut firmware.generations {
        generation.builds = vec!["DEBUG"];
        (generation.sequencer.code_size, generation.compute.code_size) = (0x800, 0x280);
        (generation.sequencer.data_size, generation.compute.data_size) = (0x900, 0x200);
        generation.dispatch.sites = vec![(0x300, 0x100)];
        generation.libraries = vec![fixture::KernelLibrary::new("7e:10 f0/3:20", 0x100)];
    }
    let mut random = Random(6);
    for original in link(&firmware, &Linking::default()) {
        for _ in 0..150 {
            let bytes = (0..8).fold(original.clone(), |bytes, _| {
                Some(random.mutate(&bytes)).filter(|it| it.len() == bytes.len()).unwrap_or(bytes)
            });
            let Some(container) = Container::carve(&bytes) else { continue };
            assert!(container.facts(Subject { id: ArtifactId(0), bytes: &bytes }).len() > container.images.len());
            assert!(compare_generations(&container).iter().all(|diff| diff.verdict != Verdict::Identical));
        }
    }
    let library =
        fixture::KernelLibrary { as_notes: true, ..fixture::KernelLibrary::new("7e:10 f0/3:20", 0x40) }.build();
    assert!((0..3000).filter(|_| KernelLibrary::parse(&random.mutate(&library)).is_some()).count() > 1000);
}
