//! `compile`. Tests that get as far as the sandbox need bubblewrap.

use std::net::TcpListener;

use npuscope_core::ledger::Digest;
use npuscope_fixtures::nbg::Model;

use super::{
    CHIP, Files,
    gates::{no_kernel, simulator},
};
use crate::support::{Answer, Run, Scratch, example, new_wheel, old_wheel};

/// A stand-in SDK, and in `models/` what a compiler would write for its chip and for another.
fn setting(sdk: &Files) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("sdk.whl", sdk.wheel());
    scratch.write("models/right", Model::new(0x2_0005, CHIP).build());
    scratch.write("models/wrong", Model::new(0x2_0005, 0x88).build());
    scratch
}

/// Runs a shell script as the compiler, with `$MODELS` set.
fn compile(scratch: &Scratch, options: &[&str], script: &str) -> Answer {
    let _first_run = std::fs::remove_dir_all(scratch.path("out"));
    let models = format!("MODELS={}", scratch.path("models").display());
    let fixed = ["compile", "--sdk", "sdk.whl", "--input", "models", "--env", &models, "-o", "out"];
    let chip: &[&str] = if options.contains(&"--chip") { &[] } else { &["--chip", "0x9f"] };
    scratch.json(&[&fixed, chip, options, &["--", "sh", "-c", script]].concat())
}

const GOOD: &str = "cp $MODELS/right net.nb";

#[track_caller]
fn assert_failed_with(code: &str, answer: &Answer, scratch: &Scratch) {
    assert!(answer.status == 1 && answer.codes().contains(&code), "{code}: {:#}", answer.ledger["findings"]);
    assert_eq!(answer.value("compile.manifest")["kept"], false);
    assert_eq!(
        scratch.shell("grep -rl ^VPMN out || true; ls out/npuscope.*"),
        "out/npuscope.ledger.json\nout/npuscope.log\n"
    );
}

#[test]
fn nothing_runs_unless_every_gate_passes() {
    let (scratch, other_digest) = (setting(&simulator()), "0".repeat(64));
    let cases = [
        (["--route", "no-kernel"], "sdk.route.no_kernel"),
        (["--chip", "0x9000,0x9999,0x1,0x0,0x7777"], "compile.chip"),
        (["--sha256", &other_digest], "vendor.pinned"),
    ];
    for (options, gate) in cases {
        let answer = compile(&scratch, &options, GOOD);
        assert_eq!((answer.status, answer.check(gate), scratch.path("out").exists()), (1, "fail", false), "{gate}");
    }
}

#[test]
fn old_outputs_and_a_chip_set_by_hand_are_refused() {
    let scratch = setting(&simulator());
    let refusal = |options: &[&str]| {
        let run = scratch.run(&[&["compile", "--chip", "0x9f", "--sdk", "sdk.whl"], options, &["--", "true"]].concat());
        assert_eq!(run.status, 2);
        run.stderr
    };
    assert!(refusal(&["-o", "models"]).contains("name a new or empty folder"));
    assert!(refusal(&["-o", "out", "--env", "VSIMULATOR_CONFIG=X"]).contains("follows from --chip"));
}

#[test]
fn without_bubblewrap_nothing_runs() {
    let scratch = setting(&simulator());
    let arguments = ["compile", "--chip", "0x9f", "--sdk", "sdk.whl", "-o", "out", "--", "touch"];
    let run = Run::of(scratch.command().env("PATH", scratch.path("models")).args(arguments).arg(scratch.path("ran")));
    assert!(run.status == 2 && run.stderr.contains("install the package `bubblewrap`"), "{run:#?}");
    assert!(!scratch.path("ran").exists() && !scratch.path("out").exists());
}

#[test]
#[ignore = "needs bubblewrap"]
fn real_no_kernel_route_hands_a_stand_in_the_config_and_records_every_hash() {
    let scratch = setting(&no_kernel("6.4.22"));
    let answer = compile(&scratch, &[], &format!("{GOOD}; cp $VIV_GPU_FILE seen.config; echo $PWD$VSIMULATOR_CONFIG"));
    assert_eq!(answer.status, 0, "{:#}", answer.ledger["findings"]);
    assert_eq!(scratch.read("out/npuscope.log"), format!("{}\n", scratch.path("out").display()).as_bytes());
    assert_eq!(scratch.run(&["check", "out/seen.config", "--chip", "0x9f"]).status, 0);

    let (manifest, digest) = (answer.value("compile.manifest"), |name| Digest::of(&scratch.read(name)).to_string());
    assert_eq!(manifest["route"], "no-kernel");
    assert_eq!(manifest["config"].as_str().unwrap().as_bytes(), scratch.read("out/seen.config"));
    assert_eq!(manifest["sdk"]["sha256"], digest("sdk.whl"));
    assert_eq!(manifest["compiler"]["sha256"], digest("/bin/sh"));
    assert_eq!(manifest["outputs"][0]["sha256"], digest("out/net.nb"));
    assert!(manifest["profile_sha256"].is_string());
    answer.assert_holds("models/right", &scratch.read("models/right"));
    let saved: serde_json::Value = serde_json::from_slice(&scratch.read("out/npuscope.ledger.json")).unwrap();
    assert_eq!(saved, answer.ledger);
}

