//! Tensors, and what a model expects of one.

use std::fmt;

use crate::{Buffer, Dtype, TensorError, convert};

/// The name, type and shape that a model expects of a tensor.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TensorSpec {
    /// Its name in the model.
    pub name: String,
    /// The type of its elements.
    pub dtype: Dtype,
    /// Outermost axis first.
    pub shape: Vec<usize>,
}

impl fmt::Display for TensorSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}{:?}", self.name, self.dtype, self.shape)
    }
}

/// An array in row-major order.
#[derive(Clone, Debug, PartialEq)]
pub struct Tensor {
    /// The type of its elements.
    pub dtype: Dtype,
    /// Outermost axis first.
    pub shape: Vec<usize>,
    /// The elements, little-endian.
    pub data: Buffer,
}

/// Named tensors, in a model's order.
pub type Tensors = Vec<(String, Tensor)>;

/// The size of an array in bytes, saturating.
pub(crate) fn byte_size(dtype: Dtype, shape: &[usize]) -> u128 {
    shape.iter().fold(dtype.size() as u128, |bytes, &axis| bytes.saturating_mul(axis as u128))
}

impl Tensor {
    /// A tensor of zeros.
    pub fn zeroed(dtype: Dtype, shape: &[usize]) -> Result<Self, TensorError> {
        let bytes = byte_size(dtype, shape);
        let data = Buffer::zeroed(bytes.try_into().map_err(|_| TensorError::OutOfMemory(bytes))?)?;
        Ok(Self { dtype, shape: shape.to_vec(), data })
    }

    /// A tensor of `values`, rounded to `dtype`.
    ///
    /// # Panics
    /// If `values` does not fill `shape`.
    pub fn from_f32(dtype: Dtype, shape: &[usize], values: &[f32]) -> Self {
        assert_eq!(values.len(), shape.iter().product::<usize>(), "values must fill the shape");
        let mut tensor = Self::zeroed(dtype, shape).expect("there is memory for a copy");
        convert::from_f32(dtype, values, &mut tensor.data);
        tensor
    }

    /// The elements, rounded to float32.
    pub fn to_f32(&self) -> Vec<f32> {
        let mut values = vec![0.0; self.elements()];
        convert::to_f32(self.dtype, &self.data, &mut values);
        values
    }

    /// The number of elements.
    pub fn elements(&self) -> usize {
        self.data.len() / self.dtype.size()
    }

    /// Its type and shape, under `name`.
    pub fn spec(&self, name: &str) -> TensorSpec {
        TensorSpec { name: name.to_owned(), dtype: self.dtype, shape: self.shape.clone() }
    }
}
