//! The feature table, `gChipInfo`: a row per chip, of identity words, scalars and one-bit flags.

use std::{
    collections::{BTreeMap, HashSet},
    fmt,
    ops::Range,
};

use serde::{Deserialize, Serialize};

use super::{Identity, PartialIdentity, Word, identity::FAMILY_MASK};

/// The five identity words and the patch level, which every row starts with.
const KEY_WORDS: usize = 6;

/// Where a row keeps its product-name pointer, which decides where everything after it lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RowShape {
    /// No pointer, as in drivers up to 2018.
    NoPointer,
    /// A pointer in word 6.
    Pointer32,
    /// A pointer in words 6 and 7. Rows are padded to 8 bytes.
    Pointer64,
}

impl RowShape {
    /// The words that hold the pointer.
    pub fn pointer_words(self) -> Range<usize> {
        KEY_WORDS..KEY_WORDS + self as usize
    }

    /// The word that holds `formalRelease`.
    pub fn formal_word(self) -> usize {
        self.pointer_words().end
    }

    /// The word that holds the first scalar.
    pub fn first_scalar(self) -> usize {
        self.formal_word() + 1
    }
}

/// One field of a row after its identity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Column {
    /// The word at this position among the scalars.
    Scalar(usize),
    /// The bit at this position among the flags.
    Flag(usize),
}

/// What a column without a name is called: `scalar_17`, `flag_402`.
impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(index) => write!(f, "scalar_{index}"),
            Self::Flag(index) => write!(f, "flag_{index}"),
        }
    }
}

/// A whole feature table, copied out of a library or built from a header.
#[derive(Clone, Debug)]
pub struct ChipTable {
    words: Vec<u32>,
    /// The number of words in a row; never less than `first_flag`.
    width: usize,
    shape: RowShape,
    /// The word in which the flags start; never less than the first scalar's.
    first_flag: usize,
}

impl ChipTable {
    /// The whole rows in `bytes`; `None` if `stride` is not a number of words that can hold an identity.
    pub fn new(bytes: &[u8], stride: usize, shape: RowShape) -> Option<Self> {
        let width = stride / 4;
        if !stride.is_multiple_of(4) || width < shape.first_scalar() {
            return None;
        }
        let whole_rows = &bytes[..bytes.len() - bytes.len() % stride];
        let words = whole_rows.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect();
        let mut table = Self { words, width, shape, first_flag: width };
        table.first_flag = (shape.first_scalar()..width).find(|word| table.looks_like_flags(*word)).unwrap_or(width);
        Some(table)
    }

    /// A table with no rows yet, for a header's chips.
    pub(super) fn with_columns(scalars: usize, flags: usize) -> Self {
        let (shape, first_flag) = (RowShape::NoPointer, RowShape::NoPointer.first_scalar() + scalars);
        Self { words: Vec::new(), width: first_flag + flags.div_ceil(32), shape, first_flag }
    }

    /// Appends a row to a table made by [`Self::with_columns`]. As in C, a flag keeps the lowest bit of its value.
    pub(super) fn push(&mut self, (chip, patch): (Identity, u32), formal: bool, mut values: impl Iterator<Item = u32>) {
        let (start, scalars) = (self.words.len(), self.scalar_count());
        self.words.extend(chip.words().into_iter().chain([patch, formal.into()]).chain(values.by_ref().take(scalars)));
        self.words.resize(start + self.width, 0);
        let flags = &mut self.words[start + self.first_flag..];
        for (index, value) in values.enumerate() {
            flags[index / 32] |= (value & 1) << (index % 32);
        }
    }

