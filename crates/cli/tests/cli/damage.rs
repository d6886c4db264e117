//! `scan` on input that is damaged, hostile or past a limit.

use npuscope_fixtures::{
    Random,
    archive::{Tar, Zip, ar, cpio, gzip, tar, zip},
    example_package,
};

use crate::support::Scratch;

/// Ten files that do not compress, so that cutting an archive in half cuts its list in half.
fn ten_files() -> Vec<(String, Vec<u8>)> {
    let mut random = Random(2);
    (0..10).map(|index| (format!("f{index}"), random.bytes(5000))).collect()
}

fn borrowed(files: &[(String, Vec<u8>)]) -> Vec<(&str, &[u8])> {
    files.iter().map(|(name, content)| (name.as_str(), content.as_slice())).collect()
}

#[test]
fn the_intact_members_of_a_cut_off_archive_are_recovered() {
    let files = ten_files();
    let files = borrowed(&files);
    let streamed = files.iter().fold(Zip::streamed(), |zip, (name, content)| zip.file(name, content)).build();
    for archive in [zip(&files), streamed, tar(&files), gzip(&tar(&files)), cpio(&files), ar(&files)] {
        let answer = Scratch::new().scan("a", &archive[..archive.len() * 55 / 100]);
        assert_eq!((answer.status, answer.hashed().len()), (3, 6), "{:#}", answer.ledger);
        files[..5].iter().for_each(|(name, content)| answer.assert_holds(&format!("a::{name}"), content));
        assert!(answer.artifact("a::f5")["sha256"].is_null());
        assert!(answer.codes().iter().all(|code| *code == "archive.truncated"), "{:?}", answer.codes());
    }
}

#[test]
fn no_cut_passes_for_complete() {
    let files: [(&str, &[u8]); 2] = [("a", &[1; 512]), ("b", b"2")];
    let (scratch, mut cuts) = (Scratch::new(), 0);
    // Each is cut from its signature up to its end mark, block boundaries included.
    for (kind, archive, first, spare) in [
        ("zip", zip(&files), 4, 0),
        ("tar", tar(&files), 512, 512),
        ("gz", gzip(&tar(&files)), 4, 0),
        ("cpio", cpio(&files), 112, 0),
    ] {
        for length in (first..archive.len() - spare).step_by(if kind == "tar" { 64 } else { 3 }) {
            scratch.write(&format!("cuts/{kind}{length}"), &archive[..length]);
            cuts += 1;
        }
    }
    let answer = scratch.json(&["scan", "cuts"]);
    let inputs: Vec<_> = answer.list("artifacts").iter().filter(|artifact| artifact["parent"] == 0).collect();
    assert_eq!(inputs.len(), cuts);
    for input in inputs {
        let is_inside = |id: &serde_json::Value| {
            *id == input["id"] || answer.list("artifacts")[id.as_u64().unwrap() as usize]["parent"] == input["id"]
        };
        assert!(answer.list("findings").iter().any(|finding| is_inside(&finding["subject"])), "{input}");
    }
}

#[test]
fn a_cut_off_zip_is_not_mistaken_for_the_zip_inside_it() {
    let inner = zip(&[("inner", b"1")]);
    let outer = Zip::default().stored("first", b"0").stored("z", &inner).stored("last", &[5; 900]).build();
    let answer = Scratch::new().scan("a", &outer[..outer.len() - 800]);
    assert_eq!((answer.status, answer.hashed()), (3, vec!["a", "a::first", "a::z", "a::z::inner"]));
}

#[test]
fn one_damaged_member_does_not_hide_the_rest() {
    let files = ten_files();
    let files = borrowed(&files);
    let (mut wrong_content, mut wrong_header) = (zip(&files), tar(&files));
    wrong_content[7000] ^= 1;
    wrong_header[5632 + 130] ^= 1;
    for archive in [wrong_content, gzip(&wrong_header), wrong_header] {
        let answer = Scratch::new().scan("a", archive);
        assert_eq!((answer.status, answer.codes(), answer.hashed().len()), (3, vec!["archive.damaged"], 10));
        assert!(!answer.hashed().contains(&"a::f1"));
        answer.assert_holds("a::f9", files[9].1);
    }
}

