//! Xtensa code of other vendors and of real custom operators, against their own tables and Ghidra's decoder.

use serde_json::{Value, json};

use crate::support::{Scratch, corpus, external, table};

/// The files of the external manifest that have one of `names`, or all of them.
fn gathered(names: &[&str]) -> Vec<String> {
    let rows = table(&corpus("external/xtensa.tsv"));
    let named = rows.iter().map(|row| (&row["sha256"][..12], row["path"].rsplit('/').next().unwrap()));
    let wanted = named.filter(|(_, name)| names.is_empty() || names.contains(name));
    wanted.map(|(folder, name)| external(&format!("xtensa/{folder}/{name}"))).collect()
}

/// The counts of `pypcode_oracle.py` for the listing of `path`.
fn against_pypcode(path: &str) -> Value {
    let scratch = Scratch::new();
    scratch.write("oracle.py", include_str!("pypcode_oracle.py"));
    scratch.write("listing.json", scratch.run(&["disasm", "--json", path]).stdout);
    let counts: Value = serde_json::from_str(&scratch.shell("python3 oracle.py listing.json")).unwrap();
    println!("{path}: {counts}");
    assert_eq!(counts["differ"], json!([]), "{path}");
    counts
}

#[test]
fn a_flat_image_is_listed_at_its_base_by_the_rule_asked_for() {
    let scratch = Scratch::new();
    let bundle = [0x3f, 0x22, 0x42, 0x9d, 0, 0, 0, 0];
    scratch.write("code.bin", [&[0x06, 0xcb, 0x00][..], &bundle, &[0x1d, 0xf0].repeat(4)].concat());
    let texts = |rule| {
        let answer = scratch.json(&["disasm", "code.bin", "--base", "0x2e68", "--rule", rule]);
        answer.value("xtensa.listing")["instructions"]
            .as_array()
            .unwrap()
            .iter()
            .map(|line| line["text"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(texts("a"), ["j 0x3198", ".bundle"]);
    assert_eq!(texts("B"), ["j 0x3198", ".bundle", "retw.n", "retw.n", "retw.n", "retw.n"]);
}

#[test]
fn what_is_not_code_is_refused() {
    let scratch = Scratch::new();
    scratch.write("notes.txt", "just text\n");
    scratch.write("noise.bin", npuscope_fixtures::Random(1).bytes(50_000));
    scratch.write("empty", "");
    for file in ["notes.txt", "noise.bin", "empty", env!("CARGO_BIN_EXE_npuscope")] {
        assert_eq!(scratch.run(&["disasm", file]).status, 2, "{file}");
    }
}

#[test]
#[ignore = "needs the corpus and pypcode"]
fn real_custom_op_code_follows_rule_a_and_agrees_with_pypcode() {
    let library = corpus("neff/custom-op/model.neff") + "::sg00/libbuiltincustomop_cpu3.stripped.so";
    assert_eq!(Scratch::new().json(&["show", &library]).value("xtensa.code")["rule"], "A");
    assert!(against_pypcode(&library)["agree"].as_u64().unwrap() > 50_000);
}

#[test]
#[ignore = "needs the external corpus"]
fn external_the_right_rule_tiles_every_run() {
    let cases: [(&[&str], _, _); 3] = [
        (&["xrp0.elf"], "A", Some(6455)),
        (&["libax650x.a", "libax_cvlib.a", "libax_tile_manager.a"], "B", Some(1177)),
        (&["hifi4_tflm_imx8ulp.bin"], "neither", None),
    ];
    for (names, rule, runs) in cases {
        let answers: Vec<_> = gathered(names).iter().map(|file| Scratch::new().json(&["disasm", file])).collect();
        let scores: Vec<_> =
            answers.iter().flat_map(|answer| answer.facts("xtensa.code")).map(|fact| &fact["value"]).collect();
        assert!(!scores.is_empty() && scores.iter().all(|score| score["rule"] == rule), "{scores:#?}");
        let sum = |field| scores.iter().map(|score| score[rule.to_lowercase()][field].as_u64()).sum::<Option<u64>>();
        assert_eq!([sum("runs"), sum("tiled")], [runs; 2]);
    }
}

#[test]
#[ignore = "needs the external corpus and pypcode"]
fn external_other_vendors_code_agrees_with_pypcode_and_is_not_neuron_firmware() {
    let files = gathered(&[]);
    let answer = Scratch::new().json(&[&["scan".to_owned()], &files[..]].concat());
    assert!(answer.list("facts").iter().all(|fact| !fact["name"].as_str().unwrap().starts_with("firmware.")));
    assert!(answer.list("artifacts").iter().all(|artifact| !artifact["kind"].as_str().unwrap().contains("firmware")));

    let code = files.iter().filter(|file| [".a", ".bin", ".elf", ".lib"].iter().any(|end| file.ends_with(end)));
    assert!(code.map(|file| against_pypcode(file)["agree"].as_u64().unwrap()).sum::<u64>() > 50_000);
}
