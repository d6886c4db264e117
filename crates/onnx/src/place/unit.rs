//! Groups nodes into the units that the provider judges: a node together with the quantisation around it.

use std::collections::HashSet;

use npuscope_vivante::op_types::{Cell, Element, Quantization};

use super::provider::{self, Operator};
use crate::ElementType;
use crate::fused::Fused;
use crate::infer::{Graph, Node, Origin, Value, ValueId};
use crate::model::node::is_standard;

/// The scale and zero point of a quantised operand.
#[derive(Clone, Copy)]
pub(super) struct Scaling<'g> {
    pub scale: &'g Value,
    pub zero_point: Option<&'g Value>,
}

/// A tensor as the driver gets it: in its stored type, before dequantisation or after quantisation.
#[derive(Clone, Copy)]
pub(super) struct Operand<'g> {
    pub id: ValueId,
    pub value: &'g Value,
    pub scaling: Option<Scaling<'g>>,
}

impl Operand<'_> {
    pub fn element(&self) -> ElementType {
        self.value.kind.element
    }

    /// The size of each axis; empty unless all are fixed.
    pub fn sizes(&self) -> Vec<usize> {
        self.value.kind.sizes().unwrap_or_default()
    }

    pub fn is_constant(&self) -> bool {
        self.value.origin == Origin::Constant
    }

    pub fn is_per_channel(&self) -> bool {
        self.scaling.is_some_and(|scaling| scaling.scale.kind.volume() != Some(1))
    }

    pub fn has_zero_point(&self) -> bool {
        let zero_points = self.scaling.and_then(|scaling| scaling.zero_point?.integers());
        zero_points.is_some_and(|points| points.iter().any(|&point| point != 0))
    }

    /// Whether ovxlib turns it into uint8 before it checks any type, as it does with int8 quantised per tensor.
    pub fn becomes_unsigned(&self) -> bool {
        self.element() == ElementType::I8 && self.scaling.is_some() && !self.is_per_channel()
    }

    /// Its type as ovxlib's tables see it.
    pub fn cell(&self) -> Cell {
        let quantization = match self.scaling {
            None => Quantization::None,
            Some(_) if !self.is_per_channel() => Quantization::Asymmetric,
            Some(_) if self.element() == ElementType::U8 && self.has_zero_point() => Quantization::AsymmetricPerChannel,
            Some(_) => Quantization::SymmetricPerChannel,
        };
        let element = match self.element() {
            ElementType::BOOL => Element::Bool,
            ElementType::U8 => Element::U8,
            ElementType::I8 if self.becomes_unsigned() => Element::U8,
            ElementType::I8 => Element::I8,
            // The only int64 operand that is claimed is Gather's constant index, which the provider narrows.
            ElementType::I32 | ElementType::I64 => Element::I32,
            ElementType::F16 => Element::F16,
            ElementType::F32 => Element::F32,
            _ => return Cell::ABSENT,
        };
        Cell::new(element, quantization)
    }
}

/// One node, or a QDQ group, which counts as the node in its middle.
pub(super) struct Unit<'g> {
    pub graph: &'g Graph<'g>,
    pub node: &'g Node<'g>,
    /// The operator that it computes: for a `QLinear` node, the float one.
    pub op: &'g str,
    /// The provider's entry, if it has one.
    pub operator: Option<&'static Operator>,
    /// The operands, without the inputs that only configure the operator.
    pub inputs: Vec<Operand<'g>>,
    pub outputs: Vec<Operand<'g>>,
    /// Whether it is a QDQ group.
    pub is_group: bool,
}

impl<'g> Unit<'g> {
    /// The node's own input at `index`.
    pub fn argument(&self, index: usize) -> Option<&'g Value> {
        Some(&self.graph.values[self.node.input(index)?])
    }

    pub fn operands(&self) -> impl Iterator<Item = &Operand<'g>> {
        self.inputs.iter().chain(&self.outputs)
    }

    /// Every value that it needs.
    pub fn reads(&self) -> impl Iterator<Item = ValueId> {
        self.inputs.iter().map(|operand| operand.id).chain(self.node.reads())
    }

    /// The quantised tensor behind the operand at `index`, if that comes straight from a DequantizeLinear.
    pub fn dequantised(&self, index: usize) -> Option<Operand<'g>> {
        behind_dequantize(self.graph, self.inputs.get(index)?.id)
    }
}

fn plain<'g>(graph: &'g Graph, id: ValueId) -> Operand<'g> {
    Operand { id, value: &graph.values[id], scaling: None }
}

/// The value `id`, with the scale and zero point that `node` has from input `scale` on.
fn scaled<'g>(graph: &'g Graph, id: ValueId, node: &Node, scale: usize) -> Operand<'g> {
    let value = |index| Some(&graph.values[node.input(index)?]);
    Operand {
        scaling: value(scale).map(|first| Scaling { scale: first, zero_point: value(scale + 1) }),
        ..plain(graph, id)
    }
}

