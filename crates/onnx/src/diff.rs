//! What changed between two models.

use std::collections::BTreeMap;

use npuscope_ledger::text::count;
use npuscope_ledger::{Difference, compare_keyed};
use tract_onnx::pb::{AttributeProto, NodeProto, TensorProto};

use crate::model::node::{NodeExt, all_graphs};
use crate::{Model, Port, TensorType};

/// Of many changed nodes or weights, this many are named.
const MOST_NAMED: usize = 5;

/// One difference between two models.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// The finding's code, such as `onnx.input_changed`.
    pub code: &'static str,
    /// What changed.
    pub message: String,
}

/// Compares versions, inputs, outputs, operators, nodes and weights. Nodes are paired by their outputs' names.
pub fn diff(old: &Model, new: &Model) -> Vec<Change> {
    let mut changes = Vec::new();
    let mut compare = |code, describe: &dyn Fn(&Model) -> Vec<(String, String)>| {
        let messages = compare_keyed(describe(old), describe(new)).into_iter().filter_map(|item| match item {
            Difference::Added(what, value) => Some(format!("{what} added: {value}")),
            Difference::Removed(what, value) => Some(format!("{what} removed: was {value}")),
            Difference::Kept(what, old, new) => (old != new).then(|| format!("{what}: {old} -> {new}")),
        });
        changes.extend(messages.map(|message| Change { code, message }));
    };
    let ports = |role: &str, ports: Vec<Port>| -> Vec<_> {
        let order = (ports.len() > 1).then(|| ports.iter().map(|port| &*port.name).collect::<Vec<_>>().join(", "));
        let each = ports.iter().map(|port| (format!("{role} {}", port.name), port.signature()));
        each.chain(order.map(|order| (format!("order of {role}s"), order))).collect()
    };
    compare("onnx.version_changed", &versions);
    compare("onnx.input_changed", &|model| ports("input", model.inputs()));
    compare("onnx.output_changed", &|model| ports("output", model.outputs()));
    compare("onnx.operators_changed", &|model| {
        model.summary().operators.into_iter().map(|(op, nodes)| (op, count(nodes, "node"))).collect()
    });
    changes.extend(named_changes("onnx.nodes_changed", "node", nodes(old), nodes(new), same_node));
    changes.extend(named_changes("onnx.weights_changed", "initializer", weights(old), weights(new), same_tensor));
    changes
}

fn versions(model: &Model) -> Vec<(String, String)> {
    let summary = model.summary();
    let opsets = summary.opsets.iter().map(|(domain, version)| (format!("operator set {domain}"), version.to_string()));
    opsets
        .chain([("IR version".into(), summary.ir_version.to_string()), ("producer".into(), summary.producer)])
        .collect()
}

fn nodes(model: &Model) -> Vec<(&str, &NodeProto)> {
    let nodes = all_graphs(&model.graph).into_iter().flat_map(|graph| &graph.node);
    nodes.map(|node| (node.output.first().map_or("", String::as_str), node)).collect()
}

fn weights(model: &Model) -> Vec<(&str, &TensorProto)> {
    let tensors = all_graphs(&model.graph).into_iter().flat_map(|graph| &graph.initializer);
    tensors.map(|tensor| (tensor.name.as_str(), tensor)).collect()
}

/// Bodies are compared node by node, and so not here.
fn same_node(old: &NodeProto, new: &NodeProto) -> bool {
    fn attributes(node: &NodeProto) -> BTreeMap<&str, Vec<u8>> {
        let plain = node.attribute.iter().filter(|attribute| attribute.g.is_none());
        plain
            .map(|attribute| (&*attribute.name, <AttributeProto as prost::Message>::encode_to_vec(attribute)))
            .collect()
    }
    (old.operator(), &old.input, &old.output) == (new.operator(), &new.input, &new.output)
        && attributes(old) == attributes(new)
}

/// Floats are compared as bytes, so that a NaN equals itself.
fn same_tensor(old: &TensorProto, new: &TensorProto) -> bool {
    TensorType::of_tensor(old) == TensorType::of_tensor(new)
        && (old == new || prost::Message::encode_to_vec(old) == prost::Message::encode_to_vec(new))
}

fn named_changes<T>(
    code: &'static str,
    noun: &str,
    old: Vec<(&str, &T)>,
    new: Vec<(&str, &T)>,
    same: fn(&T, &T) -> bool,
) -> Vec<Change> {
    let mut names = BTreeMap::<_, Vec<_>>::new();
    for difference in compare_keyed(old, new) {
        let (verb, name) = match difference {
            Difference::Added(name, _) => ("added", name),
            Difference::Removed(name, _) => ("removed", name),
            Difference::Kept(name, old, new) if !same(old, new) => ("changed", name),
            Difference::Kept(..) => continue,
        };
        names.entry(verb).or_default().push(name);
    }
    let change = |(verb, names): (&str, Vec<&str>)| {
        let more = if names.len() > MOST_NAMED { ", ..." } else { "" };
        let named = names[..names.len().min(MOST_NAMED)].join(", ");
        Change { code, message: format!("{} {verb}: {named}{more}", count(names.len(), noun)) }
    };
    names.into_iter().map(change).collect()
}
