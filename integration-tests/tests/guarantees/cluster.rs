//! The Helm chart on a real cluster: scaling, lost pods, more partitions and upgrades lose and double nothing.
//!
//! `deploy/local/cluster-run` makes the cluster and the images, and then runs this.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::time::Duration;

use feedlog_integration_tests::{
    Config, Exchange, Output, Pipeline, Program, TRADES_TABLE, Ticks, get, post, unacknowledged_feed, within,
};
use feedlog_sandbox::Process;
use rdkafka::Message;
use serde_json::Value;

const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/chart");
const PATIENCE: Duration = Duration::from_secs(600);
const TOKEN: &str = "sesame";
/// The node may have two cores, so the pods reserve none.
const VALUES: &str = "
image: { tag: old, pullPolicy: Never }
partitions: 4
env: { TOKEN: { secretKeyRef: { name: access, key: token } } }
ingest: { minReadySeconds: 10, resources: { requests: { cpu: 0 } } }
processor: { replicas: 1, resources: { requests: { cpu: 0 } } }
console: { enabled: true, token: { name: access } }
";

/// A feed that cannot resend, held by two legs, and one that listens.
fn file(exchange: &Exchange, more_feeds: &str) -> String {
    let source = unacknowledged_feed(&exchange.url());
    format!(
        r#"feeds: {{ {more_feeds} ticks: {{ legs: 2, {source} }},
        notes: {{ http: {{ listen: "0.0.0.0:8080", token: "${{TOKEN}}" }} }} }}
tables: {{ trades: {{ feed: ticks, {TRADES_TABLE} }} }}"#
    )
}

struct Cluster {
    pipeline: Pipeline,
    exchange: Exchange,
}

impl Cluster {
    /// Runs a command line whose words hold no spaces.
    async fn attempt(&self, line: &str) -> Output {
        let mut words = line.split(' ');
        let mut command = Process::command(words.next().unwrap());
        Program::spawn(command.args(words).current_dir(self.pipeline.dir())).finish_within(PATIENCE).await
    }

    async fn run(&self, line: &str) -> String {
        self.attempt(line).await.success()
    }

    async fn helm(&self, arguments: &str) -> Output {
        eprintln!("at tick {}: helm {arguments}", self.exchange.counts().published);
        let release = "feedlog ./chart --set-file pipeline=feedlog.yaml --reuse-values --wait --timeout 9m";
        self.attempt(&format!("helm upgrade {release} {arguments}")).await
    }

    async fn pods(&self, component: &str) -> Vec<Value> {
        let line = format!("kubectl get pods -o json -l app.kubernetes.io/component={component}");
        self.attempt(&line).await.json()["items"].as_array().unwrap().clone()
    }

    /// Each pod's value of a metric of the ticks; 0 for a pod that does not answer.
    async fn metrics(&self, component: &str, name: &str) -> Vec<u64> {
        let (series, mut values) = (format!("feedlog_{component}_{name}{{feed=\"ticks\"}} "), Vec::new());
        for pod in self.pods(component).await {
            let page = match pod["status"]["podIP"].as_str() {
                Some(address) => get(&format!("http://{address}:9464/metrics")).await.ok(),
                None => None,
            };
            let value = page
                .and_then(|page| page.body.lines().find_map(|line| line.strip_prefix(&series)?.parse().ok()));
            values.push(value.unwrap_or(0));
        }
        values
    }

    /// Waits until the partitions are shared evenly, and both legs and every processor have done more work.
    async fn settle(&self, processors: usize, partitions: u64) {
        let even = vec![partitions / processors as u64; processors];
        within(PATIENCE, &format!("the processors hold {even:?} partitions"), async || {
            self.metrics("processor", "assigned_partitions").await == even
        })
        .await;
        for (component, metric, count) in
            [("ingest", "appended_messages_total", 2), ("processor", "consumed_messages_total", processors)]
        {
            let before = self.metrics(component, metric).await;
            within(PATIENCE, &format!("every {component} works"), async || {
                let now = self.metrics(component, metric).await;
                now.len() == count && now.iter().zip(&before).all(|(now, before)| *now > before + 2000)
            })
            .await;
        }
    }

    /// `kill -9` of a pod's program, which deleting the pod would let drain.
    async fn crash(&self, pod: &Value) {
        let id = pod["status"]["containerStatuses"][0]["containerID"].as_str().unwrap();
        self.run(&format!("ctr tasks kill --signal KILL {}", id.trim_start_matches("containerd://"))).await;
    }

    /// The addresses that a Service leads to.
    async fn endpoints(&self, service: &str) -> Vec<String> {
        let line = format!("kubectl get endpointslices -o json -l kubernetes.io/service-name={service}");
        let slice = &self.attempt(&line).await.json()["items"][0];
        let address =
            |pod: &Value| format!("{}:{}", pod["addresses"][0].as_str().unwrap(), slice["ports"][0]["port"]);
        slice["endpoints"].as_array().unwrap().iter().map(address).collect()
    }

