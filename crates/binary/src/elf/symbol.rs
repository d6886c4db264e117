//! Symbols, from the section headers or else from the dynamic segment.

use std::ops::Range;

use object::{
    Endianness,
    read::elf::{FileHeader, Sym},
};

use super::{Elf, Section, abi, by_class, records, slice, string_at};

/// An entry of a symbol table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Symbol<'a> {
    /// Its name, not demangled.
    pub name: &'a str,
    /// `st_value`: an address, or in a relocatable file an offset into its section. Odd for a Thumb function.
    pub value: u64,
    /// `st_size`.
    pub size: u64,
    /// Function, object and so on.
    pub kind: abi::SymbolType,
    /// Local, global or weak.
    pub binding: abi::SymbolBind,
    /// `st_shndx`; zero for a symbol that another file defines.
    pub section: u16,
}

impl Symbol<'_> {
    /// Whether this file defines it.
    pub fn is_defined(&self) -> bool {
        self.section != abi::SHN_UNDEF.0
    }
}

impl<'a> Elf<'a> {
    /// The full symbol table followed by the dynamic one. An exported symbol is in both.
    pub fn symbols(&self) -> Vec<Symbol<'a>> {
        let full = self.sections.iter().find(|section| section.kind == abi::SHT_SYMTAB);
        let mut symbols = full.map(|table| self.symbols_in(table)).unwrap_or_default();
        symbols.extend(self.dynamic_symbols());
        symbols
    }

    /// Whether the full symbol table is gone.
    pub fn is_stripped(&self) -> bool {
        !self.sections.iter().any(|section| section.kind == abi::SHT_SYMTAB)
    }

    /// The dynamic symbol table, in index order.
    pub fn dynamic_symbols(&self) -> Vec<Symbol<'a>> {
        if let Some(table) = self.sections.iter().find(|section| section.kind == abi::SHT_DYNSYM) {
            return self.symbols_in(table);
        }
        let table = self.dynamic_data(abi::DT_SYMTAB).unwrap_or_default();
        let count = self.dynamic_symbol_count().unwrap_or(0);
        by_class!(self.is_64, read_symbols(table, count, self.dynamic_strings(), self.endian))
    }

    /// The symbols of one table, in index order.
    pub fn symbols_in(&self, table: &Section<'a>) -> Vec<Symbol<'a>> {
        let strings = self.sections.get(table.link as usize).map(|strings| strings.data).unwrap_or_default();
        by_class!(self.is_64, read_symbols(table.data, usize::MAX, strings, self.endian))
    }

    /// The defined symbol called `name`.
    pub fn symbol(&self, name: &str) -> Option<Symbol<'a>> {
        self.symbols().into_iter().find(|symbol| symbol.name == name && symbol.is_defined())
    }

    /// Where a defined symbol's bytes lie in the file, for linked and relocatable files alike.
    pub fn symbol_range(&self, symbol: &Symbol) -> Option<Range<usize>> {
        let is_thumb_capable = self.machine == abi::EM_ARM && symbol.kind == abi::STT_FUNC;
        let value = symbol.value & !u64::from(is_thumb_capable);
        let start = if self.file_type == abi::ET_REL {
            let section = self.sections.get(usize::from(symbol.section))?;
            slice(section.data, value, symbol.size)?;
            usize::try_from(section.offset.checked_add(value)?).ok()?
        } else {
            self.read(value, symbol.size)?;
            self.offset_of(value)?
        };
        symbol.is_defined().then(|| start..start + symbol.size as usize)
    }
}

fn read_symbols<'a, H: FileHeader<Endian = Endianness>>(
    table: &'a [u8],
    most: usize,
    strings: &'a [u8],
    endian: Endianness,
) -> Vec<Symbol<'a>> {
    let symbol = |raw: &H::Sym| Symbol {
        name: string_at(strings, raw.st_name(endian).into()),
        value: raw.st_value(endian).into(),
        size: raw.st_size(endian).into(),
        kind: raw.st_type(),
        binding: raw.st_bind(),
        section: raw.st_shndx(endian).0,
    };
    records::<H::Sym>(table).iter().take(most).map(symbol).collect()
}
