//! The dynamic segment: what the loader reads, and all that is left when section headers are stripped.

use object::{
    Endianness,
    read::elf::{Dyn, FileHeader, GnuHashTable, HashTable},
};

use super::{Elf, abi, by_class, records, string_at};

impl<'a> Elf<'a> {
    /// The tags and values of the dynamic segment, up to `DT_NULL`.
    pub fn dynamic(&self) -> Vec<(abi::DynamicTag, u64)> {
        let segment = self.segments.iter().find(|segment| segment.kind == abi::PT_DYNAMIC);
        let data = segment.and_then(|segment| self.segment_data(segment)).unwrap_or_default();
        by_class!(self.is_64, entries(data, self.endian))
    }

    /// The value of the first dynamic entry with `tag`.
    pub fn dynamic_value(&self, tag: abi::DynamicTag) -> Option<u64> {
        self.dynamic().into_iter().find(|entry| entry.0 == tag).map(|entry| entry.1)
    }

    /// The libraries that it needs, in load order.
    pub fn needed(&self) -> Vec<&'a str> {
        let strings = self.dynamic_strings();
        let needed = self.dynamic().into_iter().filter(|entry| entry.0 == abi::DT_NEEDED);
        needed.map(|(_, offset)| string_at(strings, offset)).collect()
    }

    /// The name by which other files need it.
    pub fn soname(&self) -> Option<&'a str> {
        Some(string_at(self.dynamic_strings(), self.dynamic_value(abi::DT_SONAME)?))
    }

    /// The bytes from the address in the dynamic entry `tag` to the end of their segment.
    pub(super) fn dynamic_data(&self, tag: abi::DynamicTag) -> Option<&'a [u8]> {
        self.read_from(self.dynamic_value(tag)?)
    }

    pub(super) fn dynamic_strings(&self) -> &'a [u8] {
        self.dynamic_data(abi::DT_STRTAB).unwrap_or_default()
    }

    /// No dynamic entry gives the number of symbols, but either hash table implies it.
    pub(super) fn dynamic_symbol_count(&self) -> Option<usize> {
        by_class!(self.is_64, symbol_count(self)).map(|count| count as usize)
    }
}

fn entries<H: FileHeader<Endian = Endianness>>(data: &[u8], endian: Endianness) -> Vec<(abi::DynamicTag, u64)> {
    let all = records::<H::Dyn>(data).iter().map(|entry| (entry.tag(endian), entry.val(endian)));
    all.take_while(|entry| entry.0 != abi::DT_NULL).collect()
}

fn symbol_count<H: FileHeader<Endian = Endianness>>(elf: &Elf) -> Option<u32> {
    let classic =
        || Some(HashTable::<H>::parse(elf.endian, elf.dynamic_data(abi::DT_HASH)?).ok()?.symbol_table_length());
    let gnu = || {
        let table = GnuHashTable::<H>::parse(elf.endian, elf.dynamic_data(abi::DT_GNU_HASH)?).ok()?;
        Some(table.symbol_table_length(elf.endian).unwrap_or(table.symbol_base()))
    };
    classic().or_else(gnu)
}
