//! What containers and images put in the ledger: the names of the facts and the shapes of their values.

use std::collections::{BTreeMap, BTreeSet};

use npuscope_binary::xtensa::{Basis, Fit, Score};
use npuscope_ledger::{Confidence, Digest, EvidenceClass, Fact, Finding, Hex, Source, Subject, text};
use serde::{Deserialize, Serialize};

use super::{
    Container, Content, DRAM_ADDRESS, Dispatch, Globstruct, Image, Kernel, KernelLibrary, NamedKernel, Naming,
    Packaging, Sequencer, Strings, name::DYNAMIC_KERNEL_LOAD,
};

/// The fact with a [`ContainerFact`].
pub const CONTAINER: &str = "firmware.container";
/// The fact with an [`ImageFact`].
pub const IMAGE: &str = "firmware.image";
/// The fact with the names of images that have the same content.
pub const IDENTICAL: &str = "firmware.identical";
/// The fact with a [`DispatchFact`].
pub const DISPATCH: &str = "firmware.dispatch";
/// The fact with a [`DispatchFact`] whose slots could not be numbered.
pub const JUMP_TABLE: &str = "firmware.jump_table";
/// The fact with a [`Reset`](super::Reset).
pub const RESET: &str = "firmware.reset";
/// The fact with a [`CodeFact`].
pub const CODE: &str = "xtensa.code";
/// The fact with the [`Names`] of a sequencer's handlers.
pub const HANDLERS: &str = "firmware.handlers";
/// The fact with an image's [`Strings`].
pub const STRINGS: &str = "firmware.strings";
/// The fact with the [`Names`] of what marks a dynamic kernel loader.
pub const DYNAMIC_LOAD: &str = "firmware.dynamic_kernel_load";
/// The fact with a [`Globstruct`].
pub const GLOBSTRUCT: &str = "firmware.globstruct";
/// The fact with a [`KernelTableFact`].
pub const KERNEL_TABLE: &str = "firmware.kernel_table";
/// The fact with a [`LibraryFact`].
pub const LIBRARY: &str = "firmware.library";
/// The fact with a [`Cam`](super::Cam).
pub const CAM: &str = "firmware.profiler_cam";
/// The fact with a [`ProfilerTable`](super::ProfilerTable).
pub const PROFILER_TABLE: &str = "firmware.profiler_table";

/// A value together with the name of the image that it was read from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OfImage<T> {
    /// The image's name.
    pub image: String,
    /// The value, whose fields stand beside `image`.
    #[serde(flatten)]
    pub value: T,
}

/// A container as a whole.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ContainerFact {
    /// What kind of file it is.
    pub packaging: Packaging,
    /// Its generations, oldest first.
    pub generations: Vec<String>,
    /// The number of images, empty ones included.
    pub images: usize,
    /// The number of empty ones.
    pub empty: usize,
    /// Images whose getters another library must define.
    pub undefined: Vec<String>,
}

/// One image of a container.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ImageFact {
    /// The getter's name, less `_get`.
    pub name: String,
    /// Where it starts in the container.
    pub offset: Hex,
    /// Its length; zero for a memory that the core does not use.
    pub size: usize,
    /// The digest of its content.
    pub sha256: Digest,
    /// Where the name comes from.
    pub named_by: Naming,
}

/// One of a sequencer's jump tables.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DispatchFact {
    /// The address of the code that indexes it; null if the table was recognised by its shape.
    pub site: Option<Hex>,
    /// The opcode of the first slot.
    pub base: Option<Hex>,
    /// The number of slots.
    pub slots: usize,
    /// The address that rejects an opcode.
    pub default: Hex,
    /// The table's address.
    pub table: Hex,
    /// The opcodes whose slot is not the default.
    pub handled: Vec<Hex>,
    /// The addresses in the slots that are not the default, in order.
    pub targets: Vec<Hex>,
}

/// A list of names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Names {
    /// The names, sorted.
    pub names: BTreeSet<String>,
}

/// The kernels of a library.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KernelTableFact {
    /// The rows, in order.
    pub entries: Vec<Kernel>,
    /// The kernels that are called by name.
    pub named: Vec<NamedKernel>,
}

/// The layout of a kernel library.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LibraryFact {
    /// Its entry point.
    pub entry: Hex,
    /// Its GNU build ID.
    pub build_id: Option<String>,
    /// The sizes of its loaded sections.
    pub sections: BTreeMap<String, u64>,
    /// The number of relocations of each type.
    pub relocations: BTreeMap<String, usize>,
}

/// How a length rule does on some code.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct RuleScore {
    /// The number of runs.
    pub runs: usize,
    /// How many of them the rule tiles.
    pub tiled: usize,
}

