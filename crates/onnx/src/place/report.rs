//! The result of placing a model. These types are the values of the `onnx.*` facts.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// Where a node would run, from the worst outcome to the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Placement {
    /// The provider claims it and the driver refuses it, which ends its whole partition.
    WillFail,
    /// npuscope cannot tell.
    Unknown,
    /// On the host.
    Cpu,
    /// On the NPU's programmable shader, which is far slower than its fixed engines.
    Shader,
    /// On the NN engine, the tensor processor or the stream processor.
    Npu,
}

impl fmt::Display for Placement {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// The kind of rule that decided a placement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    /// The model keeps weights in other files.
    ExternalData,
    /// The node is in the body of an If, Loop or Scan.
    Subgraph,
    /// The node calls a function that the model defines.
    Function,
    /// The provider does not list the operator.
    Operator,
    /// The provider does not take this version of it.
    Opset,
    /// A parameter is not constant.
    Parameter,
    /// A shape is not fixed, or is empty.
    DynamicShape,
    /// A shape or type could not be inferred.
    Inference,
    /// The provider does not take an element type.
    Type,
    /// The provider does not take the operator in this form.
    Attribute,
    /// Only constants feed the node's partition.
    Constant,
    /// ovxlib's type table.
    TypeTable,
    /// The type table has no such row, but the chip skips it and may compute wrong values.
    TableSkipped,
    /// Another check of the driver's.
    Driver,
    /// Too little is known of the chip.
    Chip,
    /// The driver's choice of engine.
    Engine,
}

/// The value of an `onnx.node` fact.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeVerdict {
    /// The node's name, or else that of its first output.
    pub name: String,
    /// Its operator.
    pub op: String,
    /// Where it would run.
    pub placement: Placement,
    /// Why, with the deciding reason first.
    pub reasons: Vec<String>,
    /// What would place it better.
    pub fix: Option<String>,
    /// The kind of the deciding reason.
    pub cause: Cause,
    /// Whether it stands for a QDQ group.
    pub qdq: bool,
    /// The number of its partition, if the provider claims it.
    pub partition: Option<usize>,
    /// The If, Loop or Scan in whose body it is.
    pub inside: Option<String>,
}

/// A stretch of the model that the provider hands to the driver as one graph: an item of `onnx.partitions`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Partition {
    /// Its number, from 1, in running order.
    pub number: usize,
    /// The name of its first node.
    pub first: String,
    /// The name of its last node.
    pub last: String,
    /// How many of its nodes have each placement.
    pub nodes: BTreeMap<Placement, usize>,
}

/// The nodes that one change would help: an item of `onnx.advice`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Advice {
    /// Where they would run now.
    pub placement: Placement,
    /// The kind of reason.
    pub cause: Cause,
    /// Why.
    pub reason: String,
    /// The change, if one is known.
    pub fix: Option<String>,
    /// How many of them there are of each operator.
    pub operators: BTreeMap<String, usize>,
    /// The name of the first.
    pub example: String,
}

impl Advice {
    /// The number of nodes.
    pub fn nodes(&self) -> usize {
        self.operators.values().sum()
    }

    /// The commonest operators, as in `18 Conv, 2 Gemm`.
    pub fn operator_counts(&self) -> String {
        const MOST: usize = 4;
        let mut operators: Vec<_> = self.operators.iter().collect();
        operators.sort_by_key(|(_, count)| Reverse(**count));
        let named: Vec<_> = operators.iter().take(MOST).map(|(op, count)| format!("{count} {op}")).collect();
        match operators.iter().skip(MOST).map(|(_, count)| **count).sum() {
            0usize => named.join(", "),
            others => format!("{} and {others} more", named.join(", ")),
        }
    }
}

/// Where a model would run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placed {
    /// Each node, in running order.
    pub nodes: Vec<NodeVerdict>,
    /// The partitions.
    pub partitions: Vec<Partition>,
    /// What to change, the most pressing first.
    pub advice: Vec<Advice>,
    /// How many nodes were folded into constants or dropped as doing nothing.
    pub folded: usize,
    /// Where the rules come from.
    pub sources: Vec<&'static str>,
}

impl Placed {
    pub(super) fn new(nodes: Vec<NodeVerdict>, folded: usize, sources: Vec<&'static str>) -> Self {
        Self { partitions: partitions(&nodes), advice: advice(&nodes), nodes, folded, sources }
    }

    /// The number of nodes with that placement.
    pub fn count(&self, placement: Placement) -> usize {
        self.nodes.iter().filter(|node| node.placement == placement).count()
    }
}

fn partitions(nodes: &[NodeVerdict]) -> Vec<Partition> {
    let mut partitions = BTreeMap::new();
    for (number, node) in nodes.iter().filter_map(|node| Some((node.partition?, node))) {
        let empty = || Partition { number, first: node.name.clone(), last: String::new(), nodes: BTreeMap::new() };
        let partition = partitions.entry(number).or_insert_with(empty);
        partition.last.clone_from(&node.name);
        *partition.nodes.entry(node.placement).or_default() += 1;
    }
    partitions.into_values().collect()
}

/// Failures and wrong values come first, then the CPU, whose nodes also cut the model up, then the shader.
fn advice(nodes: &[NodeVerdict]) -> Vec<Advice> {
    let mut groups = BTreeMap::new();
    for node in nodes.iter().filter(|node| node.placement != Placement::Npu || node.cause == Cause::TableSkipped) {
        let (placement, cause, reason) = (node.placement, node.cause, &node.reasons[0]);
        let advice = groups.entry((placement, cause, reason, &node.fix)).or_insert_with(|| Advice {
            placement,
            cause,
            reason: reason.clone(),
            fix: node.fix.clone(),
            operators: BTreeMap::new(),
            example: node.name.clone(),
        });
        *advice.operators.entry(node.op.clone()).or_default() += 1;
    }
    let mut advice: Vec<_> = groups.into_values().collect();
    advice.sort_by_key(|item| {
        let urgency = if item.cause == Cause::TableSkipped { Placement::WillFail } else { item.placement };
        (urgency, item.fix.is_none(), Reverse(item.nodes()))
    });
    advice
}
