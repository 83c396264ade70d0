//! OKX: a bare text ping, channels that each live at one path, small pages, and books chained by number.

use std::time::Duration;

use feedlog_integration_tests::until;
use reqwest::Url;
use serde_json::{Value, json};

use super::market::Event;
use super::rules::*;
use super::{Outage, Recorder, check_recording, check_refusal, check_trades};
use crate::trades::each;

const RULES: Rules = Rules {
    preset: "okx",
    origins: &["wss://ws.okx.com:8443", "https://www.okx.com"],
    symbols: &["BTC-USDT", "ETH-USDT"],
    keep_alive: KeepAlive::Text { ping: "ping", pong: "pong", within: Duration::from_secs(30) },
    subscribe,
    push,
    history,
    ..LENIENT
};

fn subscribe(client: &mut Client, request: &Value) -> Verdict {
    require(request["op"] == "subscribe", "subscribe")?;
    for arg in request["args"].as_array().ok_or("give `args`")? {
        let [channel, symbol] = ["channel", "instId"].map(|name| arg[name].as_str().unwrap_or_default());
        let offered = [("/ws/v5/business", "trades-all"), ("/ws/v5/public", "books")];
        require(offered.contains(&(client.path.as_str(), channel)), "take each channel at its own path")?;
        if !RULES.symbols.contains(&symbol) {
            let words = format!("Wrong URL or channel:{channel},instId:{symbol} doesn't exist.");
            client.say(json!({ "event": "error", "code": "60018", "msg": words }));
            continue;
        }
        let stream = client.join(channel, symbol);
        client.say(json!({ "event": "subscribe", "arg": arg }));
        if channel == "books" {
            client.say(book(&stream, "snapshot", -1, Event(client.last), 400));
        }
    }
    Ok(())
}

fn trade(symbol: &str, event: Event) -> Value {
    json!({
        "instId": symbol, "tradeId": event.0.to_string(), "px": event.price(), "sz": event.size(),
        "side": event.taker(), "ts": event.ms().to_string(),
    })
}

fn message(to: &Stream, data: Value) -> Value {
    json!({ "arg": { "channel": to.channel, "instId": to.symbol }, "data": [data] })
}

/// Update `n` has the number `10 n`. A message that only repeats that number has no levels.
fn book(to: &Stream, action: &str, prev: i64, event: Event, later_ms: u64) -> String {
    let (number, ts) = (event.0.cast_signed() * 10, (event.ms() + later_ms).to_string());
    let (bids, asks) = event.levels();
    let (bids, asks) = if prev == number { (&[][..], &[][..]) } else { (&bids[..], &asks[..]) };
    let mut message =
        message(to, json!({ "bids": bids, "asks": asks, "ts": ts, "prevSeqId": prev, "seqId": number }));
    message["action"] = json!(action);
    message.to_string()
}

fn push(to: &Stream, event: Event) -> String {
    match to.channel.as_str() {
        "books" => book(to, "update", event.0.cast_signed() * 10 - 10, event, 0),
        _ => message(to, trade(&to.symbol, event)).to_string(),
    }
}

fn history(books: &mut Books, url: &Url) -> Verdict<String> {
    require(url.path() == "/api/v5/market/history-trades", "ask for trades")?;
    require(parameter::<u8>(url, "type")? == 1, "page by id")?;
    let recent = books.requests.iter().filter(|at| at.elapsed() < Duration::from_secs(2));
    require(recent.count() <= 20, "make 20 requests in 2 s at most")?;
    let symbol: String = parameter(url, "instId")?;
    let data: Value = older(books, url, 100)?.map(|event| trade(&symbol, event)).collect();
    ok(json!({ "code": "0", "msg": "", "data": data }))
}

#[tokio::test]
async fn keeps_the_rules_and_backfills_an_outage() {
    tokio::join!(
        check_trades(RULES, Outage::Healed(1050), |event| (event.time(""), event.0.to_string())),
        check_refusal(RULES, &["BTC-USDD", "ETH-USDT"], "instId:BTC-USDD doesn't exist"),
    );
}

#[tokio::test]
async fn the_recording_gives_its_counts_and_exact_sums() {
    let buys = |trade: &&Value| trade["side"] == "buy";
    check_recording(RULES, |frame| frame["data"].as_array().into_iter().flatten().filter(buys).count()).await;
}

#[tokio::test]
async fn a_gap_in_the_book_brings_a_fresh_snapshot_and_nothing_else_looks_like_one() {
    let recorder = Recorder::start(Rules { symbols: &["BTC-USDT"], ..RULES }, &["--book"]).await;
    let Recorder { venue, pipeline, .. } = &recorder;
    let stream = Stream { channel: "books".into(), symbol: "BTC-USDT".into() };
    venue.subscribed(2).await;
    venue.publish(3);
    venue.say([book(&stream, "update", 30, Event(3), 500)]);
    venue.publish(1);
    pipeline.wait_for_rows("book", 3 * (1 + 4)).await;

    venue.withhold(2);
    venue.publish(2);
    venue.subscribed(3).await;
    venue.publish(2);
    venue
        .until("the old connection is closed", |books| books.connections.iter().flatten().count() == 2)
        .await;
    venue.publish(1);
    pipeline.wait_for_rows("book", 3 * (2 + 9)).await;
    pipeline.wait_for_rows("trades", 11).await;

    let (_, rows) = recorder.query("book").await;
    let snapshot = Vec::from_iter(rows.iter().filter(|row| row.contains(",snapshot,-1,80,")));
    let levels = ["ask,41008.12379999458789825,0.00000009", "bid,1.25,0", "bid,1.5,0.00000009"];
    let expected = levels.map(|level| format!("BTC-USDT,2027-01-01T00:00:08.523Z,snapshot,-1,80,{level}"));
    assert_eq!(snapshot, expected.each_ref());
    until("the trades' gap is closed", async || {
        each(&recorder.verify().await["gaps"], "table") == json!(["book"])
    })
    .await;
    let report = recorder.verify().await;
    let gap = &report["gaps"][0];
    assert_eq!(
        json!([gap["first"], gap["last"], gap["backfill"], report["unknown"]]),
        json!([41, 60, null, []])
    );
    assert_eq!(venue.books().connections.len(), 3);
    recorder.finish().await;
}
