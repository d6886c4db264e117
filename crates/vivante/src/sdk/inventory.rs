//! What a package's binaries read, need and can do, as far as their strings and headers tell.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use memchr::memmem;
use npuscope_binary::elf::{self, Elf, abi};
use npuscope_ledger::{Artifact, ArtifactId, Ledger, Members, Source, Subject, text};

use super::gates::Release;

/// The driver's libraries. Some hold no string that gives them away, and their needs still count.
const DRIVER_LIBRARIES: [&str; 9] = [
    "libGAL",
    "libVSC",
    "libCLC",
    "libOpenVX",
    "libArchModelSw",
    "libNNArchPerf",
    "libEmulator",
    "libvdtproxy",
    "libSPIRV_viv",
];

/// The libraries that Linux or Android itself provides, without `.so` and what follows it.
const SYSTEM_LIBRARIES: [&str; 20] = [
    "libc",
    "libm",
    "libdl",
    "librt",
    "libpthread",
    "libutil",
    "libz",
    "libgcc_s",
    "libstdc++",
    "libgomp",
    "libatomic",
    "libc++",
    "liblog",
    "libcutils",
    "libutils",
    "libhardware",
    "libsync",
    "libdrm",
    "libnativewindow",
    "libandroid",
];

/// The kernel driver prints this and its release when it is loaded.
const KERNEL_BANNER: &str = "Galcore version ";
const LARGEST_LOG: usize = 4 << 20;
const LARGEST_LABEL: usize = 4096;

/// A string that tells what a binary does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    /// It names the variable that gives a config file to a driver without a kernel.
    GpuFile,
    /// It names the variable that selects the simulator's chip.
    SimulatorConfig,
    /// It defines or calls the function that writes an NBG.
    GeneratesNbg,
    /// It holds the shader compiler's entry points.
    CompilesShaders,
    /// It holds shader source that includes the vendor's header.
    IncludesHeader,
    /// It is a Python module, which would set a variable for a tool that it starts.
    PythonModule,
}

impl Mark {
    /// The marks that make a binary part of an SDK.
    const TELLING: [Self; 3] = [Self::GpuFile, Self::SimulatorConfig, Self::GeneratesNbg];
    const FURTHER: [Self; 3] = [Self::CompilesShaders, Self::IncludesHeader, Self::PythonModule];

    /// The string itself.
    pub fn text(self) -> &'static str {
        match self {
            Self::GpuFile => "VIV_GPU_FILE",
            Self::SimulatorConfig => "VSIMULATOR_CONFIG",
            Self::GeneratesNbg => "vxGenerateNBG",
            Self::CompilesShaders => "gcCompile",
            Self::IncludesHeader => "cl_viv_vx_ext.h",
            Self::PythonModule => "PyInit_",
        }
    }

    fn find(self, bytes: &[u8]) -> Option<usize> {
        memmem::find(bytes, self.text().as_bytes())
    }
}

/// Whether the file called `name` has something to tell the gates, beyond any chip table in it.
pub fn is_evidence(name: &str, bytes: &[u8]) -> bool {
    let file_name = name.rsplit('/').next().unwrap_or(name);
    if bytes.starts_with(elf::MAGIC) {
        return DRIVER_LIBRARIES.iter().any(|stem| file_name.starts_with(stem))
            || Mark::TELLING.iter().any(|mark| mark.find(bytes).is_some());
    }
    (file_name == "VERSION" && bytes.len() <= LARGEST_LABEL)
        || (bytes.len() <= LARGEST_LOG && memmem::find(bytes, KERNEL_BANNER.as_bytes()).is_some())
}

/// One ELF file.
#[derive(Clone, Debug)]
pub(super) struct Binary {
    pub file_name: String,
    pub is_kernel_module: bool,
    /// Where each mark first occurs.
    pub marks: BTreeMap<Mark, Source>,
    /// The libraries that it needs and the package has.
    pub needs: Vec<ArtifactId>,
    /// Those that neither the package nor a system has.
    pub missing: Vec<String>,
    /// The names of all that it needs, as evidence.
    pub needed_source: Source,
}

impl Binary {
    pub fn has(&self, mark: Mark) -> bool {
        self.marks.contains_key(&mark) && !self.marks.contains_key(&Mark::PythonModule)
    }
}

/// A release that a text file states.
#[derive(Clone, Debug)]
pub(super) struct Stated {
    pub file: ArtifactId,
    pub release: Release,
    pub source: Source,
}

/// What the gates need to know about the files of a package.
#[derive(Clone, Debug)]
pub struct Inventory {
    pub(super) root: ArtifactId,
    pub(super) binaries: BTreeMap<ArtifactId, Binary>,
    /// The `VERSION` files.
    pub(super) labels: Vec<Stated>,
    /// The logs in which the kernel driver announces itself.
    pub(super) logs: Vec<Stated>,
}

