//! Kraken: prices are JSON numbers, the only history is a snapshot, and frequent connections earn a ban.

use std::time::Duration;

use serde_json::{Value, json};

use super::market::Event;
use super::rules::*;
use super::{Outage, check_refusal, check_trades};

const SNAPSHOT_TRADES: usize = 50;
const RULES: Rules = Rules {
    preset: "kraken",
    origins: &["wss://ws.kraken.com"],
    symbols: &["BTC/USD", "ETH/USD"],
    keep_alive: KeepAlive::Heartbeat(|_| r#"{"channel":"heartbeat"}"#.into()),
    // 150 in ten minutes.
    connections_apart: Duration::from_secs(4),
    subscribe,
    push: |to, event| trades("update", to, [event]),
    ..LENIENT
};

fn subscribe(client: &mut Client, request: &Value) -> Verdict {
    let params = &request["params"];
    require(client.path == "/v2" && request["method"] == "subscribe", "subscribe, in version 2")?;
    require(params["channel"] == "trade", "take the trades")?;
    for symbol in texts(&params["symbol"])? {
        if !RULES.symbols.contains(&symbol.as_str()) {
            let error = format!("Currency pair not supported {symbol}");
            client.say(json!({ "error": error, "method": "subscribe", "success": false, "symbol": symbol }));
            continue;
        }
        let stream = client.join("trade", &symbol);
        client.say(json!({ "method": "subscribe", "success": true, "result": { "channel": "trade", "symbol": symbol } }));
        if params["snapshot"] == true {
            let recent = (1..=client.last).rev().take(SNAPSHOT_TRADES).map(Event).collect::<Vec<_>>();
            client.say(trades("snapshot", &stream, recent.into_iter().rev()));
        }
    }
    Ok(())
}

fn trades(kind: &str, Stream { symbol, .. }: &Stream, events: impl IntoIterator<Item = Event>) -> String {
    let trade = |event: Event| {
        let (id, side, price, qty, time) =
            (event.0, event.taker(), event.price(), event.size(), event.time("456"));
        format!(
            r#"{{"symbol":"{symbol}","side":"{side}","price":{price},"qty":{qty},"trade_id":{id},"timestamp":"{time}"}}"#
        )
    };
    let data = Vec::from_iter(events.into_iter().map(trade)).join(",");
    format!(r#"{{"channel":"trade","type":"{kind}","data":[{data}]}}"#)
}

#[tokio::test]
async fn keeps_the_rules_and_the_snapshot_heals_a_short_outage() {
    tokio::join!(
        check_trades(RULES, Outage::Healed(40), |event| (event.time("456"), event.0.to_string())),
        check_refusal(RULES, &["BTC/USD", "ETH-USD"], "Currency pair not supported ETH-USD"),
    );
}
