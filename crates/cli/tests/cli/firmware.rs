//! Firmware containers through `scan`, `show`, `extract`, `diff` and `disasm`.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use npuscope_fixtures::firmware::{Firmware, KernelLibrary, Linking, archive, strip};
use serde_json::{Value, json};

use crate::support::{Answer, Scratch};

/// Links `name.so` and `name.stripped.so`.
fn link(scratch: &Scratch, name: &str, firmware: &Firmware, linking: &Linking) {
    let library = scratch.path(&format!("{name}.so"));
    linking.link(&firmware.images(), &library);
    strip(&library, &scratch.path(&format!("{name}.stripped.so")));
}

fn of_image<'a>(answer: &'a Answer, fact: &str, image: &str) -> &'a Value {
    let values = answer.facts(fact).into_iter().map(|fact| &fact["value"]);
    values
        .into_iter()
        .find(|value| value["image"] == image || value["name"] == image)
        .unwrap_or_else(|| panic!("no {fact} of {image}"))
}

#[test]
fn diff_opens_with_the_published_verdicts_stripped_or_not() {
    let scratch = Scratch::new();
    link(&scratch, "ucode", &Firmware::cayman_and_mariana(), &Linking::default());
    let expected = "
CAYMAN -> MARIANA
  NX_POOL  changed    reset moves by +0x1c; the CAM is disarmed
           unchanged  55 of 178 slots are handled on both; the same 41 handlers
  Q7_POOL  changed    Xorwow(SW) gives way to Xorwow(TIE) and Lfsr
           unchanged  reset does not move; the same 19 kernel keys
";
    for (file, old) in [("ucode.so", "CAYMAN"), ("ucode.stripped.so", "trn2")] {
        let run = scratch.run(&["diff", file, file, "--old", old, "--new", "MARIANA", "--engine", "pool"]);
        assert!(run.status == 1 && run.stdout.split_once('\n').unwrap().1.starts_with(expected), "{run:#?}");
    }
    let diff = |options: &[&str]| scratch.run(&[&["diff", "ucode.so", "ucode.stripped.so"], options].concat());
    assert_eq!(diff(&["--old", "MARIANA"]).status, 0);
    assert!(diff(&["--old", "SUNDA"]).stderr.contains("has no firmware for SUNDA; it has CAYMAN, MARIANA"));
    assert!(diff(&["--engine", "PE"]).stderr.contains("has no engine PE; it has POOL"));
}

#[test]
fn another_layout_reads_just_as_well() {
    let scratch = Scratch::new();
    let mut firmware = Firmware::cayman_and_mariana();
    let generation = &mut firmware.generations[1];
    (generation.sequencer.boot, generation.sequencer.entry) = (0x2a4, 0x1_0094);
    (generation.dispatch.base, generation.dispatch.slots, generation.dispatch.sites) =
        (0x30, 140, vec![(0x1237, 0x444)]);
    generation.dispatch.handled = vec![0x30, 0x77, 0xa0, 0xbb];
    generation.sequencer.strings = vec!["@S: Rng".into(), "S: Sort\n".into(), "S: two words".into()];
    generation.libraries = vec![KernelLibrary { as_notes: true, ..KernelLibrary::new("f0/9:44", 0x100) }; 7];
    let linking = Linking { shuffle: Some(3), flags: vec!["-Wl,-Ttext-segment=0x7000000"], ..Linking::default() };
    link(&scratch, "ucode", &firmware, &linking);

    for file in ["ucode.so", "ucode.stripped.so"] {
        let answer = scratch.json(&["scan", file]);
        assert_eq!((answer.status, answer.codes(), answer.facts("firmware.image").len()), (0, vec![], 98));
        let code = "MARIANA_NX_POOL_DEBUG_IRAM";
        assert_eq!(
            of_image(&answer, "firmware.reset", code),
            &json!({"image": code, "boot": "0x2a4", "halt": "0x2b0", "entry": "0x10094"})
        );
        let dispatch = of_image(&answer, "firmware.dispatch", code);
        let read = json!(["site", "base", "slots", "default", "handled"].map(|field| &dispatch[field]));
        assert_eq!(read, json!(["0x1237", "0x30", 140, "0x1570", ["0x30", "0x77", "0xa0", "0xbb"]]));
        assert_eq!(
            of_image(&answer, "firmware.handlers", "MARIANA_NX_POOL_DEBUG_DRAM")["names"],
            json!(["Rng", "Sort"])
        );
        let entries = &of_image(&answer, "firmware.kernel_table", "MARIANA_Q7_POOL_PERF_EXTISA_6_SO")["entries"];
        assert_eq!(entries, &json!([{"opcode": "0xf0", "spec": 9, "address": "0x1000044"}]));
        assert_eq!(of_image(&answer, "firmware.image", "CAYMAN_NX_POOL_PERF_SRAM")["size"], 0);

        let image = of_image(&answer, "firmware.image", code);
        let offset = usize::from_str_radix(&image["offset"].as_str().unwrap()[2..], 16).unwrap();
        assert_eq!(scratch.run(&["extract", &format!("{file}::{code}"), "-o", "image"]).status, 0);
        assert_eq!(scratch.read("image"), scratch.read(file)[offset..][..0x4080]);
        assert!(scratch.shell("sha256sum image").starts_with(image["sha256"].as_str().unwrap()));
        assert!(scratch.run(&["show", file]).stdout.contains("DEBUG_IRAM: 4 of 140 slots from 0x30"));
        assert!(
            scratch
                .run(&["disasm", &format!("{file}::{code}")])
                .stdout
                .contains("halt:\n       2b0  005200            halt 0\n")
        );
    }
}

