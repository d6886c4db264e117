//! One table, and ovxlib's rule for matching a node against it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Cell, Quantization};

/// No real table is wider than 9 columns.
pub(super) const MOST_COLUMNS: usize = 32;

/// How a release compares a tensor with a cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Matching {
    /// They must be equal, as up to 1.1.30.
    Exact,
    /// An unquantised tensor also passes for a quantised cell.
    Lenient,
}

impl Matching {
    fn passes(self, tensor: Cell, listed: Cell) -> bool {
        match self {
            Self::Exact => tensor == listed,
            Self::Lenient => tensor.passes_for(listed),
        }
    }
}

/// The accepted combinations of types: a column for each examined input, then one for each examined output.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TypeTable {
    /// ovxlib's name for it; empty for a table of a stripped library that resembles no known one.
    pub name: String,
    inputs: usize,
    outputs: usize,
    cells: Vec<Cell>,
}

/// Why a table refuses a node, and the least change that it would accept.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refusal {
    /// The table's name.
    pub table: String,
    /// How many of the columns are inputs.
    pub inputs: usize,
    /// The node's types, one for each column.
    pub given: Vec<Cell>,
    /// The accepted row that is nearest to `given`.
    pub nearest: Vec<Cell>,
    /// The columns that would have to change.
    pub changes: Vec<usize>,
}

impl TypeTable {
    /// A table of whole rows; `None` if it has no rows, no columns or an implausible number of them.
    pub fn new(name: impl Into<String>, inputs: usize, outputs: usize, cells: Vec<Cell>) -> Option<Self> {
        let width = inputs.checked_add(outputs).filter(|width| (1..=MOST_COLUMNS).contains(width))?;
        (!cells.is_empty() && cells.len().is_multiple_of(width)).then(|| Self {
            name: name.into(),
            inputs,
            outputs,
            cells,
        })
    }

    /// How many inputs are examined. Any further ones may have any type.
    pub fn inputs(&self) -> usize {
        self.inputs
    }

    /// How many outputs are examined.
    pub fn outputs(&self) -> usize {
        self.outputs
    }

    /// The rows in their own order, repeats included.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[Cell]> {
        self.cells.chunks_exact(self.inputs + self.outputs)
    }

    /// The rows without repeats.
    pub fn distinct_rows(&self) -> BTreeSet<&[Cell]> {
        self.rows().collect()
    }

    /// Everything but the name, which is all that a stripped library keeps.
    pub(super) fn content(&self) -> (usize, usize, &[Cell]) {
        (self.inputs, self.outputs, &self.cells)
    }

    /// Matches a node's tensors against the rows. Pass [`Cell::ABSENT`] for an optional input that is left out.
    pub fn judge(&self, inputs: &[Cell], outputs: &[Cell], matching: Matching) -> Result<(), Refusal> {
        let columns = |cells: &[Cell], count: usize| -> Vec<_> {
            cells.iter().copied().chain(std::iter::repeat(Cell::ABSENT)).take(count).collect()
        };
        let given = [columns(inputs, self.inputs), columns(outputs, self.outputs)].concat();
        let changes = |row: &[Cell]| -> Vec<usize> {
            (0..row.len()).filter(|&column| !matching.passes(given[column], row[column])).collect()
        };
        // Fewest changes; then add or drop no tensor; then leave the earlier tensors alone, since the first is the data that flows through the
        // model; then prefer a type that the node already uses, and then the same element type.
        let distance = |row: &&[Cell]| {
            let changes = changes(row);
            let count = |test: &dyn Fn(usize) -> bool| changes.iter().filter(|&&column| test(column)).count();
            (
                changes.len(),
                count(&|column| row[column] == Cell::ABSENT || given[column] == Cell::ABSENT),
                std::cmp::Reverse(changes.first().copied()),
                count(&|column| !given.contains(&row[column])),
                count(&|column| row[column].element() != given[column].element()),
            )
        };
        let nearest = self.rows().min_by_key(distance).expect("a table has a row");
        let changes = changes(nearest);
        if changes.is_empty() {
            return Ok(());
        }
        Err(Refusal { table: self.name.clone(), inputs: self.inputs, nearest: nearest.to_vec(), changes, given })
    }
}

impl Refusal {
    /// What to change, such as `quantise input 2 as u8:asym`. Tensors are counted from 1.
    pub fn advice(&self) -> String {
        let step = |&column: &usize| {
            let tensor = match column.checked_sub(self.inputs) {
                None => format!("input {}", column + 1),
                Some(output) => format!("output {}", output + 1),
            };
            match self.nearest[column] {
                Cell::ABSENT => format!("leave out {tensor}"),
                wanted if self.given[column] == Cell::ABSENT => format!("supply {tensor} as {wanted}"),
                wanted if wanted.quantization() == Quantization::None => format!("convert {tensor} to {wanted}"),
                wanted => format!("quantise {tensor} as {wanted}"),
            }
        };
        self.changes.iter().map(step).collect::<Vec<_>>().join(" and ")
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub fn cells(text: &str) -> Vec<Cell> {
        text.split_whitespace().map(|cell| cell.parse().unwrap()).collect()
    }

    fn table() -> TypeTable {
        TypeTable::new("T", 2, 1, cells("f32 f32 f32  u8:asym f16 u8:asym  u8:asym u8:asym u8:asym  i16:dfp - i16:dfp"))
            .unwrap()
    }

    #[test]
    fn missing_tensors_are_absent_and_further_ones_are_not_examined() {
        assert_eq!(table().judge(&cells("i16:dfp"), &cells("i16:dfp"), Matching::Lenient), Ok(()));
        assert_eq!(table().judge(&cells("f32 f32 i64"), &cells("f32 bool"), Matching::Lenient), Ok(()));
    }

    #[test]
    fn old_releases_want_the_quantisation_spelled_out() {
        let judge = |matching| table().judge(&cells("u8 u8"), &cells("u8"), matching);
        assert!(judge(Matching::Lenient).is_ok() && judge(Matching::Exact).is_err());
    }

    #[test]
    fn the_nearest_row_keeps_the_data_and_reuses_its_type() {
        let refusal = table().judge(&cells("u8:asym f32"), &cells("u8:asym"), Matching::Lenient).unwrap_err();
        assert_eq!(refusal.advice(), "quantise input 2 as u8:asym");
        let refusal = table().judge(&cells("f32"), &cells("f16"), Matching::Lenient).unwrap_err();
        assert_eq!(refusal.advice(), "quantise input 1 as i16:dfp and quantise output 1 as i16:dfp");
    }
}
