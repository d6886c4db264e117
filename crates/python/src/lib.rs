//! The native half of the Python package. It moves values across the boundary and holds no logic of its own.

mod model;

use std::ffi::OsString;

use npuscope::embedded;
use npuscope_core::{Error, Ledger};
use pyo3::{import_exception, prelude::*};

import_exception!(npuscope._errors, InputError);
import_exception!(npuscope._errors, OutputError);
import_exception!(npuscope._errors, UsageError);

fn exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Usage(_) | Error::Sandbox(_) => UsageError::new_err(message),
        Error::Path(_) | Error::Input { .. } | Error::Tensors(_) => InputError::new_err(message),
        Error::Output { .. } => OutputError::new_err(message),
    }
}

/// A ledger and its text. Both are turned into strings only when asked for, which most runs of a model never do.
#[pyclass(frozen, module = "npuscope._native")]
struct Answer {
    ledger: Ledger,
    view: Box<dyn Fn(&Ledger) -> String + Send + Sync>,
}

#[pymethods]
impl Answer {
    fn status(&self) -> u8 {
        npuscope::exit_status(&self.ledger)
    }

    fn json(&self, py: Python) -> String {
        py.detach(|| serde_json::to_string_pretty(&self.ledger).expect("a ledger is plain data") + "\n")
    }

    fn text(&self) -> String {
        (self.view)(&self.ledger)
    }
}

/// Runs a command line and returns its result.
#[pyfunction]
fn answer(py: Python, arguments: Vec<OsString>) -> PyResult<Answer> {
    let (ledger, text) = py.detach(|| embedded::answer(arguments)).map_err(exception)?;
    Ok(Answer { ledger, view: Box::new(move |_| text.clone()) })
}

/// Runs a command line as the `npuscope` program does, and returns the exit status.
#[pyfunction]
fn main(py: Python, arguments: Vec<OsString>) -> u8 {
    py.detach(|| npuscope::run(arguments))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        Answer, answer, main,
        model::{Model, Output},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
