//! The layers, and which engine runs each.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};
use zerocopy::{FromBytes, Immutable, KnownLayout, Unaligned, little_endian::U32};

use super::{Damage, Nbg, Promises, TableKind, padded_name};

/// The part of the NPU that runs an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Engine {
    /// The convolution cores. Codes 7 and 8 of newer chips count too, since they take NN commands.
    Nn,
    /// The tensor processor, for activations, pooling and reshuffling.
    Tp,
    /// The stream processor of newer chips. That code 6 means it is inferred from the layers' names.
    Sp,
    /// The programmable shader core: general, and slow.
    Shader,
    /// A code that was not seen in a file.
    Unknown,
}

impl Engine {
    fn from_code(code: u32) -> Self {
        match code {
            1 => Self::Shader,
            2 | 7 | 8 => Self::Nn,
            3 => Self::Tp,
            6 => Self::Sp,
            _ => Self::Unknown,
        }
    }

    /// The table that an operation's index points into, and the least size of its records in any version.
    fn commands(self) -> Option<(TableKind, usize)> {
        match self {
            Self::Nn | Self::Sp => Some((TableKind::NnCommands, 128)),
            Self::Tp => Some((TableKind::TpCommands, 128)),
            Self::Shader => Some((TableKind::ShaderOperations, 4)),
            Self::Unknown => None,
        }
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Nn => "NN",
            Self::Tp => "TP",
            Self::Sp => "SP",
            Self::Shader => "shader",
            Self::Unknown => "unknown",
        })
    }
}

/// One layer, as the compiler left it after fusing and splitting.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layer {
    /// The driver's name for its kind.
    pub name: String,
    /// The uid of the source model's node, where the file has one.
    pub uid: Option<u32>,
    /// How many of its operations each engine runs. Empty for a layer that the compiler folded away.
    pub engines: BTreeMap<Engine, usize>,
}

impl Layer {
    /// The engines as `NN + TP`.
    pub fn engines_text(&self) -> String {
        let names: Vec<_> = self.engines.keys().map(Engine::to_string).collect();
        if names.is_empty() { "none".into() } else { names.join(" + ") }
    }
}

/// A layer record as it is before version 0x10008, which appends the uid.
#[derive(FromBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
struct LayerRecord {
    name: [u8; 64],
    id: U32,
    operation_count: U32,
}

/// The start of an operation record.
#[derive(FromBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
struct Operation {
    engine: U32,
    command: U32,
    layer: U32,
}

impl Operation {
    /// Whether it only opens or closes the list, or otherwise belongs to no layer.
    fn is_marker(&self) -> bool {
        Engine::from_code(self.engine.get()) == Engine::Unknown && matches!(self.layer.get(), 0xffff | u32::MAX)
    }
}

pub(super) fn read(nbg: &Nbg, promises: &Promises) -> Result<Vec<Layer>, Option<Damage>> {
    let (_, records) = nbg.records(TableKind::Layers, promises, size_of::<LayerRecord>())?;
    let layer = |(record, rest): (&LayerRecord, &[u8])| Layer {
        name: padded_name(&record.name),
        uid: rest.first_chunk().map(|uid| u32::from_le_bytes(*uid)).filter(|uid| *uid != u32::MAX),
        engines: BTreeMap::new(),
    };
    let mut layers: Vec<_> = records.flat_map(LayerRecord::ref_from_prefix).map(layer).collect();

    let (start, records) = nbg.records(TableKind::Operations, promises, size_of::<Operation>())?;
    let layer_count = layers.len();
    for (index, (operation, _)) in records.flat_map(Operation::ref_from_prefix).enumerate() {
        if operation.is_marker() {
            continue;
        }
        let damage =
            |problem| Some(Damage::new(TableKind::Operations, start, format!("has a record {index} {problem}")));
        let engine = Engine::from_code(operation.engine.get());
        if let Some((kind, least_size)) = engine.commands()
            && let Ok((_, commands)) = nbg.content(kind)
            && operation.command.get() as usize >= commands.len() / least_size
        {
            return Err(damage(format!("that points past the end of the {kind}")));
        }
        let layer = layers.get_mut(operation.layer.get() as usize);
        let layer = layer.ok_or_else(|| damage(format!("for layer {}, of {layer_count}", operation.layer)))?;
        *layer.engines.entry(engine).or_default() += 1;
    }
    Ok(layers)
}
