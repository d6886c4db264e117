//! The tables that a question about a chip is put to: the user's SDKs, or else the public headers.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
};

use npuscope_ledger::{Confidence, Digest, EvidenceClass, Source};

use super::{Board, Column, Header, Identity, Layout, Match, PartialIdentity, Reference, Row, Word};
use crate::sdk::{Sdk, SdkTable};

/// Everything that is known about chips during one command.
#[derive(Clone, Copy, Debug)]
pub struct Knowledge<'a> {
    /// The public headers and the boards.
    pub reference: &'a Reference,
    /// The SDKs that the user named, in order.
    pub sdks: &'a [Sdk],
}

/// Which table a row is from.
#[derive(Clone, Copy)]
pub(super) enum Origin<'a> {
    Sdk(&'a SdkTable),
    Header(&'a Header),
}

/// A row that a query may select.
#[derive(Clone, Copy)]
pub(super) struct Hit<'a> {
    pub found: Match<'a>,
    pub origin: Origin<'a>,
}

impl<'a> Hit<'a> {
    /// The rows of `table` that `chip` may select.
    pub fn in_table(table: &'a SdkTable, chip: PartialIdentity) -> Vec<Self> {
        table.table.candidates(chip).into_iter().map(|found| Self::of_row(table, found.row)).collect()
    }

    pub fn of_row(table: &'a SdkTable, row: Row<'a>) -> Self {
        Self { found: row.into(), origin: Origin::Sdk(table) }
    }

    /// The same for the largest table of `sdk` that has any.
    pub fn in_sdk(sdk: &'a Sdk, chip: PartialIdentity) -> Vec<Self> {
        sdk.tables.iter().map(|table| Self::in_table(table, chip)).find(|hits| !hits.is_empty()).unwrap_or_default()
    }

    /// The same for the headers.
    pub fn in_headers(reference: &'a Reference, chip: PartialIdentity) -> Vec<Self> {
        let hit = |(header, found)| Self { found, origin: Origin::Header(header) };
        reference.candidates(chip).into_iter().map(hit).collect()
    }

    pub fn row(&self) -> Row<'a> {
        self.found.row
    }

    pub fn layout(&self, reference: &Reference) -> Cow<'a, Layout> {
        match self.origin {
            Origin::Sdk(table) => Cow::Borrowed(table.layout(reference)),
            Origin::Header(header) => Cow::Owned(Layout::of_header(header)),
        }
    }

    /// The columns that have a name.
    pub fn columns(&self, reference: &Reference) -> Box<dyn Iterator<Item = (Column, &'a str)> + 'a> {
        match self.origin {
            Origin::Sdk(table) => {
                Box::new(table.layout(reference).columns().filter_map(|(column, name)| Some((column, name?))))
            }
            Origin::Header(header) => Box::new(header.columns().map(|(column, name)| (column, &**name))),
        }
    }

    /// The value of every named field.
    pub fn values(&self, reference: &Reference) -> HashMap<&'a str, u32> {
        self.columns(reference).map(|(column, name)| (name, self.row().value(column))).collect()
    }

    /// The value of the field called `name`.
    pub fn value(&self, reference: &Reference, name: &str) -> Option<u32> {
        self.columns(reference).find(|(_, other)| *other == name).map(|(column, _)| self.row().value(column))
    }

    /// The value of the field called `name` in every row of the table.
    pub fn column(&self, reference: &Reference, name: &str) -> Vec<u32> {
        let table = match self.origin {
            Origin::Sdk(known) => &known.table,
            Origin::Header(header) => &header.table,
        };
        let named = self.columns(reference).filter(|(_, other)| *other == name);
        named.flat_map(|(column, _)| table.rows().map(move |row| row.value(column))).collect()
    }

    /// The file that holds the row, as a person would call it.
    pub fn place(&self) -> String {
        match self.origin {
            Origin::Sdk(table) => table.copies[0].file_name.clone(),
            Origin::Header(header) => header.source.split([':', '@']).next().unwrap_or_default().into(),
        }
    }

    /// The digest of a compiled row. A header's row has no bytes.
    pub fn sha256(&self) -> Option<Digest> {
        matches!(self.origin, Origin::Sdk(_)).then(|| Digest::of(&self.row().bytes()))
    }

    /// The evidence for the row, or for one of its columns.
    pub fn source(&self, column: Option<Column>) -> Source {
        match (self.origin, column) {
            (Origin::Sdk(table), None) => table.row_source(self.row()),
            (Origin::Sdk(table), Some(column)) => table.column_source(self.row(), column),
            (Origin::Header(header), _) => Source::citation(&header.source),
        }
    }

    /// The class of what the row itself says.
    pub fn class(&self) -> EvidenceClass {
        if matches!(self.origin, Origin::Sdk(_)) { EvidenceClass::StaticVerified } else { EvidenceClass::Carried }
    }

    /// The class and confidence of a value under its name.
    pub fn named_evidence(&self, reference: &Reference) -> (EvidenceClass, Confidence) {
        match self.origin {
            Origin::Sdk(table) => table.layout(reference).naming.evidence(),
            Origin::Header(_) => (EvidenceClass::Carried, Confidence::High),
        }
    }
}

