//! `run` on NEFFs, with the sanitizer, the trace and dumps.

use npuscope_core::{
    Model, RunOptions, Settings,
    neuron::isa::{BranchLabel, CompareBranch, Instruction, Opcode, Operands},
    tensor::{Dtype, Tensor, TensorFile},
};
use serde_json::{Value, json};

use crate::{
    neff::examples,
    neff_example::{model, npz, y},
    support::{Answer, Scratch},
};

const WITH_INPUTS: [&str; 4] = ["run", "dense.neff", "--inputs", "dense-inputs.npz"];

fn values(scratch: &Scratch, name: &str) -> Vec<f32> {
    TensorFile::open(&scratch.path(name)).unwrap().read_all().unwrap()[0].1.to_f32()
}

/// Runs the example after `edit`, and checks that no outputs were written unless it says so.
fn run_edited(edit: impl FnOnce(&mut [Vec<Instruction>; 3]), options: &[&str]) -> Answer {
    let scratch = Scratch::new();
    scratch.write("m.neff", model(edit).finish());
    let answer = scratch.json(&[&["run", "m.neff", "-o", "out.npz"], options].concat());
    assert_eq!(scratch.path("out.npz").exists(), answer.check("run.completed") == "pass");
    answer
}

fn message(answer: &Answer) -> &str {
    answer.list("findings")[0]["message"].as_str().unwrap()
}

#[test]
fn the_outputs_follow_the_formula_in_every_format() {
    let scratch = examples();
    for name in ["y.npz", "y.npy", "y.safetensors"] {
        assert_eq!(scratch.run(&[&WITH_INPUTS[..], &["--outputs", name]].concat()).status, 0);
        assert_eq!(values(&scratch, name), y());
    }
}

#[test]
fn expect_sets_the_exit_status() {
    let scratch = examples();
    let mut wrong = y();
    wrong[33] += 0.5;
    scratch.write("wrong.npz", npz("y", [16, 32], &wrong));
    let run = |options: &[&str]| scratch.json(&[&WITH_INPUTS[..], &["--expect"], options].concat());
    assert_eq!(run(&["dense-expected.npz"]).status, 0);
    assert_eq!(run(&["wrong.npz", "--tolerance", "0.5"]).status, 0);
    let failed = run(&["wrong.npz"]);
    assert_eq!((failed.status, failed.codes()), (1, vec!["run.mismatch"]));
    assert!(message(&failed).contains("y[1, 1] is"), "{failed:?}");
}

#[test]
fn wrong_inputs_are_refused_with_what_was_expected() {
    let run = examples().run(&["run", "dense.neff", "--inputs", "dense-expected.npz"]);
    assert_eq!(run.status, 2);
    assert!(run.stderr.contains("no input called y") && run.stderr.contains("x float32[64, 32]"), "{run:#?}");
}

#[test]
fn the_seed_decides_the_result_and_the_threads_and_schedule_do_not() {
    let scratch = examples();
    let digest = |options: &[&str]| {
        scratch.json(&[&["run", "dense.neff"], options].concat()).value("run.output")["sha256"].clone()
    };
    assert_eq!(digest(&[]), digest(&["--seed", "0", "--threads", "1", "--shuffle", "3"]));
    assert_ne!(digest(&[]), digest(&["--seed", "1"]));
}

#[test]
fn a_loaded_model_runs_many_times() {
    let (scratch, settings) = (examples(), Settings::default());
    let model = Model::load(&scratch.path("dense.neff"), &settings).unwrap();
    let run = |x| {
        model.run(Some(vec![("x".into(), x)]), &RunOptions::default(), &settings).unwrap().outputs.unwrap()[0]
            .1
            .to_f32()
    };
    assert_ne!(run(Tensor::zeroed(Dtype::F32, &[64, 32]).unwrap()), y());
    assert_eq!(run(Tensor::from_f32(Dtype::F32, &[64, 32], &values(&scratch, "dense-inputs.npz"))), y());
}

