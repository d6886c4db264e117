//! A loaded model, and the arrays that go in and come out.

use std::{ffi::OsString, path::PathBuf};

use npuscope::embedded;
use npuscope_core::{
    Settings,
    tensor::{Dtype, Tensor, TensorSpec},
};
use numpy::PyReadonlyArray1;
use pyo3::{prelude::*, types::PyDict};

use crate::{Answer, InputError, exception};

/// A tensor's name, NumPy type name and shape.
type Spec = (String, &'static str, Vec<usize>);

/// A tensor's name, NumPy type name, shape and bytes.
type Input<'py> = (String, String, Vec<usize>, PyReadonlyArray1<'py, u8>);

#[pyclass(frozen, module = "npuscope._native")]
pub struct Model(npuscope_core::Model);

#[pymethods]
impl Model {
    #[new]
    fn new(py: Python, path: PathBuf, options: Vec<OsString>) -> PyResult<Self> {
        let load = || npuscope_core::Model::load(&path, &embedded::run_options(options)?.1);
        py.detach(load).map(Self).map_err(exception)
    }

    fn inputs(&self) -> PyResult<Vec<Spec>> {
        Ok(self.0.inputs().map_err(exception)?.into_iter().map(spec).collect())
    }

    fn outputs(&self) -> PyResult<Option<Vec<Spec>>> {
        Ok(self.0.outputs().map_err(exception)?.map(|outputs| outputs.into_iter().map(spec).collect()))
    }

    fn run(
        &self,
        py: Python,
        inputs: Option<Vec<Input>>,
        options: Vec<OsString>,
    ) -> PyResult<(Answer, Vec<(Spec, Output)>)> {
        // Setting up the parser takes as long as a small kernel's whole run.
        let (options, settings) = if options.is_empty() {
            (Default::default(), Settings::default())
        } else {
            embedded::run_options(options).map_err(exception)?
        };
        let inputs = inputs.map(|inputs| inputs.into_iter().map(tensor).collect::<PyResult<_>>()).transpose()?;
        let run = py.detach(|| self.0.run(inputs, &options, &settings)).map_err(exception)?;
        let outputs =
            run.outputs.into_iter().flatten().map(|(name, tensor)| (spec(tensor.spec(&name)), Output::new(tensor)));
        Ok((
            Answer { ledger: run.ledger, view: Box::new(move |ledger| embedded::run_text(ledger, &options)) },
            outputs.collect(),
        ))
    }
}

fn spec(spec: TensorSpec) -> Spec {
    (spec.name, spec.dtype.name(), spec.shape)
}

/// Copies an input, because a model may write to it and Python may change it once the GIL is released.
fn tensor((name, dtype, shape, bytes): Input) -> PyResult<(String, Tensor)> {
    let unknown = || InputError::new_err(format!("input {name} has the type {dtype}, which no model takes"));
    let dtype = Dtype::from_name(&dtype).ok_or_else(unknown)?;
    Ok((name, Tensor { dtype, shape, data: bytes.as_slice()?.into() }))
}

/// An output's bytes, which NumPy borrows without a copy and keeps alive.
#[pyclass(frozen, module = "npuscope._native")]
pub struct Output {
    address: usize,
    tensor: Tensor,
}

impl Output {
    fn new(mut tensor: Tensor) -> Self {
        Self { address: tensor.data.as_mut_ptr().expose_provenance(), tensor }
    }
}

#[pymethods]
impl Output {
    #[getter(__array_interface__)]
    fn array_interface<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let interface = PyDict::new(py);
        interface.set_item("version", 3)?;
        interface.set_item("typestr", "|u1")?;
        interface.set_item("shape", (self.tensor.elements() * self.tensor.dtype.size(),))?;
        interface.set_item("data", (self.address, false))?;
        Ok(interface)
    }
}
