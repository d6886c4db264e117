use npuscope_fixtures::{elf::Machine, vivante::Table};
use npuscope_ledger::{ArtifactId, Source};

use super::*;
use crate::{
    chip::{Header, Observation, Reference},
    sdk::{Library, Sdk},
};

const CHIP: u32 = 0x2000_0003;

/// Nine chips with fields that the verdicts read.
fn table() -> Table {
    let mut table = Table::synthetic(9);
    table.flags[..2].clone_from_slice(&["VIP_HW_FINAL_RELEASE".into(), "EVIS_VX2".into()]);
    table.with(CHIP, "NNCoreCount", 6).with(CHIP, "VIP_HW_FINAL_RELEASE", 1).with(CHIP, "EVIS_VX2", 1)
}

fn sdk(libraries: &[(&Table, Machine)]) -> Sdk {
    let mut sdk = Sdk::new("the SDK");
    for (index, (table, machine)) in libraries.iter().enumerate() {
        let bytes = table.library(*machine).object("vsimConfigs", &table.catalog()).build();
        sdk.add(ArtifactId(index), &format!("lib{index}.so"), Library::read(&bytes).unwrap());
    }
    sdk
}

fn observed(query: &str, log: &str, sdks: &[Sdk]) -> Profile {
    let mut reference = Reference::built_in().clone();
    reference.add_header(Header::parse("synthetic.h", table().header().as_bytes()).unwrap());
    let knowledge = Knowledge { reference: &reference, sdks };
    let mut query = Query::of_text(query, knowledge).unwrap();
    if !log.is_empty() {
        query.observation = Some(Observation::read(log, Source::citation("a log"), knowledge).unwrap().0);
    }
    Profile::of(query, knowledge)
}

fn profile(query: &str, sdks: &[Sdk]) -> Profile {
    observed(query, "", sdks)
}

fn status(profile: &Profile, check: &str) -> Option<Status> {
    profile.verdicts.iter().find(|verdict| verdict.check.name == check).map(|verdict| verdict.check.status)
}

fn codes(profile: &Profile) -> Vec<&str> {
    profile.findings.iter().map(|finding| finding.code.as_str()).collect()
}

fn class(profile: &Profile, feature: &str) -> EvidenceClass {
    profile.feature_fact(feature).evidence_class()
}

#[test]
fn a_board_is_described_from_the_public_headers() {
    let vim3 = profile("VIM3", &[]);
    assert_eq!((vim3.feature("NNCoreCount"), class(&vim3, "NNCoreCount")), (Some(8), EvidenceClass::Carried));
    assert_eq!((vim3.title(), vim3.catalog_names), ("Amlogic A311D".into(), vec!["VIPNANOQI_PID0X88".into()]));
    assert_eq!(profile("stm32mp25", &[]).query.class, EvidenceClass::Inferred);
}

#[test]
fn the_revision_asked_for_and_the_row_s_stay_apart() {
    let found = profile("9000,9002,5090001,4000000,20000003", &[sdk(&[(&table(), Machine::Arm)])]);
    assert_eq!((found.identity[Word::Revision], found.rows[0].identity.revision), (Some(0x9002), 0x9001));
    assert_eq!((found.rows[0].index, found.rows[0].kind), (3, MatchKind::RevisionFamily));
    assert_eq!((found.feature("NNCoreCount"), class(&found, "NNCoreCount")), (Some(6), EvidenceClass::StaticVerified));
    assert_eq!(found.catalog_names, ["SYNTHETIC_PID0X20000003"]);
}

#[test]
fn swapped_words_fail_and_are_pointed_out() {
    let found = profile("9000,9002,5090001,20000003,4000000", &[sdk(&[(&table(), Machine::Arm)])]);
    assert_eq!((status(&found, "chip.in_table"), found.feature("NNCoreCount")), (Some(Status::Fail), None));
    assert!(found.verdicts[0].fix.contains("swapped"));
}

