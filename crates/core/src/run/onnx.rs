//! Running an ONNX model on the CPU.

use std::path::{Path, PathBuf};

use npuscope_ledger::{Artifact, ArtifactId, Check, Digest, Ledger, Status};
use npuscope_onnx::{Model, OnnxError, Runner};
use npuscope_tensor::{Tensor, TensorSpec, Tensors};
use serde::Serialize;

use super::{Backend, Job, NeffOptions, RunOptions};
use crate::{Error, Result, Settings, formats::onnx::shape_options, package::File};

/// The value of the `run.backend` fact.
#[derive(Serialize)]
struct BackendFact {
    engine: &'static str,
    device: &'static str,
    npu_used: bool,
}

/// The value of a `run.input` fact.
#[derive(Serialize)]
struct InputFact<'a> {
    name: &'a str,
    dtype: String,
    shape: &'a [usize],
    sha256: Digest,
}

pub(super) struct OnCpu {
    /// A model that tract cannot take is a finding of each run.
    runner: std::result::Result<Runner, OnnxError>,
    /// The files that hold its external weights.
    weights: Vec<Artifact>,
}

impl OnCpu {
    /// Reads the model in `file`, which was found at `path`, and the files beside it that it names.
    pub fn load(file: &File, path: &Path, settings: &Settings, ledger: &mut Ledger) -> Result<Self> {
        let model = Model::parse(&file.bytes).map_err(|error| file.error(error))?;
        let open = |name: String| {
            let weights = File::open(&beside(path, &name)?, "onnx-weights", settings, ledger);
            Ok((name, weights.map_err(|error| file.error(format!("its weights are in another file: {error}")))?))
        };
        let files: Vec<_> = model.summary().external_files.into_iter().map(open).collect::<Result<_>>()?;
        let content = |wanted: &str| files.iter().find(|(name, _)| name == wanted).map(|(_, file)| &file.bytes[..]);
        match Runner::new(model, &content) {
            Err(error @ OnnxError::Invalid(_)) => Err(file.error(error)),
            runner => {
                Ok(Self { runner, weights: files.iter().map(|(_, file)| ledger.artifact(file.id).clone()).collect() })
            }
        }
    }
}

/// The path of `name` in the model's folder, on disk or inside a container.
///
/// A link may not lead out of that folder, or a model could copy any file into its outputs. A model that is itself
/// a link, as in a download cache, may have its weights where it points.
fn beside(model: &Path, name: &str) -> Result<PathBuf> {
    let path = match model.to_str().and_then(|text| text.rsplit_once("::")).filter(|_| !model.exists()) {
        Some((container, member)) => {
            format!("{container}::{}", Path::new(member).with_file_name(name).display()).into()
        }
        None => model.with_file_name(name),
    };
    let folders = [
        Path::new(".").join(model).with_file_name("").canonicalize(),
        model.canonicalize().map(|it| it.with_file_name("")),
    ];
    match path.canonicalize() {
        Ok(real) if !folders.iter().flatten().any(|folder| real.starts_with(folder)) => {
            Err(Error::input(name, "it is a link that leads out of the model's folder; copy the file there"))
        }
        _ => Ok(path),
    }
}

impl Backend for OnCpu {
    fn inputs(&self, given: &[TensorSpec], options: &RunOptions) -> Result<Vec<TensorSpec>> {
        let shapes = shape_options(&options.shapes)?;
        self.runner.as_ref().map_or(Ok(given.to_vec()), |runner| runner.inputs(given, &shapes).map_err(Error::usage))
    }

    fn outputs(&self, options: &RunOptions) -> Result<Option<Vec<TensorSpec>>> {
        if (NeffOptions { threads: None, ..options.neff.clone() }) != NeffOptions::default() {
            return Err(Error::usage("this is an ONNX model, and one of the options is only for a NEFF"));
        }
        Ok(None)
    }

    fn seeds_integers(&self) -> bool {
        false
    }

    fn execute(&self, inputs: Vec<Tensor>, job: &mut Job) -> Result<Option<Tensors>> {
        self.weights.iter().for_each(|file| _ = job.ledger.add_artifact(file.clone()));
        let backend = job.state("run.backend", BackendFact { engine: "tract", device: "cpu", npu_used: false });
        if let (Ok(runner), false) = (&self.runner, job.settings.text_only) {
            for (name, tensor) in runner.input_names().zip(&inputs) {
                let (dtype, sha256) = (tensor.dtype.to_string(), Digest::of(&tensor.data));
                job.state("run.input", InputFact { name, dtype, shape: &tensor.shape, sha256 });
            }
        }
        let outputs = self.runner.as_ref().map_err(Clone::clone).and_then(|runner| runner.run(&inputs));
        let (status, summary) = match &outputs {
            Ok(_) => (Status::Pass, "ran on the CPU; no NPU was used".to_owned()),
            Err(error) => (Status::Unknown, error.to_string()),
        };
        job.ledger.complete &= outputs.is_ok();
        let check = Check::new("run.completed", status, summary).about(ArtifactId(0)).resting_on([backend]);
        job.ledger.add_check(
            check,
            "run.unsupported",
            "Check the inputs' shapes, or run this model with ONNX Runtime.",
        );
        Ok(outputs.ok())
    }
}
