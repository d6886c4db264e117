//! Container images, in the OCI layout or as `docker save` writes them: every blob and layer against its digest.
//!
//! The rules are those of the OCI image specification: `image-layout.md`, `manifest.md` and `config.md`.

use std::collections::{HashMap, HashSet};

use npuscope_ledger::{Artifact, ArtifactId, Digest, Fact, Ledger, Members, Source, Status, text};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    formats::Candidate,
    package::{File, Package},
};

/// Registries refuse larger manifests, and configs are of the same order.
const LARGEST_DOCUMENT: usize = 4 << 20;

/// The value of an `oci.image` fact.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ImageFact {
    /// How many blobs were compared with the digest in their name.
    pub blobs: usize,
    /// How many layers were compared with their diff ID.
    pub layers: usize,
}

/// What was found in one image archive.
pub(super) struct Report {
    pub counts: ImageFact,
    pub fact: Fact,
    pub faults: Vec<Fault>,
}

/// Something that does not match, or could not be compared.
pub(super) struct Fault {
    pub status: Status,
    pub subject: ArtifactId,
    pub message: String,
}

/// An index or a manifest.
#[derive(Deserialize)]
struct Document {
    manifests: Option<Vec<Descriptor>>,
    config: Option<Descriptor>,
    layers: Option<Vec<Descriptor>>,
}

#[derive(Deserialize)]
struct Descriptor {
    digest: String,
    size: u64,
    /// A layer that is fetched from elsewhere need not be in the archive.
    urls: Option<Vec<String>>,
}

impl Descriptor {
    fn path(&self) -> String {
        format!("blobs/{}", self.digest.replacen(':', "/", 1))
    }
}

#[derive(Deserialize)]
struct Config {
    /// Missing in an artifact that is no runnable image, such as a signature.
    rootfs: Option<RootFs>,
}

#[derive(Deserialize)]
struct RootFs {
    diff_ids: Option<Vec<String>>,
}

/// An item of the `manifest.json` of `docker save`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct SavedImage {
    config: String,
    layers: Vec<String>,
}

/// Whether `file` may be an index, a manifest or a config.
pub(super) fn is_document(file: &Candidate) -> bool {
    let name = file.name.rsplit('/').next().unwrap_or_default();
    let is_named_so = matches!(name, "index.json" | "manifest.json") || named_digest(name).is_some();
    is_named_so && file.bytes.len() <= LARGEST_DOCUMENT && matches!(file.bytes.trim_ascii_start(), [b'{' | b'[', ..])
}

/// The digest that a file is named by, whatever its extension or the number that marks a second of that name.
fn named_digest(file_name: &str) -> Option<Digest> {
    file_name.trim_start_matches("sha256:").split(['.', '#']).next()?.parse().ok()
}

/// Checks every image in `package`.
pub(super) fn check_all(package: &Package, ledger: &Ledger) -> Vec<Report> {
    let is_top = |artifact: &&Artifact| matches!(artifact.file_name(), "oci-layout" | "manifest.json");
    let tops: Vec<_> = ledger.below(package.root).iter().filter(is_top).collect();
    if tops.is_empty() {
        return Vec::new();
    }
    let members = Members::of(ledger);
    let files = package.files.iter().map(|file| (file.id, file)).collect();
    let check = |top: &Artifact| {
        let (counts, faults, compared) = Default::default();
        let mut image = Image { top, package, members: &members, files: &files, counts, faults, compared };
        let saved = members.beside(top, "manifest.json").and_then(|list| image.parse::<Vec<SavedImage>>(list).ok());
        if top.file_name() == "oci-layout" {
            image.check_layout(ledger);
        } else if members.beside(top, "oci-layout").is_some() {
            return None;
        } else if saved.as_ref().is_none_or(Vec::is_empty) {
            // Many programs have a manifest.json. Beside Docker's other file, it is a damaged image.
            members.beside(top, "repositories")?;
            image.fault(Status::Fail, top, "manifest.json is not a list of images".into());
        }
        saved.iter().flatten().for_each(|saved| image.check_saved(saved));
        let source = Source::Bytes { artifact: top.id, offset: 0_u8.into(), length: top.size, sha256: top.sha256? };
        Some(Report {
            fact: Fact::read("oci.image", &image.counts, source),
            counts: image.counts,
            faults: image.faults,
        })
    };
    tops.into_iter().filter_map(check).collect()
}

struct Image<'a> {
    /// A file at the top of the image, from which the others are named.
    top: &'a Artifact,
    package: &'a Package,
    members: &'a Members<'a>,
    files: &'a HashMap<ArtifactId, &'a File>,
    counts: ImageFact,
    faults: Vec<Fault>,
    /// The blobs that were compared with their name, and the layers that were compared with a diff ID.
    compared: HashSet<(ArtifactId, Option<Digest>)>,
}

impl<'a> Image<'a> {
    fn fault(&mut self, status: Status, subject: &Artifact, message: String) {
        self.faults.push(Fault { status, subject: subject.id, message });
    }

