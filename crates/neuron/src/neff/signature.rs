//! The model's inputs and outputs, from `neff.json`.

use std::collections::{BTreeMap, HashMap};

use npuscope_tensor::{Dtype, TensorSpec};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Archive, NeffError, Subgraph, VariableKind};

/// Whether a tensor goes in or comes out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The caller supplies it.
    Input,
    /// The model produces it.
    Output,
}

/// An input or output of the model.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TensorInfo {
    /// The name of the variable that holds it.
    pub name: String,
    /// Whether it goes in or comes out.
    pub role: Role,
    /// Its element type, as the file spells it.
    pub type_name: String,
    /// Outermost axis first.
    pub shape: Vec<usize>,
    /// The size of its variable.
    pub bytes: u64,
    /// For an output, the input whose memory it shares. Such an output need not be written.
    pub alias_of: Option<String>,
}

impl TensorInfo {
    /// Its name, type and shape, unless the type is not known.
    pub fn spec(&self) -> Option<TensorSpec> {
        Some(TensorSpec {
            name: self.name.clone(),
            dtype: Dtype::from_name(&self.type_name)?,
            shape: self.shape.clone(),
        })
    }
}

#[derive(Deserialize)]
struct Graph {
    nodes: Vec<Node>,
    attrs: Attributes,
    #[serde(default)]
    metadata: Metadata,
}

#[derive(Deserialize)]
struct Node {
    #[serde(default)]
    output_names: Vec<String>,
}

#[derive(Deserialize)]
struct Attributes {
    shape: (IgnoredAny, Vec<Vec<usize>>),
    dltype: (IgnoredAny, Vec<String>),
}

#[derive(Default, Deserialize)]
struct Metadata {
    #[serde(default)]
    signatures: BTreeMap<String, Signature>,
}

#[derive(Deserialize)]
struct Signature {
    inputs: Option<BTreeMap<String, Input>>,
}

#[derive(Deserialize)]
struct Input {
    #[serde(default)]
    must_alias: Vec<String>,
}

const MEMBER: &str = "neff.json";

pub(super) fn read(archive: &Archive, subgraphs: &[Subgraph]) -> Result<Vec<TensorInfo>, NeffError> {
    let Graph { nodes, attrs, mut metadata } = archive.json(MEMBER)?;
    let names: Vec<String> = nodes.into_iter().flat_map(|node| node.output_names).collect();
    let (shapes, types) = (attrs.shape.1, attrs.dltype.1);
    if shapes.len() < names.len() || types.len() < names.len() {
        let problem = format!("{} tensors have {} shapes and {} types", names.len(), shapes.len(), types.len());
        return Err(NeffError::member(MEMBER, problem));
    }

    let mut aliases = HashMap::new();
    for (input, entry) in metadata.signatures.remove("default").and_then(|it| it.inputs).into_iter().flatten() {
        aliases.extend(entry.must_alias.into_iter().map(|output| (output, input.clone())));
    }

    let mut variables = HashMap::new();
    for variable in subgraphs.iter().flat_map(|subgraph| &subgraph.variables) {
        let role = match variable.kind {
            VariableKind::Input => Role::Input,
            VariableKind::Output => Role::Output,
            _ => continue,
        };
        variables.entry(variable.name.as_str()).or_insert((role, variable.size));
    }

    // Taking each variable as it is used drops the second mention that newer compilers give an output.
    let tensors = names.into_iter().zip(shapes).zip(types).filter_map(|((name, shape), type_name)| {
        let (role, bytes) = variables.remove(name.as_str())?;
        Some(TensorInfo { alias_of: aliases.remove(&name), name, role, type_name, shape, bytes })
    });
    Ok(tensors.collect())
}
