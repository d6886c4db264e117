use npuscope_fixtures::{
    archive::{Tar, gzip, tar, zip},
    elf::Machine,
};

use super::{CHIP, Files, library, public_table};
use crate::support::{Answer, Scratch};

fn diff(old: impl AsRef<[u8]>, new: impl AsRef<[u8]>) -> Answer {
    let scratch = Scratch::new();
    scratch.write("a", old);
    scratch.write("b", new);
    scratch.json(&["diff", "a", "b"])
}

/// Each file's change with its old and new path, sorted.
fn files(diff: &Answer) -> Vec<String> {
    let path = |id: &serde_json::Value| {
        id.as_u64().map_or("-", |id| diff.list("artifacts")[id as usize]["path"].as_str().unwrap())
    };
    let line = |file: &serde_json::Value| {
        format!("{} {} {}", file["change"].as_str().unwrap(), path(&file["old"]), path(&file["new"]))
    };
    let mut lines: Vec<_> = diff.value("diff.files").as_array().unwrap().iter().map(line).collect();
    lines.sort();
    lines
}

#[test]
fn one_changed_value_in_a_nested_archive_is_named_with_its_chip() {
    let scratch = Scratch::new();
    scratch.write("a.whl", Files::simulator(&public_table()).inside("sdk-1.0").wheel());
    scratch.write("b.whl", Files::simulator(&public_table().with(CHIP, "NNCoreCount", 7)).inside("sdk-1.1").wheel());
    let found = scratch.json(&["diff", "a.whl", "b.whl"]);
    assert_eq!(found.status, 1);
    assert_eq!(
        found.messages("diff.chip_changed"),
        ["chip 0x9f (0x8000,0x8002,0x5080009,0x6000000,0x9f): NNCoreCount 6 -> 7"]
    );
    assert!(found.messages("diff.fact").is_empty() && found.messages("diff.added").is_empty());
    assert!(scratch.run(&["diff", "a.whl", "b.whl"]).stdout.contains("NNCoreCount 6 -> 7: 0x9f"));
}

#[test]
fn chips_configs_and_versions_are_reported_across_word_sizes() {
    let (new, mut old) = (public_table(), public_table());
    old.chips.retain(|chip| chip.identity[4] != CHIP);
    let build = |table: &npuscope_fixtures::vivante::Table, machine, version: &str| {
        table.library(machine).object("vsimConfigs", &table.catalog()).bytes(version.as_bytes()).build()
    };
    let found =
        diff(build(&old, Machine::Arm, "$VERSION$6.4.6:1$"), build(&new, Machine::Aarch64, "$VERSION$6.4.8:2$"));
    assert!(matches!(found.messages("diff.chip_added")[..], [only] if only.starts_with("chip 0x9f ")));
    assert!(matches!(found.messages("diff.config_added")[..], [only] if only.contains("SYNTHETIC_PID0X9F")));
    assert_eq!(found.messages("diff.version"), ["version string 6.4.6:1 -> 6.4.8:2"]);
    assert!(found.messages("diff.chip_changed").is_empty() && found.messages("diff.layout").is_empty());
}

#[test]
fn members_pair_across_versions_renames_and_containers() {
    let inner = |name, content| gzip(&tar(&[(name, content)]));
    let old = tar(&[
        ("v1/same", b"same"),
        ("v1/conv1d.cpython-38.so", b"one"),
        ("v1/conv2d.cpython-38.so", b"two"),
        ("first-name", b"moved whole"),
        ("gone", b"gone"),
        ("layer-a", &inner("lib/deep.txt", b"before")),
    ]);
    let new = tar(&[
        ("v2/same", b"same"),
        ("v2/conv2d.cpython-310.so", b"TWO"),
        ("v2/conv1d.cpython-310.so", b"ONE"),
        ("other/second-name", b"moved whole"),
        ("fresh", b"fresh"),
        ("opt/lib/deep.txt", b"after"),
    ]);
    let found = diff(old, new);
    assert_eq!(
        files(&found),
        [
            "added - new:b::fresh",
            "changed old:a new:b",
            "changed old:a::layer-a::lib/deep.txt new:b::opt/lib/deep.txt",
            "changed old:a::v1/conv1d.cpython-38.so new:b::v2/conv1d.cpython-310.so",
            "changed old:a::v1/conv2d.cpython-38.so new:b::v2/conv2d.cpython-310.so",
            "removed old:a::gone -",
            "removed old:a::layer-a -",
            "renamed old:a::first-name new:b::other/second-name",
            "renamed old:a::v1/same new:b::v2/same",
        ]
    );
}

#[test]
fn a_change_that_nothing_explains_is_still_listed() {
    let found = diff(library("one", &[]).build(), library("two", &[]).build());
    assert!(found.status == 1 && found.messages("diff.changed")[0].contains("no known content"));
    let repacked = diff(zip(&[("x", b"x")]), tar(&[("x", b"x")]));
    assert_eq!((repacked.status, files(&repacked)), (1, vec!["changed old:a new:b".into()]));
    let [old, new] = ["one", "two"].map(|target| Tar::default().symlink("link", target).build());
    assert!(diff(old, new).messages("diff.changed")[1].contains("link to one -> two"));
}

#[test]
fn a_folder_equals_its_archive_and_a_gap_is_no_pass() {
    let (scratch, files) = (Scratch::new(), Files::simulator(&public_table()));
    files.write_to(&scratch, "sdk");
    scratch.write("sdk.tar", files.tar());
    assert_eq!(scratch.json(&["diff", "sdk", "sdk.tar"]).status, 0);
    let cut = &files.tar()[..2000];
    assert_eq!(diff(cut, cut).status, 3);
}

#[test]
fn saved_ledgers_are_compared_as_deep_as_their_facts() {
    let scratch = Scratch::new();
    for (name, cores) in [("a", 6), ("b", 7)] {
        scratch.write(name, Files::simulator(&public_table().with(CHIP, "NNCoreCount", cores)).wheel());
        scratch.write(&format!("{name}.scan"), scratch.run(&["scan", name, "--json"]).stdout);
        scratch.write(&format!("{name}.chip"), scratch.run(&["chip", "0x9f", "--sdk", name, "--json"]).stdout);
    }
    assert_eq!(scratch.json(&["diff", "a.scan", "a"]).status, 0);
    for new in ["b.scan", "b"] {
        let found = scratch.json(&["diff", "a.scan", new]);
        assert_eq!(found.messages("diff.fact"), ["vivante.chip_table: the same size, but other bytes"]);
    }
    assert!(
        scratch.json(&["diff", "a.chip", "b.chip"]).messages("diff.fact").contains(&"chip.feature.NNCoreCount: 6 -> 7")
    );
}
