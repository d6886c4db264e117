//! Real compiled models, against their references and against AWS's profiler.

use std::collections::HashMap;

use serde_json::Value;

use crate::support::{Scratch, corpus, table};

fn cases() -> Vec<HashMap<String, String>> {
    table(&corpus("neff/cases.tsv"))
}

fn file(case: &HashMap<String, String>, name: &str) -> String {
    corpus(&format!("neff/{}/{name}", case["case"]))
}

#[test]
#[ignore = "needs the corpus"]
fn real_models_match_their_references_and_have_no_defects() {
    let stored: Vec<_> = cases().into_iter().filter(|case| case["tensors_stored"] == "yes").collect();
    assert!(stored.len() >= 40);
    for case in stored {
        let [model, inputs, expected] = ["model.neff", "inputs.npz", "expected.npz"].map(|name| file(&case, name));
        let options = ["--inputs", &inputs, "--expect", &expected, "--tolerance", &case["tolerance"], "--sanitize"];
        let answer = Scratch::new().json(&[&["run", &model], &options[..]].concat());
        assert_eq!(
            (answer.status, answer.check("run.expect")),
            (0, "pass"),
            "{model}: {:#}",
            answer.ledger["findings"]
        );
    }
}

#[test]
#[ignore = "needs the corpus"]
fn real_models_fit_their_own_chip_and_have_the_listed_contents() {
    for case in cases() {
        let chip = if case["generation"] == "sunda" { "trn1" } else { "trn2" };
        let answer = Scratch::new().json(&["check", &file(&case, "model.neff"), "--chip", chip]);
        assert_eq!(answer.status, 0, "{}: {:#}", case["case"], answer.ledger["findings"]);
        assert_eq!(answer.value("neff.compiler"), &case["compiler"]);
        for (index, engine) in ["pe", "activation", "pool", "dve", "sp"].into_iter().enumerate() {
            let slots = answer
                .facts("neff.subgraph")
                .into_iter()
                .map(|it| it["value"]["engines"][index]["instructions"].as_u64().unwrap());
            assert_eq!(slots.sum::<u64>().to_string(), case[engine], "{} {engine}", case["case"]);
        }
    }
}

/// One of our instructions in the profiler's words: its events in order, and the operands that both sides give.
fn in_profiler_words(instruction: &Value) -> (Vec<String>, Vec<String>) {
    let operand = |name: &str| instruction["operands"][name].as_str().unwrap_or_default().replace("bf16", "bfloat16");
    let events = ["waits", "updates"].into_iter().flat_map(|list| instruction[list].as_array().unwrap());
    let plain = |ours: &str, theirs: &str| format!("{theirs}={}", operand(ours));
    let upper = |name: &str| operand(name).to_uppercase();
    let typed = |side: &str| format!("{side}={}@{}", operand(&format!("{side}_type")), operand(side));
    let unary = || vec![typed("src"), typed("dst"), plain("channels", "channels")];
    let size = format!("{}*{}", operand("rows"), operand("columns"));
    let mut words = match instruction["name"].as_str().unwrap() {
        "LdWeights" => vec![typed("src"), size],
        "Matmul" => vec![typed("src"), plain("dst", "dst"), plain("flags", "acc_flags"), size],
        "Copy" | "Cast" | "Reciprocal" => unary(),
        "TensorReduceArith" => {
            [unary(), vec![format!("op={}", upper("op")), format!("dim={}", upper("dimensions"))]].concat()
        }
        "TensorScalarArith" => {
            [unary(), vec![format!("ops={},{}", upper("op0"), upper("op1")), format!("imm={},0", operand("imm0"))]]
                .concat()
        }
        "Activate" => {
            let types = operand("src_bias_types");
            let (src, bias) = types.split_once(',').unwrap();
            let (src, bias) = (format!("src={src}@{}", operand("src")), format!("bias_ptr={bias}@{}", operand("bias")));
            vec![upper("function"), src, bias, typed("dst"), plain("channels", "channels")]
        }
        "PseudoDmaDirect2d" => {
            let sides = ["src", "dst"].into_iter().flat_map(|side| dma_side(side, &operand(side)));
            sides.chain([plain("semaphore", "semaphore"), plain("increment", "sem_increment")]).collect()
        }
        "ActTableLoad" => vec![plain("table_set", "table_sel")],
        "SetOrderingMode" => vec![plain("mode", "ordering_mode")],
        "Nop" => vec![plain("cycles", "cycle")],
        "EventSemaphore" => vec![],
        other => panic!("{other} has no translation"),
    };
    if !matches!(upper("fp32_part").as_str(), "" | "NONE") {
        words.push(format!("fp32_mode={}", upper("fp32_part")));
    }
    if operand("src_type") != operand("dst_type") && !operand("kind").is_empty() {
        words.extend([plain("src_type", "in_dtype"), plain("dst_type", "out_dtype")]);
    }
    (events.map(|event| event.as_str().unwrap().to_owned()).collect(), words)
}

