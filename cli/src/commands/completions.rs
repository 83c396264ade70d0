//! `feedlog completions`: a script that lets a shell complete the commands and options.

use std::io::{Write, stdout};
use std::process::ExitCode;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  feedlog completions bash > ~/.local/share/bash-completion/completions/feedlog\n  \
    feedlog completions fish > ~/.config/fish/completions/feedlog.fish"
)]
pub struct Args {
    /// The shell that will run the script
    shell: clap_complete::Shell,
}

pub fn run(args: Args, mut command: clap::Command) -> anyhow::Result<ExitCode> {
    // The generator panics where it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "feedlog", &mut script);
    stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
