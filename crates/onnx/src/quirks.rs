//! Where tract departs from the ONNX specification.

use std::borrow::Cow;

use tract_onnx::pb::attribute_proto::AttributeType;
use tract_onnx::pb::{AttributeProto, NodeProto, TensorProto};

use crate::ElementType;
use crate::model::node::NodeExt;

/// The node, with each attribute stated whose default tract gets wrong.
pub(crate) fn with_defaults(node: &NodeProto) -> Cow<'_, NodeProto> {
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