#[test]
fn a_wrong_gzip_checksum_or_trailing_data_is_a_gap() {
    let sound = gzip(&tar(&[("a", b"1")]));
    let mut wrong = sound.clone();
    wrong[sound.len() - 6] ^= 1;
    for archive in
        [wrong, [&sound[..], b"something else entirely"].concat(), [&tar(&[("a", b"1")])[..], b"more"].concat()]
    {
        let answer = Scratch::new().scan("t", archive);
        assert_eq!((answer.status, answer.codes(), answer.hashed()), (3, vec!["archive.damaged"], vec!["t", "t::a"]));
    }
}

#[test]
fn duplicates_are_all_listed_and_each_can_be_addressed() {
    let files: [(&str, &[u8]); 3] = [("x", b"1"), ("x", b"2"), ("../up", b"3")];
    for archive in [zip(&files), tar(&files)] {
        let scratch = Scratch::new();
        let answer = scratch.scan("a", archive);
        assert_eq!((answer.status, answer.codes()), (0, vec!["archive.duplicate_name", "archive.unsafe_path"]));
        answer.assert_holds("a::x", b"1");
        scratch.json(&["show", "a::x#2"]).assert_holds("a::x#2", b"2");
    }
}

#[test]
fn each_limit_gives_one_finding_and_can_be_raised() {
    let scratch = Scratch::new();
    scratch.write("deep", (0..50).fold(b"core".to_vec(), |inner, _| zip(&[("z", &inner)])));
    scratch.write("layers", (0..50).fold(b"core".to_vec(), |inner, _| gzip(&inner)));
    scratch.write("ten", zip(&borrowed(&ten_files())));
    scratch.write("bomb", gzip(&gzip(&vec![0; 1 << 20]).repeat(70)));
    let cases = [
        ("deep", None, "limit.depth", "--max-depth=256"),
        ("layers", None, "limit.depth", "--max-depth=50"),
        ("ten", Some("--max-members=9"), "limit.members", "--max-members=10"),
        ("ten", Some("--max-size=49kB"), "limit.size", "--max-size=50kB"),
        ("bomb", None, "limit.size", "--max-ratio=9999999"),
    ];
    for (name, low, code, high) in cases {
        let stopped = scratch.json(&["scan", name].into_iter().chain(low).collect::<Vec<_>>());
        assert_eq!((stopped.status, stopped.codes()), (3, vec![code]), "{name}");
        assert_eq!(scratch.json(&["scan", name, high]).status, 0, "{name}");
    }
}

#[test]
fn what_is_recognised_but_not_opened_is_a_gap() {
    let unknown_method = Zip::default().member("x", 98, b"?", b"x").build();
    for content in [b"UBI#\x01\0\0\0".to_vec(), gzip(b"7z\xbc\xaf\x27\x1c"), unknown_method] {
        let answer = Scratch::new().scan("a", content);
        assert_eq!((answer.status, answer.codes()), (3, vec!["archive.not_opened"]));
    }
}

#[test]
fn names_cannot_steer_the_terminal() {
    let scratch = Scratch::new();
    scratch.write("t", Tar::default().file("../\x1b[2J\x07\nx", b"1").symlink("s", "\x1b]0;").build());
    for run in [scratch.run(&["scan", "t", "--files"]), scratch.run(&["show", "t"]), scratch.run(&["show", "t::s"])] {
        let printed = run.stdout + &run.stderr;
        assert!(printed.contains("\\u{1b}") && !printed.contains(['\x1b', '\x07']), "{printed}");
    }
}

#[test]
fn mutated_containers_never_crash_the_scan() {
    let package = example_package::build();
    let files: [(&str, &[u8]); 2] = [(&"long/".repeat(30), b"1"), ("p", &package[..600])];
    let short = [("a.o", files[0].1), ("p", files[1].1)];
    let originals = [
        zip(&files),
        Zip::streamed().stored("a", b"1").build(),
        tar(&files),
        gzip(&tar(&files)),
        cpio(&files),
        ar(&short),
        package.clone(),
    ];
    let (scratch, mut random) = (Scratch::new(), Random(3));
    for index in 0..1400 {
        scratch.write(&format!("mutants/{index}"), random.mutate(&originals[index % originals.len()]));
    }
    assert_eq!(scratch.run(&["scan", "mutants"]).status, 3);
}
