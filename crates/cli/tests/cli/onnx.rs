//! ONNX models in `scan`, `show`, `diff`, `check` and `run`.

use std::process::Command;

use npuscope_core::tensor::{self, Dtype, FileFormat, Tensor};
use npuscope_fixtures::{archive, onnx::model};
use serde_json::json;

use crate::support::{Answer, Run, Scratch, corpus, new_wheel};

const FLOAT_CONV: &str = "input x float32[1,2,8,8]; const w float32[2,2,1,1] 1; conv: y = Conv x w; output y";
const BYTE_CONV: &str =
    "input x uint8[1,2,8,8]; const w uint8[2,2,1,1] 1; dq x; dq w; conv: y = Conv x.real w.real; q y uint8; output y.q";
const MIXED_ADD: &str =
    "input x uint8[2,4]; input w int8[2,4]; dq x; dq w 0 0; y = Add x.real w.real; q y uint8; output y.q";
const DYNAMIC: &str = "input x float16[batch,4]; y = Relu x; output y float16[batch,4]";

fn scratch(description: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("m.onnx", model(description));
    scratch
}

fn check(description: &str, options: &[&str]) -> Answer {
    scratch(description).json(&[&["check", "m.onnx", "--chip"], options].concat())
}

fn nodes(answer: &Answer) -> Vec<(&str, &str)> {
    let values = answer.facts("onnx.node").into_iter().map(|fact| &fact["value"]);
    values.map(|node| (node["op"].as_str().unwrap(), node["placement"].as_str().unwrap())).collect()
}

fn npz(tensors: &[(&str, Tensor)]) -> Vec<u8> {
    let tensors = tensors.iter().map(|(name, tensor)| (name.to_string(), tensor.clone())).collect();
    let mut file = Vec::new();
    tensor::write(FileFormat::Npz, &tensors, &mut file).unwrap();
    file
}

#[test]
fn a_model_is_found_by_content_and_shown() {
    let scratch = Scratch::new();
    let answer = scratch.scan("a.tar", archive::tar(&[("weights.bin", &model(DYNAMIC))]));
    assert_eq!(answer.artifact("a.tar::weights.bin")["kind"], "onnx");
    assert_eq!(answer.value("onnx.inputs"), &json!([{"name": "x", "dtype": "float16", "shape": ["batch", 4]}]));
    let shown = scratch.run(&["show", "a.tar::weights.bin"]).stdout;
    assert!(shown.contains("operator set 17, 1 node") && shown.contains("float16[batch, 4]"), "{shown}");
}

#[test]
fn a_cut_model_fails_its_structure_check() {
    let scratch = Scratch::new();
    assert_eq!(scratch.scan("cut.onnx", &model(FLOAT_CONV)[..50]).status, 3);
    let answer = scratch.json(&["check", "cut.onnx"]);
    assert_eq!((answer.status, answer.check("onnx.structure"), answer.codes()), (1, "fail", vec!["onnx.damaged"]));
    assert_eq!(scratch.run(&["run", "cut.onnx"]).status, 2);
}

#[test]
fn a_diff_speaks_of_weights() {
    let scratch = scratch(FLOAT_CONV);
    scratch.write("n.onnx", model(&FLOAT_CONV.replace("] 1;", "] 2;")));
    let answer = scratch.json(&["diff", "m.onnx", "n.onnx"]);
    assert!(answer.status == 1 && answer.codes().contains(&"onnx.weights_changed"), "{:?}", answer.codes());
}

#[test]
fn a_refused_node_fails_the_check_unless_the_chip_skips_the_table() {
    let refused = check(MIXED_ADD, &["i.MX8MP"]);
    assert_eq!((refused.status, nodes(&refused)), (1, vec![("Add", "will-fail")]));
    assert_eq!(refused.value("onnx.node")["fix"], "quantise input 2 as u8:asym");
    let skipped = check(MIXED_ADD, &["A733"]);
    assert_eq!((skipped.status, skipped.codes()), (0, vec!["onnx.may_compute_wrong_values"]));
    assert_eq!(check(MIXED_ADD, &["A733", "--strict"]).status, 1);
    assert_eq!(check(MIXED_ADD, &["A733", "--runtime", "ovxlib-1.1.37"]).check("onnx.placement"), "fail");
}

