//! The one place where database errors are sorted by whose fault they are.

use std::fmt::Display;

use scylla::errors::{DbError, ExecutionError, PrepareError, RequestAttemptError};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    /// The database is at fault: back off and try again, without limit.
    Retry,
    /// What was sent is too large, or expires too late. A batch is split; a single row is a dead letter.
    Unfit,
    /// We or our settings are at fault, or it cannot be told. Someone has to act, and nothing is skipped.
    Stop,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct CqlError {
    pub(crate) verdict: Verdict,
    message: String,
}

impl CqlError {
    pub(crate) fn unreachable(nodes: &str, cause: impl Display) -> Self {
        Self { verdict: Verdict::Retry, message: format!("cannot reach the database at {nodes}: {cause}") }
    }

    pub(crate) fn reading(cause: impl Display) -> Self {
        Self { verdict: Verdict::Retry, message: format!("cannot read from the database: {cause}") }
    }

    pub(crate) fn refused(message: impl Display) -> Self {
        Self { verdict: Verdict::Stop, message: message.to_string() }
    }

    fn unavailable(cause: impl Display) -> Self {
        Self { verdict: Verdict::Retry, message: format!("the database did not answer: {cause}") }
    }

    fn of_attempt(error: &RequestAttemptError) -> Self {
        let RequestAttemptError::DbError(kind, text) = error else { return Self::unavailable(error) };
        // The two databases give these limits different codes, so only the words tell.
        let limits =
            ["too large", "oversized mutation", "longer than maximum", "maximum supported expiration"];
        let remedy = match kind {
            DbError::Invalid | DbError::ServerError if limits.iter().any(|limit| text.contains(limit)) => {
                return Self { verdict: Verdict::Unfit, message: text.clone() };
            }
            DbError::Unavailable { .. }
            | DbError::Overloaded
            | DbError::IsBootstrapping
            | DbError::TruncateError
            | DbError::ReadTimeout { .. }
            | DbError::WriteTimeout { .. }
            | DbError::ReadFailure { .. }
            | DbError::WriteFailure { .. }
            | DbError::RateLimitReached { .. }
            | DbError::Unprepared { .. }
            | DbError::ServerError => return Self::unavailable(error),
            DbError::AuthenticationError | DbError::Unauthorized => "give feedlog's role this right",
            DbError::ConfigError => "check `cql.replicas` and `cql.datacenter`",
            // The driver's list is open, and an error that we do not know is no reason to skip a row.
            _ => "if a table was dropped or altered, restart the processor",
        };
        Self::refused(format!("the database refused a request: {text}; {remedy}"))
    }
}

impl From<ExecutionError> for CqlError {
    fn from(error: ExecutionError) -> Self {
        match error {
            ExecutionError::LastAttemptError(attempt) => Self::of_attempt(&attempt),
            ExecutionError::PrepareError(error) => error.into(),
            ExecutionError::BadQuery(error) => Self::refused(error),
            other => Self::unavailable(other),
        }
    }
}

impl From<PrepareError> for CqlError {
    fn from(error: PrepareError) -> Self {
        match error {
            PrepareError::AllAttemptsFailed { first_attempt } => Self::of_attempt(&first_attempt),
            other => Self::unavailable(other),
        }
    }
}
