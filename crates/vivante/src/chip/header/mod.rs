//! The driver's `gc_feature_database.h`: the only public source of the names of a table's columns.

pub mod compact;
mod parse;

use std::borrow::Cow;

use npuscope_ledger::Digest;
pub use parse::HeaderError;

use super::{ChipTable, Column};

/// The name of a field. An array has a name per element, as in `VIP_SRAM_SIZE_ARRAY[0]`.
pub type Name = Cow<'static, str>;

/// One header's fields and chips.
#[derive(Clone, Debug)]
pub struct Header {
    /// Where it was published, or the name of the user's file.
    pub source: String,
    /// The digest of the file.
    pub sha256: Digest,
    /// The day on which the vendor's tool wrote it, as `2024-06-19`; empty if it does not say.
    pub generated: String,
    /// The names of the scalars.
    pub scalars: Vec<Name>,
    /// The names of the flags.
    pub flags: Vec<Name>,
    /// The chips.
    pub table: ChipTable,
    /// What the comment above each row calls the chip, such as `vipnano-qi`; empty where there is none.
    pub labels: Vec<Name>,
}

impl Header {
    /// Every column with its name.
    pub fn columns(&self) -> impl Iterator<Item = (Column, &Name)> {
        let scalars = self.scalars.iter().enumerate().map(|(index, name)| (Column::Scalar(index), name));
        scalars.chain(self.flags.iter().enumerate().map(|(index, name)| (Column::Flag(index), name)))
    }

    /// Whether both have the same fields in the same order.
    pub fn same_layout(&self, other: &Self) -> bool {
        self.scalars == other.scalars && self.flags == other.flags
    }

    /// Whether compiling this header gives rows of the size and the number of scalars that `table` has.
    pub fn has_dimensions_of(&self, table: &ChipTable) -> bool {
        let pointer = table.shape().pointer_words().len() * 4;
        self.scalars.len() == table.scalar_count()
            && (self.table.stride() + pointer).next_multiple_of(pointer.max(4)) == table.stride()
    }
}
