//! What a running service is called in statistics and by `feedlog tune --instance`.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

static ORDINAL: OnceLock<u32> = OnceLock::new();

/// Makes this process's number among several a part of its name. Call it before the service starts.
pub fn set_ordinal(ordinal: u32) {
    ORDINAL.get_or_init(|| ordinal);
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Ingest,
    Processor,
}

impl Role {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ingest => "ingest",
            Self::Processor => "processor",
        }
    }

    /// `FEEDLOG_NAME`, or else `ROLE@HOST`, or `ROLE-ORDINAL@HOST`. It stays the same across restarts, so two
    /// processors on one host share it unless they are given their own.
    pub fn instance_name(self) -> String {
        let ordinal = ORDINAL.get().map_or(String::new(), |ordinal| format!("-{ordinal}"));
        let default =
            |_| format!("{}{ordinal}@{}", self.as_str(), gethostname::gethostname().to_string_lossy());
        std::env::var("FEEDLOG_NAME").unwrap_or_else(default)
    }
}
