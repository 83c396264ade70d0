//! Configures and starts the one database node: Cassandra on Java, or ScyllaDB's image.

use std::ffi::OsString;

use super::Options;
use super::backend::Runner;
use super::docker::Recipe;
use super::jars::Artifact;
use super::jvm::JavaServer;
use super::ports::Pair;
use super::server::{Host, Server, fill, prepare};
use crate::Error;

pub(super) const ARTIFACT: Artifact =
    Artifact { name: "Cassandra", pom: include_str!("../../assets/cassandra.pom.xml") };

/// Cassandra measures its objects with this agent, which the pinned version depends on.
const AGENT: &str = "jamm-0.4.0.jar";
/// CQL's OPTIONS request, in version 4.
const GREETING: &[u8] = &[4, 0, 0, 0, 5, 0, 0, 0, 0];

const SCYLLA_ARGUMENTS: &[&str] = &[
    "--smp=1",
    "--memory=1G",
    "--overprovisioned=1",
    "--developer-mode=1",
    // There is no second replica, so a write is on disk before it is acknowledged.
    "--commitlog-sync=batch",
    // Drivers go to the address that a node advertises, on the port that they first used.
    "--rpc-address=0.0.0.0",
    "--broadcast-rpc-address=127.0.0.1",
    // They would also try port 19042 there, which is not this node's.
    "--enable-shard-aware-drivers=false",
    "--disable-version-check",
];

pub(super) async fn start(options: &Options, ports: Pair, runner: &Runner) -> Result<Server, Error> {
    let (dir, host) = match runner {
        Runner::Java { cassandra: jvm, .. } => {
            let config = fill(
                &[include_str!("../../assets/cassandra.yaml"), &options.extra.cassandra].concat(),
                &[("port", &ports.client), ("storage_port", &ports.internal)],
            );
            let files = [
                ("cassandra.yaml", config.as_str()),
                ("logback.xml", include_str!("../../assets/logback.xml")),
                ("java.options", include_str!("../../assets/cassandra.options")),
            ];
            let dir = prepare(options.dir.join("cassandra"), &files)?;
            let mut agent = OsString::from("-javaagent:");
            agent.push(jvm.jars.join(AGENT));
            let main = "org.apache.cassandra.service.CassandraDaemon".into();
            let node = JavaServer::new(jvm, &dir, vec![agent, main]);
            (dir, Host::Java(node))
        }
        Runner::Containers(docker) => {
            let recipe = Recipe {
                name: "database",
                image: &options.cql_image,
                environment: Vec::new(),
                arguments: SCYLLA_ARGUMENTS,
                ports: (9042, ports.client),
                data: "/var/lib/scylla",
                has_peers: false,
            };
            (prepare(options.dir.join(recipe.name), &[])?, Host::Container(docker.start(recipe).await?))
        }
    };
    let mut node = Server::new(&dir, ports.client, GREETING, host);
    node.start().await?;
    Ok(node)
}
