//! `config`, and `check` of a config file.

use std::process::Command;

use npuscope_fixtures::Random;
use serde_json::{Value, json};

use crate::support::{Answer, Run, Scratch, corpus, new_wheel, table};

const WORDS: [&str; 5] = ["model", "revision", "product", "eco", "customer"];

const WAVE: &str = "\
chipModel              = 0x00009000;
chipRevision           = 0x00009002;
productID              = 0x05090001;
ecoID                  = 0x04000000;
customerID             = 0x1000000e;
";

#[test]
fn given_words_are_kept_and_a_name_gives_the_row_s() {
    let scratch = Scratch::new();
    assert_eq!(scratch.run(&["config", "0x9000,0x9002,0x05090001,0x04000000,0x1000000e"]).stdout, WAVE);
    assert_eq!(scratch.run(&["config", "ver1=0x9000, ver2=0x9002, cid=0x1000000e"]).stdout, WAVE);
    assert_eq!(scratch.run(&["config", "Wave"]).stdout, WAVE.replace("9002", "9001"));
}

#[test]
fn warnings_stay_out_of_the_config() {
    let run = Scratch::new().run(&["config", "9000,9002,5090001,4000000,1000ffff"]);
    assert_eq!((run.status, run.stdout), (0, WAVE.replace("1000000e", "1000ffff")));
    assert!(run.stderr.contains("chip.not_in_table"), "{}", run.stderr);
}

#[test]
fn an_unknown_or_ambiguous_word_is_refused() {
    let scratch = Scratch::new();
    for (query, reason) in [("kent", "unknown: chipModel"), ("model: GC8000, revision: 7120", "ambiguous")] {
        let run = scratch.run(&["config", query, "-o", "out/x.config"]);
        assert_eq!((run.status, run.stdout.as_str(), scratch.path("out").exists()), (1, "", false));
        assert!(run.stderr.contains(reason), "{}", run.stderr);
    }
}

#[test]
fn the_manifest_gives_each_word_s_evidence_and_qualifies_nothing() {
    let scratch = Scratch::new();
    scratch.write("boot.log", "ver1=0x9000, ver2=0x9002, cid=0x1000000e");
    assert_eq!(scratch.run(&["config", "boot.log", "-o", "wave.config"]).status, 0);
    assert_eq!(scratch.read("wave.config"), WAVE.as_bytes());
    let manifest =
        Answer { status: 0, ledger: serde_json::from_slice(&scratch.read("wave.config.manifest.json")).unwrap() };
    let class = |key: &str| &manifest.facts(&format!("config.word.{key}"))[0]["evidence_class"];
    assert_eq!([class("chipRevision"), class("ecoID")], ["observed-live", "carried"]);
    let candidate = manifest.value("config.candidate");
    assert_eq!([&candidate["qualified_for_compiler"], &candidate["qualified_for_device"]], [false; 2]);
    assert_eq!(candidate["sha256"], scratch.json(&["scan", "wave.config"]).artifact("wave.config")["sha256"]);
}

#[test]
fn a_config_that_the_vendor_ignores_fails_and_is_still_a_query() {
    let scratch = Scratch::new();
    scratch.write("configs/wave.config", format!("\u{feff}# Wave\r\n{}", WAVE.replace('\n', "\r\n")));
    let answer = scratch.json(&["check", "configs"]);
    assert_eq!((answer.status, answer.codes()), (1, vec!["config.ignored_by_vendor"]));
    assert!(answer.list("findings")[0]["fix"].as_str().unwrap().ends_with(WAVE.trim_end()));
    assert_eq!(scratch.run(&["config", "configs/wave.config"]).stdout, WAVE);
}

#[test]
fn a_config_is_checked_against_the_chip_that_it_is_meant_for() {
    let scratch = Scratch::new();
    scratch.write("x.config", WAVE);
    assert_eq!(scratch.run(&["check", "x.config", "--chip", "Wave"]).status, 0);
    assert_eq!(scratch.json(&["check", "x.config", "--chip", "A733"]).codes(), ["config.wrong_chip"]);
}

#[test]
fn an_empty_config_fails_but_is_no_npu_content() {
    let scratch = Scratch::new();
    scratch.write("empty.config", "");
    assert_eq!(scratch.json(&["check", "empty.config"]).check("config.vendor_parser"), "fail");
    assert!(scratch.run(&["scan", "empty.config"]).stdout.contains("no NPU content"));
}

