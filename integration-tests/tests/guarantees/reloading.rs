//! A running ingest follows its pipeline file and its settings, and leaves alone what did not change.

use feedlog_integration_tests::{
    Config, Exchange, Pipeline, Program, TRADES_TABLE, Ticks, free_address, post, unacknowledged_feed, until,
};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

async fn exchange() -> (Exchange, String) {
    let exchange = Exchange::start(Config::ticks(&Ticks::new(1, 2, 200))).await.unwrap();
    let feed = unacknowledged_feed(&exchange.url());
    (exchange, feed)
}

async fn logs(ingest: &Program, words: &str, times: usize) {
    until(&format!("the log says {words}"), async || ingest.log().matches(words).count() >= times).await;
}

#[tokio::test]
async fn only_the_feeds_that_changed_restart_and_an_invalid_file_changes_nothing() {
    let ((steady, kept), (moving, changed), web) = (exchange().await, exchange().await, free_address());
    let http = format!("{{ http: {{ listen: '{web}' }} }}");
    let status = async |feed| post(&format!("http://{web}/feeds/{feed}"), &[], "1").await.unwrap().status;
    let pipeline =
        Pipeline::new(&format!("feeds: {{ kept: {{ {kept} }}, changed: {{ {changed} }}, gone: {http} }}"))
            .await;
    let ingest = pipeline.ingest().ready().await;
    assert_eq!(status("gone").await, 200);

    let feeds =
        format!("feeds:\n  new: {http}\n  changed: {{ queue: 1MiB, {changed} }}\n  kept: {{ {kept} }}");
    pipeline.rewrite(&feeds);
    logs(&ingest, "reloaded the pipeline file", 1).await;
    let ingest = ingest.ready().await;
    assert_eq!((status("new").await, status("gone").await), (200, 404));

    let missing_key = "feeds: { new: { http: { tls: { cert: no.pem, key: no.pem } } } }";
    for (round, invalid) in
        ["feeds: { kept: { websockt: 1 } }", missing_key, &format!("limits: {{ drain: 9s }}\n{feeds}")]
            .iter()
            .enumerate()
    {
        pipeline.rewrite(invalid);
        logs(&ingest, "nothing changes", round + 1).await;
    }
    pipeline.rewrite(&feeds);
    logs(&ingest, "stopped [] and started []", 1).await;
    kill(Pid::from_raw(ingest.pid() as i32), Signal::SIGHUP).unwrap();
    logs(&ingest, "stopped [] and started []", 2).await;

    assert_eq!(
        (steady.counts().subscriptions, moving.counts().subscriptions, status("new").await),
        (1, 2, 200)
    );
    ingest.terminate().await.success();
}

#[tokio::test]
async fn a_paused_feed_is_let_go_and_stays_paused_across_a_restart() {
    let ((paused, one), (other, two)) = (exchange().await, exchange().await);
    let pipeline = Pipeline::new(&format!("feeds: {{ one: {{ {one} }}, two: {{ {two} }} }}")).await;
    let ingest = pipeline.ingest().ready().await;
    until("both are subscribed", async || paused.counts().subscribers + other.counts().subscribers == 2)
        .await;
    pipeline.cli(&["tune", "pause", "capture", "one"]).await.success();
    until("the connection is closed", async || paused.counts().subscribers == 0).await;
    assert_eq!((other.counts().subscribers, other.counts().subscriptions), (1, 1));
    ingest.terminate().await.success();

    let ingest = pipeline.ingest().ready().await;
    until("the pause is found", async || ingest.metric("feedlog_ingest_paused").await == 1.0).await;
    assert_eq!(paused.counts().subscribers, 0);
    pipeline.cli(&["tune", "resume", "capture", "one"]).await.success();
    until("capture is resumed", async || paused.counts().subscribers == 1).await;
}

#[tokio::test]
async fn a_gap_makes_the_feed_subscribe_again_without_causing_another() {
    let (exchange, feed) = exchange().await;
    let slow = feed.replace("websocket: {", "websocket: { reconnect: { min: 500ms },");
    let table = format!("trades: {{ feed: ticks, on_gap: reconnect, {TRADES_TABLE} }}");
    let pipeline = Pipeline::new(&format!("feeds: {{ ticks: {{ {slow} }} }}\ntables: {{ {table} }}")).await;
    let _services = (pipeline.ingest(), pipeline.processor());
    until("rows are stored", async || pipeline.count("trades").await >= Some(100)).await;
    exchange.cut();
    until("the feed has subscribed a third time", async || exchange.counts().subscriptions == 3).await;
    until("the old connection is closed", async || exchange.counts().subscribers == 1).await;
    exchange.close_market();
    until("all is consumed", async || pipeline.lag("ticks").await == Some(0)).await;
    let mut positions: Vec<_> = pipeline.select::<(i64,)>("position", "trades").await;
    positions.sort();
    assert_eq!(positions.windows(2).filter(|pair| pair[0].0 + 1 != pair[1].0).count(), 1);
}