#[test]
#[ignore = "needs bubblewrap"]
fn real_saved_profile_must_follow_from_the_sdk() {
    let scratch = setting(&simulator());
    scratch.write("chip.json", scratch.run(&["chip", "0x9f", "--sdk", "sdk.whl", "--json"]).stdout);
    let answer = compile(&scratch, &["--chip", "chip.json"], GOOD);
    assert_eq!((answer.status, answer.check("compile.profile")), (0, "pass"));
    scratch.write("sdk.whl", Files::simulator(&super::public_table().with(CHIP, "NNCoreCount", 3)).wheel());
    let answer = compile(&scratch, &["--chip", "chip.json"], GOOD);
    assert_eq!((answer.status, answer.check("compile.profile"), scratch.path("out").exists()), (1, "fail", false));
}

#[test]
#[ignore = "needs bubblewrap"]
fn real_failed_run_keeps_its_log_and_no_model() {
    let scratch = setting(&simulator());
    let cases = [
        (format!("{GOOD}; mkdir d; cp $MODELS/wrong d/other.bin"), "nbg.wrong_chip"),
        ("head -c 900 $MODELS/right > net.nb".into(), "nbg.damaged"),
        ("echo text > net.nb".into(), "compile.no_model"),
        ("true".into(), "compile.no_model"),
        (format!("{GOOD}; echo out of luck; exit 3"), "compile.command_failed"),
    ];
    for (script, code) in cases {
        assert_failed_with(code, &compile(&scratch, &[], &script), &scratch);
    }
    assert_eq!(scratch.read("out/npuscope.log"), b"out of luck\n");
    assert_failed_with("nbg.version_refused", &compile(&scratch, &["--runtime", "viplite-2.0.3"], GOOD), &scratch);
}

#[test]
#[ignore = "needs bubblewrap"]
fn real_breach_of_the_sandbox_is_stopped_and_reported() {
    let scratch = setting(&simulator());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let connect = format!("bash -c ': > /dev/tcp/127.0.0.1/{}'", listener.local_addr().unwrap().port());
    let cases: [(&[&str], &str, &str); 4] = [
        (&[], "touch ../beside", "sandbox.write_refused"),
        (&[], &connect, "sandbox.network"),
        (&["--time-limit", "0.3"], "while :; do :; done", "sandbox.time_limit"),
        (&["--memory-limit", "50MB"], "head -c 1000000000 $TMPDIR/holes | tail", "sandbox.memory_limit"),
    ];
    for (options, script, code) in cases {
        let answer = compile(&scratch, options, &format!("{GOOD}; truncate -s 1G $TMPDIR/holes; {script}"));
        assert_failed_with(code, &answer, &scratch);
    }
    assert!(listener.accept().is_err() && !scratch.path("beside").exists());
}

/// Builds `examples/convolution.c` with the SDK in `wheel`, after the shell words in `before`.
fn convolution(scratch: &Scratch, wheel: &str, options: &[&str], before: &str) -> Answer {
    let _first_run = std::fs::remove_dir_all(scratch.path("out"));
    let (sdk, script) =
        (format!("{wheel}::acuitylib/vsi_sdk.tar.gz"), format!("{before} {}", example("convolution.sh")));
    let fixed = ["compile", "--sdk", &sdk, "--input", &example(""), "-o", "out"];
    scratch.json(&[&fixed, options, &["--", "sh", "-c", &script]].concat())
}

#[test]
#[ignore = "needs the wheels, bubblewrap and 4.2 GB"]
fn real_simulator_builds_for_the_chip_asked_and_another_is_caught() {
    let scratch = Scratch::new();
    for (chip, target) in [("0x1000000e", "0x1000000e"), ("A733", "0x1000003b")] {
        let answer = convolution(&scratch, &new_wheel(), &["--chip", chip], "");
        let manifest = answer.value("compile.manifest");
        assert_eq!((answer.status, &manifest["route"]), (0, &"simulator".into()));
        assert_eq!(manifest["qualified_for_device"], false);
        assert_eq!(scratch.json(&["check", "out/network_binary.nb"]).value("nbg.header")["target"], target);
    }
    let answer = convolution(&scratch, &new_wheel(), &["--chip", "A733"], "VSIMULATOR_CONFIG=VIP9000PICO_PID0XEE");
    assert_failed_with("nbg.wrong_chip", &answer, &scratch);
}

#[test]
#[ignore = "needs the wheels"]
fn real_sdks_are_refused_where_they_cannot_build_for_the_chip() {
    let scratch = Scratch::new();
    for (wheel, route, gate) in
        [(new_wheel(), "no-kernel", "sdk.no_kernel"), (old_wheel(), "simulator", "chip.substitution")]
    {
        let answer = convolution(&scratch, &wheel, &["--chip", "0x1000000e", "--route", route], "");
        assert_eq!((answer.status, answer.check(gate), scratch.path("out").exists()), (1, "fail", false));
    }
}
