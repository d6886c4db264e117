//! What a run's ledger says about its outputs.

use npuscope_ledger::{ArtifactId, Check, Digest, Status, text::count};
use npuscope_tensor::{Comparison, Dtype, Expected, Tensor, TensorFile, Tensors, ValueRange};
use serde::{Deserialize, Serialize};

use super::Job;
use crate::Result;

/// The value of a `run.output` fact.
#[derive(Debug, Serialize, Deserialize)]
pub struct OutputFact {
    /// Its name.
    pub name: String,
    /// Its element type.
    pub dtype: String,
    /// Outermost axis first.
    pub shape: Vec<usize>,
    /// The digest of its elements, in their own type.
    pub sha256: Option<Digest>,
    /// Its smallest and largest finite element, if it has one.
    pub range: Option<[f32; 2]>,
    /// The number of NaNs and infinities.
    pub non_finite: Option<u64>,
}

/// The value of a `run.comparison` fact.
#[derive(Debug, Serialize, Deserialize)]
pub struct ComparisonFact {
    /// The output's name.
    pub name: String,
    /// The largest difference over the largest expected value. Null where only one side is finite.
    pub error: Option<f64>,
    /// The largest error that passes.
    pub tolerance: f64,
    /// Whether it passes.
    pub within: bool,
    /// The element that differs most, unless none differs.
    pub worst: Option<String>,
}

pub(super) fn describe(outputs: &Tensors, job: &mut Job) {
    let detailed = !job.settings.text_only;
    // The range is what a person sees of outputs that go nowhere else.
    let ranged = detailed || (job.options.outputs.is_none() && job.options.expect.is_empty());
    for (name, tensor) in outputs {
        let values = ranged.then(|| ValueRange::of(tensor));
        job.state(
            "run.output",
            OutputFact {
                name: name.clone(),
                dtype: tensor.dtype.to_string(),
                shape: tensor.shape.clone(),
                sha256: detailed.then(|| Digest::of(&tensor.data)),
                range: values.filter(|it| it.min <= it.max).map(|it| [it.min, it.max]),
                non_finite: values.map(|it| it.non_finite),
            },
        );
    }
}

/// Adds the check `run.expect`.
pub(super) fn judge(outputs: &Tensors, files: &[TensorFile], job: &mut Job) -> Result<()> {
    let specs: Vec<_> = outputs.iter().map(|(name, tensor)| tensor.spec(name)).collect();
    let expected = Expected::new(&specs, files)?;
    let mut compared = Vec::new();
    for (name, tensor) in outputs {
        if let Some(comparison) = expected.compare(name, tensor)? {
            let tolerance = job.options.tolerance.unwrap_or(default_tolerance(tensor.dtype));
            compared.push(ComparisonFact::new(name, tensor, comparison, tolerance));
        }
    }
    let facts: Vec<_> = compared.iter().map(|fact| job.state("run.comparison", fact)).collect();

    let error = |fact: &&ComparisonFact| fact.error.unwrap_or(f64::INFINITY);
    let failures = compared.iter().filter(|fact| !fact.within);
    let (failed, all) = (failures.clone().count(), count(outputs.len(), "output"));
    let (status, summary, code, fix) = match failures.max_by(|a, b| error(a).total_cmp(&error(b))) {
        Some(ComparisonFact { name, worst, .. }) => (
            Status::Fail,
            format!("{failed} of {all} beyond the tolerance; {name}{}", worst.as_deref().unwrap_or_default()),
            "run.mismatch",
            "Check that the expected values come from these inputs. A model that computes in 16 bits needs a --tolerance of about 2e-2.",
        ),
        None => (
            if compared.len() == outputs.len() { Status::Pass } else { Status::Limited },
            format!(
                "{} of {all} compared; the largest error is {:.1e}",
                compared.len(),
                compared.iter().map(|it| error(&it)).fold(0.0, f64::max)
            ),
            "run.not_compared",
            "Give expected values for the other outputs too.",
        ),
    };
    job.ledger.add_check(Check::new("run.expect", status, summary).about(ArtifactId(0)).resting_on(facts), code, fix);
    Ok(())
}

/// About what a different order of summing costs in each type.
fn default_tolerance(dtype: Dtype) -> f64 {
    match dtype.size() {
        _ if !dtype.is_float() => 0.0,
        1 => 0.125,
        2 => 2e-2,
        _ => 1e-4,
    }
}

impl ComparisonFact {
    fn new(name: &str, tensor: &Tensor, comparison: Comparison, tolerance: f64) -> Self {
        let Comparison { mut place, actual, expected, .. } = comparison;
        let error = comparison.error();
        let worst = (comparison.difference > 0.0).then(|| {
            let mut index = tensor.shape.clone();
            for axis in index.iter_mut().rev() {
                (*axis, place) = (place % *axis, place / *axis);
            }
            match tensor.dtype.is_float() && tensor.dtype != Dtype::F64 {
                true => format!("{index:?} is {:?}, expected {:?}", actual as f32, expected as f32),
                false => format!("{index:?} is {actual}, expected {expected}"),
            }
        });
        Self {
            name: name.to_owned(),
            error: error.is_finite().then_some(error),
            tolerance,
            within: error <= tolerance,
            worst,
        }
    }
}
