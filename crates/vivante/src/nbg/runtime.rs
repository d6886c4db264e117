//! The libraries that load an NBG on a board, and which format versions each takes.

use std::{fmt, ops::Range, str::FromStr, sync::LazyLock};

use npuscope_binary::{
    code::Excerpt,
    elf::{Elf, abi},
};
use npuscope_ledger::{Hex, Status};
use serde::{Deserialize, Serialize};

/// The data file, for the digest of all built-in data.
pub const DATA: &str = include_str!("../../data/runtimes.toml");

/// Oldest first.
static RELEASES: LazyLock<Vec<Release>> =
    LazyLock::new(|| toml::from_str::<DataFile>(DATA).expect("a test loads the built-in runtimes").viplite);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct DataFile {
    viplite: Vec<Release>,
}

/// A release of VIPLite whose version test was read.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Release {
    version: [u8; 3],
    up_to: Hex,
    #[serde(default)]
    also: Vec<Hex>,
    source: String,
}

impl Release {
    fn loads(&self, format: Hex) -> bool {
        format <= self.up_to || self.also.contains(&format)
    }

    fn formats(&self) -> String {
        self.also.iter().fold(format!("versions up to {}", self.up_to), |text, also| format!("{text} and {also}"))
    }
}

/// A library that loads NBGs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Runtime {
    /// The small driver for boards that only run compiled models.
    VipLite {
        /// Major, minor and sub-minor.
        version: [u8; 3],
    },
    /// The full driver.
    OpenVx {
        /// The newest format version that it loads, where its code could be read.
        newest_format: Option<Hex>,
    },
}

/// A runtime's name that cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is neither a file nor a runtime such as viplite-2.0.3")]
pub struct RuntimeError(String);

impl FromStr for Runtime {
    type Err = RuntimeError;

    /// Reads `viplite-2.0.3`, and also the driver's own `VIPLite 2.0.3.2-AW-2024-08-30`.
    ///
    /// A version of two numbers stands for the known release that starts with them.
    fn from_str(text: &str) -> Result<Self, RuntimeError> {
        let read = || {
            let lower = text.trim().to_ascii_lowercase();
            let version = lower.strip_prefix("viplite")?.trim_start_matches(['-', '_', ' ', 'v']).split('-').next()?;
            match version.split('.').map(str::parse).collect::<Result<Vec<u8>, _>>().ok()?[..] {
                [major, minor, sub_minor] | [major, minor, sub_minor, _] => Some([major, minor, sub_minor]),
                [major, minor] => {
                    let known = RELEASES.iter().find(|release| release.version[..2] == [major, minor]);
                    Some(known.map_or([major, minor, 0], |release| release.version))
                }
                _ => None,
            }
        };
        read().map(|version| Self::VipLite { version }).ok_or_else(|| RuntimeError(text.into()))
    }
}

impl fmt::Display for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::VipLite { version: [major, minor, sub_minor] } => write!(f, "VIPLite {major}.{minor}.{sub_minor}"),
            Self::OpenVx { .. } => f.write_str("this OpenVX driver"),
        }
    }
}

impl Runtime {
    /// The runtime that a library is, and the bytes that say so.
    pub fn of_library(elf: &Elf) -> Option<(Self, Range<usize>)> {
        if let Ok(function) = Excerpt::of(elf, "vip_get_version") {
            let [.., major, minor, sub_minor] = function.returned_constant()?.to_be_bytes();
            return Some((Self::VipLite { version: [major, minor, sub_minor] }, function.range));
        }
        let entry = elf.symbol("vxImportKernelFromURL")?;
        Some(match openvx_limit(elf) {
            Some((limit, range)) => (Self::OpenVx { newest_format: Some(limit.into()) }, range),
            None => (Self::OpenVx { newest_format: None }, elf.symbol_range(&entry)?),
        })
    }

    /// The public source of what is known about this runtime's version test.
    pub fn citation(&self) -> Option<&'static str> {
        RELEASES.iter().find(|release| *self == Self::VipLite { version: release.version }).map(|found| &*found.source)
    }

    /// Whether it loads a file of version `format`, and why.
    pub(super) fn loads(&self, format: u32) -> (Status, String) {
        let format = Hex::from(format);
        let decided = |loads, formats: String| match loads {
            true => (Status::Pass, format!("{self} loads format version {format}")),
            false => (Status::Fail, format!("{self} refuses format version {format}: it loads {formats}")),
        };
        let version = match *self {
            Self::OpenVx { newest_format: Some(newest) } => {
                return decided(format <= newest, format!("versions up to {newest}"));
            }
            Self::OpenVx { newest_format: None } => {
                return (
                    Status::Unknown,
                    format!("which format versions {self} loads could not be read from its code"),
                );
            }
            Self::VipLite { version } => version,
        };
        // A release that was not read is taken to load no more than a later one.
        match RELEASES.iter().find(|release| release.version >= version) {
            Some(same) if same.version == version => decided(same.loads(format), same.formats()),
            Some(later) if !later.loads(format) => {
                let name = Self::VipLite { version: later.version };
                (Status::Fail, format!("{self} is older than {name}, which refuses format version {format}"))
            }
            _ => (Status::Unknown, format!("which format versions {self} loads is not known; the file has {format}")),
        }
    }

    /// The known releases, each with whether it loads a file of version `format`.
    pub(super) fn known(format: u32) -> impl Iterator<Item = (Self, bool)> {
        RELEASES.iter().map(move |release| (Self::VipLite { version: release.version }, release.loads(format.into())))
    }
}