    /// Scalars are counts and sizes, which have few bits set and stay below 2^24 in most rows.
    fn looks_like_flags(&self, word: usize) -> bool {
        let values = || self.rows().map(|row| row.words[word]);
        values().any(|value| value > 1 << 24)
            && values().map(|value| value.count_ones() as usize).sum::<usize>() >= 5 * self.len()
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.words.len() / self.width
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// The size of a row in bytes.
    pub fn stride(&self) -> usize {
        self.width * 4
    }

    /// Where the rows keep their name pointer.
    pub fn shape(&self) -> RowShape {
        self.shape
    }

    /// The number of scalars, as told from their values.
    pub fn scalar_count(&self) -> usize {
        self.first_flag - self.shape.first_scalar()
    }

    /// The number of bits after the scalars. Padding cannot be told from flags that no chip sets, so it is counted.
    pub fn flag_capacity(&self) -> usize {
        (self.width - self.first_flag) * 32
    }

    /// The number of flags up to the last that any chip sets.
    pub fn flags_in_use(&self) -> usize {
        let used = |word: usize| self.rows().fold(0, |bits, row| bits | row.words[word]);
        let last = (self.first_flag..self.width).rfind(|word| used(*word) != 0);
        last.map_or(0, |word| (word + 1 - self.first_flag) * 32 - used(word).leading_zeros() as usize)
    }

    /// The word of a row in which `column` lies.
    pub fn word_of(&self, column: Column) -> usize {
        match column {
            Column::Scalar(index) => self.shape.first_scalar() + index,
            Column::Flag(index) => self.first_flag + index / 32,
        }
    }

    /// The rows, in the table's order.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = Row<'_>> + DoubleEndedIterator + Clone {
        self.words.chunks_exact(self.width).enumerate().map(|(index, words)| Row { table: self, index, words })
    }

    /// The row at `index`.
    pub fn row(&self, index: usize) -> Option<Row<'_>> {
        self.words.chunks_exact(self.width).nth(index).map(|words| Row { table: self, index, words })
    }

    /// The row that the vendor's driver selects for `chip`.
    ///
    /// A formal row must match exactly; an informal row stands for its whole revision family.
    pub fn lookup(&self, chip: Identity) -> Option<Match<'_>> {
        self.candidates(chip.into()).pop()
    }

    /// Every row that the vendor's driver selects for some chip that has the words of `chip`.
    pub fn candidates(&self, chip: PartialIdentity) -> Vec<Match<'_>> {
        // Each pass takes the first row that fits, and the second is reached only where the first finds none.
        let asked = |row: &Row| chip.or(row.identity()).complete().unwrap_or_default();
        let mut formal = HashSet::new();
        let mut rows: Vec<_> = self
            .rows()
            .filter(|row| row.is_formal() && chip.fits(row.identity()) && formal.insert(row.identity()))
            .collect();
        let mut families = HashSet::new();
        let revision_is_free = chip[Word::Revision].is_none();
        rows.extend(self.rows().filter(|row| {
            let family = Identity { revision: row.identity().revision & FAMILY_MASK, ..row.identity() };
            !row.is_formal()
                && chip.fits_family_of(row.identity())
                && (revision_is_free || !formal.contains(&asked(row)))
                && families.insert(family)
        }));
        rows.sort_by_key(|row| row.index);
        rows.into_iter().map(Match::from).collect()
    }

    /// The rows that both tables have, leaving out keys that recur in either.
    pub fn shared_rows<'a>(&'a self, other: &'a Self) -> Vec<(Row<'a>, Row<'a>)> {
        let by_key = |table: &'a Self| {
            let mut rows = BTreeMap::new();
            for row in table.rows() {
                rows.entry(row.key()).and_modify(|only| *only = None).or_insert(Some(row));
            }
            rows
        };
        let theirs = by_key(other);
        by_key(self).into_iter().filter_map(|(key, row)| row.zip(*theirs.get(&key)?)).collect()
    }

    /// Whether both tables hold the same rows, whatever their name pointers and padding.
    pub fn same_content(&self, other: &Self) -> bool {
        self.len() == other.len() && self.rows().zip(other.rows()).all(|(ours, theirs)| ours.same_content(theirs))
    }
}

/// One chip's row.
#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    table: &'a ChipTable,
    /// Its position in the table.
    pub index: usize,
    /// Its words as stored, the name pointer included.
    pub words: &'a [u32],
}

impl<'a> Row<'a> {
    /// The chip that it describes.
    pub fn identity(&self) -> Identity {
        std::array::from_fn(|word| self.words[word]).into()
    }

    /// The identity and the patch level, which pair rows across tables. The patch level takes no part in a lookup.
    pub fn key(&self) -> (Identity, u32) {
        (self.identity(), self.words[KEY_WORDS - 1])
    }

    /// Whether it describes a released revision, which must be asked for exactly.
    pub fn is_formal(&self) -> bool {
        self.words[self.table.shape.formal_word()] != 0
    }

