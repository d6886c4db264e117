use npuscope_fixtures::vivante::{Table, catalog};

use super::*;
use crate::chip::{Header, RowShape};

const CHIP: u32 = 0x2000_0003;

fn compiled(table: &Table, pointer_size: usize) -> ChipTable {
    let bytes = table.bytes(pointer_size);
    let shape = [RowShape::NoPointer, RowShape::Pointer32, RowShape::Pointer64][pointer_size / 4];
    ChipTable::new(&bytes, bytes.len() / table.chips.len(), shape).unwrap()
}

/// Compares a 64-bit build of `old` with a 32-bit build of `new`, naming columns from the headers of `known`.
fn diff(old: &Table, new: &Table, known: &[&Table]) -> TableDiff {
    let headers: Vec<_> = known.iter().map(|table| Header::parse("test", table.header().as_bytes()).unwrap()).collect();
    TableDiff::between(&compiled(old, 8), &compiled(new, 4), |table| Layout::of(table, &headers))
}

fn changes(diff: &TableDiff) -> Vec<(u32, &str, u32, u32)> {
    diff.changes.iter().map(|change| (change.chip.customer, change.field.as_str(), change.old, change.new)).collect()
}

/// The table with a scalar inserted at 10, a flag inserted at 100, and flag 300 gone.
fn relaid(mut table: Table) -> Table {
    table.scalars.insert(10, "LATER_SIZE".into());
    table.flags.remove(300);
    table.flags.insert(100, "LATER_FLAG".into());
    for (index, chip) in table.chips.iter_mut().enumerate() {
        chip.scalars.insert(10, 100 + index as u32);
        chip.flags.remove(300);
        chip.flags.insert(100, index % 3 == 0);
    }
    table
}

#[test]
fn word_size_and_row_order_are_no_change() {
    let old = Table::synthetic(40);
    let mut new = old.clone();
    new.chips.reverse();
    assert!(diff(&old, &new, &[]).is_empty());
}

#[test]
fn a_changed_value_is_named_with_its_chip() {
    let old = Table::synthetic(40).with(CHIP, "NNCoreCount", 4);
    let mut new = Table::synthetic(41).with(CHIP, "NNCoreCount", 5);
    new.chips.remove(0);
    new.chips[0].formal = true;
    let found = diff(&old, &new, &[&old]);
    assert_eq!(changes(&found), [(0x2000_0001, "formalRelease", 0, 1), (CHIP, "NNCoreCount", 4, 5)]);
    assert_eq!((found.removed[0].customer, found.added[0].customer), (0x2000_0000, 0x2000_0028));
    assert_eq!((found.removed.len(), found.added.len(), found.layouts_part), (1, 1, None));
}

#[test]
fn inserted_fields_shift_nothing_with_or_without_names() {
    let old = Table::synthetic(40).with(CHIP, "SYNTHETIC_FLAG_200", 0);
    let new = relaid(old.clone()).with(CHIP, "SYNTHETIC_FLAG_200", 1);

    let named = diff(&old, &new, &[&old, &new]);
    assert_eq!(changes(&named), [(CHIP, "SYNTHETIC_FLAG_200", 0, 1)]);
    assert_eq!(named.fields_added, ["LATER_SIZE", "LATER_FLAG"]);
    assert_eq!(named.fields_removed, ["SYNTHETIC_FLAG_300"]);
    assert_eq!(
        named.layouts_part,
        Some(Parting { old_word: 19, new_word: 18, after: Some("NNCoreCount_INT8".into()) })
    );

    let unnamed = diff(&old, &new, &[]);
    assert_eq!(changes(&unnamed), [(CHIP, "flag_200 (now flag_201)", 0, 1)]);
    assert_eq!(
        (unnamed.fields_added, unnamed.fields_removed),
        (vec!["scalar_10".into(), "flag_100".into()], vec!["flag_300".into()])
    );
}

#[test]
fn a_field_that_changes_for_every_chip_is_still_one_field() {
    let old = Table::synthetic(40);
    let mut new = old.clone();
    new.chips.iter_mut().for_each(|chip| chip.scalars[20] += 1);
    let found = diff(&old, &new, &[]);
    assert!(found.changes.len() == 40 && found.changes.iter().all(|change| change.field == "scalar_20"));
    assert_eq!(found.layouts_part, None);
}

#[test]
fn catalogs_are_compared_by_name() {
    let (a, b) = ([1, 2, 3, 4, 5], [1, 2, 3, 4, 6]);
    let old = Catalog::new(&catalog([("KEPT", a), ("MOVED", a), ("GONE", a)]));
    let new = Catalog::new(&catalog([("NEW", b), ("MOVED", b), ("KEPT", a)]));
    let found = CatalogDiff::between(&old, &new).changes;
    let found: Vec<_> = found.iter().map(|change| (change.name.as_str(), change.old, change.new)).collect();
    let (a, b) = (Some(a.into()), Some(b.into()));
    assert_eq!(found, [("GONE", a, None), ("MOVED", a, b), ("NEW", None, b)]);
}
