//! One test's pipeline: its unique name, its folder and file, and the programs that run it.

use std::fs;
use std::path::Path;
use std::process::Command;

use scylla::client::session::Session;
use tempfile::TempDir;
use tokio::sync::OnceCell;

use crate::servers::scratch_dir;
use crate::{Output, Program, Proxy, Servers, free_address};

/// Declare it before its programs, so that they end first. Its folder is kept if the test fails.
pub struct Pipeline {
    /// The prefix of its topics, and its keyspace.
    pub name: String,
    /// Where the test reads, whatever stands in the product's way.
    pub servers: Servers,
    /// What the pipeline file names.
    route: Servers,
    dir: TempDir,
    pub(crate) session: OnceCell<Session>,
}

impl Pipeline {
    /// A pipeline on the shared servers. `name`, `kafka` and `cql` are put in front of `yaml`, in which
    /// `{name}` stands for the pipeline's name.
    pub async fn new(yaml: &str) -> Self {
        Self::on(Servers::shared().await, yaml)
    }

    /// The same, with a proxy before Kafka and one before the database, in that order.
    pub async fn proxied(yaml: &str) -> (Self, Proxy, Proxy) {
        let mut pipeline = Self::new(yaml).await;
        let kafka = Proxy::kafka(&pipeline.servers.kafka).await;
        let cql = Proxy::tcp(&pipeline.servers.cql).await;
        pipeline.reroute(Servers { kafka: kafka.address(), cql: cql.address() }, yaml);
        (pipeline, kafka, cql)
    }

    pub fn on(servers: Servers, yaml: &str) -> Self {
        let name = format!("test_{:012x}", rand::random::<u64>() >> 16);
        let pipeline =
            Self { name, route: servers.clone(), servers, dir: scratch_dir(), session: OnceCell::new() };
        pipeline.rewrite(yaml);
        pipeline
    }

    /// Replaces the pipeline file, for the programs started from now on.
    pub fn rewrite(&self, yaml: &str) {
        let (name, Servers { kafka, cql }) = (&self.name, &self.route);
        let head = format!("name: {name}\nkafka: {{ brokers: \"{kafka}\" }}\ncql: {{ nodes: \"{cql}\" }}\n");
        fs::write(self.dir().join("feedlog.yaml"), head + &yaml.replace("{name}", name)).unwrap();
    }

    /// Like [`Pipeline::rewrite`], with another way to the same servers.
    pub fn reroute(&mut self, route: Servers, yaml: &str) {
        self.route = route;
        self.rewrite(yaml);
    }

    /// Holds `feedlog.yaml`, the logs, and the default spool under `state`. Programs run in it.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// Starts `feedlog-ingest` without waiting: see [`Program::ready`].
    pub fn ingest(&self) -> Program {
        self.service(&mut self.command("feedlog-ingest"))
    }

    pub fn processor(&self) -> Program {
        self.service(&mut self.command("feedlog-processor"))
    }

    /// A binary's command, to add arguments or variables to before [`Pipeline::service`].
    pub fn command(&self, binary: &str) -> Command {
        Program::command(binary, self.dir())
    }

    pub fn service(&self, command: &mut Command) -> Program {
        let admin = free_address();
        let mut service = Program::spawn(command.args(["--admin", &admin]));
        service.admin = Some(admin);
        service
    }

    /// Runs `feedlog` to its end.
    pub async fn cli(&self, arguments: &[&str]) -> Output {
        Program::spawn(self.command("feedlog").args(arguments)).finish().await
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.dir.disable_cleanup(true);
            eprintln!("pipeline {} is kept in {}", self.name, self.dir().display());
        } else if Servers::external().is_some_and(|external| external.cql == self.servers.cql) {
            // These servers outlive the tests. The test's own runtime cannot be entered from here.
            let (servers, name) = (&self.servers, &self.name);
            let clean = async || {
                tokio::join!(
                    crate::kafka::delete_topics(servers, name),
                    crate::cql::drop_keyspace(servers, name)
                )
            };
            let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            std::thread::scope(|scope| {
                scope.spawn(|| runtime().block_on(clean()));
            });
        }
    }
}
