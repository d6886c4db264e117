//! The `q7` commands, linker scripts, and Neuron names in `chip`.

use serde_json::{Value, json};

use crate::support::{Answer, Scratch, external};

fn locate(arguments: &str) -> Answer {
    let answer = Scratch::new().json(&format!("q7 locate {arguments}").split(' ').collect::<Vec<_>>());
    assert_eq!(answer.status, 0);
    answer
}

/// The region, core and offset of a place.
fn place(value: &Value) -> Value {
    json!([value["region"], value["core"], value["offset"]])
}

#[test]
fn an_address_names_its_slice_core_and_offset() {
    let answer = locate("0x846095fc --chip trn1");
    assert_eq!(place(answer.value("q7.address")), json!(["core3_slice", 3, "0x95fc"]));
    assert_eq!(answer.facts("q7.soc_address")[0]["evidence_class"], "unknown");
    assert_eq!(locate("846095fc --chip inf2 --core 0").codes(), ["q7.foreign_memory"]);
    let text = Scratch::new().run(&["q7", "locate", "core3_slice+0x95fc", "--chip", "sunda"]).stdout;
    assert!(text.starts_with("0x846095fc is core3_slice + 0x95fc\n"), "{text}");
}

#[test]
fn look_alikes_are_kept_apart() {
    assert_eq!(locate("0x01000080 --chip trn1").value("q7.address")["program"], "firmware");
    assert_eq!(locate("0x84000080 --chip trn1").value("q7.address")["program"], "custom-op");
    let sbuf = locate("0x80440010 --chip trn1");
    assert_eq!(sbuf.value("q7.address")["region"], "sbuf_window");
    assert_eq!(sbuf.value("q7.also")["region"], "allocator_proxy");
    assert_eq!(*sbuf.value("q7.partition"), json!({"partition": 17, "offset": "0x10", "core": 1}));
    assert_eq!(locate("0x80000000 --chip trn3").value("q7.address")["region"], "hbm_window");
    assert_eq!(locate("0x846095fc --chip trn3").codes(), ["q7.unmapped"]);
    assert_eq!(locate("0x90000 --chip trn1").value("q7.address")["region"], Value::Null);
    assert_eq!(locate("0x90000 --chip trn2").value("q7.address")["region"], "dataram");
}

#[test]
fn local_and_soc_addresses_lead_to_each_other() {
    for (local, options, soc) in [
        ("0x80010", "--chip trn2 --core 3", "0x2803480010"),
        ("0x100", "--chip trn3 --core 2 --cluster preproc1", "0x5203300100"),
        ("0x80000040", "--chip trn1 --cluster tpb1", "0xfffc4000040"),
        ("0x80010", "--chip trn1 --core 1", "0xfffc2a30010"),
        ("0x846095fc", "--chip trn1 --scratch 0x1004000100", "0x10046095fc"),
    ] {
        assert_eq!(locate(&format!("{local} {options}")).value("q7.soc_address")["address"], soc);
        let chip = options.split(" --c").next().unwrap();
        assert_eq!(locate(&format!("{soc} {chip}")).value("q7.local_address")["address"], local);
    }
    assert_eq!(locate("0x10021e --chip trn1").value("q7.register")["name"], "MEM_WINDOW3_HI");
    assert_eq!(locate("mem_window5_lo --chip trn1").value("q7.address")["address"], "0x100228");
    assert_eq!(locate("0x40_0028_0306_2020 --chip trn2").value("q7.register")["name"], "WINDOW1_MASK_LO");
    assert_eq!(locate("0x1000 --soc --chip trn1").value("q7.address")["region"], "hbm0");
}

#[test]
fn neuron_profiles_are_saved_compared_and_used_as_queries() {
    let scratch = Scratch::new();
    for chip in ["trn1", "trn2", "trn3"] {
        scratch.write(&format!("{chip}.json"), scratch.run(&["chip", chip, "--json"]).stdout);
    }
    let profile = scratch.json(&["chip", "trn2.json"]);
    assert_eq!(
        (&profile.value("neuron.generation")["name"], profile.value("neuron.sbuf_bytes")),
        (&json!("cayman"), &json!(28 << 20))
    );
    assert_eq!(scratch.run(&["diff", "trn1.json", "trn1.json"]).status, 0);
    let changed = scratch.run(&["diff", "trn2.json", "trn3.json"]);
    assert_eq!(changed.status, 1);
    assert!(
        changed.stdout.contains("sequencer_dataram") && !changed.stdout.contains("q7.local."),
        "{}",
        changed.stdout
    );
    assert!(scratch.run(&["chip"]).stdout.contains("trn1, inf2"));
    assert!(scratch.run(&["chip", "trn9"]).stderr.contains("nearest Neuron name"));
}

