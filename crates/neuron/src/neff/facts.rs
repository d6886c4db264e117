//! What `scan` and `show` state about a NEFF. Each record here is the value of the fact that its `NAME` gives.

use std::collections::BTreeMap;

use npuscope_ledger::{Fact, Hex, Subject};
use serde::{Deserialize, Serialize};

use super::{Feature, HEADER_BYTES, Header, Neff, Subgraph, TensorInfo, Usage};
use crate::Engine;

/// The name of the fact whose value is a [`Digest`](super::Digest).
pub const DIGEST: &str = "neff.digest";
/// The name of the fact whose value is the compiler's version.
pub const COMPILER: &str = "neff.compiler";
/// The name of the fact whose value is a list of [`TensorFact`]s, one per input.
pub const INPUTS: &str = "neff.inputs";
/// The same for outputs.
pub const OUTPUTS: &str = "neff.outputs";

/// The header's own fields.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HeaderFact {
    /// The network's name.
    pub name: String,
    /// The identifier by which a profile names this file.
    pub uuid: String,
    /// The format's version, as `major.minor`.
    pub version: String,
    /// Physical cores per logical core.
    pub cores_per_logical_core: u32,
    /// The feature word.
    pub features: Hex,
}

/// A set bit of the feature word.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FeatureFact {
    /// Its position.
    pub bit: u32,
    /// Its value in a runtime's mask.
    pub mask: Hex,
    /// Its name.
    pub name: String,
}

/// What the model was compiled for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TargetFact {
    /// The generation, as the file spells it.
    pub generation: String,
    /// The chips of that generation. Empty if it is not known.
    pub chips: Vec<String>,
}

/// An input or output.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TensorFact {
    /// Its name.
    pub name: String,
    /// Outermost axis first.
    pub shape: Vec<usize>,
    /// Its element type.
    pub dtype: String,
    /// Its size.
    pub bytes: u64,
    /// For an output, the input whose memory it shares.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub alias_of: Option<String>,
}

/// The program of one core.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SubgraphFact {
    /// `sg00` and so on.
    pub name: String,
    /// The end of the highest byte that it touches in any SBUF partition.
    pub sbuf_partition_bytes: u64,
    /// The same for PSUM.
    pub psum_partition_bytes: u64,
    /// The size of its constants.
    pub constant_bytes: u64,
    /// The size of its scratch memory.
    pub scratch_bytes: u64,
    /// The number of queued DMA transfers.
    pub transfers: usize,
    /// The functions of its custom-op libraries.
    pub custom_ops: Vec<String>,
    /// Its five streams.
    pub engines: Vec<EngineFact>,
}

/// One instruction stream.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EngineFact {
    /// The engine that runs it.
    pub engine: Engine,
    /// The number of slots.
    pub instructions: u64,
    /// The number of slots with each opcode, by name.
    pub opcodes: BTreeMap<String, u64>,
}

impl HeaderFact {
    /// The name of its fact.
    pub const NAME: &str = "neff.header";
}

impl FeatureFact {
    /// The name of its facts, of which there is one per bit.
    pub const NAME: &str = "neff.feature";
}

impl TargetFact {
    /// The name of its fact.
    pub const NAME: &str = "neff.target";

    /// The target of `neff`.
    pub fn of(neff: &Neff) -> Self {
        let chips = neff.generation().into_iter().flat_map(|generation| generation.chips());
        Self { generation: neff.target.clone(), chips: chips.map(|chip| chip.name.clone()).collect() }
    }
}

impl std::fmt::Display for TargetFact {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.chips.as_slice() {
            [] => f.write_str(&self.generation),
            chips => write!(f, "{} ({})", chips.join(" or "), self.generation),
        }
    }
}

impl From<&TensorInfo> for TensorFact {
    fn from(tensor: &TensorInfo) -> Self {
        let TensorInfo { name, type_name, shape, bytes, alias_of, .. } = tensor.clone();
        Self { name, shape, dtype: type_name, bytes, alias_of }
    }
}