#[test]
fn several_rows_are_listed_and_only_what_they_share_holds() {
    let found = profile("model: GC9000, revision: 9001", &[sdk(&[(&table(), Machine::Arm)])]);
    assert_eq!((found.rows.len(), found.customer(), found.identity[Word::Eco]), (9, None, Some(0x0400_0000)));
    assert_eq!((found.feature("ThreadCount"), found.feature("NNCoreCount")), (Some(256), None));
    assert_eq!(codes(&found), ["chip.ambiguous"]);
}

#[test]
fn only_an_independent_table_verifies() {
    let revised = table().with(CHIP, "TPEngine_CoreCount", 99);
    let [first, copy, other] = [table(), table(), revised].map(|table| sdk(&[(&table, Machine::X86_64)]));
    let twice = profile("0x20000003", &[first.clone(), copy]);
    assert_eq!((class(&twice, "NNCoreCount"), codes(&twice)), (EvidenceClass::StaticVerified, vec!["chip.same_table"]));

    let both = profile("0x20000003", &[first, other]);
    assert_eq!(class(&both, "NNCoreCount"), EvidenceClass::DifferentiallyVerified);
    assert_eq!(class(&both, "TPEngine_CoreCount"), EvidenceClass::StaticVerified);
    let comparison = both.detail_facts.iter().find_map(Fact::value_as::<ComparisonFact>).unwrap();
    assert_eq!((comparison.shared_words, comparison.layouts_part_at), (9 + 11, None));
}

#[test]
fn an_inserted_scalar_is_where_layouts_part() {
    let mut later = table();
    later.chips.iter_mut().for_each(|chip| chip.scalars.insert(10, 77));
    let both = profile("0x20000003", &[table(), later].map(|table| sdk(&[(&table, Machine::Aarch64)])));
    let comparison = both.detail_facts.iter().find_map(Fact::value_as::<ComparisonFact>).unwrap();
    assert_eq!((comparison.shared_words, comparison.layouts_part_at, comparison.differing), (19, Some(19), vec![]));
}

#[test]
fn libraries_of_one_sdk_are_compared_for_the_chip_asked_about_only() {
    let sdks = [sdk(&[(&table(), Machine::Arm), (&table().with(CHIP, "NNCoreCount", 2), Machine::Arm)])];
    assert_eq!(codes(&profile("0x20000003", &sdks)), ["chip.tables_differ"]);
    assert!(codes(&profile("0x20000004", &sdks)).is_empty());
}

#[test]
fn only_a_simulator_substitutes_an_unreleased_chip() {
    let unreleased = table().with(CHIP, "VIP_HW_FINAL_RELEASE", 0);
    let verdict = |table, machine| status(&profile("0x20000003", &[sdk(&[(table, machine)])]), "chip.substitution");
    assert_eq!(verdict(&unreleased, Machine::X86_64), Some(Status::Fail));
    assert_eq!(verdict(&unreleased, Machine::Aarch64), None);
    assert_eq!(verdict(&table(), Machine::X86_64), Some(Status::Pass));
}

#[test]
fn a_log_is_compared_with_the_table() {
    let found = observed("0x20000003", "ver1=0x9000, ver2=0x9002\nevis2=1 subGroupSize=8 supportVA40=0", &[]);
    let statuses =
        ["identity", "evis2", "subgroup_size", "va40"].map(|name| status(&found, &format!("chip.live.{name}")));
    assert_eq!(statuses, [Status::Pass, Status::Pass, Status::Fail, Status::Unknown].map(Some));
    assert_eq!(status(&observed("VIM3", "cid=0x99", &[]), "chip.live.identity"), Some(Status::Fail));
}

#[test]
fn sram_is_given_in_bytes_though_old_tables_count_it_in_kib() {
    let [old, new] = ["RK1808", "VIM3"].map(|board| profile(board, &[]));
    assert_eq!([&old, &new].map(|chip| chip.feature("VIP_SRAM_SIZE")), [Some(512), Some(512 << 10)]);
    assert_eq!([&old, &new].map(|chip| chip.sram_bytes("VIP_SRAM_SIZE")), [Some(512 << 10); 2]);
    assert_eq!(old.sram_bytes("AXI_SRAM_SIZE"), Some(2 << 20));
}
