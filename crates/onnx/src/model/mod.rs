//! A validated model.

pub(crate) mod node;
mod order;
pub(crate) mod tensor;
#[cfg(test)]
mod tests;
mod types;
mod wire;

use std::collections::{BTreeMap, BTreeSet, HashSet};

use prost::Message;
use serde::{Deserialize, Serialize};
use tract_onnx::pb::{GraphProto, ModelProto, ValueInfoProto};

use crate::{OnnxError, Result};
use node::{NodeExt, all_graphs, is_standard};
pub use types::{Dim, ElementType, Port, TensorType};
pub use wire::is_model;

/// A model whose graphs are whole and sorted, and whose tensors have the data that their shapes call for.
#[derive(Clone, Debug)]
pub struct Model {
    /// Everything but the graph.
    pub(crate) header: ModelProto,
    pub(crate) graph: GraphProto,
}

/// The value of the fact `onnx.model`. Counts include the bodies of If, Loop and Scan.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    /// The version of the file format.
    pub ir_version: i64,
    /// The program that wrote the model, with its version.
    pub producer: String,
    /// The version of each operator set, by domain. ONNX's own is `ai.onnx`.
    pub opsets: BTreeMap<String, i64>,
    /// The number of nodes as stored.
    pub nodes: usize,
    /// The number of nodes of each operator.
    pub operators: BTreeMap<String, usize>,
    /// The number of bodies.
    pub subgraphs: usize,
    /// The size of the initializers and constants.
    pub weight_bytes: usize,
    /// The files beside the model that hold some of them.
    pub external_files: BTreeSet<String>,
}

impl Model {
    /// Decodes and validates a model.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        wire::survey(bytes)?;
        let mut header = ModelProto::decode(bytes).map_err(|error| OnnxError::Invalid(error.to_string()))?;
        let mut graph = header.graph.take().ok_or_else(|| OnnxError::Invalid("the model has no graph".into()))?;
        order::sort(&mut graph)?;
        let model = Self { header, graph };
        model.validate()?;
        Ok(model)
    }

    fn validate(&self) -> Result<()> {
        let invalid = |problem| Err(OnnxError::Invalid(problem));
        let opsets = self.opsets();
        for graph in all_graphs(&self.graph) {
            tensor::stored_tensors(graph).try_for_each(tensor::validate)?;
            if graph.output.is_empty() {
                return invalid(format!("graph \"{}\" has no outputs", graph.name));
            }
            for node in &graph.node {
                let (name, domain) = (node.label(), domain_name(&node.domain));
                if node.op_type.is_empty() {
                    return invalid(format!("node \"{name}\" has no operator"));
                }
                if !opsets.contains_key(domain) {
                    return invalid(format!("node \"{name}\" needs the operator set {domain}, which is not imported"));
                }
            }
        }
        match self.required_inputs().find(|input| input.r#type.is_none()) {
            Some(input) => invalid(format!("input \"{}\" has no type", input.name)),
            None => Ok(()),
        }
    }

    fn opsets(&self) -> BTreeMap<String, i64> {
        self.header.opset_import.iter().map(|set| (domain_name(&set.domain).to_owned(), set.version)).collect()
    }

    /// The version of ONNX's own operator set.
    pub(crate) fn opset(&self) -> i64 {
        self.header.opset_import.iter().find(|set| is_standard(&set.domain)).map_or(0, |set| set.version)
    }

    /// The inputs that have no initializer to fall back on.
    pub(crate) fn required_inputs(&self) -> impl Iterator<Item = &ValueInfoProto> {
        let initialized: HashSet<_> = self.graph.initializer.iter().map(|tensor| &tensor.name).collect();
        self.graph.input.iter().filter(move |input| !initialized.contains(&input.name))
    }

    /// The inputs that a caller has to give.
    pub fn inputs(&self) -> Vec<Port> {
        self.required_inputs().map(port).collect()
    }

    /// The outputs, as the model declares them.
    pub fn outputs(&self) -> Vec<Port> {
        self.graph.output.iter().map(port).collect()
    }

    /// What the model is made of.
    pub fn summary(&self) -> Summary {
        let graphs = all_graphs(&self.graph);
        let mut operators = BTreeMap::new();
        for node in graphs.iter().flat_map(|graph| &graph.node) {
            *operators.entry(node.operator()).or_default() += 1;
        }
        let tensors = || graphs.iter().copied().flat_map(tensor::stored_tensors);
        Summary {
            ir_version: self.header.ir_version,
            producer: format!("{} {}", self.header.producer_name, self.header.producer_version).trim().to_owned(),
            opsets: self.opsets(),
            nodes: operators.values().sum(),
            operators,
            subgraphs: graphs.len() - 1,
            weight_bytes: tensors().map(tensor::byte_size).fold(0, usize::saturating_add),
            external_files: tensors().filter_map(tensor::external).map(|data| data.file.to_owned()).collect(),
        }
    }
}

fn port(info: &ValueInfoProto) -> Port {
    Port::new(&info.name, &TensorType::declared(info))
}

fn domain_name(domain: &str) -> &str {
    if is_standard(domain) { "ai.onnx" } else { domain }
}