#[test]
fn strict_wants_every_node_on_the_npu() {
    assert_eq!(check(BYTE_CONV, &["VIM3", "--strict"]).status, 0);
    assert_eq!(check(FLOAT_CONV, &["VIM3"]).status, 0);
    assert_eq!(check(FLOAT_CONV, &["VIM3", "--strict"]).check("onnx.npu_only"), "fail");
    assert_eq!(scratch(BYTE_CONV).run(&["check", "m.onnx", "--strict"]).status, 2);
}

#[test]
fn dynamic_dimensions_are_fixed_by_an_option() {
    assert_eq!(nodes(&check(DYNAMIC, &["VIM3"])), [("Relu", "cpu")]);
    assert_eq!(nodes(&check(DYNAMIC, &["VIM3", "--shape", "batch=1"])), [("Relu", "npu")]);
    assert_eq!(scratch(DYNAMIC).run(&["check", "m.onnx", "--shape", "x=1x5"]).status, 2);
}

#[test]
fn a_chip_without_features_leaves_the_check_incomplete() {
    let answer = check(BYTE_CONV, &["0x9000,0x9999,0x1,0x0,0x7777"]);
    assert_eq!((answer.status, nodes(&answer)), (3, vec![("Conv", "unknown")]));
}

/// VeriSilicon/TIM-VX#200
#[test]
fn report_a_float_convolution_is_on_the_shader_on_some_chips_only() {
    assert_eq!(nodes(&check(FLOAT_CONV, &["VIM3"])), [("Conv", "shader")]);
    assert_eq!(nodes(&check(FLOAT_CONV, &["0x1000000e"])), [("Conv", "npu")]);
}

/// OAID/Tengine#1181
#[test]
fn report_adding_a_float_to_a_quantised_tensor_names_the_missing_row() {
    let description = "input x uint8[4]; input f float32[4]; dq x; y = Add x.real f; q y uint8; output y.q";
    let text = scratch(description).run(&["check", "m.onnx", "--chip", "i.MX8MP", "--runtime", "ovxlib-1.1.32"]).stdout;
    assert!(text.contains("no ADD row for u8:asym, f32") && text.contains("quantise input 2 as u8:asym"), "{text}");
}

/// VeriSilicon/TIM-VX#24
#[test]
fn report_shader_nodes_need_the_sdks_headers() {
    let text = scratch(FLOAT_CONV).run(&["check", "m.onnx", "--chip", "VIM3"]).stdout;
    assert!(text.contains("cl_viv_vx_ext.h") && text.contains("VIVANTE_SDK_DIR"), "{text}");
    assert!(check(BYTE_CONV, &["VIM3"]).codes().is_empty());
}

/// VeriSilicon/TIM-VX#539
#[test]
fn report_a_pass_is_no_promise() {
    let classifier =
        "input x uint8[1,8]; const w uint8[2,8] 1; dq x; dq w; y = Gemm x.real w.real transB=1; q y uint8; output y.q";
    let text = scratch(classifier).run(&["check", "m.onnx", "--chip", "VIM3"]).stdout;
    assert!(text.starts_with("m.onnx for VIM3: passes the known checks") && !text.contains("will run"), "{text}");
}

#[test]
fn a_run_is_compared_and_says_that_no_npu_was_used() {
    let scratch = scratch("input x float32[n]; y = Relu x; output y");
    let floats = |name, values: &[f32]| npz(&[(name, Tensor::from_f32(Dtype::F32, &[2], values))]);
    scratch.write("in.npz", floats("x", &[-1.0, 2.0]));
    scratch.write("right.npz", floats("y", &[0.0, 2.0]));
    scratch.write("wrong.npz", floats("y", &[0.0, 2.1]));
    let answer = scratch.json(&["run", "m.onnx", "--inputs", "in.npz", "--expect", "right.npz"]);
    assert_eq!((answer.status, &answer.value("run.backend")["npu_used"]), (0, &json!(false)));
    let digest = npuscope_core::ledger::Digest::of(&[(-1.0f32).to_le_bytes(), 2.0f32.to_le_bytes()].concat());
    assert_eq!(answer.value("run.input")["sha256"], digest.to_string());
    assert_eq!(scratch.run(&["run", "m.onnx", "--inputs", "in.npz", "--expect", "wrong.npz"]).status, 1);
    assert!(scratch.run(&["run", "m.onnx"]).stderr.contains("--shape n=N"));
    assert_eq!(scratch.json(&["run", "m.onnx", "--shape", "n=3"]).value("run.output")["shape"], json!([3]));
    assert_eq!(scratch.run(&["run", "m.onnx", "--inputs", "in.npz", "--sanitize"]).status, 2);
}

