//! What the engine rules ask about a node besides its operator: the class of its types, and its traits.

use serde::Deserialize;

use super::unit::{Operand, Unit};
use crate::ElementType;
use crate::infer::Value;
use crate::model::node::NodeExt;

/// The most that were measured.
const MOST_AXES: usize = 6;
/// The width of an image for the shader.
const LONGEST_AXIS: usize = 65_535;

/// Something about a node's shapes or attributes that bears on its engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Trait {
    /// It has more or longer axes than every kernel takes.
    Oversized,
    /// Its result is bool.
    ToBool,
    /// Its operands differ in shape.
    Broadcast,
    /// Its variable operands are all computed within its partition.
    Inner,
    /// Its second operand is not constant.
    VariableWeights,
    /// Its operands have two axes.
    Matrices,
    /// A Gemm with alpha, beta or transA.
    Scaled,
    /// A Gemm without transB.
    Untransposed,
    /// A Gemm of a single row.
    OneRow,
    /// It has a stride or step other than 1.
    Strided,
    #[serde(rename = "stride-over-2")]
    StrideOver2,
    /// A strided convolution that the driver turns into a plain one by moving pixels into channels.
    Reshuffled,
    #[serde(rename = "grouped-1d")]
    Grouped1d,
    /// A convolution's kernel counts as it is after that move.
    #[serde(rename = "window-over-11")]
    WindowOver11,
    #[serde(rename = "window-over-15")]
    WindowOver15,
    /// Its window is not square.
    Oblong,
    /// Its windows leave more than one row or column over.
    Ragged,
    /// A reduction over height and width.
    OverImage,
    /// A Pad that repeats or reflects.
    Mirrored,
    NearestByWholeFactor,
}

impl Trait {
    /// Whether a claimed unit has this trait. `inner` depends on the partitions, and so comes from the caller.
    pub fn holds(self, unit: &Unit, inner: bool) -> bool {
        let (proto, sizes) = (unit.node.proto, unit.inputs[0].sizes());
        let second = unit.inputs.get(1);
        let steps = || match unit.op {
            "Slice" => unit.argument(4).and_then(Value::integers).unwrap_or_default(),
            _ => proto.ints("strides").to_vec(),
        };
        let stride = || steps().into_iter().max().map_or(1, |stride| stride.max(1) as usize);
        let longest = || window(unit).into_iter().max().unwrap_or(1);
        let effective = || if unit.op == "Conv" { longest().div_ceil(stride()) } else { longest() };
        let groups = proto.int("group", 1);
        let is_depthwise = || groups > 1 && unit.outputs[0].sizes().get(1) == Some(&(groups as usize));
        match self {
            Self::Oversized => unit
                .operands()
                .map(Operand::sizes)
                .any(|sizes| sizes.len() > MOST_AXES || sizes.iter().any(|&size| size > LONGEST_AXIS)),
            Self::ToBool => unit.outputs[0].element() == ElementType::BOOL,
            Self::Broadcast => second.is_some_and(|second| second.sizes() != sizes),
            Self::Inner => inner,
            Self::VariableWeights => second.is_some_and(|weights| !weights.is_constant()),
            Self::Matrices => unit.inputs.iter().all(|operand| operand.sizes().len() == 2),
            Self::Scaled => {
                proto.float("alpha", 1.0) != 1.0 || proto.float("beta", 1.0) != 1.0 || proto.int("transA", 0) != 0
            }
            Self::Untransposed => proto.int("transB", 0) == 0,
            Self::OneRow => sizes.first() == Some(&1),
            Self::Strided => steps().iter().any(|&step| step != 1),
            Self::StrideOver2 => stride() > 2,
            Self::Reshuffled => stride() > 2 || (stride() == 2 && longest() > 2 && !is_depthwise()),
            Self::Grouped1d => sizes.len() == 3 && groups > 1 && !is_depthwise(),
            Self::WindowOver11 => effective() > 11,
            Self::WindowOver15 => effective() > 15,
            Self::Oblong => !matches!(window(unit)[..], [height, width] if height == width),
            Self::Ragged => is_ragged(unit, &sizes, stride()),
            Self::OverImage => sizes.len() == 4 && matches!(proto.ints("axes"), [2, 3] | [3, 2] | [-2, -1] | [-1, -2]),
            Self::Mirrored => proto.text("mode", "constant") != "constant",
            Self::NearestByWholeFactor => {
                let is_whole = |(&from, to): (&usize, usize)| from.max(to) % from.min(to) == 0;
                proto.text("mode", "nearest") == "nearest" && sizes.iter().zip(unit.outputs[0].sizes()).all(is_whole)
            }
        }
    }
}

/// The kernel of a convolution, the window of a pooling, or else the whole image.
fn window(unit: &Unit) -> Vec<usize> {
    match (unit.op, unit.inputs.get(1)) {
        ("Conv", Some(weights)) => weights.sizes().into_iter().skip(2).collect(),
        ("AveragePool" | "MaxPool", _) => {
            unit.node.proto.ints("kernel_shape").iter().map(|&size| size as usize).collect()
        }
        _ => unit.inputs[0].sizes().into_iter().skip(2).collect(),
    }
}

fn is_ragged(unit: &Unit, sizes: &[usize], stride: usize) -> bool {
    let (pads, window, result) = (unit.node.proto.ints("pads"), window(unit), unit.outputs[0].sizes());
    let axes = sizes.iter().zip(result).skip(2).zip(window).enumerate();
    axes.into_iter().any(|(axis, ((&size, windows), width))| {
        let covered = (windows - 1).saturating_mul(stride).saturating_add(width);
        size.saturating_add(pads.get(axis).map_or(0, |&pad| pad as usize)).saturating_sub(covered) > 1
    })
}

/// Every class that [`class`] gives one operand.
pub(super) const CLASSES: [&str; 6] = ["q8", "q8-channel", "f16", "f32", "i32", "i8"];

/// The class of a unit's types, as the rules name it.
pub(super) fn class(unit: &Unit) -> String {
    let [q8, q8_channel, f16, f32, i32, i8] = CLASSES;
    let of = |operand: &Operand| match operand.element() {
        ElementType::F16 => f16,
        ElementType::F32 => f32,
        ElementType::I32 => i32,
        _ if operand.scaling.is_none() => i8,
        _ if unit.inputs.iter().take(2).any(Operand::is_per_channel) => q8_channel,
        _ => q8,
    };
    match unit.op {
        "Cast" | "DequantizeLinear" | "QuantizeLinear" => format!("{}>{}", of(&unit.inputs[0]), of(&unit.outputs[0])),
        _ => of(&unit.inputs[0]).to_owned(),
    }
}
