//! Which of the user's paths stands for which input of a saved ledger.

use std::path::{Path, PathBuf};

use npuscope_ledger::{Artifact, Ledger, PATH_SEPARATOR, Request, text};

use crate::{ChipOptions, Error, Result};

/// The saved ledger's inputs in order, each with the path that stands for it now.
pub(super) struct Inputs<'a>(pub Vec<(&'a Artifact, Option<PathBuf>)>);

/// An input's name on disk, and the steps from there into containers.
fn split(input: &Artifact) -> (&str, &str) {
    input.path.split_at(input.path.find(PATH_SEPARATOR).unwrap_or(input.path.len()))
}

fn with_steps(path: &Path, steps: &str) -> PathBuf {
    let mut whole = path.as_os_str().to_owned();
    if !path.to_string_lossy().contains(PATH_SEPARATOR) {
        whole.push(steps);
    }
    whole.into()
}

impl<'a> Inputs<'a> {
    /// Pairs by name, then looks for the remaining names in any folder that was given, and pairs the rest in order.
    pub fn assign(saved: &'a Ledger, paths: &[PathBuf]) -> Result<Self> {
        let roots = saved.artifacts().iter().filter(|artifact| artifact.parent.is_none());
        let mut inputs = Self(roots.map(|root| (root, None)).collect());
        if paths.is_empty() && !inputs.0.is_empty() {
            return Err(Error::usage(format!("name the files that the ledger is about: {}", inputs.names())));
        }
        let mut unused: Vec<_> = paths.iter().collect();
        unused.retain(|path| {
            let spelled = path.to_string_lossy();
            let on_disk = Path::new(spelled.split(PATH_SEPARATOR).next().unwrap_or_default());
            let is_named_so = |root: &Artifact| on_disk.file_name().is_some_and(|name| name == split(root).0);
            !inputs.give(path, is_named_so)
        });
        unused.retain(|path| !inputs.look_inside(path));
        unused.retain(|path| !inputs.give(path, |_| true));
        match unused.first() {
            None => Ok(inputs),
            Some(extra) => {
                let has = text::count(inputs.0.len(), "input");
                Err(Error::input(
                    extra.display(),
                    format!("the ledger does not cover it; it has {has} {}", inputs.names()).trim_end(),
                ))
            }
        }
    }

    fn names(&self) -> String {
        self.0.iter().map(|(root, _)| root.path.as_str()).collect::<Vec<_>>().join(", ")
    }

    /// Gives `path` to the first open input that `fits`, if there is one.
    fn give(&mut self, path: &Path, fits: impl Fn(&Artifact) -> bool) -> bool {
        let open = self.0.iter_mut().find(|(root, given)| given.is_none() && fits(root));
        open.map(|(root, given)| *given = Some(with_steps(path, split(root).1))).is_some()
    }

    /// Gives each open input the file of its name in `folder`. Returns whether there was one.
    fn look_inside(&mut self, folder: &Path) -> bool {
        let mut found = false;
        // Loading has refused a name that leaves the folder.
        for (root, given) in self.0.iter_mut().filter(|(root, given)| given.is_none() && root.kind != "directory") {
            let (name, steps) = split(root);
            if folder.join(name).is_file() {
                (*given, found) = (Some(with_steps(&folder.join(name), steps)), true);
            }
        }
        found
    }

    /// The paths that were given, in the ledger's order.
    pub fn given(&self) -> Vec<&Path> {
        self.0.iter().filter_map(|(_, given)| given.as_deref()).collect()
    }

    /// Whether every input has a path.
    pub fn is_whole(&self) -> bool {
        self.0.iter().all(|(_, given)| given.is_some())
    }

    /// The path for the input that the ledger calls `name`.
    pub fn named(&self, name: &str) -> Option<&Path> {
        self.0.iter().find(|(root, _)| root.path == name)?.1.as_deref()
    }

    /// The sources of chip facts that `request` names.
    pub fn chip_options(&self, request: &Request) -> ChipOptions {
        let paths = |option| {
            let names = request.value::<Vec<String>>(option).unwrap_or_default();
            names.iter().filter_map(|name| self.named(name)).map(PathBuf::from).collect::<Vec<_>>()
        };
        ChipOptions { sdks: paths("sdk"), headers: paths("header"), boards: paths("boards"), log: paths("log").pop() }
    }
}
