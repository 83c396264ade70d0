//! `feedlog`: the commands. Results go to standard output and logs to standard error.

mod commands;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use feedlog_common::program;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Records market-data feeds through Kafka into ScyllaDB or Cassandra.
#[derive(Parser)]
#[command(name = "feedlog", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Write feeds straight to files in one process, with no servers
    Run(commands::run::Args),
    /// Run only the local Kafka and Cassandra, until interrupted
    Sandbox(commands::sandbox::Args),
    /// Run a simulated exchange: generated ticks, or a recording
    Simulate(commands::simulate::Args),
}

fn main() -> ExitCode {
    let Cli { command } = Cli::parse();
    program::main("warn", async {
        match command {
            Command::Run(args) => commands::run::run(args).await,
            Command::Sandbox(args) => commands::sandbox::run(args).await,
            Command::Simulate(args) => commands::simulate::run(args).await,
        }
    })
}
