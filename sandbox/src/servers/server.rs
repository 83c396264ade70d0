//! One server, as a Java process or a container, and the faults that tests put it through.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::container::Container;
use super::jvm::JavaServer;
use crate::Error;
use crate::error::IoContext;

const START_DEADLINE: Duration = Duration::from_secs(240);
const STOP_DEADLINE: Duration = Duration::from_secs(20);
const ANSWER_DEADLINE: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub(super) enum Host {
    Java(JavaServer),
    Container(Container),
}

/// A Kafka broker or the database node. Dropping it kills it.
#[derive(Debug)]
pub struct Server {
    name: String,
    log: PathBuf,
    address: SocketAddr,
    /// A request that the server answers once it is up. Docker accepts connections in its place before that.
    greeting: &'static [u8],
    host: Host,
    /// Whether it was started and not stopped since.
    should_run: bool,
}

impl Server {
    /// A server that goes by the name of `dir`, a folder made with [`prepare`].
    pub(super) fn new(dir: &Path, port: u16, greeting: &'static [u8], host: Host) -> Self {
        let name = dir.file_name().unwrap_or_default().display().to_string();
        let address = (Ipv4Addr::LOCALHOST, port).into();
        Self { name, log: log(dir), address, greeting, host, should_run: false }
    }

    /// Where clients connect. It stays the same through restarts.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Starts the server unless it runs, and waits until it answers.
    pub async fn start(&mut self) -> Result<(), Error> {
        match &mut self.host {
            Host::Java(java) => java.launch()?,
            Host::Container(container) => container.launch().await?,
        }
        self.should_run = true;
        let started = Instant::now();
        while !self.answers().await {
            if self.ending().is_some() || started.elapsed() > START_DEADLINE {
                return Err(self.failed(format!("starting {}", self.name)));
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        Ok(())
    }

    /// Shuts the server down in good order, or kills it if that takes too long.
    pub async fn stop(&mut self) {
        self.should_run = false;
        match &mut self.host {
            Host::Java(java) => java.terminate(STOP_DEADLINE).await,
            Host::Container(container) => container.terminate(STOP_DEADLINE, &self.log).await,
        }
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        self.should_run = false;
        match &mut self.host {
            Host::Java(java) => java.kill(),
            Host::Container(container) => container.kill(),
        }
    }

    pub async fn restart(&mut self) -> Result<(), Error> {
        self.stop().await;
        self.start().await
    }

    /// Connections stay open and nothing is answered.
    pub fn freeze(&mut self) {
        self.set_frozen(true);
    }

    pub fn thaw(&mut self) {
        self.set_frozen(false);
    }

    /// Fails if the server has ended without being told to.
    pub fn check(&mut self) -> Result<(), Error> {
        self.ending().map_or(Ok(()), |how| Err(self.failed(format!("{} ({how})", self.name))))
    }

    fn set_frozen(&mut self, frozen: bool) {
        match &mut self.host {
            Host::Java(java) => java.set_frozen(frozen),
            Host::Container(container) => container.set_frozen(frozen),
        }
    }

    fn ending(&mut self) -> Option<String> {
        match &mut self.host {
            _ if !self.should_run => None,
            Host::Java(java) => java.ending(),
            Host::Container(container) => container.ending(),
        }
    }

    fn failed(&self, what: String) -> Error {
        if let Host::Container(container) = &self.host {
            container.save_log(&self.log);
        }
        Error::failed(what, &self.log)
    }

    async fn answers(&self) -> bool {
        let greet = async {
            let mut connection = TcpStream::connect(self.address).await?;
            connection.write_all(self.greeting).await?;
            connection.read(&mut [0; 4096]).await
        };
        matches!(tokio::time::timeout(ANSWER_DEADLINE, greet).await, Ok(Ok(1..)))
    }
}

/// Makes a server's folder, with these files and an empty log.
pub(super) fn prepare(dir: PathBuf, files: &[(&str, &str)]) -> Result<PathBuf, Error> {
    fs::create_dir_all(&dir).doing("create", &dir)?;
    for (path, text) in files.iter().map(|(name, text)| (dir.join(name), *text)).chain([(log(&dir), "")]) {
        fs::write(&path, text).doing("write", &path)?;
    }
    Ok(dir)
}

pub(super) fn log(dir: &Path) -> PathBuf {
    dir.join("server.log")
}

/// Replaces each `{name}` of a configuration template.
pub(super) fn fill(template: &str, values: &[(&str, &dyn ToString)]) -> String {
    values.iter().fold(template.to_owned(), |text, (name, value)| {
        text.replace(&format!("{{{name}}}"), &value.to_string())
    })
}
