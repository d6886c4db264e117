//! Finds the type tables in a compiled ovxlib (`libovxlib.so`, `libtim-vx.so`), stripped or not.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashMap},
    ops::Range,
};

use npuscope_binary::elf::{Elf, abi};
use serde::{Deserialize, Serialize};
use zerocopy::{FromBytes, Immutable, KnownLayout, Unaligned, little_endian::U32};

use super::{Cell, Rejection, Release, TypeTable, TypeTables, table::MOST_COLUMNS};

/// The largest real table has under 400 rows.
const MOST_ROWS: usize = 4096;
/// Real libraries have about 100 tables.
const MOST_TABLES: usize = 1024;
/// Fewer descriptors than this may be chance, unless the library also holds ovxlib's error text.
const FEWEST_TABLES: usize = 16;

/// ovxlib's `op_constraint_reg_type`, without the pointer to the rows that ends it.
#[derive(FromBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
struct Descriptor {
    inputs: U32,
    outputs: U32,
    row_bytes: U32,
    rows: U32,
}

impl Descriptor {
    /// The size of the rows, if the fields agree with each other.
    fn table_bytes(&self) -> Option<usize> {
        let width = self.inputs.get() as usize + self.outputs.get() as usize;
        let rows = self.rows.get() as usize;
        let plausible = (1..=MOST_COLUMNS).contains(&width) && (1..=MOST_ROWS).contains(&rows);
        (plausible && self.row_bytes.get() as usize == width * size_of::<U32>())
            .then(|| rows * width * size_of::<U32>())
    }
}

/// How a library's table got its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Naming {
    /// From the source or a symbol.
    Declared,
    /// It equals a built-in table. Tables with the same rows cannot be told apart, nor need they be.
    Identical,
    /// It shares most rows with a built-in table.
    Similar,
    /// It has no name.
    None,
}

/// Where one table lies and how it was named.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// Its rows in the file.
    pub rows: Range<usize>,
    /// How it got its name.
    pub naming: Naming,
}

/// The tables of one library.
#[derive(Clone, Debug)]
pub struct LibraryTables {
    /// The tables. Which operator consults which is code, so that is taken from `release`.
    pub tables: TypeTables,
    /// One entry for each table.
    pub places: Vec<Place>,
    /// The built-in release that has most of these very tables.
    pub release: &'static Release,
    /// How many of them it has.
    pub identical: usize,
}

impl LibraryTables {
    /// The tables in `elf`, if it has any. `label` names the file in messages.
    pub fn find(elf: &Elf, label: &str) -> Option<Self> {
        let found = descriptors(elf);
        if found.is_empty() || (found.len() < FEWEST_TABLES && !Rejection::is_likely(elf.bytes)) {
            return None;
        }
        let symbols = elf.symbols();
        let names: HashMap<_, _> =
            symbols.iter().filter_map(|symbol| Some((symbol.value, table_name(symbol.name)?))).collect();
        let (mut tables, mut places) = (Vec::new(), Vec::new());
        for (address, mut table, rows) in found {
            table.name = names.get(&address).copied().unwrap_or_default().to_owned();
            places.push(Place { rows, naming: if table.name.is_empty() { Naming::None } else { Naming::Declared } });
            tables.push(table);
        }
        let (release, identical) = Release::nearest(&tables);
        name_by_content(&mut tables, &mut places, release.tables());
        let TypeTables { matching, operators, .. } = release.tables();
        let tables = TypeTables { label: label.to_owned(), matching: *matching, tables, operators: operators.clone() };
        Some(Self { tables, places, release, identical })
    }
}

/// Each descriptor's address, its table and where the rows lie.
fn descriptors(elf: &Elf) -> Vec<(u64, TypeTable, Range<usize>)> {
    // In position-independent code the pointer needs a relocation, which puts the descriptor in a writable segment.
    let fixed_address = elf.file_type == abi::ET_EXEC && Rejection::is_likely(elf.bytes);
    let segments = elf.loads().filter(|segment| fixed_address || segment.flags.contains(abi::PF_W)).take(8);
    let candidates = segments.flat_map(|segment| {
        let data = elf.segment_data(segment).unwrap_or_default();
        let first = (segment.address.wrapping_neg() % elf.pointer_size() as u64) as usize;
        (first..data.len()).step_by(elf.pointer_size()).filter_map(move |offset| {
            let (descriptor, _) = Descriptor::ref_from_prefix(&data[offset..]).ok()?;
            Some((segment.address.wrapping_add(offset as u64), descriptor, descriptor.table_bytes()?))
        })
    });
    let pointers = std::cell::LazyCell::new(|| elf.pointers());
    // Real tables do not overlap, so together they are smaller than the file.
    let mut budget = elf.bytes.len();
    let read = |(address, descriptor, length): (u64, &Descriptor, usize)| {
        let rows = pointers.at(address.wrapping_add(size_of::<Descriptor>() as u64))?;
        let words = <[U32]>::ref_from_bytes(elf.read(rows, length as u64)?).ok()?;
        budget = budget.checked_sub(length)?;
        let cells: Vec<_> = words.iter().map(|word| Cell(word.get())).collect();
        // Room is left for element types that are newer than this program.
        if cells[0].element().is_none() || cells.iter().any(|cell| cell.0 > 0xfff) {
            return None;
        }
        let table = TypeTable::new("", descriptor.inputs.get() as usize, descriptor.outputs.get() as usize, cells)?;
        let start = elf.offset_of(rows)?;
        Some((address, table, start..start + length))
    };
    candidates.filter_map(read).take(MOST_TABLES).collect()
}

/// The name in a descriptor's symbol: gcc's `ADD_REG.123` or clang's `op_check_add.ADD_REG`.
fn table_name(symbol: &str) -> Option<&str> {
    symbol.split('.').find_map(|part| part.strip_suffix("_REG"))
}

/// Gives each nameless table the name of a table of `release` that no other has taken: an equal one, or else one
/// that shares over half of their rows and more than any other pairing does.
fn name_by_content(tables: &mut [TypeTable], places: &mut [Place], release: &TypeTables) {
    let declared: BTreeSet<_> = tables.iter().map(|table| table.name.clone()).collect();
    let mut unused: Vec<_> = release.tables.iter().filter(|known| !declared.contains(&known.name)).collect();
    for (table, place) in tables.iter_mut().zip(&mut *places).filter(|(table, _)| table.name.is_empty()) {
        if let Some(index) = unused.iter().position(|known| known.content() == table.content()) {
            table.name.clone_from(&unused.remove(index).name);
            place.naming = Naming::Identical;
        }
    }
    let mut pairings = Vec::new();
    for (index, table) in tables.iter().enumerate().filter(|(_, table)| table.name.is_empty()) {
        let rows = table.distinct_rows();
        for (choice, known) in unused.iter().enumerate().filter(|(_, known)| known.inputs() == table.inputs()) {
            let known = known.distinct_rows();
            let percent = 100 * rows.intersection(&known).count() / rows.union(&known).count();
            pairings.extend((percent > 50).then_some((Reverse(percent), index, choice)));
        }
    }
    pairings.sort_unstable();
    let mut taken = BTreeSet::new();
    for (_, index, choice) in pairings {
        if tables[index].name.is_empty() && taken.insert(choice) {
            tables[index].name.clone_from(&unused[choice].name);
            places[index].naming = Naming::Similar;
        }
    }
}