#[test]
fn wrong_usage_says_what_to_ask_instead() {
    for (arguments, words) in [
        ("q7 locate MEM_WINDOW3_L --chip trn1", "did you mean MEM_WINDOW3_LO"),
        ("q7 map --chip caymen", "did you mean cayman"),
        ("q7 map --chip trn1 --core 8", "0 to 7"),
        ("q7 map --chip trn2 --cluster preproc0 --core 4", "0 to 3"),
        ("q7 script --core 0 --chip trn2", "no custom ops"),
    ] {
        let run = Scratch::new().run(&arguments.split(' ').collect::<Vec<_>>());
        assert!(run.status == 2 && run.stderr.contains(words), "{run:?}");
    }
}

#[test]
fn the_header_compiles_and_holds_the_map() {
    let scratch = Scratch::new();
    for (chip, holds) in [
        (
            "trn1",
            "Q7_SLICE_BASE(3) == 0x84600000 && Q7_CORE3_SLICE_BASE == 0x84600000 && Q7_REG_MEM_WINDOW6_LO == 0x100230",
        ),
        ("trn2", "Q7_DATARAM_SIZE == 256 * 1024 && SOC_TPB0_CORE3_IRAM_BASE == 0x2803400000"),
    ] {
        assert_eq!(scratch.run(&["q7", "map", "--chip", chip, "--core", "3", "-o", "map.h"]).status, 0);
        scratch.write("test.c", format!("#include \"map.h\"\n_Static_assert({holds}, \"\");\n"));
        scratch.shell("cc -std=c11 -Wall -Werror -fsyntax-only test.c");
    }
}

#[test]
fn the_picture_has_eight_cores_and_maverick_is_all_inferred() {
    let scratch = Scratch::new();
    let picture = scratch.run(&["q7", "map", "--chip", "trn1", "--format", "svg"]).stdout;
    assert!(picture.starts_with("<svg ") && picture.contains("0x84e00000") && picture.matches(">Core ").count() == 8);
    let answer = scratch.json(&["q7", "map", "--chip", "maverick"]);
    let mut entries = answer.list("facts").iter().filter(|fact| fact["name"].as_str().unwrap().starts_with("q7."));
    assert!(entries.all(|fact| fact["evidence_class"] == "inferred" || fact["evidence_class"] == "unknown"));
}

#[test]
fn the_cold_vector_replays_with_its_register_writes() {
    let scratch = Scratch::new();
    let addresses = ["0x1002012345", "0x0002012345", "0x1002ffffff", "0x1003000000", "0x1004000010"];
    let script = addresses.map(|address| format!("translate {address}\r\n")).concat();
    scratch.write("cold.q7", format!("\u{feff}{script}"));
    let answer = scratch.json(&["q7", "replay", "cold.q7"]);
    let writes = |high, low, register: u32| json!([{"register": format!("{:#x}", register + 4), "value": high}, {"register": format!("{register:#x}"), "value": low}]);
    let expected = [
        json!(["0x7012345", writes("0x10", "0x2000000", 0x10_0218)]),
        json!(["0x9012345", writes("0x0", "0x2000000", 0x10_0228)]),
        json!(["0x7ffffff", []]),
        json!(["0xa000000", writes("0x10", "0x3000000", 0x10_0230)]),
        json!(["0x7000010", writes("0x10", "0x4000000", 0x10_0218)]),
    ];
    let steps = answer.value("q7.steps").as_array().unwrap().iter().map(|step| json!([step["result"], step["writes"]]));
    assert_eq!((answer.status, steps.collect::<Vec<_>>()), (0, expected.to_vec()));

    scratch.write("stale.q7", script + "load 0x07012345");
    let stale = scratch.json(&["q7", "replay", "stale.q7"]);
    assert_eq!((stale.status, stale.codes()), (1, vec!["q7.evicted_window"]));
    assert!(stale.list("findings")[0]["message"].as_str().unwrap().starts_with("line 6: line 1 translated"));
}

#[test]
fn a_replay_that_cannot_be_read_or_modelled_says_so() {
    let scratch = Scratch::new();
    scratch.write("heap.q7", "allocate hbm 64");
    assert_eq!(scratch.run(&["q7", "replay", "heap.q7", "--chip", "trn2"]).status, 3);
    scratch.write("typo.q7", "core 1\nstor 0x80000");
    let run = scratch.run(&["q7", "replay", "typo.q7"]);
    assert!(run.status == 2 && run.stderr.contains("typo.q7: line 2"), "{run:?}");
}

