//! Bybit: ten topics a request, a JSON ping, and ids that do not count, so an outage stays blind.

use std::time::Duration;

use serde_json::{Value, json};

use super::market::Event;
use super::rules::*;
use super::{Outage, check_refusal, check_trades};

const RULES: Rules = Rules {
    preset: "bybit",
    origins: &["wss://stream.bybit.com"],
    symbols: &[
        "BTCUSDT", "ETHUSDT", "SOLUSDT", "XRPUSDT", "ADAUSDT", "DOTUSDT", "LTCUSDT", "BCHUSDT", "UNIUSDT",
        "XLMUSDT", "TRXUSDT",
    ],
    keep_alive: KeepAlive::Text {
        ping: r#"{"op":"ping"}"#,
        pong: r#"{"success":true,"ret_msg":"pong","op":"ping"}"#,
        within: Duration::from_secs(20),
    },
    subscribe,
    push,
    ..LENIENT
};

fn subscribe(client: &mut Client, request: &Value) -> Verdict {
    require(client.path == "/v5/public/spot" && request["op"] == "subscribe", "subscribe to spot")?;
    let topics = texts(&request["args"])?;
    require(topics.len() <= 10, "name ten topics at most")?;
    for topic in topics {
        let symbol = topic.strip_prefix("publicTrade.").ok_or("take the trades")?;
        let success = RULES.symbols.contains(&symbol);
        let words = if success { "subscribe".into() } else { format!("Invalid symbol :[{topic}]") };
        client.say(json!({ "success": success, "ret_msg": words, "op": "subscribe" }));
        if success {
            client.join(&topic, symbol);
        }
    }
    Ok(())
}

/// Above 2^53, and not contiguous.
fn id(event: Event) -> String {
    (2_290_000_000_061_666_327 + event.0 * 7).to_string()
}

fn push(to: &Stream, event: Event) -> String {
    let side = if event.taker_buys() { "Buy" } else { "Sell" };
    let trade = json!({ "i": id(event), "T": event.ms(), "p": event.price(), "v": event.size(), "S": side, "s": to.symbol });
    json!({ "topic": to.channel, "ts": event.ms() + 2, "type": "snapshot", "data": [trade] }).to_string()
}

#[tokio::test]
async fn keeps_the_rules_and_an_outage_is_on_record() {
    tokio::join!(
        check_trades(RULES, Outage::Lost(5), |event| (event.time(""), id(event))),
        check_refusal(RULES, &["BTCUSDD", "ETHUSDT"], "Invalid symbol :[publicTrade.BTCUSDD]"),
    );
}
