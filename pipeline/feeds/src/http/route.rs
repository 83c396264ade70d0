//! One feed's requests, from the headers to the receipt.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use feedlog_model::config::Http;
use feedlog_model::id::hash_parts;
use feedlog_model::{Context, MessageId};
use http_body_util::BodyExt;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout, timeout_at};

use super::refusal::{Refusal, json};
use super::upload::Upload;
use crate::body::BodyFormat;
use crate::{Event, Link, Receipt};

const BODY_TIMEOUT: Duration = Duration::from_secs(60);
/// How long the rest of a refused body is read and dropped. Most clients look at no answer before they
/// have sent it all.
const DISCARD_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct Route {
    link: Link,
    settings: Http,
    format: BodyFormat,
    context: Arc<Context>,
    /// Bytes of bodies that are being read or wait for room in the queue.
    budget: Semaphore,
    /// The last request that timed out. Taking more before it is durable would only pile up doubt.
    overdue: Mutex<Option<Receipt>>,
}

impl Route {
    pub fn new(link: Link, settings: Http, format: BodyFormat) -> Self {
        let context = Arc::new(link.context(format!("/feeds/{}", link.feed)));
        let budget = Semaphore::new(2 * settings.max_body.0.max(link.host.max_message_bytes));
        Self { link, settings, format, context, budget, overdue: Mutex::default() }
    }

    pub async fn answer(&self, request: Request) -> Response {
        let (head, mut body) = request.into_parts();
        match self.take(&head, &mut body).await {
            Ok(messages) => json(StatusCode::OK, &serde_json::json!({ "appended": messages })),
            Err(refusal) => {
                self.link.report(Event::Rejected { cause: refusal.to_string() });
                if !body.is_end_stream() {
                    let discard = async move { while let Some(Ok(_)) = body.frame().await {} };
                    tokio::spawn(timeout(DISCARD_TIMEOUT, discard));
                }
                refusal.into_response()
            }
        }
    }

    fn admit(&self, head: &Parts) -> Result<(), Refusal> {
        let offered = text(head, header::AUTHORIZATION);
        if head.method != Method::POST {
            Err(Refusal::Method)
        } else if self.settings.token.as_ref().is_some_and(|token| !token.is_borne_by(offered)) {
            Err(Refusal::Token)
        } else if self.settings.token.is_none() && head.headers.contains_key(header::ORIGIN) {
            Err(Refusal::Browser)
        } else if self.overdue.lock().as_ref().is_some_and(|receipt| !receipt.is_durable()) {
            Err(Refusal::Stalled)
        } else {
            Ok(())
        }
    }

    /// Returns how many messages are durable.
    async fn take(&self, head: &Parts, body: &mut Body) -> Result<u64, Refusal> {
        self.admit(head)?;
        let gzip = match text(head, header::CONTENT_ENCODING).to_ascii_lowercase().as_str() {
            "" | "identity" => false,
            "gzip" | "x-gzip" => true,
            _ => return Err(Refusal::Encoding),
        };
        let many = self.format.is_many(text(head, header::CONTENT_TYPE));
        let limit_bytes = self.link.host.max_message_bytes;
        let mut upload = match many {
            true => Upload::new(&self.budget, self.settings.max_body.0, "http.max_body"),
            false => Upload::new(&self.budget, limit_bytes, "limits.message"),
        };
        timeout(BODY_TIMEOUT, upload.read(body, gzip)).await.map_err(|_| Refusal::Slow)??;
        if upload.bytes.is_empty() && !many {
            return Err(Refusal::Malformed("the body is empty".into()));
        }

        let cut = self.format.cut(&upload.bytes, many, &self.context);
        let cut = cut.map_err(|ambiguity| Refusal::Malformed(ambiguity.to_string()))?;
        if upload.bytes.len() > limit_bytes
            && let Some(record) = cut.records(limit_bytes).flatten().find(|record| record.oversize)
        {
            return Err(Refusal::TooLarge(format!("line {}: {}", record.line, self.link.too_large())));
        }
        let key = head.headers.get("idempotency-key").filter(|key| !key.is_empty());
        let hash = key.map(|key| hash_parts(&[self.link.feed.as_bytes(), key.as_bytes(), &upload.bytes]));
        let (startup, mut messages) = (rand::random(), 0);
        let id = |line| {
            messages += 1;
            hash.map_or_else(|| MessageId::minted(startup, line), |hash| MessageId::request(hash, line))
        };

        let deadline = Instant::now() + self.settings.timeout.0;
        let sent = timeout_at(deadline, cut.send(&self.link, id)).await.map_err(|_| Refusal::Unconfirmed)?;
        drop(upload);
        let Some(mut receipt) = sent.map_err(|_| Refusal::Stopping)? else { return Ok(0) };
        match timeout_at(deadline, receipt.durable()).await {
            Ok(durable) => durable.map(|()| messages).map_err(|_| Refusal::Stopping),
            Err(_) => {
                *self.overdue.lock() = Some(receipt);
                Err(Refusal::Unconfirmed)
            }
        }
    }
}

fn text(head: &Parts, name: header::HeaderName) -> &str {
    head.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}