impl Inventory {
    /// Reads `files`, which belong to the package `root` of `ledger` or are logs from elsewhere.
    pub fn new<'a>(root: ArtifactId, files: impl Iterator<Item = Subject<'a>>, ledger: &Ledger) -> Self {
        let mut inventory = Self { root, binaries: BTreeMap::new(), labels: Vec::new(), logs: Vec::new() };
        let mut elves = Vec::new();
        for file in files {
            match Elf::parse(file.bytes) {
                Ok(elf) => elves.push((file, elf)),
                Err(_) if ledger.artifact(file.id).file_name() == "VERSION" => {
                    inventory.labels.extend(stated(file, ""))
                }
                Err(_) if file.bytes.len() <= LARGEST_LOG => inventory.logs.extend(stated(file, KERNEL_BANNER)),
                Err(_) => {}
            }
        }
        let loader = Loader::new(root, elves.iter().map(|(file, elf)| (file.id, elf.machine)).collect(), ledger);
        for (file, elf) in &elves {
            let artifact = ledger.artifact(file.id);
            let place = |mark: Mark| mark.find(file.bytes).map(|at| (mark, file.source(at..at + mark.text().len())));
            let (mut needs, mut missing) = (Vec::new(), Vec::new());
            for name in elf.needed().into_iter().filter(|name| !is_system_library(name)) {
                match loader.find(name, artifact) {
                    Some(library) => needs.push(library),
                    None => missing.push(name.to_owned()),
                }
            }
            let dynamic = elf.segments.iter().find(|segment| segment.kind == abi::PT_DYNAMIC);
            let dynamic = dynamic.map_or(0..0, |segment| {
                segment.offset as usize..segment.offset.saturating_add(segment.file_size) as usize
            });
            let binary = Binary {
                file_name: artifact.file_name().into(),
                is_kernel_module: elf.file_type == abi::ET_REL,
                marks: Mark::TELLING.into_iter().chain(Mark::FURTHER).filter_map(place).collect(),
                needs,
                missing,
                needed_source: file.source(dynamic),
            };
            inventory.binaries.insert(file.id, binary);
        }
        inventory
    }

    /// The binaries that have `mark`.
    pub(super) fn with(&self, mark: Mark) -> impl Iterator<Item = (ArtifactId, &Binary)> {
        self.binaries.iter().filter(move |(_, binary)| binary.has(mark)).map(|(id, binary)| (*id, binary))
    }

    /// `first` and all that loading it loads, in load order.
    fn loaded_by(&self, first: ArtifactId) -> Vec<ArtifactId> {
        let (mut loaded, mut seen, mut next) = (vec![first], BTreeSet::from([first]), 0);
        while let Some(id) = loaded.get(next) {
            let needs = self.binaries.get(id).into_iter().flat_map(|binary| &binary.needs);
            loaded.extend(needs.filter(|need| seen.insert(**need)));
            next += 1;
        }
        loaded
    }

    /// What each binary that can write an NBG loads. The complete ones come first, and of those the shortest.
    pub(super) fn chains(&self) -> Vec<Vec<ArtifactId>> {
        let mut chains: Vec<_> = self.with(Mark::GeneratesNbg).map(|(id, _)| self.loaded_by(id)).collect();
        chains.sort_by_key(|chain| (!self.is_complete(chain), chain.len()));
        chains
    }

    /// Whether nothing that `chain` needs is missing.
    pub(super) fn is_complete(&self, chain: &[ArtifactId]) -> bool {
        chain.iter().filter_map(|id| self.binaries.get(id)).all(|binary| binary.missing.is_empty())
    }
}

/// The first release that follows `lead` in a text file.
fn stated(file: Subject, lead: &str) -> Option<Stated> {
    let text = text::decode(file.bytes);
    // A label may start with a word, as in `REL/6.4.8`.
    let after = |(at, _)| text[at + lead.len()..].trim_start_matches(|c: char| lead.is_empty() && !c.is_ascii_digit());
    let release = text
        .match_indices(lead)
        .take(if lead.is_empty() { 1 } else { usize::MAX })
        .map(after)
        .find_map(Release::leading)?;
    Some(Stated { file: file.id, release, source: file.whole() })
}

fn is_system_library(name: &str) -> bool {
    let stem = name.split(".so").next().unwrap_or(name);
    SYSTEM_LIBRARIES.contains(&stem) || stem.starts_with("ld-")
}

/// Finds needed libraries as the dynamic loader would, if every folder of the package were on its path.
struct Loader<'a> {
    members: Members<'a>,
    by_file_name: HashMap<&'a str, Vec<&'a Artifact>>,
    machines: HashMap<ArtifactId, abi::Machine>,
}

impl<'a> Loader<'a> {
    fn new(root: ArtifactId, machines: HashMap<ArtifactId, abi::Machine>, ledger: &'a Ledger) -> Self {
        let mut by_file_name = HashMap::<_, Vec<_>>::new();
        for artifact in ledger.below(root).iter().filter(|artifact| artifact.kind == "elf" || artifact.link.is_some()) {
            by_file_name.entry(artifact.file_name()).or_default().push(artifact);
        }
        Self { members: Members::of(ledger), by_file_name, machines }
    }

    /// The ELF file for the machine of `user` that is called `name` and lies nearest to it.
    fn find(&self, name: &str, user: &Artifact) -> Option<ArtifactId> {
        let fits = |library: &&Artifact| {
            library.kind == "elf"
                && self.machines.get(&library.id).is_none_or(|machine| *machine == self.machines[&user.id])
        };
        let shared = |other: &Artifact| other.path.bytes().zip(user.path.bytes()).take_while(|(a, b)| a == b).count();
        let candidates = self.by_file_name.get(name.rsplit('/').next()?)?.iter();
        let usable = candidates.filter_map(|named| Some((shared(named), self.members.follow(named).filter(fits)?.id)));
        usable.max().map(|(_, library)| library)
    }
}
