//! Settings of the `fix` feed, and when its schedule starts the count again.

use indexmap::IndexMap;
use jiff::civil::{Time, Weekday};
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::feed::Check;
use super::{Address, Period, Reconnect, Secret};
use crate::short_form;

/// Tags that the session writes itself.
const OWN_TAGS: [u32; 17] = [0, 8, 9, 10, 34, 35, 43, 49, 52, 56, 108, 122, 141, 146, 262, 264, 267];

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fix {
    /// The counterparty's `HOST:PORT`.
    pub connect: Address,
    /// Encrypts the session.
    #[serde(default)]
    pub tls: FixTls,
    /// BeginString.
    #[serde(default)]
    pub version: FixVersion,
    /// Our SenderCompID.
    pub sender: String,
    /// Our TargetCompID.
    pub target: String,
    /// Each gets a MarketDataRequest after every logon. A drop copy has none.
    #[serde(default)]
    pub symbols: Vec<String>,
    /// MDEntryTypes: `trade`, `bid`, `offer`, or a venue's code.
    #[serde(default = "trades")]
    pub entries: Vec<String>,
    /// MarketDepth. 0 is the whole book.
    #[serde(default)]
    pub depth: u32,
    /// Further fields of the Logon, such as credentials.
    #[serde(default)]
    pub logon: IndexMap<u32, Secret>,
    /// Further fields of every header.
    #[serde(default)]
    pub header: IndexMap<u32, Secret>,
    /// Further fields of every MarketDataRequest.
    #[serde(default)]
    pub request: IndexMap<u32, Secret>,
    /// HeartBtInt, in whole seconds.
    #[serde(default = "half_a_minute")]
    pub heartbeat: Period,
    /// The bounds of the pause before a new connection.
    #[serde(default)]
    pub reconnect: Reconnect,
    /// When both directions start counting from 1 again.
    #[serde(default)]
    pub reset: Reset,
    /// Our next MsgSeqNum is raised to this, once.
    pub outbound: Option<u32>,
}

fn trades() -> Vec<String> {
    vec!["trade".into()]
}

fn half_a_minute() -> Period {
    Period::seconds(30)
}

impl Fix {
    pub fn entry_codes(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|entry| match entry.as_str() {
            "bid" => "0",
            "offer" => "1",
            "trade" => "2",
            code => code,
        })
    }

    pub(super) fn check(&self, check: &mut Check<'_>) {
        let fits = |value: &str| !value.is_empty() && !value.contains(char::is_control);
        let unfit = "a FIX value can neither be empty nor hold a control character";
        check.require(fits(&self.sender), "fix.sender", unfit);
        check.require(fits(&self.target), "fix.target", unfit);
        check.require(self.symbols.iter().all(|symbol| fits(symbol)), "fix.symbols", unfit);
        for (key, fields) in [("logon", &self.logon), ("header", &self.header), ("request", &self.request)] {
            for (tag, value) in fields {
                let place = format!("fix.{key}.{tag}");
                check.require(!OWN_TAGS.contains(tag), &place, "feedlog sets this tag itself; remove it");
                check.require(fits(value.expose()), &place, unfit);
            }
        }
        check.require(
            !self.entries.is_empty() && self.entry_codes().all(|code| code.len() == 1 && fits(code)),
            "fix.entries",
            "expected `trade`, `bid`, `offer`, or the one character of an MDEntryType",
        );
        check.require(
            self.heartbeat.0.subsec_nanos() == 0 && self.heartbeat <= Period::seconds(3600),
            "fix.heartbeat",
            "expected whole seconds, and an hour at most",
        );
        check.require(
            self.tls.cert.is_some() == self.tls.key.is_some(),
            "fix.tls",
            "`cert` and `key` go together",
        );
        let Reset { at, zone, on, flag, .. } = &self.reset;
        check.require(
            at.is_some() || (zone.is_none() && on.is_empty() && !flag),
            "fix.reset",
            "`zone`, `on` and `flag` need `at`, the time of day",
        );
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum FixVersion {
    #[serde(rename = "FIX.4.2")]
    Fix42,
    #[default]
    #[serde(rename = "FIX.4.4")]
    Fix44,
    #[serde(rename = "FIXT.1.1")]
    Fixt11,
}

impl FixVersion {
    pub fn begin_string(self) -> &'static str {
        match self {
            Self::Fix42 => "FIX.4.2",
            Self::Fix44 => "FIX.4.4",
            Self::Fixt11 => "FIXT.1.1",
        }
    }
}

