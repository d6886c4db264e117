//! The 1024 bytes in front of the payload.

use std::sync::LazyLock;

use md5::Md5;
use serde::{Deserialize, Serialize};
use sha2::Sha256;
use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use super::NeffError;

/// The size of the header, and so the offset of the payload.
pub const HEADER_BYTES: usize = size_of::<Header>();

/// The text of the built-in table of feature bits.
pub const FEATURES_TOML: &str = include_str!("../../data/neff-features.toml");

const BARE_TAR: u64 = 1;
const GZIPPED_TAR: u64 = 2;

/// The header of a NEFF.
#[derive(Clone, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Header {
    package_version: U64,
    header_size: U64,
    payload_size: U64,
    major: U64,
    minor: U64,
    build_version: [u8; 128],
    logical_cores: U32,
    digest: [u8; 32],
    uuid: [u8; 16],
    name: [u8; 256],
    requested_cores: U32,
    cores_per_node: [u8; 64],
    features: U64,
    cores_per_logical_core: U32,
    reserved: [u8; 468],
}

/// How the header's digest relates to the payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Digest {
    /// It is the payload's MD5.
    Md5,
    /// It is the payload's MD5 with each 32-bit word reversed, as compilers 2.18 to 2.23 store it.
    Md5WordSwapped,
    /// It is the payload's SHA-256.
    Sha256,
    /// It is none of these: the file changed after it was compiled.
    Mismatch,
}

/// A bit of the feature word: something that the runtime must support to load the file.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Feature {
    /// Its position.
    pub bit: u32,
    /// Its name, where one is known.
    pub name: Option<String>,
    /// Whether real files confirm the name.
    #[serde(default)]
    pub seen: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FeatureTable {
    source: String,
    feature: Vec<Feature>,
}

static FEATURES: LazyLock<FeatureTable> =
    LazyLock::new(|| toml::from_str(FEATURES_TOML).expect("a test loads this table"));

impl Feature {
    /// The features whose bits are set in `word`.
    pub fn all_in(word: u64) -> impl Iterator<Item = Feature> {
        (0..u64::BITS).filter(move |bit| word >> bit & 1 == 1).map(|bit| {
            let known = FEATURES.feature.iter().find(|feature| feature.bit == bit);
            known.cloned().unwrap_or(Feature { bit, name: None, seen: false })
        })
    }

    /// Where the names are published.
    pub fn source() -> &'static str {
        &FEATURES.source
    }
}

impl Header {
    /// Whether `start` can be the beginning of a NEFF. The format has no magic number.
    pub fn is_at(start: &[u8]) -> bool {
        <[U64; 2]>::read_from_prefix(start).is_ok_and(|([version, size], _)| {
            matches!(version.get(), BARE_TAR | GZIPPED_TAR) && size.get() == HEADER_BYTES as u64
        })
    }

    /// Reads the header at the start of `file`.
    pub fn parse(file: &[u8]) -> Result<Self, NeffError> {
        if !Self::is_at(file) {
            return Err(NeffError::NotNeff);
        }
        let truncated = NeffError::Truncated { expected: HEADER_BYTES as u64, present: file.len() as u64 };
        Self::read_from_prefix(file).map(|(header, _)| header).map_err(|_| truncated)
    }

    /// The header that a compiler would put in front of the gzip stream `payload`.
    pub(super) fn describing(payload: &[u8], name: &str, features: u64, cores: u32) -> Self {
        let mut header = Self::new_zeroed();
        header.package_version.set(GZIPPED_TAR);
        header.header_size.set(HEADER_BYTES as u64);
        header.payload_size.set(payload.len() as u64);
        header.major.set(if features == 0 { 1 } else { 2 });
        header.logical_cores.set(1);
        header.requested_cores.set(1);
        header.cores_per_node[0] = 1;
        header.features.set(features);
        header.cores_per_logical_core.set(cores);
        header.uuid = md5_of(payload);
        header.digest[..16].copy_from_slice(&header.uuid);
        header.name.iter_mut().take(255).zip(name.bytes()).for_each(|(to, from)| *to = from);
        header
    }

    /// The payload of `file`, which this header came from.
    pub fn payload<'a>(&self, file: &'a [u8]) -> Result<&'a [u8], NeffError> {
        let expected = self.payload_size.get().saturating_add(HEADER_BYTES as u64);
        let payload = usize::try_from(expected).ok().and_then(|end| file.get(HEADER_BYTES..end));
        payload.ok_or(NeffError::Truncated { expected, present: file.len() as u64 })
    }

    /// Hashes the payload of `file` and compares it with the header.
    pub fn check_digest(&self, file: &[u8]) -> Digest {
        let Ok(payload) = self.payload(file) else { return Digest::Mismatch };
        let plain = md5_of(payload);
        let mut swapped = plain;
        swapped.chunks_mut(4).for_each(<[u8]>::reverse);
        if self.digest.starts_with(&plain) {
            Digest::Md5
        } else if self.digest.starts_with(&swapped) {
            Digest::Md5WordSwapped
        } else if self.digest[..] == <Sha256 as sha2::Digest>::digest(payload)[..] {
            Digest::Sha256
        } else {
            Digest::Mismatch
        }
    }

    /// Whether the tar is wrapped in gzip.
    pub fn is_compressed(&self) -> bool {
        self.package_version.get() == GZIPPED_TAR
    }

    /// The format's major and minor version.
    pub fn version(&self) -> (u64, u64) {
        (self.major.get(), self.minor.get())
    }

    /// The network's name, which is usually the path that the compiler wrote to.
    pub fn name(&self) -> String {
        String::from_utf8_lossy(self.name.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
    }

    /// The identifier by which a profile names this file.
    pub fn uuid(&self) -> [u8; 16] {
        self.uuid
    }

    /// The feature word; see [`Feature::all_in`].
    pub fn features(&self) -> u64 {
        self.features.get()
    }

    /// Physical cores per logical core, AWS's "LNC" setting.
    pub fn cores_per_logical_core(&self) -> u32 {
        self.cores_per_logical_core.get()
    }
}

fn md5_of(bytes: &[u8]) -> [u8; 16] {
    <Md5 as md5::Digest>::digest(bytes).into()
}
