//! `verify`: does a saved ledger still follow from these files?

mod compare;
mod inputs;

use std::path::{Path, PathBuf};

use inputs::Inputs;
use npuscope_ledger::{Ledger, Request};
use npuscope_vivante::chip::{PartialIdentity, Profile, RowFact, Word};

use crate::{
    CheckOptions, ChipOptions, Error, Result, Settings, ShowOptions, chip,
    package::{Package, Reading, locate},
    saved,
};

/// The options of [`verify`].
#[derive(Clone, Debug, Default)]
pub struct VerifyOptions {
    /// The chip that the ledger has to be about.
    pub chip: Option<String>,
}

/// Hashes `paths` again, repeats the request of the ledger saved at `ledger`, and names what no longer holds.
///
/// Only `paths` are read. The paths inside the ledger are names to look for, and are never opened by themselves.
pub fn verify(ledger: &Path, paths: &[PathBuf], options: &VerifyOptions, settings: &Settings) -> Result<Ledger> {
    let input = locate(ledger, settings)?;
    let saved = saved::load(&input)?;
    let inputs = Inputs::assign(&saved, paths)?;
    if let Some(query) = &options.chip {
        require_chip(&saved, query, &inputs, settings).map_err(|error| match error {
            Error::Usage(reason) => Error::input(&input.path, reason),
            other => other,
        })?;
    }

    let repeated = repeat(&saved, &inputs, settings)?;
    let is_repeated = repeated.is_some();
    let fresh = repeated.map_or_else(|| list(&inputs, settings), Ok)?;
    let outcome = compare::Comparison::new(&saved, &fresh, &inputs, is_repeated).run(settings);

    let request = Request { query: options.chip.clone(), ..Request::new("verify") };
    let mut result =
        settings.ledger(request.option("ledger", &input.path).option("saved-command", &saved.request.command));
    result.absorb(fresh, "");
    outcome.add_to(&mut result);
    Ok(result)
}

/// The ledger that the saved request gives today; `None` if it cannot be repeated.
fn repeat(saved: &Ledger, inputs: &Inputs, settings: &Settings) -> Result<Option<Ledger>> {
    let request = &saved.request;
    let query = match &request.query {
        Some(name) if request.value("query-is-file") == Some(true) => {
            inputs.named(name).map(|path| path.display().to_string())
        }
        Some(text) if chip::names_a_file(text) => return Ok(None),
        text => text.clone(),
    };
    let fresh = match (request.command.as_str(), &inputs.given()[..]) {
        ("scan", paths) => crate::scan(paths, settings),
        _ if !inputs.is_whole() => return Ok(None),
        ("show", [path]) => crate::show(path, &ShowOptions::default(), settings),
        ("chip", _) => chip::chip(query.as_deref(), &inputs.chip_options(request), settings),
        ("config", _) => chip::config(&query.unwrap_or_default(), None, &inputs.chip_options(request), settings),
        ("check", [path, ..]) => {
            let firmware = request.value::<String>("firmware").and_then(|name| inputs.named(&name)).map(Into::into);
            // A runtime that is no input is a release's name, unless a file here happens to be called so.
            let runtime = request.value::<[String; 1]>("runtime").and_then(|[name]| match inputs.named(&name) {
                Some(path) => Some(path.into()),
                None => (!chip::names_a_file(&name) && !Path::new(&name).exists()).then(|| name.into()),
            });
            let options = CheckOptions::recorded_in(request, query, inputs.chip_options(request));
            crate::check(path, &CheckOptions { firmware, runtime, ..options }, settings)
        }
        _ => return Ok(None),
    };
    match fresh {
        // With an option left out, the answer would be to another question.
        Ok(fresh) => {
            let is_asked_again =
                |option: &String| option.starts_with("max-") || fresh.request.options.contains_key(option);
            Ok(request.options.keys().all(is_asked_again).then_some(fresh))
        }
        Err(error @ Error::Path(_)) => Err(error),
        // An input that has changed beyond recognition still has a hash to compare.
        Err(_) => Ok(None),
    }
}

/// The inputs with all that a scan says of them.
fn list(inputs: &Inputs, settings: &Settings) -> Result<Ledger> {
    let mut ledger = settings.ledger(Request::new("scan"));
    for path in inputs.given() {
        Package::of_input(&locate(path, settings)?, Reading::LISTING, settings, &mut ledger);
    }
    Ok(ledger)
}

/// Refuses a ledger that is not about the chip that `query` names.
fn require_chip(saved: &Ledger, query: &str, inputs: &Inputs, settings: &Settings) -> Result<()> {
    let asked: PartialIdentity = saved
        .value(Profile::IDENTITY)
        .ok_or_else(|| Error::usage("at facts: there is no chip.identity, so this is no profile of a Vivante chip"))?;
    let chip = saved.value::<RowFact>(RowFact::NAME).map_or(asked, |row| asked.or(row.identity));
    let resolve = |options| chip::resolve(query, &options, settings, &mut settings.ledger(Request::default()));
    // Reading an SDK is slow, and only its own catalog names need it.
    let wanted =
        resolve(ChipOptions::default()).or_else(|_| resolve(inputs.chip_options(&saved.request)))?.query.identity;
    let fits = match chip.or(wanted).complete() {
        Some(whole) => wanted.fits_family_of(whole),
        None => wanted.known().all(|(word, value)| chip[word].is_none_or(|own| own == value)),
    };
    if fits && (chip[Word::Customer].is_some() || wanted[Word::Customer].is_none()) {
        return Ok(());
    }
    Err(Error::usage(format!(
        "at the fact chip.identity: this is a profile for another chip, {chip}; {query} is {wanted}"
    )))
}