    async fn ingest_identities(&self) -> BTreeSet<String> {
        self.pods("ingest").await.iter().map(|pod| pod["metadata"]["uid"].to_string()).collect()
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the cluster that deploy/local/cluster-run makes"]
async fn the_chart_scales_and_upgrades_under_load() {
    let node = std::env::var("FEEDLOG_TEST_NODE").expect("run this with deploy/local/cluster-run");
    let ticks = Ticks::new(21, 64, 2000);
    let config = Config { listen: SocketAddr::new(node.parse().unwrap(), 0), ..Config::ticks(&ticks) };
    let exchange = Exchange::start(config).await.unwrap();
    let cluster = Cluster { pipeline: Pipeline::new(&file(&exchange, "")).await, exchange };
    let Cluster { pipeline, exchange } = &cluster;
    std::os::unix::fs::symlink(CHART, pipeline.dir().join("chart")).unwrap();
    std::fs::write(pipeline.dir().join("values.yaml"), VALUES).unwrap();
    cluster.run(&format!("kubectl create secret generic access --from-literal token={TOKEN}")).await;

    cluster.helm("--install -f values.yaml").await.success();
    cluster.settle(1, 4).await;
    for processors in [4, 2] {
        cluster.helm(&format!("--set processor.replicas={processors}")).await.success();
        cluster.settle(processors, 4).await;
    }

    for (index, crash) in [(0, true), (1, false)] {
        for component in ["ingest", "processor"] {
            let pod = &cluster.pods(component).await[index];
            let name = pod["metadata"]["name"].as_str().unwrap();
            eprintln!(
                "at tick {}: {} {name}",
                exchange.counts().published,
                if crash { "kill" } else { "delete" }
            );
            if crash {
                cluster.crash(pod).await;
            }
            cluster.run(&format!("kubectl delete pod {name}")).await;
        }
        cluster.settle(2, 4).await;
    }

    cluster.helm("--set partitions=8").await.success();
    cluster.settle(2, 8).await;
    let refusal = cluster.helm("--set partitions=4").await.stderr;
    assert!(refusal.contains("cannot go down from 8 to 4"), "{refusal}");

    let old = cluster.ingest_identities().await;
    cluster.helm("--set image.tag=new,ingest.onChange=reload").await.success();
    cluster.settle(2, 8).await;
    let new = cluster.ingest_identities().await;
    assert!(new.is_disjoint(&old), "the upgrade replaces both legs");

    pipeline.rewrite(&file(exchange, "added: { beacon: { every: 1s } },"));
    cluster.helm("--description=reload").await.success();
    within(PATIENCE, "the added feed runs", async || pipeline.lag("added").await > Some(0)).await;
    assert_eq!(cluster.ingest_identities().await, new, "a reload replaces no pod");
    cluster.settle(2, 8).await;

    let bearer = format!("Bearer {TOKEN}");
    for listener in cluster.endpoints("feedlog-ingest").await {
        let url = format!("http://{listener}/feeds/notes");
        assert_eq!(post(&url, &[], "{}").await.unwrap().status, 401);
        assert_eq!(post(&url, &[("authorization", &bearer)], "{}").await.unwrap().status, 200);
    }
    assert_eq!(pipeline.records("notes").await.len(), 2, "one note through each replica");
    let console = cluster.endpoints("feedlog-console").await.remove(0);
    assert_eq!(get(&format!("http://{console}/api/live")).await.unwrap().status, 401);
    // A killed instance counts as trouble for a while after it was last heard.
    within(PATIENCE, "helm test passes", async || cluster.attempt("helm test feedlog").await.code == Some(0))
        .await;

    let last = exchange.close_market();
    let verify = "kubectl exec deployment/feedlog-console -- feedlog verify --deep --wait 5m --json";
    within(PATIENCE, "the last ticks are stored", async || pipeline.lag("ticks").await == Some(0)).await;
    let report = cluster.attempt(verify).await.json();
    let audit = pipeline.audit("trades", &ticks, last).await;
    eprintln!("{last} ticks were published and {} rows stored; feedlog verify says {report}", audit.rows);
    audit.assert_complete();
    assert_eq!((&report["complete"], &report["blind"]), (&true.into(), &Value::Array(Vec::new())));

    let used =
        pipeline.scan("ticks", BTreeSet::new(), |used, record| _ = used.insert(record.partition())).await;
    assert_eq!(used.len(), 8, "the added partitions are in use");
    cluster.run("helm uninstall feedlog --wait").await;
}

#[tokio::test]
async fn one_variable_sizes_every_topic_and_can_only_add_partitions() {
    let pipeline = Pipeline::new("feeds: { few: { partitions: 1 }, unsaid: {} }").await;
    for (asked, expected) in [("2", 2), ("3", 3), ("1", 3)] {
        let _ingest = pipeline
            .service(pipeline.command("feedlog-ingest").env("FEEDLOG_PARTITIONS", asked))
            .ready()
            .await;
        let admin = pipeline.servers.kafka_admin();
        for topic in ["few", "unsaid"].map(|feed| pipeline.topic(feed)) {
            let metadata = admin.inner().fetch_metadata(Some(&topic), PATIENCE).unwrap();
            assert_eq!(metadata.topics()[0].partitions().len(), expected, "{topic}");
        }
    }
}