/// The newest format that an AArch64 OpenVX driver loads, and the code that holds it.
///
/// The driver refuses a newer file with a message whose last argument, in `w5`, is that limit.
fn openvx_limit(elf: &Elf) -> Option<(u32, Range<usize>)> {
    const MESSAGE: &[u8] = b"%s[%d]: binary version: 0x%x, current version: 0x%x";
    const IMMEDIATE_16: u32 = 0xffff << 5;
    const MOV_W5: u32 = 0x5280_0005;
    const MOVK_W5_UPPER: u32 = 0x72a0_0005;
    const ADD_X1_X1: u32 = 0x9100_0021;
    const ADRP_X1: u32 = 0x9000_0001;
    /// How many instructions apart the two halves of an address or a number may be, and the limit and the message.
    const NEAR: usize = 8;
    const FAR: usize = 256;

    let message = memchr::memmem::find(elf.bytes, MESSAGE).filter(|_| elf.machine == abi::EM_AARCH64)?;
    let message = elf.address_of(message)?;
    let segment = elf.loads().find(|segment| segment.is_executable())?;
    let code: Vec<_> = elf.segment_data(segment)?.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect();
    let loads_page = |index: usize| {
        let pages = (message >> 12).wrapping_sub(segment.address.wrapping_add(4 * index as u64) >> 12) as u32;
        code[index] == ADRP_X1 | (pages & 3) << 29 | (pages >> 2 & 0x7ffff) << 5
    };
    let adds_offset = |index: usize| code[index] == ADD_X1_X1 | (message as u32 & 0xfff) << 10;
    let call = (0..code.len()).find(|&at| adds_offset(at) && (at.saturating_sub(NEAR)..at).any(loads_page))?;
    let immediate = |index: usize, opcode| {
        code.get(index).filter(|word| *word & !IMMEDIATE_16 == opcode).map(|word| (word & IMMEDIATE_16) >> 5)
    };
    (call.saturating_sub(FAR)..call + NEAR).rev().find_map(|first| {
        let minor = immediate(first, MOV_W5)?;
        let (last, major) = (first..first + NEAR).find_map(|at| Some((at, immediate(at, MOVK_W5_UPPER)?)))?;
        let start = segment.offset as usize;
        matches!(major, 1 | 2).then_some((major << 16 | minor, start + 4 * first..start + 4 * (last + 1)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn status(runtime: &str, format: u32) -> Status {
        runtime.parse::<Runtime>().unwrap().loads(format).0
    }

    #[test]
    fn names_are_read_as_people_and_the_driver_write_them() {
        for name in ["viplite-2.0.3", "VIPLite 2.0.3.2-AW-2024-08-30", "viplite-v2.0"] {
            assert_eq!(name.parse(), Ok(Runtime::VipLite { version: [2, 0, 3] }), "{name}");
        }
        assert!(
            ["viplite", "viplite-2", "viplite-2.x", "ovx-1.2.3"].iter().all(|name| name.parse::<Runtime>().is_err())
        );
    }

    #[test]
    fn known_releases_decide_and_others_only_refuse() {
        let formats = [0x1_001e, 0x1_0020, 0x1_0021, 0x2_0000, 0x2_0005];
        let [pass, fail, unknown] = [Status::Pass, Status::Fail, Status::Unknown];
        assert_eq!(formats.map(|format| status("viplite-2.0.3", format)), [pass, pass, fail, pass, fail]);
        assert_eq!(formats.map(|format| status("viplite-1.13.0", format)), [pass, fail, fail, fail, fail]);
        assert_eq!(formats.map(|format| status("viplite-1.8.0", format)), [unknown, fail, fail, fail, fail]);
        assert_eq!(formats.map(|format| status("viplite-2.1.0", format)), [unknown; 5]);
        assert!(RELEASES.is_sorted_by_key(|release| release.version));
    }
}