#[test]
fn a_seed_makes_no_integers() {
    let scratch = scratch("input x float32[2]; input rate int64[]; r = Cast rate to=1; y = Mul x r; output y");
    let refused = scratch.run(&["run", "m.onnx", "--seed", "1"]);
    assert!(refused.status == 2 && refused.stderr.contains("--inputs rate="), "{}", refused.stderr);
    scratch.write("rate.npz", npz(&[("rate", Tensor::from_f32(Dtype::I64, &[], &[16000.0]))]));
    assert_eq!(scratch.run(&["run", "m.onnx", "--seed", "1", "--inputs", "rate.npz"]).status, 0);
    assert!(scratch.run(&["run", "m.onnx", "--inputs", "rate.npz"]).stderr.contains("x is missing"));
}

#[test]
fn an_operator_that_tract_lacks_makes_the_run_incomplete() {
    let answer = scratch("input x float32[2,2]; y = Det x; output y").json(&["run", "m.onnx"]);
    assert_eq!((answer.status, answer.codes()), (3, vec!["run.unsupported"]));
}

#[test]
fn separate_weights_are_read_beside_the_model_only() {
    let description = "const w float32[1] @w.bin; y = Neg w; output y";
    let scratch = scratch(description);
    assert_eq!(scratch.run(&["run", "m.onnx"]).status, 2);
    scratch.write("w.bin", 3.0f32.to_le_bytes());
    scratch.write("a.tar", archive::tar(&[("d/m.onnx", &model(description)), ("d/w.bin", &4.0f32.to_le_bytes())]));
    for (path, wanted) in [("m.onnx", -3.0), ("a.tar::d/m.onnx", -4.0)] {
        assert_eq!(scratch.json(&["run", path]).value("run.output")["range"][0], wanted);
    }
    scratch.shell("mkdir d && cp m.onnx d && ln -s ../w.bin d/w.bin");
    assert!(scratch.run(&["run", "d/m.onnx"]).stderr.contains("leads out of the model's folder"));
}

#[test]
#[ignore = "needs NPUSCOPE_CORPUS"]
fn real_gtcrn_keeps_its_unlisted_operators_on_the_cpu() {
    for file in ["onnx/gtcrn.onnx", "onnx/gtcrn_simple.onnx"] {
        let answer = Scratch::new().json(&["check", &corpus(file), "--chip", "0x1000000e"]);
        let nodes = nodes(&answer);
        for (op, wanted) in [("GRU", 14), ("PRelu", 15), ("ScatterND", 18), ("ConvTranspose", 11)] {
            assert_eq!(nodes.iter().filter(|node| **node == (op, "cpu")).count(), wanted, "{op} in {file}");
        }
        assert!(nodes.iter().all(|(_, placement)| *placement != "unknown"));
    }
}

#[test]
#[ignore = "needs NPUSCOPE_CORPUS and NPUSCOPE_WHEELS"]
fn real_sdk_places_the_quantised_model_like_the_built_in_data() {
    let (scratch, model) = (Scratch::new(), corpus("onnx/qdq_convs.onnx"));
    let sdk = format!("{}::acuitylib/vsi_sdk.tar.gz", new_wheel());
    let built_in = scratch.json(&["check", &model, "--chip", "i.MX8MP"]);
    assert_eq!(nodes(&built_in).iter().filter(|(op, _)| *op == "Conv").count(), 6);
    assert_eq!(nodes(&scratch.json(&["check", &model, "--chip", "i.MX8MP", "--sdk", &sdk])), nodes(&built_in));
}

#[test]
#[ignore = "needs NPUSCOPE_CORPUS, the silero-vad wheel and the Python packages onnx and onnxruntime"]
fn real_models_agree_with_onnx_runtime() {
    let (tool, npuscope) =
        (concat!(env!("CARGO_MANIFEST_DIR"), "/../../tools/execution/models.py"), env!("CARGO_BIN_EXE_npuscope"));
    let run = Run::of(Command::new("python3").args([tool, "--npuscope", npuscope]));
    assert!(run.status == 0 && run.stdout.contains("gtcrn") && run.stdout.contains("silero"), "{run:#?}");
}
