//! Vivante chips: their identities, the feature tables and catalogs that vendor libraries embed, and the names of
//! what those tables hold.

mod board;
mod catalog;
pub mod code;
pub mod diff;
mod find;
pub mod header;
mod identity;
mod layout;
pub(crate) mod reference;
mod table;
pub(crate) mod tokens;
mod version;

pub use board::{Board, BoardError, Link};
pub use catalog::{Catalog, CatalogEntry};
pub use find::{CatalogFact, CatalogSite, Contents, TableFact, TableSite, VersionFact, VersionSite};
pub use header::{Header, HeaderError, Name};
pub use identity::{Identity, PartialIdentity, Word};
pub use layout::{Layout, Naming};
pub use reference::Reference;
pub use table::{ChipTable, Column, Match, MatchKind, Row, RowShape};
pub use version::Version;
