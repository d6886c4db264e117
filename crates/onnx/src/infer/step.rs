//! Infers the outputs of one node with tract's rule for its operator.

use std::sync::{Arc, LazyLock};

use tract_onnx::model::{Onnx, ParsingContext};
use tract_onnx::pb::tensor_proto::DataType;
use tract_onnx::pb::{NodeProto, TensorProto};
use tract_onnx::tract_hir::infer::{DimFact, Factoid, ShapeFactoid};
use tract_onnx::tract_hir::internal::{DatumType, InferenceFact, TDim, TVec, Tensor, ToDim, TractResult, bail};

use super::Value;
use crate::fused::{Fused, MICROSOFT};
use crate::guard::guarded;
use crate::model::node::{NodeExt, is_standard};
use crate::quirks::corrected;
use crate::{Dim, ElementType, Model, TensorType};

/// Shapes depend only on short lists, so longer tensors are never loaded or computed.
const MOST_ELEMENTS: usize = 1 << 16;
/// No operator has this many axes, and a chain of Unsqueeze nodes could otherwise take quadratic time.
const MOST_AXES: usize = 64;

/// tract's operators.
pub(crate) static TRACT: LazyLock<Onnx> = LazyLock::new(tract_onnx::onnx);

/// Whether tract has the operator. It ignores domains, and would take a custom `Conv` for the standard one.
pub(crate) fn tract_knows(node: &NodeProto) -> bool {
    (is_standard(&node.domain) || matches!(&*node.domain, "ai.onnx.ml" | MICROSOFT))
        && TRACT.op_register.0.contains_key(&node.op_type)
}

pub(crate) fn datum_type(element: ElementType) -> Option<DatumType> {
    DataType::try_from(element.0).ok()?.try_into().ok()
}

pub(crate) fn element_type(datum: DatumType) -> ElementType {
    // tract keeps the results of Shape, and of casts to int64, as symbolic integers.
    let datum = if datum == DatumType::TDim { DatumType::I64 } else { datum.unquantized() };
    ElementType::all().find(|&element| datum_type(element) == Some(datum)).unwrap_or_default()
}

pub(super) struct Stepper<'m> {
    context: ParsingContext<'m>,
}

impl<'m> Stepper<'m> {
    pub fn new(model: &'m Model) -> Self {
        let context = ParsingContext {
            onnx_operator_set_version: model.opset(),
            framework: &TRACT,
            model: &model.header,
            parent_graphs: Vec::new(),
            model_dir: None,
            template: Default::default(),
        };
        Self { context }
    }

    /// The elements of a stored tensor, if they are few and the model holds them.
    pub fn load(&self, tensor: &TensorProto) -> Option<Arc<Tensor>> {
        is_small(&TensorType::of_tensor(tensor))
            .then(|| guarded(|| self.context.load_tensor(tensor)).ok())?
            .map(Arc::new)
    }

    /// The node's outputs, or `None` if its operator is not known.
    pub fn step(&self, node: &NodeProto, inputs: &[Option<&Value>]) -> Result<Option<Vec<Value>>, String> {
        let input = |index: usize| inputs.get(index).copied().flatten();
        let element = |index| input(index).map(|value| value.kind.element);
        let retyped = |value: &Value, element| Value {
            kind: TensorType { element, shape: value.kind.shape.clone() },
            ..Value::default()
        };
        // These keep their shape for any element type, whereas tract takes only a few.
        if let ("QuantizeLinear" | "DequantizeLinear", Some(data), Some(scale)) = (&*node.op_type, input(0), element(1))
        {
            let stated = Some(ElementType(node.int("output_dtype", 0) as i32)).filter(|element| element.0 != 0);
            let implied =
                if node.op_type == "DequantizeLinear" { scale } else { element(2).unwrap_or(ElementType::U8) };
            return Ok(Some(vec![retyped(data, stated.unwrap_or(implied))]));
        }
        if let Some(fused) = Fused::of(node) {
            let operands: Vec<_> = fused.operands.iter().filter_map(|&index| input(index)).collect();
            let stored = element(fused.output_scale + 1).or(operands.first().map(|value| value.kind.element));
            let real: Vec<_> = operands.iter().map(|value| retyped(value, ElementType::F32)).collect();
            let float_node = fused.float_node(node, vec!["x".into(); real.len()], "y".into());
            let results = guarded(|| self.apply(&float_node, real.iter()))?;
            return Ok(Some(results.iter().map(|value| retyped(value, stored.unwrap_or_default())).collect()));
        }
        // A whole target shape ends a dynamic stretch, but tract's rule waits for the input's shape.
        if let (true, Some(data), Some(sizes)) = (node.is("Reshape"), input(0), input(1).and_then(Value::integers))
            && data.kind.volume().is_none()
            && sizes.iter().all(|&size| size > 0)
        {
            let kind = TensorType::fixed(data.kind.element, sizes.iter().map(|&size| size as usize));
            return Ok(Some(vec![Value { kind, ..Value::default() }]));
        }
        tract_knows(node).then(|| guarded(|| self.apply(node, inputs.iter().flatten().copied()))).transpose()
    }

