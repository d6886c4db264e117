//! The chips that are known, for a user who has not named one.

use npuscope_ledger::{EvidenceClass, Fact};
use serde::{Deserialize, Serialize};

use super::{Knowledge, PartialIdentity, knowledge::Hit};

/// One item of a `chip.list` or `chip.boards` fact.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ListedChip {
    /// Its words.
    pub identity: PartialIdentity,
    /// The products that have it, and then its other names.
    pub names: Vec<String>,
    /// The number of NN cores, which is 0 for a GPU; null if it is not known.
    pub nn_cores: Option<u32>,
}

impl ListedChip {
    /// The name of the fact that lists the rows of a table.
    pub const ROWS: &str = "chip.list";
    /// The name of the fact that lists the boards.
    pub const BOARDS: &str = "chip.boards";
}

impl Knowledge<'_> {
    /// The board table, and then the rows of each SDK or, with no SDK, of the headers.
    pub fn list(&self) -> Vec<Fact> {
        let (boards, nn_cores) = (self.reference.boards(), |hit: &Hit| hit.value(self.reference, "NNCoreCount"));
        let listed = boards.iter().map(|board| ListedChip {
            identity: board.identity(),
            names: [board.title()]
                .iter()
                .chain(board.products.first())
                .chain(board.catalog_names.first())
                .cloned()
                .collect(),
            nn_cores: Some(self.hits(board.identity()))
                .filter(|hits| hits.len() == 1)
                .and_then(|hits| nn_cores(&hits[0])),
        });
        let mut facts = vec![Fact::carried(ListedChip::BOARDS, listed.collect::<Vec<_>>(), "the board table")];

        let item = |hit: Hit| ListedChip {
            identity: hit.row().identity().into(),
            names: self.names_of(&hit),
            nn_cores: nn_cores(&hit),
        };
        if self.sdks.is_empty() {
            let hits = Hit::in_headers(self.reference, PartialIdentity::default());
            let mut rows: Vec<_> = hits.into_iter().map(item).collect();
            rows.sort_by_key(|row| row.identity.complete());
            facts.push(Fact::carried(ListedChip::ROWS, rows, "the driver's public headers"));
        }
        for table in self.sdks.iter().filter_map(|sdk| sdk.table()) {
            let rows: Vec<_> = table.table.rows().map(|row| item(Hit::of_row(table, row))).collect();
            let (class, _) = table.layout(self.reference).naming.evidence();
            let source = table.source();
            facts.push(match class {
                EvidenceClass::Inferred => Fact::inferred(ListedChip::ROWS, rows, source),
                _ => Fact::read(ListedChip::ROWS, rows, source),
            });
        }
        facts
    }
}
