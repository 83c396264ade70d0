//! A feed: where its messages come from and how they are kept in Kafka.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Beacon, Csv, FileFeed, Fix, Http, Limit, Poll, Size, Tcp, WebSocket};
use crate::{Path, Problem};

/// At most one kind is set. A feed of no kind is filled by `feedlog load` or by a program's own source.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Feed {
    /// Subscribes to a WebSocket.
    pub websocket: Option<WebSocket>,
    /// Takes `POST /feeds/NAME`.
    pub http: Option<Http>,
    /// Reads one message a line from a connection.
    pub tcp: Option<Tcp>,
    /// Reads files.
    pub file: Option<FileFeed>,
    /// Requests a URL on a timer.
    pub poll: Option<Poll>,
    /// Makes up messages on a timer.
    pub beacon: Option<Beacon>,
    /// Holds a FIX session as its initiator.
    pub fix: Option<Fix>,
    /// Someone else's topic, read by the processor alone.
    pub kafka: Option<KafkaFeed>,
    /// How messages are decoded. A `fix` feed implies `fix`.
    pub format: Format,
    /// What cannot be told from a CSV file itself.
    pub csv: Csv,
    /// Whole messages that are no data, such as a bare `pong`. `*` stands for any text.
    pub ignore: Vec<String>,
    /// The path of the field whose messages stay in order.
    pub key: Option<String>,
    /// Of the feed's topic: the most processors that can share it.
    pub partitions: u32,
    /// How long Kafka keeps messages: the window for replay.
    pub retention: Limit,
    /// How many ingest instances hold the same subscription.
    pub legs: u32,
    /// Memory for messages that are received and not yet taken up.
    pub queue: Size,
}

impl Default for Feed {
    fn default() -> Self {
        Self {
            websocket: None,
            http: None,
            tcp: None,
            file: None,
            poll: None,
            beacon: None,
            fix: None,
            kafka: None,
            format: Format::Json,
            csv: Csv::default(),
            ignore: Vec::new(),
            key: None,
            partitions: 12,
            retention: Limit(Some(Duration::from_secs(7 * 86_400))),
            legs: 1,
            queue: Size::mib(4),
        }
    }
}

impl Feed {
    /// Whether every message of this feed gets a minted id, so that no copy of it has another receive time.
    pub fn mints_ids(&self) -> bool {
        self.file.is_none()
            && self.kafka.is_none()
            && self.http.is_none()
            && self.fix.is_none()
            && self.websocket.as_ref().is_none_or(|websocket| websocket.position.is_none())
    }

    /// Whether messages sent while nobody listens are gone. Ingest records capture intervals for such a feed.
    pub fn can_miss(&self) -> bool {
        self.websocket.as_ref().is_some_and(|websocket| !websocket.resends())
            || self.tcp.as_ref().is_some_and(|tcp| !tcp.ack)
            || self.fix.is_some()
    }

    /// How many connections make up one leg.
    pub fn subflows(&self) -> u32 {
        self.websocket.as_ref().map_or(1, |websocket| websocket.connections)
    }

    /// The keys of the kinds that are set.
    pub fn kinds(&self) -> Vec<&'static str> {
        let kinds = [
            ("websocket", self.websocket.is_some()),
            ("http", self.http.is_some()),
            ("tcp", self.tcp.is_some()),
            ("file", self.file.is_some()),
            ("poll", self.poll.is_some()),
            ("beacon", self.beacon.is_some()),
            ("fix", self.fix.is_some()),
            ("kafka", self.kafka.is_some()),
        ];
        kinds.into_iter().filter_map(|(kind, set)| set.then_some(kind)).collect()
    }

    /// A `fix` feed needs no `format`.
    pub(super) fn imply_format(&mut self) {
        if self.fix.is_some() && self.format == Format::Json {
            self.format = Format::Fix;
        }
    }

    pub(super) fn check(&self, name: &str, problems: &mut Vec<Problem>) {
        let mut check = Check { feed: name, problems };
        let kinds = self.kinds();
        let several = format!("a feed has one kind, and this has `{}`", kinds.join("` and `"));
        check.require(kinds.len() <= 1, "", &several);
        check.require(self.partitions > 0, "partitions", "a topic needs at least one partition");
        check.require((1..=8).contains(&self.legs), "legs", "a feed has 1 to 8 legs");
        let subscribes =
            self.websocket.is_some() || self.tcp.as_ref().is_some_and(|tcp| tcp.connect.is_some());
        check.require(
            self.legs <= 1 || subscribes,
            "legs",
            "only a `websocket` feed, or a `tcp` feed with `connect`, can have several legs",
        );
        let streams = self.websocket.is_some() || self.tcp.is_some();
        check.require(
            !streams || self.csv.header != Some(true),
            "csv.header",
            "a stream has no header line; name its columns with `csv: { names: [...] }`",
        );
        match self.format {
            Format::Json => check.path("key", self.key.as_deref()),
            Format::Csv => check.require(self.fix.is_none(), "format", "a `fix` feed brings FIX messages"),
            Format::Fix => check.require(
                self.key.as_ref().is_none_or(|key| key.parse::<u32>().is_ok()),
                "key",
                "a FIX field is named by its tag number, such as 55",
            ),
            Format::Raw => {
                check.require(self.key.is_none(), "key", "a `raw` message has no fields to key by")
            }
        }
        self.websocket.iter().for_each(|websocket| websocket.check(&mut check));
        self.http.iter().for_each(|http| http.check(&mut check));
        self.tcp.iter().for_each(|tcp| tcp.check(&mut check));
        self.fix.iter().for_each(|fix| fix.check(&mut check));
        self.file.iter().for_each(|file| file.check(self.format, &mut check));
        self.poll.iter().for_each(|poll| poll.check(&mut check));
        self.beacon.iter().for_each(|beacon| beacon.check(&mut check));
        check.require(self.beacon.is_none() || self.format != Format::Csv, "format", "a beacon emits JSON");
    }
}

/// Collects the mistakes of one feed. A place is given as keys joined by dots.
pub(super) struct Check<'a> {
    feed: &'a str,
    problems: &'a mut Vec<Problem>,
}

impl Check<'_> {
    pub fn require(&mut self, holds: bool, place: &str, message: &str) {
        if !holds {
            let place = ["feeds", self.feed].into_iter().chain(place.split_terminator('.'));
            self.problems.push(Problem::new(place, message));
        }
    }

    pub fn path(&mut self, place: &str, path: Option<&str>) {
        if let Some(Err(message)) = path.map(str::parse::<Path>) {
            self.require(false, place, &message);
        }
    }

    /// The message leaves the URL out, since it may hold a credential.
    pub fn url(&mut self, place: &str, url: &str, [plain, secure]: [&str; 2]) {
        let fits = url::Url::parse(url).is_ok_and(|url| url.scheme() == plain || url.scheme() == secure);
        self.require(fits, place, &format!("expected a URL that starts with {secure}:// or {plain}://"));
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Json,
    Csv,
    Fix,
    Raw,
}

/// Someone else's topic, read by the processor alone.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KafkaFeed {
    /// The topic's name.
    pub topic: String,
}

/// Where ingest keeps the messages of feeds that cannot wait, while Kafka is slow or down.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Spool {
    /// `false` keeps nothing on disk.
    pub enabled: bool,
    /// The platform's state folder by default.
    pub dir: Option<String>,
    /// For all feeds of one instance together.
    pub max_size: Size,
}

impl Default for Spool {
    fn default() -> Self {
        Self { enabled: true, dir: None, max_size: Size::mib(10 << 10) }
    }
}