impl SubgraphFact {
    /// The name of its facts, of which there is one per subgraph.
    pub const NAME: &str = "neff.subgraph";

    /// Summarises `subgraph`, whose usage is `usage`.
    pub fn new(subgraph: &Subgraph, usage: &Usage) -> Self {
        let stream = |engine| EngineFact {
            engine,
            instructions: usage.opcodes(engine).map(|(_, count)| count).sum(),
            opcodes: usage.opcodes(engine).map(|(opcode, count)| (opcode.to_string(), count)).collect(),
        };
        let functions = subgraph.libraries.iter().flat_map(|library| &library.functions);
        let mut custom_ops: Vec<_> = functions.map(|function| function.name.clone()).collect();
        custom_ops.sort();
        custom_ops.dedup();
        Self {
            name: subgraph.name.clone(),
            sbuf_partition_bytes: usage.sbuf_partition_bytes,
            psum_partition_bytes: usage.psum_partition_bytes,
            constant_bytes: usage.constant_bytes,
            scratch_bytes: usage.scratch_bytes,
            transfers: subgraph.transfers.len(),
            custom_ops,
            engines: Engine::ALL.map(stream).into(),
        }
    }
}

/// What the header says, which can be stated even if the payload is damaged.
pub fn of_header(subject: Subject, header: &Header) -> Vec<Fact> {
    let source = subject.source(0..HEADER_BYTES);
    let (major, minor) = header.version();
    let uuid = format!("{:032x}", u128::from_be_bytes(header.uuid()));
    let fields = HeaderFact {
        name: header.name(),
        uuid: [&uuid[..8], &uuid[8..12], &uuid[12..16], &uuid[16..20], &uuid[20..]].join("-"),
        version: format!("{major}.{minor}"),
        cores_per_logical_core: header.cores_per_logical_core(),
        features: Hex(header.features()),
    };
    let feature = |Feature { bit, name, seen }| {
        let Some(name) = name else {
            return Fact::unknown(FeatureFact::NAME, format!("feature bit {bit} has no known name")).about(subject.id);
        };
        let value = FeatureFact { bit, mask: Hex(1 << bit), name };
        match seen {
            true => Fact::read(FeatureFact::NAME, value, source.clone()),
            false => {
                Fact::carried(FeatureFact::NAME, value, Feature::source()).also_from(source.clone()).about(subject.id)
            }
        }
    };
    let mut facts = vec![
        Fact::read(HeaderFact::NAME, fields, source.clone()),
        Fact::read(DIGEST, header.check_digest(subject.bytes), subject.whole()),
    ];
    facts.extend(Feature::all_in(header.features()).map(feature));
    facts
}

/// What the members say. `usages` has one entry per subgraph.
pub fn of_program(subject: Subject, neff: &Neff, usages: &[Usage]) -> Vec<Fact> {
    let payload = subject.source(HEADER_BYTES..subject.bytes.len());
    let compiler = match &neff.compiler {
        Some(version) => Fact::read(COMPILER, version, payload.clone()),
        None => Fact::unknown(COMPILER, "info.json does not give the compiler's version").about(subject.id),
    };
    let mut facts = vec![
        Fact::read(TargetFact::NAME, TargetFact::of(neff), payload.clone()),
        compiler,
        Fact::read(INPUTS, neff.inputs().map(TensorFact::from).collect::<Vec<_>>(), payload.clone()),
        Fact::read(OUTPUTS, neff.outputs().map(TensorFact::from).collect::<Vec<_>>(), payload.clone()),
    ];
    let subgraphs = neff.subgraphs.iter().zip(usages).map(|(subgraph, usage)| SubgraphFact::new(subgraph, usage));
    facts.extend(subgraphs.map(|value| Fact::read(SubgraphFact::NAME, value, payload.clone())));
    facts
}
