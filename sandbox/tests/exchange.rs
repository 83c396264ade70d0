//! The simulated exchange, as its clients see it.
#![cfg(test)]

use std::time::Duration;

use feedlog_sandbox::exchange::{Config, Content, Counts, Exchange, Symbol, Ticks};
use futures::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;

const PATIENCE: Duration = Duration::from_secs(60);

struct Client(WebSocketStream<TcpStream>);

impl Client {
    async fn ask(exchange: &Exchange, request: Value) -> Self {
        let stream = TcpStream::connect(exchange.address()).await.unwrap();
        let mut client = Self(tokio_tungstenite::client_async(exchange.url(), stream).await.unwrap().0);
        client.send(request).await;
        client
    }

    async fn send(&mut self, request: Value) {
        self.0.send(request.to_string().into()).await.unwrap();
    }

    async fn text(&mut self) -> Option<String> {
        match timeout(PATIENCE, self.0.next()).await.unwrap() {
            Some(Ok(Message::Text(text))) => Some(text.to_string()),
            _ => None,
        }
    }

    async fn json(&mut self) -> Value {
        serde_json::from_str(&self.text().await.unwrap()).unwrap()
    }
}

async fn until(exchange: &Exchange, condition: impl Fn(Counts) -> bool) {
    let poll = async {
        while !condition(exchange.counts()) {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    timeout(PATIENCE, poll).await.unwrap();
}

#[tokio::test]
async fn subscribers_share_one_market_and_a_late_one_misses_its_start() {
    let ticks = Ticks::new(1, 4, 2_000);
    let exchange = Exchange::start(Config::ticks(&ticks)).await.unwrap();
    let mut early = Client::ask(&exchange, json!({"op": "subscribe"})).await;
    for position in 1..=40 {
        assert_eq!(early.text().await.unwrap(), ticks.at(position).to_string());
    }
    let mut late = Client::ask(&exchange, json!({"op": "subscribe", "symbols": ["ETH-USD"], "id": 7})).await;
    assert_eq!(late.json().await, json!({"type": "subscribed", "id": 7}));
    let first = late.json().await["trade_id"].as_u64().unwrap();
    assert!(first > 10);
    for id in first + 1..first + 10 {
        assert_eq!(late.text().await.unwrap(), ticks.at(ticks.position_of(Symbol(1), id)).to_string());
    }
}

#[tokio::test]
async fn a_slow_reader_is_cancelled_and_loses_its_buffer() {
    let config = Config { buffer: 1_000, ..Config::ticks(&Ticks::new(1, 4, 100_000)) };
    let exchange = Exchange::start(config).await.unwrap();
    let mut client = Client::ask(&exchange, json!({"op": "subscribe"})).await;
    until(&exchange, |counts| counts.cancelled == 1).await;
    let published = exchange.close_market();
    let mut frames = Vec::new();
    while let Some(text) = client.text().await {
        frames.push(text);
    }
    assert!(frames.pop().unwrap().contains("slow consumer"));
    assert!(frames.len() as u64 + 1_000 <= published);
}

#[tokio::test]
async fn resume_repeats_all_but_what_was_acknowledged() {
    let config = Config { resume: true, limit: Some(50), ..Config::ticks(&Ticks::new(1, 4, 10_000)) };
    let exchange = Exchange::start(config).await.unwrap();
    let mut client = Client::ask(&exchange, json!({"op": "subscribe"})).await;
    client.send(json!({"op": "ack", "position": 20})).await;
    until(&exchange, |counts| counts.acknowledged == 20 && counts.sent == 50).await;
    exchange.cut();
    until(&exchange, |counts| counts.subscribers == 0).await;
    for (after, first) in [(json!(null), 21), (json!(5), 21), (json!(30), 31)] {
        let mut client = Client::ask(&exchange, json!({"op": "subscribe", "after": after})).await;
        assert_eq!(client.json().await["position"], first);
    }
}

#[tokio::test]
async fn a_bad_request_is_answered_and_the_connection_lasts() {
    let exchange = Exchange::start(Config::ticks(&Ticks::new(1, 4, 100))).await.unwrap();
    let mut client = Client::ask(&exchange, json!({"op": "subscribe", "symbols": ["NONE"]})).await;
    assert_eq!(client.json().await["reason"], "unknown symbol NONE");
    client.send(json!({"op": "subscribe", "after": 1})).await;
    assert_eq!(client.json().await["reason"], "this exchange does not offer resume");
    client.send(json!({"op": "ping"})).await;
    assert_eq!(client.json().await["type"], "pong");
}

#[tokio::test]
async fn a_recording_is_played_untouched() {
    let frames = vec!["{ \"a\": 1.10 }".to_owned(), "not json".to_owned()];
    let config = Config::new(Content::Recording { frames: frames.clone(), rate: 1_000 });
    let exchange = Exchange::start(config).await.unwrap();
    let mut client = Client::ask(&exchange, json!({"for": "another venue"})).await;
    for frame in frames {
        assert_eq!(client.text().await, Some(frame));
    }
}

#[tokio::test]
async fn history_is_paged_and_has_neither_the_future_nor_the_missing_range() {
    let ticks = Ticks { past: 40, ..Ticks::new(1, 4, 100) };
    let config = Config { page_size: 4, missing_history: Some(3..=5), ..Config::ticks(&ticks) };
    let exchange = Exchange::start(config).await.unwrap();
    let cases: [(&str, &[u64]); 5] = [
        ("", &[1, 2, 6, 7]),
        ("from=2&limit=2", &[2, 6]),
        ("from=3&to=5", &[]),
        ("from=9&to=99", &[9, 10]),
        ("from=18446744073709551614", &[]),
    ];
    for (query, ids) in cases {
        let mut stream = TcpStream::connect(exchange.rest_url().trim_start_matches("http://")).await.unwrap();
        let request = format!("GET /trades?symbol=SOL-USD&{query} HTTP/1.0\r\n\r\n");
        stream.write_all(request.as_bytes()).await.unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).await.unwrap();
        let trades: Vec<_> =
            ids.iter().map(|id| ticks.at(ticks.position_of(Symbol(2), *id)).to_string()).collect();
        assert!(reply.ends_with(&format!("{{\"trades\":[{}]}}", trades.join(","))), "{query}: {reply}");
    }
}
