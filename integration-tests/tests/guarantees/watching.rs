//! An operator sees the running pipeline, and looking is safe: for the processors' group, for the terminal,
//! and from other web pages. The console's page is tested in a browser, by `.ci/steps/console`.

use feedlog_integration_tests::{Pipeline, Program, Terminal, free_address, get, get_with, post, until};
use serde_json::{Value, json};

use crate::trades::{committed, each, file, process, start, trade, trade_at};

const JSON: (&str, &str) = ("content-type", "application/json");

/// The trades pipeline, fed over HTTP at the returned URL.
async fn with_ingest() -> (Pipeline, String) {
    let listen = free_address();
    let http = format!("http: {{ listen: '{listen}' }}, key: symbol, partitions:");
    let yaml = file(2, "sequence: n,", "price: decimal").replace("partitions:", &http);
    (Pipeline::new(&yaml).await, format!("http://{listen}/feeds/t"))
}

async fn status_when(pipeline: &Pipeline, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
    let mut status = Value::Null;
    until(what, async || {
        status = pipeline.cli(&["status", "--json"]).await.json();
        holds(&status)
    })
    .await;
    status
}

#[tokio::test]
async fn status_and_top_show_what_the_metrics_do_and_the_lag_of_a_dead_processor() {
    let (pipeline, url) = with_ingest().await;
    let (_ingest, processor) = (pipeline.ingest().ready().await, pipeline.processor().ready().await);
    let send = async |message: String| assert_eq!(post(&url, &[], message).await.unwrap().status, 200);
    for message in [trade("A", 1), trade_at("A", 2, 2, r#""dear""#), trade("A", 3)] {
        send(message).await;
    }
    // Rates and latency are of the last few seconds, so they need a feed that goes on.
    let mut last = 3;
    until("rates and latency show", async || {
        last += 1;
        send(trade("A", last)).await;
        let status = pipeline.cli(&["status", "--json"]).await.json();
        let (feed, table) = (&status["feeds"][0], &status["tables"][0]);
        [&feed["received_per_second"], &table["stored_per_second"], &status["latency"]["p99_seconds"]]
            .iter()
            .all(|figure| figure.as_f64() > Some(0.0))
    })
    .await;
    committed(&pipeline).await;
    let tasks = processor.metric("feedlog_processor_completed_tasks_total").await as u64;
    let status = status_when(&pipeline, "all is counted", |status| {
        let (table, pool) = (&status["tables"][0], &status["instances"][1]["pool"]);
        let is_idle =
            pool["completed_tasks"] == tasks && pool["active_tasks"] == 0 && pool["queue_bytes"] == 0;
        let is_counted = status["received"] == last && table["stored"] == last - 1 && table["open_gaps"] == 1;
        is_idle && is_counted && status["troubles"] == json!([])
    })
    .await;
    assert_eq!(each(&status["instances"], "component"), json!(["ingest", "processor"]));
    let pool = &status["instances"][1]["pool"];
    for (field, value) in [("workers", 8), ("largest_workers", 8), ("total_tasks", tasks), ("partitions", 2)]
    {
        assert_eq!(pool[field], value, "{field} in {pool}");
    }
    assert_eq!(pool["queue_capacity_bytes"], 32 << 20);
    for (field, value) in [("dead_letters", 1), ("lag_messages", 0), ("spool_bytes", 0), ("reconnections", 0)]
    {
        assert_eq!(status[field], value, "{field} in {status}");
    }
    assert!(status["spool_capacity_bytes"].as_u64() > Some(0));

    let mut top = Terminal::start(&pipeline, &["top"]);
    top.shows(&format!("{}: running", pipeline.name)).await;
    processor.kill();
    send(trade("A", last + 1)).await;
    send(trade("A", last + 2)).await;
    top.shows("no processor is reporting").await;
    top.press("jkq");
    let (code, written) = top.finish().await;
    assert!(code == Some(0) && written.ends_with("\x1b[?1049l"), "the screen is given back: {written:?}");
    assert!(written.contains("lag by partition") && written.contains("latency p99"), "{written:?}");

    let checked = pipeline.cli(&["status", "--json", "--check"]).await;
    let status = checked.json();
    assert_eq!((checked.code, &status["lag_messages"]), (Some(1), &json!(2)));
    assert!(status["lag_seconds"].as_f64() > Some(0.0), "{status}");
    assert!(pipeline.cli(&["status"]).await.success().contains("has stopped reporting"));
    assert_eq!(pipeline.cli(&["top"]).await.code, Some(2), "it needs a terminal");
}

#[tokio::test]
async fn ingest_instances_on_one_host_are_told_apart() {
    let pipeline = Pipeline::new("feeds: { b: { beacon: { every: 1s } } }").await;
    let ingest =
        |i| pipeline.service(pipeline.command("feedlog-ingest").args(["--instances", "2", "--instance", i]));
    let _both = (ingest("0"), ingest("1"));
    let status = status_when(&pipeline, "both report", |status| status["instances"][1].is_object()).await;
    let names = each(&status["instances"], "name").to_string();
    assert!(names.contains("ingest-0@") && names.contains("ingest-1@"), "{names}");
}

#[tokio::test]
async fn a_feed_that_the_running_processors_do_not_know_is_a_trouble() {
    let (pipeline, _processor) = start(&file(1, "", "")).await;
    let more = file(1, "", "").replace("feed: t,", "inputs: [{ feed: t }, { feed: new }],");
    pipeline.rewrite(&more.replace("feeds: {", "feeds: { new: {},"));
    let history = pipeline.dir().join("history.jsonl");
    std::fs::write(&history, trade("A", 1)).unwrap();
    pipeline.cli(&["load", "new", history.to_str().unwrap()]).await.success();
    let troubles = json!(["no processor reads the feed new; restart them with this pipeline file"]);
    status_when(&pipeline, "the feed is named", |status| status["troubles"] == troubles).await;
}

#[tokio::test]
async fn tail_shows_messages_and_rows_and_leaves_the_group_alone() {
    let (pipeline, processor) = start(&file(2, "", "price: decimal")).await;
    process(&pipeline, [trade("A", 0)]).await;
    let live = Program::spawn(pipeline.command("feedlog").args(["tail", "t"]));
    let mut next = 0;
    until("tail shows a new message", async || {
        next += 1;
        process(&pipeline, [trade("A", next)]).await;
        !live.stdout().is_empty()
    })
    .await;
    assert!(!live.stdout().contains(&trade("A", 0)), "it begins at the end");
    assert_eq!(processor.log().matches("this processor has").count(), 1, "no rebalance");
    processor.terminate().await.success();

    pipeline.produce("t", 1, ["no json".to_owned(), trade("B", 7)]).await;
    until("tail shows what no processor has seen", async || live.stdout().contains(&trade("B", 7))).await;
    live.terminate().await.success();
    let rows =
        pipeline.cli(&["tail", "trades", "--from", "1h", "--json", "-n", &(next + 2).to_string()]).await;
    assert!(rows.stderr.contains("rejected: t, partition 1, offset 0"), "{rows:?}");
    let row = r#"{"symbol":"B","time":"2027-01-01T00:00:07Z","n":7,"price":1.50}"#;
    assert!(rows.stdout.lines().any(|line| line == row), "{rows:?}");
    assert_eq!(pipeline.lag("t").await, Some(2), "it commits nothing");
    let mistake = pipeline.cli(&["tail", "trade"]).await;
    assert!(mistake.code == Some(2) && mistake.stderr.contains("`trades`"), "{mistake:?}");
}

#[tokio::test]
async fn no_command_lets_a_payload_command_the_terminal() {
    let (pipeline, _processor) = start(&file(1, "sequence: n,", "price: decimal")).await;
    // A new title, and a cleared screen by the one-character form of `ESC [`.
    let key = r"\u001b]0;title\u0007\u009b2J";
    let broken = "\x1b]0;title\x07\u{9b}2J".to_owned();
    process(&pipeline, [broken, trade(key, 1), trade_at(key, 2, 2, &format!("\"{key}\"")), trade(key, 3)])
        .await;
    let commands =
        ["tail t --from 1h -n 4", "tail trades --from 1h -n 2", "query trades", "dlq show", "verify"];
    let both_forms = commands.into_iter().flat_map(|line| [line.to_owned(), format!("{line} --json")]);
    for line in both_forms.chain(["query trades --format csv".into(), "dlq list".into()]) {
        let (_, written) = Terminal::start(&pipeline, &Vec::from_iter(line.split(' '))).finish().await;
        assert!(written.contains("]0;title") || line == "dlq list", "{line} shows it: {written:?}");
        assert!(!written.contains("\x1b]") && !written.contains(['\x07', '\u{9b}']), "{line}: {written:?}");
    }
    let shown = pipeline.cli(&["tail", "trades", "--from", "1h", "-n", "1", "--json"]).await.json();
    assert_eq!(shown["symbol"], "\x1b]0;title\x07\u{9b}2J", "JSON still holds the value");
}

#[tokio::test]
async fn a_page_of_another_origin_can_neither_read_nor_change_anything() {
    let (pipeline, feed) = with_ingest().await;
    let ingest = pipeline.ingest().ready().await;
    let console = async |token: Option<&str>, more: &[&str]| {
        let mut command = pipeline.command("feedlog");
        command.args(["console", "--listen", "127.0.0.1:0", "--json"]).args(more);
        let program = Program::spawn(command.envs(token.map(|token| ("FEEDLOG_CONSOLE_TOKEN", token))));
        until("the console listens", async || program.stdout().contains('\n')).await;
        let line: Value = serde_json::from_str(&program.stdout()).unwrap();
        (program, format!("{}/api/tuning", line["console"].as_str().unwrap()))
    };
    let pause = json!({ "set": [{ "knob": "capture", "feed": "t", "value": "paused" }] }).to_string();
    let change =
        async |url: &str, headers: &[(&str, &str)]| post(url, headers, &*pause).await.unwrap().status;
    let settings = async || pipeline.cli(&["tune", "--json"]).await.json()["settings"].clone();

    let (_open, url) = console(None, &[]).await;
    // What a browser sends for another page's request, and for a page that points its own name at us.
    for mark in
        [("origin", "http://other.example"), ("sec-fetch-site", "cross-site"), ("host", "other.example")]
    {
        for target in [url.clone(), url.replace("api/tuning", ""), ingest.admin_url("/metrics")] {
            assert_eq!(get_with(&target, &[mark]).await.unwrap().status, 403, "{target} with {mark:?}");
        }
        assert_eq!(change(&url, &[JSON, mark]).await, 403, "{mark:?}");
    }
    assert_eq!(change(&url, &[("content-type", "text/plain")]).await, 415);
    assert_eq!(post(&feed, &[("origin", "http://other.example")], "{}").await.unwrap().status, 403);

    let (_read_only, fixed) = console(None, &["--read-only"]).await;
    assert_eq!((get(&fixed).await.unwrap().status, change(&fixed, &[JSON]).await), (200, 403));
    let (_locked, locked) = console(Some("sesame"), &[]).await;
    assert_eq!(get(&locked).await.unwrap().status, 401);
    assert_eq!(change(&locked, &[JSON, ("authorization", "Bearer sesam")]).await, 401);
    assert_eq!((settings().await, pipeline.records("t").await.len()), (json!([]), 0));

    assert_eq!(change(&locked, &[JSON, ("authorization", "Bearer sesame")]).await, 200);
    assert_eq!(each(&settings().await, "value"), json!(["paused"]));
    let exposed = pipeline.cli(&["console", "--listen", "0.0.0.0:0"]).await;
    assert!(exposed.code == Some(2) && exposed.stderr.contains("--auth none"), "{exposed:?}");
}