#[test]
fn a_run_that_cannot_finish_says_where_and_writes_nothing() {
    let stuck = run_edited(|[_, activation, _]| activation[1].wait.value = 2, &[]);
    assert_eq!((stuck.status, stuck.codes()), (1, vec!["run.deadlock"]));
    assert!(message(&stuck).contains("Activation slot 1 (Activate) waits for semaphore 5 >= 2"), "{stuck:?}");

    let unknown = run_edited(|[pe, ..]| pe.push(Instruction::new(Operands::Opaque(Opcode(0x07), [0; 52]))), &[]);
    assert_eq!((unknown.status, unknown.codes()), (3, vec!["run.unsupported"]));

    let spin = [Operands::PseudoBranchLabel(BranchLabel::default()), Operands::CompareBranch(CompareBranch::default())];
    let endless = run_edited(|[pe, ..]| pe.extend(spin.map(Instruction::new)), &["--max-steps", "1000"]);
    assert_eq!((endless.status, endless.codes()), (3, vec!["limit.steps"]));
}

#[test]
fn the_sanitizer_names_both_instructions_and_the_missing_wait() {
    let scratch = examples();
    assert_eq!(scratch.run(&["run", "dense.neff", "--sanitize"]).status, 0);
    let answer = scratch.json(&["run", "dense-racy.neff", "--sanitize"]);
    assert_eq!((answer.status, answer.check("run.races")), (1, "fail"));
    let race = answer.value("run.race");
    assert_eq!(
        (&race["instructions"][0]["engine"], &race["instructions"][1]["engine"]),
        (&json!("PE"), &json!("Activation"))
    );
    assert_eq!(race["memory"], json!({"name": "PSUM", "partitions": [0, 15], "offset": "0x0", "length": 128}));
    assert!(answer.list("findings")[0]["fix"].as_str().unwrap().contains("make Activation slot 1 wait for S[5]>=1"));
}

#[test]
fn a_dropped_load_is_traced_to_its_reader() {
    let without_bias = |[_, activation, sp]: &mut [Vec<Instruction>; 3]| {
        activation.remove(0);
        sp.remove(2);
    };
    let answer = run_edited(without_bias, &["--sanitize"]);
    assert_eq!((answer.status, answer.codes()), (1, vec!["run.uninitialised"]));
    assert!(message(&answer).contains("SBUF bytes 0x200..0x204 of partitions 0 to 15 reaches 2,048 bytes within y"));
}

#[test]
fn the_trace_has_a_track_for_each_engine_and_queue_and_an_arrow_for_each_wait() {
    let scratch = examples();
    assert_eq!(scratch.run(&["run", "dense.neff", "--trace", "t.json"]).status, 0);
    let trace: Value = serde_json::from_slice(&scratch.read("t.json")).unwrap();
    let events = |key: &'static str, value: &'static str| {
        trace["traceEvents"].as_array().unwrap().iter().filter(move |event| event[key] == value)
    };
    let tracks: Vec<_> = events("name", "thread_name").map(|event| &event["args"]["name"]).collect();
    assert_eq!(tracks, ["PE", "Activation", "Pool", "DVE", "SP", "DMA qSPIO0"]);
    assert_eq!(events("ph", "X").count(), 9 + 4);
    let ends: Vec<_> = events("cat", "wait").map(|event| event["ts"].as_f64().unwrap()).collect();
    assert!(ends.len() == 2 * 6 && ends.chunks(2).all(|arrow| arrow[0] < arrow[1]), "{ends:?}");
    assert!(trace["otherData"]["time"].as_str().unwrap().contains("logical"));
}

#[test]
fn a_dump_shows_memory_just_before_an_instruction() {
    let scratch = examples();
    let dump = |stop, range| {
        scratch.run(&[&WITH_INPUTS[..], &["--stop-at", stop, "--dump", range, "-o", "d.npz"]].concat()).status
    };
    assert_eq!(dump("SP:3", "sbuf:0x300+128:float32:p0+16"), 0);
    assert_eq!(values(&scratch, "d.npz"), y());
    assert_eq!(dump("sg00:act:1", "sbuf:0x300+128:float32:p0+16"), 0);
    assert!(values(&scratch, "d.npz").iter().all(|value| value.is_nan()));
    assert_eq!((dump("SP:9", "psum"), dump("SP:3", "psum:0x4000+4")), (2, 2));
}
