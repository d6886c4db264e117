//! Relocations, and the pointers that they fill in.

use std::collections::HashMap;

use object::{
    Endianness,
    read::elf::{FileHeader, Rel, Rela},
};

use super::{Elf, Section, abi, by_class, records};

/// A `Rel` or `Rela` entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    /// `r_offset`: an address, or in a relocatable file an offset into the target section.
    pub offset: u64,
    /// The machine's relocation type.
    pub kind: u32,
    /// An index into the linked symbol table; zero for none.
    pub symbol: u32,
    /// `r_addend`; `None` where the addend is stored at the place itself.
    pub addend: Option<i64>,
}

/// The pointers of a linked file, as they are after loading it at its link address.
#[derive(Debug)]
pub struct Pointers<'e, 'a> {
    elf: &'e Elf<'a>,
    /// `None` for a pointer into another file.
    relocated: HashMap<u64, Option<u64>>,
}

impl Pointers<'_, '_> {
    /// The pointer stored at `address`. A place without a relocation entry holds its pointer itself.
    pub fn at(&self, address: u64) -> Option<u64> {
        match self.relocated.get(&address) {
            Some(target) => *target,
            None => self.elf.word(self.elf.read_from(address)?),
        }
    }
}

impl<'a> Elf<'a> {
    /// The entries of one `SHT_REL` or `SHT_RELA` section. Its `info` is the target section, its `link` the symbols.
    pub fn relocations_in(&self, section: &Section) -> Vec<Relocation> {
        match section.kind {
            abi::SHT_RELA | abi::SHT_REL => self.read_relocations(section.data, section.kind == abi::SHT_RELA),
            _ => Vec::new(),
        }
    }

    /// The relocations that the loader applies, those of the procedure linkage table included.
    pub fn dynamic_relocations(&self) -> Vec<Relocation> {
        let linkage_has_addends = self.dynamic_value(abi::DT_PLTREL) == Some(abi::DT_RELA.0 as u64);
        let tables = [
            (abi::DT_RELA, abi::DT_RELASZ, true),
            (abi::DT_REL, abi::DT_RELSZ, false),
            (abi::DT_JMPREL, abi::DT_PLTRELSZ, linkage_has_addends),
        ];
        let read = |(address, size, has_addends)| {
            let table = self.read(self.dynamic_value(address)?, self.dynamic_value(size)?)?;
            Some(self.read_relocations(table, has_addends))
        };
        tables.into_iter().filter_map(read).flatten().collect()
    }

    /// Resolves the dynamic relocations once, for reading many pointers.
    pub fn pointers(&self) -> Pointers<'_, 'a> {
        let symbols = self.dynamic_symbols();
        let target = |relocation: &Relocation| {
            let base = match relocation.symbol {
                0 => 0,
                index => symbols.get(index as usize).filter(|symbol| symbol.is_defined())?.value,
            };
            let in_place = || self.word(self.read_from(relocation.offset)?);
            Some(base.wrapping_add(relocation.addend.map(|addend| addend as u64).or_else(in_place)?))
        };
        let relocated = self.dynamic_relocations().iter().map(|entry| (entry.offset, target(entry))).collect();
        Pointers { elf: self, relocated }
    }

    fn read_relocations(&self, table: &[u8], has_addends: bool) -> Vec<Relocation> {
        by_class!(self.is_64, read_entries(table, has_addends, self.endian))
    }
}

fn read_entries<H: FileHeader<Endian = Endianness>>(
    table: &[u8],
    has_addends: bool,
    endian: Endianness,
) -> Vec<Relocation> {
    if has_addends {
        let entry = |raw: &H::Rela| Relocation {
            offset: raw.r_offset(endian).into(),
            kind: raw.r_type(endian, false).0,
            symbol: raw.r_sym(endian, false),
            addend: Some(raw.r_addend(endian).into()),
        };
        records(table).iter().map(entry).collect()
    } else {
        let entry = |raw: &H::Rel| Relocation {
            offset: raw.r_offset(endian).into(),
            kind: raw.r_type(endian).0,
            symbol: raw.r_sym(endian),
            addend: None,
        };
        records(table).iter().map(entry).collect()
    }
}
