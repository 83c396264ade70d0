//! Secured clusters: every way to sign in works with the documented rights alone, and every refusal names its cause.

mod cluster;

use std::cell::RefCell;
use std::fs;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use feedlog_integration_tests::{Output, Pipeline, Program, Servers, get, until};

use self::cluster::Resource::{Group, Topic};
use self::cluster::Right::{Describe, Read, Write};
use self::cluster::{Cluster, SECRET};
use crate::trades::{file, trade, trade_at};

const CA: &str = "ca: '{keys}/ca.pem'";
const IDENTITY: &str = "cert: '{keys}/processor.pem', key: '{keys}/processor.key'";
const STRANGER: &str = "cert: '{keys}/stranger.pem', key: '{keys}/stranger.key'";
const OTHER_CA: &str = "ca: '{keys}/other-ca.pem'";
const KAFKA_READER: &str = "brokers: 'localhost:{sasl_only}', \
    sasl: { mechanism: scram-sha-256, username: reader, password: '${READER_PASSWORD}' }";
const CQL_READER: &str =
    "nodes: '127.0.0.1:{cql}', tls: false, username: reader, password: '${READER_PASSWORD}'";

fn with_sasl(tls: &str, sasl: &str) -> String {
    format!("brokers: 'localhost:{{sasl_tls}}', tls: {{ {tls} }}, sasl: {{ {sasl} }}")
}

fn mutual(host: &str, tls: &str) -> String {
    format!("brokers: '{host}:{{mutual}}', tls: {{ {tls} }}")
}

fn cql(host: &str, tls: &str, role: &str) -> String {
    format!("nodes: '{host}:{{cql}}', tls: {{ {tls} }}, username: {role}, password: '{{secret}}-{role}'")
}

struct Setting {
    pipeline: Pipeline,
    cluster: Cluster,
    /// Refusals that did not name their cause, so that one run shows them all.
    unexplained: RefCell<Vec<String>>,
}

impl Setting {
    /// A command with a pipeline file of its own, which has these `kafka` and `cql` settings.
    fn command(&self, binary: &str, kafka: &str, cql: &str) -> Command {
        static FILES: AtomicUsize = AtomicUsize::new(0);
        let body = file(2, "sequence: n, notify: true,", "price: decimal")
            .replace("partitions", "file: { path: in.jsonl, watch: true }, partitions");
        let yaml = format!("name: {}\nkafka: {{ {kafka} }}\ncql: {{ {cql} }}\n{body}", self.pipeline.name);
        let path = self.pipeline.dir().join(format!("{}.yaml", FILES.fetch_add(1, Ordering::Relaxed)));
        fs::write(&path, self.cluster.fill(&yaml)).unwrap();
        let mut command = self.pipeline.command(binary);
        command.env("FEEDLOG_CONFIG", path).env("READER_PASSWORD", format!("{SECRET}-reader"));
        command.env("FEEDLOG_LOG", "debug");
        command
    }

    async fn cli(&self, kafka: &str, cql: &str, arguments: &str) -> Output {
        Program::spawn(self.command("feedlog", kafka, cql).args(arguments.split(' '))).finish().await
    }

    async fn refused(&self, kafka: &str, cql: &str, arguments: &str, cause: &str) {
        let output = self.cli(kafka, cql, arguments).await;
        eprintln!("{}", output.stderr.trim());
        if output.code <= Some(0) || !output.stderr.contains(cause) {
            self.unexplained.borrow_mut().push(format!("{kafka} {cql}: {cause}: {output:?}"));
        }
    }
}

/// One story, because each start of the servers is costly.
#[tokio::test]
async fn a_pipeline_runs_with_least_privileges_and_refusals_name_their_cause() {
    let cluster = Cluster::start().await;
    let pipeline = Pipeline::on(Servers::of(&cluster.servers), "");
    let setting = Setting { pipeline, cluster, unexplained: RefCell::default() };
    fs::write(setting.pipeline.dir().join("password"), format!("{SECRET}-ingest\n")).unwrap();
    let trades = [trade("A", 1), trade("A", 2), trade_at("B", 1, 1, "true")];
    fs::write(setting.pipeline.dir().join("in.jsonl"), trades.join("\n") + "\n").unwrap();

    grant(&setting).await;
    provision(&setting).await;
    record_and_read(&setting).await;
    kafka_refusals(&setting).await;
    database_refusals(&setting).await;
    assert_eq!(setting.unexplained.take(), [""; 0]);

    for entry in fs::read_dir(setting.pipeline.dir()).unwrap().map(|entry| entry.unwrap().path()) {
        if entry.extension().is_some_and(|kind| kind == "log" || kind == "out") {
            assert!(!fs::read_to_string(&entry).unwrap().contains(SECRET), "{}", entry.display());
        }
    }
}

