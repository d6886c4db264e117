//! Runs a model on the CPU, with tract.

mod refuse;
mod rewrite;
#[cfg(test)]
mod tests;

use std::sync::{Arc, Mutex, PoisonError};

use npuscope_tensor::{Dtype, Tensor, TensorSpec, Tensors};
use tract_onnx::pb::ModelProto;
use tract_onnx::prelude::{self as tract, DatumType, InferenceFact, InferenceModelExt, IntoRunnable, TractResult};

use crate::guard::guarded;
use crate::infer::{TRACT, datum_type, element_type};
use crate::model::node::{NodeExt, all_graphs};
use crate::shapes::{ShapeOption, Sizes, listed, options_needed};
use crate::{Dim, Model, OnnxError, Port, Result, TensorType};
pub use rewrite::ExternalFiles;

/// A model that is ready to run, any number of times.
pub struct Runner {
    proto: ModelProto,
    inputs: Vec<Input>,
    outputs: Vec<String>,
    has_branches: bool,
    /// The plan for the latest inputs.
    plan: Mutex<Option<Arc<Plan>>>,
}

struct Input {
    port: Port,
    dtype: Dtype,
    datum: DatumType,
}

/// The model, optimised for inputs of certain shapes.
struct Plan {
    shapes: Vec<Vec<usize>>,
    /// For each input, the value that was built in as a constant.
    built_in: Vec<Option<Tensor>>,
    steps: Arc<tract::TypedRunnableModel>,
}

impl Runner {
    /// Prepares `model`. `files` has to serve each of its [`Summary::external_files`](crate::Summary).
    pub fn new(mut model: Model, files: &ExternalFiles) -> Result<Self> {
        rewrite::prepare(&mut model.graph, files)?;
        if let Some(reason) = refuse::reason(&model) {
            return Err(OnnxError::Unsupported(reason));
        }
        let input = |(port, kind): (Port, TensorType)| match (kind.element.dtype(), datum_type(kind.element)) {
            (Some(dtype), Some(datum)) => Ok(Input { port, dtype, datum }),
            _ => Err(OnnxError::Unsupported(format!("input \"{}\" is of type {}", port.name, port.dtype))),
        };
        let kinds = model.required_inputs().map(TensorType::declared);
        let inputs = model.inputs().into_iter().zip(kinds).map(input).collect::<Result<_>>()?;
        let outputs = model.graph.output.iter().map(|output| output.name.clone()).collect();
        let has_branches = all_graphs(&model.graph).iter().flat_map(|graph| &graph.node).any(|node| node.is("If"));
        let proto = ModelProto { graph: Some(model.graph), ..model.header };
        Ok(Self { proto, inputs, outputs, has_branches, plan: Mutex::default() })
    }

    /// The names of the inputs, in their order.
    pub fn input_names(&self) -> impl Iterator<Item = &str> {
        self.inputs.iter().map(|input| input.port.name.as_str())
    }

    /// The inputs to pass to [`Runner::run`]. Dynamic sizes come from `options`, or else from the tensors in `given`.
    pub fn inputs(&self, given: &[TensorSpec], options: &[ShapeOption]) -> Result<Vec<TensorSpec>> {
        let ports: Vec<_> = self.inputs.iter().map(|input| input.port.clone()).collect();
        let mut sizes = Sizes::new(&ports, options)?;
        for port in &ports {
            // The array of a .npy file has no name that counts.
            if let Some(spec) = given.iter().find(|spec| spec.name == port.name || ports.len() == 1) {
                sizes.settle(port, &spec.shape);
            }
        }
        let (mut specs, mut open) = (Vec::new(), Vec::new());
        for Input { port, dtype, .. } in &self.inputs {
            let dims = sizes.apply(&port.name, port.shape.as_deref());
            match dims.as_ref().and_then(|dims| dims.iter().map(Dim::size).collect()) {
                Some(shape) => specs.push(TensorSpec { name: port.name.clone(), dtype: *dtype, shape }),
                None => open.push(Port { shape: dims, ..port.clone() }),
            }
        }
        if open.is_empty() {
            return Ok(specs);
        }
        let (open, options) = (listed(&open), options_needed(&open).join(" "));
        Err(OnnxError::Usage(format!(
            "no fixed shape is known for {open}; give the tensors with --inputs, or use {options}"
        )))
    }

