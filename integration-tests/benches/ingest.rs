//! Messages a second into Kafka for each kind of network feed, and a long outage. See `bench/ingest`.
//!
//! Senders write prepared bytes, so that they hold nothing back. The clock stops when Kafka has confirmed
//! the last message.
#![expect(clippy::unwrap_used, reason = "in a benchmark, a panic is the way to fail")]

use std::collections::HashMap;
use std::time::{Duration, Instant};

use feedlog_integration_tests::{
    Config, Exchange, OwnServers, Pipeline, Program, Servers, Ticks, cpu_seconds, free_address,
    unacknowledged_feed, within,
};
use rdkafka::Message;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::sleep;

const BLOCK_MESSAGES: u64 = 200_000;
/// Over HTTP, each has its own connection.
const BLOCKS: u64 = 25;
const LINES_PER_REQUEST: usize = 1_000;

const APPENDED: &str = "feedlog_ingest_appended_messages_total";
const MIB: f64 = 1_048_576.0;

/// About 150 bytes, with one of 64 keys.
fn trade(n: u64) -> String {
    let mixed = n.wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let (symbol, cents, size) = (mixed >> 58, (mixed >> 20) % 100_000, (mixed >> 8) % 100_000_000);
    let time = 1_800_000_000_000_000_000 + n * 20_011;
    format!(
        r#"{{"type":"trade","symbol":"SYM{symbol:02}-USD","trade_id":{},"time":{time},"price":"4{:04}.{:02}","size":"0.{size:08}","side":"{}","venue":"XSIM"}}"#,
        100_000_000 + n,
        cents / 100,
        cents % 100,
        if size % 2 == 0 { "buy" } else { "sell" }
    )
}

/// One block of messages as they travel.
fn block(kind: &str) -> Vec<u8> {
    let trades: Vec<_> = (0..BLOCK_MESSAGES).map(trade).collect();
    let frame = |text: &String| [&[0x81, 126], &(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
    match kind {
        "websocket" => trades.iter().flat_map(frame).collect(),
        _ => (trades.join("\n") + "\n").into_bytes(),
    }
}

/// Posts one block on one connection, a request at a time.
async fn post_block(address: &str, block: &[u8], cuts: &[usize]) {
    let mut stream = BufReader::new(TcpStream::connect(address).await.unwrap());
    stream.get_ref().set_nodelay(true).unwrap();
    for body in cuts.windows(2).map(|cut| &block[cut[0]..cut[1]]) {
        let head =
            "POST /feeds/ticks HTTP/1.1\r\nHost: x\r\nContent-Type: application/x-ndjson\r\nContent-Length";
        stream
            .write_all(&[format!("{head}: {}\r\n\r\n", body.len()).as_bytes(), body].concat())
            .await
            .unwrap();
        let mut answer = Vec::new();
        stream.read_until(b'}', &mut answer).await.unwrap();
        assert!(answer.ends_with(format!("{{\"appended\":{LINES_PER_REQUEST}}}").as_bytes()));
    }
}

async fn until_appended(ingest: &Program, count: u64) {
    within(Duration::from_secs(600), "all is appended", async || {
        ingest.metric(APPENDED).await >= count as f64
    })
    .await;
}

async fn throughput(kind: &str, block: &[u8]) {
    let (address, venue) = (free_address(), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let feed = match kind {
        "tcp" => format!("tcp: {{ listen: '{address}', ack: true }}"),
        "http" => format!("http: {{ listen: '{address}' }}"),
        _ => format!("websocket: 'ws://{}'", venue.local_addr().unwrap()),
    };
    let pipeline = Pipeline::new(&format!("feeds: {{ ticks: {{ key: symbol, {feed} }} }}")).await;
    let ingest = pipeline.ingest().ready().await;
    let ends = memchr::memchr_iter(b'\n', block).skip(LINES_PER_REQUEST - 1).step_by(LINES_PER_REQUEST);
    let cuts: Vec<_> = [0].into_iter().chain(ends.map(|end| end + 1)).collect();
    let mut stream = match kind {
        "http" => None,
        "tcp" => Some(TcpStream::connect(&address).await.unwrap()),
        _ => {
            Some(tokio_tungstenite::accept_async(venue.accept().await.unwrap().0).await.unwrap().into_inner())
        }
    };

    let (started, cpu_before, count) = (Instant::now(), cpu_seconds(ingest.pid()), BLOCKS * BLOCK_MESSAGES);
    match &mut stream {
        Some(stream) => {
            for _ in 0..BLOCKS {
                stream.write_all(block).await.unwrap();
            }
        }
        None => {
            drop(futures::future::join_all((0..BLOCKS).map(|_| post_block(&address, block, &cuts))).await)
        }
    }
    until_appended(&ingest, count).await;
    println!(
        "{kind:9} {:9.0} messages/s  {:.2} µs CPU/message  {:.0} MiB peak",
        count as f64 / started.elapsed().as_secs_f64(),
        (cpu_seconds(ingest.pid()) - cpu_before) * 1e6 / count as f64,
        ingest.peak_memory_bytes() as f64 / MIB
    );
}

async fn outage() {
    const RATE: u64 = 50_000;
    const OUTAGE: Duration = Duration::from_secs(300);
    let mut servers = OwnServers::start(1).await;
    servers.database.kill();
    // It cancels a subscriber who is two seconds behind.
    let exchange = Exchange::start(Config { buffer: 2 * RATE, ..Config::ticks(&Ticks::new(1, 64, RATE)) })
        .await
        .unwrap();
    let yaml = format!("feeds: {{ ticks: {{ {} }} }}", unacknowledged_feed(&exchange.url()));
    let pipeline = Pipeline::on(Servers::of(&servers), &yaml);
    let ingest = pipeline.ingest();
    until_appended(&ingest, 10 * RATE).await;

    servers.brokers[0].stop().await;
    sleep(OUTAGE).await;
    let spooled_bytes = ingest.metric("feedlog_ingest_spool_bytes").await;
    servers.brokers[0].start().await.unwrap();
    let back = Instant::now();
    let caught_up = async || ingest.metric(APPENDED).await as u64 + RATE > exchange.counts().published;
    within(OUTAGE * 2, "the spool has drained", caught_up).await;
    let (drained_in, last) = (back.elapsed(), exchange.close_market());
    until_appended(&ingest, last).await;

    let follow = |latest: &mut HashMap<Vec<u8>, u64>, record: &rdkafka::message::BorrowedMessage<'_>| {
        let tick: serde_json::Value = serde_json::from_slice(record.payload().unwrap()).unwrap();
        let latest = latest.entry(record.key().unwrap().to_vec()).or_default();
        *latest += 1;
        assert_eq!(tick["trade_id"], *latest, "a trade is missing, doubled or out of order");
    };
    assert_eq!(pipeline.scan("ticks", HashMap::new(), follow).await.values().sum::<u64>(), last);
    assert_eq!((exchange.counts().cancelled, exchange.counts().subscriptions), (0, 1));
    println!(
        "{last} messages, each once and in order; spool {:.0} MiB, drained in {drained_in:.0?}; {:.0} MiB peak",
        spooled_bytes / MIB,
        ingest.peak_memory_bytes() as f64 / MIB
    );
}

#[tokio::main]
async fn main() {
    let mut kinds: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    if kinds.is_empty() {
        kinds = ["tcp", "websocket", "http"].map(String::from).into();
    }
    for kind in kinds {
        if kind == "outage" {
            outage().await;
            continue;
        }
        let block = block(&kind);
        for _ in 0..3 {
            throughput(&kind, &block).await;
        }
    }
}