/// The nine folders, changed by a shell command, and then checked.
fn check_scripts(change: &str) -> Answer {
    let scratch = Scratch::new();
    assert_eq!(scratch.run(&["q7", "script", "-o", "lsp"]).status, 0);
    scratch.shell(&format!("cd lsp; {change}"));
    scratch.json(&["check", "lsp"])
}

#[test]
fn the_nine_folders_tile_until_one_is_changed() {
    let whole = check_scripts("test $(find . -type f | wc -l) = 54");
    assert_eq!((whole.status, whole.check("q7.tiling"), whole.codes()), (0, "pass", vec![]));
    let edit = |edit: &str| format!("sed -i '{edit}' lsp_fll_load_cpu3/ldscripts/elf32xtensa.x");
    for (change, codes) in [
        ("rm -r lsp_fll_load_cpu3".into(), &["q7.slice_gap"][..]),
        (edit("s/len = 0x200000/len = 0x200004/"), &["q7.wrong_slice", "q7.slice_overlap"]),
        (edit("s/org = 0x84600000/org = 0x84400000/"), &["q7.wrong_core", "q7.slice_overlap"]),
        (edit("s/len = 0x1000$/len = 0x2000/"), &["q7.vectors_overflow"]),
        (edit("s/>iram0_0_seg/>iram1_0_seg/"), &["ldscript.invalid"]),
        (edit("$d"), &["ldscript.invalid"]),
    ] {
        let answer = check_scripts(&change);
        assert_eq!((answer.status, answer.codes().as_slice()), (1, codes), "{change}");
    }
    assert_eq!(check_scripts("rm -r lsp_fll_load_cpu7").check("q7.tiling"), "limited");
}

#[test]
fn a_script_is_shown_whole_or_not_at_all() {
    let scratch = Scratch::new();
    let script = scratch.run(&["q7", "script", "--core", "single"]).stdout;
    scratch.write("any-name", &script);
    let shown = scratch.json(&["show", "any-name"]);
    let record = shown.value("ldscript.script");
    assert_eq!(record["regions"][1], json!({"name": "sram0_0_seg", "origin": "0x84000000", "length": 32 << 20}));
    assert_eq!(record["sections"].as_array().unwrap().last().unwrap()["name"], ".note.GNU-stack");
    assert_eq!(scratch.json(&["check", "any-name", "--core", "2"]).codes(), ["q7.wrong_core"]);

    scratch.write("any-name", script + "stray");
    let run = scratch.run(&["show", "any-name"]);
    assert!(run.status == 2 && run.stderr.contains("found `stray`"), "{run:?}");
}

/// The counts come from patterns that Cadence's generator keeps to, and not from a parser.
#[test]
fn a_script_that_places_no_custom_op_does_not_pass() {
    let scratch = Scratch::new();
    let other = "MEMORY { ram : org = 0x1000, len = 4K } SECTIONS { .text : { *(.text) } >ram }";
    for (script, status, code) in [("", 1, "ldscript.invalid"), (other, 3, "q7.not_modelled")] {
        scratch.write("elf32xtensa.x", script);
        let answer = scratch.json(&["check", "elf32xtensa.x", "--chip", "trn1"]);
        assert_eq!((answer.status, answer.codes()), (status, vec![code]));
    }
}

#[test]
#[ignore = "needs NPUSCOPE_EXTERNAL"]
fn external_cadence_scripts_are_read_to_their_end() {
    let scratch = Scratch::new();
    let paths = scratch.shell(&format!("ls {}/*/elf32xtensa.x*", external("xtensa")));
    assert_eq!(paths.lines().count(), 5);
    for path in paths.lines() {
        let shown = scratch.json(&["show", path]);
        let count =
            |pattern: &str| scratch.shell(&format!("grep -cE '{pattern}' {path} || true")).trim().parse().unwrap();
        let lengths = ["regions", "program_headers", "sections"]
            .map(|key| shown.value("ldscript.script")[key].as_array().unwrap().len());
        let expected: [usize; 3] = ["org = ", " PT_(LOAD|DYNAMIC)", r"^\s*([._]|/DISCARD/)[^:=;]*:( |$)"].map(count);
        assert_eq!((shown.status, lengths), (0, expected), "{path}");
    }
}
