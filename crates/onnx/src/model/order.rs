//! Checks that each value has one definition, and puts the nodes in an order in which they can run.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap};

use tract_onnx::pb::GraphProto;

use super::node::{NodeExt, bodies_mut};
use crate::{OnnxError, Result};

/// Sorts the nodes of the main graph and of every graph inside it.
///
/// The specification demands sorted nodes, but ONNX Runtime does not, so models that break the rule are in use.
pub(super) fn sort(graph: &mut GraphProto) -> Result<()> {
    match sort_body(graph)?.into_iter().next() {
        Some((name, reader)) => Err(OnnxError::Invalid(format!("{reader} needs \"{name}\", which nothing defines"))),
        None => Ok(()),
    }
}

/// Returns the names that `graph` takes from the graphs around it, each with what reads it.
fn sort_body(graph: &mut GraphProto) -> Result<BTreeMap<String, String>> {
    let mut captured = Vec::new();
    for node in &mut graph.node {
        let bodies: Vec<_> = bodies_mut(&mut node.attribute).map(sort_body).collect::<Result<_>>()?;
        captured.push(bodies.into_iter().flatten().collect::<Vec<_>>());
    }
    let producers = definitions(graph)?;
    let mut free = BTreeMap::new();
    let mut waiting = vec![0; graph.node.len()];
    let mut readers = vec![Vec::new(); graph.node.len()];
    for (index, (node, captured)) in graph.node.iter().zip(&captured).enumerate() {
        let direct = node.input.iter().filter(|name| !name.is_empty()).map(|name| (name, None));
        for (name, inner_reader) in direct.chain(captured.iter().map(|(name, reader)| (name, Some(reader)))) {
            match producers.get(name.as_str()) {
                Some(Some(producer)) => {
                    waiting[index] += 1;
                    readers[*producer].push(index);
                }
                Some(None) => {}
                None => {
                    let own = || format!("node \"{}\" ({})", node.label(), node.op_type);
                    free.entry(name.clone()).or_insert_with(|| inner_reader.cloned().unwrap_or_else(own));
                }
            }
        }
    }
    for output in graph.output.iter().filter(|output| !producers.contains_key(output.name.as_str())) {
        free.entry(output.name.clone()).or_insert_with(|| format!("an output of graph \"{}\"", graph.name));
    }

    // Taking the earliest ready node leaves a sorted graph as it is.
    let mut ready: BinaryHeap<_> = (0..waiting.len()).filter(|&index| waiting[index] == 0).map(Reverse).collect();
    let mut order = Vec::with_capacity(waiting.len());
    while let Some(Reverse(index)) = ready.pop() {
        order.push(index);
        for &reader in &readers[index] {
            waiting[reader] -= 1;
            if waiting[reader] == 0 {
                ready.push(Reverse(reader));
            }
        }
    }
    if let Some(stuck) = waiting.iter().position(|&count| count > 0) {
        let name = graph.node[stuck].label();
        return Err(OnnxError::Invalid(format!("the graph has a cycle, at or before node \"{name}\"")));
    }
    graph.node = order.into_iter().map(|index| std::mem::take(&mut graph.node[index])).collect();
    Ok(free)
}

/// Each name that `graph` defines, with the node that computes it.
fn definitions(graph: &GraphProto) -> Result<HashMap<&str, Option<usize>>> {
    let twice = |name: &str| Err(OnnxError::Invalid(format!("\"{name}\" is defined twice")));
    let mut producers = HashMap::new();
    for input in &graph.input {
        if producers.insert(input.name.as_str(), None).is_some() {
            return twice(&input.name);
        }
    }
    // An initializer may share an input's name, and is then its default.
    let sparse = graph.sparse_initializer.iter().filter_map(|sparse| sparse.values.as_ref());
    producers.extend(graph.initializer.iter().chain(sparse).map(|tensor| (tensor.name.as_str(), None)));
    for (index, node) in graph.node.iter().enumerate() {
        for name in node.output.iter().filter(|name| !name.is_empty()) {
            if producers.insert(name, Some(index)).is_some() {
                return twice(name);
            }
        }
    }
    Ok(producers)
}
