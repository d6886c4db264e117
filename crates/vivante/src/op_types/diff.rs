//! What changed between two sets of type tables.

use npuscope_ledger::{Difference, Finding, compare_keyed, text::count};

use super::{Cell, TypeTable};

/// How many of the rows that a table gained or lost are spelled out.
const MOST_LISTED: usize = 3;

/// A finding for each named table that was added or removed, or that accepts other rows.
pub fn diff(old: &[TypeTable], new: &[TypeTable]) -> Vec<Finding> {
    fn named(tables: &[TypeTable]) -> Vec<(&str, &TypeTable)> {
        let mut named: Vec<_> = tables.iter().map(|table| (&*table.name, table)).collect();
        named.retain(|(name, _)| !name.is_empty());
        named.sort();
        named
    }
    let message = |difference| match difference {
        Difference::Added(name, _) => Some(format!("type table {name} added")),
        Difference::Removed(name, _) => Some(format!("type table {name} removed")),
        Difference::Kept(name, old, new) => change(old, new).map(|change| format!("type table {name} {change}")),
    };
    let messages = compare_keyed(named(old), named(new)).into_iter().filter_map(message);
    messages.map(|message| Finding::info("ovxlib.types_changed", message)).collect()
}

fn change(old: &TypeTable, new: &TypeTable) -> Option<String> {
    let columns =
        |table: &TypeTable| format!("{} and {}", count(table.inputs(), "input"), count(table.outputs(), "output"));
    if columns(old) != columns(new) {
        return Some(format!("examines {}, and no longer {}", columns(new), columns(old)));
    }
    let (old, new) = (old.distinct_rows(), new.distinct_rows());
    let parts = [("gains", new.difference(&old)), ("loses", old.difference(&new))].map(|(verb, rows)| {
        let rows: Vec<_> = rows.map(|row| Cell::join(row)).collect();
        let (listed, more) =
            (rows[..rows.len().min(MOST_LISTED)].join("; "), if rows.len() > MOST_LISTED { "; ..." } else { "" });
        (!rows.is_empty()).then(|| format!("{verb} {} ({listed}{more})", count(rows.len(), "row")))
    });
    parts.into_iter().flatten().reduce(|gains, loses| format!("{gains} and {loses}"))
}

#[cfg(test)]
mod tests {
    use super::{super::table::tests::cells, *};

    #[test]
    fn rows_count_and_their_order_does_not() {
        let table = |name, rows| TypeTable::new(name, 1, 1, cells(rows)).unwrap();
        let old = [table("A", "f32 f32  f16 f16"), table("B", "f32 f32  i32 i32")];
        let new = [table("B", "f32 f32  u8:asym f16"), table("A", "f16 f16  f32 f32")];
        let messages: Vec<_> = diff(&old, &new).into_iter().map(|finding| finding.message).collect();
        assert_eq!(messages, ["type table B gains 1 row (u8:asym, f16) and loses 1 row (i32, i32)"]);
    }
}
