//! The version string that the driver's libraries and kernel module embed.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What a version string starts with.
pub(super) const MARK: &[u8] = b"$VERSION$";

/// No real version is half as long.
const LONGEST: usize = 48;

/// The content of a string such as `$VERSION$6.4.8:415784$`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Version {
    /// The release, such as `6.4.8`.
    pub release: String,
    /// The vendor's change number.
    pub change: u64,
}

impl Version {
    /// Why a version string proves little.
    pub const CAVEAT: &str = "The embedded version is often stale: x86 builds of release 6.4.8 and later all say 6.4.6. \
                              Identify a build by its hash.";

    /// The version string at the start of `bytes`, and its length.
    pub(super) fn parse(bytes: &[u8]) -> Option<(Self, usize)> {
        let rest = bytes.strip_prefix(MARK)?;
        let length = rest.iter().take(LONGEST).position(|byte| *byte == b'$')?;
        let (release, change) = str::from_utf8(&rest[..length]).ok()?.split_once(':')?;
        let version = Self { release: release.into(), change: change.parse().ok()? };
        let is_plain = release.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
        (is_plain && version.numbers().len() >= 2).then_some((version, MARK.len() + length + 1))
    }

    /// The release's leading numbers, which order releases.
    pub fn numbers(&self) -> Vec<u32> {
        self.release.split('.').map_while(|part| part.parse().ok()).collect()
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}:{}", self.release, self.change))
    }
}
