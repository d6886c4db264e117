//! The tables that a directory lists: their names, their bounds and their division into records.

use std::{fmt, ops::Range, slice::ChunksExact};

use npuscope_ledger::text::{count, grouped};
use zerocopy::{FromBytes, Immutable, KnownLayout, Unaligned, little_endian::U32};

use super::{Nbg, Promises};

/// What a table holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "`Display` spells each out")]
pub enum TableKind {
    Inputs,
    Outputs,
    Layers,
    Operations,
    NnCommands,
    TpCommands,
    ShaderOperations,
    ShaderParameters,
    Patches,
    LayerParameters,
    SoftwareOperations,
    InitOperations,
    NetworkInfo,
    MemoryPool,
    VipSram,
    AxiSram,
    Checksums,
    /// Opaque data, such as the weights.
    Data(&'static str),
    /// The offsets and sizes of the pieces of the data with that name.
    Index(&'static str),
    /// A slot or section type whose meaning is not known.
    Other(u32),
}

pub(super) const WEIGHTS: &str = "weight";
pub(super) const SHADER_CODE: &str = "shader code";
pub(super) const CONSTANTS: &str = "constant";
pub(super) const LOAD_STATES: &str = "load state";
pub(super) const HARDWARE_INIT: &str = "hardware-init";

impl fmt::Display for TableKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let subject = match self {
            Self::Inputs => "input",
            Self::Outputs => "output",
            Self::Layers => "layer",
            Self::Operations => "operation",
            Self::NnCommands => "NN command",
            Self::TpCommands => "TP command",
            Self::ShaderOperations => "shader operation",
            Self::ShaderParameters => "shader parameter",
            Self::Patches => "patch",
            Self::LayerParameters => "layer parameter",
            Self::SoftwareOperations => "software operation",
            Self::InitOperations => "hardware-init operation",
            Self::NetworkInfo => "network info",
            Self::MemoryPool => "memory pool",
            Self::VipSram => "VIP SRAM",
            Self::AxiSram => "AXI SRAM",
            Self::Checksums => "checksum",
            Self::Data(name) => return write!(f, "{name} data table"),
            Self::Index(name) => return write!(f, "{name} index table"),
            Self::Other(number) => return write!(f, "table {number}"),
        };
        write!(f, "{subject} table")
    }
}

/// A table that lies inside the file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table {
    /// What it holds.
    pub kind: TableKind,
    /// Where it lies.
    pub range: Range<usize>,
}

/// Something wrong with one part of the file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the {part} at {offset:#x} {problem}")]
pub struct Damage {
    /// The table's name, or `header` or `directory`.
    pub part: String,
    /// Where the part, or the record concerned, starts.
    pub offset: u64,
    /// What is wrong, as the rest of a sentence.
    pub problem: String,
}

impl Damage {
    pub(super) fn new(part: impl ToString, offset: usize, problem: impl Into<String>) -> Self {
        Self { part: part.to_string(), offset: offset as u64, problem: problem.into() }
    }
}

/// A directory's claim about one table.
pub(super) struct Entry {
    pub kind: TableKind,
    pub offset: u64,
    pub size: u64,
}

/// What the header says about a table of records.
#[derive(Clone, Copy)]
pub(super) struct Promise {
    /// `None` where the header's number is not that of the records.
    pub count: Option<u32>,
    /// `None` where it follows from the table's size and `count`.
    pub record_size: Option<usize>,
}

/// An offset and a size, as version 1's directory and all index tables hold them.
#[derive(FromBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub(super) struct Span {
    pub offset: U32,
    pub size: U32,
}

/// Reads a `T` at `offset`, and moves `offset` past it.
pub(super) fn take<'a, T>(bytes: &'a [u8], offset: &mut usize, part: &str) -> Result<&'a T, Damage>
where
    T: FromBytes + Immutable + KnownLayout + Unaligned,
{
    let (value, _) = T::ref_from_prefix(bytes.get(*offset..).unwrap_or_default())
        .map_err(|_| Damage::new(part, *offset, format!("is cut off: the file ends at {:#x}", bytes.len())))?;
    *offset += size_of::<T>();
    Ok(value)
}

impl<'a> Nbg<'a> {
    /// The table that holds `kind`, unless it is empty or could not be located.
    pub fn table(&self, kind: TableKind) -> Option<&Table> {
        self.tables.iter().find(|table| table.kind == kind)
    }