/// The rights that docs/security.md lists, and no more.
async fn grant(Setting { pipeline, cluster, .. }: &Setting) {
    let rights = [
        ("ingest", Write, Topic, &["t", "_state", "_stats"][..]),
        ("ingest", Read, Topic, &["_state"]),
        ("ingest", Describe, Group, &["_reader"]),
        ("CN=processor", Read, Topic, &[""]),
        ("CN=processor", Write, Topic, &["_state", "_stats", "_dead-letters", "trades.stored"]),
        ("CN=processor", Read, Group, &[""]),
        ("reader", Read, Topic, &[""]),
        ("reader", Describe, Group, &[""]),
    ];
    for (user, right, resource, names) in rights {
        for name in names {
            cluster.allow(user, right, resource, &pipeline.topic(name)).await;
        }
    }
    for role in ["processor", "reader", "nobody"] {
        cluster.cql(&format!("CREATE ROLE {role} WITH LOGIN = true AND PASSWORD = '{SECRET}-{role}'")).await;
    }
}

async fn provision(setting: &Setting) {
    let (name, remedy) = (&setting.pipeline.name, "have an administrator run `feedlog provision`");
    setting.refused(KAFKA_READER, CQL_READER, "provision --only kafka", remedy).await;
    setting.refused(KAFKA_READER, CQL_READER, "provision --only cql", remedy).await;

    let printed = setting.cli(KAFKA_READER, CQL_READER, "provision --print --only cql --replicas 1").await;
    for statement in printed.success().lines() {
        setting.cluster.cql(statement).await;
    }
    for (right, role) in [("SELECT", "processor"), ("MODIFY", "processor"), ("SELECT", "reader")] {
        setting.cluster.cql(&format!("GRANT {right} ON KEYSPACE {name} TO {role}")).await;
    }
    // The system's authorities are trusted where no `ca` is given.
    let admin = with_sasl("", "mechanism: plain, username: admin, password: '{secret}-admin'");
    let superuser = format!(
        "nodes: 'localhost:{{cql}}', tls: {{ {IDENTITY} }}, username: cassandra, password: cassandra"
    );
    let mut command = setting.command("feedlog", &admin, &superuser);
    command.args(["provision", "--json"]).env("SSL_CERT_FILE", setting.cluster.fill("{keys}/ca.pem"));
    let created = Program::spawn(&mut command).finish().await;
    assert_eq!(created.json(), serde_json::json!({ "topics": 5, "tables": 1 }));
}

async fn record_and_read(setting: &Setting) {
    let (pipeline, ours) = (&setting.pipeline, format!("{CA}, {IDENTITY}"));
    let (kafka, database) = (mutual("localhost", &ours), cql("localhost", &ours, "processor"));
    let sender = with_sasl(CA, "username: ingest, password: '${file:password}'");
    let ingest = pipeline.service(&mut setting.command("feedlog-ingest", &sender, ""));
    let processor = pipeline.service(&mut setting.command("feedlog-processor", &kafka, &database));
    let services = [ingest.ready().await, processor.ready().await];
    until("all is stored", async || {
        pipeline.records("t").await.len() == 3 && pipeline.lag("t").await == Some(0)
    })
    .await;
    assert_eq!(pipeline.records("trades.stored").await.len(), 2);

    let named = cql("127.0.0.1", &format!("{ours}, name: localhost"), "reader");
    let read = async |arguments| setting.cli(KAFKA_READER, &named, arguments).await;
    assert_eq!(read("query trades --format jsonl").await.success().lines().count(), 2);
    assert_eq!(read("verify --deep --json").await.json()["dead_letters"], 1);
    let both = async || read("status --json").await.json()["instances"].as_array().unwrap().len() == 2;
    until("status shows both services", both).await;

    assert_eq!(read("tail trades --from 1h -n 2 --json").await.success().lines().count(), 2);
    read("dlq show").await.success();
    read("check --connect").await.success();

    // What changes anything takes a processor's rights.
    setting.refused(KAFKA_READER, &named, "tune set writes=4", "lacks the right to write").await;
    setting.cli(&kafka, &database, "tune set writes=4").await.success();
    assert_eq!(setting.cli(&kafka, &database, "replay --json").await.json()["rows"], 2);
    setting.cli(&kafka, &database, "dlq drop --all").await.success();
    assert_eq!(setting.cli(&kafka, &database, "verify --repair --json").await.json()["dead_letters"], 0);
    setting.cli(&sender, "", "load t in.jsonl --again").await.success();
    for service in services {
        let Output { code, stderr, .. } = service.terminate().await;
        assert!(code == Some(0) && !stderr.to_lowercase().contains("authorization"), "{stderr}");
    }
}

