//! Fixing a model's dynamic dimensions.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::str::FromStr;

use tract_onnx::pb::tensor_shape_proto::{Dimension, dimension};
use tract_onnx::pb::{TensorShapeProto, ValueInfoProto, type_proto};

use crate::{Dim, Model, OnnxError, Port, Result, TensorType};

/// `NAME=SIZES`: the whole shape of an input, as in `image=1x3x224x224`, or the size of every dimension of that
/// name, as in `batch=1`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ShapeOption {
    name: String,
    sizes: Vec<usize>,
}

impl FromStr for ShapeOption {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let malformed = || format!("expected INPUT=1x3x224x224 or DIMENSION=1, not \"{text}\"");
        let (name, sizes) = text.rsplit_once('=').ok_or_else(malformed)?;
        let sizes = sizes.trim().trim_matches(['[', ']', '(', ')']).split_terminator(['x', 'X', '×', ',']);
        let sizes = sizes.map(|size| size.trim().parse::<u32>().map(|size| size as usize).map_err(|_| malformed()));
        Ok(Self { name: name.trim().to_owned(), sizes: sizes.collect::<std::result::Result<_, _>>()? })
    }
}

impl fmt::Display for ShapeOption {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let sizes: Vec<_> = self.sizes.iter().map(usize::to_string).collect();
        write!(formatter, "{}={}", self.name, sizes.join("x"))
    }
}

/// What the options say: the shapes of inputs, and the sizes of named dimensions.
#[derive(Default)]
pub(crate) struct Sizes<'a> {
    shapes: HashMap<&'a str, &'a [usize]>,
    named: HashMap<&'a str, usize>,
}

impl<'a> Sizes<'a> {
    /// An input's shape also settles the named dimensions in it, wherever else they appear.
    pub fn new(inputs: &'a [Port], options: &'a [ShapeOption]) -> Result<Self> {
        let names: BTreeSet<_> =
            inputs.iter().flat_map(|input| input.shape.iter().flatten()).filter_map(named).collect();
        let mut sizes = Self::default();
        for option in options {
            match (inputs.iter().find(|input| input.name == option.name), &option.sizes[..]) {
                (_, &[size]) if names.contains(option.name.as_str()) => _ = sizes.named.insert(&option.name, size),
                (Some(input), _) => {
                    ensure_fits(input, option)?;
                    sizes.settle(input, &option.sizes);
                }
                (None, _) => {
                    let inputs = listed(inputs);
                    return Err(OnnxError::Usage(format!(
                        "{option} names no input or dimension; the inputs are {inputs}"
                    )));
                }
            }
        }
        Ok(sizes)
    }

    /// Takes the sizes of the dynamic axes of `input` from `given`.
    pub fn settle(&mut self, input: &'a Port, given: &'a [usize]) {
        for (dim, &size) in input.shape.iter().flatten().zip(given) {
            if let Some(name) = named(dim) {
                self.named.entry(name).or_insert(size);
            }
        }
        self.shapes.entry(&input.name).or_insert(given);
    }

    /// The `declared` shape of the value `name`, as far as it can be fixed.
    pub fn apply(&self, name: &str, declared: Option<&[Dim]>) -> Option<Vec<Dim>> {
        let given = self.shapes.get(name).copied();
        let fix = |(axis, dim): (usize, &Dim)| {
            let size =
                dim.size().or_else(|| given?.get(axis).copied()).or_else(|| self.named.get(named(dim)?).copied());
            size.map_or_else(|| dim.clone(), Dim::Fixed)
        };
        match declared {
            Some(dims) => Some(dims.iter().enumerate().map(fix).collect()),
            None => Some(given?.iter().copied().map(Dim::Fixed).collect()),
        }
    }
}

/// Writes the sizes of `options` into the model's declarations.
pub fn fix_shapes(model: &mut Model, options: &[ShapeOption]) -> Result<()> {
    let inputs = model.inputs();
    let sizes = Sizes::new(&inputs, options)?;
    let graph = &mut model.graph;
    for info in graph.input.iter_mut().chain(&mut graph.value_info).chain(&mut graph.output) {
        if let Some(dims) = sizes.apply(&info.name, TensorType::declared(info).shape.as_deref()) {
            declare(info, dims);
        }
    }
    Ok(())
}

/// Each port with its type and shape.
pub(crate) fn listed(ports: &[Port]) -> String {
    ports.iter().map(|port| format!("{} {}", port.name, port.signature())).collect::<Vec<_>>().join(", ")
}

fn named(dim: &Dim) -> Option<&str> {
    if let Dim::Named(name) = dim { Some(name) } else { None }
}

fn ensure_fits(input: &Port, option: &ShapeOption) -> Result<()> {
    let agrees = |(dim, &size): (&Dim, &usize)| dim.size().is_none_or(|fixed| fixed == size);
    let fits = |dims: &Vec<Dim>| dims.len() == option.sizes.len() && dims.iter().zip(&option.sizes).all(agrees);
    if input.shape.as_ref().is_none_or(fits) {
        return Ok(());
    }
    Err(OnnxError::Usage(format!("the shape {option} does not fit that input, which is {}", input.signature())))
}

fn declare(info: &mut ValueInfoProto, dims: Vec<Dim>) {
    let value = |dim| match dim {
        Dim::Fixed(size) => Some(dimension::Value::DimValue(size as i64)),
        Dim::Named(name) => Some(dimension::Value::DimParam(name)),
        Dim::Open => None,
    };
    if let Some(type_proto::Value::TensorType(tensor)) = info.r#type.as_mut().and_then(|kind| kind.value.as_mut()) {
        let dim = dims.into_iter().map(|dim| Dimension { value: value(dim), ..Dimension::default() }).collect();
        tensor.shape = Some(TensorShapeProto { dim });
    }
}

/// The options that would fix every dynamic input, with `N` for each size to choose.
pub(crate) fn options_needed(inputs: &[Port]) -> Vec<String> {
    let mut options = Vec::new();
    for input in inputs {
        match &input.shape {
            Some(dims) if !dims.contains(&Dim::Open) => {
                options.extend(dims.iter().filter_map(named).map(|name| format!("--shape {name}=N")));
            }
            dims => {
                let size = |dim: &Dim| dim.size().map_or("N".to_owned(), |size| size.to_string());
                let sizes =
                    dims.as_ref().map_or(vec!["N".into(), "...".into()], |dims| dims.iter().map(size).collect());
                options.push(format!("--shape {}={}", input.name, sizes.join("x")));
            }
        }
    }
    let mut seen = BTreeSet::new();
    options.retain(|option| seen.insert(option.clone()));
    options
}
