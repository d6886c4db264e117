//! `run`: executes a model on the host, and judges its outputs.

mod files;
pub mod neff;
#[cfg(feature = "onnx")]
mod onnx;
mod outputs;

use std::path::{Path, PathBuf};

pub use neff::NeffOptions;
use npuscope_ledger::{Artifact, Fact, Hex, Ledger, Request, Source};
use npuscope_neuron::neff::Header;
use npuscope_tensor::{Expected, FileFormat, Tensor, TensorFile, TensorSpec, Tensors};
pub use outputs::{ComparisonFact, OutputFact};
use serde::{Deserialize, Serialize};

use crate::{
    Error, Result, Settings, output,
    package::{File, locate},
};

/// The options of [`run`].
#[derive(Clone, Debug, Default)]
pub struct RunOptions {
    /// `.npz`, safetensors or `.npy` files of inputs. `NAME=FILE` names the array of a `.npy` file.
    pub inputs: Vec<PathBuf>,
    /// The seed for inputs, if none are given. 0 if absent. For an ONNX model it makes those that `inputs` lacks.
    pub seed: Option<u64>,
    /// Where to write the outputs. The extension chooses the format.
    pub outputs: Option<PathBuf>,
    /// Files of reference values, like `inputs`.
    pub expect: Vec<PathBuf>,
    /// The largest error that passes. If absent, it follows from each output's type.
    pub tolerance: Option<f64>,
    /// Sizes for the dynamic dimensions of an ONNX model, as `INPUT=1x3x224x224` or `DIMENSION=1`.
    pub shapes: Vec<String>,
    /// What only a NEFF has.
    pub neff: NeffOptions,
}

/// The value of the `run.inputs` fact.
#[derive(Debug, Serialize, Deserialize)]
pub struct InputsFact {
    /// The number of tensors.
    pub count: usize,
    /// The seed that they were made from, unless they were given.
    pub seed: Option<u64>,
    /// How many of them were given.
    pub given: usize,
}

/// Loads the model at `path` and runs it once.
pub fn run(path: &Path, options: &RunOptions, settings: &Settings) -> Result<Ledger> {
    Ok(Model::load(path, settings)?.run(None, options, settings)?.ledger)
}

/// A decoded model, which can run any number of times.
pub struct Model {
    artifact: Artifact,
    backend: Box<dyn Backend>,
}

/// The result of one run.
pub struct Run {
    /// What happened.
    pub ledger: Ledger,
    /// The outputs, unless the run stopped early. The ledger then says why.
    pub outputs: Option<Tensors>,
}

/// Executes one kind of model.
pub(crate) trait Backend: Send + Sync {
    /// The inputs that it takes. `given` describes those on offer, which can settle axes that the model leaves open.
    fn inputs(&self, given: &[TensorSpec], options: &RunOptions) -> Result<Vec<TensorSpec>>;

    /// Whether a random integer makes sense as an input. If not, integers are given and a seed makes the rest.
    fn seeds_integers(&self) -> bool {
        true
    }

    /// The outputs, if they are known before the run. This is also the place to refuse an option.
    fn outputs(&self, options: &RunOptions) -> Result<Option<Vec<TensorSpec>>>;

    /// Runs it, and adds the check `run.completed`. Gives no outputs unless that passes.
    fn execute(&self, inputs: Vec<Tensor>, job: &mut Job) -> Result<Option<Tensors>>;
}

/// What a [`Backend`] works with during one run.
pub(crate) struct Job<'a> {
    pub options: &'a RunOptions,
    pub settings: &'a Settings,
    /// Its first artifact is the model.
    pub ledger: Ledger,
}

impl Job<'_> {
    /// Adds a fact about the run. No chip has confirmed it, so it counts as inferred from the model's file.
    pub fn state(&mut self, name: &str, value: impl Serialize) -> npuscope_ledger::FactId {
        let Artifact { id, size, sha256, .. } = self.ledger.artifacts()[0];
        let sha256 = sha256.expect("the model was read whole");
        let source = Source::Bytes { artifact: id, offset: Hex(0), length: size, sha256 };
        self.ledger.add_fact(Fact::inferred(name, value, source))
    }
}

impl Model {
    /// Reads and decodes the model at `path`.
    pub fn load(path: &Path, settings: &Settings) -> Result<Self> {
        let input = locate(path, settings)?;
        let mut ledger = settings.ledger(Request::new("run"));
        let backend: Box<dyn Backend> = match input.bytes() {
            Some(bytes) if Header::is_at(bytes) => {
                Box::new(neff::Simulated::load(File::of_input(&input, "neff", &mut ledger)?, settings)?)
            }
            #[cfg(feature = "onnx")]
            Some(bytes) if crate::formats::onnx::claims(&input.path, bytes) => {
                let file = File::of_input(&input, crate::formats::onnx::KIND, &mut ledger)?;
                Box::new(onnx::OnCpu::load(&file, path, settings, &mut ledger)?)
            }
            _ if cfg!(feature = "onnx") => {
                return Err(Error::input(&input.path, "this is not a NEFF or an ONNX model"));
            }
            _ => return Err(Error::input(&input.path, "this is not a NEFF, and this build is without ONNX")),
        };
        Ok(Self { artifact: ledger.artifacts()[0].clone(), backend })
    }

