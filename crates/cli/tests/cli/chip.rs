//! `chip`, on built-in data and synthetic libraries.

use npuscope_fixtures::{elf::Machine, nbg::Model, vivante::Table};
use serde_json::json;

use crate::support::Scratch;

const CHIP: u32 = 0x2000_0003;

/// A library of invented chips, `lib.so`, and the header that describes it, `chips.h`.
fn scratch_with_sdk() -> Scratch {
    let (scratch, table) = (Scratch::new(), Table::synthetic(9).with(CHIP, "NNCoreCount", 6));
    scratch.write("lib.so", table.library(Machine::Aarch64).object("vsimConfigs", &table.catalog()).build());
    scratch.write("chips.h", table.header());
    scratch
}

#[test]
fn a_board_gets_its_config_name_on_one_screen() {
    let run = Scratch::new().run(&["chip", "vim3l"]);
    assert_eq!(run.status, 0);
    assert!(run.stdout.starts_with("Amlogic S905D3 (Khadas VIM3L): a VeriSilicon NPU with 2 NN cores\n"));
    assert!(run.stdout.contains("VIPPICO_V3_PID0X99") && run.stdout.lines().count() <= 24, "{}", run.stdout);
}

#[test]
fn a_guessed_name_is_refused_with_the_right_one() {
    let run = Scratch::new().run(&["chip", "VIPNANOQI_PID0X99"]);
    assert_eq!(run.status, 2);
    assert!(run.stderr.contains("did you mean VIPPICO_V3_PID0X99"), "{}", run.stderr);
}

#[test]
fn with_no_query_the_chips_are_listed() {
    let scratch = scratch_with_sdk();
    assert!(scratch.run(&["chip"]).stdout.contains("i.MX 8M Plus"));
    let listed = scratch.json(&["chip", "--sdk", "lib.so", "--header", "chips.h"]);
    let third = &listed.value("chip.list")[3];
    assert_eq!((&third["names"], &third["nn_cores"]), (&json!(["SYNTHETIC_PID0X20000003"]), &json!(6)));
}

#[test]
fn columns_are_unknown_until_a_header_names_them() {
    let scratch = scratch_with_sdk();
    let bare = scratch.json(&["chip", "SYNTHETIC_PID0X20000003", "--sdk", "lib.so"]);
    assert_eq!((bare.status, &bare.value("chip.row")["index"]), (0, &json!(3)));
    assert!(bare.value("chip.feature.NNCoreCount").is_null() && bare.value("chip.column.scalar_8").is_null());

    let named = scratch.json(&["chip", "SYNTHETIC_PID0X20000003", "--sdk", "lib.so", "--header", "chips.h"]);
    let cores = named.facts("chip.feature.NNCoreCount")[0];
    assert_eq!((&cores["value"], &cores["evidence_class"]), (&json!(6), &json!("static-verified")));
    assert!(named.list("unknowns").contains(&json!("chip.tensor_alignment")));
}

#[test]
fn a_user_s_board_keeps_its_own_evidence() {
    let scratch = scratch_with_sdk();
    scratch
        .write("b.toml", "[[board]]\nname = 'My Cam 2'\ncustomer = 0x20000003\nlink = 'inferred'\nsource = 'a label'");
    let answer = scratch.json(&["chip", "mycam2", "--boards", "b.toml", "--sdk", "lib.so", "--header", "chips.h"]);
    assert_eq!(answer.facts("chip.board")[0]["evidence_class"], "inferred");
    assert_eq!(answer.facts("chip.row")[0]["evidence_class"], "static-verified");
}

#[test]
fn the_status_says_whether_the_chip_is_known() {
    let scratch = scratch_with_sdk();
    let absent = scratch.json(&["chip", "VIM3", "--sdk", "lib.so"]);
    assert_eq!((absent.status, absent.check("chip.in_table"), absent.check("chip.in_catalog")), (1, "fail", "fail"));
    assert_eq!(absent.facts("chip.feature.NNCoreCount")[0]["evidence_class"], "carried");
    assert_eq!(scratch.run(&["chip", "0x20000003"]).status, 3);
    assert_eq!(scratch.run(&["chip", "VIM3", "--sdk", "chips.h"]).status, 2);
}

#[test]
fn files_of_every_kind_are_queries() {
    let scratch = Scratch::new();
    scratch.write("model.nb", Model::new(0x1_0014, 0x88).build());
    scratch.write("run.log", "open /dev/galcore, pid=4711\r\n#productname=VIPNano-QI, pid=0x88\r\n");
    scratch.write("vim3.txt", scratch.run(&["config", "VIM3"]).stdout);
    scratch.write("saved.json", scratch.run(&["chip", "0x88", "--json"]).stdout);
    for file in ["model.nb", "run.log", "vim3.txt", "saved.json"] {
        let answer = scratch.json(&["chip", scratch.path(file).to_str().unwrap()]);
        assert_eq!((answer.status, answer.value("chip.feature.NNCoreCount")), (0, &json!(8)), "{file}");
        assert_eq!(answer.ledger["request"]["query"], file);
    }
}

#[test]
fn a_log_is_pinned_by_its_hash_and_a_disagreement_is_a_finding() {
    let scratch = Scratch::new();
    scratch.write("caps.txt", "customerID = 0x1000000e\nevis2 = 1\nsupportVA40 = 1\n");
    let answer = scratch.json(&["chip", "Wave", "--log", "caps.txt"]);
    assert_eq!((answer.status, answer.codes()), (1, vec!["chip.live_mismatch"]));
    assert_eq!((answer.check("chip.live.evis2"), answer.check("chip.live.va40")), ("pass", "fail"));
    let observed = answer.facts("chip.observed.va40")[0];
    assert_eq!(observed["evidence_class"], "observed-live");
    assert_eq!(observed["sources"][0]["sha256"], answer.artifact("caps.txt")["sha256"]);
}
