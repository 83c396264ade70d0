//! The `beacon` feed: a JSON object a round, with the host, the time, and fixed or random fields.

use feedlog_model::config::{self, BeaconField, Type};
use indexmap::IndexMap;
use rand::distr::{Alphanumeric, SampleString};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::{Polled, Round};
use crate::BoxError;
use crate::host::host_name;

/// Random times lie between 2000 and 2030.
const RANDOM_SECONDS: std::ops::Range<i64> = 946_684_800..1_893_456_000;

/// One message of a beacon, which a program that wraps it may change.
#[derive(Debug, Default, Serialize)]
pub struct Reading(IndexMap<String, Box<RawValue>>);

impl Reading {
    pub fn set(&mut self, name: &str, value: impl Serialize) -> Result<(), BoxError> {
        self.0.insert(name.to_owned(), to_raw_value(&value)?);
        Ok(())
    }

    /// A field as JSON text.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| value.get())
    }
}

pub struct Beacon {
    host: String,
    fields: IndexMap<String, BeaconField>,
    /// A named algorithm, so that a seed gives the same values on every platform.
    random: Xoshiro256PlusPlus,
    remaining: Option<u64>,
}

impl Default for Beacon {
    /// A beacon of only `host` and `time`.
    fn default() -> Self {
        let random = Xoshiro256PlusPlus::seed_from_u64(rand::random());
        Self { host: host_name(), fields: IndexMap::new(), random, remaining: None }
    }
}

impl Beacon {
    pub fn new(settings: &config::Beacon) -> Self {
        let random = Xoshiro256PlusPlus::seed_from_u64(settings.seed.unwrap_or_else(rand::random));
        Self { fields: settings.fields.clone(), random, remaining: settings.count, ..Self::default() }
    }

    pub fn read(&mut self) -> Result<Reading, BoxError> {
        let mut reading = Reading::default();
        reading.set("host", &self.host)?;
        reading.set("time", jiff::Timestamp::now().to_string())?;
        for (name, field) in &self.fields {
            let json = match (field.random, &field.value) {
                (Some(kind), _) => random_json(kind, field, &mut self.random)?,
                (None, value) => fixed_json(value.as_deref().unwrap_or_default())?,
            };
            reading.set(name, RawValue::from_string(json)?)?;
        }
        Ok(reading)
    }
}

impl Polled for Beacon {
    fn poll(&mut self, round: &mut Round) -> Result<(), BoxError> {
        if self.remaining.is_some_and(|remaining| remaining <= 1) {
            round.finish();
        }
        if self.remaining == Some(0) {
            return Ok(());
        }
        self.remaining = self.remaining.map(|remaining| remaining - 1);
        round.emit_json(&self.read()?)
    }
}

/// A number keeps its digits as they were written.
fn fixed_json(value: &str) -> serde_json::Result<String> {
    let bare = matches!(value, "true" | "false") || value.parse::<serde_json::Number>().is_ok();
    if bare { Ok(value.to_owned()) } else { serde_json::to_string(value) }
}

fn random_json(kind: Type, field: &BeaconField, random: &mut Xoshiro256PlusPlus) -> Result<String, BoxError> {
    let BeaconField { min, max, .. } = *field;
    let mut time = |format| {
        let time = jiff::Timestamp::from_second(random.random_range(RANDOM_SECONDS))?;
        Ok(format!("\"{}\"", time.strftime(format)))
    };
    Ok(match kind {
        Type::Timestamp => return time("%FT%TZ"),
        Type::Date => return time("%F"),
        Type::Time => return time("%T"),
        Type::Text | Type::Blob => format!("\"{}\"", Alphanumeric.sample_string(random, 8)),
        Type::Bigint => random.random_range(min..=max).to_string(),
        Type::Double => random.random_range(min as f64..=max as f64).to_string(),
        Type::Decimal => {
            let cents = random.random_range(i128::from(min) * 100..=i128::from(max) * 100);
            format!("{}{}.{:02}", if cents < 0 { "-" } else { "" }, cents.abs() / 100, cents.abs() % 100)
        }
        Type::Boolean => random.random::<bool>().to_string(),
        Type::Uuid => format!("\"{}\"", uuid::Builder::from_random_bytes(random.random()).into_uuid()),
    })
}
