use npuscope_fixtures::{
    Random,
    nbg::{Model, engine},
};
use npuscope_ledger::{ArtifactId, Status, Subject};

use super::*;

/// Every version that was seen, older ones, and some that may yet turn up.
const VERSIONS: [u32; 16] = [
    0x1_0002, 0x1_0003, 0x1_0007, 0x1_0009, 0x1_000b, 0x1_000c, 0x1_000e, 0x1_000f, 0x1_0014, 0x1_0017, 0x1_001e,
    0x1_0020, 0x1_0022, 0x2_0000, 0x2_0003, 0x2_0005,
];

/// The summaries of the integrity checks that fail.
fn failures(bytes: &[u8]) -> String {
    let nbg = Nbg::parse(bytes).unwrap();
    let failed = nbg.integrity(nbg.checksum()).into_iter().filter(|verdict| verdict.check.status == Status::Fail);
    failed.map(|verdict| verdict.check.summary).collect::<Vec<_>>().join("\n")
}

fn with_word(mut bytes: Vec<u8>, offset: usize, word: u32) -> Vec<u8> {
    bytes[offset..][..4].copy_from_slice(&word.to_le_bytes());
    bytes
}

#[test]
fn every_version_is_read() {
    for version in VERSIONS {
        let bytes = Model::new(version, 0x88).build();
        let nbg = Nbg::parse(&bytes).unwrap();
        assert_eq!((nbg.version, nbg.target, failures(&bytes)), (version, 0x88, String::new()));
        let (input, output) = (&nbg.inputs.unwrap()[0], &nbg.outputs.unwrap()[0]);
        assert!(input.to_string().ends_with("1x3x224x320 u8 (scale 0.5, zero point 128)"), "{version:#x}: {input}");
        assert!(output.to_string().ends_with("1x1000 i16 (fixed point, 7 fractional bits)"), "{version:#x}: {output}");
        assert_eq!(output.name, if version < 0x1_0004 { "" } else { "scores" });
        assert_eq!(nbg.layers.unwrap().iter().map(Layer::engines_text).collect::<Vec<_>>(), ["NN", "TP"]);
        let memory = nbg.network.unwrap().memory;
        assert_eq!((memory.pool, memory.vip_sram), (4096, (version >= 0x1_0008).then_some(65536)));
    }
}

#[test]
fn a_cut_anywhere_is_found_and_names_the_table_that_it_hits() {
    for version in VERSIONS {
        let bytes = Model::new(version, 0x88).build();
        let tables = Nbg::parse(&bytes).unwrap().tables;
        for end in (12..bytes.len()).step_by(7) {
            let found = Nbg::parse(&bytes[..end]).unwrap().damage;
            let hit = tables.iter().find(|table| table.range.contains(&end)).map(|table| table.kind.to_string());
            assert_eq!(found.len(), 1, "{version:#x} cut at {end}: {found:?}");
            assert!(hit.is_none_or(|hit| hit == found[0].part), "{version:#x} cut at {end}: {found:?}");
        }
    }
}

#[test]
fn an_altered_count_offset_or_record_names_its_table() {
    let bytes = Model::new(0x1_000e, 0x88).build();
    let start = |kind| Nbg::parse(&bytes).unwrap().table(kind).unwrap().range.start;
    for (offset, word, message) in [
        (76, 3, "the layer table at 0x2e0 holds 152 bytes, which is not the header's 3 records of 76 bytes"),
        (88, u32::MAX, "the output table"),
        (376, 8, "the input table at 0x8 starts inside the header"),
        (380, 120, "the input table at 0x1f8 overlaps the output table"),
        (start(TableKind::Inputs), 7, "the input table at 0x1f8 has a record 0 with 7 dimensions"),
        (start(TableKind::Operations) + 32, 2, "the operation table at 0x378 has a record 1 for layer 2, of 2"),
        (start(TableKind::Operations) + 28, 9, "points past the end of the NN command table"),
        (start(TableKind::Index("load")), 1, "reaches past the end of the load data table"),
    ] {
        let found = failures(&with_word(bytes.clone(), offset, word));
        assert!(found.contains(message), "{found}");
    }
}

