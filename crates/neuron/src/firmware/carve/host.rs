//! The host library as its loader would see it: data with the pointers filled in, and what its code refers to.

use std::collections::{BTreeMap, HashSet};

use npuscope_binary::elf::{Elf, Symbol, abi};

use super::getter::{self, Blob};

/// The size of a pointer.
pub(super) const WORD: u64 = 8;
/// How much code is taken for a function whose symbol gives no size.
const UNSIZED_FUNCTION: u64 = 512;

/// A library whose lookup tables are being searched for.
pub(super) struct Host<'e, 'a> {
    pub elf: &'e Elf<'a>,
    pub getters: &'e BTreeMap<u64, Blob>,
    symbols: &'e [Symbol<'a>],
    /// The address and the relocated words of each writable segment. Tables of pointers can be nowhere else.
    data: Vec<(u64, Vec<u64>)>,
    /// Every address that code takes or a relocation stores.
    referenced: HashSet<u64>,
}

impl<'e, 'a> Host<'e, 'a> {
    pub fn new(elf: &'e Elf<'a>, getters: &'e BTreeMap<u64, Blob>, symbols: &'e [Symbol<'a>]) -> Self {
        let mut left = elf.bytes.len();
        let writable = elf.loads().filter(|segment| segment.flags.0 & abi::PF_W.0 != 0).filter_map(|segment| {
            let start = segment.address.checked_next_multiple_of(WORD)?;
            let bytes = elf.segment_data(segment)?.get((start - segment.address) as usize..)?;
            start.checked_add(bytes.len() as u64)?;
            left = left.checked_sub(bytes.len())?;
            Some((start, bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect()))
        });
        let mut data: Vec<(u64, Vec<u64>)> = writable.collect();
        data.sort_by_key(|segment| segment.0);
        let referenced =
            getter::code_segments(elf).flat_map(|(address, code)| addresses_taken(code, address)).collect();
        let mut host = Self { elf, getters, symbols, data, referenced };

        let pointers = elf.pointers();
        for place in elf.dynamic_relocations().into_iter().map(|relocation| relocation.offset) {
            if let Some((segment, index)) = host.locate(place) {
                // A weak symbol that nothing defines loads as null.
                let target = pointers.at(place).unwrap_or(0);
                host.data[segment].1[index] = target;
                host.referenced.insert(target);
            }
        }
        host
    }

    fn locate(&self, address: u64) -> Option<(usize, usize)> {
        let segment = self.data.partition_point(|(start, _)| *start <= address).checked_sub(1)?;
        let (start, words) = &self.data[segment];
        let index = usize::try_from((address - start) / WORD).ok()?;
        (address.is_multiple_of(WORD) && index < words.len()).then_some((segment, index))
    }

    /// The `count` words at `address`.
    pub fn words(&self, address: u64, count: usize) -> Option<&[u64]> {
        let (segment, index) = self.locate(address)?;
        self.data[segment].1[index..].get(..count)
    }

    /// Every word with its address and the word after it.
    pub fn pairs(&self) -> impl Iterator<Item = (u64, [u64; 2])> {
        self.data.iter().flat_map(|(start, words)| {
            words.windows(2).zip(0..).map(move |(pair, index)| (start + WORD * index, [pair[0], pair[1]]))
        })
    }

    /// Whether code or data points at `address`.
    pub fn is_referenced(&self, address: u64) -> bool {
        self.referenced.contains(&address)
    }

    /// Where the table called `table` may start: at its symbol, or at an address that the function `reader` takes.
    pub fn hints(&self, table: &str, reader: &str) -> Vec<u64> {
        let symbol = |name| self.symbols.iter().find(|symbol| symbol.name == name && symbol.is_defined());
        let taken = |reader: &Symbol| {
            let code = self.elf.read_from(reader.value)?;
            let size = if reader.size == 0 { UNSIZED_FUNCTION } else { reader.size };
            Some(addresses_taken(&code[..size.min(code.len() as u64) as usize], reader.value).collect())
        };
        symbol(table).map(|table| vec![table.value]).or_else(|| taken(symbol(reader)?)).unwrap_or_default()
    }
}

/// The operand of every `lea r64, [rip + distance]`. Bytes that only look like one point at nothing that matters.
fn addresses_taken(code: &[u8], address: u64) -> impl Iterator<Item = u64> {
    memchr::memchr_iter(0x8d, code).filter_map(move |at| match *code.get(at.checked_sub(1)?..)?.first_chunk()? {
        [0x48 | 0x4c, _, mode, a, b, c, d] if mode & 0xc7 == 0x05 => {
            Some(address.wrapping_add(at as u64 + 6).wrapping_add_signed(i32::from_le_bytes([a, b, c, d]).into()))
        }
        _ => None,
    })
}
