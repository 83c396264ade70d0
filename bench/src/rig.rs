//! What scenarios run on: the binaries, the peers' programs, and servers that start on first use.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use feedlog_integration_tests::{Pipeline, Program, Servers, compile_java};
use feedlog_sandbox::{Options, Sandbox};
use rdkafka::admin::AdminOptions;
use tempfile::TempDir;
use tokio::sync::OnceCell;

pub const PATIENCE: Duration = Duration::from_secs(300);

/// A path in the repository.
pub fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// A program that `bench/install-peers` puts at this path, which is absolute or starts at `target/bench`.
pub fn installed(path: &str) -> Result<PathBuf> {
    let path = source("target/bench").join(path);
    ensure!(path.is_file(), "{} is missing: run bench/install-peers, or pass --alone", path.display());
    Ok(path)
}

/// Runs a command to its end and returns what it printed.
pub fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

pub struct Rig {
    pub binaries: PathBuf,
    pub quick: bool,
    pub alone: bool,
    pub rounds: usize,
    sandbox: OnceCell<Sandbox>,
    /// The path of `java`, and the class path with the compiled peers.
    java: OnceCell<(PathBuf, std::ffi::OsString)>,
    pub scratch: TempDir,
}

impl Rig {
    pub fn new(binaries: PathBuf, quick: bool, alone: bool, rounds: usize) -> Result<Self> {
        let scratch = tempfile::Builder::new().prefix("feedlog-bench-").tempdir()?;
        Ok(Self { binaries, quick, alone, rounds, sandbox: OnceCell::new(), java: OnceCell::new(), scratch })
    }

    /// A count or a number of seconds of the full run, or a tenth of it in a quick one.
    pub fn scaled(&self, full: f64) -> f64 {
        if self.quick { full / 10.0 } else { full }
    }

    pub fn seconds(&self, full: f64) -> Duration {
        Duration::from_secs_f64(self.scaled(full))
    }

    /// A new pipeline, whose file is yet to be written.
    pub async fn pipeline(&self) -> Result<Pipeline> {
        if std::env::var_os("FEEDLOG_TEST_KAFKA").is_some() {
            return Ok(Pipeline::new("").await);
        }
        let start = || Sandbox::start(Options::new(self.scratch.path().join("servers")));
        Ok(Pipeline::on(Servers::of(self.sandbox.get_or_try_init(start).await?), ""))
    }

    /// Deletes a pipeline's data, so that the servers do not flush and compact it under the next scenario.
    pub async fn discard(&self, pipeline: Pipeline) -> Result<()> {
        let topics = ["ticks", "trades.stored"].map(|topic| pipeline.topic(topic));
        let topics = topics.each_ref().map(String::as_str);
        pipeline.servers.kafka_admin().delete_topics(&topics, &AdminOptions::new()).await?;
        let statement = format!("DROP KEYSPACE IF EXISTS {}", pipeline.name);
        pipeline.session().await.query_unpaged(statement, ()).await?;
        Ok(())
    }

    /// A command for one of feedlog's binaries, in the pipeline's folder.
    pub fn command(&self, pipeline: &Pipeline, binary: &str) -> Command {
        pipeline.command(&self.binaries.join(binary).to_string_lossy())
    }

    /// Starts `feedlog-ingest` or `feedlog-processor`, and waits until it is ready.
    pub async fn service(&self, pipeline: &Pipeline, binary: &str) -> Program {
        pipeline.service(&mut self.command(pipeline, binary)).ready().await
    }

    /// Starts a class of `bench/peers`. Its first two arguments are the brokers and the feed's topic.
    pub async fn java(&self, pipeline: &Pipeline, class: &str, arguments: &[&str]) -> Result<Program> {
        let (java, class_path) = self.java.get_or_try_init(|| self.compile_peers()).await?;
        let mut command = pipeline.command(&java.to_string_lossy());
        command.env("CLASSPATH", class_path);
        // The collector with the most throughput, on a heap that need not grow.
        command.args(["-Xms1g", "-Xmx1g", "-XX:+UseParallelGC", "-XX:+ExitOnOutOfMemoryError"]);
        command.args([
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
            "-Dio.netty.leakDetection.level=disabled",
        ]);
        command.args([class, &pipeline.servers.kafka, &pipeline.topic("ticks")]).args(arguments);
        Ok(Program::spawn(&mut command))
    }

    pub async fn compile_peers(&self) -> Result<(PathBuf, std::ffi::OsString)> {
        let classes = self.scratch.path().join("classes");
        std::fs::create_dir_all(&classes)?;
        let files = source("bench/peers").read_dir()?.flatten().map(|entry| entry.path());
        let sources = files.filter(|file| file.extension().is_some_and(|end| end == "java"));
        compile_java(("peers", include_str!("../peers/pom.xml")), sources, &classes).await
    }
}
