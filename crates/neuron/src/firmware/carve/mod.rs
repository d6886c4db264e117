//! Finding the images in the files that AWS ships: `libnrtucode*.so`, stripped or not, and `libnrtucode.a`.

mod getter;
mod host;
mod libraries;
mod slots;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    ops::Range,
};

use npuscope_binary::elf::{self, Elf, Symbol, abi};
use npuscope_ledger::Digest;
use object::read::archive::ArchiveFile;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use self::{getter::Blob, host::Host};
use super::{ImageName, Role};

/// Getters may share blobs, but beyond this multiple of the file's size the work would no longer follow that size.
const IMAGE_BYTES_PER_FILE_BYTE: usize = 64;

/// The kind of file that holds the images.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Packaging {
    /// A shared library with a getter for each image.
    Library,
    /// A static archive with a member for each image.
    Archive,
}

/// Where an image's name comes from, from the surest source to the least sure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Naming {
    /// The getter's symbol, or the name of the archive's member.
    Symbol,
    /// The getter's place in a lookup table.
    Table,
    /// The order in which the linker placed the getters and tables.
    Layout,
    /// One of several readings of the tables that fit equally well.
    Guess,
    /// Nothing names it, so it goes by its getter's address.
    Address,
}

/// One blob of a container.
#[derive(Clone, Debug)]
pub struct Image<'a> {
    /// Its getter's name less `_get`, or `getter_0x...` where that is lost.
    pub label: String,
    /// The same, taken apart; `None` where it is lost.
    pub name: Option<ImageName>,
    /// Where the name comes from.
    pub naming: Naming,
    /// Where it lies in the container. Empty for a memory that the core does not use.
    pub range: Range<usize>,
    /// Its content.
    pub bytes: &'a [u8],
    /// The digest of its content.
    pub sha256: Digest,
}

/// Why part of a container could not be carved.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Damage {
    /// A getter points outside the file.
    #[error("the getter of {image} returns {size} bytes at address {address:#x}, which the file does not hold")]
    Outside {
        /// The image's name.
        image: String,
        /// Where the getter points.
        address: u64,
        /// The size that it returns.
        size: u32,
    },
    /// A function has a getter's name, but other code.
    #[error("{image}_get at address {address:#x} does not have the four instructions of a getter")]
    UnknownBody {
        /// The image's name.
        image: String,
        /// Where the function is.
        address: u64,
    },
    /// A member has an image's name, but is no whole object file.
    #[error("the archive's member for {image}, at offset {offset:#x}, is not a whole object file")]
    Member {
        /// The image's name.
        image: String,
        /// Where the member starts.
        offset: u64,
    },
    /// The archive ends inside a member or a header.
    #[error("the archive is cut off or malformed, so its later members are lost")]
    Archive,
    /// The images overlap far more than those of any real library.
    #[error("{0} images were left out, since together they exceed {IMAGE_BYTES_PER_FILE_BYTE} times the file's size")]
    TooLarge(usize),
}

/// A file of Neuron firmware images.
#[derive(Clone, Debug)]
pub struct Container<'a> {
    /// What kind of file it is.
    pub packaging: Packaging,
    /// Its images, empty ones included, by generation, core, variant and role.
    pub images: Vec<Image<'a>>,
    /// Images whose getters it refers to, and leaves to another library to define.
    pub undefined: Vec<String>,
    /// What could not be carved.
    pub damage: Vec<Damage>,
}

/// A getter with the name of its image.
struct Named {
    name: ImageName,
    getter: u64,
    naming: Naming,
}

/// An image before it is read.
struct Located {
    label: String,
    name: Option<ImageName>,
    naming: Naming,
    range: Range<usize>,
}

impl<'a> Container<'a> {
    /// Finds the images in `bytes`; `None` if it is not a firmware container.
    pub fn carve(bytes: &'a [u8]) -> Option<Self> {
        if bytes.starts_with(elf::MAGIC) { Self::of_library(&Elf::parse(bytes).ok()?) } else { Self::of_archive(bytes) }
    }

