//! One HTTP GET with a bounded reply, for polling and backfill. No error shows the URL's query or a header.

use std::time::Duration;

use feedlog_model::config::Secret;
use indexmap::IndexMap;
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::redirect::Policy;
use reqwest::{Client, StatusCode};
use url::Url;

use crate::error::with_causes;
use crate::{FeedError, REFUSED_HEAD_BYTES};

const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3 * 86_400);
const MAX_REDIRECTS: usize = 5;

#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    #[error("the request failed: {0}")]
    Transport(String),
    #[error("the server answered HTTP {status}")]
    Status { status: u16, retry_after: Option<Duration> },
    #[error("the reply is larger than the limit of {limit_bytes} bytes (limits.message)")]
    TooLarge { limit_bytes: usize, head: Vec<u8> },
    #[error("the reply cannot be read: {0}")]
    Unreadable(feedlog_model::csv::Ambiguity),
}

impl FetchError {
    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Status { retry_after, .. } => *retry_after,
            Self::Transport(_) | Self::TooLarge { .. } | Self::Unreadable(_) => None,
        }
    }
}

impl From<reqwest::Error> for FetchError {
    fn from(error: reqwest::Error) -> Self {
        Self::Transport(with_causes(&error.without_url()))
    }
}

#[derive(Debug, Default)]
pub struct Reply {
    /// Empty if nothing has changed since the given ETag.
    pub body: Vec<u8>,
    pub content_type: String,
    pub etag: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Fetcher {
    client: Client,
    limit_bytes: usize,
}

impl Fetcher {
    pub fn new(
        headers: &IndexMap<String, Secret>,
        timeout: Duration,
        limit_bytes: usize,
    ) -> Result<Self, FeedError> {
        // It fails only if the program has chosen a provider already.
        let _ = crate::tls::provider().install_default();
        let mut defaults = HeaderMap::new();
        for (name, value) in headers {
            let mut value = HeaderValue::try_from(value.expose()).map_err(FeedError::other)?;
            value.set_sensitive(true);
            defaults.insert(HeaderName::try_from(name).map_err(FeedError::other)?, value);
        }
        // The headers may hold a key, which must not follow a redirect to someone else.
        let redirects = Policy::custom(|attempt| match attempt.previous() {
            [first, rest @ ..] if rest.len() < MAX_REDIRECTS && first.origin() == attempt.url().origin() => {
                attempt.follow()
            }
            _ => attempt.stop(),
        });
        let client =
            Client::builder().user_agent(crate::USER_AGENT).default_headers(defaults).redirect(redirects);
        Ok(Self { client: client.timeout(timeout).build().map_err(FeedError::other)?, limit_bytes })
    }

    pub async fn get(&self, url: Url, etag: Option<&str>) -> Result<Reply, FetchError> {
        let request = etag
            .into_iter()
            .fold(self.client.get(url), |request, etag| request.header(header::IF_NONE_MATCH, etag));
        let mut response = request.send().await?;
        let text =
            |name| response.headers().get(name).and_then(|value| value.to_str().ok()).map(str::to_owned);
        if response.status() == StatusCode::NOT_MODIFIED {
            return Ok(Reply { etag: etag.map(str::to_owned), ..Reply::default() });
        } else if !response.status().is_success() {
            let retry_after = text(header::RETRY_AFTER).and_then(|text| retry_after(&text));
            return Err(FetchError::Status { status: response.status().as_u16(), retry_after });
        }
        let content_type = text(header::CONTENT_TYPE).unwrap_or_default();
        let mut reply = Reply { body: Vec::new(), content_type, etag: text(header::ETAG) };
        while let Some(piece) = response.chunk().await? {
            reply.body.extend_from_slice(&piece);
            if reply.body.len() > self.limit_bytes {
                reply.body.truncate(REFUSED_HEAD_BYTES);
                return Err(FetchError::TooLarge { limit_bytes: self.limit_bytes, head: reply.body });
            }
        }
        Ok(reply)
    }
}

/// Seconds, or a date.
fn retry_after(text: &str) -> Option<Duration> {
    let wait = text.trim().parse().map(Duration::from_secs).ok().or_else(|| {
        let until = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
        until.duration_since(jiff::Timestamp::now()).try_into().ok()
    });
    wait.map(|wait| wait.min(LONGEST_RETRY_AFTER))
}
