use serde_json::{Value, json};

use super::{CHIP, Files, public_table};
use crate::support::{Answer, Scratch, schema_violation};

/// A folder with `sdk.whl`, a changed `changed/sdk.whl`, and what `command` says of the first in `saved.json`.
fn saved(command: &[&str]) -> (Scratch, Value) {
    let scratch = Scratch::new();
    scratch.write("sdk.whl", Files::simulator(&public_table()).wheel());
    scratch.write("changed/sdk.whl", Files::simulator(&public_table().with(CHIP, "NNCoreCount", 7)).wheel());
    let ledger = scratch.json(command).ledger;
    scratch.write("saved.json", ledger.to_string());
    (scratch, ledger)
}

fn fact<'a>(ledger: &'a mut Value, name: &str) -> &'a mut Value {
    ledger["facts"].as_array_mut().unwrap().iter_mut().find(|fact| fact["name"] == name).unwrap()
}

fn verify_edited(scratch: &Scratch, mut ledger: Value, edit: impl FnOnce(&mut Value)) -> Answer {
    edit(&mut ledger);
    scratch.write("edited.json", ledger.to_string());
    scratch.json(&["verify", "edited.json", "sdk.whl"])
}

#[test]
fn a_scan_holds_until_a_bit_of_its_table_changes() {
    let (scratch, _) = saved(&["scan", "sdk.whl"]);
    scratch.write("renamed.zip", scratch.read("sdk.whl"));
    for path in ["sdk.whl", "renamed.zip", "."] {
        assert_eq!(scratch.json(&["verify", "saved.json", path]).status, 0, "{path}");
    }
    let changed = scratch.json(&["verify", "saved.json", "changed/sdk.whl"]);
    assert_eq!((changed.status, changed.messages("verify.changed").len()), (1, 3));
    assert!(matches!(changed.messages("verify.fact")[..], [only] if only.starts_with("vivante.chip_table")));
}

#[test]
fn a_profile_is_derived_again_and_must_be_for_the_chip() {
    let (scratch, ledger) = saved(&["chip", "0x9f", "--sdk", "sdk.whl"]);
    scratch.write("renamed.zip", scratch.read("sdk.whl"));
    assert_eq!(scratch.json(&["verify", "saved.json", "renamed.zip", "--chip", "imx8mp"]).status, 0);
    let changed = scratch.json(&["verify", "saved.json", "changed/sdk.whl"]);
    let names_it = |message: &&str| message.starts_with("chip.feature.NNCoreCount ") && message.ends_with("6 -> 7");
    assert!(changed.status == 1 && changed.messages("verify.fact").iter().any(names_it));

    let other = scratch.run(&["verify", "saved.json", "sdk.whl", "--chip", "VIM3"]);
    assert!(other.status == 2 && other.stderr.contains("another chip"), "{other:#?}");
    assert_eq!(verify_edited(&scratch, ledger.clone(), |ledger| ledger["request"]["query"] = json!("0x88")).status, 1);
    let mut forged = ledger;
    fact(&mut forged, "chip.identity")["value"]["customer"] = json!("0x88");
    scratch.write("forged.json", forged.to_string());
    let refused = scratch.run(&["verify", "forged.json", "sdk.whl"]);
    assert!(refused.status == 2 && refused.stderr.contains("].value.identity: this is the row of another chip"));
}

#[test]
fn a_qualification_a_config_and_a_nested_path_are_repeated() {
    for command in [
        &["check", "sdk.whl", "--chip", "0x9f", "--route", "simulator"][..],
        &["config", "0x9f", "--sdk", "sdk.whl"],
        &["show", "sdk.whl::sdk.tar.gz::lib/libEmulator.so"],
    ] {
        let (scratch, _) = saved(command);
        assert_eq!(scratch.json(&["verify", "saved.json", "sdk.whl"]).status, 0, "{command:?}");
        assert_eq!(scratch.json(&["verify", "saved.json", "changed/sdk.whl"]).status, 1, "{command:?}");
    }
}

