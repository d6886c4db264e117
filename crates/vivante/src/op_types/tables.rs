//! All the tables of one ovxlib, and which operator consults which.

use std::collections::{BTreeMap, BTreeSet};

use super::{Cell, Element, Matching, Refusal, TypeTable};

/// What ovxlib's check does for one operator.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Operator {
    /// The names of the tables that it consults. Many operators borrow another's, and some have none.
    pub tables: BTreeSet<String>,
    /// Whether the tables are skipped on a chip with a stream processor, unless an input is a 32-bit integer.
    pub skipped_with_stream_processor: bool,
}

/// The type tables of one ovxlib.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TypeTables {
    /// Where they come from, for messages: `ovxlib 1.2.22`.
    pub label: String,
    /// How tensors are compared with cells.
    pub matching: Matching,
    /// Every table. A few names are used twice.
    pub tables: Vec<TypeTable>,
    /// Every operator by ovxlib's name for it, such as `MULTIPLY`.
    pub operators: BTreeMap<String, Operator>,
}

/// What ovxlib's type check makes of a node. Passing it does not promise that a kernel exists.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// A row matches.
    Accepted,
    /// No row matches, and the graph is refused.
    Refused(Refusal),
    /// No row matches, but this chip skips the table. The node is accepted and may compute wrong values.
    Skipped(Refusal),
    /// The operator consults no table.
    Unchecked,
    /// The operator is not known, or its table was not found in the library.
    Unknown,
}

impl TypeTables {
    /// The operator or table called `name`, in any case: its own spelling, and its check.
    pub fn operator(&self, name: &str) -> Option<(String, Operator)> {
        let name = name.trim().to_ascii_uppercase();
        let name = name.strip_prefix("VSI_NN_OP_").unwrap_or(&name).to_owned();
        let own_table = || {
            let tables = BTreeSet::from([self.tables_named(&name).next()?.name.clone()]);
            Some(Operator { tables, skipped_with_stream_processor: false })
        };
        let operator = self.operators.get(&name).cloned().or_else(own_table)?;
        Some((name, operator))
    }

    /// The tables called `name`.
    pub fn tables_named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a TypeTable> {
        self.tables.iter().filter(move |table| table.name == name && !name.is_empty())
    }

    /// The tables that `operator` consults.
    pub fn tables_of<'a>(&'a self, operator: &'a Operator) -> impl Iterator<Item = &'a TypeTable> {
        operator.tables.iter().flat_map(|name| self.tables_named(name))
    }

    /// Judges a node of `operator` on a chip with or without a stream processor.
    ///
    /// Where an operator has several tables, one match is enough.
    pub fn judge(&self, operator: &str, inputs: &[Cell], outputs: &[Cell], stream_processor: bool) -> Verdict {
        let Some((_, operator)) = self.operator(operator) else { return Verdict::Unknown };
        if operator.tables.is_empty() {
            return Verdict::Unchecked;
        }
        let mut tables: Vec<_> = self.tables_of(&operator).collect();
        // Only these two choose by the number of inputs; the others try one table after another.
        if operator.tables.contains("SLICE") || operator.tables.contains("PRE_PROCESS_RGB888_PLANAR") {
            let given = inputs.iter().rposition(|cell| *cell != Cell::ABSENT).map_or(0, |last| last + 1);
            if tables.iter().any(|table| table.inputs() == given) {
                tables.retain(|table| table.inputs() == given);
            }
        }
        let mut refusals = Vec::new();
        for table in tables {
            match table.judge(inputs, outputs, self.matching) {
                Ok(()) => return Verdict::Accepted,
                Err(refusal) => refusals.push(refusal),
            }
        }
        let all_found = operator.tables.iter().all(|name| self.tables_named(name).next().is_some());
        let wide_integer = inputs.iter().any(|cell| matches!(cell.element(), Some(Element::I32 | Element::U32)));
        match refusals.into_iter().min_by_key(|refusal| refusal.changes.len()).filter(|_| all_found) {
            None => Verdict::Unknown,
            Some(refusal) if operator.skipped_with_stream_processor && stream_processor && !wide_integer => {
                Verdict::Skipped(refusal)
            }
            Some(refusal) => Verdict::Refused(refusal),
        }
    }

    /// The number of rows in all tables.
    pub fn row_count(&self) -> usize {
        self.tables.iter().map(|table| table.rows().len()).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::{super::table::tests::cells, *};

    fn judge(operator: &str, inputs: &str, stream_processor: bool) -> Verdict {
        TypeTables::latest().judge(operator, &cells(inputs), &cells(inputs)[..1], stream_processor)
    }

    #[test]
    fn add_and_multiply_share_59_rows_of_which_55_are_distinct() {
        let tables = TypeTables::latest();
        for name in ["ADD", "Multiply"] {
            let (_, operator) = tables.operator(name).unwrap();
            let sizes: Vec<_> =
                tables.tables_of(&operator).map(|table| (table.rows().len(), table.distinct_rows().len())).collect();
            assert_eq!(sizes, [(59, 55)]);
            assert!(matches!(judge(name, "u8:asym i8:sym-pc", false), Verdict::Refused(_)));
            assert_eq!(judge(name, "u8:asym u8:asym", false), Verdict::Accepted);
        }
    }

    #[test]
    fn a_stream_processor_skips_the_table_unless_an_input_is_a_32_bit_integer() {
        assert!(matches!(judge("MULTIPLY", "u8:asym i8:sym-pc", true), Verdict::Skipped(_)));
        assert!(matches!(judge("MULTIPLY", "u32 i8:sym-pc", true), Verdict::Refused(_)));
        assert!(matches!(judge("CONV2D", "i64 i64", true), Verdict::Refused(_)));
    }

    #[test]
    fn an_operator_without_a_table_differs_from_one_that_is_not_known() {
        assert_eq!(judge("NBG", "f32", false), Verdict::Unchecked);
        assert_eq!(judge("NO_SUCH", "f32", false), Verdict::Unknown);
    }
}
