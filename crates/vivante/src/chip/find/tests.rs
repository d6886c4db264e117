use npuscope_fixtures::{
    Random,
    elf::{ElfBuilder, Machine},
    vivante::{Table, catalog},
};
use npuscope_ledger::{ArtifactId, Subject, ValidationState};

use super::*;

const START: usize = ElfBuilder::DATA_OFFSET;

fn tables(bytes: &[u8]) -> Vec<(usize, usize, Option<usize>)> {
    Contents::find(bytes).tables.iter().map(|site| (site.offset, site.rows, site.stride)).collect()
}

fn states(bytes: &[u8]) -> Vec<ValidationState> {
    let facts = Contents::find(bytes).facts(Subject { id: ArtifactId(0), bytes });
    facts.iter().map(|fact| fact.validation_state()).collect()
}

#[test]
fn a_table_is_found_on_every_machine_and_a_symbol_corroborates_it() {
    for (machine, stride) in [(Machine::X86_64, 264), (Machine::Aarch64, 264), (Machine::Arm, 256)] {
        let table = Table::synthetic(9).bytes(machine.pointer_size());
        for file in [ElfBuilder::library(machine), ElfBuilder::module(machine)] {
            let file = file.object("_ZL9gChipInfo", &table);
            let (whole, stripped) = (file.build(), file.stripped().build());
            assert_eq!([tables(&whole), tables(&stripped)], [[(START, 9, Some(stride))]; 2]);
            assert_eq!(states(&whole), [ValidationState::Corroborated]);
            assert_eq!(states(&stripped), [ValidationState::SingleSource]);
        }
    }
}

#[test]
fn each_row_shape_gives_the_same_columns() {
    for (pointer_size, shape) in [(0, RowShape::NoPointer), (4, RowShape::Pointer32), (8, RowShape::Pointer64)] {
        let bytes = Table::synthetic(9).bytes(pointer_size);
        let table = Contents::find(&bytes).tables[0].read(&bytes).unwrap();
        assert_eq!((table.shape(), table.scalar_count()), (shape, 40));
    }
}

#[test]
fn rows_without_a_model_belong_to_the_table_at_either_end() {
    let mut table = Table::synthetic(6);
    table.chips[0].identity = [0, 0, 0, 0, 0xf1];
    table.chips[5].identity = [0x2000, 0xffff_5450, 0, 0, 0];
    assert_eq!(tables(&table.bytes(8)), [(0, 6, Some(264))]);
}

#[test]
fn copies_are_told_apart_whether_or_not_they_touch() {
    let table = Table::synthetic(4).bytes(8);
    let size = table.len();
    let found = tables(&[&table[..], &table, &[0; 32], &table].concat());
    assert_eq!(found, [0, size, 2 * size + 32].map(|offset| (offset, 4, Some(264))));
}

#[test]
fn a_single_row_has_a_stride_only_if_a_symbol_measures_it() {
    let library = Table::synthetic(1).library(Machine::Arm);
    assert_eq!(tables(&library.build()), [(START, 1, Some(256))]);
    let stripped = library.stripped().build();
    assert_eq!(tables(&stripped), [(START, 1, None)]);
    assert_eq!(states(&stripped), [ValidationState::SingleSource, ValidationState::Unresolved]);
}

#[test]
fn a_symbol_of_another_size_casts_doubt() {
    let table = [Table::synthetic(4).bytes(8), vec![0; 264]].concat();
    let library = ElfBuilder::library(Machine::X86_64).object("gChipInfo", &table).build();
    assert_eq!(states(&library), [ValidationState::Candidate]);
}

#[test]
fn a_catalog_needs_eight_records_of_chips() {
    let chip = [0x8000, 0x7120, 0x4508_0009, 0, 0x88];
    let entries = [("ODD;", [0, 0, 0, 0, 0xf1])].into_iter().chain([("VIPNANOQI_PID0X88", chip); 7]);
    let bytes = [vec![0xff; 12], catalog(entries.clone()), vec![0; 200]].concat();
    assert_eq!(Contents::find(&bytes).catalogs, [CatalogSite { offset: 12, records: 8 }]);
    assert!(Contents::find(&catalog(entries.skip(1))).is_empty());
    assert!(Contents::find(&catalog([("colour", [1, 2, 3, 4, 5]); 20].into_iter().chain([("x", chip)]))).is_empty());
}

#[test]
fn a_version_string_is_found_at_any_alignment() {
    for padding in 0..8 {
        let bytes = format!("{}$VERSION$6.4.8:415784$\0$VERSION$%s$\0", " ".repeat(padding));
        let version = Version { release: "6.4.8".into(), change: 415_784 };
        assert_eq!(Contents::find(bytes.as_bytes()).versions, [VersionSite { range: padding..padding + 22, version }]);
    }
}

#[test]
fn damaged_libraries_give_only_sites_that_can_be_read() {
    let table = Table::synthetic(8);
    let library = table.library(Machine::Arm).object("vsimConfigs", &table.catalog()).build();
    let mut random = Random(2);
    for _ in 0..1000 {
        let bytes = random.mutate(&library);
        let found = Contents::find(&bytes);
        assert!(found.tables.iter().all(|site| site.read(&bytes).is_some_and(|table| table.len() == site.rows)));
        assert!(found.catalogs.iter().all(|site| site.read(&bytes).is_some_and(|c| c.entries.len() == site.records)));
    }
}

#[test]
fn every_public_table_is_found_as_a_kernel_module_holds_it() {
    for header in crate::chip::Reference::built_in().headers() {
        let has_pointer = header.scalars[0] != "Streams";
        for &pointer_size in if has_pointer { &[0, 4, 8][..] } else { &[0] } {
            let stride = (header.table.stride() + pointer_size).next_multiple_of(pointer_size.max(4));
            let mut bytes = vec![0; 64];
            for mut row in header.table.rows().map(|row| row.bytes()) {
                row.splice(24..24, vec![0; pointer_size]);
                row.resize(stride, 0);
                bytes.extend(row);
            }
            bytes.extend([0; 1024]);
            assert_eq!(tables(&bytes), [(64, header.table.len(), Some(stride))], "{}", header.source);
            let found = Contents::find(&bytes).tables[0].read(&bytes).unwrap();
            assert!(header.has_dimensions_of(&found) && found.same_content(&header.table), "{}", header.source);
        }
    }
}
