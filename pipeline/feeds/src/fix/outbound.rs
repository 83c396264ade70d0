//! Numbers and encodes what we say. It does no I/O.

use std::fmt::{Display, Write};

use feedlog_model::config::{Fix, FixVersion, Secret};
use feedlog_model::fix::checksum;
use indexmap::IndexMap;

use super::message::{kind, tag};

/// Fields, encoded.
#[derive(Debug, Clone, Default)]
pub(super) struct Body(String);

impl Body {
    pub fn with(mut self, tag: u32, value: impl Display) -> Self {
        let _ = write!(self.0, "{tag}={value}\x01");
        self
    }

    /// The `defaults` that the user's fields do not replace, and then those.
    fn with_own(self, defaults: &[(u32, &str)], own: &IndexMap<u32, Secret>) -> Self {
        let defaults = defaults.iter().copied().filter(|(tag, _)| !own.contains_key(tag));
        let fields = defaults.chain(own.iter().map(|(tag, value)| (*tag, value.expose())));
        fields.fold(self, |body, (tag, value)| body.with(tag, value))
    }
}

/// A MarketDataRequest of the current connection.
#[derive(Debug)]
struct Request {
    number: u64,
    symbol: String,
    sent_ns: i64,
}

impl Request {
    fn id(&self) -> String {
        format!("{}-{}", self.sent_ns / 1_000_000, self.number)
    }
}

pub(super) struct Outbound<'a> {
    settings: &'a Fix,
    pub next: u64,
    /// Nanoseconds since 1970, for SendingTime.
    pub now_ns: i64,
    pub unsent: String,
    /// In the order of their numbers.
    requests: Vec<Request>,
}

impl<'a> Outbound<'a> {
    pub fn new(settings: &'a Fix, next: u64) -> Self {
        Self { settings, next, now_ns: 0, unsent: String::new(), requests: Vec::new() }
    }

    pub fn send(&mut self, kind: u8, body: &Body) {
        self.encode(kind, self.next, None, body);
        self.next += 1;
    }

    pub fn logon(&mut self, resets: bool) {
        let Fix { version, heartbeat, logon, .. } = self.settings;
        let mut body = Body::default().with(tag::HEART_BT_INT, heartbeat.0.as_secs());
        if resets {
            self.next = 1;
            body = body.with(tag::RESET_SEQ_NUM_FLAG, 'Y');
        }
        let defaults: &[_] = match version {
            FixVersion::Fix42 | FixVersion::Fix44 => &[(tag::ENCRYPT_METHOD, "0")],
            // FIX 5.0 SP2.
            FixVersion::Fixt11 => &[(tag::ENCRYPT_METHOD, "0"), (tag::DEFAULT_APPL_VER_ID, "9")],
        };
        self.requests.clear();
        self.send(kind::LOGON, &body.with_own(defaults, logon));
    }

    /// One request for each symbol, so that a refusal is of that symbol alone.
    pub fn subscribe(&mut self, symbol: &str) {
        let request = Request { number: self.next, symbol: symbol.into(), sent_ns: self.now_ns };
        self.send(kind::MARKET_DATA_REQUEST, &self.request_body(&request));
        self.requests.push(request);
    }

    /// Forgets the request with this number or id, and returns its symbol.
    pub fn withdraw(&mut self, number: Option<u64>, id: Option<&[u8]>) -> Option<String> {
        let is_meant =
            |request: &Request| Some(request.number) == number || Some(request.id().as_bytes()) == id;
        self.requests.iter().position(is_meant).map(|index| self.requests.remove(index).symbol)
    }

    /// Answers a ResendRequest. All is gap-filled but this connection's subscriptions, which would
    /// otherwise be skipped with the gap that a crash leaves ahead of them.
    pub fn resend(&mut self, first: u64, last: u64) {
        let end = if last == 0 { self.next } else { self.next.min(last + 1) };
        let (asked, requests) = (first.max(1)..end, std::mem::take(&mut self.requests));
        let mut next = asked.start;
        for request in requests.iter().filter(|request| asked.contains(&request.number)) {
            self.gap_fill(next, request.number);
            let body = self.request_body(request);
            self.encode(kind::MARKET_DATA_REQUEST, request.number, Some(request.sent_ns), &body);
            next = request.number + 1;
        }
        self.gap_fill(next, end);
        self.requests = requests;
    }

    fn gap_fill(&mut self, first: u64, next: u64) {
        if first < next {
            let body = Body::default().with(tag::GAP_FILL_FLAG, 'Y').with(tag::NEW_SEQ_NO, next);
            self.encode(kind::SEQUENCE_RESET, first, Some(self.now_ns), &body);
        }
    }

    fn request_body(&self, request: &Request) -> Body {
        let Fix { depth, entries, request: own, .. } = self.settings;
        // A snapshot, and then incremental updates.
        let defaults = [(tag::SUBSCRIPTION_REQUEST_TYPE, "1"), (tag::MD_UPDATE_TYPE, "1")];
        let body = Body::default().with(tag::MD_REQ_ID, request.id()).with(tag::MARKET_DEPTH, depth);
        let body = body.with_own(&defaults, own).with(tag::NO_MD_ENTRY_TYPES, entries.len());
        let body = self.settings.entry_codes().fold(body, |body, code| body.with(tag::MD_ENTRY_TYPE, code));
        body.with(tag::NO_RELATED_SYM, 1).with(tag::SYMBOL, &request.symbol)
    }

    fn encode(&mut self, kind: u8, number: u64, first_sent_ns: Option<i64>, body: &Body) {
        let Fix { version, sender, target, header: own, .. } = self.settings;
        let mut header = (Body::default().with(tag::MSG_TYPE, char::from(kind)))
            .with(tag::SENDER_COMP_ID, sender)
            .with(tag::TARGET_COMP_ID, target)
            .with(tag::MSG_SEQ_NUM, number)
            .with(tag::SENDING_TIME, timestamp(self.now_ns));
        if let Some(sent_ns) = first_sent_ns {
            let sent = timestamp(sent_ns.min(self.now_ns));
            header = header.with(tag::POSS_DUP_FLAG, 'Y').with(tag::ORIG_SENDING_TIME, sent);
        }
        let fields = header.with_own(&[], own).0 + &body.0;
        let message = format!("8={}\x019={}\x01{fields}", version.begin_string(), fields.len());
        let _ = write!(self.unsent, "{message}10={:03}\x01", checksum(message.as_bytes()));
    }
}

fn timestamp(time_ns: i64) -> impl Display {
    jiff::Timestamp::from_nanosecond(time_ns.into()).unwrap_or_default().strftime("%Y%m%d-%H:%M:%S%.3f")
}