    /// Finds the images in a shared library; `None` if it is not a firmware container.
    pub fn of_library(elf: &Elf<'a>) -> Option<Self> {
        let getters = if elf.machine == abi::EM_X86_64 && elf.is_64 { getter::find(elf) } else { return None };
        if getters.is_empty() {
            return None;
        }
        let symbols = elf.symbols();
        let mut container = Self::empty(Packaging::Library);
        let mut named = container.name_by_symbols(&symbols, &getters);
        let mut claimed: HashSet<_> = named.iter().map(|image| image.getter).collect();
        if claimed.len() < getters.len() {
            let by_tables = name_by_tables(&Host::new(elf, &getters, &symbols));
            named.extend(by_tables.into_iter().filter(|image| !claimed.contains(&image.getter)));
        }
        if named.is_empty() {
            return None;
        }
        claimed.extend(named.iter().map(|image| image.getter));
        // Two slots of a lookup table can serve one core.
        let mut seen = HashSet::new();
        named.retain(|image| seen.insert((image.name.clone(), getters[&image.getter])));

        let mut located = Vec::new();
        for Named { name, getter, naming } in named {
            let (label, blob) = (name.to_string(), getters[&getter]);
            match blob.range(elf) {
                Some(range) => located.push(Located { label, name: Some(name), naming, range }),
                None => container.damage.push(Damage::Outside { image: label, address: blob.address, size: blob.size }),
            }
        }
        for (getter, blob) in getters.iter().filter(|(getter, _)| !claimed.contains(getter)) {
            let label = format!("getter_{getter:#x}");
            located.extend(blob.range(elf).map(|range| Located { label, name: None, naming: Naming::Address, range }));
        }
        Some(container.with_images(elf.bytes, located))
    }

    fn of_archive(bytes: &'a [u8]) -> Option<Self> {
        let mut container = Self::empty(Packaging::Archive);
        let mut located = Vec::new();
        for member in ArchiveFile::parse(bytes).ok().filter(|archive| !archive.is_thin())?.members() {
            let Ok(member) = member else {
                container.damage.push(Damage::Archive);
                break;
            };
            let Some(name) = str::from_utf8(member.name()).ok().and_then(ImageName::of_object) else { continue };
            let (label, offset) = (name.to_string(), member.file_range().0);
            match member.data(bytes).ok().and_then(image_in_object) {
                Some(inner) => {
                    let range = offset as usize + inner.start..offset as usize + inner.end;
                    located.push(Located { label, name: Some(name), naming: Naming::Symbol, range });
                }
                None => container.damage.push(Damage::Member { image: label, offset }),
            }
        }
        (!located.is_empty()).then(|| container.with_images(bytes, located))
    }

    /// A container of the one image `bytes`, so that it can be compared like a core's.
    pub(super) fn of_lone_image(role: Role, bytes: &'a [u8]) -> Self {
        let name = ImageName { generation: String::new(), core: String::new(), variant: "FILE".into(), role };
        let image =
            Located { label: name.to_string(), name: Some(name), naming: Naming::Symbol, range: 0..bytes.len() };
        Self::empty(Packaging::Library).with_images(bytes, vec![image])
    }

    fn empty(packaging: Packaging) -> Self {
        Self { packaging, images: Vec::new(), undefined: Vec::new(), damage: Vec::new() }
    }

    fn name_by_symbols(&mut self, symbols: &[Symbol], getters: &BTreeMap<u64, Blob>) -> Vec<Named> {
        let mut named = Vec::new();
        let mut seen = HashSet::new();
        for symbol in symbols {
            let Some(name) = symbol.name.strip_suffix("_get").and_then(ImageName::parse) else { continue };
            if !seen.insert((symbol.name, symbol.value)) {
                continue;
            } else if !symbol.is_defined() {
                self.undefined.push(name.to_string());
            } else if getters.contains_key(&symbol.value) {
                named.push(Named { name, getter: symbol.value, naming: Naming::Symbol });
            } else {
                self.damage.push(Damage::UnknownBody { image: name.to_string(), address: symbol.value });
            }
        }
        self.undefined.sort();
        named
    }