/// How Xtensa code reads.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CodeFact {
    /// The bundle-length rule that fits: `A`, `B`, `either` or `neither`.
    pub rule: String,
    /// What the runs are: `.xt.prop` or `sweep`.
    pub basis: String,
    /// The score of rule A.
    pub a: RuleScore,
    /// The score of rule B.
    pub b: RuleScore,
    /// The number of `entry` instructions, by the better rule.
    pub entries: usize,
    /// The number of returns outside bundles.
    pub returns: usize,
    /// The number of bundles.
    pub bundles: usize,
}

fn of_image<T: Serialize>(image: &str, value: T) -> OfImage<T> {
    OfImage { image: image.to_owned(), value }
}

/// States which length rule the code of any Xtensa file follows.
pub fn code_fact(image: &str, score: &Score, source: Source) -> Fact {
    let rule = match score.fit() {
        Fit::Rule(rule) => rule.to_string(),
        Fit::Either => "either".into(),
        Fit::Neither => "neither".into(),
    };
    let (basis, class) = match score.basis {
        Basis::PropertyTable => (".xt.prop", EvidenceClass::StaticVerified),
        Basis::Sweep => ("sweep", EvidenceClass::Inferred),
    };
    let [a, b] = [score.a, score.b].map(|tiling| RuleScore { runs: tiling.runs, tiled: tiling.tiled });
    let best = score.best();
    let value = CodeFact {
        rule,
        basis: basis.into(),
        a,
        b,
        entries: best.entries,
        returns: best.returns,
        bundles: best.bundles,
    };
    let fact = Fact::new(CODE, of_image(image, value), class, source);
    if score.fit() == Fit::Neither { fact.note("Neither rule fits, so the counts are unreliable.") } else { fact }
}

impl Image<'_> {
    /// States where the image lies in `container`.
    pub fn fact(&self, container: Subject) -> Fact {
        let (offset, size) = (self.range.start.into(), self.bytes.len());
        let source = Source::Bytes { artifact: container.id, offset, length: size as u64, sha256: self.sha256 };
        let value = ImageFact { name: self.label.clone(), offset, size, sha256: self.sha256, named_by: self.naming };
        match self.naming {
            Naming::Symbol | Naming::Table | Naming::Address => Fact::read(IMAGE, value, source),
            Naming::Layout => {
                Fact::inferred(IMAGE, value, source).note("Its generation follows from the linker's order.")
            }
            Naming::Guess => (Fact::inferred(IMAGE, value, source).with_confidence(Confidence::Low))
                .note("The lookup tables can be read in more than one way, so the name may be wrong."),
        }
    }
}

impl Container<'_> {
    /// States the images, which of them are identical, and the sequencers' tables.
    pub fn facts(&self, subject: Subject) -> Vec<Fact> {
        let whole = subject.whole();
        let summary = ContainerFact {
            packaging: self.packaging,
            generations: self.generations().into_iter().map(str::to_owned).collect(),
            images: self.images.len(),
            empty: self.images.iter().filter(|image| image.bytes.is_empty()).count(),
            undefined: self.undefined.clone(),
        };
        let mut facts = vec![Fact::read(CONTAINER, summary, whole.clone())];
        facts.extend(self.images.iter().map(|image| image.fact(subject)));
        for set in self.identical_images() {
            facts.push(Fact::read(IDENTICAL, set.iter().map(|image| &image.label).collect::<Vec<_>>(), whole.clone()));
        }
        facts.extend(self.cores().flat_map(|core| core.sequencers()).flat_map(|build| build.facts(subject)));
        facts
    }

    /// Warns of names that are lost or in doubt.
    pub fn naming_findings(&self) -> Vec<Finding> {
        let cases = [
            (Naming::Address, "firmware.unnamed", "no symbol or lookup table names"),
            (Naming::Guess, "firmware.name_uncertain", "the lookup tables allow more than one name for"),
        ];
        let finding = |(naming, code, problem)| {
            let count = self.images.iter().filter(|image| image.naming == naming).count();
            let message = format!("{problem} {}", text::count(count, "image"));
            (count > 0).then(|| {
                Finding::warning(code, message)
                    .fix("Use libnrtucode_internal.so or libnrtucode.a, which name their images.")
            })
        };
        cases.into_iter().filter_map(finding).collect()
    }
}

