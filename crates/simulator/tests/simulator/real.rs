//! Compiled models against references from XLA and NumPy.

use std::path::{Path, PathBuf};

use npuscope_neuron::neff::Neff;
use npuscope_simulator::{Options, Program, Sanitizer, Shuffled};
use npuscope_tensor::{Expected, TensorFile, Tensors, bind};

fn folder(variable: &str) -> PathBuf {
    std::env::var_os(variable).unwrap_or_else(|| panic!("set {variable}")).into()
}

/// The named columns of each row of a table.
fn table<const N: usize>(path: &Path, names: [&str; N]) -> Vec<[String; N]> {
    let text = std::fs::read_to_string(path).unwrap();
    let mut rows = text.lines().map(|line| line.split('\t').collect::<Vec<_>>());
    let header = rows.next().unwrap();
    let columns = names.map(|name| header.iter().position(|it| *it == name).unwrap());
    rows.map(|row| columns.map(|column| row[column].to_owned())).collect()
}

/// The largest error of any output. The sanitizer must find nothing, and the outputs must not depend on the schedule
/// or on the number of threads.
fn error(model: &Path, tensors: &Path) -> f64 {
    let program = Program::load(Neff::parse(&std::fs::read(model).unwrap()).unwrap()).unwrap();
    let run = |options| -> Tensors {
        let inputs = bind(program.inputs(), &[TensorFile::open(&tensors.join("inputs.npz")).unwrap()]).unwrap();
        let outcome = program.run(inputs, options).unwrap_or_else(|fault| panic!("{}: {fault}", model.display()));
        assert_eq!(outcome.assumptions, [], "{}", model.display());
        outcome.outputs
    };
    let (mut sanitizer, mut shuffled) = (Sanitizer::new(&program), Shuffled::new(1));
    let outputs = run(Options { observer: Some(&mut sanitizer), ..Options::default() });
    let again = run(Options { threads: 1, scheduler: Some(&mut shuffled), ..Options::default() });
    assert!(outputs == again, "{} gives two results", model.display());
    assert_eq!(sanitizer.finish(true), [], "{}", model.display());

    let files = [TensorFile::open(&tensors.join("expected.npz")).unwrap()];
    let expected = Expected::new(program.outputs(), &files).unwrap();
    let errors = outputs.iter().map(|(name, output)| expected.compare(name, output).unwrap().unwrap().error());
    errors.map(f64::abs).max_by(f64::total_cmp).unwrap()
}

#[test]
#[ignore = "needs NPUSCOPE_CORPUS"]
fn real_models_match_their_stored_references() {
    let corpus = folder("NPUSCOPE_CORPUS").join("neff");
    let cases = table(&corpus.join("cases.tsv"), ["case", "tensors_stored", "tolerance"]);
    let stored: Vec<_> = cases.iter().filter(|[_, stored, _]| stored == "yes").collect();
    assert!(!stored.is_empty());
    for [case, _, tolerance] in stored {
        let error = error(&corpus.join(case).join("model.neff"), &corpus.join(case));
        assert!(error <= tolerance.parse().unwrap(), "{case} is off by {error:e}");
    }
}

/// The references are made by the corpus's `neff_case.py`, in `NPUSCOPE_EXTERNAL/neff-cases/<case or 12 hex digits>`.
#[test]
#[ignore = "needs NPUSCOPE_CORPUS and NPUSCOPE_EXTERNAL, and a release build"]
fn external_models_match_their_generated_references() {
    let (corpus, external) = (folder("NPUSCOPE_CORPUS"), folder("NPUSCOPE_EXTERNAL"));
    let mut cases = Vec::new();
    for [case, stored, tolerance] in table(&corpus.join("neff/cases.tsv"), ["case", "tensors_stored", "tolerance"]) {
        cases.extend((stored == "no").then(|| (corpus.join("neff").join(&case).join("model.neff"), case, tolerance)));
    }
    for [path, hash, tolerance] in table(&corpus.join("external/neff.tsv"), ["path", "sha256", "tolerance"]) {
        let model = external.join("neff").join(&hash[..12]).join(Path::new(&path).file_name().unwrap());
        cases.push((model, hash[..12].to_owned(), tolerance));
    }
    let miss = |(model, case, tolerance): &(PathBuf, String, String)| {
        let (tolerance, tensors) = (tolerance.parse::<f64>().ok()?, external.join("neff-cases").join(case));
        let error = error(model, &tensors);
        (error > tolerance || error.is_nan()).then(|| format!("{case} is off by {error:e}"))
    };
    assert_eq!(cases.iter().filter_map(miss).collect::<Vec<_>>(), [""; 0]);
}