    fn find(&self, path: &str) -> Option<&'a Artifact> {
        self.members.follow(self.members.beside(self.top, path)?)
    }

    fn parse<T: DeserializeOwned>(&self, artifact: &Artifact) -> Result<T, String> {
        let file = self.files.get(&artifact.id).ok_or("it is not a JSON document of at most 4 MiB")?;
        serde_json::from_str(&text::decode(&file.bytes)).map_err(|error| error.to_string())
    }

    fn read<T: DeserializeOwned>(&mut self, artifact: &Artifact, what: &str) -> Option<T> {
        let parsed = self.parse(artifact);
        parsed.map_err(|why| self.fault(Status::Fail, artifact, format!("{what} cannot be read: {why}"))).ok()
    }

    /// The file at `path`, if it is there and has the digest that it is named by.
    fn blob(&mut self, path: &str, what: &str, if_missing: Status) -> Option<&'a Artifact> {
        let Some(blob) = self.find(path) else {
            self.fault(if_missing, self.top, format!("{what} is missing"));
            return None;
        };
        let named = named_digest(path.rsplit('/').next()?);
        if (named.is_some() || path.starts_with("blobs/")) && self.compared.insert((blob.id, None)) {
            self.counts.blobs += usize::from(named.is_some());
            match (named, blob.sha256) {
                (None, _) => self.fault(Status::Unknown, blob, format!("{what} is not named by a SHA-256")),
                (_, None) => self.fault(Status::Unknown, blob, format!("{what} could not be read whole")),
                (_, Some(found)) if named != Some(found) => {
                    self.fault(
                        Status::Fail,
                        blob,
                        format!("{what} does not match its digest; it hashes to {}", found.short()),
                    );
                }
                _ => {}
            }
        }
        (named.is_none() || named == blob.sha256).then_some(blob)
    }

    fn described(&mut self, descriptor: &Descriptor, what: &str, if_missing: Status) -> Option<&'a Artifact> {
        let if_missing = if descriptor.urls.is_some() { Status::Limited } else { if_missing };
        let blob = self.blob(&descriptor.path(), what, if_missing)?;
        if blob.size != descriptor.size {
            self.fault(Status::Fail, blob, format!("{what} has {} bytes, not {}", blob.size, descriptor.size));
        }
        Some(blob)
    }

    fn check_layout(&mut self, ledger: &Ledger) {
        let mut pending = Vec::from_iter(self.blob("index.json", "index.json", Status::Fail));
        let mut seen = HashSet::new();
        let mut images = 0;
        while let Some(artifact) = pending.pop() {
            if !seen.insert(artifact.id) {
                continue;
            }
            let Some(document) = self.read::<Document>(artifact, artifact.file_name()) else { continue };
            // An archive for one platform may still list the manifests of the others.
            for manifest in document.manifests.iter().flatten() {
                pending.extend(self.described(manifest, &format!("the manifest {}", manifest.path()), Status::Limited));
            }
            let Some(config) = &document.config else { continue };
            images += 1;
            let config = self.described(config, &format!("the config {}", config.path()), Status::Fail);
            let layers = document.layers.unwrap_or_default();
            let each = layers.iter().enumerate().map(|(index, layer)| {
                let what = layer_label(index, layers.len(), &layer.path());
                (self.described(layer, &what, Status::Fail), what)
            });
            let layers = each.collect();
            self.check_diff_ids(config, layers);
        }
        if images == 0 {
            self.fault(Status::Fail, self.top, "index.json leads to no image".into());
        }
        // The blobs that nothing refers to have digests too.
        let folder = self.top.path.trim_end_matches("oci-layout");
        let siblings = self.top.parent.map(|parent| ledger.below(parent)).unwrap_or_default();
        for sibling in siblings.iter().filter(|sibling| sibling.parent == self.top.parent) {
            if let Some(path) = sibling.path.strip_prefix(folder).filter(|path| path.starts_with("blobs/")) {
                self.blob(path, path, Status::Fail);
            }
        }
    }

    fn check_saved(&mut self, saved: &SavedImage) {
        let config = self.blob(&saved.config, &format!("the config {}", saved.config), Status::Fail);
        let each = saved.layers.iter().enumerate().map(|(index, path)| {
            let what = layer_label(index, saved.layers.len(), path);
            (self.blob(path, &what, Status::Fail), what)
        });
        let layers = each.collect();
        self.check_diff_ids(config, layers);
    }

    /// A diff ID is the digest of a layer without its compression.
    fn check_diff_ids(&mut self, config: Option<&Artifact>, layers: Vec<(Option<&Artifact>, String)>) {
        let Some(config) = config else { return };
        let Some(rootfs) = self.read::<Config>(config, "the config").and_then(|config| config.rootfs) else { return };
        let diff_ids = rootfs.diff_ids.unwrap_or_default();
        if diff_ids.len() != layers.len() {
            let (ids, layers) = (text::count(diff_ids.len(), "diff ID"), text::count(layers.len(), "layer"));
            return self.fault(Status::Fail, config, format!("the config has {ids} for {layers}"));
        }
        for (diff_id, (layer, what)) in diff_ids.iter().zip(layers) {
            let Some(layer) = layer else { continue };
            let Some(wanted) = diff_id.strip_prefix("sha256:").and_then(|digits| digits.parse().ok()) else {
                self.fault(Status::Unknown, layer, format!("the diff ID of {what} is not a SHA-256"));
                continue;
            };
            if !self.compared.insert((layer.id, Some(wanted))) {
                continue;
            }
            self.counts.layers += 1;
            if self.package.expanded_digests.get(&layer.id).copied().or(layer.sha256) != Some(wanted) {
                self.fault(
                    Status::Fail,
                    layer,
                    format!("{what} does not match its diff ID {}", Digest::short(&wanted)),
                );
            }
        }
    }
}

fn layer_label(index: usize, count: usize, path: &str) -> String {
    format!("layer {} of {count} ({path})", index + 1)
}
