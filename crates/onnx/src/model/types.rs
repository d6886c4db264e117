//! Element types and shapes.

use std::fmt;

use npuscope_tensor::Dtype;
use serde::{Deserialize, Serialize};
use tract_onnx::pb::tensor_shape_proto::dimension;
use tract_onnx::pb::{TensorProto, ValueInfoProto, type_proto};

/// An element type, by its number in `TensorProto.DataType`. Zero stands for one that is not known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ElementType(pub i32);

/// The names of the element types in the order of their numbers, with their sizes in bits.
const ELEMENTS: [(&str, u8); 24] = [
    ("unknown", 0),
    ("float32", 32),
    ("uint8", 8),
    ("int8", 8),
    ("uint16", 16),
    ("int16", 16),
    ("int32", 32),
    ("int64", 64),
    ("string", 0),
    ("bool", 8),
    ("float16", 16),
    ("float64", 64),
    ("uint32", 32),
    ("uint64", 64),
    ("complex64", 64),
    ("complex128", 128),
    ("bfloat16", 16),
    ("float8_e4m3fn", 8),
    ("float8_e4m3fnuz", 8),
    ("float8_e5m2", 8),
    ("float8_e5m2fnuz", 8),
    ("uint4", 4),
    ("int4", 4),
    ("float4_e2m1", 4),
];

impl ElementType {
    pub(crate) const UNKNOWN: Self = Self(0);
    pub(crate) const F32: Self = Self(1);
    pub(crate) const U8: Self = Self(2);
    pub(crate) const I8: Self = Self(3);
    pub(crate) const I16: Self = Self(5);
    pub(crate) const I32: Self = Self(6);
    pub(crate) const I64: Self = Self(7);
    pub(crate) const BOOL: Self = Self(9);
    pub(crate) const F16: Self = Self(10);

    /// Every type that has a name.
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        (1..ELEMENTS.len() as i32).map(Self)
    }

    fn entry(self) -> Option<(&'static str, u8)> {
        ELEMENTS.get(usize::try_from(self.0).ok()?).copied()
    }

    /// The size of an element, if it is fixed and known.
    pub(crate) fn bits(self) -> Option<u8> {
        self.entry().map(|(_, bits)| bits).filter(|&bits| bits > 0)
    }

    /// The same type in tensor files, if they can hold it.
    pub fn dtype(self) -> Option<Dtype> {
        Dtype::from_name(self.entry()?.0)
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.entry() {
            Some((name, _)) => formatter.write_str(name),
            None => write!(formatter, "type {}", self.0),
        }
    }
}

/// The size of one axis. In JSON it is a number, a name or null.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Dim {
    /// Known before the model runs.
    Fixed(usize),
    /// Dynamic, with a name such as `batch`.
    Named(String),
    /// Dynamic, or not known.
    Open,
}

impl Dim {
    /// The size, if it is fixed.
    pub fn size(&self) -> Option<usize> {
        if let Self::Fixed(size) = self { Some(*size) } else { None }
    }
}

impl fmt::Display for Dim {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Fixed(size) => size.fmt(formatter),
            Self::Named(name) => name.fmt(formatter),
            Self::Open => "?".fmt(formatter),
        }
    }
}

/// What is known of a tensor before the model runs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TensorType {
    /// The type of its elements.
    pub element: ElementType,
    /// Its axes, outermost first; `None` if even their number is not known.
    pub shape: Option<Vec<Dim>>,
}

impl TensorType {
    /// What a graph says of an input, an output or a value in between. Sequences and maps are of unknown type.
    pub(crate) fn declared(info: &ValueInfoProto) -> Self {
        let Some(type_proto::Value::TensorType(tensor)) = info.r#type.as_ref().and_then(|kind| kind.value.as_ref())
        else {
            return Self::default();
        };
        let dim = |value: &Option<dimension::Value>| match value {
            Some(dimension::Value::DimValue(size)) => usize::try_from(*size).map_or(Dim::Open, Dim::Fixed),
            Some(dimension::Value::DimParam(name)) if !matches!(&**name, "" | "?") => Dim::Named(name.clone()),
            _ => Dim::Open,
        };
        let shape = tensor.shape.as_ref().map(|shape| shape.dim.iter().map(|axis| dim(&axis.value)).collect());
        Self { element: ElementType(tensor.elem_type), shape }
    }

    pub(crate) fn of_tensor(tensor: &TensorProto) -> Self {
        Self::fixed(ElementType(tensor.data_type), tensor.dims.iter().map(|&size| size as usize))
    }

    pub(crate) fn fixed(element: ElementType, sizes: impl IntoIterator<Item = usize>) -> Self {
        Self { element, shape: Some(sizes.into_iter().map(Dim::Fixed).collect()) }
    }

    /// The size of each axis, if all are fixed.
    pub fn sizes(&self) -> Option<Vec<usize>> {
        self.shape.as_ref()?.iter().map(Dim::size).collect()
    }

    /// The number of elements, if it is fixed. It saturates.
    pub(crate) fn volume(&self) -> Option<usize> {
        self.shape.as_ref()?.iter().try_fold(1usize, |volume, dim| Some(volume.saturating_mul(dim.size()?)))
    }
}

/// An input or output of a model: an item of the facts `onnx.inputs` and `onnx.outputs`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Port {
    /// Its name.
    pub name: String,
    /// The type of its elements, such as `float32`.
    pub dtype: String,
    /// Its axes, outermost first; null if even their number is not known.
    pub shape: Option<Vec<Dim>>,
}

impl Port {
    pub(crate) fn new(name: &str, kind: &TensorType) -> Self {
        Self { name: name.to_owned(), dtype: kind.element.to_string(), shape: kind.shape.clone() }
    }

    /// The type and shape, such as `float32[batch, 3]`.
    pub fn signature(&self) -> String {
        let axes = |shape: &Vec<Dim>| shape.iter().map(Dim::to_string).collect::<Vec<_>>().join(", ");
        format!("{}[{}]", self.dtype, self.shape.as_ref().map_or("...".to_owned(), axes))
    }
}
