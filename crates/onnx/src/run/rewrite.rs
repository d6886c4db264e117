//! Brings a graph into a form that tract takes, without changing what it computes.

use std::borrow::Cow;

use tract_onnx::pb::{GraphProto, NodeProto};

use crate::fused::Fused;
use crate::infer::tract_knows;
use crate::model::node::bodies_mut;
use crate::model::tensor::{byte_size, external};
use crate::quirks::corrected;
use crate::{OnnxError, Result};

/// The content of a file beside the model, by its name.
pub type ExternalFiles<'a> = dyn Fn(&str) -> Option<&'a [u8]> + 'a;

/// Rewrites `graph` and the graphs inside it.
pub(super) fn prepare(graph: &mut GraphProto, files: &ExternalFiles) -> Result<()> {
    let attributes = graph.node.iter_mut().flat_map(|node| &mut node.attribute);
    for tensor in graph.initializer.iter_mut().chain(attributes.filter_map(|attribute| attribute.t.as_mut())) {
        if let Some(place) = external(tensor) {
            let data = files(place.file).and_then(|file| file.get(place.offset..)?.get(..byte_size(tensor)));
            let missing = || format!("{} is too short to hold tensor \"{}\"", place.file, tensor.name);
            tensor.raw_data = data.ok_or_else(|| OnnxError::Invalid(missing()))?.to_vec();
            tensor.data_location = None;
        }
    }
    for node in &mut graph.node {
        if let Cow::Owned(equivalent) = corrected(node) {
            *node = equivalent;
        }
        bodies_mut(&mut node.attribute).try_for_each(|body| prepare(body, files))?;
    }
    graph.node = std::mem::take(&mut graph.node).into_iter().flat_map(spell_out).collect();
    // Stored shapes are often those of the inputs that the model was traced with.
    graph.value_info.clear();
    Ok(())
}

/// ONNX Runtime's own `QLinear` operators, as the standard nodes that define them.
fn spell_out(node: NodeProto) -> Vec<NodeProto> {
    let fused = Fused::of(&node).filter(|_| !tract_knows(&node));
    let (Some(fused), Some(output)) = (fused, node.output.first()) else { return vec![node] };
    let convert = |op: &str, data: &str, scale: usize, result: &str| {
        let scaling = node.input.iter().skip(scale).take(2).filter(|name| !name.is_empty()).cloned();
        let input = [data.to_owned()].into_iter().chain(scaling).collect();
        NodeProto { op_type: op.into(), input, output: vec![result.into()], ..NodeProto::default() }
    };
    let real = |place: usize| format!("{output}#real{place}");
    let operands = fused.operands.iter().filter_map(|&place| Some((place, node.input.get(place)?)));
    let mut nodes: Vec<_> =
        operands.map(|(place, data)| convert("DequantizeLinear", data, place + 1, &real(place))).collect();
    let result = format!("{output}#real");
    nodes.push(fused.float_node(&node, fused.operands.iter().copied().map(real).collect(), result.clone()));
    nodes.push(convert("QuantizeLinear", &result, fused.output_scale, output));
    nodes
}
