//! How a venue's documented rules are written down, and what they can see and do.

use std::time::{Duration, Instant};

use reqwest::Url;
use serde_json::Value;
use tokio_tungstenite::tungstenite::Message;

use super::market::Event;

/// The broken rule, if a client's request breaks one.
pub type Verdict<T = ()> = Result<T, String>;

#[derive(Clone, Copy)]
pub struct Rules {
    pub preset: &'static str,
    /// What the stand-in replaces in the preset: the WebSocket's origin, and that of the history.
    pub origins: &'static [&'static str],
    /// What is listed. Anything else is mistyped.
    pub symbols: &'static [&'static str],
    pub keep_alive: KeepAlive,
    pub connections_apart: Duration,
    pub messages_a_second: usize,
    /// The age at which a connection is cut.
    pub lifetime: Duration,
    pub subscribe: fn(&mut Client, &Value) -> Verdict,
    pub push: fn(&Stream, Event) -> String,
    /// Answers a REST request with a status line's end, headers and a body.
    pub history: fn(&mut Books, &Url) -> Verdict<String>,
}

#[derive(Clone, Copy)]
pub enum KeepAlive {
    /// The venue says this each second, and wants nothing.
    Heartbeat(fn(&Stream) -> String),
    /// The venue sends ping frames, and wants each echoed.
    Frames,
    Text {
        ping: &'static str,
        pong: &'static str,
        within: Duration,
    },
}

#[derive(Debug, Clone)]
pub struct Stream {
    pub channel: String,
    pub symbol: String,
}

/// One connection, as a venue's rules see it.
#[derive(Default)]
pub struct Client {
    pub path: String,
    /// The market's latest event.
    pub last: u64,
    pub streams: Vec<Stream>,
    pub unsent: Vec<Message>,
}

impl Client {
    pub fn say(&mut self, text: impl ToString) {
        self.unsent.push(Message::text(text.to_string()));
    }

    pub fn join(&mut self, channel: &str, symbol: &str) -> Stream {
        self.streams.push(Stream { channel: channel.into(), symbol: symbol.into() });
        self.streams[self.streams.len() - 1].clone()
    }
}

/// What all connections share.
#[derive(Default)]
pub struct Books {
    pub last: u64,
    /// When each REST request came, the current one included.
    pub requests: Vec<Instant>,
    /// How many streams each connection has, or `None` once it has ended.
    pub connections: Vec<Option<usize>>,
    /// Signs of life that the rules ask of a client.
    pub kept_alive: usize,
    /// Connections that reached their `lifetime`.
    pub expired: usize,
    pub broken: Vec<String>,
    pub cut_at: Option<Instant>,
}

pub fn require(holds: bool, rule: &str) -> Verdict {
    holds.then_some(()).ok_or_else(|| rule.to_owned())
}

/// The texts of a JSON array that must not be empty.
pub fn texts(array: &Value) -> Verdict<Vec<String>> {
    let texts: Vec<String> = serde_json::from_value(array.clone()).unwrap_or_default();
    require(!texts.is_empty(), "expected an array of texts").map(|()| texts)
}

pub fn parameter<T: std::str::FromStr>(url: &Url, name: &str) -> Verdict<T> {
    let found = url.query_pairs().find(|(key, _)| key == name);
    found.and_then(|(_, value)| value.parse().ok()).ok_or(format!("give `{name}`"))
}

/// The page of at most `most` events before the one that `after` names, newest first.
pub fn older(books: &Books, url: &Url, most: u64) -> Verdict<impl Iterator<Item = Event> + use<>> {
    let (end, limit) = (parameter::<u64>(url, "after")?.min(books.last + 1), parameter(url, "limit")?);
    require((1..=most).contains(&limit), "ask for a smaller page")?;
    Ok((1..end).rev().take(limit as usize).map(Event))
}

pub fn ok(body: Value) -> Verdict<String> {
    Ok(format!("200 OK\r\n\r\n{body}"))
}

/// For a venue's rules to start from: no limits and no history.
pub const LENIENT: Rules = Rules {
    preset: "",
    origins: &[],
    symbols: &[],
    keep_alive: KeepAlive::Frames,
    connections_apart: Duration::ZERO,
    messages_a_second: usize::MAX,
    lifetime: Duration::MAX,
    subscribe: |_, _| Err("nothing is on offer".into()),
    push: |_, _| String::new(),
    history: |_, _| Err("there is no history by id".into()),
};