    /// The scalars and flag words.
    pub fn fields(&self) -> &'a [u32] {
        &self.words[self.table.shape.first_scalar()..]
    }

    /// A column's value, which is 0 or 1 for a flag. A column beyond the row reads as 0, as padding does.
    pub fn value(&self, column: Column) -> u32 {
        let word = self.words.get(self.table.word_of(column)).copied().unwrap_or(0);
        match column {
            Column::Scalar(_) => word,
            Column::Flag(index) => word >> (index % 32) & 1,
        }
    }

    /// The row's bytes, counted from the start of the table.
    pub fn range(&self) -> Range<usize> {
        self.index * self.table.stride()..(self.index + 1) * self.table.stride()
    }

    /// The row as stored.
    pub fn bytes(&self) -> Vec<u8> {
        self.words.iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    /// Whether both rows say the same, whatever their name pointers and padding.
    pub fn same_content(&self, other: Row) -> bool {
        let unpadded = |fields: &[u32]| fields.iter().rposition(|word| *word != 0).map_or(0, |last| last + 1);
        let (ours, theirs) = (self.fields(), other.fields());
        self.key() == other.key()
            && self.is_formal() == other.is_formal()
            && ours[..unpadded(ours)] == theirs[..unpadded(theirs)]
    }

    /// How many of this row's leading words `other` has too. The name pointer counts as shared, whatever its size.
    pub fn shared_words(&self, other: Row) -> usize {
        let equal = |ours: &[u32], theirs: &[u32]| ours.iter().zip(theirs).take_while(|(a, b)| a == b).count();
        let (ours, theirs) = (self.table.shape.formal_word(), other.table.shape.formal_word());
        match equal(&self.words[..KEY_WORDS], &other.words[..KEY_WORDS]) {
            KEY_WORDS => ours + equal(&self.words[ours..], &other.words[theirs..]),
            fewer => fewer,
        }
    }
}

/// Which pass of the lookup found a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum MatchKind {
    /// A formal row, whose five words all equal the query.
    Exact,
    /// An informal row, which stands for its whole revision family.
    RevisionFamily,
}

/// The outcome of a lookup.
#[derive(Clone, Copy, Debug)]
pub struct Match<'a> {
    /// The row that was selected.
    pub row: Row<'a>,
    /// How it was matched.
    pub kind: MatchKind,
}

/// A row can be found by one pass only.
impl<'a> From<Row<'a>> for Match<'a> {
    fn from(row: Row<'a>) -> Self {
        Self { row, kind: if row.is_formal() { MatchKind::Exact } else { MatchKind::RevisionFamily } }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A table whose rows differ only in their revision and in whether they are formal.
    fn table(rows: &[(u32, bool)]) -> ChipTable {
        let words = rows.iter().flat_map(|&(revision, formal)| [0x9000, revision, 3, 4, 5, 7, formal.into()]);
        ChipTable::new(&words.flat_map(u32::to_le_bytes).collect::<Vec<_>>(), 28, RowShape::NoPointer).unwrap()
    }

    fn found(table: &ChipTable, revision: u32) -> Option<usize> {
        table.lookup([0x9000, revision, 3, 4, 5].into()).map(|found| found.row.index)
    }

    #[test]
    fn an_informal_row_stands_for_its_family() {
        let table = table(&[(0x9001, false)]);
        assert_eq!([0x9002, 0x900f, 0xabcd_9001, 0x9010].map(|r| found(&table, r)), [Some(0), Some(0), Some(0), None]);
    }

    #[test]
    fn a_formal_row_wins_but_never_matches_loosely() {
        assert_eq!(found(&table(&[(0x9001, false), (0x9001, true)]), 0x9001), Some(1));
        assert_eq!(found(&table(&[(0x9001, true)]), 0x9002), None);
    }

    #[test]
    fn an_earlier_informal_row_hides_an_identical_one() {
        assert_eq!(found(&table(&[(0x9000, false), (0x9001, false)]), 0x9001), Some(0));
    }

    #[test]
    fn candidates_are_the_rows_that_a_lookup_can_reach() {
        let table = table(&[(0x9000, false), (0x9001, false), (0x9002, true), (0x9002, true), (0x9010, false)]);
        let indices = |chip| table.candidates(chip).iter().map(|found| found.row.index).collect::<Vec<_>>();
        let customer = PartialIdentity::of_customer(5);
        assert_eq!(indices(customer), [0, 2, 4]);
        assert_eq!(indices(customer.with(Word::Revision, 0x9001)), [0]);
        assert_eq!(indices(customer.with(Word::Revision, 0x9002)), [2]);
    }
}
