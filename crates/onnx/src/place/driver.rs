//! What the driver makes of a claimed unit: ovxlib's checks first, then the engine.

use npuscope_vivante::op_types::{Cell, Element, Quantization, Refusal, Verdict};

use super::provider::{OVERRIDABLE_FIX, Operator};
use super::traits::class;
use super::unit::{Operand, Unit};
use super::{Cause, Placement, Ruling, Target};
use crate::ElementType;
use crate::infer::Origin;
use crate::model::node::NodeExt;

/// How far ovxlib lets a bias's scale stray from the product of the other two: relatively, and absolutely.
const BIAS_SCALE_TOLERANCE: (f64, f64) = (1e-5, 1e-8);

/// Judges a unit. `inner` says whether its variable operands are all computed within its partition.
pub(super) fn judge(unit: &Unit, operator: &Operator, target: &Target, inner: bool) -> Ruling {
    if let Some(refusal) = bias_scale(unit) {
        return refusal;
    }
    if matches!(unit.op, "Max" | "Min") && unit.inputs.len() != 2 {
        let reason = "the provider claims it, but the driver's operator has exactly two inputs";
        return Ruling::new(Placement::WillFail, Cause::Driver, reason).fix("chain nodes of two inputs".to_owned());
    }
    let kernel = kernel(unit, operator);
    let label = &target.tables.label;
    let aside = if unit.operands().any(Operand::becomes_unsigned) { " (per-tensor int8 counts as u8)" } else { "" };
    let no_row =
        |refusal: &Refusal| format!("{label} has no {} row for {}{aside}", refusal.table, Cell::join(&refusal.given));
    match look_up(unit, kernel, target) {
        Verdict::Accepted | Verdict::Unchecked => {
            let mut ruling = engine(unit, target, inner);
            ruling.notes.extend(half_quantised(unit, kernel, target).map(|refusal| {
                let advice = refusal.advice();
                format!(
                    "it is computed in float32, since not all its inputs are quantised; as written, {}: {advice}",
                    no_row(&refusal)
                )
            }));
            ruling
        }
        Verdict::Skipped(refusal) => {
            let reason = format!("{}; this chip skips that table and may compute wrong values", no_row(&refusal));
            Ruling::new(engine(unit, target, inner).placement, Cause::TableSkipped, reason).fix(refusal.advice())
        }
        Verdict::Refused(refusal) if target.abilities.has_engine.is_some() || !may_be_skipped(kernel, target) => {
            Ruling::new(Placement::WillFail, Cause::TypeTable, no_row(&refusal)).fix(refusal.advice())
        }
        Verdict::Refused(refusal) => {
            let reason = format!("{}, which only a chip with a stream processor lets pass", no_row(&refusal));
            Ruling::unknown(Cause::TypeTable, reason).fix(refusal.advice())
        }
        Verdict::Unknown => Ruling::unknown(Cause::TypeTable, format!("{label} has no table for {kernel}")),
    }
}

fn may_be_skipped(kernel: &str, target: &Target) -> bool {
    target.tables.operator(kernel).is_some_and(|(_, operator)| operator.skipped_with_stream_processor)
}

/// ovxlib's operator for the unit.
fn kernel<'a>(unit: &Unit, operator: &'a Operator) -> &'a str {
    let proto = unit.node.proto;
    let (groups, result) = (proto.int("group", 1), unit.outputs[0].sizes());
    let is_grouped = groups != 1 && result.get(1) != Some(&(groups as usize));
    match unit.op {
        "Conv" if result.len() == 3 && is_grouped => "GROUPED_CONV1D",
        "Conv" if result.len() == 3 => "CONV1D",
        "Conv" if is_grouped => "GROUPED_CONV2D",
        _ => &operator.kernel,
    }
}

fn look_up(unit: &Unit, kernel: &str, target: &Target) -> Verdict {
    let mut inputs: Vec<_> = unit.inputs.iter().map(Operand::cell).collect();
    let outputs: Vec<_> = unit.outputs.iter().map(Operand::cell).collect();
    let tables = target.tables;
    let kernel = match (unit.op, &mut inputs[..]) {
        // TIM-VX widens a float16 bias, and the provider gives a bias the quantisation of the weights.
        ("Conv" | "Gemm", [_, weights, bias]) => {
            *bias = match weights.quantization() {
                Quantization::None => Cell::new(Element::F32, Quantization::None),
                Quantization::Asymmetric => Cell::new(Element::I32, Quantization::Asymmetric),
                _ => Cell::new(Element::I32, Quantization::SymmetricPerChannel),
            };
            kernel
        }
        // ovxlib takes the mean and variance before the scale and bias, and has one table for constants.
        ("BatchNormalization", [_, statistics @ ..]) if statistics.len() == 4 => {
            statistics.rotate_left(2);
            let name = if unit.inputs[1..].iter().all(Operand::is_constant) { kernel } else { "BATCHNORM_SINGLE" };
            let verdicts = tables.tables_named(name).map(|table| table.judge(&inputs, &outputs, tables.matching));
            return match verdicts.min_by_key(Result::is_err) {
                Some(verdict) => verdict.map_or_else(Verdict::Refused, |()| Verdict::Accepted),
                None => Verdict::Unknown,
            };
        }
        // TIM-VX falls back on the older operator.
        _ if kernel == "RESHAPE2" && tables.operator(kernel).is_none() => "RESHAPE",
        _ => kernel,
    };
    tables.judge(kernel, &inputs, &outputs, target.abilities.has("stream-processor"))
}

