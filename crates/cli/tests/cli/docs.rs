//! The commands, their output and the links in the README and the docs.
#![cfg(unix)]

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use crate::support::{Run, Scratch};

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// Each page's path and text.
fn pages() -> Vec<(PathBuf, String)> {
    let docs = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let read = |path: PathBuf| (path.clone(), fs::read_to_string(path).unwrap());
    docs.chain([root().join("README.md")]).map(read).collect()
}

/// Runs a line as a reader would, in `scratch`. Gives nothing if it stops at a file that only the reader has.
///
/// After such a line, one that needs its result can only be held to valid options.
fn run(scratch: &Scratch, line: &str, follows_gap: bool) -> Option<String> {
    let script = format!("set -o pipefail; npuscope() {{ \"$0\" \"$@\"; }}; {line}");
    let mut shell = Command::new("bash");
    shell.args(["-c", &script, env!("CARGO_BIN_EXE_npuscope")]).current_dir(scratch.path("")).stdin(Stdio::null());
    let run = Run::of(shell.env("HOME", scratch.path("")).env_remove("CLICOLOR_FORCE"));
    let lacks_file = run.stderr.contains("No such file") && !run.stderr.contains("examples/")
        || follows_gap && run.status == 2 && !run.stderr.contains("--help");
    assert!(lacks_file || [0, 1, 3].contains(&run.status), "{line}\n{}", run.stderr);
    (!lacks_file).then_some(run.stdout + &run.stderr)
}

#[test]
fn every_command_runs_and_prints_what_is_shown() {
    let (mut ran, mut compared, mut outdated) = (0, 0, Vec::new());
    for (path, text) in pages() {
        let scratch = Scratch::new();
        std::os::unix::fs::symlink(root().join("examples"), scratch.path("examples")).unwrap();
        // Prose and fenced blocks take turns.
        let pieces: Vec<_> = text.split("```").collect();
        for (index, piece) in pieces.iter().enumerate() {
            let Some(block) = piece.strip_prefix("sh\n").map(|block| block.replace("\\\n", "")) else { continue };
            let mut outputs = Vec::new();
            for line in block.lines().filter(|line| line.starts_with("npuscope ")) {
                outputs.push(run(&scratch, line, outputs.contains(&None)));
            }
            ran += outputs.iter().flatten().count();
            let Some(printed) = outputs.into_iter().collect::<Option<String>>().filter(|text| !text.is_empty()) else {
                continue;
            };
            if let [between, next, ..] = pieces[index + 1..]
                && let Some(shown) = next.strip_prefix("text\n").filter(|_| between.trim().is_empty())
            {
                compared += 1;
                if let Some(part) =
                    shown.lines().flat_map(|line| line.split("...")).find(|part| !printed.contains(part.trim()))
                {
                    outdated.push(format!(
                        "{} shows `{part}`, but `{}` prints\n{printed}",
                        path.display(),
                        block.trim()
                    ));
                }
            }
        }
    }
    assert!(outdated.is_empty(), "{}", outdated.join("\n"));
    assert!(ran > 30 && compared > 3, "{ran} commands ran, and {compared} outputs were compared");
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    for (path, text) in pages() {
        let prose: String = text.split('`').step_by(2).collect();
        let targets = prose.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for target in targets.filter(|target| !target.starts_with("http")) {
            let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
            let linked = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_heading =
                || fs::read_to_string(&linked).unwrap().lines().filter_map(anchor_of).any(|name| name == anchor);
            assert!(linked.exists() && (anchor.is_empty() || has_heading()), "{}: {target}", path.display());
        }
    }
}

fn anchor_of(line: &str) -> Option<String> {
    let title = line.strip_prefix('#')?.trim_start_matches('#').trim().to_lowercase();
    Some(title.replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), ""))
}
