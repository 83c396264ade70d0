//! What every command shares: help with an example, completions, and a closed pipe.

use std::process::{Command, Stdio};

use crate::{Folder, Outcome};

/// Checks a command's help and that of each command below it, and returns how many there are.
fn check_examples(folder: &Folder, command: &str) -> usize {
    let help = folder.call(&format!("{command} --help")).is(0, &["Example"]);
    let examples = help.lines().filter_map(|line| line.strip_prefix("  feedlog "));
    let examples: Vec<_> = examples.filter(|example| example.starts_with(command)).collect();
    assert!(!examples.is_empty(), "{help}");
    for example in examples {
        // Arguments are read in order, so a wrong one is refused before `--help` is seen.
        folder.call(&format!("{} --help", example.split(['>', '|', '#']).next().unwrap())).is(0, &[]);
    }
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = listed.map_while(|line| line.split_whitespace().next()).filter(|name| *name != "help");
    1 + names.map(|name| check_examples(folder, format!("{command} {name}").trim_start())).sum::<usize>()
}

#[test]
fn every_command_has_examples_and_takes_their_options() {
    assert!(check_examples(&Folder::with(&[]), "") >= 30);
}

#[test]
fn bash_completes_commands_and_options() {
    let folder = Folder::with(&[]);
    let script = folder.call("completions bash").is(0, &[]);
    let complete = |words: &str| {
        let ask = format!(
            "COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _feedlog feedlog \"${{COMP_WORDS[COMP_CWORD]}}\" \"${{COMP_WORDS[COMP_CWORD - 1]}}\"; echo $COMPREPLY"
        );
        folder.write("ask", format!("{script}\n{ask}"));
        Outcome::of(Command::new("bash").arg(folder.path("ask"))).is(0, &[])
    };
    assert_eq!([complete("feedlog ver"), complete("feedlog init --sam")], ["verify\n", "--sample\n"]);
}

#[test]
fn a_closed_pipe_is_no_error() {
    let folder = Folder::with(&[("a.jsonl", "{\"n\":1}\n")]);
    folder.call("init --sample a.jsonl").is(0, &[]);
    let calls = ["--help", "schema", "completions zsh", "check", "test a.jsonl", "test a.jsonl --json"];
    for arguments in calls.into_iter().chain(["init okx BTC-USDT -c -", "init --sample a.jsonl -c -"]) {
        let outcome = Outcome::of(folder.command(arguments).stdout(closed_pipe()));
        assert_eq!((outcome.code, outcome.log.as_str()), (0, ""), "{arguments}");
    }
}

#[test]
fn a_closed_pipe_does_not_turn_a_finding_into_success() {
    let folder =
        Folder::with(&[("a.jsonl", "{\"n\":1}\n"), ("b.jsonl", "{\"n\":\"x\"}\n"), ("wrong.yaml", "a: 1")]);
    folder.call("init --sample a.jsonl").is(0, &[]);
    for (arguments, code) in [("check -c wrong.yaml", 2), ("test b.jsonl", 1)] {
        assert_eq!(Outcome::of(folder.command(arguments).stdout(closed_pipe())).code, code, "{arguments}");
    }
}

fn closed_pipe() -> Stdio {
    std::io::pipe().unwrap().1.into()
}
