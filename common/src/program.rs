//! What every binary does around its work: arguments, logs, signals and the exit code.

use std::io::{ErrorKind, Write};
use std::net::SocketAddr;
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use feedlog_model::{Pipeline, Problems};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// A wrong call. Like a wrong pipeline file, it exits with 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

#[derive(Debug, Clone, clap::Args)]
pub struct FileArgs {
    /// The pipeline file
    #[arg(
        long,
        short,
        env = "FEEDLOG_CONFIG",
        default_value = "feedlog.yaml",
        value_name = "FILE",
        global = true
    )]
    pub config: PathBuf,
}

impl FileArgs {
    pub fn text(&self) -> Result<String, Usage> {
        std::fs::read_to_string(&self.config).map_err(|error| {
            let file = self.config.display();
            Usage(format!("cannot read the pipeline file {file}: {error}; name one with --config, or write one with `feedlog init`"))
        })
    }

    pub fn load(&self) -> anyhow::Result<Pipeline> {
        Ok(Pipeline::parse(&self.text()?, &self.config)?)
    }
}

#[derive(Debug, Clone, clap::Args)]
pub struct ConfigArgs {
    #[command(flatten)]
    pub file: FileArgs,
    /// Use these Kafka brokers instead of the pipeline file's
    #[arg(long, value_name = "HOST:PORT", global = true)]
    pub kafka: Option<String>,
    /// Use these database nodes instead of the pipeline file's
    #[arg(long, value_name = "HOST:PORT", global = true)]
    pub cql: Option<String>,
    /// Give every feed this many partitions instead of the pipeline file's
    #[arg(long, env = "FEEDLOG_PARTITIONS", value_name = "N", global = true)]
    pub partitions: Option<NonZeroU16>,
}

impl ConfigArgs {
    pub fn load(&self) -> anyhow::Result<Pipeline> {
        self.file.load().map(|pipeline| self.amend(pipeline))
    }

    /// Puts the arguments in place of what the file says.
    pub fn amend(&self, mut pipeline: Pipeline) -> Pipeline {
        pipeline.point_at(self.kafka.as_deref(), self.cql.as_deref());
        if let Some(partitions) = self.partitions {
            pipeline.feeds.values_mut().for_each(|feed| feed.partitions = partitions.get().into());
        }
        pipeline
    }
}

#[derive(Debug, Clone, clap::Args)]
pub struct ServiceArgs {
    #[command(flatten)]
    pub config: ConfigArgs,
    /// Serve /metrics, /healthz and /readyz here
    #[arg(long, env = "FEEDLOG_ADMIN", value_name = "HOST:PORT", value_parser = address)]
    pub admin: Option<SocketAddr>,
}

/// Parses `HOST:PORT` for clap.
pub fn address(text: &str) -> std::io::Result<SocketAddr> {
    std::net::ToSocketAddrs::to_socket_addrs(text)?.next().ok_or(ErrorKind::NotFound.into())
}

/// Runs a program's work with logs on standard error, and turns its outcome into an exit code.
///
/// `FEEDLOG_LOG` overrides `default_level`. The program ends when `work` does: a client that hangs while
/// closing cannot hold it past its deadline.
pub fn main(default_level: &str, work: impl Future<Output = anyhow::Result<ExitCode>>) -> ExitCode {
    crate::logs::start(default_level);
    let outcome = tokio::runtime::Runtime::new().context("cannot start threads").and_then(|runtime| {
        // Dropping it would wait for every blocking task, after a panic too.
        scopeguard::guard(runtime, tokio::runtime::Runtime::shutdown_background).block_on(work)
    });
    outcome.unwrap_or_else(|error| report(&error))
}

fn report(error: &anyhow::Error) -> ExitCode {
    let broken_pipe = |cause: &(dyn std::error::Error + 'static)| {
        cause.downcast_ref::<std::io::Error>().is_some_and(|io| io.kind() == ErrorKind::BrokenPipe)
    };
    // A socket breaks with the same error, so our own output is tried.
    if error.chain().any(broken_pipe) && writeln!(std::io::stdout()).is_err() {
        return ExitCode::SUCCESS;
    }
    writeln!(std::io::stderr(), "error: {error:#}").ok();
    let wrong_call = error.chain().any(|cause| cause.is::<Problems>() || cause.is::<Usage>());
    ExitCode::from(if wrong_call { 2 } else { 1 })
}

/// A token that SIGTERM or Ctrl-C cancels. A second signal ends the process at once.
pub fn stop_on_signal() -> anyhow::Result<CancellationToken> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let stop = CancellationToken::new();
    let token = stop.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            if token.is_cancelled() {
                std::process::exit(1);
            }
            token.cancel();
        }
    });
    Ok(stop)
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::sync_channel;
    use std::time::Duration;

    #[test]
    fn a_panic_ends_the_program_while_a_blocking_task_still_runs() {
        let ((_hold, held), (end, ended)) = (sync_channel::<()>(0), sync_channel(1));
        let work = async move {
            let (start, started) = tokio::sync::oneshot::channel();
            tokio::task::spawn_blocking(move || (start.send(()), held.recv()));
            started.await?;
            panic!("on purpose");
        };
        let program = std::thread::spawn(|| super::main("off", work));
        std::thread::spawn(move || end.send(program.join().is_err()));
        assert_eq!(ended.recv_timeout(Duration::from_secs(20)), Ok(true));
    }
}
