//! Every answer but 200: its words, its status, and whether trying again can help.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};

#[derive(Debug, thiserror::Error)]
pub(super) enum Refusal {
    #[error("there is no such feed here; post to /feeds/NAME")]
    NoSuchFeed,
    #[error("only POST is answered")]
    Method,
    #[error("send the feed's token as `Authorization: Bearer TOKEN`")]
    Token,
    #[error("a web page may post only to a feed that has a token")]
    Browser,
    #[error("the only Content-Encoding understood is gzip")]
    Encoding,
    #[error("{0}")]
    Malformed(String),
    #[error("{0}; nothing of this request was taken")]
    TooLarge(String),
    #[error("the body did not arrive in time")]
    Slow,
    #[error("too many requests are waiting; nothing of this one was taken")]
    Busy,
    #[error("earlier requests are still not durable; nothing of this one was taken")]
    Stalled,
    #[error("not confirmed in time, and it may still be; send it again with the same Idempotency-Key")]
    Unconfirmed,
    #[error("the feed is stopped or paused")]
    Stopping,
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let retry = Some((header::RETRY_AFTER, "1"));
        let (status, advice) = match self {
            Self::NoSuchFeed => (StatusCode::NOT_FOUND, None),
            Self::Method => (StatusCode::METHOD_NOT_ALLOWED, Some((header::ALLOW, "POST"))),
            Self::Token => (StatusCode::UNAUTHORIZED, Some((header::WWW_AUTHENTICATE, "Bearer"))),
            Self::Browser => (StatusCode::FORBIDDEN, None),
            Self::Encoding => (StatusCode::UNSUPPORTED_MEDIA_TYPE, None),
            Self::Malformed(_) => (StatusCode::BAD_REQUEST, None),
            Self::TooLarge(_) => (StatusCode::PAYLOAD_TOO_LARGE, None),
            Self::Slow => (StatusCode::REQUEST_TIMEOUT, None),
            Self::Busy => (StatusCode::TOO_MANY_REQUESTS, retry),
            Self::Stalled | Self::Unconfirmed | Self::Stopping => (StatusCode::SERVICE_UNAVAILABLE, retry),
        };
        let mut response = json(status, &serde_json::json!({ "error": self.to_string() }));
        response.headers_mut().extend(advice.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}

pub(super) fn json(status: StatusCode, body: &serde_json::Value) -> Response {
    (status, [(header::CONTENT_TYPE, "application/json")], format!("{body}\n")).into_response()
}
