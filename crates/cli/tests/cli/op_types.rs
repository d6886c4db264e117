//! Operator type tables through `show`, `check` and `diff`.

use npuscope_fixtures::{
    elf::Machine,
    ovxlib::{
        cell::{F16, F32, I64, U8_ASYMMETRIC},
        library,
    },
};
use serde_json::{Value, json};

use crate::support::{Answer, Scratch, new_wheel};

const PER_CHANNEL: &str = "E [op_check_add:461]Inputs/Outputs data type not support: ASYM UINT8, SYMM PC INT8\n";
const WIDE: &str = "E [op_check_add:461]Inputs/Outputs data type not support:  INT64,  INT64\n";

/// The numbers of rows and of distinct rows of the operator that was shown.
fn size(answer: &Answer) -> (usize, &Value) {
    let table = &answer.value("ovxlib.operator")["tables"][0];
    (table["rows"].as_array().unwrap().len(), &table["distinct"])
}

#[test]
fn add_and_multiply_refuse_asymmetric_with_per_channel() {
    let scratch = Scratch::new();
    for operator in ["ADD", "Multiply"] {
        assert_eq!(size(&scratch.json(&["show", "ovxlib", "--op", operator])), (59, &json!(55)));
        scratch.write("log", format!("{PER_CHANNEL}E [setup_node:1]Check node[0] {} fail", operator.to_uppercase()));
        let answer = scratch.json(&["check", "log"]);
        assert_eq!((answer.status, answer.codes()), (1, vec!["ovxlib.types_refused"]));
        assert_eq!(answer.value("ovxlib.refusal")["nearest"], json!(["u8:asym", "u8:asym"]));
    }
    assert!(scratch.run(&["show", "--op", "MULTIPY"]).stderr.contains("try MULTIPLY"));
}

#[test]
fn a_chip_that_skips_the_table_gets_a_warning() {
    let scratch = Scratch::new();
    scratch.write("log", PER_CHANNEL);
    let warns = |chip| scratch.run(&["check", "log", "--chip", chip]).stdout.contains("may compute wrong values");
    assert_eq!((warns("A733"), warns("VIM3")), (true, false));
}

#[test]
fn a_log_that_windows_saved_reads_the_same() {
    let scratch = Scratch::new();
    let text = format!("\u{feff}{}", PER_CHANNEL.replace('\n', "\r\n"));
    scratch.write("log", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert_eq!(scratch.json(&["check", "log"]).codes(), ["ovxlib.types_refused"]);
}

#[test]
fn a_log_copied_from_a_web_page_reads_the_same() {
    let scratch = Scratch::new();
    scratch.write("log", PER_CHANNEL.replace(' ', "\u{a0}"));
    assert_eq!(scratch.json(&["check", "log"]).codes(), ["ovxlib.types_refused"]);
}

#[test]
fn a_line_without_its_operator_asks_for_the_next() {
    let scratch = Scratch::new();
    scratch.write("log", PER_CHANNEL.replace("op_check_add", "op_check"));
    let run = scratch.run(&["check", "log"]);
    assert!(run.status == 3 && run.stdout.contains("paste the next line"), "{run:?}");
}

#[test]
fn the_users_own_library_decides_on_any_word_size() {
    let scratch = Scratch::new();
    scratch.write("log", WIDE);
    assert_eq!(scratch.json(&["check", "log"]).status, 1);
    for machine in [Machine::Aarch64, Machine::Arm] {
        let built = library(machine, &[("POW", 2, 1, &[F32, F32, F16]), ("ADD", 2, 0, &[I64, I64, F32, F32])]);
        scratch.write("libovxlib.so", built.build());
        let rows = json!([["i64", "i64"], ["f32", "f32"]]);
        let shown = scratch.json(&["show", "libovxlib.so", "--op", "subtract"]);
        assert_eq!(shown.value("ovxlib.operator")["tables"][0]["rows"], rows);
        assert_eq!(scratch.json(&["check", "log", "--sdk", "libovxlib.so"]).codes(), ["ovxlib.other_library"]);

        // Without symbols the tables are still found, but these resemble no known one.
        scratch.write("libovxlib.so", built.stripped().build());
        assert_eq!(scratch.json(&["scan", "libovxlib.so"]).value("ovxlib.type_tables")["tables"], 2);
        assert_eq!(scratch.json(&["check", "log", "--sdk", "libovxlib.so"]).status, 3);
    }
}

#[test]
fn a_source_tree_is_read_across_its_files() {
    let scratch = Scratch::new();
    let file = |name, body| format!("vsi_bool op_check(void) {{ {body} }}\nDEF_OP_REG({name}, 0, 0, 0, op_check)");
    let table = "BEGIN_IO_TYPE_DECL(T, 1, 1) IO_TYPE(D_U8|Q_ASYM, D_F16) END_IO_TYPE_DECL(T) VALIDATE_OP_IO_TYPES(T);";
    scratch.write("ops/a.c", file("FIRST", table));
    scratch.write("ops/b.c", file("SECOND", "vsi_nn_OpCheck(VSI_NN_OP_FIRST);"));
    let answer = scratch.json(&["show", "ops", "--op", "second"]);
    assert_eq!(answer.value("ovxlib.operator")["tables"][0]["rows"], json!([["u8:asym", "f16"]]));
}

#[test]
fn diff_lists_the_rows_that_a_table_gained() {
    let scratch = Scratch::new();
    scratch.write("old.so", library(Machine::X86_64, &[("ADD", 2, 0, &[F32, F32])]).build());
    scratch.write("new.so", library(Machine::X86_64, &[("ADD", 2, 0, &[F32, F32, U8_ASYMMETRIC, F16])]).build());
    assert!(scratch.run(&["diff", "old.so", "new.so"]).stdout.contains("type table ADD gains 1 row (u8:asym, f16)"));
}

#[test]
#[ignore = "needs the wheels and binutils"]
fn real_library_has_111_tables_stripped_or_not() {
    let scratch = Scratch::new();
    let member = "acuitylib/vsi_sdk.tar.gz::vsi_sdk/prebuilt-sdk/x86_64_linux/lib/libovxlib.so";
    assert_eq!(scratch.run(&["extract", &format!("{}::{member}", new_wheel()), "-o", "full.so"]).status, 0);
    assert_eq!(scratch.shell("strip full.so -o stripped.so; nm full.so | grep -c '_supported_io_types'"), "111\n");
    for name in ["full.so", "stripped.so"] {
        let scan = scratch.json(&["scan", name]);
        let fact = scan.value("ovxlib.type_tables");
        assert_eq!((&fact["tables"], &fact["rows"]), (&json!(111), &json!(3007)));
        assert_eq!(size(&scratch.json(&["show", name, "--op", "multiply"])), (59, &json!(55)));
    }
}