#[test]
fn a_check_is_repeated_with_its_options() {
    let scratch = Scratch::new();
    scratch.run(&["q7", "script", "--core", "3", "-o", "lsp"]);
    let mut ledger = scratch.json(&["check", "lsp", "--core", "3"]).ledger;
    for (core, status) in [("3", 0), ("4", 1)] {
        ledger["request"]["options"]["core"] = json!(core);
        scratch.write("saved.json", ledger.to_string());
        assert_eq!(scratch.json(&["verify", "saved.json", "lsp"]).status, status);
    }
}

#[test]
fn knowing_more_is_no_failure() {
    let (scratch, ledger) = saved(&["scan", "sdk.whl"]);
    let older = verify_edited(&scratch, ledger, |ledger| {
        ledger["producer"] = json!({"version": "0.0.1", "data": "0".repeat(64)});
        ledger["facts"].as_array_mut().unwrap().retain(|fact| fact["name"] != "vivante.catalog");
        ledger["artifacts"].as_array_mut().unwrap().pop();
        ledger["artifacts"][2]["kind"] = json!("data");
        let table = fact(ledger, "vivante.chip_table");
        table["value"].as_object_mut().unwrap().remove("shape");
        table["value"]["stride"] = Value::Null;
        // A range that today's npuscope does not quote has to be read and hashed for the purpose.
        let magic = npuscope_core::ledger::Digest::of(b"\x7fELF");
        table["sources"] = json!([{"artifact": table["subject"], "offset": "0x0", "length": 4, "sha256": magic}]);
    });
    assert_eq!(older.status, 0, "{:#}", older.ledger["findings"]);
}

#[test]
fn an_edited_fact_fails_though_no_byte_changed() {
    let (scratch, ledger) = saved(&["scan", "sdk.whl"]);
    let edits = [
        ("/value/rows", json!(3), "rows 3 ->"),
        ("/sources/0/sha256", json!("0".repeat(64)), "have changed"),
        ("/sources/0/length", json!(5), "have changed"),
        ("/evidence_class", json!("differentially-verified"), "it is static-verified"),
        ("/name", json!("vivante.invented"), "not derived"),
    ];
    for (pointer, value, reason) in edits {
        let edit = |ledger: &mut Value| *fact(ledger, "vivante.chip_table").pointer_mut(pointer).unwrap() = value;
        let found = verify_edited(&scratch, ledger.clone(), edit);
        assert_eq!((found.status, found.check("verify.artifacts")), (1, "pass"), "{pointer}");
        assert!(found.messages("verify.fact")[0].contains(reason), "{pointer}: {:?}", found.messages("verify.fact"));
    }
}

#[test]
fn a_pinned_folder_may_neither_lose_nor_gain_a_file() {
    let scratch = Scratch::new();
    Files::simulator(&public_table()).write_to(&scratch, "vendor");
    scratch.write("saved.json", scratch.run(&["scan", "vendor", "--json"]).stdout);
    assert_eq!(scratch.json(&["verify", "saved.json", "vendor/"]).status, 0);
    std::fs::rename(scratch.path("vendor/lib/libCLC.so"), scratch.path("vendor/lib/other.so")).unwrap();
    let found = scratch.json(&["verify", "saved.json", "vendor"]);
    assert_eq!((found.status, found.messages("verify.missing")), (1, vec!["vendor/lib/libCLC.so is missing"]));
    assert_eq!(found.messages("verify.added").len(), 1);
}

#[test]
fn a_request_that_cannot_be_repeated_is_incomplete() {
    let (scratch, ledger) = saved(&["chip", "0x9f", "--sdk", "sdk.whl"]);
    let found = verify_edited(&scratch, ledger, |ledger| ledger["request"]["command"] = json!("later-command"));
    assert_eq!((found.status, found.check("verify.artifacts"), found.check("verify.request")), (3, "pass", "unknown"));
}

#[test]
fn a_malformed_ledger_is_refused_by_both_commands_and_by_the_schema() {
    let (scratch, mut ledger) = saved(&["scan", "sdk.whl"]);
    ledger["artifacts"][1]["sha256"] = json!("abc");
    assert!(schema_violation(&ledger).is_some());
    scratch.write("bad.json", ledger.to_string());
    for command in ["verify", "diff"] {
        let run = scratch.run(&[command, "bad.json", "sdk.whl"]);
        assert!(run.status == 2 && run.stderr.contains("artifacts[1].sha256"), "{run:#?}");
    }
}