    /// Where a table starts and its bytes, which are empty for one that the file does not have. The error is empty
    /// for a table that was reported already.
    pub(super) fn content(&self, kind: TableKind) -> Result<(usize, &'a [u8]), Option<Damage>> {
        match self.table(kind) {
            _ if self.lost.contains(&kind) => Err(None),
            Some(table) => Ok((table.range.start, &self.bytes[table.range.clone()])),
            None => Ok((0, &[])),
        }
    }

    /// Keeps the entries that lie between the end of the directory and the end of the file, and reports the others.
    pub(super) fn locate(&mut self, mut entries: Vec<Entry>, directory_end: usize) {
        entries.retain(|entry| entry.size > 0);
        let length = self.bytes.len() as u64;
        let mut outside = Vec::new();
        for Entry { kind, offset, size } in entries {
            let problem = if offset.saturating_add(size) > length {
                outside.push((offset, size, kind));
                self.lost.push(kind);
                continue;
            } else if offset < directory_end as u64 {
                "starts inside the header"
            } else if self.table(kind).is_some() {
                "is listed twice"
            } else {
                self.tables.push(Table { kind, range: offset as usize..(offset + size) as usize });
                continue;
            };
            self.lost.push(kind);
            self.damage.push(Damage::new(kind, offset as usize, problem));
        }
        // A cut takes every later table with it, which is one fault and gets one message.
        if let Some(&(offset, size, kind)) = outside.iter().min() {
            let mut problem = format!("needs {} bytes, but the file ends at {length:#x}", grouped(size));
            if outside.len() > 1 {
                problem += &format!("; {} cut off too", count(outside.len() - 1, "later table"));
            }
            self.damage.push(Damage { part: kind.to_string(), offset, problem });
        }
        let mut in_order: Vec<_> = self.tables.iter().collect();
        in_order.sort_by_key(|table| table.range.start);
        if let Some(pair) = in_order.windows(2).find(|pair| pair[0].range.end > pair[1].range.start) {
            let problem = format!("overlaps the {} at {:#x}", pair[1].kind, pair[1].range.start);
            self.damage.push(Damage::new(pair[0].kind, pair[0].range.start, problem));
            self.lost.extend([pair[0].kind, pair[1].kind]);
        }
    }

    /// Checks that each piece that an index table lists lies inside its data.
    pub(super) fn check_indexes(&mut self) {
        let check = |table: &Table| {
            let TableKind::Index(name) = table.kind else { return None };
            let ((start, index), (_, data)) =
                self.content(table.kind).ok().zip(self.content(TableKind::Data(name)).ok())?;
            let Ok(spans) = <[Span]>::ref_from_bytes(index) else {
                return Some(Damage::new(table.kind, start, "does not hold whole records"));
            };
            let end = |span: &Span| u64::from(span.offset.get()) + u64::from(span.size.get());
            let bad = spans.iter().position(|span| end(span) > data.len() as u64)?;
            let problem = format!("has a record {bad} that reaches past the end of the {}", TableKind::Data(name));
            Some(Damage::new(table.kind, start, problem))
        };
        let found: Vec<_> = self.tables.iter().filter_map(check).collect();
        self.damage.extend(found);
    }

    /// Where a table starts and its records, each of at least `least_size` bytes.
    pub(super) fn records(
        &self,
        kind: TableKind,
        promises: &Promises,
        least_size: usize,
    ) -> Result<(usize, ChunksExact<'a, u8>), Option<Damage>> {
        let (start, bytes) = self.content(kind)?;
        let promise = promises.get(&kind).ok_or(None)?;
        let promised = promise.count.map(|count| count as usize);
        let size = promise.record_size.or_else(|| bytes.len().checked_div(promised?)).unwrap_or(0).max(least_size);
        if bytes.len().is_multiple_of(size) && promised.is_none_or(|count| count == bytes.len() / size) {
            return Ok((start, bytes.chunks_exact(size)));
        }
        let wanted =
            promised.map_or("whole records".into(), |records| format!("the header's {}", count(records, "record")));
        let problem = format!("holds {} bytes, which is not {wanted} of {size} bytes", grouped(bytes.len() as u64));
        Err(Some(Damage::new(kind, start, problem)))
    }
}
