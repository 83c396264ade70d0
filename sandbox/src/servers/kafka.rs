//! Configures and starts the Kafka cluster, in which every broker is also a KRaft controller.

use futures::future::try_join_all;

use super::Options;
use super::backend::Runner;
use super::docker::{Docker, Recipe};
use super::jars::Artifact;
use super::jvm::{JavaServer, Jvm};
use super::ports::Pair;
use super::server::{Host, Server, fill, log, prepare};
use crate::Error;

pub(super) const ARTIFACT: Artifact =
    Artifact { name: "Kafka", pom: include_str!("../../assets/kafka.pom.xml") };

/// Any 16 bytes in base64 will do, so long as the brokers agree.
const CLUSTER_ID: &str = "ZmVlZGxvZy1zYW5kYm94IQ";
const CONFIG: &str = "server.properties";
/// Kafka's ApiVersions request, in version 0 and without a client id.
const GREETING: &[u8] = &[0, 0, 0, 10, 0, 18, 0, 0, 0, 0, 0, 0, 0, 0];

/// Starts all brokers together, since none is ready before most are up.
pub(super) async fn start(options: &Options, ports: &[Pair], runner: &Runner) -> Result<Vec<Server>, Error> {
    let start = async |id: usize| {
        let mut broker = match runner {
            Runner::Java { kafka: jvm, .. } => on_java(options, ports, id, jvm).await?,
            Runner::Containers(docker) => in_container(options, ports, id, docker).await?,
        };
        broker.start().await.map(|()| broker)
    };
    try_join_all((1..=ports.len()).map(start)).await
}

fn name(id: usize) -> String {
    format!("kafka-{id}")
}

/// The settings of the broker `id`. `own` holds its listeners and data folder, and `controller` gives addresses.
fn properties(id: usize, brokers: usize, controller: impl Fn(usize) -> String, own: &str) -> String {
    let voters: Vec<_> = (1..=brokers).map(|id| format!("{id}@{}", controller(id))).collect();
    let values: [(&str, &dyn ToString); 4] =
        [("id", &id), ("voters", &voters.join(",")), ("replicas", &brokers), ("in_sync", &brokers.min(2))];
    fill(include_str!("../../assets/kafka.properties"), &values) + own
}

async fn on_java(options: &Options, ports: &[Pair], id: usize, jvm: &Jvm) -> Result<Server, Error> {
    let Pair { client, internal } = ports[id - 1];
    let own = fill(
        &[include_str!("../../assets/kafka-java.properties"), &options.extra.kafka].concat(),
        &[("port", &client), ("controller_port", &internal)],
    );
    let config = properties(id, ports.len(), |id| format!("127.0.0.1:{}", ports[id - 1].internal), &own);
    let files = [(CONFIG, config.as_str()), ("java.options", include_str!("../../assets/kafka.options"))];
    let dir = prepare(options.dir.join(name(id)), &files)?;
    if !dir.join("data/meta.properties").exists() {
        let mut format = vec!["kafka.tools.StorageTool", "format", "-t", CLUSTER_ID, "-c", CONFIG];
        format.extend(options.extra.kafka_format.iter().map(String::as_str));
        if !jvm.spawn(&dir, &format)?.wait().await.success() {
            return Err(Error::failed(format!("preparing {}", name(id)), &log(&dir)));
        }
    }
    let broker = JavaServer::new(jvm, &dir, vec!["kafka.Kafka".into(), CONFIG.into()]);
    Ok(Server::new(&dir, client, GREETING, Host::Java(broker)))
}

async fn in_container(
    options: &Options,
    ports: &[Pair],
    id: usize,
    docker: &Docker,
) -> Result<Server, Error> {
    const DATA: &str = "/var/lib/kafka/data";
    let (port, has_peers) = (ports[id - 1].client, ports.len() > 1);
    let host = |id| if has_peers { docker.host_name(&name(id)) } else { "localhost".into() };
    let own = fill(
        include_str!("../../assets/kafka-container.properties"),
        &[("port", &port), ("host", &host(id)), ("data", &DATA)],
    );
    let config = properties(id, ports.len(), |id| format!("{}:9093", host(id)), &own);
    let settings =
        config.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once('='));
    let settings =
        settings.map(|(key, value)| (format!("KAFKA_{}", key.to_uppercase().replace('.', "_")), value));
    // A container that starts again may get another address, so Java must not remember the old one.
    let tuning = if options.short_lived { "-XX:TieredStopAtLevel=1" } else { "" };
    let java = format!("-Dsun.net.inetaddr.ttl=1 -Dsun.net.inetaddr.negative.ttl=0 {tuning}");
    let launch =
        [("CLUSTER_ID", CLUSTER_ID), ("KAFKA_HEAP_OPTS", "-Xms256m -Xmx512m"), ("KAFKA_OPTS", &java)];
    let environment = settings.chain(launch.map(|(name, value)| (name.to_owned(), value)));
    let recipe = Recipe {
        name: &name(id),
        image: &options.kafka_image,
        environment: environment.map(|(name, value)| (name, value.to_owned())).collect(),
        arguments: &[],
        ports: (9092, port),
        data: DATA,
        has_peers,
    };
    let dir = prepare(options.dir.join(recipe.name), &[])?;
    Ok(Server::new(&dir, port, GREETING, Host::Container(docker.start(recipe).await?)))
}
