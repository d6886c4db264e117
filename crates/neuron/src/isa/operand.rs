//! Operands that are more than a number: addresses, access patterns, type pairs and names.

use std::fmt::{self, Write};

use super::DataType;
use super::field::{Field, transparent_field};

/// The partitions of SBUF and of PSUM.
pub const PARTITIONS: usize = 128;
/// The distance between two SBUF partitions in the address space.
pub const SBUF_PARTITION_STEP: u32 = 1 << 18;
/// The address of the first byte of PSUM.
pub const PSUM_BASE: u32 = 0x200_0000;
/// The bytes of one PSUM partition.
pub const PSUM_PARTITION_BYTES: u32 = 0x4000;
/// The bytes of one PSUM bank in one partition.
pub const PSUM_BANK_BYTES: u32 = 0x800;

/// The address of byte `offset` of an SBUF partition.
pub const fn sbuf_address(partition: u32, offset: u32) -> u32 {
    partition * SBUF_PARTITION_STEP + offset
}

/// The address of byte `offset` of the first PSUM partition.
pub const fn psum_address(offset: u32) -> u32 {
    PSUM_BASE + offset
}

/// An `N`-dimensional access pattern in SBUF or PSUM. It repeats in each of an instruction's channels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pattern<const N: usize> {
    /// The first element. The top three bits are flags for addressing through registers.
    pub address: u32,
    /// Steps in elements, innermost first. They may be zero or negative.
    pub steps: [i16; N],
    /// Element counts, innermost first.
    pub counts: [u16; N],
}

impl<const N: usize> Pattern<N> {
    /// `count` adjacent elements from `address`.
    pub fn contiguous(address: u32, count: u16) -> Self {
        Self { address, steps: [1; N], counts: std::array::from_fn(|axis| if axis == 0 { count } else { 1 }) }
    }
}

impl<const N: usize> Default for Pattern<N> {
    fn default() -> Self {
        Self { address: 0, steps: [0; N], counts: [0; N] }
    }
}

impl<const N: usize> Field for Pattern<N> {
    const SIZE: usize = 4 + 4 * N;

    #[inline]
    fn read(bytes: &[u8]) -> Self {
        Self { address: Field::read(bytes), steps: Field::read(&bytes[4..]), counts: Field::read(&bytes[4 + 2 * N..]) }
    }

    fn write(&self, bytes: &mut [u8]) {
        self.address.write(bytes);
        self.steps.write(&mut bytes[4..]);
        self.counts.write(&mut bytes[4 + 2 * N..]);
    }

    fn print(&self, out: &mut dyn Write) -> fmt::Result {
        write!(out, "{:#x}", self.address)?;
        self.steps.print(out)?;
        self.counts.print(out)
    }
}

/// Two data types in one byte.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TypePair(pub u8);

impl TypePair {
    /// Packs two types whose codes are below 16.
    pub const fn new(first: DataType, second: DataType) -> Self {
        Self(first.0 & 0xf | second.0 << 4)
    }

    /// The type of the first operand.
    pub fn first(self) -> DataType {
        DataType(self.0 & 0xf)
    }

    /// The type of the second operand.
    pub fn second(self) -> DataType {
        DataType(self.0 >> 4)
    }
}

impl fmt::Display for TypePair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{},{}", self.first(), self.second())
    }
}

/// Four bytes that other fields give a meaning to: a number, an address or a register.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Word(pub u32);

impl From<f32> for Word {
    fn from(value: f32) -> Self {
        Self(value.to_bits())
    }
}

impl fmt::Display for Word {
    /// Adds the float reading wherever the bits are too large to be an address or a small integer.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)?;
        let float = f32::from_bits(self.0);
        if self.0 >= 2 * PSUM_BASE && !float.is_nan() { write!(f, "({float:?})") } else { Ok(()) }
    }
}

/// Eight bytes that other fields give a meaning to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LongWord(pub u64);

impl fmt::Display for LongWord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

/// The name of a DMA queue, padded with NULs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct QueueName(pub [u8; 32]);

impl QueueName {
    /// The first 32 bytes of `name`.
    pub fn new(name: &str) -> Self {
        Self(std::array::from_fn(|index| name.as_bytes().get(index).copied().unwrap_or(0)))
    }