fn behind_dequantize<'g>(graph: &'g Graph, id: ValueId) -> Option<Operand<'g>> {
    let producer = &graph.nodes[graph.values[id].producer?];
    (producer.proto.op_type == "DequantizeLinear").then_some(scaled(graph, producer.input(0)?, producer, 1))
}

/// The units of `graph`, in running order.
pub(super) fn units<'g>(graph: &'g Graph) -> Vec<Unit<'g>> {
    let mut readers = vec![Vec::new(); graph.values.len()];
    for (index, node) in graph.nodes.iter().enumerate() {
        node.reads().for_each(|id| readers[id].push(index));
    }
    let mut units: Vec<_> = graph.nodes.iter().map(|node| single(graph, node)).collect();
    let mut absorbed = HashSet::new();
    for unit in &mut units {
        absorbed.extend(group(unit, &readers).unwrap_or_default());
    }
    // Several groups can share a DequantizeLinear. It stays a unit as long as anything else reads it.
    let is_grouped: Vec<_> = units.iter().map(|unit| unit.is_group).collect();
    let only_feeds_groups = |id: &ValueId| {
        !graph.values[*id].is_output && !readers[*id].is_empty() && readers[*id].iter().all(|&node| is_grouped[node])
    };
    let stays = |(index, unit): &(usize, Unit)| {
        let is_folded = unit.op == "DequantizeLinear" && unit.node.outputs.iter().all(only_feeds_groups);
        !absorbed.contains(index) && !is_folded
    };
    units.into_iter().enumerate().filter(stays).map(|(_, unit)| unit).collect()
}

fn single<'g>(graph: &'g Graph, node: &'g Node) -> Unit<'g> {
    let (proto, fused) = (node.proto, Fused::of(node.proto));
    let op = fused.as_ref().map_or(proto.op_type.as_str(), |fused| fused.op);
    let operator = provider::operator(op)
        .filter(|operator| if fused.is_some() { operator.qlinear } else { is_standard(&proto.domain) });
    let input = |index| Some(plain(graph, node.input(index)?));
    let quantised_input = |index| Some(scaled(graph, node.input(index)?, node, index + 1));
    let outputs = node.outputs.iter().copied();
    let plain_outputs = || outputs.clone().map(|id| plain(graph, id)).collect();
    let quantised_outputs = |scale| outputs.clone().map(|id| scaled(graph, id, node, scale)).collect();
    let (inputs, outputs) = match (&fused, op) {
        (Some(fused), _) => {
            let operands = fused.operands.iter().filter_map(|&index| quantised_input(index));
            (operands.chain(fused.bias.and_then(input)).collect(), quantised_outputs(fused.output_scale))
        }
        (None, "DequantizeLinear") => (quantised_input(0).into_iter().collect(), plain_outputs()),
        (None, "QuantizeLinear") => (input(0).into_iter().collect(), quantised_outputs(1)),
        (None, _) => {
            let is_operand = |index: &usize| operator.is_none_or(|operator| !operator.parameters.contains(index));
            ((0..node.inputs.len()).filter(is_operand).filter_map(input).collect(), plain_outputs())
        }
    };
    Unit { graph, node, op, operator, inputs, outputs, is_group: false }
}

/// Makes `unit` a group if its operands are dequantised and its results quantised. Returns the QuantizeLinear
/// nodes that it took in.
fn group(unit: &mut Unit, readers: &[Vec<usize>]) -> Option<Vec<usize>> {
    let graph = unit.graph;
    if matches!(unit.op, "Cast" | "DequantizeLinear" | "QuantizeLinear") || unit.node.proto.op_type != unit.op {
        return None;
    }
    let quantiser = |output: &Operand| match readers[output.id][..] {
        [reader] if !output.value.is_output => {
            let node = &graph.nodes[reader];
            (node.proto.op_type == "QuantizeLinear" && node.input(0) == Some(output.id)).then_some(reader)
        }
        _ => None,
    };
    let quantisers: Vec<_> = unit.outputs.iter().map(quantiser).collect::<Option<_>>()?;
    // Indices stay as they are, and ONNX Runtime quantises a constant bias itself.
    let may_stay = |index: usize, operand: &Operand| {
        let is_index = matches!(operand.element(), ElementType::I32 | ElementType::I64 | ElementType::BOOL);
        index > 0 && (is_index || (index == 2 && matches!(unit.op, "Conv" | "Gemm") && operand.is_constant()))
    };
    let stored = |(index, operand)| unit.dequantised(index).or(may_stay(index, operand).then_some(*operand));
    let inputs: Vec<_> = unit.inputs.iter().enumerate().map(stored).collect::<Option<_>>()?;
    let result = |&index: &usize| Some(scaled(graph, *graph.nodes[index].outputs.first()?, &graph.nodes[index], 1));
    let outputs: Vec<_> = quantisers.iter().map(result).collect::<Option<_>>()?;
    if inputs.is_empty() || outputs.is_empty() {
        return None;
    }
    (unit.inputs, unit.outputs, unit.is_group) = (inputs, outputs, true);
    Some(quantisers)
}
