//! NBG ("network binary graph", `.nb`): a model compiled for one VeriSilicon chip.
//!
//! Versions 1 and 2 differ in their headers and directories. Both are reduced to a list of [`Table`]s, whose records
//! are then read alike. Reading goes on past damage, so that everything wrong with a file is reported at once.

mod checksum;
mod diff;
mod facts;
mod fit;
mod graph;
mod port;
mod runtime;
mod table;
#[cfg(test)]
mod tests;
mod v1;
mod v2;

use std::{collections::BTreeMap, ops::Range};

pub use checksum::{Checksum, ChecksumRule};
pub use facts::{HeaderFact, NetworkFact, TableFact, name};
pub use fit::Target;
pub use graph::{Engine, Layer};
pub use port::{Port, Quantization};
pub use runtime::{DATA, Runtime, RuntimeError};
use serde::{Deserialize, Serialize};
pub use table::{Damage, Table, TableKind};
use zerocopy::{FromBytes, Immutable, KnownLayout, Unaligned, little_endian::U32};

/// The first four bytes of every NBG.
pub const MAGIC: &[u8; 4] = b"VPMN";

/// The start of every version.
#[derive(FromBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
struct Envelope {
    magic: [u8; 4],
    version: U32,
    target: U32,
}

/// What a model needs of the chip. A figure is `None` where the file does not give it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Memory {
    /// Bytes of system memory for intermediate tensors.
    pub pool: u64,
    /// Bytes of each core's own SRAM.
    pub vip_sram: Option<u64>,
    /// Bytes of the SRAM beside the NPU.
    pub axi_sram: u64,
    /// VIP cores, which are not the NN cores inside each.
    pub cores: Option<u32>,
}

/// What the header says about the whole network.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Network {
    /// Its name, often a generic one.
    pub name: String,
    /// What it needs.
    pub memory: Memory,
    /// Where this is stored.
    pub range: Range<usize>,
}

/// A compiled model. A part that could not be read is `None`, and [`Nbg::damage`] says why.
#[derive(Clone, Debug)]
pub struct Nbg<'a> {
    /// The whole file.
    pub bytes: &'a [u8],
    /// The format version, with the major version in the upper half.
    pub version: u32,
    /// The customer ID of the chip that it was built for.
    pub target: u32,
    /// The name and the needs.
    pub network: Option<Network>,
    /// The tables that are not empty and lie inside the file, in the directory's order.
    pub tables: Vec<Table>,
    /// The inputs.
    pub inputs: Option<Vec<Port>>,
    /// The outputs.
    pub outputs: Option<Vec<Port>>,
    /// The layers, with the engines that run them.
    pub layers: Option<Vec<Layer>>,
    /// Everything found wrong with the structure. Checksums are apart: see [`Nbg::checksum`].
    pub damage: Vec<Damage>,
    /// The tables that the directory lists and that could not be located.
    lost: Vec<TableKind>,
}

/// The numbers of records that the header promises, and their sizes where the version is known.
type Promises = BTreeMap<TableKind, table::Promise>;

impl<'a> Nbg<'a> {
    /// Reads a file; `None` if it does not start like an NBG.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (envelope, _) = Envelope::ref_from_prefix(bytes).ok().filter(|(envelope, _)| envelope.magic == *MAGIC)?;
        let mut nbg = Self {
            bytes,
            version: envelope.version.get(),
            target: envelope.target.get(),
            network: None,
            tables: Vec::new(),
            inputs: None,
            outputs: None,
            layers: None,
            damage: Vec::new(),
            lost: Vec::new(),
        };
        let promises = match nbg.major() {
            1 => v1::read_head(&mut nbg),
            2 => v2::read_head(&mut nbg),
            _ => return Some(nbg),
        };
        match promises {
            Ok(promises) => nbg.read_tables(&promises),
            Err(damage) => nbg.damage.push(damage),
        }
        Some(nbg)
    }

    /// Whether the major version is one whose layout is known.
    pub fn is_layout_known(&self) -> bool {
        matches!(self.major(), 1 | 2)
    }

    fn major(&self) -> u32 {
        self.version >> 16
    }

    fn read_tables(&mut self, promises: &Promises) {
        self.check_indexes();
        let inputs = port::read(self, TableKind::Inputs, promises);
        self.inputs = self.keep(inputs);
        let outputs = port::read(self, TableKind::Outputs, promises);
        self.outputs = self.keep(outputs);
        let layers = graph::read(self, promises);
        self.layers = self.keep(layers);
    }

    /// The value of a part that could be read. Damage is recorded, unless it has been already.
    fn keep<T>(&mut self, part: Result<T, Option<Damage>>) -> Option<T> {
        part.map_err(|damage| self.damage.extend(damage)).ok()
    }
}

/// A zero-padded name.
fn padded_name(bytes: &[u8]) -> String {
    npuscope_ledger::text::name_from_bytes(bytes.split(|byte| *byte == 0).next().unwrap_or_default())
}
