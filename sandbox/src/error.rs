//! Why the sandbox could not start, each with its remedy.

use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "the sandbox needs Java 17, the one version that both Kafka 4 and Cassandra 5 run on; {found}. \
         Install it (`apt install openjdk-17-jre-headless`, `brew install openjdk@17`) \
         and put it on PATH or in JAVA_HOME"
    )]
    NoJava { found: String },
    #[error(
        "the sandbox downloads {server} with Maven, and `mvn` is not on PATH. \
         Install it (`apt install maven`, `brew install maven`)"
    )]
    NoMaven { server: &'static str },
    #[error("there is no cache folder to download the servers to; set FEEDLOG_CACHE")]
    NoCache,
    #[error("no Docker engine answers ({0}). Start one, or name it in DOCKER_HOST")]
    NoDocker(String),
    #[error("the sandbox needs either Java or Docker:\n- {}\n- {}", .0[0], .0[1])]
    Neither(Box<[Error; 2]>),
    #[error("cannot start a container of {what}: {cause}")]
    Container { what: String, cause: String },
    #[error("{} holds the data of the back end `{has}`; ask for that or choose another folder", dir.display())]
    OtherBackend { dir: PathBuf, has: crate::Backend },
    #[error("{what} failed; the end of {}:\n{tail}", log.display())]
    Failed { what: String, log: PathBuf, tail: String },
    #[error("another sandbox is running in {}; stop it or choose another folder", .0.display())]
    InUse(PathBuf),
    #[error("a sandbox has 1 or 3 brokers, not {0}")]
    BrokerCount(usize),
    #[error("{} holds the data of {has} broker(s), not {wanted}; ask for {has} or choose another folder", dir.display())]
    OtherBrokerCount { dir: PathBuf, has: usize, wanted: usize },
    #[error("cannot {action}")]
    Io { action: String, source: io::Error },
}

impl Error {
    /// A child's failure, explained by the last lines that it logged.
    pub(crate) fn failed(what: String, log: &Path) -> Self {
        const LINES: usize = 20;
        let text = std::fs::read(log).unwrap_or_default();
        let text = String::from_utf8_lossy(&text);
        let lines: Vec<_> = text.lines().filter(|line| !line.starts_with("\tat ")).collect();
        let tail = lines[lines.len().saturating_sub(LINES)..].join("\n");
        Self::Failed { what, log: log.to_owned(), tail }
    }
}

/// Names the action and the path behind an I/O error.
pub(crate) trait IoContext<T> {
    fn doing(self, verb: &str, path: &Path) -> Result<T, Error>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn doing(self, verb: &str, path: &Path) -> Result<T, Error> {
        self.map_err(|source| Error::Io { action: format!("{verb} {}", path.display()), source })
    }
}
