//! Running a NEFF on the simulator.

mod defects;
mod dump;
mod findings;

use std::{ops::ControlFlow, path::PathBuf};

use npuscope_ledger::Request;
use npuscope_neuron::neff::{Keep, TensorInfo};
use npuscope_simulator::{Fault, Observer, Observers, Options, Outcome, Program, Sanitizer, Shuffled, Trace};
use npuscope_tensor::{Tensor, TensorSpec, Tensors};
use serde::{Deserialize, Serialize};

pub use self::{
    defects::{DefectFact, MemoryFact},
    findings::InstructionFact,
};
use self::{
    dump::Stop,
    findings::{DebugInfo, Reporter},
};
use super::{Backend, Job, RunOptions};
use crate::{
    Error, Result, Settings, formats, output,
    package::File,
    pool::{Firmware, Tables},
};

/// The options of a run that only a NEFF has.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NeffOptions {
    /// The most instructions to execute; [`NeffOptions::DEFAULT_MAX_STEPS`] if absent.
    pub max_steps: Option<u64>,
    /// The most threads to use. Results do not depend on it.
    pub threads: Option<usize>,
    /// Whether to look for races and uninitialised values.
    pub sanitize: bool,
    /// Where to write the schedule, in the Chrome trace format.
    pub trace: Option<PathBuf>,
    /// Firmware whose tables route a NEFF's POOL instructions, in place of the published ones.
    pub firmware: Option<PathBuf>,
    /// The seed of a random legal schedule to follow.
    pub shuffle: Option<u64>,
    /// The instruction to stop before, as `[SUBGRAPH:]ENGINE:SLOT`. The outputs are then the `dumps`.
    pub stop_at: Option<String>,
    /// Ranges of on-chip memory, as `MEMORY[:OFFSET+BYTES][:TYPE][:pFIRST+COUNT]`. All of it if empty.
    pub dumps: Vec<String>,
}

impl NeffOptions {
    /// The step limit unless another is set.
    pub const DEFAULT_MAX_STEPS: u64 = Options::DEFAULT_STEP_LIMIT;

    pub(super) fn record(&self, request: Request) -> Request {
        request
            .option("max-steps", self.max_steps)
            .option("sanitize", self.sanitize)
            .option("shuffle", self.shuffle)
            .option("stop-at", &self.stop_at)
            .option("dump", Some(&self.dumps).filter(|dumps| !dumps.is_empty()))
    }
}

/// The value of the `run.work` fact.
#[derive(Debug, Serialize, Deserialize)]
pub struct WorkFact {
    /// The instructions executed.
    pub instructions: u64,
    /// The DMA transfers completed.
    pub transfers: u64,
    /// The multiplications and additions of all matrix products.
    pub matmul_flops: u64,
}

pub(super) struct Simulated {
    /// Kept for its debug information, which is read only when there is something to report.
    file: File,
    /// A model that cannot be loaded is a finding of each run, like an instruction that cannot be executed.
    program: std::result::Result<Program, Fault>,
}

impl Simulated {
    pub fn load(file: File, settings: &Settings) -> Result<Self> {
        let neff = formats::neff::open(&file, Keep::Program, settings)?;
        let needed = neff.tensors.iter().map(|tensor: &TensorInfo| tensor.bytes).fold(0, u64::saturating_add);
        // Refused here, because inputs are made before the simulator counts its memory.
        let program = if needed > memory_limit(settings) { Err(Fault::Memory { needed }) } else { Program::load(neff) };
        Ok(Self { file, program })
    }
}

/// Tensors and scratch are the job itself, so they may take a core's device memory whatever the limit for members.
fn memory_limit(settings: &Settings) -> u64 {
    settings.limits.memory.max(Options::DEFAULT_MEMORY_LIMIT)
}

impl Backend for Simulated {
    fn inputs(&self, given: &[TensorSpec], options: &RunOptions) -> Result<Vec<TensorSpec>> {
        if !options.shapes.is_empty() {
            return Err(Error::usage(
                "--shape is for an ONNX model; the shapes of a NEFF were fixed when it was compiled",
            ));
        }
        Ok(self.program.as_ref().map_or(given, Program::inputs).to_vec())
    }

