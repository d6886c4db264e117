//! `scan` and `show` on sound input.

use std::process::Stdio;

use npuscope_fixtures::{
    Random,
    archive::{Tar, ar, cpio, gzip, tar, zip},
    elf::{ElfBuilder, Machine},
    example_package,
    vivante::Table,
};
use serde_json::json;

use crate::support::{Run, Scratch, new_wheel, old_wheel};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/synthetic-sdk.zip");

/// Past the size at which members are streamed and no longer held.
const LARGE: usize = 33 << 20;

#[test]
fn the_example_is_what_the_builder_makes() {
    let scratch = Scratch::new();
    let (built, committed) =
        (scratch.scan("synthetic-sdk.zip", example_package::build()), scratch.json(&["scan", EXAMPLE]));
    assert_eq!(built.list("facts"), committed.list("facts"), "run `cargo run -p npuscope-fixtures --example package`");
    let rows: Vec<_> = built.facts("vivante.chip_table").iter().map(|fact| &fact["value"]["rows"]).collect();
    assert_eq!(rows, [24, 24, 3]);
}

#[test]
fn the_text_leads_with_the_answer() {
    let run = Scratch::new().run(&["scan", EXAMPLE]);
    assert_eq!(run.stdout.lines().next(), Some("synthetic-sdk.zip: NPU content in 3 of 5 files; everything was read"));
    assert!(run.stdout.contains("catalog of 24 configs") && !run.stdout.contains("SYNTHETIC.txt"), "{}", run.stdout);
    assert!(Scratch::new().run(&["scan", EXAMPLE, "--files"]).stdout.contains("SYNTHETIC.txt"));
}

#[test]
fn containers_nest_and_are_told_by_content() {
    let inner = gzip(&cpio(&[("./etc/a", b"deep"), ("empty", b"")]));
    let middle = gzip(&tar(&[("x.a", &ar(&[("odd.o", b"odd"), ("initrd", &inner)]))]));
    let answer = Scratch::new().scan("misnamed.txt", zip(&[("d/m.bin", &middle), ("note.gz", &gzip(b"lone"))]));
    assert_eq!(answer.status, 0);
    answer.assert_holds("misnamed.txt::d/m.bin", &middle);
    answer.assert_holds("misnamed.txt::d/m.bin::x.a::odd.o", b"odd");
    answer.assert_holds("misnamed.txt::d/m.bin::x.a::initrd::etc/a", b"deep");
    answer.assert_holds("misnamed.txt::d/m.bin::x.a::initrd::empty", b"");
    answer.assert_holds("misnamed.txt::note.gz::note", b"lone");
    assert_eq!(answer.artifact("misnamed.txt::d/m.bin")["kind"], "tar+gzip");
}

#[test]
fn chained_gzip_streams_and_chained_archives_are_read_to_the_end() {
    let chained = [tar(&[("a", b"1")]), tar(&[("b", b"2")])].concat();
    let (first, second) = chained.split_at(700);
    let answer = Scratch::new().scan("t", [gzip(first), gzip(second), vec![0; 100]].concat());
    assert_eq!((answer.status, answer.hashed()), (0, vec!["t", "t::a", "t::b"]));

    let answer = Scratch::new().scan("i", [cpio(&[("a", b"1")]), vec![0; 64], gzip(&cpio(&[("b", b"2")]))].concat());
    assert_eq!((answer.status, answer.hashed()), (0, vec!["i", "i::a", "i::after-trailer", "i::after-trailer::b"]));
}

#[test]
fn links_and_devices_are_listed_and_not_followed() {
    let archive = Tar::default()
        .file("a", b"1")
        .symlink("s", "/etc/passwd")
        .member("h", b'1', "a", b"")
        .member("d", b'3', "", b"");
    let answer = Scratch::new().scan("t", archive.build());
    assert_eq!((answer.status, answer.hashed()), (0, vec!["t", "t::a"]));
    assert_eq!(["t::s", "t::h", "t::d"].map(|path| &answer.artifact(path)["kind"]), ["symlink", "hardlink", "device"]);
    assert_eq!(answer.artifact("t::s")["link"], "/etc/passwd");
}

