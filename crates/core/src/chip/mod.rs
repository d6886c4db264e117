//! `chip` and `config`, and the one way from a query to a chip that every other command uses.

mod config;

use std::{
    borrow::Cow,
    path::{Path, PathBuf},
};

pub use config::{CandidateFact, config, manifest_path};
use npuscope_binary::elf;
use npuscope_ledger::{EvidenceClass, Ledger, PATH_SEPARATOR, Request, text};
use npuscope_neuron::q7::profile;
use npuscope_vivante::{
    chip::{
        Board, Header, Knowledge, Observation, PartialIdentity, Profile, Query, QueryError, QueryKind, Reference,
        RowFact,
    },
    nbg::Nbg,
    sdk::{Library, Sdk},
};
use rayon::prelude::*;

use crate::{
    Error, Result, Settings,
    formats::chip_table,
    package::{File, Package, Reading},
    q7,
};

/// Where facts about chips come from, beyond the built-in data.
#[derive(Clone, Debug, Default)]
pub struct ChipOptions {
    /// SDKs or single libraries. The first that knows the chip answers, and the others can confirm it.
    pub sdks: Vec<PathBuf>,
    /// More `gc_feature_database.h` files.
    pub headers: Vec<PathBuf>,
    /// More board files.
    pub boards: Vec<PathBuf>,
    /// A device's log or capability record, to compare with the table.
    pub log: Option<PathBuf>,
}

/// The profile of the chip that `query` names or, with no query, the list of chips.
pub fn chip(query: Option<&str>, options: &ChipOptions, settings: &Settings) -> Result<Ledger> {
    if let Some(profile) = query.and_then(|query| q7::profile(query, settings)) {
        return Ok(profile);
    }
    let mut ledger = settings.ledger(Request { query: query.map(String::from), ..Request::new("chip") });
    let chips = Chips::load(options, settings, &mut ledger)?.with_every_table()?;
    match (query, &chips.log) {
        (Some(query), _) => chips.profile(query, settings, &mut ledger)?.record(&mut ledger),
        (None, Some(log)) => Profile::of(chips.read_file(log)?, chips.knowledge()).record(&mut ledger),
        (None, None) => {
            drop(ledger.add_facts(chips.knowledge().list().into_iter().chain([profile::generations_fact()])))
        }
    }
    Ok(ledger)
}

/// The chip that `query` names, for a command that is about something else.
///
/// The ledger gets the files that were read, the facts that say which chip it is, and any warnings.
pub(crate) fn resolve(query: &str, options: &ChipOptions, settings: &Settings, ledger: &mut Ledger) -> Result<Profile> {
    let profile = Chips::load(options, settings, ledger)?.profile(query, settings, ledger)?;
    profile.cite(ledger);
    Ok(profile)
}

/// The chip tables, catalogs and versions among the files that were kept of `package`.
pub(crate) fn sdk_of(package: &Package, ledger: &Ledger) -> Sdk {
    let files = package.files_of(chip_table::NAME);
    let libraries: Vec<_> = files.par_iter().filter_map(|file| Some((file.id, Library::read(&file.bytes)?))).collect();
    let mut sdk = Sdk::new(&ledger.artifact(package.root).path);
    for (id, library) in libraries {
        sdk.add(id, ledger.artifact(id).file_name(), library);
    }
    sdk
}

/// The files that [`ChipOptions`] names, read.
pub(crate) struct Chips {
    reference: Cow<'static, Reference>,
    /// The SDKs that hold a chip table.
    pub sdks: Vec<Sdk>,
    /// The name of an SDK that holds none. It may be there for its type tables.
    without_table: Option<String>,
    log: Option<File>,
}

impl Chips {
    /// Reads the files into `ledger`, and records their names in its request.
    pub fn load(options: &ChipOptions, settings: &Settings, ledger: &mut Ledger) -> Result<Self> {
        let mut open = |option: &str, kind: &str, path: &Path| {
            File::open(path, kind, settings, ledger).inspect(|file| record_input(option, &file.path, ledger))
        };
        let mut reference = Cow::Borrowed(Reference::built_in());
        for path in &options.headers {
            let file = open("header", "c-header", path)?;
            reference.to_mut().add_header(Header::parse(&file.path, &file.bytes).map_err(|error| file.error(error))?);
        }
        for path in &options.boards {
            let file = open("boards", "board-table", path)?;
            reference.to_mut().add_boards(Board::parse_all(&file.bytes).map_err(|error| file.error(error))?);
        }
        let log = options.log.as_ref().map(|path| open("log", "log", path)).transpose()?;

        let mut chips = Self { reference, sdks: Vec::new(), without_table: None, log };
        for path in &options.sdks {
            let sdk = sdk_of(&Package::open(path, Reading::NPU_CONTENT, settings, ledger)?, ledger);
            record_input("sdk", &sdk.name, ledger);
            match sdk.table() {
                Some(_) => chips.sdks.push(sdk),
                None => chips.without_table = Some(sdk.name),
            }
        }
        Ok(chips)
    }

