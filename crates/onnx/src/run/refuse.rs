//! The models that tract is not given.

use std::collections::{HashMap, HashSet};

use npuscope_ledger::text::grouped;

use crate::infer::{Graph, Node, tract_knows};
use crate::model::node::{NodeExt, all_graphs};
use crate::quirks::miscomputed;
use crate::{Model, Port};

/// A model of a few bytes can ask for a tensor of any size.
const MOST_ELEMENTS: usize = 1 << 30;

/// Why a prepared model is not to be run, if there is a reason.
pub(super) fn reason(model: &Model) -> Option<String> {
    let nodes = || all_graphs(&model.graph).into_iter().flat_map(|graph| &graph.node);
    let mut seen = HashSet::new();
    let missing = nodes().filter(|node| !tract_knows(node) && seen.insert(node.operator()));
    let missing: Vec<_> = missing.map(|node| format!("{} (node \"{}\")", node.operator(), node.label())).collect();
    if !missing.is_empty() {
        return Some(format!("tract does not have {}", missing.join(", ")));
    }

    let graph = Graph::infer(model);
    if let Some(value) = graph.values.iter().find(|value| value.kind.volume() > Some(MOST_ELEMENTS)) {
        let (tensor, most) = (Port::new("", &value.kind).signature(), grouped(MOST_ELEMENTS as u64));
        return Some(format!("the model has a tensor of {tensor}, and the limit is {most} elements"));
    }

    // A node that was folded has no inferred input, but its attributes still count.
    let input = |node: &Node| Some(graph.values[node.input(0)?].kind.element);
    let inputs: HashMap<_, _> =
        graph.nodes.iter().filter_map(|node| Some((&node.proto.output, input(node)?))).collect();
    nodes().find_map(|node| {
        let form = miscomputed(node, inputs.get(&node.output).copied().unwrap_or_default(), model.opset())?;
        Some(format!("tract computes {} {form} wrongly (node \"{}\")", node.op_type, node.label()))
    })
}