    /// The tensors that it takes.
    pub fn inputs(&self) -> Result<Vec<TensorSpec>> {
        self.backend.inputs(&[], &RunOptions::default())
    }

    /// The tensors that it gives, if they are known before a run.
    pub fn outputs(&self) -> Result<Option<Vec<TensorSpec>>> {
        self.backend.outputs(&RunOptions::default())
    }

    /// Runs it on `inputs`, or else on those that `options` names or seeds.
    pub fn run(&self, inputs: Option<Tensors>, options: &RunOptions, settings: &Settings) -> Result<Run> {
        options.validate(inputs.is_some(), !self.backend.seeds_integers())?;
        let (input_files, expected_files) =
            (files::open(&options.inputs, settings)?, files::open(&options.expect, settings)?);
        let mut job = Job { options, settings, ledger: settings.ledger(options.request()) };
        job.ledger.add_artifact(self.artifact.clone());
        files::list(&input_files, "inputs", &mut job);
        files::list(&expected_files, "expected", &mut job);

        // A mistake in the options is better found before a long run than after it.
        if let Some(outputs) = self.backend.outputs(options)? {
            if !expected_files.is_empty() {
                Expected::new(&outputs, &expected_files)?;
            }
            if options.outputs.as_deref().map(FileFormat::for_path) == Some(FileFormat::Npy) && outputs.len() != 1 {
                return Err(Error::usage(format!("a .npy file cannot hold {} outputs; name a .npz", outputs.len())));
            }
        }
        let inputs = self.prepare(inputs, &input_files, &mut job)?;
        let outputs = self.backend.execute(inputs, &mut job)?;
        if let Some(outputs) = &outputs {
            outputs::describe(outputs, &mut job);
            if !expected_files.is_empty() {
                outputs::judge(outputs, &expected_files, &mut job)?;
            }
            if let Some(path) = &options.outputs {
                let written =
                    output::write_with(path, |out| npuscope_tensor::write(FileFormat::for_path(path), outputs, out));
                written.map_err(|error| Error::output(path, error))?;
            }
        }
        Ok(Run { ledger: job.ledger, outputs })
    }

    fn prepare(&self, tensors: Option<Tensors>, files: &[TensorFile], job: &mut Job) -> Result<Vec<Tensor>> {
        let in_memory = tensors.iter().flatten().map(|(name, tensor)| tensor.spec(name));
        let given: Vec<_> = in_memory.chain(files.iter().flat_map(TensorFile::specs)).collect();
        let wanted = self.backend.inputs(&given, job.options)?;
        let seed = job.options.seed.or((tensors.is_none() && files.is_empty()).then_some(0));
        let is_seeded = |spec: &TensorSpec| seed.is_some() && given.iter().all(|offer| offer.name != spec.name);
        let (to_seed, to_read): (Vec<_>, Vec<_>) = wanted.iter().cloned().partition(is_seeded);
        if let Some(spec) = to_seed.iter().find(|spec| !spec.dtype.is_float() && !self.backend.seeds_integers()) {
            return Err(Error::usage(format!(
                "input {spec} holds integers, which a seed cannot choose; give it with --inputs {}=FILE.npy, and \
                 --seed N for the other inputs",
                spec.name
            )));
        }
        let seeded = seed.filter(|_| to_read.is_empty() || !to_seed.is_empty());
        job.state("run.inputs", InputsFact { count: wanted.len(), seed: seeded, given: to_read.len() });
        let mut made = npuscope_tensor::seeded(&to_seed, seed.unwrap_or_default())?.into_iter();
        let mut read = match tensors {
            Some(tensors) => npuscope_tensor::conform(&to_read, tensors)?.into_iter(),
            None => npuscope_tensor::bind(&to_read, files)?.into_iter(),
        };
        Ok(wanted.iter().filter_map(|spec| if is_seeded(spec) { made.next() } else { read.next() }).collect())
    }
}

impl RunOptions {
    fn validate(&self, has_tensors: bool, seed_completes: bool) -> Result<()> {
        if [has_tensors, !self.inputs.is_empty(), self.seed.is_some() && !seed_completes]
            .iter()
            .filter(|given| **given)
            .count()
            > 1
        {
            return Err(Error::usage("give inputs or a seed, not both"));
        }
        match self.tolerance {
            Some(_) if self.expect.is_empty() => Err(Error::usage("a tolerance needs expected values to compare with")),
            Some(tolerance) if !(tolerance.is_finite() && tolerance >= 0.0) => {
                Err(Error::usage(format!("the tolerance must be zero or more, not {tolerance}")))
            }
            _ => Ok(()),
        }
    }

    fn request(&self) -> Request {
        let request = Request::new("run")
            .option("inputs", files::names(&self.inputs))
            .option("seed", self.seed)
            .option("shape", Some(&self.shapes).filter(|shapes| !shapes.is_empty()))
            .option("expect", files::names(&self.expect))
            .option("tolerance", self.tolerance);
        self.neff.record(request)
    }
}
