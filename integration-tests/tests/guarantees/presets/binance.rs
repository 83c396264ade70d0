//! Binance: lower-case streams, ping frames, five messages a second, bans, and a cut after 24 hours.

use std::time::Duration;

use feedlog_integration_tests::{Pipeline, until};
use reqwest::Url;
use serde_json::{Value, json};

use super::market::Event;
use super::rules::*;
use super::venue::Venue;
use super::{Outage, Recorder, check_recording, check_refusal, check_trades, init, recording};
use crate::trades::each;

const RETRY_AFTER: Duration = Duration::from_secs(2);
const RULES: Rules = Rules {
    preset: "binance",
    origins: &["wss://stream.binance.com:9443", "https://api.binance.com"],
    symbols: &["BTCUSDT", "ETHUSDT", "BNBUSDT", "SOLUSDT", "XRPUSDT", "ADAUSDT"],
    keep_alive: KeepAlive::Frames,
    messages_a_second: 5,
    lifetime: Duration::from_secs(24 * 3600),
    subscribe,
    push,
    history,
    ..LENIENT
};
const ONE_SYMBOL: Rules = Rules { symbols: &["BTCUSDT"], ..RULES };

/// A stream that does not exist is accepted, and stays silent.
fn subscribe(client: &mut Client, request: &Value) -> Verdict {
    require(client.path == "/stream", "take the combined stream")?;
    require(request["method"] == "SUBSCRIBE" && request["id"].is_u64(), "subscribe, with an id")?;
    let streams = texts(&request["params"])?;
    if client.streams.len() + streams.len() > 1024 {
        client.say(json!({ "error": { "code": 2, "msg": "Invalid request: too many parameters" }, "id": request["id"] }));
        return Ok(());
    }
    for stream in streams {
        let (symbol, channel) = stream.split_once('@').ok_or("name a stream")?;
        require(symbol == symbol.to_lowercase(), "write symbols in lower case")?;
        require(["aggTrade", "depth@100ms"].contains(&channel), "take trades or depth")?;
        if RULES.symbols.contains(&symbol.to_uppercase().as_str()) {
            client.join(channel, &symbol.to_uppercase());
        }
    }
    client.say(json!({ "result": null, "id": request["id"] }));
    Ok(())
}

fn trade(event: Event) -> Value {
    json!({
        "a": event.0, "p": event.price(), "q": event.size(), "f": event.0 * 3, "l": event.0 * 3 + 2,
        "T": event.ms(), "m": !event.taker_buys(), "M": true,
    })
}

/// Depth update `n` covers the numbers from `10 n - 9` to `10 n`.
fn push(Stream { channel, symbol }: &Stream, event: Event) -> String {
    let (bids, asks) = event.levels();
    let (kind, mut data) = match channel.as_str() {
        "aggTrade" => ("aggTrade", trade(event)),
        _ => ("depthUpdate", json!({ "U": event.0 * 10 - 9, "u": event.0 * 10, "b": bids, "a": asks })),
    };
    // Each connection stamps its own copy.
    let stamp_ms = event.ms() + rand::random_range(0..50);
    (data["e"], data["E"], data["s"]) = (json!(kind), json!(stamp_ms), json!(symbol));
    json!({ "stream": format!("{}@{channel}", symbol.to_lowercase()), "data": data }).to_string()
}

/// The second request is throttled.
fn history(books: &mut Books, url: &Url) -> Verdict<String> {
    require(url.path() == "/api/v3/aggTrades", "ask for aggregate trades")?;
    require(RULES.symbols.contains(&parameter::<String>(url, "symbol")?.as_str()), "name a symbol")?;
    let (first, limit) = (parameter::<u64>(url, "fromId")?, parameter(url, "limit")?);
    require((1..=1000).contains(&limit), "ask for a smaller page")?;
    match books.requests[..] {
        [_, _] => Ok(format!("429 Too Many Requests\r\nRetry-After: {}\r\n\r\n", RETRY_AFTER.as_secs())),
        [_, throttled, next] if next - throttled < RETRY_AFTER => {
            Err("obey Retry-After, or be banned".into())
        }
        _ => ok((first..=books.last).take(limit).map(Event).map(trade).collect()),
    }
}

