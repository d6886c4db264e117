//! What changed between two chip tables, of any layouts and word sizes, and between two catalogs.

mod columns;
#[cfg(test)]
mod tests;

use std::fmt;

use npuscope_ledger::{Difference, compare_keyed, text};
use serde::{Deserialize, Serialize};

use super::{Catalog, ChipTable, Column, Identity, Layout, Row};

/// The size of a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableSize {
    /// The number of rows.
    pub rows: usize,
    /// The size of a row in bytes.
    pub stride: usize,
}

/// One field of one chip that has another value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FieldChange {
    /// The chip.
    pub chip: Identity,
    /// The field's name, or its position where it has none.
    pub field: String,
    /// Its value in the old table.
    pub old: u32,
    /// Its value in the new table.
    pub new: u32,
}

/// The first place where two layouts differ.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parting {
    /// The word of an old row.
    pub old_word: usize,
    /// The word of a new row, which is another if the name pointers differ in size.
    pub new_word: usize,
    /// The last field that both layouts have in the same place; null if there is none.
    pub after: Option<String>,
}

impl fmt::Display for Parting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the layouts part at word {}", self.old_word)?;
        if self.new_word != self.old_word {
            write!(f, " (word {} of the new rows)", self.new_word)?;
        }
        self.after.iter().try_for_each(|field| write!(f, ", after {field}"))
    }
}

/// The differences between two chip tables: the value of a `diff.chip_table` fact.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableDiff {
    /// The old table.
    pub old: TableSize,
    /// The new table.
    pub new: TableSize,
    /// The chips that only the new table has.
    pub added: Vec<Identity>,
    /// The chips that only the old table has.
    pub removed: Vec<Identity>,
    /// Null if the layouts are the same, or no chip is shared so that they cannot be compared.
    pub layouts_part: Option<Parting>,
    /// The fields that have no counterpart in the old table.
    pub fields_added: Vec<String>,
    /// The fields that have no counterpart in the new table.
    pub fields_removed: Vec<String>,
    /// The changed values of the chips and fields that both tables have, by chip and then in row order.
    pub changes: Vec<FieldChange>,
}

/// A table with the names of its columns.
struct Side<'a> {
    table: &'a ChipTable,
    layout: &'a Layout,
}

impl TableDiff {
    /// The fact's name.
    pub const NAME: &str = "diff.chip_table";

    /// What is read from the bytes, and what is not.
    pub const CAVEAT: &str = "Chips and values are read from the tables. Field names come from public headers, and \
                              where the layouts part, unnamed fields are paired by their order and their values.";

    /// Compares two tables. Name pointers and padding are ignored. `name` is called only if a shared chip differs.
    pub fn between(old: &ChipTable, new: &ChipTable, name: impl Fn(&ChipTable) -> Layout) -> Self {
        let size = |table: &ChipTable| TableSize { rows: table.len(), stride: table.stride() };
        let mut diff = Self {
            old: size(old),
            new: size(new),
            added: Vec::new(),
            removed: Vec::new(),
            layouts_part: None,
            fields_added: Vec::new(),
            fields_removed: Vec::new(),
            changes: Vec::new(),
        };
        let (old_rows, new_rows) = diff.pair_rows(old, new);
        let differing = old_rows.iter().zip(&new_rows).filter(|(old, new)| !old.same_content(**new)).count();
        if differing == 0 {
            return diff;
        }
        let old_layout = name(old);
        // If most rows are the same throughout, so is the layout.
        if differing * 2 < old_rows.len() && old.scalar_count() == new.scalar_count() {
            let scalars = (0..old.scalar_count()).map(Column::Scalar);
            let flags = (0..old.flag_capacity().max(new.flag_capacity())).map(Column::Flag);
            let pairs: Vec<_> = scalars.chain(flags).map(|column| (Some(column), Some(column))).collect();
            let side = |table| Side { table, layout: &old_layout };
            diff.compare_fields(&pairs, (&side(old), &old_rows), (&side(new), &new_rows));
        } else {
            let new_layout = name(new);
            let (old, new) = (Side { table: old, layout: &old_layout }, Side { table: new, layout: &new_layout });
            let pairs = columns::pair(&old, &old_rows, &new, &new_rows);
            diff.compare_fields(&pairs, (&old, &old_rows), (&new, &new_rows));
        }
        diff
    }

