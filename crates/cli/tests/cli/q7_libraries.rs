//! `check` and `extract --prelink` on Q7 libraries.

use npuscope_fixtures::{
    elf::{ElfBuilder, Machine},
    q7::Library,
};
use serde_json::json;

use crate::support::{Answer, Scratch, corpus, external};

fn check(name: &str, library: &Library, options: &[&str]) -> Answer {
    let scratch = Scratch::new();
    scratch.write(name, library.build());
    scratch.json(&[&["check", name], options].concat())
}

/// Eight libraries in a folder, each passed to `change` with its core.
fn check_build(change: impl Fn(usize, &mut Library)) -> Answer {
    let scratch = Scratch::new();
    for core in 0..8 {
        let mut library = Library::custom_op(core);
        change(core, &mut library);
        scratch.write(&format!("build/libop_cpu{core}.so"), library.build());
    }
    scratch.json(&["check", "build", "--chip", "trn1"])
}

#[test]
fn a_custom_op_passes_only_on_its_core_and_chip() {
    let library = Library::custom_op(3).with_vectors(0x1000);
    let own = check("libop_cpu3.so", &library, &["--chip", "trn1"]);
    assert_eq!((own.status, own.codes()), (0, vec![]));
    assert_eq!(
        *own.value("q7.library"),
        json!({"core": 3, "base": "0x84600000", "entry": "0x84600000", "size": 0x1108})
    );
    assert_eq!(own.value("q7.headroom")["free"], 0x20_0000 - 0x1108);
    for (options, code) in [
        (["--chip", "trn1", "--core", "0"], "q7.wrong_core"),
        (["--chip", "trn1", "--core", "single"], "q7.wrong_core"),
        (["--chip", "trn2", "--core", "3"], "q7.no_custom_ops"),
    ] {
        let answer = check("libop_cpu3.so", &library, &options);
        assert_eq!((answer.status, answer.codes()), (1, vec![code]));
    }
    let scratch = Scratch::new();
    scratch.write("libop.so", library.build());
    assert!(scratch.run(&["check", "libop.so", "--chip", "trn1"]).stderr.contains("--core"));
    assert!(scratch.run(&["check", "libop.so", "--core", "3"]).stderr.contains("--chip"));
    assert_eq!(scratch.json(&["check", ".", "--chip", "trn1"]).status, 3);
}

#[test]
fn bss_vectors_and_entry_are_held_to_their_limits() {
    let codes = |core: &str, change: fn(&mut Library)| {
        let mut library = Library::custom_op(0);
        change(&mut library);
        check("op.so", &library, &["--chip", "trn1", "--core", core]).codes().join(" ")
    };
    assert_eq!(codes("0", |library| library.loads[1].bss = 0x20_0000 - 0x108), "");
    assert_eq!(codes("0", |library| library.loads[1].bss = 0x20_0000 - 0x107), "q7.slice_overflow");
    assert_eq!(codes("single", |library| library.loads[1].bss = 0x20_0000), "");
    assert_eq!(codes("0", |library| library.loads[1].address = 0x8_0000), "q7.slice_overflow");
    assert_eq!(codes("0", |library| *library = library.clone().with_vectors(0x1001)), "q7.vectors_overflow");
    assert_eq!(
        codes("0", |library| (library.entry, library.loads[1].permissions) = (0x8400_0100, "rwx")),
        "q7.bad_entry"
    );
}

#[test]
fn a_packed_library_is_checked_once() {
    let scratch = Scratch::new();
    scratch.write(
        "op_cpu5.packed.so",
        ElfBuilder::module(Machine::Arm).object("lib_func", &Library::custom_op(5).build()).build(),
    );
    let answer = scratch.json(&["check", "op_cpu5.packed.so", "--chip", "trn1"]);
    assert_eq!((answer.status, answer.facts("q7.library").len(), answer.check("q7.core")), (0, 1, "pass"));
    let found = scratch.json(&["q7", "locate", "0x84a00104", "--chip", "trn1", "--image", "op_cpu5.packed.so"]);
    assert_eq!(*found.value("q7.section"), json!({"name": ".data", "offset": "0x4"}));
}

#[test]
fn siblings_may_differ_only_by_rebasing() {
    let same = check_build(|_, _| {});
    assert_eq!((same.status, same.check("q7.siblings")), (0, "pass"));
    // The three bits of the core number, spread over a bundle in some layout of its own.
    let scattered = check_build(|core, library| {
        library.loads[0].bytes[13..16].copy_from_slice(&[4, 1, 2].map(|bit| core as u8 & bit))
    });
    assert_eq!((scattered.status, scattered.codes()), (0, vec!["q7.opaque_bundles"]));

    // In data, in an instruction, in a bundle, and in the first library.
    for (odd, load, at) in [(5, 1, 4), (5, 0, 7), (5, 0, 14), (0, 1, 4)] {
        let answer = check_build(|core, library| library.loads[load].bytes[at] ^= u8::from(core == odd));
        assert_eq!((answer.status, answer.codes()), (1, vec!["q7.siblings_differ"]));
        assert!(answer.list("findings")[0]["message"].as_str().unwrap().starts_with(&format!("core {odd}'s")));
    }
    assert_eq!(check_build(|core, library| library.loads[1].bss += core / 7).codes(), ["q7.siblings_differ"]);
}

