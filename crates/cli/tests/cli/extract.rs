//! `extract`, which must write what was asked and nothing else.

use npuscope_fixtures::{
    archive::{Tar, gzip, tar, zip},
    elf::{ElfBuilder, Machine},
};

use crate::support::Scratch;

fn listing(scratch: &Scratch) -> String {
    scratch.shell("find . -mindepth 1 ! -type d | LC_ALL=C sort | xargs")
}

#[test]
fn a_member_is_one_file_and_a_container_is_a_folder() {
    let library = ElfBuilder::library(Machine::Arm).bytes(b"code").build();
    let inner = gzip(&tar(&[("lib/blob", &[&[9; 16][..], &library, b"tail"].concat()), ("top", b"2")]));
    let scratch = Scratch::new();
    scratch.write("p", zip(&[("i", &inner)]));
    for (path, out) in [
        ("p::i", "one"),
        ("p::i::lib/blob::elf@0x10", "carved"),
        ("p", "all"),
        ("p::i::", "opened"),
        ("p::i::lib", "part"),
    ] {
        assert_eq!(scratch.json(&["extract", path, "-o", out]).status, 0, "{path}");
    }
    assert_eq!((scratch.read("one"), scratch.read("carved")), (inner, library));
    assert_eq!(scratch.json(&["extract", "p", "-o", "deep", "--recursive"]).status, 0);
    let deep = "./deep/i ./deep/i.unpacked/lib/blob ./deep/i.unpacked/lib/blob.unpacked/elf@0x10 ./deep/i.unpacked/top";
    assert_eq!(
        listing(&scratch),
        format!("./all/i ./carved {deep} ./one ./opened/lib/blob ./opened/top ./p ./part/blob\n")
    );
}

#[test]
#[cfg(unix)]
fn nothing_is_written_outside_or_through_a_link() {
    let scratch = Scratch::new();
    let absolute = scratch.path("absolute");
    let archive = Tar::default()
        .file("../escape", b"1")
        .file(absolute.to_str().unwrap(), b"1")
        .symlink("up", "..")
        .file("up/through", b"1")
        .symlink("here", ".")
        .symlink("chain", "here/..")
        .symlink("here/second", "..")
        .member("hard", b'1', "../t", b"")
        .file("lib/a.so.1", b"library")
        .symlink("lib/a.so", "a.so.1")
        .member("same", b'1', "lib/a.so.1", b"");
    scratch.write("t", archive.build());
    assert_eq!(scratch.json(&["extract", "t", "-o", "out"]).status, 3);
    assert_eq!(listing(&scratch), "./out/here ./out/lib/a.so ./out/lib/a.so.1 ./out/same ./out/up/through ./t\n");
    assert!(!scratch.path("out/up").is_symlink());
    assert_eq!([scratch.read("out/lib/a.so"), scratch.read("out/same")], [b"library"; 2]);
}

#[test]
#[cfg(unix)]
fn what_is_in_the_output_folder_is_left_alone() {
    let scratch = Scratch::new();
    scratch.write("t", tar(&[("a", b"new"), ("d/b", b"new")]));
    scratch.shell(
        "mkdir linked taken shared elsewhere; ln -s ../elsewhere linked/d; printf old > taken/a; mkdir shared/d",
    );
    assert_eq!(["linked", "taken", "shared"].map(|out| scratch.run(&["extract", "t", "-o", out]).status), [2, 2, 0]);
    assert_eq!(listing(&scratch), "./linked/d ./shared/a ./shared/d/b ./t ./taken/a\n");
    assert_eq!(scratch.read("taken/a"), b"old");
}

#[test]
fn duplicates_are_both_written_and_a_damaged_member_is_not() {
    let archive = tar(&[("x", b"1"), ("x", b"2"), ("cut", &[3; 2000])]);
    let scratch = Scratch::new();
    scratch.write("t", &archive[..3000]);
    assert_eq!(scratch.json(&["extract", "t", "-o", "out"]).status, 3);
    assert_eq!(scratch.run(&["extract", "t::cut", "-o", "cut"]).status, 2);
    assert_eq!(listing(&scratch), "./out/x ./out/x#2 ./t\n");
    assert_eq!(scratch.read("out/x#2"), b"2");
}
