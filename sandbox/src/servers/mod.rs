//! Apache Kafka and a CQL database on loopback, as Java processes or in containers.
//!
//! All state hangs on one folder, which one sandbox uses at a time and which survives it.

mod backend;
mod container;
mod database;
mod docker;
mod jars;
mod java;
mod jvm;
mod kafka;
mod options;
mod ports;
mod progress;
mod server;

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::Duration;

pub use self::backend::Backend;
use self::backend::Runner;
pub use self::options::{CQL_IMAGE, Extra, KAFKA_IMAGE, Options};
use self::ports::Layout;
pub use self::ports::free_port;
use self::progress::Progress;
pub use self::server::Server;
use crate::Error;
use crate::error::IoContext;

/// For another Java program: the path of `java`, and a folder of the jars that `pom` names, downloaded once.
pub async fn java_with(name: &'static str, pom: &'static str) -> Result<(PathBuf, PathBuf), Error> {
    let java = java::find().await?;
    let jars = jars::fetch(&jars::Artifact { name, pom }, &java, &Progress::new(false)).await?;
    Ok((java, jars))
}

/// Running servers. Dropping it kills them, and so does the end of this process.
pub struct Sandbox {
    pub brokers: Vec<Server>,
    pub database: Server,
    _runner: Runner,
    _lock: File,
}

impl Sandbox {
    /// Downloads the servers if need be, and returns when they answer.
    pub async fn start(options: Options) -> Result<Self, Error> {
        let Options { dir, brokers, .. } = &options;
        if !matches!(brokers, 1 | 3) {
            return Err(Error::BrokerCount(*brokers));
        }
        fs::create_dir_all(dir).doing("create", dir)?;
        let lock = jars::try_lock(dir)?.ok_or_else(|| Error::InUse(dir.clone()))?;
        let (layout, backend) = Layout::read(dir, *brokers, options.backend)?;
        let progress = Progress::new(options.progress);
        let runner = Runner::find(backend, &options, &layout.id, &progress).await?;
        let layout = layout.claim(dir, runner.backend())?;

        let (kafka_name, database_name, note) = match runner.backend() {
            Backend::Java => ("Kafka", "Cassandra", ""),
            Backend::Containers => {
                (&*options.kafka_image, &*options.cql_image, " (a missing image is pulled first)")
            }
        };
        progress.step(format!("starting {kafka_name} and {database_name} in {}{note}", dir.display()));
        let (brokers, database) = tokio::try_join!(
            kafka::start(&options, &layout.brokers, &runner),
            database::start(&options, layout.database, &runner),
        )?;
        Ok(Self { brokers, database, _runner: runner, _lock: lock })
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
