use npuscope_core::ledger::Digest;
use npuscope_fixtures::elf::{ElfBuilder, Machine};

use super::{CHIP, Files, library, public_table};
use crate::support::{Answer, Scratch};

fn check(files: &Files, options: &[&str]) -> Answer {
    let scratch = Scratch::new();
    scratch.write("sdk.whl", files.wheel());
    scratch.json(&[&["check", "sdk.whl", "--chip", "0x9f"], options].concat())
}

pub(super) fn simulator() -> Files {
    Files::simulator(&public_table())
}

/// A stand-in: no real SDK for this route is public.
pub(super) fn no_kernel(release: &str) -> Files {
    let driver =
        library(&format!("VIV_GPU_FILE $VERSION${release}:1$"), &[]).object("gChipInfo", &public_table().bytes(8));
    simulator().without("lib/libEmulator.so").with("lib/libGAL.so", driver.build())
}

fn routes(answer: &Answer) -> (i32, &str, &str) {
    (answer.status, answer.check("sdk.route.simulator"), answer.check("sdk.route.no_kernel"))
}

#[test]
fn either_route_will_do_unless_one_is_required() {
    let found = check(&simulator(), &[]);
    assert_eq!(routes(&found), (0, "pass", "fail"));
    assert_eq!([found.check("sdk.version"), found.check("sdk.ownership")], ["fail", "unknown"]);
    assert!(found.messages("sdk.version")[0].contains("often stale"));
    assert_eq!(check(&simulator(), &["--route", "simulator"]).status, 0);
    assert_eq!(check(&simulator(), &["--route", "no-kernel"]).status, 1);
    assert_eq!(routes(&check(&no_kernel("6.4.22"), &[])), (0, "fail", "pass"));
    assert_eq!(check(&no_kernel("6.4.22"), &["--route", "simulator"]).status, 1);
}

#[test]
fn each_gate_of_the_simulator_route_closes_it() {
    let mut without_chip = public_table();
    without_chip.chips.retain(|chip| chip.identity[4] != CHIP);
    let without_name = library("VSIMULATOR_CONFIG", &[])
        .object("gChipInfo", &public_table().bytes(8))
        .object("vsimConfigs", &without_chip.catalog());
    let cases = [
        (Files::simulator(&without_chip), "chip.in_table"),
        (simulator().with("lib/libEmulator.so", without_name.build()), "chip.in_catalog"),
        (Files::simulator(&public_table().with(CHIP, "VIP_HW_FINAL_RELEASE", 0)), "chip.substitution"),
        (simulator().without("lib/libOpenVX.so.1"), "sdk.simulator"),
        (simulator().without("lib/libvdtproxy.so"), "sdk.libraries"),
        (simulator().with("lib/libvdtproxy.so", ElfBuilder::library(Machine::Arm).build()), "sdk.libraries"),
    ];
    for (files, gate) in cases {
        let found = check(&files, &[]);
        assert_eq!((found.check(gate), routes(&found)), ("fail", (1, "fail", "fail")), "{gate}");
    }
}

#[test]
fn what_the_route_does_not_load_or_need_leaves_it_open() {
    let sample = library("vxGenerateNBG", &["libOpenVX.so.1", "libjpeg.so.9"]).build();
    let found = check(&simulator().with("bin/sample", sample).without("include/CL/cl_viv_vx_ext.h"), &[]);
    assert_eq!((found.status, found.check("sdk.libraries"), found.check("sdk.shader_headers")), (0, "limited", "fail"));
    assert!(found.messages("sdk.libraries")[0].contains("libjpeg.so.9"));
}

#[test]
fn the_version_passes_only_on_evidence_from_the_route_s_own_libraries() {
    assert_eq!(routes(&check(&no_kernel("6.4.9"), &[])), (1, "fail", "fail"));
    assert_eq!(check(&no_kernel("6.4.9"), &["--min-version", "6.4.8"]).status, 0);
    let newer_tool = library("VIV_GPU_FILE gcCompileShader $VERSION$6.4.30:1$", &[]).build();
    assert_eq!(check(&no_kernel("6.4.9").with("bin/vcompiler", newer_tool), &[]).check("sdk.version"), "fail");
    assert_eq!(
        check(&no_kernel("6.4.6").with("VERSION", "\u{feff}REL/6.4.22\r\n"), &[]).check("sdk.version"),
        "limited"
    );
    assert_eq!(check(&no_kernel("6.4.6").with("VERSION", "6.57.1"), &[]).check("sdk.version"), "fail");
    assert_eq!(routes(&check(&no_kernel("none"), &[])), (3, "fail", "unknown"));
}

