//! What all commands share: help, completions, colour and pipes.

use std::process::Stdio;

use npuscope_fixtures::archive::tar;

use crate::support::{Run, Scratch};

/// The commands below `parent`, as its help lists them.
fn subcommands(scratch: &Scratch, parent: &[String]) -> Vec<Vec<String>> {
    let help = scratch.run(&[parent, &["--help".into()]].concat()).stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names = listed
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| !["", "help"].contains(name));
    let with_children = |name: &str| {
        let command = [parent, &[name.into()]].concat();
        [subcommands(scratch, &command), vec![command]].concat()
    };
    names.flat_map(with_children).collect()
}

#[test]
fn every_command_has_an_example_a_man_page_and_completions() {
    let scratch = Scratch::new();
    assert_eq!(scratch.run(&["man", "-o", "man1"]).status, 0);
    let completions = scratch.run(&["completions", "bash"]).stdout;
    let commands = subcommands(&scratch, &[]);
    assert!(commands.len() > 10, "{commands:?}");
    for command in commands {
        let help = scratch.run(&[&command[..], &["--help".into()]].concat()).stdout;
        assert!(help.contains(&format!("  npuscope {}", command.join(" "))), "no example:\n{help}");
        assert!(scratch.read(&format!("man1/npuscope-{}.1", command.join("-"))).starts_with(b"."));
        assert!(completions.contains(command.last().unwrap().as_str()), "{command:?}");
    }
}

#[test]
fn colour_follows_the_terminal_and_no_color() {
    let scratch = Scratch::new();
    scratch.write("a", "text");
    let is_coloured = |variables: &[(&str, &str)]| {
        let mut command = scratch.command();
        Run::of(command.env_remove("NO_COLOR").envs(variables.iter().copied()).args(["scan", "a"]))
            .stdout
            .contains('\x1b')
    };
    assert!(!is_coloured(&[]));
    assert!(is_coloured(&[("CLICOLOR_FORCE", "1")]));
    assert!(!is_coloured(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let names: Vec<_> = (0..3000).map(|index| index.to_string()).collect();
    let scratch = Scratch::new();
    scratch.write("t", tar(&names.iter().map(|name| (name.as_str(), &b"1"[..])).collect::<Vec<_>>()));
    for form in ["--files", "--json"] {
        let mut child =
            scratch.command().args(["scan", "t", form]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        drop(child.stdout.take());
        let ended = child.wait_with_output().unwrap();
        assert_eq!((ended.status.code(), ended.stderr), (Some(0), Vec::new()));
    }
}