/// `true`, `false`, or PEM files.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(remote = "Self", default, deny_unknown_fields)]
#[schemars(!remote, extend("short" = { "type": "boolean" }))]
pub struct FixTls {
    #[serde(skip_deserializing, default = "yes")]
    pub enabled: bool,
    /// Authorities to trust besides the platform's.
    pub ca: Option<String>,
    /// Our certificate and its key, for a counterparty that asks for one.
    pub cert: Option<String>,
    /// The private key of `cert`.
    pub key: Option<String>,
}

fn yes() -> bool {
    true
}

short_form!(FixTls, |text: String| match text.parse() {
    Ok(enabled) => Ok(FixTls { enabled, ..FixTls::default() }),
    Err(_) => Err("expected `true`, `false`, or `ca`, `cert` and `key`"),
});

/// When both directions start counting from 1 again.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(remote = "Self", default, deny_unknown_fields)]
#[schemars(!remote, extend("short" = { "enum": ["never", "logon"] }))]
pub struct Reset {
    /// Every Logon has ResetSeqNumFlag.
    #[serde(skip)]
    pub at_logon: bool,
    /// The time of day at which the counterparty starts again.
    pub at: Option<TimeOfDay>,
    /// Where `at` is local: a name or an offset. UTC by default.
    pub zone: Option<Zone>,
    /// Every day, if none is named.
    pub on: Vec<Day>,
    /// The first Logon after that time has ResetSeqNumFlag.
    pub flag: bool,
    /// Any text. When it changes, the next Logon has ResetSeqNumFlag.
    pub once: Option<String>,
}

short_form!(Reset, |text: String| match text.as_str() {
    "never" | "logon" => Ok(Reset { at_logon: text == "logon", ..Reset::default() }),
    _ => Err("expected `never`, `logon`, or a schedule such as `{ at: \"17:00\", zone: America/New_York }`"),
});

impl Reset {
    /// The first scheduled reset after this time. Both are in nanoseconds since 1970.
    pub fn next_after(&self, time_ns: i64) -> Option<i64> {
        let TimeOfDay(at) = self.at?;
        let zone = self.zone.as_ref().map_or(TimeZone::UTC, |zone| zone.0.clone());
        let today = zone.to_datetime(jiff::Timestamp::from_nanosecond(time_ns.into()).ok()?).date();
        (today.series(jiff::Span::new().days(1)))
            .filter(|date| self.on.is_empty() || self.on.contains(&Day(date.weekday())))
            .map_while(|date| zone.to_timestamp(date.to_datetime(at)).ok()?.as_nanosecond().try_into().ok())
            .find(|reset_ns| *reset_ns > time_ns)
    }
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct TimeOfDay(Time);

impl TryFrom<String> for TimeOfDay {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let time = text.parse().ok().filter(|_| text.bytes().all(|byte| b"0123456789:.".contains(&byte)));
        time.map(Self).ok_or_else(|| format!("`{text}` is not a time of day; write it like 17:00"))
    }
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Zone(TimeZone);

impl TryFrom<String> for Zone {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let zone = jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(&text);
        zone.map(Self)
            .map_err(|_| format!("`{text}` is not a time zone; write it like Europe/London or +02:00"))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Day(Weekday);

impl TryFrom<String> for Day {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let day = jiff::fmt::strtime::parse("%A", &text).ok().and_then(|parsed| parsed.weekday());
        day.map(Self).ok_or_else(|| format!("`{text}` is not a day; write it like sunday"))
    }
}
