use npuscope_fixtures::vivante::Table;

use super::*;
use crate::chip::{Contents, Reference};

fn compiled(table: &Table) -> ChipTable {
    let bytes = table.bytes(8);
    Contents::find(&bytes).tables[0].read(&bytes).unwrap()
}

fn header(table: &Table) -> Header {
    Header::parse("synthetic.h", table.header().as_bytes()).unwrap()
}

#[test]
fn a_matching_header_names_everything() {
    let layout = Layout::of(&compiled(&Table::synthetic(9)), [&header(&Table::synthetic(2))]);
    assert_eq!(layout.naming, Naming::Exact);
    assert_eq!(layout.columns().filter(|(_, name)| name.is_some()).count(), 540);
}

#[test]
fn matching_headers_that_disagree_leave_the_column_unnamed() {
    let (table, mut renamed) = (Table::synthetic(3), Table::synthetic(3));
    renamed.flags[5] = "RENAMED".into();
    let layout = Layout::of(&compiled(&table), [&header(&table), &header(&renamed)]);
    assert_eq!([4, 5].map(|flag| layout.name_of(Column::Flag(flag))), [Some("SYNTHETIC_FLAG_4"), None]);
}

#[test]
fn inserted_columns_stay_unnamed_and_shift_the_rest() {
    let mut later = Table::synthetic(12);
    for (index, chip) in later.chips.iter_mut().enumerate() {
        chip.scalars.insert(9, 77);
        chip.flags.insert(100, index % 3 == 0);
    }
    let layout = Layout::of(&compiled(&later), [&header(&Table::synthetic(12))]);
    assert_eq!(layout.naming, Naming::Aligned);
    assert_eq!([9, 10].map(|scalar| layout.name_of(Column::Scalar(scalar))), [None, Some("NNCoreCount_INT8")]);
    assert_eq!([100, 101].map(|flag| layout.name_of(Column::Flag(flag))), [None, Some("SYNTHETIC_FLAG_100")]);
}

#[test]
fn without_shared_chips_only_equal_dimensions_name_the_scalars() {
    let mut strangers = Table::synthetic(2);
    strangers.chips.iter_mut().for_each(|chip| chip.identity[3] = 9);
    let layout = Layout::of(&compiled(&strangers), [&header(&Table::synthetic(9))]);
    assert_eq!((layout.naming, layout.column_of("NNCoreCount")), (Naming::Dimensions, Some(Column::Scalar(8))));
    assert!(layout.flags.iter().all(Option::is_none));

    strangers.chips.iter_mut().for_each(|chip| chip.scalars.push(1));
    assert_eq!(Layout::of(&compiled(&strangers), [&header(&Table::synthetic(9))]).naming, Naming::None);
}

/// Right, wrong and unnamed columns. A renamed field counts as wrong, and so does a name for padding.
fn tally(totals: &mut [usize; 3], found: &[Option<Name>], truth: &[Name]) {
    for index in 0..found.len().max(truth.len()) {
        match (found.get(index).and_then(Option::as_ref), truth.get(index)) {
            (None, None) => {}
            (None, _) => totals[2] += 1,
            (found, truth) => totals[usize::from(found != truth)] += 1,
        }
    }
}

/// The tallies for scalars and flags, when each header with seven or more rows is named from those of other layouts.
fn withheld(may_use: fn(&Header, &Header) -> bool) -> [[usize; 3]; 2] {
    let headers = Reference::built_in().headers();
    let (mut scalars, mut flags) = ([0; 3], [0; 3]);
    for withheld in headers.iter().filter(|header| header.table.len() >= 7) {
        // Through bytes, so that the scalars must be told from the flags as in a library.
        let bytes: Vec<_> = withheld.table.rows().flat_map(|row| row.bytes()).collect();
        let table = ChipTable::new(&bytes, withheld.table.stride(), withheld.table.shape()).unwrap();
        let others = headers.iter().filter(|other| !other.same_layout(withheld) && may_use(other, withheld));
        let layout = Layout::of(&table, others);
        tally(&mut scalars, &layout.scalars, &withheld.scalars);
        tally(&mut flags, &layout.flags, &withheld.flags);
    }
    println!("right, wrong, unnamed: scalars {scalars:?}, flags {flags:?}");
    [scalars, flags]
}

fn named([right, wrong, _]: [usize; 3]) -> usize {
    right + wrong
}

#[test]
#[ignore = "slow unoptimised"]
fn external_withheld_layouts_are_named_from_the_others() {
    let [scalars, flags] = withheld(|_, _| true);
    assert!(named(scalars) * 100 >= (named(scalars) + scalars[2]) * 95);
    assert!(named(flags) * 100 >= (named(flags) + flags[2]) * 80);
    assert!((scalars[1] + flags[1]) * 1000 < named(scalars) + named(flags));
}

#[test]
#[ignore = "slow unoptimised"]
fn external_withheld_layouts_are_seldom_misnamed_from_older_ones() {
    let [scalars, flags] = withheld(|other, withheld| other.generated < withheld.generated);
    assert!((scalars[1] + flags[1]) * 200 < named(scalars) + named(flags));
}