    fn outputs(&self, options: &RunOptions) -> Result<Option<Vec<TensorSpec>>> {
        if options.neff.sanitize && options.neff.shuffle.is_some() {
            return Err(Error::usage("--sanitize covers every schedule in one run, so it takes no --shuffle"));
        }
        let Ok(program) = &self.program else { return Ok(None) };
        Ok(Some(Stop::parse(&options.neff, program)?.map_or_else(|| program.outputs().to_vec(), |stop| stop.specs())))
    }

    fn execute(&self, inputs: Vec<Tensor>, job: &mut Job) -> Result<Option<Tensors>> {
        let (options, settings) = (&job.options.neff, job.settings);
        let debug = DebugInfo::new(&self.file, settings);
        let reporter = Reporter::new(&debug);
        let program = match &self.program {
            Ok(program) => program,
            Err(fault) => {
                reporter.fault(fault, job);
                return Ok(None);
            }
        };
        let firmware = Firmware::open(options.firmware.as_deref(), settings, &mut job.ledger)?;
        let tables = Tables::of(program.neff(), firmware.as_ref())?;
        tables.iter().for_each(|tables| drop(tables.state(program.neff(), self.file.id, &mut job.ledger)));
        // Routes are settled when a program is decoded, so other tables take another decoding.
        let rerouted = match tables.filter(|_| firmware.is_some()) {
            Some(tables) => {
                let neff = formats::neff::open(&self.file, Keep::Program, settings)?;
                Some(Program::load_with(neff, Some(tables.dispatch)).map_err(|fault| self.file.error(fault))?)
            }
            None => None,
        };
        let program = rerouted.as_ref().unwrap_or(program);
        let stop = Stop::parse(options, program)?;
        let mut sanitizer = options.sanitize.then(|| Sanitizer::new(program));
        let mut trace = options.trace.as_ref().map(|path| (path, Trace::new(program)));
        let watching = [
            sanitizer.as_mut().map(|it| it as &mut dyn Observer),
            trace.as_mut().map(|(_, it)| it as &mut dyn Observer),
        ];
        let result = simulate(program, inputs, Observers(watching.into_iter().flatten().collect()), stop.as_ref(), job);

        match &result {
            Ok(outcome) => reporter.outcome(program, outcome, stop.as_ref().map(|stop| stop.place), job),
            Err(fault) => reporter.fault(fault, job),
        }
        if let Some(sanitizer) = sanitizer {
            let finished = result.as_ref().is_ok_and(|outcome| outcome.snapshot.is_none());
            defects::report(program, &sanitizer.finish(finished), finished, &reporter, job);
        }
        if let Some((path, trace)) = trace {
            let written = output::write_with(path, |out| trace.write(out, &|place| reporter.origin(place)));
            written.map_err(|error| Error::output(path, error))?;
            reporter.trace(&trace, job);
        }
        match (result, stop) {
            (Ok(outcome), None) => Ok(Some(outcome.outputs)),
            (Ok(Outcome { snapshot: Some(snapshot), .. }), Some(stop)) => stop.read(&snapshot).map(Some),
            _ => Ok(None),
        }
    }
}

fn simulate(
    program: &Program,
    inputs: Vec<Tensor>,
    mut observers: Observers,
    stop: Option<&Stop>,
    job: &Job,
) -> std::result::Result<Outcome, Fault> {
    let options = &job.options.neff;
    let step_limit = options.max_steps.unwrap_or(NeffOptions::DEFAULT_MAX_STEPS);
    let mut shuffled = options.shuffle.map(Shuffled::new);
    let mut progress = |progress: npuscope_simulator::Progress| {
        // Only a loop takes more steps than there are slots, and then only the limit bounds it.
        let total = if progress.steps <= progress.slots { progress.slots } else { step_limit };
        job.settings.progress.set_steps(progress.steps, total);
        ControlFlow::Continue(())
    };
    let defaults = Options::default();
    program.run(
        inputs,
        Options {
            step_limit,
            memory_limit: memory_limit(job.settings),
            threads: options.threads.unwrap_or(defaults.threads),
            stop_at: stop.map(|stop| stop.place),
            scheduler: shuffled.as_mut().map(|it| it as _),
            observer: (!observers.0.is_empty()).then_some(&mut observers as _),
            progress: Some(&mut progress),
            ..defaults
        },
    )
}
