//! Where tract departs from the ONNX specification, as `tools/execution/operators.py` shows.

use std::borrow::Cow;

use tract_onnx::pb::attribute_proto::AttributeType;
use tract_onnx::pb::{AttributeProto, NodeProto, TensorProto};

use crate::ElementType;
use crate::model::node::NodeExt;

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
    node
}

/// What about a node would make tract give wrong values without an error, if anything.
pub(crate) fn miscomputed(node: &NodeProto, input: ElementType, opset: i64) -> Option<&'static str> {
    match &*node.op_type {
        "BitShift" if [ElementType::I8, ElementType::I16, ElementType::I32, ElementType::I64].contains(&input) => {
            Some("of signed integers")
        }
        "HammingWindow" if opset >= NEW_HAMMING_WINDOW => Some("from operator set 29 on"),
        "LRN" | "ReduceLogSumExp" if input == ElementType::F16 => Some("of float16"),
        "MeanVarianceNormalization" if node.attribute("epsilon").is_some() => Some("with an epsilon"),
        "SpaceToDepth" if node.text("mode", "DCR") != "DCR" => Some("in CRD mode"),
        _ => None,
    }
}
