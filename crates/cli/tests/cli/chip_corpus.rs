//! Chip tables and profiles of real vendor libraries.

use std::collections::HashMap;

use npuscope_core::vivante::chip::{ChipTable, Header, Reference, RowShape};
use serde_json::{Value, json};

use crate::support::{Scratch, corpus, external, new_wheel, old_wheel, table};

const LIBRARIES: &str = "acuitylib/vsi_sdk.tar.gz::vsi_sdk/prebuilt-sdk/x86_64_linux/lib";

/// The gathered copy of the file that a manifest's row lists.
fn gathered(manifest: &str, row: &HashMap<String, String>) -> String {
    external(&format!("{manifest}/{}/{}", &row["sha256"][..12], row["path"].rsplit('/').next().unwrap()))
}

#[test]
#[ignore = "needs NPUSCOPE_CORPUS and NPUSCOPE_WHEELS"]
fn real_profiles_match_what_the_simulator_prints() {
    let scratch = Scratch::new();
    scratch.run(&["extract", &format!("{}::{LIBRARIES}/libEmulator.so", new_wheel()), "-o", "libEmulator.so"]);
    for mut printed in table(&corpus("chips/vendor-printed-values.tsv")) {
        let name = printed.remove("name").unwrap();
        let answer = scratch.json(&["chip", &name, "--sdk", "libEmulator.so"]);
        for (label, value) in printed {
            let found = match answer.value("chip.identity").get(&label) {
                Some(word) => word.as_str().unwrap().to_owned(),
                None => answer.value(&format!("chip.feature.{label}")).to_string(),
            };
            assert_eq!(found, value, "{label} of {name}");
        }
    }
}

#[test]
#[ignore = "needs NPUSCOPE_WHEELS"]
fn real_sdks_confirm_each_other_and_only_the_old_one_substitutes() {
    let [old, new] = [old_wheel(), new_wheel()].map(|wheel| format!("{wheel}::{LIBRARIES}/libNNArchPerf.so"));
    let answer = Scratch::new().json(&["chip", "Wave", "--sdk", &old, "--sdk", &new]);
    let substitution = answer.list("checks").iter().filter(|check| check["name"] == "chip.substitution");
    assert_eq!(substitution.map(|check| &check["status"]).collect::<Vec<_>>(), ["fail", "pass"]);
    assert_eq!(answer.facts("chip.feature.NNCoreCount")[0]["evidence_class"], "differentially-verified");
    assert_eq!(answer.value("chip.comparison")["differing"][0]["name"], "VIP_HW_FINAL_RELEASE");
}

#[test]
#[ignore = "reads the system's libraries"]
fn real_system_libraries_hold_no_chip_table() {
    let answer = Scratch::new().json(&["scan", &format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH)]);
    assert!(answer.list("artifacts").iter().filter(|artifact| artifact["kind"] == "elf").count() > 100);
    assert_eq!([answer.facts("vivante.chip_table"), answer.facts("vivante.catalog")].concat(), [] as [&Value; 0]);
}

#[test]
#[ignore = "needs NPUSCOPE_CORPUS and NPUSCOPE_EXTERNAL"]
fn external_tables_of_vendor_libraries_are_found_exactly() {
    let scratch = Scratch::new();
    for row in table(&corpus("external/chip-tables.tsv")) {
        let answer = scratch.json(&["scan", &gathered("chip-tables", &row)]);
        let describe = |name, fields: &[&str]| {
            let parts = |fact: &&Value| fields.iter().map(|field| fact["value"][field].to_string()).collect::<Vec<_>>();
            answer.facts(name).iter().map(|fact| parts(fact).join(" ").replace('"', "")).collect::<Vec<_>>()
        };
        let listed = |column: &str| row[column].split(',').filter(|item| *item != "-").collect::<Vec<_>>();
        let tables = listed("table_offsets").into_iter().map(|at| format!("{at} {} {}", row["rows"], row["stride"]));
        assert_eq!(describe("vivante.chip_table", &["offset", "rows", "stride"]), Vec::from_iter(tables));
        assert_eq!(describe("vivante.catalog", &["offset", "records"]), listed("catalog_offset_and_records"));
        if row["checked_by"] == "symbol" {
            assert!(answer.facts("vivante.chip_table").iter().all(|fact| fact["validation_state"] == "corroborated"));
        }
    }
}

#[test]
#[ignore = "needs NPUSCOPE_EXTERNAL"]
fn external_the_wave_s_live_identity_selects_its_published_row() {
    let library = external("chip-tables/e5f58113287a/libNNArchPerf.so");
    let answer = Scratch::new().json(&["chip", "0x9000,0x9002,0x05090001,0x04000000,0x1000000e", "--sdk", &library]);
    let row = answer.value("chip.row");
    assert_eq!((&row["index"], &row["match"]), (&json!(290), &json!("revision-family")));
    assert_eq!(row["sha256"], "c8483d5250b4c6fb0ab55a4d4620cdd19862121cdf6d89b93ecd626a47e68882");
    assert_eq!([answer.value("chip.feature.NNCoreCount"), answer.value("chip.feature.VIP_SRAM_SIZE")], [4, 262_144]);
}

/// Writes a header's table as gcc lays it out, after its stride.
const DUMP_TABLE: &str = r#"
#include <stdio.h>
typedef unsigned gctUINT32;
typedef int gctINT;
#define gcvNULL 0
#include "gc_feature_database.h"
int main(void) {
    printf("%zu\n", sizeof *gChipInfo);
    fwrite(gChipInfo, sizeof gChipInfo, 1, fopen("table", "w"));
}
"#;

#[test]
#[ignore = "needs NPUSCOPE_CORPUS and NPUSCOPE_EXTERNAL"]
fn external_built_in_headers_equal_what_a_compiler_makes_of_the_originals() {
    let scratch = Scratch::new();
    scratch.write("dump.c", DUMP_TABLE);
    for row in table(&corpus("external/chip-headers.tsv")) {
        let text = std::fs::read(gathered("chip-headers", &row)).unwrap();
        scratch.write("gc_feature_database.h", &text);
        let stride = scratch.shell("cc -w dump.c -o dump && ./dump").trim().parse().unwrap();
        let shape = if String::from_utf8_lossy(&text).contains("productName") {
            RowShape::Pointer64
        } else {
            RowShape::NoPointer
        };
        let compiled = ChipTable::new(&scratch.read("table"), stride, shape).unwrap();
        let parsed = Header::parse("", &text).unwrap();
        let built_in = Reference::built_in().headers().iter().find(|header| header.sha256 == parsed.sha256).unwrap();
        assert!(built_in.same_layout(&parsed) && built_in.has_dimensions_of(&compiled), "{}", built_in.source);
        assert!(built_in.table.same_content(&compiled), "{}", built_in.source);
    }
}
