//! Settings of the feeds that run on a timer.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::feed::Check;
use super::network::check_headers;
use super::{Period, Secret, Type};
use crate::short_form;

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Poll {
    /// What to request. `{cursor}` stands for the cursor.
    pub url: Secret,
    /// The time between requests.
    pub every: Period,
    /// Sent with every request.
    #[serde(default)]
    pub headers: IndexMap<String, Secret>,
    /// Carries a value from each reply to the next request.
    pub cursor: Option<Cursor>,
    /// For one request, with its body.
    #[serde(default = "Poll::default_timeout")]
    pub timeout: Period,
}

impl Poll {
    fn default_timeout() -> Period {
        Period::seconds(30)
    }

    pub(super) fn check(&self, check: &mut Check<'_>) {
        let url = self.url.expose();
        check.url("poll.url", url, ["http", "https"]);
        check_headers(check, "poll.headers", &self.headers);
        check.path("poll.cursor", self.cursor.as_ref().map(|cursor| cursor.from.as_str()));
        check.path("poll.cursor.more", self.cursor.as_ref().and_then(|cursor| cursor.more.as_deref()));
        check.require(
            url.contains("{cursor}") == self.cursor.is_some(),
            "poll.cursor",
            "`cursor` and a `{cursor}` in `url` go together",
        );
        let in_path = url.split('?').next().is_some_and(|path| path.contains("{cursor}"));
        check.require(
            !in_path || self.cursor.as_ref().is_none_or(|cursor| cursor.start.is_some()),
            "poll.cursor",
            "a `{cursor}` in the URL's path needs a first value: set `start`",
        );
    }
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(remote = "Self", deny_unknown_fields)]
#[schemars(!remote, extend("short" = "from"))]
pub struct Cursor {
    /// The path of the next cursor in a reply. A `*` stands for an array's last element.
    #[serde(alias = "path")]
    #[schemars(extend("alias" = "path"))]
    pub from: String,
    /// The first cursor. Without it, the first request leaves the parameter out.
    pub start: Option<String>,
    /// The path of a field that is `true` while pages remain. Without it, paging goes on while the cursor moves.
    pub more: Option<String>,
}

short_form!(Cursor, |from| Ok::<_, String>(Cursor { from, start: None, more: None }));

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Beacon {
    /// The time between messages.
    pub every: Period,
    /// Besides `host` and `time`, which they may override.
    #[serde(default)]
    pub fields: IndexMap<String, BeaconField>,
    /// Makes the random values the same in every run.
    pub seed: Option<u64>,
    /// The feed ends after this many messages.
    pub count: Option<u64>,
}

impl Beacon {
    pub(super) fn check(&self, check: &mut Check<'_>) {
        for (name, field) in &self.fields {
            let place = format!("beacon.fields.{name}");
            check.require(
                field.value.is_some() != field.random.is_some(),
                &place,
                "set either `value` or `random`",
            );
            check.require(field.min <= field.max, &place, "`min` is above `max`, which is 1000 unless set");
        }
    }
}

/// A fixed value, or a random one of a type.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(remote = "Self", default, deny_unknown_fields)]
#[schemars(!remote, extend("short" = "value"))]
pub struct BeaconField {
    /// A fixed value.
    pub value: Option<String>,
    /// The type of a random value.
    pub random: Option<Type>,
    /// The least random number.
    pub min: i64,
    /// The greatest random number.
    pub max: i64,
}

short_form!(BeaconField, |value| Ok::<_, String>(BeaconField {
    value: Some(value),
    ..BeaconField::default()
}));

impl Default for BeaconField {
    fn default() -> Self {
        Self { value: None, random: None, min: 0, max: 1000 }
    }
}