#[test]
fn an_archive_is_read_like_a_library_and_reconciled_with_one() {
    let scratch = Scratch::new();
    let mut firmware = Firmware::cayman_and_mariana();
    firmware.generations.truncate(1);
    firmware.generations[0].builds = vec!["DEBUG"];
    link(&scratch, "ucode", &firmware, &Linking::default());
    let mut images = firmware.images();
    images[1].bytes[0x1000] ^= 1;
    images.pop();
    archive(&images, &scratch.path("ucode.a"));

    let answer = scratch.json(&["scan", "ucode.a", "ucode.stripped.so"]);
    let expected = json!({"archive": "ucode.a", "identical": 14, "different": ["CAYMAN_NX_POOL_DEBUG_DRAM"],
        "only_in_library": ["CAYMAN_NX_POOL_PROF_TABLE"], "only_in_archive": []});
    assert_eq!(
        (answer.value("firmware.reconciliation"), answer.codes()),
        (&expected, vec!["firmware.archive_differs"])
    );
    assert_eq!(answer.facts("firmware.dispatch").len(), 4);
    answer.artifact("ucode.a::prelink.c.o");
    scratch.write("saved.json", answer.ledger.to_string());
    assert_eq!(scratch.run(&["verify", "saved.json", "ucode.a", "ucode.stripped.so"]).status, 0);

    for path in [
        "ucode.a::CAYMAN_NX_POOL_DEBUG_IRAM",
        "ucode.a::img_CAYMAN_NX_POOL_DEBUG_IRAM_contents.c.o::CAYMAN_NX_POOL_DEBUG_IRAM",
    ] {
        assert_eq!(scratch.run(&["extract", path, "-o", "image"]).status, 0);
        assert_eq!(scratch.read("image"), images[0].bytes);
    }
}

#[test]
fn two_releases_are_compared_generation_by_generation() {
    let scratch = Scratch::new();
    let mut firmware = Firmware::cayman_and_mariana();
    link(&scratch, "old", &firmware, &Linking::default());
    firmware.generations[1].dispatch.handled.push(0x59);
    link(&scratch, "new", &firmware, &Linking::default());
    scratch.shell("mkdir a b; cp old.so a/libnrtucode.so; cp new.so b/libnrtucode.so");

    for inputs in [["old.so", "new.stripped.so"], ["a", "b"]] {
        let answer = scratch.json(&["diff", inputs[0], inputs[1]]);
        let verdicts: Vec<_> =
            answer.facts("firmware.diff").iter().map(|fact| fact["value"]["verdict"].as_str().unwrap()).collect();
        assert_eq!((answer.status, verdicts), (1, vec!["identical", "identical", "changed", "identical"]));
        assert!(
            answer.list("findings").iter().any(|finding| finding["message"] == "MARIANA NX_POOL: added: 0x59 TopK")
        );
        assert_eq!(answer.value("diff.files").as_array().unwrap().len(), 1);
    }
}

#[test]
fn a_loose_kernel_library_is_recognised_and_compared() {
    let scratch = Scratch::new();
    scratch.write("old.elf", KernelLibrary::new("7e:80 f0/3:90", 0x100).build());
    scratch.write("new.elf", KernelLibrary::new("7e:84 45:90", 0x100).build());
    assert!(scratch.run(&["scan", "old.elf"]).stdout.contains("Neuron firmware image: 2 kernels"));
    let listing = scratch.run(&["diff", "old.elf", "new.elf"]).stdout;
    assert!(
        ["added: 0x45 Pool", "removed: 0xf0/3", "0x7e Iota: moved"].iter().all(|line| listing.contains(line)),
        "{listing}"
    );
}

#[test]
fn embedded_kernel_libraries_are_paired_wherever_they_lie() {
    let scratch = Scratch::new();
    let library = |rows| KernelLibrary::new(rows, 0x100).build();
    scratch.write("old.bin", [vec![1; 64], library("7e:80"), library("45:80")].concat());
    scratch.write("new.bin", [vec![1; 96], library("41:80"), library("7e:80 7c:90"), library("45:84")].concat());
    let answer = scratch.json(&["diff", "old.bin", "new.bin"]);
    assert_eq!(["diff.added", "diff.removed"].map(|code| answer.messages(code).len()), [1, 0]);
    let messages = answer.messages("firmware.diff.kernels").join("\n");
    assert!(messages.contains("added: 0x7c") && messages.contains("0x45 Pool: moved"), "{messages}");
}

