//! NBG files through `scan`, `show`, `check`, `diff` and `chip`.

use std::collections::HashMap;

use npuscope_fixtures::{
    elf::{ElfBuilder, Machine},
    nbg::{Model, engine},
};
use serde_json::{Value, json};

use crate::support::{Answer, Scratch, corpus, external, table};

const A733: u32 = 0x1000_003b;

fn with_model(model: &Model) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("model.nb", model.build());
    scratch
}

#[test]
fn show_gives_the_target_the_tensors_and_the_engines() {
    let scratch = with_model(&Model::new(0x1_000f, 0x88));
    let answer = scratch.json(&["show", "model.nb"]);
    assert_eq!(answer.value("nbg.header"), &json!({"version": "0x1000f", "target": "0x88"}));
    let quantization = json!({"kind": "affine", "scale": 0.5, "zero_point": 128});
    let input = json!({"name": "image", "shape": [1, 3, 224, 320], "dtype": "u8", "quantization": quantization});
    assert_eq!(answer.value("nbg.inputs"), &json!([input]));
    assert_eq!(answer.value("nbg.layers")[1], json!({"name": "ActivationLayer", "uid": 11, "engines": {"tp": 1}}));
    let text = scratch.run(&["show", "model.nb"]).stdout;
    for wanted in ["0x88 (Amlogic A311D)", "Khadas VIM3", "VIPNANOQI_PID0X88", "1x3x224x320", "1 on NN, 1 on TP"] {
        assert!(text.contains(wanted), "{wanted}: {text}");
    }
}

#[test]
fn check_lists_every_reason_at_once() {
    let mut model = Model { vip_sram: 1 << 24, cores: 2, ..Model::new(0x2_0005, 0x15) };
    model.layers[1].1 = engine::SHADER;
    let mut bytes = model.build();
    *bytes.last_mut().unwrap() ^= 1;
    let scratch = Scratch::new();
    scratch.write("model.nb", bytes);
    let answer = scratch.json(&["check", "model.nb", "--chip", "VIM3", "--runtime", "viplite-1.13.0"]);
    let codes = [
        "nbg.wrong_chip",
        "nbg.version_refused",
        "nbg.sram_too_small",
        "nbg.too_few_cores",
        "nbg.checksum_mismatch",
        "nbg.shader_layers",
    ];
    assert_eq!((answer.status, answer.codes()), (1, codes.into()));
    assert_eq!(answer.list("findings")[0]["fix"], "build it again with VSIMULATOR_CONFIG=VIPNANOQI_PID0X88");
}

#[test]
fn what_cannot_be_checked_is_never_a_pass() {
    let scratch = with_model(&Model::new(0x1_0020, 0x88));
    let answer = scratch.json(&["check", "model.nb", "--chip", "VIM3"]);
    assert_eq!((answer.status, answer.check("nbg.checksum"), answer.check("nbg.version")), (0, "unknown", "unknown"));
    assert_eq!(scratch.json(&["check", "model.nb", "--runtime", "viplite-3.0.0"]).status, 3);
    assert_eq!(scratch.run(&["check", "model.nb", "--runtime", "viplight"]).status, 2);
    assert_eq!(with_model(&Model::new(0x3_0000, 0x88)).json(&["check", "model.nb"]).status, 3);
}

#[test]
fn a_cut_file_fails_check_and_leaves_scan_incomplete() {
    let scratch = Scratch::new();
    let bytes = Model::new(0x1_000e, 0x88).build();
    for (length, part) in [(bytes.len() - 1, "the load data table"), (6, "the header")] {
        scratch.write("cut.nb", &bytes[..length]);
        for (command, status) in [("check", 1), ("scan", 3), ("show", 3)] {
            let answer = scratch.json(&[command, "cut.nb"]);
            assert_eq!((answer.status, answer.codes()), (status, vec!["nbg.damaged"]), "{command}");
            assert!(answer.list("findings")[0]["message"].as_str().unwrap().starts_with(part));
        }
    }
}

