//! `probe`.

use npuscope_core::ledger::Digest;

use super::gates::simulator;
use crate::support::{Scratch, corpus, new_wheel, table};

#[test]
fn a_library_that_is_no_known_build_is_not_loaded() {
    let scratch = Scratch::new();
    scratch.write("sdk.whl", simulator().wheel());
    let answer = scratch.json(&["probe", "--sdk", "sdk.whl"]);
    assert_eq!((answer.status, answer.codes()), (1, vec!["probe.unknown_build"; 2]));
    scratch.write("board.whl", simulator().without("lib/libvdtproxy.so").wheel());
    assert!(scratch.run(&["probe", "--sdk", "board.whl"]).stderr.contains("name an SDK with the x86-64 simulator"));
}

#[test]
#[ignore = "needs bubblewrap"]
fn real_library_that_gives_no_answer_leaves_the_probe_incomplete() {
    let (scratch, sdk) = (Scratch::new(), simulator().wheel());
    scratch.write("sdk.whl", &sdk);
    scratch.write("a.config", "");
    let answer = scratch.json(&["probe", "a.config", "--sdk", "sdk.whl", "--sha256", &Digest::of(&sdk).to_string()]);
    assert_eq!((answer.status, answer.codes()), (3, vec!["probe.no_answer"]));
}

#[test]
#[ignore = "needs the corpus, the wheels, bubblewrap and 4.2 GB"]
fn real_vendor_code_gives_the_recorded_answers_and_agrees_with_the_profile() {
    let (scratch, sdk) = (Scratch::new(), format!("{}::acuitylib/vsi_sdk.tar.gz", new_wheel()));
    let (rows, folder) = (table(&corpus("chips/config/vendor-results.tsv")), corpus("chips/config"));
    let configs = rows.iter().map(|row| format!("{folder}/{}.config", row["case"]));
    let fixed = ["probe", "--sdk", &sdk, "--chip", "0x1000000e"].map(String::from);
    let answer = scratch.json(&fixed.into_iter().chain(configs).collect::<Vec<_>>());
    assert_eq!((answer.status, answer.check("probe.chip"), answer.check("probe.values")), (0, "pass", "pass"));

    let cases = answer.facts("probe.parser");
    assert_eq!((cases.len(), rows.len()), (31, 31));
    for row in rows {
        let case = cases.iter().find(|case| case["value"]["case"] == format!("{}.config", row["case"])).unwrap();
        let vendor = &case["value"]["vendor"];
        for word in ["model", "revision", "product", "eco", "customer"] {
            assert_eq!(vendor["identity"][word], row[word], "{}", row["case"]);
        }
        assert_eq!(vendor["message"], row["message"].replace(' ', "-"), "{}", row["case"]);
    }

    let built_in = scratch.json(&["probe", "--sdk", &sdk]);
    assert_eq!((built_in.status, built_in.facts("probe.parser").len()), (0, 13));
}