#[tokio::test]
async fn keeps_the_rules_and_backfills_an_outage() {
    let too_many = Vec::from_iter((0..1025).map(|number| format!("X{number}USDT")));
    let too_many = Vec::from_iter(too_many.iter().map(String::as_str));
    tokio::join!(
        check_trades(RULES, Outage::Healed(1010), |event| (event.time(""), event.0.to_string())),
        check_refusal(RULES, &too_many, "Invalid request: too many parameters"),
    );
}

#[tokio::test]
async fn the_recording_gives_its_counts_and_exact_sums() {
    check_recording(RULES, |frame| {
        usize::from(frame["data"]["e"] == "aggTrade" && frame["data"]["m"] == false)
    })
    .await;
}

#[tokio::test]
async fn the_depth_recording_gives_a_row_for_each_level_and_a_dropped_update_is_an_exact_gap() {
    let recorder = Recorder::start(ONE_SYMBOL, &["--book"]).await;
    let Recorder { venue, pipeline, .. } = &recorder;
    venue.subscribed(2).await;
    let (mut bids, mut asks) = (2 * 5, 5);
    if let Some((frames, expected)) = recording("binance-depth") {
        venue.say(frames);
        bids += expected["bid_levels"].as_u64().unwrap();
        asks += expected["ask_levels"].as_u64().unwrap();
    }
    venue.publish(3);
    venue.withhold(2);
    venue.publish(2);
    pipeline.wait_for_rows("book", bids + asks).await;

    let (header, rows) = recorder.query("book").await;
    assert_eq!(header, "symbol,time,second,first_id,last_id,side,price,size");
    let count = |words: &str| rows.iter().filter(|row| row.contains(words)).count() as u64;
    assert_eq!((count(",bid,"), count(",ask,")), (bids, asks));
    assert_eq!(count(":07Z,61,70,ask,41007.12379999458789825,0.00000008"), 1);
    until("only the book has a gap", async || {
        each(&recorder.verify().await["gaps"], "table") == json!(["book"])
    })
    .await;
    let gap = recorder.verify().await["gaps"][0].take();
    assert_eq!(json!([gap["key"], gap["first"], gap["last"]]), json!(["BTCUSDT", 31, 50]));
    recorder.finish().await;
}

/// No test can wait 23 hours. So the preset's figure is held against the venue's, and the hand-over is made
/// by a file of the test's own, which has no backfill, at a venue whose day is short.
#[tokio::test]
async fn the_next_connection_is_open_before_the_scheduled_cut_and_the_overlap_adds_no_row() {
    let preset = init(&["binance", "BTCUSDT", "--book"]).await;
    let hours =
        preset.split("renew: ").skip(1).map(|rest| rest.split('h').next().unwrap().parse::<u64>().unwrap());
    assert_eq!(hours.filter(|hours| Duration::from_secs(hours * 3600) < RULES.lifetime).count(), 2);

    let venue = Venue::open(Rules { lifetime: Duration::from_secs(20), ..ONE_SYMBOL }).await;
    let pipeline = Pipeline::new(&format!(
        r#"feeds: {{ f: {{ key: data.s, partitions: 1, websocket: {{ url: '{}/stream', renew: 3s,
  subscribe: '{{"method":"SUBSCRIBE","params":["btcusdt@aggTrade"],"id":1}}' }} }} }}
tables: {{ trades: {{ feed: f, match: {{ data.e: aggTrade }}, time: time, sequence: id,
  columns: {{ time: {{ from: data.T, type: timestamp, unit: ms }}, id: {{ from: data.a, type: bigint }} }} }} }}"#,
        venue.origins[0]
    ))
    .await;
    let _services = (pipeline.processor().ready().await, pipeline.ingest());
    venue.subscribed(1).await;
    until("two connections have been replaced", async || {
        venue.publish(1);
        venue.books().connections.starts_with(&[None, None])
    })
    .await;
    let last = venue.books().last;
    pipeline.wait_for_rows("trades", last).await;
    let copies = pipeline.records("f").await.iter().filter(|record| record.key.is_some()).count() as u64;
    assert!(copies > last && venue.books().expired == 0, "{copies} messages for {last} trades");
}