#[test]
fn the_runtime_is_read_from_its_library() {
    let scratch = with_model(&Model::new(0x2_0000, A733));
    for (name, version, status) in [("new", "0x20003", "pass"), ("old", "0x10d00", "fail")] {
        scratch.write("version.c", format!("unsigned vip_get_version(void) {{ return {version}; }}"));
        scratch.shell(&format!("mkdir -p lib; cc -O2 -shared -fPIC version.c -o lib/{name}.so"));
        let answer = scratch.json(&["check", "model.nb", "--runtime", &format!("lib/{name}.so")]);
        assert_eq!(answer.check("nbg.version"), status);
    }
    assert!(scratch.run(&["check", "model.nb", "--runtime", "lib"]).stderr.contains("different runtimes"));
    scratch.write("other.so", ElfBuilder::library(Machine::Aarch64).build());
    assert!(scratch.run(&["check", "model.nb", "--runtime", "other.so"]).stderr.contains("holds no NBG runtime"));
}

#[test]
fn a_model_is_a_chip_query() {
    let scratch = with_model(&Model::new(0x1_000f, 0x99));
    assert!(scratch.run(&["chip", "model.nb"]).stdout.contains("S905D3"));
}

#[test]
fn diff_names_the_new_target() {
    let scratch = with_model(&Model::new(0x1_000f, 0x88));
    scratch.write("new.nb", Model::new(0x1_000f, 0x99).build());
    let run = scratch.run(&["diff", "model.nb", "new.nb"]);
    assert_eq!(run.status, 1);
    assert!(run.stdout.contains("target: 0x88 (Amlogic A311D) -> 0x99 (Amlogic S905D3)"), "{}", run.stdout);
}

/// Compares what `check` reads of a real file with the manifest's row, and returns the answer.
fn assert_matches(path: &str, row: &HashMap<String, String>) -> Answer {
    let answer = Scratch::new().json(&["check", path]);
    let number = |text: &str| u32::from_str_radix(&text[2..], 16).unwrap();
    for field in ["version", "target"] {
        assert_eq!(number(answer.value("nbg.header")[field].as_str().unwrap()), number(&row[field]), "{path}");
    }
    for (fact, column) in [("nbg.inputs", "input_shapes"), ("nbg.outputs", "output_shapes")] {
        let shape = |port: &Value| port["shape"].to_string().replace(',', "x").replace(['[', ']'], "");
        let shapes: Vec<_> = answer.value(fact).as_array().unwrap().iter().map(shape).collect();
        assert_eq!(shapes.join(" "), row[column], "{path}");
    }
    assert_eq!(answer.status, 0, "{path}");
    answer
}

#[test]
#[ignore = "needs the corpus"]
fn real_models_match_their_manifest() {
    let rows = table(&corpus("nbg/cases.tsv"));
    assert_eq!(rows.len(), 18);
    for row in rows {
        let answer = assert_matches(&corpus(&format!("nbg/{}", row["file"])), &row);
        let input = &answer.value("nbg.inputs")[0];
        let (dtype, expected) = row["first_input_type"].split_once(' ').unwrap();
        let found = &input["quantization"];
        assert_eq!(input["dtype"], dtype);
        match expected.split(['=', ',']).collect::<Vec<_>>()[..] {
            ["dfp", position] => assert_eq!(found["position"].to_string(), position),
            ["scale", scale, "zp", zero_point] => {
                assert!((found["scale"].as_f64().unwrap() / scale.parse::<f64>().unwrap() - 1.0).abs() < 1e-6);
                assert_eq!(found["zero_point"].to_string(), zero_point);
            }
            _ => assert_eq!((expected, found), ("none", &Value::Null)),
        }
    }
}

#[test]
#[ignore = "needs the external files"]
fn external_models_match_their_manifest() {
    let rows = table(&corpus("external/nbg.tsv"));
    assert_eq!(rows.len(), 10);
    for row in rows {
        let name = row["path"].rsplit('/').next().unwrap();
        assert_matches(&external(&format!("nbg/{}/{name}", &row["sha256"][..12])), &row);
    }
}

#[test]
#[ignore = "needs the corpus"]
fn real_models_on_an_a733() {
    let check = |name: &str| {
        Scratch::new().json(&["check", &corpus(&format!("nbg/{name}")), "--chip", "A733", "--runtime", "viplite-2.0.3"])
    };
    let refused = check("emitted-conv_GCNANOULTRA31_VIP2_PID0X15.nb");
    assert_eq!((refused.status, refused.codes()), (1, vec!["nbg.wrong_chip", "nbg.version_refused"]));
    let accepted = check("face_detector_int16.nb");
    assert_eq!((accepted.status, accepted.check("nbg.checksum")), (0, "pass"));
}