    /// Refuses an SDK without a chip table, where its table is all that it was named for.
    fn with_every_table(self) -> Result<Self> {
        let advice = "no chip table was found in it; name an SDK, libNNArchPerf.so, libGAL.so or galcore.ko";
        self.without_table.clone().map_or(Ok(self), |name| Err(Error::input(name, advice)))
    }

    pub fn knowledge(&self) -> Knowledge<'_> {
        Knowledge { reference: &self.reference, sdks: &self.sdks }
    }

    /// Looks `query` up. If it names a file, that file joins the ledger; nothing else is added.
    pub fn profile(&self, query: &str, settings: &Settings, ledger: &mut Ledger) -> Result<Profile> {
        Ok(self.profile_and_file(query, settings, ledger)?.0)
    }

    /// The same, with the file that `query` names.
    pub fn profile_and_file(
        &self,
        query: &str,
        settings: &Settings,
        ledger: &mut Ledger,
    ) -> Result<(Profile, Option<File>)> {
        let file =
            names_a_file(query).then(|| File::open(query.as_ref(), "chip-query", settings, ledger)).transpose()?;
        let mut read = if let Some(file) = &file {
            // A request holds no host path.
            ledger.request.query = ledger.request.query.take().map(|_| file.path.clone());
            ledger.request.options.insert("query-is-file".into(), true.into());
            self.read_file(file)?
        } else {
            Query::of_text(query, self.knowledge()).map_err(|error| match error {
                QueryError::Unknown { .. } => match q7::nearest_name(query) {
                    Some(name) if name.eq_ignore_ascii_case(query) => {
                        Error::usage(format!("{name} is a Neuron chip, and this needs a VeriSilicon one"))
                    }
                    Some(name) => Error::usage(format!("{error}\nThe nearest Neuron name is {name}.")),
                    None => Error::usage(error),
                },
                _ => Error::input("the query", error),
            })?
        };
        if let Some(log) = &self.log {
            if read.observation.is_some() {
                return Err(Error::usage("the query is a log already; join the two logs, or leave --log out"));
            }
            let observed = Observation::read(&text::decode(&log.bytes), log.subject().whole(), self.knowledge());
            read.observation = Some(observed.map_err(|error| log.error(error))?.0);
        }
        Ok((Profile::of(read, self.knowledge()), file))
    }

    fn read_file(&self, file: &File) -> Result<Query> {
        if let Some(Nbg { target, .. }) = Nbg::parse(&file.bytes) {
            let (chip, source) = (PartialIdentity::of_customer(target), file.subject().source(0..12));
            return Ok(Query::new(QueryKind::Model, chip, EvidenceClass::StaticVerified, source));
        }
        if file.bytes.starts_with(elf::MAGIC) {
            return Err(file.error("a library is no query; name it with --sdk"));
        }
        if Ledger::is_claimed_by(&file.bytes) {
            let saved = Ledger::load(&file.bytes).map_err(|error| file.error(error))?;
            let asked: PartialIdentity = saved
                .value(Profile::IDENTITY)
                .ok_or_else(|| file.error("this ledger is no profile of a Vivante chip"))?;
            let chip = saved.value::<RowFact>(RowFact::NAME).map_or(asked, |row| asked.or(row.identity));
            return Ok(Query::new(QueryKind::Profile, chip, EvidenceClass::Carried, file.subject().whole()));
        }
        Query::of_file(&file.path, file.subject(), self.knowledge()).map_err(|error| file.error(error))
    }
}

/// A folder is never a query, so one that is called like a board does not hide the board.
pub(crate) fn names_a_file(query: &str) -> bool {
    let outermost = Path::new(query.split(PATH_SEPARATOR).next().unwrap_or(query));
    query == "-" || (outermost.exists() && !Path::new(query).is_dir())
}

/// Appends an input's name to the list of a repeatable option.
pub(crate) fn record_input(option: &str, name: &str, ledger: &mut Ledger) {
    let names = ledger.request.options.entry(option.into()).or_insert_with(|| serde_json::json!([]));
    if let Some(names) = names.as_array_mut() {
        names.push(name.into());
    }
}
