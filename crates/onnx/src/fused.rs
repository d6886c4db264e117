//! The `QLinear` operators, each of which is a float operator between dequantisation and quantisation.

use tract_onnx::pb::NodeProto;

use crate::model::node::is_standard;

/// The domain of ONNX Runtime's own operators.
pub(crate) const MICROSOFT: &str = "com.microsoft";

/// A `QLinear` node, taken apart. The numbers are places among its inputs; a zero point follows its scale.
pub(crate) struct Fused {
    /// The float operator.
    pub op: &'static str,
    /// Each quantised operand. Its scale follows it.
    pub operands: Vec<usize>,
    /// The int32 bias, whose scale is the product of the operands' scales.
    pub bias: Option<usize>,
    /// The scale of the output.
    pub output_scale: usize,
}

impl Fused {
    pub fn of(node: &NodeProto) -> Option<Self> {
        let fused =
            |op, operands: &[usize], output_scale| Self { op, operands: operands.into(), bias: None, output_scale };
        let channels_first =
            node.attribute.iter().all(|attribute| attribute.name != "channels_last" || attribute.i == 0);
        let (standard, microsoft) = (is_standard(&node.domain), node.domain == MICROSOFT && channels_first);
        Some(match node.op_type.strip_prefix("QLinear")? {
            "Conv" if standard => Self { bias: Some(8), ..fused("Conv", &[0, 3], 6) },
            "MatMul" if standard => fused("MatMul", &[0, 3], 6),
            "Add" if microsoft => fused("Add", &[0, 3], 6),
            "Mul" if microsoft => fused("Mul", &[0, 3], 6),
            "Concat" if microsoft => fused("Concat", &(2..node.input.len()).step_by(3).collect::<Vec<_>>(), 0),
            "AveragePool" if microsoft => fused("AveragePool", &[0], 3),
            "GlobalAveragePool" if microsoft => fused("GlobalAveragePool", &[0], 3),
            "LeakyRelu" if microsoft => fused("LeakyRelu", &[0], 3),
            "Sigmoid" if microsoft => fused("Sigmoid", &[0], 3),
            _ => return None,
        })
    }

    /// The float node, with the attributes of `node`.
    pub fn float_node(&self, node: &NodeProto, input: Vec<String>, output: String) -> NodeProto {
        let (op_type, attribute) = (self.op.to_owned(), node.attribute.clone());
        NodeProto { name: node.name.clone(), op_type, attribute, input, output: vec![output], ..NodeProto::default() }
    }
}
