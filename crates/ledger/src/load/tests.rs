use serde_json::{Value, json};

use crate::*;

fn saved() -> Value {
    let mut ledger = Ledger::new(Producer { version: "0".into(), data: Digest::of(b"") }, Request::new("scan"));
    let mut add = |parent, path: &str| {
        let (id, kind, sha256) = (ArtifactId(0), "data".into(), Some(Digest::of(b"abcd")));
        ledger.add_artifact(Artifact { id, parent, path: path.into(), kind, size: 4, sha256, link: None })
    };
    let archive = add(None, "a.tar");
    let member = Subject { id: add(Some(archive), "a.tar::lib/x.so"), bytes: b"abcd" };
    let known = ledger.add_fact(Fact::read("x.table", json!({"rows": 2}), member.source(1..3)));
    ledger.add_fact(Fact::unknown("x.stride", "one row"));
    ledger.add_check(Check::new("x.fits", Status::Fail, "no").resting_on([known]), "x.misfit", "mend it");
    serde_json::to_value(ledger).unwrap()
}

fn load(value: &Value) -> Result<Ledger, LoadError> {
    Ledger::load(value.to_string().as_bytes())
}

#[test]
fn a_ledger_survives_saving_in_any_usual_form() {
    let text = serde_json::to_string_pretty(&saved()).unwrap();
    let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.clone().into_bytes(), format!("\u{feff}{}\r\n", text.replace('\n', "\r\n")).into_bytes(), utf16]
    {
        assert!(Ledger::is_claimed_by(&bytes));
        assert_eq!(serde_json::to_value(Ledger::load(&bytes).unwrap()).unwrap(), saved());
    }
    assert!(!Ledger::is_claimed_by(br#"{"format": 1}"#));
}

#[test]
fn each_fault_is_refused_with_its_place_and_reason() {
    let source = saved()["facts"][0]["sources"][0].clone();
    let faults = [
        ("/format", json!(2), "format", "ledger format 2"),
        ("/artifacts/0/path", json!("../a.tar"), "artifacts[0].path", "escapes"),
        ("/artifacts/0/path", json!("old:/etc/a.tar"), "artifacts[0].path", "escapes"),
        ("/artifacts/1/path", json!("a.tar::lib/../../x"), "artifacts[1].path", "escapes"),
        ("/artifacts/1/path", json!("b.tar::x"), "artifacts[1].path", "inside its parent"),
        ("/artifacts/1/parent", json!(1), "artifacts[1].parent", "no artifact 1"),
        ("/artifacts/1/id", json!(5), "artifacts[1].id", "position"),
        ("/artifacts/1/sha256", json!("abc"), "artifacts[1].sha256", "64 hex digits"),
        ("/facts/0/subject", json!(9), "facts[0].subject", "no artifact 9"),
        ("/facts/0/sources/0/artifact", json!(9), "facts[0].sources[0].artifact", "no artifact 9"),
        ("/facts/0/sources/0/sha256", json!("AB".repeat(32)), "facts[0].sources[0].sha256", "must be written"),
        ("/facts/0/sources/0/length", json!(u64::MAX), "facts[0].sources[0]", "beyond"),
        ("/facts/0/sources/0", json!({"artifact": 1}), "facts[0].sources[0]", "either a citation"),
        ("/facts/0/sources/0", json!({"citation": "x", "url": 1}), "facts[0].sources[0].url", "unknown field"),
        ("/facts/0/sources", json!([source, source]), "facts[0].sources[1]", "duplicate source"),
        ("/facts/0/sources", json!([]), "facts[0].sources", "only an unknown fact"),
        ("/facts/0/representation", json!("list"), "facts[0].representation", "shape"),
        ("/facts/1/value", json!(552), "facts[1].value", "must have a null value"),
        ("/facts/1/confidence", json!("high"), "facts[1].confidence", "must have confidence"),
        ("/facts/1/id", json!("1:x.table"), "facts[1].id", "used twice"),
        ("/unknowns", json!([]), "unknowns", "not listed"),
        ("/unknowns", json!(["x.stride", "x.stride"]), "unknowns[1]", "twice"),
        ("/unknowns", json!(["1:x.table"]), "unknowns[0]", "not an unknown fact"),
        ("/checks/0/facts/0", json!("y"), "checks[0].facts[0]", "no fact"),
        ("/findings/0/subject", json!(2), "findings[0].subject", "no artifact 2"),
        ("/request", json!({"command": "scan", "extra": 1}), "request.extra", "unknown field"),
    ];
    for (pointer, wrong, place, reason) in faults {
        let mut value = saved();
        *value.pointer_mut(pointer).unwrap() = wrong;
        let error = load(&value).unwrap_err();
        assert!(error.place == place && error.reason.contains(reason), "{pointer}: {error}");
    }
}

#[test]
fn a_repeated_key_is_refused_even_inside_a_value() {
    let text = saved().to_string().replace(r#""rows":2"#, r#""rows":2,"rows":3"#);
    let error = Ledger::load(text.as_bytes()).unwrap_err();
    assert!(error.place == "facts[0].value" && error.reason.starts_with("duplicate key \"rows\" at line 1"), "{error}");
}

#[test]
fn an_escaping_member_is_accepted_only_with_its_finding() {
    let mut value = saved();
    value["artifacts"][1]["path"] = json!("a.tar::../x.so");
    value["findings"][0]["code"] = json!("archive.unsafe_path");
    assert!(load(&value).is_err());
    value["findings"][0]["subject"] = json!(1);
    assert!(load(&value).is_ok());
}

#[test]
fn no_cut_or_changed_byte_panics_or_yields_a_broken_ledger() {
    let text = saved().to_string().into_bytes();
    for at in 0..text.len() {
        assert!(Ledger::load(&text[..at]).is_err());
        let mut changed = text.clone();
        changed[at] ^= 1 << (at % 7);
        if let Ok(ledger) = Ledger::load(&changed) {
            assert!(ledger.facts().iter().filter_map(Fact::subject).all(|id| ledger.artifact(id).id == id));
        }
    }
}
