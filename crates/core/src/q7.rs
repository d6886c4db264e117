//! The `q7` commands, `extract --prelink`, and the profile of a Neuron chip.

use std::{fs, path::Path};

use npuscope_ledger::{
    Artifact, ArtifactId, Digest, Fact, Finding, Ledger, PATH_SEPARATOR, Request, Status,
    text::{decode, nearest, printable},
};
use npuscope_neuron::{
    Chip, Generation,
    q7::{
        self, Image, Map, Slot, kernel,
        locate::{Locator, Space},
        profile::{self, GenerationRecord, Viewpoint},
        replay::Replay,
    },
};

use crate::{
    Error, Result, Settings, output,
    package::{File, locate as locate_path},
};

/// The steps and faults that a replay lists, unless all are asked for.
const MOST_LISTED: usize = 1000;

/// The generation that a query names: by a chip or code name, or as a saved ledger that states one.
pub fn generation(query: &str, settings: &Settings) -> Option<Generation> {
    Generation::from_name(query).filter(|_| !query.ends_with(".json")).or_else(|| {
        // A pipe can be read only once, and may hold another kind of query.
        let is_file = Path::new(query.split(PATH_SEPARATOR).next()?).is_file();
        let input = is_file.then(|| locate_path(query.as_ref(), settings))?.ok()?;
        Some(Ledger::load(input.bytes()?).ok()?.value::<GenerationRecord>("neuron.generation")?.name)
    })
}

/// Like [`generation`], for a command that knows no other chips.
pub(crate) fn required_generation(query: &str, settings: &Settings) -> Result<Generation> {
    generation(query, settings).ok_or_else(|| {
        let near = nearest_name(query).map(|name| format!("did you mean {name}? ")).unwrap_or_default();
        let (query, names) = (printable(query), names().collect::<Vec<_>>().join(", "));
        Error::usage(format!("`{query}` is no Neuron chip; {near}the names are {names}"))
    })
}

fn names() -> impl Iterator<Item = &'static str> {
    Chip::all().iter().map(|chip| chip.name.as_str()).chain(Generation::ALL.map(Generation::name))
}

/// The Neuron name that is spelled most like `query`, if any is near.
pub(crate) fn nearest_name(query: &str) -> Option<&'static str> {
    nearest(query, names(), 1).pop()
}

/// What `chip` answers, if `query` names a Neuron chip.
pub(crate) fn profile(query: &str, settings: &Settings) -> Option<Ledger> {
    let facts = profile::facts(generation(query, settings)?);
    let mut ledger = settings.ledger(request("chip", query));
    ledger.add_facts(facts);
    Some(ledger)
}

/// Whose view of the map is wanted.
#[derive(Clone, Debug, Default)]
pub struct ViewOptions {
    /// A Neuron chip or generation.
    pub chip: String,
    /// One Q7 core, or all.
    pub core: Option<Slot>,
    /// A NeuronCore or PREPROC cluster, such as `tpb1`; by default `tpb0`.
    pub cluster: Option<String>,
}

impl ViewOptions {
    /// The view, from which [`q7::header`] and [`q7::picture`] draw.
    pub fn viewpoint(&self, settings: &Settings) -> Result<Viewpoint> {
        let generation = required_generation(&self.chip, settings)?;
        Viewpoint::new(generation, self.cluster.as_deref(), self.core.map(Slot::core)).map_err(Error::usage)
    }

    fn request(&self, command: &str) -> Request {
        request(command, &self.chip).option("core", self.core).option("cluster", &self.cluster)
    }
}

/// A request about `chip`. Of a saved profile it keeps the name, and not the folders above it.
fn request(command: &str, chip: &str) -> Request {
    Request { query: chip.rsplit('/').next().map(Into::into), ..Request::new(command) }
}

/// `q7 map`: the address space.
pub fn map(options: &ViewOptions, settings: &Settings) -> Result<Ledger> {
    let mut ledger = settings.ledger(options.request("q7 map"));
    ledger.add_facts(options.viewpoint(settings)?.facts());
    Ok(ledger)
}

/// The options of [`locate`].
#[derive(Clone, Debug, Default)]
pub struct LocateOptions<'a> {
    /// Whose address it is.
    pub view: ViewOptions,
    /// Whether it is a SoC address even if it has only 32 bits.
    pub soc: bool,
    /// A SoC address in the HBM scratch area.
    pub scratch: Option<u64>,
    /// A library whose sections and symbols are looked up.
    pub image: Option<&'a Path>,
}