#[test]
fn a_manifest_gives_each_library_its_core() {
    let scratch = Scratch::new();
    let entry = |core: u32, name: &str| json!({"cpu_id": core, "library": name, "total_cpus": 2, "functions": []});
    scratch.write("sg00/a.so", Library::custom_op(0).build());
    scratch.write("sg00/b.so", Library::custom_op(1).build());
    for (names, codes) in [
        (["a.so", "b.so"], &[][..]),
        (["b.so", "a.so"], &["q7.wrong_core", "q7.wrong_core"]),
        (["a.so", "c.so"], &["q7.bad_manifest", "q7.unknown_core"]),
    ] {
        scratch
            .write("sg00/ucode_lib.json", json!({"ucode_lib": [entry(1, names[1]), entry(0, names[0])]}).to_string());
        assert_eq!(scratch.json(&["check", "sg00", "--chip", "trn1"]).codes(), codes);
    }
}

#[test]
fn a_kernel_library_is_staged_or_nothing_is_written() {
    let bundle = vec![0x3f, 0, 0, 1, 0, 0, 0, 0];
    let mut misplaced = Library::kernel(vec![0; 8], vec![0; 4], &[]);
    misplaced.loads[1].address = 0x110_0000;
    for (library, checked, codes, extracted) in [
        (Library::kernel(vec![0; 8], vec![0; 4], &[(0x200_0000, 5, 0, 0x100_0004)]), 0, &[][..], 0),
        (Library::kernel(bundle, vec![0; 4], &[(0x100_0000, 20, 0, 0)]), 0, &["q7.opaque_bundles"], 3),
        (Library::kernel(vec![0; 0x8004], vec![0; 4], &[]), 1, &["q7.prelink_region"], 1),
        (misplaced, 1, &["q7.wrong_band"], 0),
    ] {
        let scratch = Scratch::new();
        scratch.write("k.so", library.build());
        let answer = scratch.json(&["check", "k.so", "--chip", "trn3"]);
        assert_eq!((answer.status, answer.codes().as_slice()), (checked, codes));
        assert_eq!(scratch.run(&["extract", "k.so", "--prelink", "-o", "out"]).status, extracted);
        assert_eq!(scratch.path("out").exists(), extracted == 0);
    }
    assert_eq!(check("k.so", &Library::kernel(vec![0; 8], vec![0; 4], &[]), &["--chip", "maverick"]).status, 3);
}

#[test]
fn damaged_siblings_never_crash_the_check() {
    let (scratch, mut random) = (Scratch::new(), npuscope_fixtures::Random(11));
    for build in 0..300 {
        for core in 0..2 {
            let library = Library::custom_op(core).with_vectors(4).build();
            let bytes = if (build + core) % 3 == 0 { library } else { random.mutate(&library) };
            scratch.write(&format!("all/{build}/op_cpu{core}.so"), bytes);
        }
    }
    assert_eq!(scratch.run(&["check", "all", "--chip", "trn1"]).status, 1);
}

#[test]
#[ignore = "needs NPUSCOPE_CORPUS"]
fn real_custom_ops_pass_on_trn1_and_on_their_own_cores_only() {
    let (scratch, model) = (Scratch::new(), corpus("neff/custom-op/model.neff"));
    let answer = scratch.json(&["check", &model, "--chip", "trn1"]);
    assert_eq!((answer.status, answer.check("q7.siblings"), answer.check("q7.manifest")), (0, "pass", "pass"));
    let found =
        answer.facts("q7.library").into_iter().map(|fact| json!([fact["value"]["core"], fact["value"]["base"]]));
    let expected = (0..8u32).map(|core| json!([core, format!("{:#x}", 0x8400_0000 + core * 0x20_0000)]));
    assert_eq!(found.collect::<Vec<_>>(), expected.collect::<Vec<_>>());

    let later = scratch.json(&["check", &model, "--chip", "trn2"]);
    let failed = later.list("findings").iter().filter(|finding| finding["severity"] == "error");
    assert_eq!(failed.map(|finding| &finding["code"]).collect::<Vec<_>>(), ["neff.wrong_chip", "q7.no_custom_ops"]);

    let library = format!("{model}::sg00/libbuiltincustomop_cpu3.stripped.so");
    let misplaced = scratch.json(&["check", &library, "--chip", "trn1", "--core", "0"]);
    assert_eq!((misplaced.status, misplaced.codes()), (1, vec!["q7.wrong_core"]));
    let entry = scratch.json(&["q7", "locate", "0x846095fc", "--chip", "trn1", "--image", &library]);
    assert_eq!(*entry.value("q7.section"), json!({"name": ".text", "offset": "0x95fc"}));
}

#[test]
#[ignore = "needs NPUSCOPE_EXTERNAL"]
fn external_cadence_libraries_of_another_chip_are_refused() {
    let scratch = Scratch::new();
    let fixed = scratch.json(&["check", &external("xtensa/de73960c8dea/dsp_dummy_algo_flo.lib"), "--chip", "trn1"]);
    assert_eq!((fixed.status, fixed.codes()), (1, vec!["q7.wrong_core"]));
    let split = external("xtensa/43786cb38da2/dsp_dummy_algo_pisl.lib");
    let staged = scratch.json(&["extract", &split, "--prelink", "-o", "out"]);
    let record = staged.value("q7.prelink");
    assert_eq!((staged.status, &record["relocations"], &record["in_bundles"]), (3, &json!(51), &json!(6)));
}
