//! Where a feed keeps the place from which it resumes.

use std::collections::HashMap;

use futures::future::BoxFuture;
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::FeedError;

/// Small named UTF-8 values that outlive a run. Both calls wait out an outage of the store, so an error is
/// final. A feed saves a position only after the receipt of its message has resolved.
pub trait Positions: Send + Sync {
    fn load<'a>(&'a self, name: &'a str) -> BoxFuture<'a, Result<Option<Vec<u8>>, FeedError>>;

    /// Resolves when the value is durable.
    fn save<'a>(&'a self, name: &'a str, value: Vec<u8>) -> BoxFuture<'a, Result<(), FeedError>>;
}

impl dyn Positions {
    /// Loads a value that [`save_json`](Self::save_json) stored.
    pub async fn load_json<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, FeedError> {
        let value = self.load(name).await?;
        value.map(|bytes| serde_json::from_slice(&bytes)).transpose().map_err(|error| unusable(name, error))
    }

    pub async fn save_json<T: Serialize>(&self, name: &str, value: &T) -> Result<(), FeedError> {
        self.save(name, serde_json::to_vec(value).map_err(|error| unusable(name, error))?).await
    }
}

fn unusable(name: &str, error: serde_json::Error) -> FeedError {
    FeedError::other(format!("the stored position {name:?} is unusable: {error}"))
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
