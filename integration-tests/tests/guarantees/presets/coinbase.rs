//! Coinbase Exchange: `side` is the maker's, `sequence` skips, and one bad product fails the whole request.

use serde_json::{Value, json};

use super::market::Event;
use super::rules::*;
use super::{Outage, check_recording, check_refusal, check_trades};

const RULES: Rules = Rules {
    preset: "coinbase",
    origins: &["wss://ws-feed.exchange.coinbase.com", "https://api.exchange.coinbase.com"],
    symbols: &["BTC-USD", "ETH-USD"],
    keep_alive: KeepAlive::Heartbeat(|to| {
        json!({ "type": "heartbeat", "product_id": to.symbol }).to_string()
    }),
    subscribe,
    push: |to, event| live("match", to, event),
    history: |books, url| {
        let is_product = |symbol| url.path() == format!("/products/{symbol}/trades");
        require(RULES.symbols.iter().any(is_product), "name a product")?;
        ok(older(books, url, 1000)?.map(trade).collect())
    },
    ..LENIENT
};

fn subscribe(client: &mut Client, request: &Value) -> Verdict {
    require(client.path == "/" && request["type"] == "subscribe", "subscribe first")?;
    require(texts(&request["channels"])? == ["matches", "heartbeat"], "take trades and heartbeats")?;
    let products = texts(&request["product_ids"])?;
    if let Some(unknown) = products.iter().find(|product| !RULES.symbols.contains(&product.as_str())) {
        let reason = format!("{unknown} is not a valid product");
        client.say(format!(r#"{{"type":"error","message":"Failed to subscribe","reason":"{reason}"}}"#));
        return Ok(());
    }
    client.say(
        json!({ "type": "subscriptions", "channels": [{ "name": "matches", "product_ids": products }] }),
    );
    for product in products {
        let stream = client.join("matches", &product);
        if client.last > 0 {
            client.say(live("last_match", &stream, Event(client.last)));
        }
    }
    Ok(())
}

fn trade(event: Event) -> Value {
    json!({
        "trade_id": event.0, "side": event.maker(), "price": event.price(), "size": event.size(),
        "time": event.time("456"),
    })
}

fn live(kind: &str, to: &Stream, event: Event) -> String {
    let mut trade = trade(event);
    (trade["type"], trade["product_id"], trade["sequence"]) =
        (json!(kind), json!(to.symbol), json!(event.0 * 17));
    trade.to_string()
}

#[tokio::test]
async fn keeps_the_rules_and_backfills_an_outage() {
    tokio::join!(
        check_trades(RULES, Outage::Healed(1050), |event| (event.time("456"), event.0.to_string())),
        check_refusal(RULES, &["BTC-USD", "ETH-USDD"], "ETH-USDD is not a valid product"),
    );
}

#[tokio::test]
async fn the_recording_gives_its_counts_and_exact_sums() {
    check_recording(RULES, |frame| {
        usize::from(frame["side"] == "sell" && frame.get("maker_order_id").is_some())
    })
    .await;
}