impl Sequencer<'_, '_> {
    /// States the build's tables, or that its legal opcodes are not known.
    pub fn facts(&self, container: Subject) -> Vec<Fact> {
        let unknown = self.numbered_table().is_none().then(|| {
            let why =
                format!("{} has no dispatch site outside bundles, and no table of a known pattern.", self.code.label);
            Fact::unknown("firmware.legal_opcodes", why).about(container.id)
        });
        self.tables.iter().map(|table| self.table_fact(table, container)).chain(unknown).collect()
    }

    fn table_fact(&self, table: &Dispatch, container: Subject) -> Fact {
        let within = |image: &Image, range: &std::ops::Range<usize>| {
            container.source(image.range.start + range.start..image.range.start + range.end)
        };
        let value = DispatchFact {
            site: table.site.as_ref().map(|site| site.start.into()),
            base: table.base.map(Hex::from),
            slots: table.targets.len(),
            default: table.default.into(),
            table: (DRAM_ADDRESS as usize + table.table.start).into(),
            handled: table.handled().into_iter().flatten().map(Hex::from).collect(),
            targets: table
                .targets
                .iter()
                .filter(|target| **target != table.default)
                .map(|target| (*target).into())
                .collect(),
        };
        let (value, source) = (of_image(&self.code.label, value), within(self.data, &table.table));
        match (&table.site, table.base) {
            (Some(site), _) if !table.spans_control_opcodes() => {
                Fact::inferred(DISPATCH, value, within(self.code, site))
                    .also_from(source)
                    .note("It has no slots for the control opcodes, so it may be a switch over something else.")
            }
            (Some(site), _) => Fact::read(DISPATCH, value, within(self.code, site)).also_from(source),
            (None, Some(_)) => {
                Fact::inferred(DISPATCH, value, source).note("Found by its shape, and numbered like a known table.")
            }
            (None, None) => (Fact::inferred(JUMP_TABLE, value, source).with_confidence(Confidence::Low))
                .note("Found by its shape. Its ends, and the opcodes of its slots, are not known."),
        }
    }
}

impl Content {
    /// States what the image called `image` holds.
    pub fn facts(&self, image: &str, subject: Subject) -> Vec<Fact> {
        let whole = subject.whole();
        match self {
            Self::Code { reset, score } => {
                let reset = reset.map(|reset| Fact::read(RESET, of_image(image, reset), whole.clone()));
                reset.into_iter().chain([code_fact(image, score, whole)]).collect()
            }
            Self::Data { globstruct, strings } => {
                let block = globstruct
                    .as_ref()
                    .map(|block| Fact::read(GLOBSTRUCT, of_image(image, block), subject.source(0..Globstruct::SIZE)));
                block.into_iter().chain(string_facts(image, strings, &whole)).collect()
            }
            Self::Cam(cam) => vec![Fact::read(CAM, of_image(image, cam), whole)],
            Self::Table(table) => {
                vec![
                    Fact::read(PROFILER_TABLE, of_image(image, table), whole)
                        .note("What the records' fields mean is not published."),
                ]
            }
            Self::Library(library) => library_facts(image, library, subject, whole),
        }
    }
}

fn string_facts(image: &str, strings: &Strings, source: &Source) -> Vec<Fact> {
    let names = |name, names| Fact::read(name, of_image(image, Names { names }), source.clone());
    let handlers = Some(strings.handlers()).filter(|handlers| !handlers.is_empty());
    let is_dynamic = image.contains(DYNAMIC_KERNEL_LOAD) || !strings.dynamic_load.is_empty();
    let facts = [
        handlers.map(|handlers| names(HANDLERS, handlers)),
        is_dynamic.then(|| names(DYNAMIC_LOAD, strings.dynamic_load.clone())),
        (*strings != Strings::default()).then(|| Fact::read(STRINGS, of_image(image, strings), source.clone())),
    ];
    facts.into_iter().flatten().collect()
}

fn library_facts(image: &str, library: &KernelLibrary, subject: Subject, whole: Source) -> Vec<Fact> {
    let KernelLibrary { kernels, named_kernels, build_id, sections, relocations, .. } = library.clone();
    let table = KernelTableFact { entries: kernels, named: named_kernels };
    let layout = LibraryFact { entry: library.entry.into(), build_id, sections, relocations };
    let mut facts = vec![
        Fact::read(KERNEL_TABLE, of_image(image, table), subject.source(library.declared_at.clone())),
        Fact::read(LIBRARY, of_image(image, layout), whole.clone()),
    ];
    if let Some((offset, block)) = &library.globstruct {
        facts.push(Fact::read(GLOBSTRUCT, of_image(image, block), subject.source(*offset..offset + Globstruct::SIZE)));
    }
    facts.extend(string_facts(image, &library.strings, &whole));
    facts.push(code_fact(image, &library.score, whole));
    facts
}