    /// Whether both tables say the same about the same chips.
    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.removed.is_empty() && self.changes.is_empty() && self.layouts_part.is_none()
    }

    /// The sizes and counts on one line.
    pub fn summary(&self) -> String {
        let mut parts = vec![format!("{} -> {} chips", self.old.rows, self.new.rows)];
        if self.old.stride != self.new.stride {
            parts.push(format!("{} -> {} bytes a row", self.old.stride, self.new.stride));
        }
        for (chips, what) in [(&self.added, "added"), (&self.removed, "removed")] {
            parts.extend((!chips.is_empty()).then(|| format!("{} {what}", chips.len())));
        }
        parts.extend((!self.changes.is_empty()).then(|| text::count(self.changes.len(), "changed value")));
        parts.join(", ")
    }

    /// Notes the chips that one table lacks, and returns the rows of the others.
    fn pair_rows<'a>(&mut self, old: &'a ChipTable, new: &'a ChipTable) -> (Vec<Row<'a>>, Vec<Row<'a>>) {
        // Customer first, which is how people look a chip up.
        let keyed = |table: &'a ChipTable| table.rows().map(|row| ((row.identity().customer, row.key()), row));
        let shared = compare_keyed(keyed(old), keyed(new)).into_iter().filter_map(|difference| {
            match difference {
                Difference::Added(_, row) => self.added.push(row.identity()),
                Difference::Removed(_, row) => self.removed.push(row.identity()),
                Difference::Kept(_, old, new) => return Some((old, new)),
            }
            None
        });
        shared.unzip()
    }

    fn compare_fields(&mut self, pairs: &[columns::Pair], old: (&Side, &[Row]), new: (&Side, &[Row])) {
        let ((old, old_rows), (new, new_rows)) = (old, new);
        let mut shared = Vec::new();
        for pair in pairs {
            let label = label(*pair, old, new);
            match *pair {
                (Some(before), Some(after)) => shared.push((before, after, label)),
                (Some(_), None) => self.fields_removed.push(label),
                (None, _) => self.fields_added.push(label),
            }
        }
        self.layouts_part = parting(pairs, old, new);
        for (was, is) in old_rows.iter().zip(new_rows) {
            let formal = ("formalRelease", u32::from(was.is_formal()), u32::from(is.is_formal()));
            let fields =
                shared.iter().map(|(before, after, label)| (label.as_str(), was.value(*before), is.value(*after)));
            let changed = std::iter::once(formal).chain(fields).filter(|(_, old, new)| old != new);
            let chip = was.identity();
            self.changes.extend(changed.map(|(field, old, new)| FieldChange { chip, field: field.into(), old, new }));
        }
    }
}

/// A field's name in either table, or else its position.
fn label((before, after): columns::Pair, old: &Side, new: &Side) -> String {
    let name = before.and_then(|column| old.layout.name_of(column)).or_else(|| new.layout.name_of(after?));
    match (name, before, after) {
        (Some(name), ..) => name.into(),
        (_, Some(before), Some(after)) if before != after => format!("{before} (now {after})"),
        _ => before.or(after).map(|column| column.to_string()).unwrap_or_default(),
    }
}

fn parting(pairs: &[columns::Pair], old: &Side, new: &Side) -> Option<Parting> {
    let moved = pairs.iter().filter(|(before, after)| before != after).flat_map(|(before, after)| [*before, *after]);
    let first = moved.flatten().min()?;
    let in_place = pairs.iter().filter(|(before, after)| before == after && *before < Some(first));
    Some(Parting {
        old_word: old.table.word_of(first),
        new_word: new.table.word_of(first),
        after: in_place.max().map(|pair| label(*pair, old, new)),
    })
}

/// A catalog name that is new, is gone, or selects another chip.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NameChange {
    /// The name.
    pub name: String,
    /// The chip that it stood for; null if it is new.
    pub old: Option<Identity>,
    /// The chip that it stands for; null if it is gone.
    pub new: Option<Identity>,
}

/// The differences between two catalogs: the value of a `diff.catalog` fact.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CatalogDiff {
    /// The number of records in the old catalog.
    pub old_records: usize,
    /// The number of records in the new catalog.
    pub new_records: usize,
    /// The changes, by name.
    pub changes: Vec<NameChange>,
}

impl CatalogDiff {
    /// The fact's name.
    pub const NAME: &str = "diff.catalog";

    /// Compares two catalogs by name. The order of records with different names does not matter.
    pub fn between<'a>(old: &'a Catalog, new: &'a Catalog) -> Self {
        let keyed = |catalog: &'a Catalog| catalog.entries.iter().map(|entry| (entry.name.as_str(), entry.identity));
        let changes = compare_keyed(keyed(old), keyed(new)).into_iter().map(|difference| match difference {
            Difference::Added(name, new) => NameChange { name: name.into(), old: None, new: Some(new) },
            Difference::Removed(name, old) => NameChange { name: name.into(), old: Some(old), new: None },
            Difference::Kept(name, old, new) => NameChange { name: name.into(), old: Some(old), new: Some(new) },
        });
        let changes = changes.filter(|change| change.old != change.new).collect();
        Self { old_records: old.entries.len(), new_records: new.entries.len(), changes }
    }
}
