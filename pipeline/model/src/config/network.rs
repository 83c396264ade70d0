//! Settings of the `http` and `tcp` feeds, and those that all network feeds share.

use std::net::IpAddr;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::feed::Check;
use super::{Period, Secret, Size};

/// `auth: none`: anyone who can reach the address may send.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Auth {
    None,
}

/// PEM files with which a listener speaks TLS.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListenerTls {
    /// A PEM file of the certificate chain.
    pub cert: String,
    /// A PEM file of its private key.
    pub key: String,
    /// Every sender must show a certificate from one of these authorities.
    pub client_ca: Option<String>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Http {
    /// `HOST:PORT`, or a port alone on the loopback interface.
    pub listen: Address,
    /// What senders must show as `Authorization: Bearer`.
    pub token: Option<Secret>,
    /// `none` lets anyone who can reach the address send.
    pub auth: Option<Auth>,
    /// Serves HTTPS.
    pub tls: Option<ListenerTls>,
    /// The largest body of many messages, after decompression.
    pub max_body: Size,
    /// How long a request waits to become durable before it is answered with 503.
    pub timeout: Period,
}

impl Default for Http {
    fn default() -> Self {
        Self {
            listen: Address { host: LOOPBACK.into(), port: 8080 },
            token: None,
            auth: None,
            tls: None,
            max_body: Size::mib(32),
            timeout: Period::seconds(10),
        }
    }
}

impl Http {
    pub(super) fn check(&self, check: &mut Check<'_>) {
        check_access(check, "http", &self.listen, self.token.as_ref(), self.auth, self.tls.as_ref());
    }
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Tcp {
    /// Takes connections at `HOST:PORT`, or at a port on the loopback interface.
    pub listen: Option<Address>,
    /// Opens a connection to `HOST:PORT` instead.
    pub connect: Option<Address>,
    /// Answers with the count of lines confirmed on this connection.
    pub ack: bool,
    /// With `listen`, what a sender's first line must be.
    pub token: Option<Secret>,
    /// `none` lets anyone who can reach the address send.
    pub auth: Option<Auth>,
    /// A connection that brings nothing for this long is closed: 60 s with `connect`, else never.
    pub idle_timeout: Option<Period>,
    /// With `listen`, speaks TLS.
    pub tls: Option<ListenerTls>,
    /// With `connect`, the bounds of the pause before a new connection.
    pub reconnect: Reconnect,
}

impl Tcp {
    pub(super) fn check(&self, check: &mut Check<'_>) {
        check.require(
            self.listen.is_some() != self.connect.is_some(),
            "tcp",
            "set either `listen` or `connect`",
        );
        match &self.listen {
            Some(listen) => {
                check_access(check, "tcp", listen, self.token.as_ref(), self.auth, self.tls.as_ref())
            }
            None => check.require(
                self.token.is_none() && self.tls.is_none(),
                "tcp",
                "`token` and `tls` go with `listen`",
            ),
        }
    }
}

/// The bounds of the pause before a new connection. Where they cross, `min` wins.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Reconnect {
    /// The shortest pause. It wins where the two cross.
    pub min: Period,
    /// The longest pause.
    pub max: Period,
}

impl Default for Reconnect {
    fn default() -> Self {
        Self { min: Period::millis(25), max: Period::seconds(10) }
    }
}

const LOOPBACK: &str = "127.0.0.1";

/// `HOST:PORT`, or a port alone on the loopback interface.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Address {
    pub host: String,
    pub port: u16,
}

impl Address {
    pub fn is_loopback(&self) -> bool {
        self.host == "localhost" || self.host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
    }
}

impl TryFrom<String> for Address {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (host, port) = text.rsplit_once(':').unwrap_or(("", &text));
        let host = if host.is_empty() { LOOPBACK } else { host.trim_matches(['[', ']']) };
        match port.parse() {
            Ok(port) if !host.contains(['/', '@']) => Ok(Self { host: host.to_owned(), port }),
            _ => Err("expected HOST:PORT or a port alone, such as 127.0.0.1:9000 or 9000".into()),
        }
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

fn check_access(
    check: &mut Check<'_>,
    kind: &str,
    listen: &Address,
    token: Option<&Secret>,
    auth: Option<Auth>,
    tls: Option<&ListenerTls>,
) {
    let certified = tls.is_some_and(|tls| tls.client_ca.is_some());
    let open = format!(
        "other machines can reach {listen}; set `token` or `tls.client_ca`, or `auth: none` to let anyone send"
    );
    check.require(
        listen.is_loopback() || token.is_some() || certified || auth.is_some(),
        &format!("{kind}.listen"),
        &open,
    );
    if let Some(token) = token {
        let place = format!("{kind}.token");
        check.require(!token.expose().is_empty(), &place, "the token is empty");
        check.require(auth.is_none(), &place, "`token` and `auth: none` contradict each other");
    }
}

pub(super) fn check_headers(check: &mut Check<'_>, place: &str, headers: &IndexMap<String, Secret>) {
    for (name, value) in headers {
        let is_token = |c: char| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c);
        let fits =
            !name.is_empty() && name.chars().all(is_token) && !value.expose().contains(char::is_control);
        let message =
            format!("{name:?} cannot be sent as a header: check its name, and its value for line breaks");
        check.require(fits, place, &message);
    }
}