    fn with_images(mut self, bytes: &'a [u8], mut located: Vec<Located>) -> Self {
        located.sort_by_cached_key(|image| (image.name.is_none(), image.name.as_ref().map(ImageName::order)));
        let (count, mut total) = (located.len(), 0usize);
        located.retain(|image| {
            total = total.saturating_add(image.range.len());
            total / IMAGE_BYTES_PER_FILE_BYTE <= bytes.len()
        });
        self.damage.extend((located.len() < count).then(|| Damage::TooLarge(count - located.len())));

        let ranges: HashSet<_> = located.iter().map(|image| image.range.clone()).collect();
        let digests: HashMap<_, _> =
            ranges.into_par_iter().map(|range| (range.clone(), Digest::of(&bytes[range]))).collect();
        let image = |Located { label, name, naming, range }| Image {
            label,
            name,
            naming,
            bytes: &bytes[range.clone()],
            sha256: digests[&range],
            range,
        };
        Self { images: located.into_iter().map(image).collect(), ..self }
    }

    /// The generations that it has images for, oldest first.
    pub fn generations(&self) -> Vec<&str> {
        let mut generations: Vec<_> =
            self.images.iter().filter_map(|image| Some(image.name.as_ref()?.generation.as_str())).collect();
        generations.dedup();
        generations
    }

    /// The sets of images that have the same content and are not empty.
    pub fn identical_images(&self) -> Vec<Vec<&Image<'a>>> {
        let mut sets: Vec<Vec<&Image>> = Vec::new();
        let mut places = HashMap::new();
        for image in self.images.iter().filter(|image| !image.bytes.is_empty()) {
            let place = *places.entry(image.sha256).or_insert(sets.len());
            sets.resize_with(sets.len().max(place + 1), Vec::new);
            sets[place].push(image);
        }
        sets.retain(|set| set.len() > 1);
        sets
    }
}

/// Names getters by their places in the lookup tables, which is all that a stripped library has.
fn name_by_tables(host: &Host) -> Vec<Named> {
    let Some(mut list) = slots::image_list(host) else { return Vec::new() };
    let claimed: HashSet<_> = list.images.iter().map(|image| image.getter).collect();
    let is_free = |word: &u64| host.getters.contains_key(word) && !claimed.contains(word);

    // What is left are the pairs (library, manifest) and (CAM, table). Only a library is an ELF file.
    let (mut library_pairs, mut profiler_pairs) = (Vec::new(), Vec::new());
    let mut next_pair = 0;
    for (address, pair) in host.pairs().filter(|(_, pair)| is_free(&pair[0])) {
        let is_library = host.getters[&pair[0]].bytes(host.elf).starts_with(elf::MAGIC);
        if address >= next_pair && (is_library || is_free(&pair[1])) {
            if is_library { &mut library_pairs } else { &mut profiler_pairs }.push((address, pair));
            next_pair = address + slots::ENTRY;
        }
    }
    list.images.extend(slots::profiler_list(host, profiler_pairs, &list.images).unwrap_or_default());
    let libraries = libraries::name(host, &library_pairs, &list);
    list.images.into_iter().chain(libraries).collect()
}

/// Where the image in one of the archive's objects is: its whole `.rodata`, which that of an empty image may lack.
pub fn image_in_object(object: &[u8]) -> Option<Range<usize>> {
    let elf = Elf::parse(object).ok().filter(|elf| elf.damage.is_none())?;
    let section = elf.sections.iter().find(|section| section.name.starts_with(".rodata") && !section.data.is_empty());
    Some(section.map_or(0..0, |section| section.offset as usize..section.offset as usize + section.data.len()))
}
