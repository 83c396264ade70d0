//! The one place where database errors are sorted by whose fault they are.

use std::fmt::Display;

use feedlog_common::trust::CERTIFICATE_REFUSED;
use scylla::errors::{
    ConnectionError, ConnectionPoolError, ConnectionSetupRequestErrorKind as Setup, DbError, ExecutionError,
    MetadataError, NewSessionError, NextPageError, PagerExecutionError, PrepareError, RequestAttemptError,
    RequestError,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    /// The database is at fault: back off and try again, without limit.
    Retry,
    /// What was sent is too large, or lies too far in the future. A batch is split; a single row is a dead letter.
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

    /// `rejection` is why we did not accept a node's certificate, if so.
    pub(super) fn connecting(nodes: &str, error: &NewSessionError, rejection: Option<&str>) -> Self {
        let NewSessionError::MetadataError(MetadataError::ConnectionPoolError(ConnectionPoolError::Broken {
            last_connection_error: last,
        })) = error
        else {
            return Self::unreachable(nodes, error);
        };
        let said = last.to_string();
        let says = |words: &[&str]| words.iter().any(|word| said.contains(word));
        let setup = if let ConnectionError::ConnectionSetupRequestError(setup) = last {
            Some(&setup.error)
        } else {
            None
        };
        let cause = match (rejection, setup) {
            (Some(why), _) => {
                format!("its certificate is not accepted ({why}); check `cql.tls.ca` and `cql.tls.name`")
            }
            (_, Some(Setup::MissingAuthentication)) => {
                "it wants a password; set `cql.username` and `cql.password`".into()
            }
            // The same code is used when the nodes that hold the roles are down.
            (_, Some(Setup::DbError(DbError::AuthenticationError, text)))
                if !says(&["Cannot achieve", "timed out"]) =>
            {
                format!(
                    "it refused the user name or password ({text}); check `cql.username` and `cql.password`"
                )
            }
            _ if says(CERTIFICATE_REFUSED) => {
                format!("it wants a client certificate that it trusts ({said}); check `cql.tls.cert`")
            }
            _ if says(&["Connection refused"]) => return Self::unreachable(nodes, said),
            _ => {
                return Self::unreachable(
                    nodes,
                    format!("{said}; if it is up, check `cql.tls` against its settings"),
                );
            }
        };
        Self::refused(format!("cannot use the database at {nodes}: {cause}"))
    }

    /// Whether ScyllaDB refused a keyspace with tablets because its copies do not match the cluster's racks.
    pub(super) fn needs_more_racks(&self) -> bool {
        let mut words = self.message.split(|c: char| !c.is_alphanumeric() && c != '_');
        self.verdict == Verdict::Stop
            && words.any(|word| matches!(word, "rack" | "racks" | "rf_rack_valid_keyspaces"))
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
        let limits = [
            "too large",
            "oversized mutation",
            "longer than maximum",
            "maximum supported expiration",
            "days into the future",
        ];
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
            DbError::AuthenticationError | DbError::Unauthorized => {
                "grant this right, or have an administrator run `feedlog provision`"
            }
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

impl From<PagerExecutionError> for CqlError {
    fn from(error: PagerExecutionError) -> Self {
        match &error {
            PagerExecutionError::NextPageError(NextPageError::RequestFailure(
                RequestError::LastAttemptError(
                    attempt @ RequestAttemptError::DbError(DbError::Unauthorized, _),
                ),
            )) => Self::of_attempt(attempt),
            _ => Self::reading(error),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sorted(kind: DbError, text: &str) -> CqlError {
        CqlError::of_attempt(&RequestAttemptError::DbError(kind, text.into()))
    }

    #[test]
    fn scylladbs_refusals_are_sorted_by_whose_fault_they_are() {
        for (kind, text, verdict) in [
            (DbError::Invalid, "Batch too large", Verdict::Unfit),
            (
                DbError::Invalid,
                "Cannot provide a timestamp more than 3 days into the future.",
                Verdict::Unfit,
            ),
            (
                DbError::ServerError,
                "Mutation of 27837439 bytes is too large for the maximum size",
                Verdict::Unfit,
            ),
            (
                DbError::ServerError,
                "Failed to apply group 0 change due to concurrent modification",
                Verdict::Retry,
            ),
            (DbError::Invalid, "unconfigured table trades", Verdict::Stop),
        ] {
            assert_eq!(sorted(kind, text).verdict, verdict, "{text}");
        }
    }

    #[test]
    fn only_a_refusal_over_racks_gives_up_tablets() {
        assert!(
            sorted(DbError::Invalid, "It requires that all keyspaces are RF-rack-valid.").needs_more_racks()
        );
        assert!(
            sorted(DbError::ConfigError, "Replication factor 3 exceeds the number of racks (1)")
                .needs_more_racks()
        );
        assert!(!sorted(DbError::Unauthorized, "User tracker has no CREATE permission").needs_more_racks());
    }
}