#[test]
fn a_shader_compiler_or_a_python_module_is_no_route() {
    let compiler = library("VIV_GPU_FILE gcCompileShader $VERSION$6.4.22:1$", &[]).build();
    let module = library("VIV_GPU_FILE vxGenerateNBG PyInit_export", &[]).build();
    let found = check(&simulator().with("bin/vcompiler", compiler).with("export.so", module), &[]);
    assert_eq!(
        found.messages("sdk.no_kernel"),
        ["VIV_GPU_FILE is read only by vcompiler, which can only compile shaders"]
    );
}

#[test]
fn the_vendor_s_config_is_found_by_its_words() {
    let config = |customer| {
        format!(
            "chipModel = 0x8000;\nchipRevision = 0x8002;\nproductID = 0x5080009;\necoID = 0x6000000;\ncustomerID = {customer:#x};\n"
        )
    };
    let other = simulator().with("bin/A.config", config(0x88));
    assert_eq!(check(&other, &[]).check("sdk.vendor_config"), "fail");
    let found = check(&other.with("bin/B.config", config(CHIP)), &[]);
    assert_eq!((found.status, found.check("sdk.vendor_config")), (0, "pass"));
}

/// TIM-VX issues 707 and 679: tensors cannot be created, with user driver 6.4.6 on kernel driver 6.4.8.
#[test]
fn user_and_kernel_drivers_that_differ_are_both_shown() {
    let user = public_table().library(Machine::Aarch64).bytes(b"$VERSION$6.4.6:345497$").build();
    let board = Files(Vec::new()).with("libGAL.so", user);
    let module = |version: &str| ElfBuilder::module(Machine::Aarch64).bytes(version.as_bytes()).build();
    let found = check(&board.clone().with("galcore.ko", module("$VERSION$6.4.8:415784$")), &[]);
    assert_eq!(
        found.messages("sdk.driver_versions"),
        ["they differ: user driver 6.4.6:345497, kernel driver 6.4.8:415784"]
    );
    let cases = [
        ("dmesg.txt", b"[ 5.1] Galcore version 6.4.8.7.1.1.1\r\n".to_vec(), "fail"),
        ("dmesg.txt", b"[ 5.1] Galcore version 6.4.6.2.345497\n".to_vec(), "pass"),
        ("galcore.ko", module("$VERSION$6.4.6:345497$"), "pass"),
        ("README", Vec::new(), "unknown"),
    ];
    for (name, content, status) in cases {
        assert_eq!(check(&board.clone().with(name, content), &[]).check("sdk.driver_versions"), status, "{name}");
    }
}

#[test]
fn a_pinned_hash_is_required_once_given() {
    let (files, wrong) = (simulator(), "0".repeat(64));
    assert_eq!(check(&files, &[]).check("sdk.provenance"), "unknown");
    let pinned = check(&files, &["--sha256", &Digest::of(&files.wheel()).to_string().to_uppercase()]);
    assert_eq!((pinned.status, pinned.check("sdk.provenance")), (0, "pass"));
    assert_eq!(check(&files, &["--sha256", &wrong]).status, 1);
}

#[test]
fn the_request_asks_for_what_failed() {
    let scratch = Scratch::new();
    scratch.write("sdk.whl", simulator().wheel());
    let letter = scratch.run(&["check", "sdk.whl", "--chip", "0x9f", "--route", "no-kernel", "--request"]).stdout;
    for wanted in ["customer 0x9f", "Release 6.4.22 or later", "no binary reads VIV_GPU_FILE"] {
        assert!(letter.contains(wanted), "{letter}");
    }
    assert!(!letter.contains("feature database"), "{letter}");
    assert_eq!(scratch.run(&["check", "sdk.whl"]).status, 2);
}
