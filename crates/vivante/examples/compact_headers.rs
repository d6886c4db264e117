//! Writes `data/chip-headers.txt` from the driver's headers.
//!
//! Standard input names one header a line: its path, a tab, and where it was published. With `--keep`, they join the
//! headers that are built in already.
//!
//! ```sh
//! printf 'gc_feature_database.h\towner/repo@commit:path\n' |
//!     cargo run -p npuscope-vivante --example compact_headers -- --keep > chip-headers.txt
//! ```

use std::{collections::BTreeSet, error::Error};

use npuscope_ledger::text;
use npuscope_vivante::chip::{Header, Reference, header::compact};

const PREAMBLE: &str = "\
Field names, layouts and chip values from Vivante's gc_feature_database.h, used under its MIT licence.
Written by examples/compact_headers.rs; src/chip/header/compact.rs describes the lines.";

fn main() -> Result<(), Box<dyn Error>> {
    let mut headers = Vec::new();
    let mut copyrights = BTreeSet::new();
    if std::env::args().any(|argument| argument == "--keep") {
        headers.extend(Reference::built_in().headers().iter().rev().cloned());
        let kept = include_str!("../data/chip-headers.txt").lines().filter_map(|line| line.strip_prefix("# "));
        copyrights.extend(kept.filter(|line| line.starts_with("Copyright")).map(String::from));
    }
    let mut permission = None;
    for line in std::io::stdin().lines() {
        let line = line?;
        let (path, source) = line.split_once('\t').ok_or("expected a path, a tab and a source")?;
        let bytes = std::fs::read(path).map_err(|error| format!("{path}: {error}"))?;
        // Vendor trees often hold the same table twice, once under a proprietary notice.
        let notice = mit_notice(&text::decode(&bytes)).ok_or_else(|| format!("{path} is not under the MIT licence"))?;
        let (copyright, rest) = notice.split_once("\n\n").ok_or("the notice has no copyright line")?;
        copyrights.extend(copyright.lines().map(String::from));
        permission = Some(rest.to_owned());
        headers.push(Header::parse(source, &bytes).map_err(|error| format!("{path}: {error}"))?);
    }
    headers.sort_by(|a, b| a.generated.cmp(&b.generated));

    let (copyrights, permission) = (Vec::from_iter(copyrights).join("\n"), permission.ok_or("no header was named")?);
    for line in [PREAMBLE, &copyrights, &permission].join("\n\n").lines() {
        println!("{}", format!("# {line}").trim_end());
    }
    print!("{}", compact::write(&headers));
    Ok(())
}

/// The text of the MIT notice in a header's opening comment, after its title.
fn mit_notice(header: &str) -> Option<String> {
    let lines = header.lines().skip_while(|line| !line.contains("The MIT License")).skip(1);
    let lines: Vec<_> =
        lines.take_while(|line| !line.contains("****")).map(|line| line.trim_matches(['*', ' '])).collect();
    (!lines.is_empty()).then(|| lines.join("\n").trim().into())
}
