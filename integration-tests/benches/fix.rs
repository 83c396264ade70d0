//! FIX messages a second into Kafka, for feedlog and for QuickFIX/J with a Kafka producer. See `bench/fix`.
//!
//! The counterparty writes prepared bytes, so that it holds neither back. Each recorder first gets a third
//! of them unmeasured, to start up and compile. The clock stops when Kafka has the last message.
#![expect(clippy::unwrap_used, reason = "in a benchmark, a panic is the way to fail")]

use std::io::Write;
use std::time::{Duration, Instant};

use feedlog_integration_tests::{Pipeline, QuickFixJ, cpu_seconds};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{Offset, TopicPartitionList};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

const PARTITIONS: i32 = 6;
const PATIENCE: Duration = Duration::from_secs(300);

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

fn encode(out: &mut Vec<u8>, kind: char, number: u64, fields: &str) {
    let body = format!("35={kind}|34={number}|49=VENUE|52=20270104-12:00:00.000|56=CLIENT|{fields}");
    let message = format!("8=FIX.4.4|9={}|{body}", body.len()).replace('|', "\x01");
    write!(out, "{message}10={:03}\x01", message.bytes().fold(0, u8::wrapping_add)).unwrap();
}

/// The trades with these numbers, which follow the Logon's.
fn trades(numbers: std::ops::Range<u64>) -> Vec<u8> {
    let mut out = Vec::new();
    for trade in numbers {
        let (symbol, cents, size) =
            (trade % 20, 4_000_000 + trade * 7919 % 100_000, trade * 104_729 % 1000 + 1);
        let (price, time) = (format!("{}.{:02}", cents / 100, cents % 100), trade / 1000 % 1000);
        let entry = format!(
            "279=0|269=2|278={trade}|55=SYM{symbol}|270={price}|271={size}|272=20270104|273=12:00:00.{time:03}|"
        );
        encode(&mut out, 'X', trade + 2, &format!("262=1|268=1|{entry}"));
    }
    out
}

async fn until_appended(consumer: &BaseConsumer, topic: &str, count: u64) {
    let started = Instant::now();
    loop {
        let mut ends = TopicPartitionList::new();
        ends.add_partition_range(topic, 0, PARTITIONS - 1);
        ends.set_all_offsets(Offset::End).unwrap();
        let ends = consumer.offsets_for_times(ends, PATIENCE).unwrap();
        let appended: i64 = ends.elements().iter().map(|end| end.offset().to_raw().unwrap()).sum();
        if appended >= count.cast_signed() {
            return assert_eq!(appended, count.cast_signed());
        }
        assert!(started.elapsed() < PATIENCE, "Kafka has {appended} of {count}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// Messages a second, and microseconds of the recorder's CPU time for each.
async fn measure(ours: bool, parts: &[(Vec<u8>, u64); 2]) -> (f64, f64) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port().to_string();
    // The peer has no spool either: both slow the counterparty down to Kafka's pace.
    let fix = format!("fix: {{ connect: {port}, sender: CLIENT, target: VENUE, heartbeat: 1h }}");
    let yaml = format!(
        "spool: {{ enabled: false }}\nfeeds: {{ f: {{ {fix}, key: '55', partitions: {PARTITIONS} }} }}"
    );
    let pipeline = Pipeline::new(&yaml).await;
    let (topic, positions) = (pipeline.topic("f"), pipeline.topic("positions"));
    let (ingest, peer);
    let pid = if ours {
        ingest = pipeline.ingest().ready().await;
        ingest.pid()
    } else {
        pipeline.create_topic("f", PARTITIONS).await;
        pipeline.create_topic("positions", 1).await;
        let arguments = [&port, &pipeline.servers.kafka, &topic, &positions].map(String::as_str);
        peer = QuickFixJ::start(pipeline.dir(), "Recorder", &arguments).await;
        peer.pid()
    };
    let consumer: BaseConsumer = pipeline.servers.kafka_client().create().unwrap();
    let (mut socket, mut logon) = (listener.accept().await.unwrap().0, Vec::new());
    socket.read_u8().await.unwrap();
    encode(&mut logon, 'A', 1, "98=0|108=3600|");
    socket.write_all(&logon).await.unwrap();

    let (mut total, mut result) = (0, (0.0, 0.0));
    for (bytes, count) in parts {
        let (started, cpu_before) = (Instant::now(), cpu_seconds(pid));
        socket.write_all(bytes).await.unwrap();
        total += count;
        until_appended(&consumer, &topic, total).await;
        let count = *count as f64;
        result = (count / started.elapsed().as_secs_f64(), (cpu_seconds(pid) - cpu_before) * 1e6 / count);
    }
    result
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

#[tokio::main]
async fn main() {
    let (count, rounds) = (setting("MESSAGES", 2_000_000), setting("ROUNDS", 3));
    let warm_up = count / 2;
    let parts = [(trades(0..warm_up), warm_up), (trades(warm_up..warm_up + count), count)];
    let mut results = [("feedlog", Vec::new()), ("QuickFIX/J", Vec::new())];
    for round in 1..=rounds {
        for (name, measured) in &mut results {
            let (rate, cpu) = measure(*name == "feedlog", &parts).await;
            eprintln!("round {round}, {name}: {rate:.0} messages/s, {cpu:.2} µs each");
            measured.push((rate, cpu));
        }
    }
    println!("{count} messages of {} bytes, median of {rounds}", parts[1].0.len() as u64 / count);
    println!("| recorder | messages/s | CPU µs/message |\n| --- | --- | --- |");
    for (name, measured) in &results {
        let (rate, cpu) =
            (median(measured.iter().map(|run| run.0)), median(measured.iter().map(|run| run.1)));
        println!("| {name} | {rate:.0} | {cpu:.2} |");
    }
}
