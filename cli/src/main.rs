//! `feedlog`: the commands. Results go to standard output and logs to standard error.
// The standard macros panic when their reader has gone, as `head` does once it has enough. `anstream`'s do not.
#![deny(clippy::print_stdout, clippy::print_stderr)]

mod commands;
mod console;
mod live;
mod options;
mod sample;
mod screen;
mod yaml;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use feedlog_common::program;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Records market-data feeds through Kafka into ScyllaDB or Cassandra.
#[derive(Parser)]
#[command(
    name = "feedlog",
    version,
    after_help = "Examples:\n  feedlog dev\n  feedlog init --sample trades.jsonl\n  feedlog query trades --last 1"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Write a pipeline file for a venue, or from sample messages
    Init(commands::init::Args),
    /// Report every mistake in a pipeline file, and try its servers and feeds
    Check(commands::check::Args),
    /// Show the rows and rejections that sample messages give, with no servers
    Test(commands::test::Args),
    /// Run the servers and both services on this machine; with no pipeline file, a demo
    Dev(commands::dev::Args),
    /// Append files to a feed's topic, and exit when Kafka has them
    Load(commands::load::Args),
    /// Write feeds straight to files in one process, with no servers
    Run(commands::run::Args),
    /// Print stored rows, in time order per key
    Query(commands::query::Args),
    /// Say whether the tables are complete, and list what is missing
    Verify(commands::verify::Args),
    /// List, show, redrive or drop dead letters
    Dlq(commands::dlq::Args),
    /// Process a range of the log again
    Replay(commands::replay::Args),
    /// Show the running pipeline once: rates, lag, queues and troubles
    Status(commands::status::Args),
    /// Show the running pipeline live in the terminal
    Top(commands::top::Args),
    /// Print a feed's messages or a table's rows as they arrive
    Tail(commands::tail::Args),
    /// Serve the web console
    Console(commands::console::Args),
    /// Change the running services' limits and log level, or pause a feed
    Tune(commands::tune::Args),
    /// Create or print the topics and tables, so that the services need no right to
    Provision(commands::provision::Args),
    /// Run only the local Kafka and database, until interrupted
    Sandbox(commands::sandbox::Args),
    /// Run a simulated exchange: generated ticks, or a recording
    Simulate(commands::simulate::Args),
    /// Print the pipeline file's JSON Schema, for editors
    Schema(commands::schema::Args),
    /// Print a shell's completion script
    Completions(commands::completions::Args),
}

fn main() -> ExitCode {
    let Cli { command } = Cli::parse();
    program::main("warn", async {
        match command {
            Command::Init(args) => commands::init::run(args).await,
            Command::Check(args) => commands::check::run(args).await,
            Command::Test(args) => commands::test::run(args).await,
            Command::Dev(args) => commands::dev::run(args).await,
            Command::Load(args) => commands::load::run(args).await,
            Command::Run(args) => commands::run::run(args).await,
            Command::Query(args) => commands::query::run(args).await,
            Command::Verify(args) => commands::verify::run(args).await,
            Command::Dlq(args) => commands::dlq::run(args).await,
            Command::Replay(args) => commands::replay::run(args).await,
            Command::Status(args) => commands::status::run(args).await,
            Command::Top(args) => commands::top::run(args).await,
            Command::Tail(args) => commands::tail::run(args).await,
            Command::Console(args) => commands::console::run(args).await,
            Command::Tune(args) => commands::tune::run(args).await,
            Command::Provision(args) => commands::provision::run(args).await,
            Command::Sandbox(args) => commands::sandbox::run(args).await,
            Command::Simulate(args) => commands::simulate::run(args).await,
            Command::Schema(args) => commands::schema::run(args),
            Command::Completions(args) => commands::completions::run(args, Cli::command()),
        }
    })
}