/// `q7 locate`: what is at an address, or at a register, region or symbol.
pub fn locate(address: &str, options: &LocateOptions, settings: &Settings) -> Result<Ledger> {
    let view = options.view.viewpoint(settings)?;
    let request = options.view.request("q7 locate").option("address", address).option("soc", options.soc);
    let mut ledger = settings.ledger(request.option("scratch", options.scratch.map(npuscope_ledger::Hex)));
    if options.scratch.is_some_and(|base| view.map.soc_at(base).is_none_or(|place| place.unit.family != "hbm")) {
        return Err(Error::usage("--scratch takes a SoC address in HBM"));
    }
    let file = options.image.map(|path| File::open(path, "elf", settings, &mut ledger)).transpose()?;
    let image = file.as_ref().map(open_image).transpose()?;
    let locator = Locator { view, scratch: options.scratch, image: image.as_ref() };
    let (number, space) = locator.resolve(address).map_err(Error::usage)?;
    if address.len() > 1 && address == number.to_string() {
        let finding =
            Finding::warning("q7.decimal_address", format!("{address} was read as decimal, which is {number:#x}"));
        ledger.findings.push(finding.fix(format!("Write 0x{address} if it is hex.")));
    }
    ledger.add_fact(profile::generation_fact(view.map.generation));
    locator.explain(&mut ledger, number, if options.soc { Space::Soc } else { space });
    Ok(ledger)
}

fn open_image(file: &File) -> Result<Image<'_>> {
    Image::open(file.subject()).ok_or_else(|| file.error("this is no linked or packed 32-bit Xtensa library"))
}

/// The options of [`replay`].
#[derive(Clone, Debug)]
pub struct ReplayOptions {
    /// A Neuron chip or generation.
    pub chip: String,
    /// The core that takes the steps before the first `core` line; by default core 0.
    pub core: Option<Slot>,
    /// Whether to list every step and fault, and not only the first thousand of each.
    pub all: bool,
}

/// `q7 replay`: runs a script of translations, accesses and allocations on the model.
pub fn replay(path: &Path, options: &ReplayOptions, settings: &Settings) -> Result<Ledger> {
    let generation = required_generation(&options.chip, settings)?;
    let request = request("q7 replay", &options.chip).option("core", options.core).option("all", options.all);
    let mut ledger = settings.ledger(request);
    let file = File::open(path, "q7-replay", settings, &mut ledger)?;
    let (first, most) = (options.core.unwrap_or(Slot::Core(0)), if options.all { usize::MAX } else { MOST_LISTED });
    let replay = Replay::run(&decode(&file.bytes), generation, first, most).map_err(|error| file.error(error))?;
    ledger.add_fact(profile::generation_fact(generation));
    replay.state(&mut ledger, file.subject());
    Ok(ledger)
}

/// `q7 script`: the linker scripts of one slot, or of all nine in folders of their own.
///
/// They are written below `folder`, if one is given. The ledger lists each file with the kind `written`.
pub fn script(chip: &str, slot: Option<Slot>, folder: Option<&Path>, settings: &Settings) -> Result<Ledger> {
    let map = Map::of(required_generation(chip, settings)?);
    if !map.has_custom_ops() {
        return Err(Error::usage(format!("{} runs no custom ops; the scripts are for trn1 and inf2", map.generation)));
    }
    let mut files = Vec::new();
    for each in Slot::all().filter(|each| slot.is_none_or(|slot| slot == *each)) {
        let above = if slot.is_some() { String::new() } else { format!("lsp_fll_load_{}/", each.suffix()) };
        files.extend(q7::script::package(each).map(|(name, text)| (format!("{above}{name}"), text)));
    }
    match folder {
        None => files.truncate(1),
        Some(folder) => output::write_folder(folder, |root| {
            files.iter().try_for_each(|(name, text)| {
                let path = root.join(name);
                fs::create_dir_all(path.parent().unwrap_or(root)).and_then(|()| fs::write(path, text))
            })
        })
        .map_err(|error| Error::output(folder, error))?,
    }
    let mut ledger = settings.ledger(request("q7 script", chip).option("core", slot));
    for (name, text) in &files {
        add_written(&mut ledger, name, None, text.as_bytes());
    }
    if folder.is_none() {
        let text = &files[0].1;
        ledger.add_fact(Fact::carried("q7.script_text", text, "npuscope's map of SUNDA").about(ArtifactId(0)));
    }
    Ok(ledger)
}

/// `extract --prelink`: writes the image that the host stages for a kernel library, unless the ledger says why not.
pub fn prelink(path: &Path, out: &Path, chip: &str, settings: &Settings) -> Result<Ledger> {
    let map = Map::of(required_generation(chip, settings)?);
    let mut ledger = settings.ledger(request("extract", chip).option("prelink", true));
    let file = File::open(path, "elf", settings, &mut ledger)?;
    let Some(linked) = kernel::prelink(&mut ledger, &open_image(&file)?, map) else { return Ok(ledger) };
    match linked.staged() {
        Some(image) => {
            output::write(out, &image).map_err(|error| Error::output(out, error))?;
            add_written(&mut ledger, &format!("{}::prelinked", file.path), Some(file.id), &image);
        }
        // What `check` can pass with a reservation cannot be done here.
        None => ledger.checks.iter_mut().for_each(|check| check.status = Status::Unknown),
    }
    Ok(ledger)
}

fn add_written(ledger: &mut Ledger, path: &str, parent: Option<ArtifactId>, bytes: &[u8]) {
    let (size, sha256) = (bytes.len() as u64, Some(Digest::of(bytes)));
    let (path, kind) = (path.into(), "written".into());
    ledger.add_artifact(Artifact { id: ArtifactId::default(), parent, path, kind, size, sha256, link: None });
}