/// `var[0]+0x4000[1,2][3,4]x5` in the profiler's words.
fn dma_side(side: &str, text: &str) -> Vec<String> {
    /// Where the runtime put the SBUF of the profiled core.
    const SBUF: u64 = 0x8020_0000_0000;
    let (base, rest) = text.split_once('+').unwrap();
    let (offset, rest) = rest.split_at(rest.find('[').unwrap());
    let (pattern, run) = rest.split_once('x').unwrap();
    let mut words = vec![format!("{side}_pattern={pattern}"), format!("{side}_elem_size={run}")];
    match base.trim_end_matches(']').split_once('[').unwrap() {
        ("table", index) => {
            words.extend([format!("{side}_table_index={index}"), format!("{side}_table_offset_imm={offset}")])
        }
        ("var", "0") => {
            words.push(format!("{side}_addr_imm={:#x}", SBUF + u64::from_str_radix(&offset[2..], 16).unwrap()))
        }
        // The runtime chose the address of this scratch variable.
        _ => {}
    }
    words
}

#[test]
#[ignore = "needs the corpus"]
fn real_disassembly_agrees_with_the_profiler() {
    let engines = HashMap::from([
        ("Tensor", "PE"),
        ("Scalar", "Activation"),
        ("GpSimd", "Pool"),
        ("Vector", "DVE"),
        ("Sync", "SP"),
    ]);
    let mut compared = 0;
    for case in cases() {
        let model = file(&case, "model.neff");
        let profile = model.replace("model.neff", "profiler.tsv");
        if !std::path::Path::new(&profile).exists() {
            continue;
        }
        let answer = Scratch::new().json(&["disasm", &model]);
        let streams: Vec<_> = answer.facts("neff.stream").into_iter().map(|fact| &fact["value"]).collect();
        for row in table(&profile) {
            let stream =
                streams.iter().find(|it| it["subgraph"] == row["subgraph"] && it["engine"] == engines[&*row["engine"]]);
            let ours = &stream.unwrap()["instructions"][row["slot"].parse::<usize>().unwrap()];
            let name = ours["name"].as_str().unwrap().trim_start_matches("Pseudo").trim_end_matches("Arith");
            assert_eq!(name.to_uppercase(), row["opcode"].replace('_', ""), "{row:?}");

            // The profiler puts each semaphore's owner in brackets.
            let text = row["operands"].replace("] (", "](");
            let unnamed = |word: &str| {
                Some(format!("{}{}", word.strip_prefix("S[").and(word.split_once('('))?.0, word.split_once(')')?.1))
            };
            let (events, words) = in_profiler_words(ours);
            assert_eq!(events, text.split(' ').filter_map(unnamed).collect::<Vec<_>>(), "{row:?}");
            for word in words {
                assert!(text.split(' ').any(|theirs| theirs == word), "{word} is not in {row:?}");
            }
            compared += 1;
        }
    }
    assert_eq!(compared, 3399);
}