impl<'a> Knowledge<'a> {
    /// The rows that `chip` may select: in the first SDK that has any or, with no SDK, in the headers.
    pub(super) fn hits(&self, chip: PartialIdentity) -> Vec<Hit<'a>> {
        if self.sdks.is_empty() {
            return Hit::in_headers(self.reference, chip);
        }
        self.sdks.iter().map(|sdk| Hit::in_sdk(sdk, chip)).find(|hits| !hits.is_empty()).unwrap_or_default()
    }

    /// The boards that have a row's chip, the catalog names that select the row, and what a header calls it.
    pub(super) fn names_of(&self, hit: &Hit) -> Vec<String> {
        let (row, mut names) = (hit.row(), Vec::new());
        let boards = self.reference.boards().iter().filter(|board| board.identity().fits_family_of(row.identity()));
        names.extend(boards.map(Board::title));
        match hit.origin {
            Origin::Header(header) => names.push(header.labels[row.index].to_string()),
            Origin::Sdk(known) => {
                let entries =
                    self.sdks.iter().filter_map(Sdk::catalog).flat_map(|c| c.catalog.names_of(row.identity().into()));
                let selects = |chip| known.table.lookup(chip).is_some_and(|found| found.row.index == row.index);
                names.extend(entries.filter(|entry| selects(entry.identity)).map(|entry| entry.name.clone()));
            }
        }
        let mut seen = HashSet::new();
        names.retain(|name| !name.is_empty() && seen.insert(name.clone()));
        names
    }

    /// Whether some table has a row for `chip`. With no SDK, a board stands for the row that it was taken from.
    pub fn knows(&self, chip: PartialIdentity) -> bool {
        let is_board = |board: &Board| board.identity().complete().is_some_and(|core| chip.fits_family_of(core));
        !self.hits(chip).is_empty() || (self.sdks.is_empty() && self.reference.boards().iter().any(is_board))
    }

    /// `chip`, with each word that it lacks taken from its rows if they agree on it.
    pub fn complete(&self, chip: PartialIdentity) -> PartialIdentity {
        chip.or(PartialIdentity::common(self.hits(chip).iter().map(|hit| hit.row().identity())))
    }

    /// Where rows are looked for, as part of a sentence.
    pub fn tables(&self) -> String {
        match self.sdks {
            [] => "the built-in tables".into(),
            sdks => sdks.iter().map(|sdk| sdk.name.as_str()).collect::<Vec<_>>().join(" or "),
        }
    }

    /// What to try for a chip that has no row.
    pub fn advice(&self, chip: PartialIdentity) -> String {
        if let Some(asked) = chip.complete() {
            let swapped = Identity { eco: asked.customer, customer: asked.eco, ..asked };
            if self.knows(swapped.into()) {
                return format!("Eco and customer look swapped, as the vendor's printers order them. Use {swapped}.");
            }
        }
        let customer = chip[Word::Customer].filter(|customer| *customer != 0).map(PartialIdentity::of_customer);
        let nearby = customer.map(|customer| self.hits(customer)).unwrap_or_default();
        let nearby: Vec<_> = nearby.iter().take(3).map(|hit| hit.row().identity().to_string()).collect();
        match (nearby.is_empty(), self.sdks.is_empty()) {
            (false, _) => format!("Check the words. With this customer ID there is {}.", nearby.join(" and ")),
            (true, true) => "Public headers list few recent chips. Name the vendor's SDK with --sdk.".into(),
            (true, false) => "Check the words, or get a newer SDK from the board's maker.".into(),
        }
    }
}
