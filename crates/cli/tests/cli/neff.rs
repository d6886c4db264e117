//! NEFFs in `scan`, `show`, `extract`, `diff`, `check` and `disasm`.

use npuscope_core::neuron::isa::{Instruction, Opcode, Operands};
use npuscope_fixtures::Random;
use serde_json::json;

use crate::{
    neff_example::{files, model},
    support::Scratch,
};

/// A folder with the example files.
pub fn examples() -> Scratch {
    let scratch = Scratch::new();
    for (name, content) in files() {
        scratch.write(name, content);
    }
    scratch
}

#[test]
fn show_gives_the_target_the_tensors_and_the_memory() {
    let answer = examples().json(&["show", "dense.neff"]);
    assert_eq!(answer.value("neff.target"), &json!({"generation": "sunda", "chips": ["trn1", "inf2"]}));
    assert_eq!(
        answer.value("neff.inputs"),
        &json!([{"name": "x", "shape": [64, 32], "dtype": "float32", "bytes": 8192}])
    );
    let subgraph = answer.value("neff.subgraph");
    assert_eq!((&subgraph["sbuf_partition_bytes"], &subgraph["psum_partition_bytes"]), (&json!(0x380), &json!(128)));
    assert_eq!(
        subgraph["engines"][0],
        json!({"engine": "PE", "instructions": 2, "opcodes": {"LdWeights": 1, "Matmul": 1}})
    );
}

#[test]
fn members_are_those_that_tar_sees() {
    let scratch = examples();
    assert_eq!(scratch.run(&["extract", "dense.neff", "-o", "ours"]).status, 0);
    scratch.shell("mkdir theirs; tail -c +1025 dense.neff | tar xzC theirs; diff -r ours theirs");
    assert_eq!(scratch.run(&["extract", "dense.neff::sg00/PE.bin", "-o", "PE.bin"]).status, 0);
    assert_eq!(scratch.read("PE.bin"), scratch.read("theirs/sg00/PE.bin"));
}

#[test]
fn a_cut_or_oversized_file_is_incomplete() {
    let scratch = examples();
    let cut = scratch.scan("cut.neff", &scratch.read("dense.neff")[..1200]);
    assert_eq!((cut.status, cut.codes()), (3, vec!["archive.truncated"]));
    let limited = scratch.json(&["scan", "dense.neff", "--max-size", "4000"]);
    assert_eq!((limited.status, limited.codes()), (3, vec!["limit.size"]));
}

#[test]
fn each_misfit_has_its_own_finding() {
    let scratch = examples();
    let check = |file: Vec<u8>, options: &[&str]| {
        scratch.write("m.neff", file);
        let answer = scratch.json(&[&["check", "m.neff"], options].concat());
        (answer.status, answer.codes().join(" "))
    };
    let with_opcode =
        |code| model(|[pe, ..]| pe.push(Instruction::new(Operands::Opaque(Opcode(code), [0; 52])))).finish();
    let intact = || model(|_| {});
    assert_eq!(check(intact().finish(), &["--chip", "inf2"]), (0, "".into()));
    assert_eq!(check(intact().finish(), &["--chip", "trn2"]), (1, "neff.wrong_chip".into()));
    assert_eq!(check(with_opcode(0x0a), &["--chip", "trn1"]), (1, "neff.missing_opcode".into()));
    assert_eq!(check(with_opcode(0x11), &["--chip", "trn1"]), (3, "neff.unknown_opcode".into()));
    assert_eq!(
        check(intact().features(0x104).finish(), &["--feature-mask", "0x80000000000000ff"]),
        (1, "neff.unsupported_feature".into())
    );
    assert_eq!(check(intact().features(0x104).finish(), &["--feature-mask", "1ff"]), (0, "".into()));

    let too_high = model(|[_, activation, _]| {
        let Operands::Activate(it) = &mut activation[1].operands else { unreachable!() };
        it.dst.address = 0x30000 - 64;
    });
    assert_eq!(check(too_high.finish(), &["--chip", "trn1"]), (1, "neff.memory".into()));
    let mut changed = intact().finish();
    changed[0xac] ^= 1;
    assert_eq!(check(changed, &[]), (1, "neff.bad_digest".into()));
    assert_eq!(scratch.run(&["check", "dense.neff", "--chip", "trn9"]).status, 2);
}

#[test]
fn diff_names_the_instruction_that_changed() {
    let run = examples().run(&["diff", "dense.neff", "dense-racy.neff"]);
    assert_eq!(run.status, 1);
    assert!(
        run.stdout.contains("1 of 2 instructions changed; first at slot 1: Activate S[5]>=1 -> (none)"),
        "{run:#?}"
    );
}

#[test]
fn disasm_lists_an_engine_as_text_and_as_fields() {
    let scratch = examples();
    let text = scratch.run(&["disasm", "dense.neff", "--engine", "sp"]).stdout;
    assert!(text.contains("; 8192 bytes x+0x0 -> SB+0x0, then S[9]+=16") && !text.contains("Matmul"), "{text}");
    let answer = scratch.json(&["disasm", "dense.neff", "--engine", "tensor"]);
    let matmul = &answer.value("neff.stream")["instructions"][1];
    assert_eq!((&matmul["waits"], &matmul["operands"]["rows"]), (&json!(["S[9]>=16"]), &json!("64")));
}

#[test]
fn changed_instructions_never_crash_a_command() {
    let (scratch, mut random) = (Scratch::new(), Random(5));
    let mut statuses = std::collections::BTreeSet::new();
    for _ in 0..40 {
        let mutant = model(|streams| {
            let instruction = &mut streams[random.below(3)][random.below(2)];
            let mut slot = instruction.encode();
            (0..3).for_each(|_| slot[random.below(64)] = random.bits() as u8);
            *instruction = Instruction::decode(&slot);
        });
        scratch.write("m.neff", mutant.finish());
        assert_ne!(scratch.run(&["check", "m.neff", "--chip", "trn1"]).status, 2);
        statuses.insert(scratch.run(&["run", "m.neff", "--sanitize", "--trace", "t.json"]).status);
    }
    assert_eq!(statuses, [0, 1, 3].into());
}
