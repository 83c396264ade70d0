//! Why a feed stopped. What a feed can retry, it reports to its observer and retries, so these are final.

use crate::Closed;

pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum FeedError {
    #[error(transparent)]
    Closed(#[from] Closed),
    #[error("cannot listen on {address}: {cause}")]
    Listen { address: String, cause: std::io::Error },
    #[error("the source panicked")]
    Panicked,
    #[error(transparent)]
    Other(BoxError),
}

impl FeedError {
    pub fn other(error: impl Into<BoxError>) -> Self {
        Self::Other(error.into())
    }
}

/// An error with its causes on one line.
pub(crate) fn with_causes(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