/// The figures are those that crucible-notes reports for aws-neuronx-gpsimd-customop-lib 0.21.2.0.
#[test]
#[ignore = "needs AWS's libnrtucode_internal.so, named by NPUSCOPE_NRTUCODE"]
fn aws_library_has_the_published_images() {
    const IMAGES: &str = "
        NX_POOL_PERF_IRAM 0xa0600 17280 9049bf8c 0x34b720 14520 22991181
        NX_POOL_TEST_IRAM 0x11c920 16a00 57b52caa 0x3bb840 14240 a505cbaa
        NX_POOL_DEBUG_IRAM 0x1b1420 1c820 8e4412b9 0x44b540 1c080 41b6c798
        NX_POOL_DEBUG_DRAM 0x1cdc40 6f20 7bdf6ed7 0x4675c0 7000 ec067304
        NX_POOL_PROF_CAM 0x3094a0 400 8fd7e422 0x5a3080 400 0951b326
        NX_POOL_PROF_TABLE 0x3098a0 2000 ce761f81 0x5a3480 2000 534f2239
        Q7_POOL_PERF_IRAM 0x1f4860 16360 b06ceff1 0x48dae0 164e0 0c761dba
        Q7_POOL_TEST_IRAM 0x21ddc0 17d60 93cfcaaf 0x4b7140 17e80 e8a32b3f
        Q7_POOL_DEBUG_IRAM 0x249020 1ea40 513a8a22 0x4e2440 1ed40 47f76629
        Q7_POOL_DEBUG_DRAM 0x267a60 15d00 226f4254 0x501180 15d80 02cacff0
        Q7_POOL_DYNAMIC_KERNEL_LOAD_PERF_IRAM 0x27d760 10120 c05e05eb 0x516f00 101c0 8a8c927a
        Q7_POOL_DYNAMIC_KERNEL_LOAD_PERF_DRAM 0x28d880 13c00 e98902ac 0x5270c0 13c80 0aaa01a7
        Q7_POOL_DYNAMIC_KERNEL_LOAD_DEBUG_IRAM 0x2a1480 13fc0 7e5e39ac 0x53ad40 14140 22790dbe
        Q7_POOL_DYNAMIC_KERNEL_LOAD_DEBUG_DRAM 0x2b5440 16680 6c716c5b 0x54ee80 16700 a01f5d43
        Q7_POOL_PERF_EXTISA_0_SO 0x2ef7e0 a260 910d41c3 0x5893c0 a260 9f2ce049
        Q7_POOL_PERF_EXTISA_1_SO 0x2f9a60 f5c 469c2413 0x593640 f5c 3c2dea8c
        Q7_POOL_PERF_EXTISA_2_SO 0x2fa9e0 1500 efd06876 0x5945c0 1500 e8564f9c
        Q7_POOL_PERF_EXTISA_3_SO 0x2fbf00 6974 052ac31c 0x595ae0 6974 8477ff26";
    let scratch = Scratch::new();
    let library = std::fs::canonicalize(std::env::var_os("NPUSCOPE_NRTUCODE").expect("set NPUSCOPE_NRTUCODE")).unwrap();
    strip(&library, &scratch.path("stripped.so"));
    let answers = [library.to_str().unwrap(), "stripped.so"].map(|file| scratch.json(&["scan", file]));
    assert_eq!(
        answers[0].list("artifacts")[0]["sha256"],
        "b7c67e898a116454a8e0ce257b1d6523a23ffa237a6ec21021ecb70632fc329b"
    );

    for answer in &answers {
        assert_eq!(answer.facts("firmware.image").len(), 386);
        for row in IMAGES.trim().lines().map(|line| line.split_whitespace().collect::<Vec<_>>()) {
            for (generation, published) in ["CAYMAN", "MARIANA"].into_iter().zip(row[1..].chunks(3)) {
                let image = of_image(answer, "firmware.image", &format!("{generation}_{}", row[0]));
                let size = format!("{:x}", image["size"].as_u64().unwrap());
                assert_eq!(
                    [image["offset"].as_str().unwrap(), &size, &image["sha256"].as_str().unwrap()[..8]],
                    published
                );
            }
        }
        for (image, site) in [("CAYMAN_NX_POOL_DEBUG_IRAM", "0x2e5f"), ("MARIANA_NX_POOL_DEBUG_IRAM", "0x2d0f")] {
            let table = of_image(answer, "firmware.dispatch", image);
            assert_eq!(
                (&table["site"], &table["slots"], table["handled"].as_array().unwrap().len()),
                (&json!(site), &json!(178), 55)
            );
        }
    }
}
