//! Where tract departs from the ONNX specification, as `tools/execution/operators.py` shows.

use std::borrow::Cow;

use tract_onnx::pb::attribute_proto::AttributeType;
use tract_onnx::pb::{AttributeProto, NodeProto, TensorProto};

use crate::infer::Graph;
use crate::model::node::{NodeExt, all_graphs};
use crate::{ElementType, Model};

/// The operator set that gave HammingWindow other coefficients.
const NEW_HAMMING_WINDOW: i64 = 29;

/// The node, in an equivalent form that tract gets right.
pub(crate) fn corrected(node: &NodeProto) -> Cow<'_, NodeProto> {
    let mut node = Cow::Borrowed(node);
    // tract fills with a float64 zero.
    if node.is("ConstantOfShape") && node.attribute("value").is_none() {
        let zero = TensorProto { data_type: ElementType::F32.0, float_data: vec![0.0], ..TensorProto::default() };
        let kind = AttributeType::Tensor.into();
        let value = AttributeProto { name: "value".into(), r#type: kind, t: Some(zero), ..AttributeProto::default() };
        node.to_mut().attribute.push(value);
    }
    if counts_overhang(&node) && node.ints("pads").iter().all(|&pad| pad == 0) && !is_padded_to_size(&node) {
        node.to_mut().attribute.retain(|attribute| attribute.name != "count_include_pad");
    }
    node
}

/// Whether tract would take for padding the part of a last window that hangs over the edge.
fn counts_overhang(node: &NodeProto) -> bool {
    node.is("AveragePool") && node.int("ceil_mode", 0) != 0 && node.int("count_include_pad", 0) != 0
}

fn is_padded_to_size(node: &NodeProto) -> bool {
    node.text("auto_pad", "").starts_with("SAME")
}

/// A node of a [`corrected`] model for which tract would give wrong values without an error, and what about it.
pub(crate) fn miscomputed(model: &Model) -> Option<(&NodeProto, &'static str)> {
    let nodes = || all_graphs(&model.graph).into_iter().flat_map(|graph| &graph.node);
    let form = |node: &NodeProto| match &*node.op_type {
        // Windows of stride 1, or padded to size, end at the edge.
        _ if counts_overhang(node) && !is_padded_to_size(node) && node.ints("strides").iter().any(|&step| step > 1) => {
            Some("with pads, ceil_mode and count_include_pad")
        }
        "HammingWindow" if model.opset() >= NEW_HAMMING_WINDOW => Some("from operator set 29 on"),
        "MeanVarianceNormalization" if node.attribute("epsilon").is_some() => Some("with an epsilon"),
        "SpaceToDepth" if node.text("mode", "DCR") != "DCR" => Some("in CRD mode"),
        _ => None,
    };
    let sums_in_own_type = |node: &NodeProto| node.is("LRN") || node.is("ReduceLogSumExp");
    nodes().find_map(|node| Some((node, form(node)?))).or_else(|| {
        let graph = nodes().any(sums_in_own_type).then(|| Graph::infer(model))?;
        let is_half = |id: Option<usize>| id.is_some_and(|id| graph.values[id].kind.element == ElementType::F16);
        let node = graph.nodes.iter().find(|node| sums_in_own_type(node.proto) && is_half(node.input(0)))?;
        Some((node.proto, "of float16"))
    })
}
