//! Where a feed keeps the place from which it resumes.

use std::collections::HashMap;

use futures::future::BoxFuture;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::FeedError;

const VERSION: u32 = 1;

/// Small named UTF-8 values that outlive a run. Both calls wait out an outage of the store, so an error is
/// final. A feed saves a position only after the receipt of its message has resolved.
pub trait Positions: Send + Sync {
    fn load<'a>(&'a self, name: &'a str) -> BoxFuture<'a, Result<Option<Vec<u8>>, FeedError>>;

    /// Resolves when the value is durable.
    fn save<'a>(&'a self, name: &'a str, value: Vec<u8>) -> BoxFuture<'a, Result<(), FeedError>>;

    /// Resolves when these possible losses are on record. The feed has logged them, which is all that a
    /// host without a record needs.
    fn record_skipped<'a>(
        &'a self,
        _feed: &'a str,
        _ranges: &'a [Skipped],
    ) -> BoxFuture<'a, Result<(), FeedError>> {
        Box::pin(async { Ok(()) })
    }
}

/// Numbered messages that a position moves past although they never came.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Skipped {
    /// When this count started from 1. All times are nanoseconds since 1970.
    pub epoch: i64,
    pub first: u64,
    /// Included. `None` where a reset ended the count, so that it is not known how far it had come.
    pub last: Option<u64>,
    /// The last time that nothing was missing, if there was one.
    pub from_ns: Option<i64>,
    /// When they were given up.
    pub to_ns: i64,
}

/// A position as JSON: a stored format.
#[derive(Serialize, Deserialize)]
struct Stored<T> {
    version: u32,
    #[serde(flatten)]
    fields: T,
}

impl dyn Positions {
    /// Loads a struct that [`save_json`](Self::save_json) stored.
    pub async fn load_json<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, FeedError> {
        let Some(bytes) = self.load(name).await? else { return Ok(None) };
        let Stored { version, fields } =
            serde_json::from_slice(&bytes).map_err(|error| unusable(name, error))?;
        if version != VERSION {
            return Err(unusable(name, format!("it has version {version}, which this release cannot read")));
        }
        serde_json::from_value(fields).map(Some).map_err(|error| unusable(name, error))
    }

    /// Stores a struct's fields with the format's version.
    pub async fn save_json<T: Serialize>(&self, name: &str, fields: &T) -> Result<(), FeedError> {
        let bytes = serde_json::to_vec(&Stored { version: VERSION, fields });
        self.save(name, bytes.map_err(|error| unusable(name, error))?).await
    }
}

fn unusable(name: &str, cause: impl std::fmt::Display) -> FeedError {
    FeedError::other(format!("the stored position {name:?} is unusable: {cause}"))
}

/// Positions that last as long as the process.
#[derive(Debug, Default)]
pub struct MemoryPositions(Mutex<HashMap<String, Vec<u8>>>);

impl Positions for MemoryPositions {
    fn load<'a>(&'a self, name: &'a str) -> BoxFuture<'a, Result<Option<Vec<u8>>, FeedError>> {
        Box::pin(async move { Ok(self.0.lock().get(name).cloned()) })
    }

    fn save<'a>(&'a self, name: &'a str, value: Vec<u8>) -> BoxFuture<'a, Result<(), FeedError>> {
        Box::pin(async move {
            self.0.lock().insert(name.to_owned(), value);
            Ok(())
        })
    }
}
