//! What a running service is called in statistics and by `feedlog tune --instance`.

use serde::{Deserialize, Serialize};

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

    /// `FEEDLOG_NAME`, or else `ROLE@HOST`. It stays the same across restarts, so two processes on one host
    /// share it unless they are given their own.
    pub fn instance_name(self) -> String {
        let default = |_| format!("{}@{}", self.as_str(), gethostname::gethostname().to_string_lossy());
        std::env::var("FEEDLOG_NAME").unwrap_or_else(default)
    }
}