    fn apply<'v>(&self, node: &NodeProto, inputs: impl Iterator<Item = &'v Value>) -> TractResult<Vec<Value>> {
        let (mut op, _) = TRACT.op_register.0[&node.op_type](&self.context, &corrected(node))?;
        let inputs: Vec<_> = inputs.map(fact).collect::<TractResult<_>>()?;
        let blank = InferenceFact::default();
        let blanks = || node.output.iter().filter(|name| !name.is_empty()).map(|_| &blank).collect::<TVec<_>>();
        let (_, mut outputs, _) = op.infer_facts(inputs.iter().collect(), blanks(), TVec::new())?;
        // tract keeps two sizes that differ as an expression, in case they are symbols that turn out equal.
        for dim in outputs.iter().flat_map(|output| output.shape.dims()).filter_map(Factoid::concretize) {
            if let TDim::Broadcast(sizes) = &dim
                && let [first, second, ..] = &sizes[..]
                && dim.symbols().is_empty()
            {
                bail!("an axis of {first} does not broadcast with one of {second}");
            }
        }
        // Evaluation comes second, since tract would compute a result of any size before it looked at that size.
        let worth_computing = |output: &InferenceFact| {
            output.value.concretize().is_none() && (is_small(&value(output).kind) || node.is("NonZero"))
        };
        if inputs.iter().all(|input| input.value.concretize().is_some()) && outputs.iter().all(worth_computing) {
            outputs = op.infer(inputs.iter().collect(), blanks(), TVec::new())?.1;
        }
        Ok(outputs.iter().map(value).collect())
    }
}

fn is_small(kind: &TensorType) -> bool {
    kind.volume().is_some_and(|volume| volume <= MOST_ELEMENTS)
}

fn fact(value: &Value) -> TractResult<InferenceFact> {
    if let Some(data) = &value.data {
        return data.clone().try_into();
    }
    let mut fact = datum_type(value.kind.element).map(InferenceFact::dt).unwrap_or_default();
    if let Some(shape) = &value.kind.shape {
        let dim = |dim: &Dim| dim.size().map(|size| DimFact::from(size.to_dim())).unwrap_or_default();
        fact.shape = ShapeFactoid::closed(shape.iter().map(dim).collect());
    }
    Ok(fact)
}

fn value(fact: &InferenceFact) -> Value {
    let size = |dim: &DimFact| usize::try_from(dim.concretize()?.as_i64()?).ok();
    let has_rank = !fact.shape.is_open() && fact.shape.dims().count() <= MOST_AXES;
    let shape = has_rank.then(|| fact.shape.dims().map(|dim| size(dim).map_or(Dim::Open, Dim::Fixed)).collect());
    let kind = TensorType { element: fact.datum_type.concretize().map(element_type).unwrap_or_default(), shape };
    let plain = |data: Arc<Tensor>| match data.datum_type() {
        DatumType::TDim => Some(Arc::new(data.cast_to::<i64>().ok()?.into_owned())),
        _ => Some(data),
    };
    let data = fact.value.concretize().filter(|_| is_small(&kind)).and_then(plain);
    Value { kind, data, ..Value::default() }
}
