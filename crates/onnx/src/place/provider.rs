//! Which nodes ONNX Runtime's VSINPU provider claims. It asks neither the chip nor the driver.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::unit::{Operand, Unit};
use super::{Cause, Ruling};
use crate::infer::{Doubt, Origin, Value};
use crate::model::node::NodeExt;
use crate::model::tensor::external;
use crate::shapes::options_needed;
use crate::{ElementType, Model};

/// The built-in list of the provider's operators.
pub const DATA: &str = include_str!("../../data/provider.toml");

const TYPES: [ElementType; 6] =
    [ElementType::BOOL, ElementType::U8, ElementType::I8, ElementType::I32, ElementType::F16, ElementType::F32];
const TALLEST_QLINEAR_KERNEL: usize = 15;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Data {
    pub operators: Vec<Operator>,
    replacements: BTreeMap<String, String>,
    pub sources: BTreeMap<String, String>,
}

/// An operator that the provider lists. The data file explains the fields.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Operator {
    pub op: String,
    pub kernel: String,
    #[serde(default)]
    pub qlinear: bool,
    #[serde(default)]
    pub parameters: Vec<usize>,
    #[serde(default)]
    since: i64,
    until: Option<i64>,
    pub source: String,
}

pub(super) static PROVIDER: LazyLock<Data> = LazyLock::new(|| toml::from_str(DATA).expect("a test reads this file"));

pub(super) fn operator(op: &str) -> Option<&'static Operator> {
    PROVIDER.operators.iter().find(|operator| operator.op == op)
}

/// The provider, with what it knows of the whole model.
pub(super) struct Provider<'m> {
    model: &'m Model,
    has_external_data: bool,
    shape_options: String,
}

impl<'m> Provider<'m> {
    pub fn new(model: &'m Model) -> Self {
        let has_external_data = model.graph.initializer.iter().any(|tensor| external(tensor).is_some());
        Self { model, has_external_data, shape_options: options_needed(&model.inputs()).join(" ") }
    }

    /// The provider's entry for the unit, or else why it is not claimed.
    pub fn claim(&self, unit: &Unit) -> Result<&'static Operator, Ruling> {
        let replacement = |op: &str| PROVIDER.replacements.get(op).cloned();
        if let Some(parent) = unit.node.parent {
            let reason = format!("the provider takes nothing in the body of {}", parent.op_type);
            return Err(Ruling::cpu(Cause::Subgraph, reason).fix(replacement(&parent.op_type)));
        }
        if self.has_external_data {
            let reason = "the provider takes nothing of a model with external data";
            return Err(Ruling::cpu(Cause::ExternalData, reason).fix("save the model as one file".to_owned()));
        }
        let proto = unit.node.proto;
        let operator = unit.operator.ok_or_else(|| {
            let functions = &self.model.header.functions;
            if functions.iter().any(|function| function.name() == proto.op_type && function.domain() == proto.domain) {
                let reason = "it calls a function of the model, which ONNX Runtime expands and npuscope does not";
                return Ruling::unknown(Cause::Function, reason).fix("expand it with onnx.inliner".to_owned());
            }
            let reason = format!("the provider does not have {}", proto.operator());
            Ruling::cpu(Cause::Operator, reason).fix(replacement(&proto.op_type))
        })?;
        self.check_opset(operator)?;
        check_parameters(unit, operator)?;
        self.check_shapes(unit)?;
        check_types(unit)?;
        match restriction(unit) {
            Some((reason, fix)) => Err(Ruling::cpu(Cause::Attribute, reason).fix(fix.map(str::to_owned))),
            None => Ok(operator),
        }
    }

    fn check_opset(&self, operator: &Operator) -> Result<(), Ruling> {
        let opset = self.model.opset();
        let wanted = match operator.until {
            Some(until) if opset > until => format!("{until} or lower"),
            _ if opset < operator.since => format!("{} or higher", operator.since),
            _ => return Ok(()),
        };
        let reason = format!("the provider does not take this operator as set {opset} defines it");
        Err(Ruling::cpu(Cause::Opset, reason).fix(format!("export at operator set {wanted}")))
    }

    fn check_shapes(&self, unit: &Unit) -> Result<(), Ruling> {
        let is_open = |value: &&Value| value.kind.volume().is_none() || value.kind.element == ElementType::UNKNOWN;
        let doubt = unit.operands().map(|operand| operand.value).find(is_open).and_then(|value| value.doubt.as_ref());
        let static_inputs = !unit.inputs.iter().any(|operand| is_open(&operand.value));
        match (doubt, &unit.node.failure) {
            (_, Some(failure)) if static_inputs => {
                let reason = format!("its operands or attributes could not be made sense of: {failure}");
                Err(Ruling::unknown(Cause::Inference, reason).fix("run onnx.checker on the model".to_owned()))
            }
            (Some(Doubt::Input), _) => {
                let fix = format!("export with fixed sizes; try them here with {}", self.shape_options);
                Err(Ruling::cpu(Cause::DynamicShape, "its shape depends on a dynamic input").fix(fix))
            }
            (Some(Doubt::Data(node)), _) => {
                Err(Ruling::cpu(Cause::DynamicShape, format!("its shape depends on the data that reach {node}")))
            }
            (Some(Doubt::Lost(node)), _) => {
                let fix = "store shapes in the model, with onnx.shape_inference".to_owned();
                Err(Ruling::unknown(Cause::Inference, format!("shapes could not be inferred past {node}")).fix(fix))
            }
            (None, _) if unit.inputs.is_empty() || unit.outputs.is_empty() => {
                Err(Ruling::unknown(Cause::Inference, "it lacks an input or an output"))
            }
            (None, _) if unit.operands().any(|operand| operand.value.kind.volume() == Some(0)) => {
                Err(Ruling::cpu(Cause::DynamicShape, "one of its tensors is empty"))
            }
            (None, _) => Ok(()),
        }
    }
}

