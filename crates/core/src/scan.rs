//! `scan` and `show`: what is inside.

use std::path::Path;

use npuscope_ledger::{Ledger, Request};
use npuscope_unpack::Names;
use rayon::prelude::*;

use crate::{
    Result, Settings,
    formats::{Candidate, FORMATS, op_types},
    package::{Package, Reading, Recognisers, locate},
};

/// Lists and hashes everything below `paths`, and recognises the NPU content.
pub fn scan(paths: &[impl AsRef<Path> + Sync], settings: &Settings) -> Result<Ledger> {
    let recognisers = Recognisers::new(settings);
    let unpacker = recognisers.unpacker();
    let read = |path: &_| Ok(unpacker.walk(&unpacker.locate(AsRef::as_ref(path))?));
    let trees: Vec<Result<_>> = match paths {
        [only] => vec![read(only)],
        _ => paths.par_iter().map(read).collect(),
    };
    let mut ledger = settings.ledger(Request::new("scan"));
    let mut names = Names::default();
    for tree in trees {
        let tree = tree?;
        let path = names.unique(&tree.name);
        Package::of_tree(tree, path, &mut ledger);
    }
    crate::formats::firmware::reconcile(&mut ledger);
    Ok(ledger)
}

/// The options of [`show`].
#[derive(Clone, Debug, Default)]
pub struct ShowOptions {
    /// Operators whose accepted types are wanted, in place of everything else.
    pub operators: Vec<String>,
}

/// Everything that is known about one artifact, which is the ledger's first, and a scan of what it holds.
pub fn show(path: &Path, options: &ShowOptions, settings: &Settings) -> Result<Ledger> {
    if !options.operators.is_empty() || op_types::built_in(path).is_some() {
        return op_types::show_operators(path, &options.operators, settings);
    }
    let mut ledger = settings.ledger(Request::new("show"));
    let input = locate(path, settings)?;
    let is_input = |file: &Candidate, _| input.bytes().is_some_and(|bytes| std::ptr::eq(&bytes[..], &file.bytes[..]));
    let package = Package::of_input(&input, Reading { keep: &is_input, ..Reading::LISTING }, settings, &mut ledger);
    if let Some(file) = package.files.first().filter(|file| file.id == package.root) {
        for format in FORMATS.iter().filter(|format| file.formats.contains(&format.name())) {
            format.show(file, options, &mut ledger)?;
        }
    }
    Ok(ledger)
}