#[test]
#[cfg(unix)]
fn a_folder_is_walked_without_following_links_or_opening_pipes() {
    let scratch = Scratch::new();
    scratch.write("d/sub/a.zip", zip(&[("x", b"1")]));
    scratch.shell("ln -s .. d/sub/loop; mkfifo d/pipe");
    let answer = scratch.json(&["scan", "d/sub/.."]);
    assert_eq!((answer.status, answer.hashed()), (0, vec!["d/sub/a.zip", "d/sub/a.zip::x"]));
    assert_eq!(["d/pipe", "d/sub/loop"].map(|path| &answer.artifact(path)["kind"]), ["device", "symlink"]);
}

#[test]
fn embedded_elf_files_are_carved_at_their_exact_length() {
    let library = Table::synthetic(9).library(Machine::Arm).build();
    let holder = ElfBuilder::library(Machine::X86_64).bytes(&library).bytes(b"\x7fELF is only a word here").build();
    let answer = Scratch::new().scan("blob", [&[1; 77][..], &holder, &[2; 50]].concat());
    answer.assert_holds("blob::elf@0x4d", &holder);
    answer.assert_holds("blob::elf@0x4d::elf@0x100", &library);
    assert_eq!(answer.hashed().len(), 3);
}

#[test]
fn a_streamed_member_gives_the_same_result_as_a_held_one() {
    let library = Table::synthetic(9).library(Machine::Arm).build();
    // The header straddles two of the pieces that the stream is read in.
    let large = [&vec![7; LARGE - 30][..], &library, &[7; 99]].concat();
    let scratch = Scratch::new();
    scratch.write("t", gzip(&tar(&[("large", &large), ("after", b"1")])));
    for memory in ["384MB", "1MB"] {
        let answer = scratch.json(&["scan", "t", "--max-memory", memory]);
        answer.assert_holds("t::large", &large);
        answer.assert_holds(&format!("t::large::elf@{:#x}", LARGE - 30), &library);
        answer.assert_holds("t::after", b"1");
        assert_eq!((answer.status, &answer.value("vivante.chip_table")["rows"]), (0, &json!(9)));
    }
}

#[test]
fn the_ledger_does_not_depend_on_threads_or_the_working_folder() {
    let mut random = Random(5);
    let files: Vec<_> = (0..60).map(|index| (format!("f{index}"), random.bytes(index * 900))).collect();
    let files: Vec<_> = files.iter().map(|(name, content)| (name.as_str(), content.as_slice())).collect();
    let scratch = Scratch::new();
    let path = scratch
        .write("p.zip", zip(&[("a", &gzip(&tar(&files))), ("b", &zip(&files)), ("c", &example_package::build())]));
    for limit in [&[][..], &["--max-members", "70"], &["--max-size", "4MB"]] {
        let scan = |threads, path: &std::path::Path| {
            Run::of(scratch.command().env("RAYON_NUM_THREADS", threads).args(["scan", "--json"]).args(limit).arg(path))
                .stdout
        };
        assert_eq!(scan("1", &path), scan("7", "p.zip".as_ref()), "{limit:?}");
    }
}

