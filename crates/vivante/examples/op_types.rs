//! Regenerates `data/op_types.toml` from a clone of <https://github.com/VeriSilicon/TIM-VX>.

use std::{env, error::Error, fs, process::Command};

use npuscope_ledger::text::decode;
use npuscope_vivante::op_types::{Matching, SourceFile, TypeTables, render_releases};

const VERSIONS: [&str; 12] = [
    "1.1.28", "1.1.30", "1.1.32", "1.1.34", "1.1.37", "1.1.42", "1.1.50", "1.1.57", "1.1.88", "1.2.2", "1.2.6",
    "1.2.22",
];
const OVXLIB: &str = "src/tim/vx/internal/src";

fn main() -> Result<(), Box<dyn Error>> {
    let clone = env::args().nth(1).ok_or("usage: op_types CLONE_OF_TIM_VX")?;
    let git = |arguments: &[&str]| -> Result<String, Box<dyn Error>> {
        let output = Command::new("git").args(["-C", &clone]).args(arguments).output()?;
        if !output.status.success() {
            return Err(decode(&output.stderr).into());
        }
        Ok(decode(&output.stdout).into_owned())
    };
    let mut releases = Vec::new();
    for version in VERSIONS {
        let commit = git(&["rev-parse", &format!("v{version}^{{commit}}")])?.trim().to_owned();
        let mut files = Vec::new();
        for path in git(&["ls-tree", "--name-only", &commit, &format!("{OVXLIB}/ops/")])?.lines() {
            let text = git(&["show", &format!("{commit}:{path}")])?;
            files.push(SourceFile::parse(&text).map_err(|error| format!("{version} {path}: {error}"))?);
        }
        let matcher = git(&["show", &format!("{commit}:{OVXLIB}/utils/vsi_nn_constraint_check.c")])?;
        let matching = if matcher.contains("memcmp(curr") { Matching::Exact } else { Matching::Lenient };
        let source = format!("https://github.com/VeriSilicon/TIM-VX/tree/{commit}/{OVXLIB}/ops");
        releases.push((version, source, TypeTables::from_sources(version.into(), matching, files)));
    }
    let releases: Vec<_> = releases.iter().map(|(version, source, tables)| (*version, &**source, tables)).collect();
    Ok(fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/data/op_types.toml"), render_releases(&releases))?)
}