fn check_parameters(unit: &Unit, operator: &Operator) -> Result<(), Ruling> {
    let scalings = unit.operands().filter_map(|operand| operand.scaling);
    let scalings = scalings.flat_map(|scaling| [Some(scaling.scale), scaling.zero_point]).flatten();
    let own = operator.parameters.iter().filter_map(|&index| unit.argument(index));
    let statistics = (unit.op == "BatchNormalization").then(|| unit.argument(1)).flatten();
    // One that follows from a dynamic or unknown shape is better explained by that.
    let is_variable = |value: &&Value| value.origin != Origin::Constant && value.doubt.is_none();
    match own.chain(statistics).chain(scalings).find(is_variable) {
        None => Ok(()),
        Some(value) if value.origin == Origin::Overridable => Err(overridable()),
        Some(_) => {
            let reason = "one of its parameters, such as a shape, a bound or a scale, is computed at run time";
            Err(Ruling::cpu(Cause::Parameter, reason).fix("make it an initializer".to_owned()))
        }
    }
}

fn overridable() -> Ruling {
    let reason = "one of its parameters is listed as an input of the model, and so is no constant";
    Ruling::cpu(Cause::Parameter, reason).fix(OVERRIDABLE_FIX.to_owned())
}

pub(super) const OVERRIDABLE_FIX: &str = "remove the initializers from the model's inputs";

fn check_types(unit: &Unit) -> Result<(), Ruling> {
    let is_narrowed = |index: usize, operand: &Operand| {
        unit.op == "Gather" && index == 1 && operand.element() == ElementType::I64 && operand.is_constant()
    };
    let mut operands = unit.operands().enumerate();
    let Some((_, operand)) = operands.find(|(index, it)| !TYPES.contains(&it.element()) && !is_narrowed(*index, it))
    else {
        return Ok(());
    };
    let fix = match (unit.op, operand.element()) {
        ("ReduceMean", ElementType::I64) => "export at operator set 17 or lower, where the axes are an attribute",
        ("MaxPool", ElementType::I64) => "drop the output of indices",
        (_, ElementType::I64) => "use int32",
        _ if operand.scaling.is_some() => "quantise to 8 bits",
        _ => "use float32, float16 or an 8-bit type",
    };
    Err(Ruling::cpu(Cause::Type, format!("the provider does not take {}", operand.element())).fix(fix.to_owned()))
}