#[test]
fn checksums_catch_a_changed_weight_where_their_rule_is_known() {
    let changed = |version| {
        let mut bytes = Model::new(version, 0x88).build();
        *bytes.last_mut().unwrap() ^= 1;
        bytes
    };
    assert!(failures(&changed(0x1_001e)).starts_with("the file has the CRC-32"));
    for version in [0x2_0000, 0x2_0003, 0x2_0005] {
        assert!(failures(&changed(version)).starts_with("the weight data table at"));
    }
    assert_eq!(Nbg::parse(&changed(0x1_000e)).unwrap().checksum(), Some(Checksum::Absent));
    assert!(matches!(Nbg::parse(&changed(0x1_0020)).unwrap().checksum(), Some(Checksum::NotChecked { .. })));
}

#[test]
fn padding_after_the_tables_is_not_damage() {
    for version in [0x1_000f, 0x2_0000, 0x2_0005] {
        assert_eq!(failures(&[Model::new(version, 0x88).build(), vec![0xff; 178]].concat()), "");
    }
}

#[test]
fn a_patched_target_is_traced_to_the_original() {
    let patched = with_word(Model::new(0x2_0005, 0x15).build(), 8, 0x1000_003b);
    assert_eq!(failures(&patched), "the target was patched from 0x15 to 0x1000003b after the file was built");
}

#[test]
fn every_misfit_is_listed_with_the_config_to_build_with() {
    let model = Model { vip_sram: 1 << 20, axi_sram: 1, cores: 2, ..Model::new(0x2_0000, 0x15) }.build();
    let chip = Target {
        customer: 0x99,
        label: "0x99".into(),
        config_names: vec!["PICO_PID0X99".into()],
        vip_sram: Some(1 << 19),
        axi_sram: Some(0),
        cores: Some(1),
    };
    let verdicts = Nbg::parse(&model).unwrap().fit(&chip, "0x15");
    let found: Vec<_> = verdicts.iter().map(|verdict| (verdict.code, verdict.check.status)).collect();
    let expected = [
        ("nbg.wrong_chip", Status::Fail),
        ("nbg.sram_too_small", Status::Fail),
        ("nbg.sram_too_small", Status::Unknown),
        ("nbg.too_few_cores", Status::Fail),
    ];
    assert_eq!(found, expected);
    assert!(verdicts.iter().all(|verdict| verdict.fix.contains("VSIMULATOR_CONFIG=PICO_PID0X99")));
}

#[test]
fn a_diff_speaks_of_shapes_and_engines() {
    let old = Model::new(0x2_0000, 0x15);
    let mut new = Model { output: vec![1, 10], ..old.clone() };
    new.layers[1].1 = engine::SHADER;
    let (old, new) = (old.build(), new.build());
    let (old, new) = (Nbg::parse(&old).unwrap(), Nbg::parse(&new).unwrap());
    let messages: Vec<_> = old.diff(&new, |_| String::new()).into_iter().map(|change| change.message).collect();
    assert!(messages[0].starts_with("output 0: scores 1x1000 i16") && messages[0].contains("-> scores 1x10 i16"));
    assert_eq!(messages[1], "layer ActivationLayer: 1 on TP -> 1 on shader");
    assert!(old.diff(&old, |_| String::new()).is_empty());
}

#[test]
fn mutated_files_never_panic_and_a_missing_part_is_always_explained() {
    let mut random = Random(8);
    for version in VERSIONS {
        let original = Model::new(version, 0x88).build();
        for _ in 0..300 {
            let bytes = random.mutate(&original);
            let Some(nbg) = Nbg::parse(&bytes) else { continue };
            let subject = Subject { id: ArtifactId(0), bytes: &bytes };
            let facts = [nbg.facts(subject), nbg.detail_facts(subject)].concat();
            let status = nbg.integrity(nbg.checksum())[0].check.status;
            assert!(status != Status::Pass || facts.iter().all(|fact| !fact.is_unknown()));
        }
    }
}
