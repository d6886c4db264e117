//! Every container format, as the usual tools write it.

use npuscope_fixtures::Random;

use crate::support::Scratch;

/// Each command packs the folder `root` into the file `a`.
const PACKERS: &[(&str, &str)] = &[
    ("tar", "tar cf a --format=pax root"),
    ("tar", "tar cf a --format=gnu --sparse root"),
    ("tar+gzip", "tar czf a root"),
    ("tar+xz", "tar c root | xz -1 > a"),
    ("tar+lzma", "tar c root | xz -1 --format=lzma > a"),
    ("tar+zstd", "tar c root | zstd > a"),
    ("tar+zstd", "tar c root | pzstd -q > a"),
    ("tar+bzip2", "tar c root > t; (head -c 999 t | bzip2; tail -c +1000 t | bzip2) > a"),
    ("tar+lz4", "tar c root > t; (head -c 999 t | lz4; tail -c +1000 t | lz4 -BD) > a"),
    ("tar+lz4", "tar c root | lz4 -l > a"),
    ("zip", "zip -qry - root | cat > a"),
    ("zip", "zip -qry -fz -Z bzip2 a.zip root; mv a.zip a"),
    ("zip+xz", "zip -qry - root | xz -1 > a"),
    ("cpio", "find root | cpio -o -H newc > a"),
    ("cpio", "find root | cpio -o -H crc > a"),
    ("cpio", "find root | cpio -o -H odc > a"),
    ("cpio", "find root | cpio -o -H bin > a"),
    ("squashfs", "mksquashfs root a -keep-as-directory -comp gzip"),
    ("squashfs", "mksquashfs root a -keep-as-directory -comp xz"),
    ("squashfs", "mksquashfs root a -keep-as-directory -comp zstd"),
    ("squashfs", "mksquashfs root a -keep-as-directory -comp lz4"),
    (
        "deb",
        r"mkdir -p p/DEBIAN; cp -a root p
        printf 'Package: a\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: a\n' > p/DEBIAN/control
        dpkg-deb -z1 -b p a",
    ),
    (
        "rpm",
        r#"printf 'Name: a\nVersion: 1\nRelease: 1\nSummary: a\nLicense: MIT\n%%description\n%%install\ncp -a %s %%{buildroot}\n%%files\n/root\n' "$PWD/root" > spec
        rpmbuild -bb --define "_topdir $PWD/top" spec; mv top/RPMS/*/*.rpm a"#,
    ),
];

#[test]
#[ignore = "needs the archivers that .ci/run installs"]
fn real_archivers_output_is_read_whole_and_survives_damage() {
    let mut random = Random(4);
    let long_name = format!("root/{0}/{0}/é", "n".repeat(70));
    let files =
        [("root/noise", random.bytes(150_000)), ("root/empty", Vec::new()), (&long_name, b"text\n".repeat(999))];
    for (kind, packer) in PACKERS {
        let scratch = Scratch::new();
        files.iter().for_each(|(name, content)| drop(scratch.write(name, content)));
        scratch.shell(&format!("ln -s noise root/link; truncate -s 300000 root/holes; {packer}"));
        let answer = scratch.json(&["scan", "a"]);
        assert_eq!(
            (answer.status, answer.artifact("a")["kind"].as_str()),
            (0, Some(*kind)),
            "{packer}: {:#}",
            answer.ledger["findings"]
        );
        let stem = if *kind == "deb" { "a::data.tar.xz" } else { "a" };
        files.iter().for_each(|(name, content)| answer.assert_holds(&format!("{stem}::{name}"), content));
        answer.assert_holds(&format!("{stem}::root/holes"), &[0; 300_000]);
        assert_eq!(answer.artifact(&format!("{stem}::root/link"))["link"], "noise", "{packer}");

        let archive = scratch.read("a");
        assert_eq!(scratch.scan("cut", &archive[..archive.len() / 2]).status, 3, "{packer}");
        for index in 0..40 {
            // Tables and headers lie at the ends, and the noise between them has no structure to break.
            let (start, rest) = archive.split_at(if index % 2 == 0 { 600 } else { archive.len() - 5000 });
            let mutant = if index % 2 == 0 {
                [&random.mutate(start), rest].concat()
            } else {
                [start, &random.mutate(rest)].concat()
            };
            scratch.write(&format!("mutants/{index}"), mutant);
        }
        assert_eq!(scratch.run(&["scan", "mutants"]).status, 3, "{packer}");
    }
}

#[test]
#[ignore = "needs the archivers that .ci/run installs"]
fn real_file_systems_that_are_not_opened_give_status_3() {
    for maker in [
        "truncate -s 2M a; mkfs.ext4 -q a",
        "mkdir d; mksquashfs d a -comp lzo",
        "echo 1 > x; zip -q -P secret - x > a",
    ] {
        let scratch = Scratch::new();
        scratch.shell(maker);
        let answer = scratch.json(&["scan", "a"]);
        assert_eq!((answer.status, answer.codes()), (3, vec!["archive.not_opened"]), "{maker}");
    }
}
