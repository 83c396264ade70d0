//! Where a feed resumes.

use serde::{Deserialize, Serialize};

use crate::kafka::Record;

/// Kafka has every message up to here. The feed chooses the name and the form of the value.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub name: String,
    pub value: String,
}

impl Record for Position {
    const KIND: &'static str = "position";

    fn key(&self) -> String {
        self.name.clone()
    }
}