/// What the provider's builder for this operator turns down, with a fix if there is a plain one.
fn restriction(unit: &Unit) -> Option<(&'static str, Option<&'static str>)> {
    let (proto, data) = (unit.node.proto, &unit.inputs[0]);
    let (has, rank) = (|name| proto.attribute(name).is_some(), data.sizes().len());
    let integers = |index| unit.argument(index).and_then(Value::integers).unwrap_or_default();
    let second = unit.inputs.get(1);
    let is_qlinear = proto.op_type != unit.op;
    let is_pool = unit.op.ends_with("Pool");
    let plain = |reason| Some((reason, None));
    let fixed = |reason, fix| Some((reason, Some(fix)));
    let zero_point_differs = |operand: &Operand| {
        operand.scaling.and_then(|scaling| scaling.zero_point).is_some_and(|it| it.kind.element != operand.element())
    };
    match unit.op {
        _ if unit.inputs.iter().any(zero_point_differs) => plain("a zero point is not of its tensor's type"),
        op if (op == "Conv" || is_pool) && rank > 4 => plain("the provider has no three-dimensional windows"),
        _ if is_pool && has("dilations") => {
            fixed("the provider takes no pooling with a dilations attribute", "remove the attribute if it is all ones")
        }
        "Conv" if is_qlinear && rank != 4 => fixed("QLinearConv must be two-dimensional", "quantise in QDQ form"),
        "Conv" if is_qlinear && !second?.is_constant() => plain("QLinearConv needs constant weights"),
        "Conv" if is_qlinear && *second?.sizes().get(2)? > TALLEST_QLINEAR_KERNEL => {
            plain("the kernel is more than 15 high")
        }
        "Conv" if is_qlinear && second.is_some_and(|it| it.is_per_channel() && it.element() == ElementType::I8) => {
            second?
                .has_zero_point()
                .then_some(("per-channel int8 weights have a zero point", Some("quantise symmetrically")))
        }
        "MatMul" if is_qlinear && unit.operands().any(Operand::is_per_channel) => {
            fixed("the provider takes no per-channel QLinearMatMul", "quantise per tensor")
        }
        "MatMul" if unit.outputs[0].sizes().is_empty() => plain("the result is a scalar"),
        "QuantizeLinear" | "DequantizeLinear" if unit.operands().any(Operand::is_per_channel) => {
            fixed("outside a QDQ group, the provider converts only per tensor", "quantise the operator that it serves")
        }
        "QuantizeLinear" | "DequantizeLinear" if proto.int("block_size", 0) != 0 => plain("it is quantised in blocks"),
        "Gemm" => {
            let (bias, units) = (unit.inputs.get(2)?, *unit.outputs[0].sizes().last()?);
            let sizes = bias.sizes();
            if !sizes.is_empty() && (bias.value.kind.volume() != Some(units) || !sizes.contains(&units)) {
                return fixed("the bias is not one value for each output unit", "use MatMul and Add");
            }
            (bias.element() == ElementType::F16 && !bias.is_constant()).then_some(("the float16 bias varies", None))
        }
        "Pow" if [data.element(), second?.element()].contains(&ElementType::I32) => {
            let mixed = [data.element(), second?.element()].contains(&ElementType::F32);
            mixed.then_some(("it mixes float32 with int32", Some("give the exponent the type of the base")))
        }
        "BatchNormalization" if proto.int("training_mode", 0) != 0 || has("spatial") => {
            fixed("it is in training mode, or has a spatial attribute", "export in evaluation mode")
        }
        "Reshape" if proto.int("allowzero", 0) == 1 && integers(1).contains(&0) => plain("it asks for an empty axis"),
        "ReduceMean" if data.element() == ElementType::I32 => plain("the provider takes no int32 mean"),
        "Resize" if rank > 4 => plain("the provider resizes up to 4 axes"),
        "Resize" if proto.text("mode", "nearest") == "cubic" => fixed("it is cubic", "use linear or nearest"),
        "Resize" if has("axes") || proto.text("keep_aspect_ratio_policy", "stretch") != "stretch" => {
            fixed("it has axes or an aspect ratio policy", "give a scale for every axis")
        }
        "Pad" | "Split" if data.element() == ElementType::BOOL => plain("the provider does not take bool here"),
        "Split" if unit.outputs.iter().any(|part| part.value.kind.shape != unit.outputs[0].value.kind.shape) => {
            fixed("its parts are unequal", "use one Slice for each part")
        }
        "Pad" if proto.text("mode", "constant") == "wrap" => fixed("it wraps around", "use Slice and Concat"),
        "Pad" if integers(1).iter().any(|&pad| pad < 0) => fixed("it has a negative pad", "use Slice"),
        "Dropout" if proto.input.len() > 1 || has("seed") => fixed("it has a ratio input or a seed", "remove it"),
        "Concat" | "Softmax" if !(-(rank as i64)..rank as i64).contains(&proto.int("axis", -1)) => {
            plain("its axis is out of range")
        }
        _ => None,
    }
}
