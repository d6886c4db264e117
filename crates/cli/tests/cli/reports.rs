//! Problems that owners of boards reported in public, each with the answer that it should get.
//!
//! Those about drivers of different versions are in `sdk::gates`, and those about Neuron in `neff`.

use npuscope_fixtures::nbg::{Model, engine};

use crate::support::{Scratch, example, new_wheel};

/// tianjianh/AlphaZero, docs/A733_CONVERSION.md
#[test]
fn a_file_from_the_pip_toolkit_has_two_faults_and_patching_mends_neither() {
    let scratch = Scratch::new();
    let check = |file: &str| scratch.json(&["check", file, "--chip", "0x1000003b", "--runtime", "viplite-2.0.3.2"]);
    let path = example("classifier-stm32.nb");
    assert_eq!(check(&path).codes()[..2], ["nbg.wrong_chip", "nbg.version_refused"]);

    let mut patched = std::fs::read(path).unwrap();
    patched[8..12].copy_from_slice(&0x1000_003b_u32.to_le_bytes());
    scratch.write("patched.nb", patched);
    let answer = check("patched.nb");
    assert_eq!((answer.status, answer.check("nbg.version")), (1, "fail"));
    assert!(answer.messages("nbg.checksum_mismatch")[0].contains("patched from 0x15 to 0x1000003b"));
}

/// VeriSilicon/TIM-VX#220
#[test]
#[ignore = "needs the wheels"]
fn real_config_name_of_a_vim3l_is_found_in_the_sdk() {
    let scratch = Scratch::new();
    let sdk =
        format!("{}::acuitylib/vsi_sdk.tar.gz::vsi_sdk/prebuilt-sdk/x86_64_linux/lib/libEmulator.so", new_wheel());
    let answer = scratch.json(&["chip", "VIM3L", "--sdk", &sdk]);
    assert_eq!(answer.check("chip.in_catalog"), "pass");
    assert_eq!(answer.value("chip.catalog_name")["name"], "VIPPICO_V3_PID0X99");
}

/// VeriSilicon/TIM-VX#189
#[test]
fn a_file_that_fits_has_no_known_cause() {
    let run = Scratch::new().run(&["check", &example("classifier.nb"), "--chip", "A733", "--runtime", "viplite-2.0.3"]);
    assert!(run.status == 0 && run.stdout.contains("the cause is unknown"), "{run:#?}");
}

/// OAID/Tengine#1181
#[test]
fn the_log_of_a_float_added_to_a_quantised_tensor_is_explained() {
    let run = Scratch::new().run(&["check", &example("op_check.log")]);
    assert!(run.status == 1 && run.stdout.contains("quantise input 2 as u8:asym"), "{run:#?}");
}

/// VeriSilicon/TIM-VX#229
#[test]
fn the_types_of_an_operator_are_those_of_the_release() {
    let rows = |release| {
        let answer = Scratch::new().json(&["show", release, "--op", "ADD"]);
        answer.value("ovxlib.operator")["tables"][0]["rows"].as_array().unwrap().clone()
    };
    let old = rows("ovxlib-1.1.32");
    assert_eq!((old.len(), rows("ovxlib-1.2.22").len()), (54, 59));
    assert!(old.iter().all(|row| !row.to_string().contains("64")));
}

/// VeriSilicon/TIM-VX#200
#[test]
fn a_compiled_model_tells_which_layers_are_on_the_shader() {
    let scratch = Scratch::new();
    let layers = vec![("ConvolutionLayer", engine::SHADER), ("PoolingLayer2", engine::TP)];
    scratch.write("m.nb", Model { layers, ..Model::new(0x1_000f, 0x88) }.build());
    let answer = scratch.json(&["check", "m.nb", "--chip", "VIM3"]);
    assert!(answer.messages("nbg.shader_layers")[0].ends_with("1 of 2 layers: 1 ConvolutionLayer"));
}