/// The five words, with 0 for one that is not set, and whether a lookup error is logged.
fn predicted(answer: &Answer) -> (Vec<String>, bool) {
    let result = answer.value("config.vendor_result");
    let word = |name| result["identity"].get(name).and_then(Value::as_str).unwrap_or("0x0").to_owned();
    (WORDS.map(word).into(), result["lookup"] == "error")
}

#[test]
#[ignore = "needs NPUSCOPE_CORPUS"]
fn real_configs_are_predicted_as_the_vendor_s_parser_read_them() {
    const SOUND: [&str; 9] = [
        "crlf",
        "database-revision",
        "gpu-identity",
        "live-revision",
        "no-0x",
        "no-last-semicolon",
        "one-line",
        "revision-900f",
        "revision-high-bits",
    ];
    let (scratch, folder) = (Scratch::new(), corpus("chips/config"));
    for case in table(&format!("{folder}/vendor-results.tsv")) {
        let (name, path) = (case["case"].as_str(), format!("{folder}/{}.config", case["case"]));
        if name == "missing-file" {
            assert_eq!(scratch.run(&["check", &path]).status, 2);
            continue;
        }
        let answer = scratch.json(&["check", &path]);
        let expected = (WORDS.map(|word| case[word].clone()).into(), case["message"] == "lookup error");
        assert_eq!((predicted(&answer), answer.status), (expected, i32::from(!SOUND.contains(&name))), "{name}");
    }
}

/// Calls the simulator's own parser. Its state is global, so each file needs a process.
const PARSER_ORACLE: &str = r#"
#include <dlfcn.h>
#include <stdio.h>
int main(int count, char **arguments) {
    static char self[1 << 16];
    unsigned record[25] = {0};
    void *library = dlopen("libEmulator.so", RTLD_LAZY);
    void (*choose)(void *, char *) = dlsym(library, "_ZN11StateParser24chooseTargetByConfigFileEPKc");
    void (*get)(void *, void *) = dlsym(library, "_ZN11StateParser9getConfigEP17_VSimulatorConfig");
    choose(self, arguments[1]);
    get(self, record);
    printf("\nwords 0x%x 0x%x 0x%x 0x%x 0x%x\n", record[20], record[21], record[22], record[23], record[24]);
}
"#;

#[test]
#[ignore = "needs NPUSCOPE_WHEELS and x86-64"]
fn real_simulator_reads_damaged_configs_as_predicted() {
    let scratch = Scratch::new();
    let libraries = format!("{}::acuitylib/vsi_sdk.tar.gz::vsi_sdk/prebuilt-sdk/x86_64_linux/lib", new_wheel());
    assert_eq!(scratch.run(&["extract", &libraries, "-o", "lib"]).status, 0);
    scratch.write("oracle.c", PARSER_ORACLE);
    scratch.shell("cc oracle.c -o oracle -ldl");
    let pieces = ["", " ", "\n", ";", "=", "-", "+", "0x", "x", "f", "ffffffffffffffff", "\0", "//"];
    let (mut random, mut outcomes) = (Random(6), std::collections::BTreeSet::new());
    for _ in 0..60 {
        let (mut text, at) = (WAVE.replace("  ", ""), random.below(108));
        match random.below(4) {
            0 => text.truncate(at),
            cut => text.replace_range(at..at + cut - 1, pieces[random.below(pieces.len())]),
        }
        let path = scratch.write("x.config", &text);
        let said = Run::of(Command::new(scratch.path("oracle")).arg(path).env("LD_LIBRARY_PATH", scratch.path("lib")));
        let words = said.stdout.rsplit_once("words ").unwrap().1.split_whitespace().map(String::from).collect();
        let answer = scratch.json(&["check", "x.config", "--sdk", "lib/libNNArchPerf.so"]);
        assert_eq!(predicted(&answer), (words, said.stdout.contains("QueryFeatureDB")), "{text:?}");
        outcomes.insert(answer.value("config.vendor_result")["outcome"].as_str().unwrap().to_owned());
    }
    assert_eq!(json!(outcomes), json!(["accepted", "altered", "half-read", "ignored"]));
}
