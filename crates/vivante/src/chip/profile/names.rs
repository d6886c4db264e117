//! What a chip is called: the boards that have it, and its names in the simulator's catalog.

use npuscope_ledger::{Confidence, Fact, Source};
use serde::{Deserialize, Serialize};

use super::{Hit, Identity, Knowledge, Profile, Word};
use crate::{
    chip::{Board, CatalogEntry, Link},
    sdk::SdkCatalog,
};

/// The value of a `chip.board` fact.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BoardFact {
    /// The maker and name of the system-on-chip or product.
    pub name: String,
    /// Boards built on it.
    pub products: Vec<String>,
    /// How its link to the chip is known.
    pub link: Link,
}

impl BoardFact {
    /// The fact's name.
    pub const NAME: &str = "chip.board";
}

/// The value of a `chip.catalog_name` fact.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CatalogNameFact {
    /// A value for `VSIMULATOR_CONFIG`.
    pub name: String,
    /// The words that the SDK's catalog gives it; null for a built-in name.
    pub identity: Option<Identity>,
}

impl CatalogNameFact {
    /// The fact's name.
    pub const NAME: &str = "chip.catalog_name";
}

impl Profile {
    pub(super) fn find_names(&mut self, hits: &[Hit], knowledge: Knowledge) {
        // While the customer ID is open, any name would pick one of the rows.
        let Some(customer) = self.customer() else { return };
        let boards: Vec<_> = knowledge.reference.boards().iter().filter(|board| self.is_on(board, customer)).collect();
        for board in &boards {
            let value = BoardFact { name: board.title(), products: board.products.clone(), link: board.link };
            let fact = Fact::new(BoardFact::NAME, value, board.link.evidence_class(), Source::citation(&board.source));
            self.naming_facts.push(if board.link == Link::Measured {
                fact.with_confidence(Confidence::High)
            } else {
                fact
            });
            self.boards.push(board.title());
        }

        let built_in: Vec<_> = boards.iter().flat_map(|board| &board.catalog_names).collect();
        for catalog in knowledge.sdks.iter().filter_map(|sdk| sdk.catalog()).filter(|_| hits.len() <= 1) {
            for entry in self.entries_in(catalog, knowledge) {
                self.add_catalog_name(&entry.name, Some(entry.identity), catalog.entry_source(entry));
            }
        }
        if self.catalog_names.is_empty() {
            for name in built_in {
                self.add_catalog_name(name, None, Source::citation("the built-in board table"));
            }
        }
    }

    fn is_on(&self, board: &Board, customer: u32) -> bool {
        let is_named =
            self.query.name.as_ref().is_some_and(|name| *name == board.title() || board.catalog_names.contains(name));
        let both = board.identity().or(self.identity).or(Identity::default()).complete().unwrap_or_default();
        is_named || (board.identity()[Word::Customer] == Some(customer) && self.identity.fits_family_of(both))
    }

    /// The records that select this chip, or else those that its boards go by.
    pub(super) fn entries_in<'a>(&self, catalog: &'a SdkCatalog, knowledge: Knowledge) -> Vec<&'a CatalogEntry> {
        let selects_a_row_that_fits = |entry: &&CatalogEntry| match &knowledge.hits(entry.identity.into())[..] {
            [hit] => self.rows.iter().any(|row| row.identity == hit.row().identity()),
            _ => self.rows.is_empty(),
        };
        let entries: Vec<_> = catalog.catalog.names_of(self.identity).filter(selects_a_row_that_fits).collect();
        if !entries.is_empty() {
            return entries;
        }
        let boards = knowledge.reference.boards().iter().filter(|board| self.boards.contains(&board.title()));
        boards.flat_map(|board| &board.catalog_names).filter_map(|name| catalog.catalog.lookup(name)).collect()
    }

    fn add_catalog_name(&mut self, name: &str, identity: Option<Identity>, source: Source) {
        if !self.catalog_names.iter().any(|known| known == name) {
            let value = CatalogNameFact { name: name.into(), identity };
            self.naming_facts.push(match source {
                Source::Citation { citation } => Fact::carried(CatalogNameFact::NAME, value, citation),
                bytes => Fact::read(CatalogNameFact::NAME, value, bytes),
            });
            self.catalog_names.push(name.into());
        }
    }
}
