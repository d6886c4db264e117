//! Vivante chips: their identities, the feature tables and catalogs that vendor libraries embed, and the names of
//! what those tables hold.

mod board;
mod capability;
mod catalog;
pub mod code;
pub mod diff;
mod find;
pub mod header;
mod identity;
mod knowledge;
mod layout;
mod list;
mod log;
mod profile;
mod query;
mod reference;
mod table;
pub(crate) mod tokens;
mod version;

pub use board::{Board, BoardError, Link};
pub use capability::Capability;
pub use catalog::{Catalog, CatalogEntry};
pub use find::{CatalogFact, CatalogSite, Contents, TableFact, TableSite, VersionFact, VersionSite};
pub use header::{Header, HeaderError, Name};
pub use identity::{Identity, PartialIdentity, Word};
pub use knowledge::Knowledge;
pub use layout::{Layout, Naming};
pub use list::ListedChip;
pub use log::Log;
pub use profile::{
    BoardFact, CatalogNameFact, ComparisonFact, FEATURE_PREFIX, FieldDifference, LayoutFact, Profile, RowFact,
    SRAM_UNIT, Verdict,
};
pub use query::{Observation, Query, QueryError, QueryKind};
pub use reference::{BOARDS, HEADERS, Reference};
pub use table::{ChipTable, Column, Match, MatchKind, Row, RowShape};
pub use version::Version;
