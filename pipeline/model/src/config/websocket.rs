//! Settings of the `websocket` feed.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::feed::Check;
use super::network::check_headers;
use super::{Period, Reconnect, Secret};
use crate::short_form;

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(remote = "Self", default, deny_unknown_fields)]
#[schemars(!remote, extend("short" = "url"))]
pub struct WebSocket {
    /// Starts with `wss://` or `ws://`.
    pub url: Secret,
    /// Sent with the opening request.
    pub headers: IndexMap<String, Secret>,
    /// Run in order on every connection.
    pub subscribe: Vec<SubscribeStep>,
    /// Keeps the connection alive.
    pub ping: Option<Ping>,
    /// A connection that brings no message for this long is replaced. Pongs do not count.
    pub idle_timeout: Period,
    /// Dealt out over the connections, and written where a template says `{symbols}` or `{symbol}`.
    pub symbols: Vec<String>,
    /// What joins the symbols in a URL or inside a quoted text.
    pub separator: String,
    /// How many connections share the `symbols`.
    pub connections: u32,
    /// The path of a message's place in the source's stream.
    pub position: Option<String>,
    /// Sent with the `{position}` of the last durable message.
    pub ack: Option<String>,
    /// Run instead of `subscribe` once a position is durable.
    pub resume: Vec<SubscribeStep>,
    /// A PEM file of authorities to trust besides the platform's.
    pub ca: Option<String>,
    /// A message that contains one of these is the source refusing the subscription.
    pub refused: Vec<String>,
    /// A connection is replaced at this age, by one that is opened first.
    pub renew: Option<Period>,
    /// The bounds of the pause before a new connection.
    pub reconnect: Reconnect,
    /// The least time between two texts of the opening.
    pub pace: Option<Period>,
    /// A program that runs before each connection and prints a JSON object of values for the templates.
    pub variables: Option<Variables>,
}

short_form!(WebSocket, |url| Ok::<_, String>(WebSocket { url: Secret::new(url), ..WebSocket::default() }));

impl Default for WebSocket {
    fn default() -> Self {
        Self {
            url: Secret::default(),
            headers: IndexMap::new(),
            subscribe: Vec::new(),
            ping: None,
            idle_timeout: Period::seconds(60),
            symbols: Vec::new(),
            separator: ",".into(),
            connections: 1,
            position: None,
            ack: None,
            resume: Vec::new(),
            ca: None,
            refused: Vec::new(),
            renew: None,
            reconnect: Reconnect::default(),
            pace: None,
            variables: None,
        }
    }
}

impl WebSocket {
    /// Whether the source sends again what was not acknowledged.
    pub fn resends(&self) -> bool {
        self.ack.is_some() || !self.resume.is_empty()
    }

    pub(super) fn check(&self, check: &mut Check<'_>) {
        check.url("websocket.url", self.url.expose(), ["ws", "wss"]);
        check_headers(check, "websocket.headers", &self.headers);
        check.require(!self.refused.contains(&String::new()), "websocket.refused", "a text is empty");
        let runs = self.variables.as_ref().is_none_or(|variables| !variables.command.is_empty());
        check.require(runs, "websocket.variables", "`command` needs a program");
        check.path("websocket.position", self.position.as_deref());
        check.require(
            self.position.is_some() || !self.resends(),
            "websocket",
            "`ack` and `resume` need `position`, the path of the field that they send back",
        );
        check.require(
            (1..=self.symbols.len().max(1)).contains(&(self.connections as usize)),
            "websocket.connections",
            "there must be at least one connection, and with several, at least one of `symbols` for each",
        );
        let texts = self.subscribe.iter().filter_map(|step| step.send.as_ref());
        let names_symbols = texts.chain([&self.url]).any(|text| {
            let text = text.expose();
            text.contains("{symbols}") || text.contains("{symbol}")
        });
        check.require(
            names_symbols != self.symbols.is_empty(),
            "websocket.symbols",
            "`symbols` and a `{symbols}` or `{symbol}` in `url` or `subscribe` go together",
        );
    }
}

/// A program that runs before each connection and prints a JSON object of values for the templates.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Variables {
    /// The program and its arguments. No shell reads them.
    pub command: Vec<Secret>,
}

/// A text to send, a text to wait for, or first one and then the other.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(remote = "Self", deny_unknown_fields)]
#[schemars(!remote, extend("short" = "send"))]
pub struct SubscribeStep {
    /// A text to send.
    pub send: Option<Secret>,
    /// The next step waits for a message that contains this.
    pub expect: Option<String>,
}

short_form!(SubscribeStep, |text| Ok::<_, String>(SubscribeStep {
    send: Some(Secret::new(text)),
    expect: None
}));

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(remote = "Self", default, deny_unknown_fields)]
#[schemars(!remote, extend("short" = "text"))]
pub struct Ping {
    /// Without it, the protocol's own ping frame is sent.
    pub text: Option<Secret>,
    /// The time between pings.
    #[serde(alias = "every")]
    #[schemars(extend("alias" = "every"))]
    pub interval: Period,
    /// What the source's answer contains, where that is not `pong`.
    pub reply: Option<String>,
}

short_form!(Ping, |text| Ok::<_, String>(Ping { text: Some(Secret::new(text)), ..Ping::default() }));

impl Default for Ping {
    fn default() -> Self {
        Self { text: None, interval: Period::seconds(15), reply: None }
    }
}