    /// The name without its padding.
    pub fn as_bytes(&self) -> &[u8] {
        self.0.split(|&byte| byte == 0).next().unwrap_or_default()
    }
}

impl fmt::Display for QueueName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_bytes().escape_ascii().fmt(f)
    }
}

/// An address of an inline DMA, which the runtime turns into a device address.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DmaAddress(pub u64);

/// The variable that a [`DmaAddress`] points into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DmaBase {
    /// The variable with this `var_id`.
    Variable(u32),
    /// The variable at this index of the subgraph's `dge-table`.
    TableEntry(u32),
}

/// How far into its variable a [`DmaAddress`] points.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DmaOffset {
    /// This many bytes.
    Bytes(u32),
    /// As many bytes as this register holds.
    Register(u8),
}

impl DmaAddress {
    const VARIABLE: u8 = 0x10;
    const TABLE: u8 = 0x20;
    const REGISTER: u8 = 0x08;
    const ID_MASK: u32 = 0xff_ffff;

    /// Packs an address.
    pub fn new(base: DmaBase, offset: DmaOffset) -> Self {
        let (marker, id) = match base {
            DmaBase::Variable(id) => (Self::VARIABLE, id),
            DmaBase::TableEntry(index) => (Self::TABLE, index),
        };
        let (marker, low) = match offset {
            DmaOffset::Bytes(bytes) => (marker, bytes),
            DmaOffset::Register(register) => (marker | Self::REGISTER, register.into()),
        };
        Self(u64::from(marker) << 56 | u64::from(id & Self::ID_MASK) << 32 | u64::from(low))
    }

    /// The base and offset, unless the marker byte is one whose meaning is not known.
    pub fn parts(self) -> Option<(DmaBase, DmaOffset)> {
        let (marker, id) = ((self.0 >> 56) as u8, (self.0 >> 32) as u32 & Self::ID_MASK);
        let base = match marker & !Self::REGISTER {
            Self::VARIABLE => DmaBase::Variable(id),
            Self::TABLE => DmaBase::TableEntry(id),
            _ => return None,
        };
        let in_register = marker & Self::REGISTER != 0;
        Some((base, if in_register { DmaOffset::Register(self.0 as u8) } else { DmaOffset::Bytes(self.0 as u32) }))
    }
}

impl fmt::Display for DmaAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((base, offset)) = self.parts() else { return write!(f, "{:#x}", self.0) };
        match base {
            DmaBase::Variable(id) => write!(f, "var[{id}]")?,
            DmaBase::TableEntry(index) => write!(f, "table[{index}]")?,
        }
        match offset {
            DmaOffset::Bytes(bytes) => write!(f, "+{bytes:#x}"),
            DmaOffset::Register(register) => write!(f, "+r{register}"),
        }
    }
}

/// One side of an inline DMA.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DmaPattern {
    /// The first byte.
    pub address: DmaAddress,
    /// Steps in bytes, innermost first.
    pub steps: [i32; 2],
    /// Repeats, innermost first.
    pub counts: [u16; 2],
    /// The adjacent bytes at each position; 0 stands for 65536.
    pub run: u16,
}

impl Field for DmaPattern {
    const SIZE: usize = 22;

    fn read(bytes: &[u8]) -> Self {
        Self {
            address: DmaAddress(Field::read(bytes)),
            steps: Field::read(&bytes[8..]),
            counts: Field::read(&bytes[16..]),
            run: Field::read(&bytes[20..]),
        }
    }

    fn write(&self, bytes: &mut [u8]) {
        self.address.0.write(bytes);
        self.steps.write(&mut bytes[8..]);
        self.counts.write(&mut bytes[16..]);
        self.run.write(&mut bytes[20..]);
    }

    fn print(&self, out: &mut dyn Write) -> fmt::Result {
        write!(out, "{}", self.address)?;
        self.steps.print(out)?;
        self.counts.print(out)?;
        write!(out, "x{}", self.run)
    }
}

transparent_field!(TypePair(u8));
transparent_field!(Word(u32));
transparent_field!(LongWord(u64));
transparent_field!(QueueName([u8; 32]));