    /// Runs the model. It is optimised on the first run, and again whenever the inputs' shapes change.
    pub fn run(&self, inputs: &[Tensor]) -> Result<Tensors> {
        if !inputs.iter().map(|tensor| tensor.dtype).eq(self.inputs.iter().map(|input| input.dtype)) {
            return Err(OnnxError::Usage("the inputs are not those of the model, in its order".into()));
        }
        let plan = self.plan_for(inputs)?;
        let results = guarded(|| {
            let variable = self.inputs.iter().zip(inputs).zip(&plan.built_in).filter(|(_, value)| value.is_none());
            let values = variable.map(|((input, tensor), _)| Ok(to_tract(input.datum, tensor)?.into()));
            plan.steps.run(values.collect::<TractResult<_>>()?)
        });
        let results = results.map_err(|error| OnnxError::Unsupported(format!("tract stopped: {error}")))?;
        self.outputs.iter().zip(results).map(|(name, result)| Ok((name.clone(), from_tract(name, &result)?))).collect()
    }

    fn plan_for(&self, inputs: &[Tensor]) -> Result<Arc<Plan>> {
        let mut latest = self.plan.lock().unwrap_or_else(PoisonError::into_inner);
        let serves = |plan: &&Arc<Plan>| {
            plan.shapes.iter().eq(inputs.iter().map(|tensor| &tensor.shape))
                && plan.built_in.iter().zip(inputs).all(|(value, tensor)| value.as_ref().is_none_or(|it| it == tensor))
        };
        if let Some(plan) = latest.as_ref().filter(serves) {
            return Ok(plan.clone());
        }
        // A lone integer, such as a sample rate, tends to choose a branch, and tract optimises only a branch that
        // it knows is taken. It also needs to know whatever decides a shape, hence the later attempts.
        let choices: [&dyn Fn(&Tensor) -> bool; 3] = [
            &|tensor| self.has_branches && !tensor.dtype.is_float() && tensor.elements() == 1,
            &|tensor| !tensor.dtype.is_float() || tensor.shape.len() <= 1,
            &|_| true,
        ];
        let mut attempts: Vec<Vec<_>> = choices.iter().map(|choose| inputs.iter().map(choose).collect()).collect();
        attempts.dedup();
        let mut outcome = Err(String::new());
        for constant in attempts {
            outcome = outcome.or_else(|_| guarded(|| self.plan(inputs, &constant)));
        }
        let plan = outcome.map_err(|error| OnnxError::Unsupported(format!("tract cannot run the model: {error}")))?;
        Ok(latest.insert(Arc::new(plan)).clone())
    }

    fn plan(&self, inputs: &[Tensor], constant: &[bool]) -> TractResult<Plan> {
        // The declared outputs may name sizes that the inputs now fix, and tract has a type of its own for sizes.
        let framework = TRACT.clone().with_ignore_output_shapes(true).with_ignore_output_types(true);
        let mut model = framework.parse(&self.proto, None)?.model;
        let mut variable = Vec::new();
        for (index, (input, tensor)) in self.inputs.iter().zip(inputs).enumerate() {
            let outlet = model.input_outlets()?[index];
            if constant[index] {
                let value = Arc::new(to_tract(input.datum, tensor)?);
                model.set_outlet_fact(outlet, value.clone().try_into()?)?;
                model.node_mut(outlet.node).op = Box::new(tract_onnx::tract_core::ops::konst::Const::new(value)?);
            } else {
                model.set_outlet_fact(outlet, InferenceFact::dt_shape(input.datum, &*tensor.shape))?;
                variable.push(outlet);
            }
        }
        model.inputs = variable;
        Ok(Plan {
            shapes: inputs.iter().map(|tensor| tensor.shape.clone()).collect(),
            built_in: inputs.iter().zip(constant).map(|(tensor, &is)| is.then(|| tensor.clone())).collect(),
            steps: model.into_optimized()?.into_runnable()?,
        })
    }
}

fn to_tract(datum: DatumType, tensor: &Tensor) -> TractResult<tract::Tensor> {
    let mut converted = tract::Tensor::zero_dt(datum, &tensor.shape)?;
    if datum == DatumType::Bool {
        // Any byte but 0 and 1 would be an invalid `bool`.
        converted.as_bytes_mut().iter_mut().zip(&*tensor.data).for_each(|(to, &from)| *to = u8::from(from != 0));
    } else {
        converted.as_bytes_mut().copy_from_slice(&tensor.data);
    }
    Ok(converted)
}

fn from_tract(name: &str, tensor: &tract::Tensor) -> Result<Tensor> {
    let element = element_type(tensor.datum_type());
    let unsupported = |problem| OnnxError::Unsupported(format!("output \"{name}\" {problem}"));
    let (dtype, datum) =
        element.dtype().zip(datum_type(element)).ok_or_else(|| unsupported(format!("is of type {element}")))?;
    let data = guarded(|| match tensor.datum_type() {
        DatumType::TDim => Ok(tensor.cast_to_dt(datum)?.as_bytes().into()),
        _ => Ok(tensor.as_bytes().into()),
    });
    Ok(Tensor { dtype, shape: tensor.shape().to_vec(), data: data.map_err(unsupported)? })
}