#[test]
fn paths_reach_members_folders_and_standard_input() {
    let scratch = Scratch::new();
    let path =
        scratch.write("t", tar(&[("Foo", b"1"), ("Foo::Bar.3", b"2"), ("d/z", &zip(&[("e/x", b"3"), ("y", b"4")]))]));
    scratch.json(&["show", "t::Foo::Bar.3"]).assert_holds("t::Foo::Bar.3", b"2");
    scratch.json(&["show", "t::./d/z::y"]).assert_holds("t::d/z::y", b"4");
    assert_eq!(scratch.json(&["scan", "t::d/z::e/"]).hashed(), ["t::d/z::e/x"]);
    assert_eq!(scratch.json(&["scan", "t::Foo", "t::Foo"]).hashed(), ["t::Foo", "t::Foo#2"]);

    let stdin = Stdio::from(std::fs::File::open(path).unwrap());
    assert!(Run::of(scratch.command().args(["scan", "-", "--files"]).stdin(stdin)).stdout.contains("-::d/z::y"));

    let missing = scratch.run(&["show", "t::d/z::x"]);
    assert_eq!((missing.status, missing.stderr.trim()), (2, r#"error: t::d/z has no member "x"; did you mean e/x?"#));
    assert_eq!(scratch.run(&["scan", "absent"]).status, 2);
}

#[test]
fn show_looks_through_compression() {
    let scratch = Scratch::new();
    scratch.write("lib.so.gz", gzip(&Table::synthetic(9).library(Machine::Arm).build()));
    let answer = scratch.json(&["show", "lib.so.gz"]);
    assert_eq!(answer.value("elf.header")["machine"], "Arm");
    assert_eq!(answer.value("elf.segments").as_array().unwrap().len(), 1);
}

#[test]
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
fn a_compiled_library_reads_the_same_without_section_headers() {
    let scratch = Scratch::new();
    scratch.write("a.c", "#include <math.h>\nint one = 1; double sine(double x) { return sin(x); }");
    scratch.shell("cc -shared -fPIC -Wl,-soname,liba.so.1 a.c -o a.so -lm");
    let mut bare = scratch.read("a.so");
    // e_shoff, then e_shnum and e_shstrndx.
    bare[0x28..0x30].fill(0);
    bare[0x3c..0x40].fill(0);
    scratch.write("bare.so", bare);
    let [full, bare] = ["a.so", "bare.so"].map(|name| scratch.json(&["show", name]).value("elf.dynamic").clone());
    assert_eq!(
        (&full["soname"], &full["needed"][0], &full["exports"]),
        (&json!("liba.so.1"), &json!("libm.so.6"), &json!(2))
    );
    assert_eq!(full, bare);
}

#[test]
#[ignore = "needs the acuitylite wheels"]
fn real_wheel_digests_equal_sha256sum() {
    let scratch = Scratch::new();
    let answer = scratch.json(&["scan", &new_wheel()]);
    let unpack = "mkdir acuitylib/vsi_sdk.tar.gz::; tar xzf acuitylib/vsi_sdk.tar.gz -C acuitylib/vsi_sdk.tar.gz::";
    let sums =
        scratch.shell(&format!("unzip -q {}; {unpack}; find * -type f -print0 | xargs -0 sha256sum", new_wheel()));
    let root = answer.list("artifacts")[0]["path"].as_str().unwrap();
    for (digest, name) in sums.lines().map(|line| line.split_once("  ").unwrap()) {
        assert_eq!(answer.artifact(&format!("{root}::{}", name.replace("::/", "::")))["sha256"], digest);
    }
    assert_eq!((answer.status, sums.lines().count()), (0, 2380));
}

#[test]
#[ignore = "needs the acuitylite wheels"]
fn real_wheels_hold_their_tables_and_catalogs() {
    for (wheel, rows, stride, records) in [(new_wheel(), 528, 616, 534), (old_wheel(), 413, 560, 378)] {
        let answer = Scratch::new().json(&["scan", &format!("{wheel}::acuitylib/vsi_sdk.tar.gz")]);
        let tables = answer.facts("vivante.chip_table");
        assert!(tables.iter().all(|table| table["value"]["rows"] == rows && table["value"]["stride"] == stride));
        let catalog = answer.facts("vivante.catalog")[0];
        let copies = tables.iter().filter(|table| table["subject"] == catalog["subject"]).count();
        assert_eq!((answer.status, &catalog["value"]["records"]), (0, &json!(records)));
        assert!(copies == 5 || rows == 413 && copies > 0, "{copies} copies in libEmulator.so");
    }
}
