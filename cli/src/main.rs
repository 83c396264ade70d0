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
}

fn main() -> ExitCode {
    let Cli { command } = Cli::parse();
    program::main("warn", async {
        match command {
        }
    })
}