async fn kafka_refusals(setting: &Setting) {
    let (wrong, untrusted) = ("username: ingest, password: '{secret}-wrong'", "is from an unknown authority");
    for (kafka, cause) in [
        (with_sasl(CA, wrong), "it refused the user name or password"),
        (with_sasl(CA, &format!("mechanism: plain, {wrong}")), "it refused the user name or password"),
        (with_sasl(CA, &format!("mechanism: scram-sha-256, {wrong}")), "check `kafka.sasl.mechanism`"),
        (with_sasl(CA, "username: ingest, password: '${file:password}'"), "lacks a right on the topic"),
        (mutual("localhost", IDENTITY), untrusted),
        (mutual("localhost", &format!("{OTHER_CA}, {IDENTITY}")), untrusted),
        (mutual("127.0.0.1", &format!("{CA}, {IDENTITY}")), "is for another name"),
        (mutual("localhost", CA), "kafka.tls"),
        (mutual("localhost", &format!("{CA}, {STRANGER}")), "kafka.tls"),
        (mutual("localhost", &IDENTITY.replace("processor.key", "stranger.key")), "line 2, kafka.tls"),
        (mutual("localhost", "ca: absent.pem"), "line 2, kafka.tls.ca: cannot read"),
        ("brokers: 'localhost:{mutual}'".into(), "other `kafka.tls` or `kafka.sasl` settings"),
        ("brokers: 'localhost:{sasl_only}'".into(), "other `kafka.tls` or `kafka.sasl` settings"),
    ] {
        setting.refused(&kafka, "", "dlq list", cause).await;
    }

    // A service waits for the credentials to be put right, and says why it is not ready.
    let database = cql("localhost", &format!("{CA}, {IDENTITY}"), "processor");
    for binary in ["feedlog-ingest", "feedlog-processor"] {
        let service =
            setting.pipeline.service(&mut setting.command(binary, &with_sasl(CA, wrong), &database));
        let names_cause = |text: &str| text.contains("it refused the user name or password");
        let reason =
            async || get(&service.admin_url("/readyz")).await.map(|reply| reply.body).unwrap_or_default();
        until("the cause is told", async || names_cause(&service.log()) && names_cause(&reason().await))
            .await;
    }
}

async fn database_refusals(setting: &Setting) {
    let ours = format!("{CA}, {IDENTITY}");
    let wrong = cql("localhost", &ours, "reader").replace("-reader", "-wrong");
    for (database, cause) in [
        (wrong.clone(), "it refused the user name or password"),
        ("nodes: '127.0.0.1:{cql}'".into(), "it wants a password"),
        (cql("localhost", &ours, "nobody"), "no SELECT permission"),
        (cql("localhost", IDENTITY, "reader"), "its certificate is not accepted"),
        (cql("localhost", &format!("{OTHER_CA}, {IDENTITY}"), "reader"), "its certificate is not accepted"),
        (cql("127.0.0.1", &ours, "reader"), "IP address mismatch"),
        (cql("localhost", &format!("{ours}, name: db.example.com"), "reader"), "hostname mismatch"),
        (cql("localhost", CA, "reader"), "`cql.tls"),
        (cql("localhost", &format!("{CA}, {STRANGER}"), "reader"), "`cql.tls"),
    ] {
        setting.refused(KAFKA_READER, &database, "query trades", cause).await;
    }
    let ended =
        Program::spawn(&mut setting.command("feedlog-processor", &mutual("localhost", &ours), &wrong))
            .finish()
            .await;
    assert!(
        ended.code == Some(1) && ended.stderr.contains("it refused the user name or password"),
        "{ended:?}"
    );
}