/// For a float node with one dequantised operand, the refusal that the operands would meet as they are stored.
///
/// ONNX Runtime converts first, but runtimes that pass quantised tensors straight on fail here.
fn half_quantised(unit: &Unit, kernel: &str, target: &Target) -> Option<Refusal> {
    let ("Add" | "Sub" | "Mul" | "Div", [first, second]) = (unit.op, &unit.inputs[..]) else { return None };
    let (inputs, stored) = match (unit.dequantised(0), unit.dequantised(1)) {
        (Some(stored), None) => ([stored.cell(), second.cell()], stored.cell()),
        (None, Some(stored)) => ([first.cell(), stored.cell()], stored.cell()),
        _ => return None,
    };
    match target.tables.judge(kernel, &inputs, &[stored], false) {
        Verdict::Refused(refusal) => Some(refusal),
        _ => None,
    }
}

/// ovxlib insists on the bias's scale where data and weights have one type.
fn bias_scale(unit: &Unit) -> Option<Ruling> {
    let ("Conv" | "Gemm", [data, weights, bias]) = (unit.op, &unit.inputs[..]) else { return None };
    let scale = |operand: &Operand| operand.scaling.filter(|_| !operand.is_per_channel())?.scale.first_float();
    let (product, given) = (scale(data)? * scale(weights)?, scale(bias)?);
    let (relative, absolute) = BIAS_SCALE_TOLERANCE;
    let strays = (product - given).abs() > (product.min(given) * relative).max(absolute);
    (strays && given != 0.0 && data.cell() == weights.cell()).then(|| {
        Ruling::new(Placement::WillFail, Cause::Driver, "the bias's scale is not the input's times the weights'")
            .fix("quantise the bias with that product".to_owned())
    })
}

fn engine(unit: &Unit, target: &Target, inner: bool) -> Ruling {
    match target.abilities.has_engine {
        Some(true) => {}
        Some(false) => {
            return Ruling::unknown(Cause::Chip, "this chip has no NN engine, and no such chip was measured");
        }
        None => {
            let fix = "name an SDK that lists the chip with --sdk".to_owned();
            return Ruling::unknown(Cause::Chip, "the chip's features are not known").fix(fix);
        }
    }
    let rule = |class: &str| target.abilities.rule(unit.op, class, |node_trait| node_trait.holds(unit, inner));
    let is_split = unit.is_group && splits_in_onnx_runtime(unit);
    let class = if is_split { "f32".to_owned() } else { class(unit) };
    let Some(found) = rule(&class) else {
        return Ruling::unknown(Cause::Engine, format!("no {} of class {class} was measured", unit.op));
    };
    let is_float = matches!(&*class, "f16" | "f32");
    let would_be_fast = || rule("q8").is_some_and(|rule| rule.placement == Placement::Npu);
    let has_dequantised_input = || (0..unit.inputs.len()).any(|index| unit.dequantised(index).is_some());
    let fix = match found.placement {
        Placement::Npu => None,
        _ if is_split => Some("quantise its inputs and outputs to one type"),
        _ if unit.inputs.iter().any(|input| input.value.origin == Origin::Overridable) => Some(OVERRIDABLE_FIX),
        _ if is_float && has_dequantised_input() => Some("put QuantizeLinear and DequantizeLinear on all its sides"),
        _ if is_float && would_be_fast() => Some("quantise the model to 8 bits"),
        _ => found.fix.as_deref(),
    };
    let mut ruling = Ruling::new(found.placement, Cause::Engine, &found.reason).fix(fix.map(str::to_owned));
    ruling.notes.extend(is_split.then(|| "its stored types differ, so ONNX Runtime computes it in float32".into()));
    ruling
}

/// Whether ONNX Runtime leaves a QDQ group as separate nodes, for want of one type on all its sides. The weights
/// of a product may be int8 under uint8 data.
fn splits_in_onnx_runtime(unit: &Unit) -> bool {
    let data = unit.inputs[0].element();
    let is_product = matches!(unit.op, "Conv" | "Gemm" | "MatMul");
    let weights = is_product && data == ElementType::U8;
    let inputs = unit.inputs.iter().take(if weights {
        1
    } else if is_product {
        2
    } else {
        usize::MAX
    });
    inputs.chain(&unit.outputs).any(|operand| operand.scaling.is_some() && operand.element() != data)
}
