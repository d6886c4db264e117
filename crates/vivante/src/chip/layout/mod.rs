//! Names for the columns of a compiled table, which carries none.

mod align;
mod score;

use std::{collections::HashMap, panic::resume_unwind, thread};

use npuscope_ledger::{Confidence, EvidenceClass};
use serde::{Deserialize, Serialize};

use super::{ChipTable, Column, Header, Name, Row};

/// Fewer shared chips do not tell the columns apart.
const FEWEST_SHARED_CHIPS: usize = 7;

/// How many headers a table is aligned with.
const ALIGNED_HEADERS: usize = 4;

/// The rows that a table and a header share: the table's, then the header's.
type Pairs<'a> = [(Row<'a>, Row<'a>)];

/// How a table's columns got their names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Naming {
    /// A header has the table's stride, and the chips that both list are the same byte for byte.
    Exact,
    /// Columns were matched to the fields of other layouts, by their order and their values.
    Aligned,
    /// Too few chips are shared, but headers with this stride and number of scalars agree on the scalars.
    Dimensions,
    /// No column could be named.
    None,
}

impl Naming {
    /// The evidence for a value that was read from a table under a name found in this way.
    pub fn evidence(self) -> (EvidenceClass, Confidence) {
        match self {
            Self::Exact => (EvidenceClass::StaticVerified, Confidence::High),
            Self::Aligned => (EvidenceClass::Inferred, Confidence::Medium),
            Self::Dimensions => (EvidenceClass::Inferred, Confidence::Low),
            Self::None => (EvidenceClass::Unknown, Confidence::None),
        }
    }
}

/// The names of one table's columns, as far as they could be found.
#[derive(Clone, Debug)]
pub struct Layout {
    /// How they were found.
    pub naming: Naming,
    /// A name for each scalar.
    pub scalars: Vec<Option<Name>>,
    /// A name for each flag. Unnamed trailing flags that no chip sets look like padding, and are left out.
    pub flags: Vec<Option<Name>>,
    /// The sources of the headers that supplied the names.
    pub headers: Vec<String>,
}

impl Layout {
    /// Names the columns of `table` from `headers`.
    pub fn of<'a>(table: &ChipTable, headers: impl IntoIterator<Item = &'a Header>) -> Self {
        let mut related: Vec<_> =
            headers.into_iter().map(|header| (header, table.shared_rows(&header.table))).collect();
        let flags_in_use = table.flags_in_use();
        let blank = |naming| Self {
            naming,
            scalars: vec![None; table.scalar_count()],
            flags: vec![None; flags_in_use],
            headers: Vec::new(),
        };
        let is_exact = |header: &Header, pairs: &Pairs| {
            header.has_dimensions_of(table) && !pairs.is_empty() && pairs.iter().all(|(a, b)| a.same_content(*b))
        };
        let exact: Vec<_> = related.iter().filter(|(header, pairs)| is_exact(header, pairs)).collect();
        if let Some(most) = exact.iter().map(|(_, pairs)| pairs.len()).max() {
            let best = exact.iter().filter(|(_, pairs)| pairs.len() == most);
            return blank(Naming::Exact).vote(best.map(|(header, _)| Self::of_header(header)));
        }

        let alike: Vec<_> = related.iter().map(|(header, _)| *header).filter(|h| h.has_dimensions_of(table)).collect();
        related.retain(|(_, pairs)| pairs.len() >= FEWEST_SHARED_CHIPS);
        let fields = table.scalar_count() + flags_in_use;
        related.sort_by_key(|(header, pairs)| (header.columns().count().abs_diff(fields), usize::MAX - pairs.len()));
        related.dedup_by(|(later, _), (first, _)| later.same_layout(first));
        if !related.is_empty() {
            // Plain threads: a pool's worker could start a task that waits for this very layout.
            return thread::scope(|scope| {
                let nearest = related.iter().take(ALIGNED_HEADERS);
                let tasks: Vec<_> =
                    nearest.map(|(header, pairs)| scope.spawn(|| align::layout(table, header, pairs))).collect();
                let aligned = tasks.into_iter().map(|task| task.join().unwrap_or_else(|panic| resume_unwind(panic)));
                blank(Naming::Aligned).vote(aligned)
            });
        }

        let scalars = alike.iter().map(|header| Self { flags: Vec::new(), ..Self::of_header(header) });
        blank(if alike.is_empty() { Naming::None } else { Naming::Dimensions }).vote(scalars)
    }

    /// The layout of a header's own table.
    pub fn of_header(header: &Header) -> Self {
        let named = |names: &[Name]| names.iter().cloned().map(Some).collect();
        let headers = vec![header.source.clone()];
        Self { naming: Naming::Exact, scalars: named(&header.scalars), flags: named(&header.flags), headers }
    }

    /// Takes each name that no opinion contradicts, and that no other column gets.
    fn vote(mut self, opinions: impl Iterator<Item = Self>) -> Self {
        let opinions: Vec<_> = opinions.collect();
        let mut names = HashMap::<Column, Vec<&Name>>::new();
        let mut columns = HashMap::<&Name, Vec<Column>>::new();
        for (column, name) in opinions.iter().flat_map(|opinion| opinion.slots()) {
            if let Some(name) = name {
                names.entry(column).or_default().push(name);
                columns.entry(name).or_default().push(column);
            }
        }
        for (column, names) in names {
            if names.iter().all(|name| *name == names[0]) && columns[names[0]].iter().all(|other| *other == column) {
                let (slots, index) = match column {
                    Column::Scalar(index) => (&mut self.scalars, index),
                    Column::Flag(index) => (&mut self.flags, index),
                };
                slots.resize(slots.len().max(index + 1), None);
                slots[index] = Some(names[0].clone());
            }
        }
        self.headers = opinions.into_iter().flat_map(|opinion| opinion.headers).collect();
        self
    }

    fn slots(&self) -> impl Iterator<Item = (Column, &Option<Name>)> {
        let scalars = self.scalars.iter().enumerate().map(|(index, name)| (Column::Scalar(index), name));
        scalars.chain(self.flags.iter().enumerate().map(|(index, name)| (Column::Flag(index), name)))
    }

    /// Every column in row order, with its name if it has one.
    pub fn columns(&self) -> impl Iterator<Item = (Column, Option<&str>)> {
        self.slots().map(|(column, name)| (column, name.as_deref()))
    }

    /// The name of `column`.
    pub fn name_of(&self, column: Column) -> Option<&str> {
        match column {
            Column::Scalar(index) => self.scalars.get(index)?.as_deref(),
            Column::Flag(index) => self.flags.get(index)?.as_deref(),
        }
    }

    /// The column called `name`.
    pub fn column_of(&self, name: &str) -> Option<Column> {
        self.columns().find_map(|(column, other)| (other == Some(name)).then_some(column))
    }
}

#[cfg(test)]
mod tests;
