//! Matching the tensors that a user gives with those that a model has.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use crate::file::Entry;
use crate::{Comparison, Dtype, Tensor, TensorError, TensorFile, TensorSpec, Tensors, compare, convert};

/// Reads the inputs that `wanted` describes from `files`, in that order.
///
/// float32 is accepted for a narrower float. Any other difference of name, shape or type is an error.
pub fn bind(wanted: &[TensorSpec], files: &[TensorFile]) -> Result<Vec<Tensor>, TensorError> {
    let (entries, given) = offered(wanted, files);
    let places = match_inputs(wanted, &given)?;
    wanted.iter().zip(places).map(|(spec, place)| entries[place].0.read(entries[place].1, spec.dtype)).collect()
}

/// Like [`bind`], for tensors that are in memory already.
pub fn conform(wanted: &[TensorSpec], tensors: Tensors) -> Result<Vec<Tensor>, TensorError> {
    let given: Vec<_> = tensors.iter().map(|(name, tensor)| tensor.spec(name)).collect();
    match_inputs(wanted, &given)?;
    let mut by_name: HashMap<_, _> = tensors.into_iter().collect();
    let narrowed = |(tensor, dtype): (Tensor, Dtype)| {
        if tensor.dtype == dtype {
            return Ok(tensor);
        }
        let mut narrow = Tensor::zeroed(dtype, &tensor.shape)?;
        convert::cast(tensor.dtype, &tensor.data, dtype, &mut narrow.data);
        Ok(narrow)
    };
    wanted.iter().filter_map(|spec| Some((by_name.remove(&spec.name)?, spec.dtype))).map(narrowed).collect()
}

/// Reference values for some or all of a model's outputs.
pub struct Expected<'a> {
    entries: HashMap<String, (&'a TensorFile, &'a Entry)>,
}

impl<'a> Expected<'a> {
    /// Checks that each tensor in `files` has the name and shape of one of `outputs`.
    ///
    /// Its type may be any float for a float, and any integer for an integer.
    pub fn new(outputs: &[TensorSpec], files: &'a [TensorFile]) -> Result<Self, TensorError> {
        let (entries, given) = offered(outputs, files);
        let mut problems =
            differences(outputs, &given, "output", |given, wanted| given.is_float() == wanted.is_float());
        if given.is_empty() {
            problems.push("no tensor is given".to_owned());
        }
        report(problems, "the expected values do not fit the model", "outputs", outputs)?;
        Ok(Self { entries: given.into_iter().map(|spec| spec.name).zip(entries).collect() })
    }

    /// Compares the output called `name` with its reference, if it has one.
    pub fn compare(&self, name: &str, output: &Tensor) -> Result<Option<Comparison>, TensorError> {
        let Some((file, entry)) = self.entries.get(name) else { return Ok(None) };
        Ok(Some(compare(output, &file.read(entry, entry.layout.dtype_for(output.dtype))?)))
    }
}

/// Every array in `files`, and what it is offered as. An array without a name stands for a model's only tensor.
fn offered<'a>(wanted: &[TensorSpec], files: &'a [TensorFile]) -> (Vec<(&'a TensorFile, &'a Entry)>, Vec<TensorSpec>) {
    let types: HashMap<_, _> = wanted.iter().map(|spec| (&spec.name, spec.dtype)).collect();
    let offer = |file: &'a TensorFile, entry: &'a Entry| {
        let mut spec = entry.spec();
        if let (true, [only]) = (file.anonymous, wanted) {
            spec.name.clone_from(&only.name);
        }
        spec.dtype = entry.layout.dtype_for(*types.get(&spec.name).unwrap_or(&spec.dtype));
        ((file, entry), spec)
    };
    files.iter().flat_map(|file| file.entries.iter().map(move |entry| offer(file, entry))).unzip()
}

/// For each wanted tensor, its place in `given`.
fn match_inputs(wanted: &[TensorSpec], given: &[TensorSpec]) -> Result<Vec<usize>, TensorError> {
    let fits = |given, wanted: Dtype| given == wanted || (given == Dtype::F32 && wanted.is_narrow_float());
    let mut problems = differences(wanted, given, "input", fits);
    let places: HashMap<_, _> = given.iter().map(|spec| &spec.name).zip(0..).collect();
    let missing = wanted.iter().filter(|spec| !places.contains_key(&spec.name));
    problems.extend(missing.map(|spec| format!("{} is missing", spec.name)));
    report(problems, "the inputs do not fit the model", "inputs", wanted)?;
    Ok(wanted.iter().map(|spec| places[&spec.name]).collect())
}

fn differences(wanted: &[TensorSpec], given: &[TensorSpec], role: &str, fits: fn(Dtype, Dtype) -> bool) -> Vec<String> {
    let wanted: HashMap<_, _> = wanted.iter().map(|spec| (&spec.name, spec)).collect();
    let mut seen = HashSet::new();
    let problem = |TensorSpec { name, dtype, shape }: &TensorSpec| match wanted.get(name) {
        _ if !seen.insert(name.clone()) => Some(format!("{name} is given twice")),
        None => Some(format!("the model has no {role} called {name}")),
        Some(spec) if spec.shape == *shape && fits(*dtype, spec.dtype) => None,
        Some(spec) => Some(format!("{name} is {dtype}{shape:?}, expected {}{:?}", spec.dtype, spec.shape)),
    };
    given.iter().filter_map(problem).collect()
}

fn report(problems: Vec<String>, headline: &str, role: &str, wanted: &[TensorSpec]) -> Result<(), TensorError> {
    if problems.is_empty() {
        return Ok(());
    }
    Err(TensorError::Mismatch(format!("{headline}:{}\nits {role} are:{}", listed(&problems), listed(wanted))))
}

fn listed(items: &[impl std::fmt::Display]) -> String {
    const MOST: usize = 12;
    let mut text = String::new();
    for item in items.iter().take(MOST) {
        let _ = write!(text, "\n  {item}");
    }
    if items.len() > MOST {
        let _ = write!(text, "\n  and {} more", items.len() - MOST);
    }
    text
}
