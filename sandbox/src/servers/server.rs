//! One Java server: its folder, its command line, and the faults that tests put it through.

use std::ffi::OsString;
use std::fs;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use tokio::net::TcpStream;

use crate::error::IoContext;
use crate::{Error, Process};

const START_DEADLINE: Duration = Duration::from_secs(240);
const STOP_DEADLINE: Duration = Duration::from_secs(20);

/// How to run Java with a server's jars.
#[derive(Clone, Debug)]
pub(super) struct Jvm {
    pub java: PathBuf,
    pub jars: PathBuf,
    pub short_lived: bool,
}

/// A Kafka broker or the Cassandra node. Dropping it kills it.
#[derive(Debug)]
pub struct Server {
    name: String,
    dir: PathBuf,
    address: SocketAddr,
    jvm: Jvm,
    arguments: Vec<OsString>,
    process: Option<Process>,
}

impl Server {
    /// A server that is not yet running, in a folder of its name that holds these files.
    pub(super) fn prepare(
        dir: PathBuf,
        port: u16,
        jvm: Jvm,
        files: &[(&str, &str)],
        arguments: Vec<OsString>,
    ) -> Result<Self, Error> {
        fs::create_dir_all(&dir).doing("create", &dir)?;
        for (name, text) in files.iter().chain(&[("server.log", "")]) {
            let path = dir.join(name);
            fs::write(&path, text).doing("write", &path)?;
        }
        let name = dir.file_name().unwrap_or_default().display().to_string();
        Ok(Self { name, dir, address: (Ipv4Addr::LOCALHOST, port).into(), jvm, arguments, process: None })
    }

    /// Where clients connect. It stays the same through restarts.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn pid(&self) -> Option<u32> {
        self.process.as_ref().map(Process::id)
    }

    /// Starts the server unless it runs, and waits until it takes connections.
    pub async fn start(&mut self) -> Result<(), Error> {
        if self.process.as_mut().is_none_or(|process| process.status().is_some()) {
            self.process = Some(self.java(&self.arguments)?);
        }
        let started = Instant::now();
        // Both servers open their client port as the last step of starting.
        while TcpStream::connect(self.address).await.is_err() {
            if self.check().is_err() || started.elapsed() > START_DEADLINE {
                return Err(Error::failed(format!("starting {}", self.name), &self.log()));
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Ok(())
    }

    /// Shuts the server down in good order, or kills it if that takes too long.
    pub async fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.terminate(STOP_DEADLINE).await;
        }
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        self.process = None;
    }

    pub async fn restart(&mut self) -> Result<(), Error> {
        self.stop().await;
        self.start().await
    }

    /// SIGSTOP: connections stay open and nothing is answered.
    pub fn freeze(&mut self) {
        self.signal(Signal::SIGSTOP);
    }

    pub fn thaw(&mut self) {
        self.signal(Signal::SIGCONT);
    }

    /// Fails if the server has ended without being told to.
    pub fn check(&mut self) -> Result<(), Error> {
        match self.process.as_mut().and_then(Process::status) {
            Some(status) => Err(Error::failed(format!("{} ({status})", self.name), &self.log())),
            None => Ok(()),
        }
    }

    pub(super) fn dir(&self) -> &Path {
        &self.dir
    }

    /// Runs another of the server's main classes to its end.
    pub(super) async fn run_tool(&self, arguments: &[&str]) -> Result<(), Error> {
        if self.java(arguments)?.wait().await.success() {
            return Ok(());
        }
        Err(Error::failed(format!("preparing {}", self.name), &self.log()))
    }

    fn signal(&mut self, signal: Signal) {
        if let Some(process) = &mut self.process {
            process.signal(signal);
        }
    }

    fn log(&self) -> PathBuf {
        self.dir.join("server.log")
    }

    fn java(&self, arguments: &[impl AsRef<std::ffi::OsStr>]) -> Result<Process, Error> {
        let Jvm { java, jars, short_lived } = &self.jvm;
        let mut command = Process::command(java);
        command.current_dir(&self.dir).env("CLASSPATH", jars.join("*"));
        command.args(["-XX:+UseParallelGC", "-XX:-UsePerfData", "-XX:+ExitOnOutOfMemoryError"]);
        command.args(["-Djava.net.preferIPv4Stack=true", "@java.options"]);
        command.args(short_lived.then_some("-XX:TieredStopAtLevel=1")).args(arguments);
        Process::spawn(&mut command, &self.log(), &self.log()).doing("run", java)
    }
}

/// Replaces each `{name}` of a configuration template.
pub(super) fn fill(template: &str, values: &[(&str, &dyn ToString)]) -> String {
    values.iter().fold(template.to_owned(), |text, (name, value)| {
        text.replace(&format!("{{{name}}}"), &value.to_string())
    })
}
