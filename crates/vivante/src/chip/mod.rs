//! Vivante chips: their identities, the feature tables and catalogs that vendor libraries embed, and how to find them.

mod catalog;
mod find;
mod identity;
mod table;
mod version;

pub use catalog::{Catalog, CatalogEntry};
pub use find::{CatalogFact, CatalogSite, Contents, TableFact, TableSite, VersionFact, VersionSite};
pub use identity::{Identity, PartialIdentity, Word};
pub use table::{ChipTable, Column, Match, MatchKind, Row, RowShape};
pub use version::Version;
