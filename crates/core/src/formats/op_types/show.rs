//! `show --op`: the types that an operator accepts.

use std::path::Path;

use npuscope_ledger::{Ledger, Request, text};
use npuscope_vivante::op_types::{Cell, Operator, TypeTable, TypeTables};
use serde::{Deserialize, Serialize};

use super::{Loaded, load, load::no_tables};
use crate::{Error, Result, Settings};

/// One operator's accepted types.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OperatorFact {
    /// ovxlib's name for it.
    pub operator: String,
    /// The library, source or release that the tables come from.
    pub origin: String,
    /// The tables that it consults; none if its types are not checked.
    pub tables: Vec<TableRows>,
    /// Whether a chip with a stream processor skips them, unless an input is a 32-bit integer.
    pub skipped_with_stream_processor: bool,
}

impl OperatorFact {
    /// The name of the fact.
    pub const NAME: &str = "ovxlib.operator";
}

/// One table in full.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TableRows {
    /// Its name.
    pub name: String,
    /// How many of its columns are inputs.
    pub inputs: usize,
    /// How many are outputs.
    pub outputs: usize,
    /// How many different rows it has.
    pub distinct: usize,
    /// Its rows, repeats included.
    pub rows: Vec<Vec<Cell>>,
}

/// An item of the list of all operators.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OperatorSummary {
    /// ovxlib's name for it.
    pub operator: String,
    /// The tables that it consults.
    pub tables: Vec<String>,
    /// Their rows together.
    pub rows: usize,
}

impl OperatorSummary {
    /// The name of the fact.
    pub const NAME: &str = "ovxlib.operators";
}

/// The accepted types of each of `operators`, or a list of all operators if none is named.
///
/// `path` is a library, an SDK, ovxlib's source, or a built-in release such as `ovxlib-1.2.22`.
pub(crate) fn show_operators(path: &Path, operators: &[String], settings: &Settings) -> Result<Ledger> {
    let request = Request::new("show").option("op", Some(operators).filter(|list| !list.is_empty()));
    let mut ledger = settings.ledger(request);
    let loaded = load(path, "tables", settings, &mut ledger)?.ok_or_else(|| no_tables(path))?;
    if operators.is_empty() {
        ledger.add_fact(loaded.fact(OperatorSummary::NAME, summaries(&loaded.tables), None));
    }
    for name in operators {
        let value = operator_fact(&loaded, name)?;
        ledger.add_fact(loaded.fact(OperatorFact::NAME, value, Some(name)));
    }
    Ok(ledger)
}

fn summaries(tables: &TypeTables) -> Vec<OperatorSummary> {
    let summary = |(name, operator): (&String, &Operator)| OperatorSummary {
        operator: name.clone(),
        tables: operator.tables.iter().cloned().collect(),
        rows: tables.tables_of(operator).map(|table| table.rows().len()).sum(),
    };
    tables.operators.iter().map(summary).collect()
}

fn operator_fact(Loaded { tables, .. }: &Loaded, name: &str) -> Result<OperatorFact> {
    let origin = tables.label.clone();
    let Some((name, operator)) = tables.operator(name) else {
        let near = text::nearest(name, tables.operators.keys().map(String::as_str), 4);
        let hint = if near.is_empty() {
            "`npuscope show ovxlib` lists them".into()
        } else {
            format!("try {}", near.join(", "))
        };
        return Err(Error::usage(format!("{origin} has no operator called {name}; {hint}")));
    };
    if let Some(missing) = operator.tables.iter().find(|table| tables.tables_named(table).next().is_none()) {
        return Err(Error::input(origin, format!("{name} consults the table of {missing}, which was not found here")));
    }
    let rows = |table: &TypeTable| TableRows {
        name: table.name.clone(),
        inputs: table.inputs(),
        outputs: table.outputs(),
        distinct: table.distinct_rows().len(),
        rows: table.rows().map(<[Cell]>::to_vec).collect(),
    };
    let Operator { skipped_with_stream_processor, .. } = operator;
    let tables = tables.tables_of(&operator).map(rows).collect();
    Ok(OperatorFact { operator: name, origin, tables, skipped_with_stream_processor })
}
