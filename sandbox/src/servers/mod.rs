//! Apache Kafka and Apache Cassandra on loopback, run from their Maven artifacts.
//!
//! All state is in one folder, which one sandbox uses at a time and which survives it.

mod cassandra;
mod jars;
mod java;
mod kafka;
mod ports;
mod progress;
mod server;

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::Duration;

use self::ports::Ports;
pub use self::ports::free_port;
use self::progress::Progress;
use self::server::Jvm;
pub use self::server::Server;
use crate::Error;
use crate::error::IoContext;

#[derive(Clone, Debug)]
pub struct Options {
    /// Holds the servers' data, settings and logs.
    pub dir: PathBuf,
    /// 1 or 3.
    pub brokers: usize,
    /// Shows the download and the start on standard error.
    pub progress: bool,
    /// Turns off Java's optimising compiler, which costs a run of a few minutes more than it saves.
    pub short_lived: bool,
}

impl Options {
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into(), brokers: 1, progress: false, short_lived: false }
    }
}

/// For another Java program: the path of `java`, and a folder of the jars that `pom` names, downloaded once.
pub async fn java_with(name: &'static str, pom: &'static str) -> Result<(PathBuf, PathBuf), Error> {
    let java = java::find().await?;
    let jars = jars::fetch(&jars::Artifact { name, pom }, &java, &Progress::new(false)).await?;
    Ok((java, jars))
}

/// Running servers. Dropping it kills them, and so does the end of this process.
#[derive(Debug)]
pub struct Sandbox {
    pub brokers: Vec<Server>,
    pub database: Server,
    _lock: File,
}

impl Sandbox {
    /// Downloads the servers if need be, and returns when they take connections.
    pub async fn start(options: Options) -> Result<Self, Error> {
        let Options { dir, brokers, progress, short_lived } = options;
        if !matches!(brokers, 1 | 3) {
            return Err(Error::BrokerCount(brokers));
        }
        let java = java::find().await?;
        let progress = Progress::new(progress);
        let jvm = |jars| Jvm { java: java.clone(), jars, short_lived };
        let kafka_jvm = jvm(jars::fetch(&kafka::ARTIFACT, &java, &progress).await?);
        let cassandra_jvm = jvm(jars::fetch(&cassandra::ARTIFACT, &java, &progress).await?);

        fs::create_dir_all(&dir).doing("create", &dir)?;
        let lock = jars::try_lock(&dir)?.ok_or_else(|| Error::InUse(dir.clone()))?;
        let ports = Ports::claim(&dir, brokers)?;
        progress.step(format!("starting Kafka and Cassandra in {}", dir.display()));
        let (brokers, database) = tokio::try_join!(
            kafka::start(&dir, &ports.brokers, kafka_jvm),
            cassandra::start(&dir, ports.database, cassandra_jvm),
        )?;
        Ok(Self { brokers, database, _lock: lock })
    }

    /// The brokers, as `HOST:PORT` separated by commas.
    pub fn kafka(&self) -> String {
        self.brokers.iter().map(|broker| broker.address().to_string()).collect::<Vec<_>>().join(",")
    }

    /// The database, as `HOST:PORT`.
    pub fn cql(&self) -> String {
        self.database.address().to_string()
    }

    /// Waits until a server ends without being told to, and says why it did.
    pub async fn failure(&mut self) -> Error {
        loop {
            if let Err(error) =
                self.brokers.iter_mut().chain([&mut self.database]).try_for_each(Server::check)
            {
                return error;
            }
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    }

    /// Shuts the servers down in good order, which makes the next start quicker.
    pub async fn stop(mut self) {
        let brokers = async {
            // A broker asks the controllers for leave, so the last of several would wait in vain.
            let with_quorum = self.brokers.len().min(2);
            let (quorum, last) = self.brokers.split_at_mut(with_quorum);
            for broker in quorum {
                broker.stop().await;
            }
            last.iter_mut().for_each(Server::kill);
        };
        tokio::join!(brokers, self.database.stop());
    }
}
