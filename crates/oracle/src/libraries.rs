//! The published builds of the libraries that the parser probe loads.

use std::sync::LazyLock;

use npuscope_ledger::Digest;
use serde::Deserialize;

/// The library with the config parser.
pub const EMULATOR: &str = "libEmulator.so";
/// Its one dependency besides the system's libraries.
pub const PROXY: &str = "libvdtproxy.so";

/// The data file, for the digest of all built-in data.
pub const DATA: &str = include_str!("../data/libraries.toml");

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct DataFile {
    library: Vec<Build>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Build {
    name: String,
    sha256: Digest,
    source: String,
}

/// Where the library called `name` with the digest `sha256` was published, if it is a known build.
pub fn known_build(name: &str, sha256: Digest) -> Option<&'static str> {
    static FILE: LazyLock<DataFile> = LazyLock::new(|| toml::from_str(DATA).expect("a test loads the known builds"));
    FILE.library.iter().find(|build| build.name == name && build.sha256 == sha256).map(|build| &*build.source)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_build_is_known_only_under_its_own_name() {
        let proxy = "64934faba48ffb143bb7b52519f99ced40d69a2ecc6f56d0fe5bb23a866edf9f".parse().unwrap();
        assert!(known_build(PROXY, proxy).is_some_and(|source| source.contains("acuitylite")));
        assert_eq!(known_build(EMULATOR, proxy), None);
    }
}
