//! Chooses between Java processes and containers, and gets the chosen one ready.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::docker::{self, Docker};
use super::jvm::Jvm;
use super::progress::Progress;
use super::{Options, database, jars, java, kafka};
use crate::Error;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    /// Kafka and Cassandra from their Maven artifacts.
    #[default]
    Java,
    /// Kafka's and ScyllaDB's images.
    Containers,
}

impl FromStr for Backend {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = [Self::Java, Self::Containers].into_iter().find(|backend| backend.to_string() == text);
        found.ok_or_else(|| format!("`{text}` is not a back end; write `java` or `containers`"))
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Java { "java" } else { "containers" })
    }
}

/// What runs the servers.
pub(super) enum Runner {
    Java { kafka: Jvm, cassandra: Jvm },
    Containers(Docker),
}

impl Runner {
    /// With nothing `wanted`, Java where it and the jars can be had, and else containers.
    pub async fn find(
        wanted: Option<Backend>,
        options: &Options,
        id: &str,
        progress: &Progress,
    ) -> Result<Self, Error> {
        let containers = async || {
            let client = docker::find().await.map_err(Error::NoDocker)?;
            Ok(Self::Containers(Docker::new(client, options.keep_data.then(|| format!("feedlog-{id}")))?))
        };
        let java = async || {
            let java = java::find().await?;
            let jvm = |jars| Jvm { java: java.clone(), jars, short_lived: options.short_lived };
            let kafka = jvm(jars::fetch(&kafka::ARTIFACT, &java, progress).await?);
            Ok(Self::Java { kafka, cassandra: jvm(jars::fetch(&database::ARTIFACT, &java, progress).await?) })
        };
        match wanted {
            Some(Backend::Containers) => containers().await,
            Some(Backend::Java) => java().await,
            None => match java().await {
                Err(java @ (Error::NoJava { .. } | Error::NoMaven { .. } | Error::NoCache)) => {
                    containers().await.map_err(|docker| Error::Neither(Box::new([java, docker])))
                }
                found => found,
            },
        }
    }

    pub fn backend(&self) -> Backend {
        match self {
            Self::Java { .. } => Backend::Java,
            Self::Containers(_) => Backend::Containers,
        }
    }
}
