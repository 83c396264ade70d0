//! Fetches the sequence ranges that the processor has found missing, and appends the replies to the feed.
//!
//! A request is answered only once Kafka has every page of it, so a crash merely fetches it again. Requests
//! take turns a page at a time, so that neither a huge one nor one that keeps failing holds up the others.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use feedlog_common::kafka::{Record, StateView};
use feedlog_common::metrics::ingest::BACKFILL;
use feedlog_common::records::{BackfillAnswer, BackfillRequest};
use feedlog_common::retry::persist;
use feedlog_common::{Health, Kafka, KafkaError};
use feedlog_feeds::template::{fill, public_url, url_part};
use feedlog_feeds::{Closed, FetchError, Fetcher, Link};
use feedlog_model::config::{Backfill, Table};
use feedlog_model::{Chunk, Context, Minter, Origin, Problem, Problems, now_ns};
use tokio::time::{Instant, sleep, sleep_until};
use url::Url;

use crate::state::StateTopic;

const DEFAULT_PAGE: u32 = 100;
const DEFAULT_EVERY: Duration = Duration::from_millis(200);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const LOOK_EVERY: Duration = Duration::from_secs(1);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(300);

/// A filler for each table whose replies go to `feed`.
pub fn fillers(kafka: &Kafka, feed: &str) -> Result<Vec<Filler>, Problems> {
    let pipeline = kafka.pipeline();
    let tables = pipeline.tables.iter().filter(|(_, table)| table.backfill_feed() == Some(feed));
    let filler = |(name, table): (&String, &Table)| {
        let settings = table.backfill.clone()?;
        let problem =
            |message: String| pipeline.problems(vec![Problem::new(["tables", name, "backfill"], message)]);
        let fetcher = Fetcher::new(&settings.headers, REQUEST_TIMEOUT, pipeline.limits.message.0);
        let filler = fetcher.map_err(|error| problem(error.to_string())).map(|fetcher| Filler {
            kafka: kafka.clone(),

            table: name.clone(),
            key_columns: table.key.clone(),
            settings,
            fetcher,
            minter: Minter::new(rand::random()),
            not_before: Instant::now(),
        });
        Some(filler.and_then(|filler| filler.check().map(|()| filler).map_err(problem)))
    };
    tables.filter_map(filler).collect()
}

pub struct Filler {
    kafka: Kafka,
    table: String,
    key_columns: Vec<String>,
    settings: Backfill,
    fetcher: Fetcher,
    minter: Minter,
    /// The rate limit, ours or the venue's.
    not_before: Instant,
}

/// How far one request has come.
struct Work {
    request: BackfillRequest,
    next: i64,
    page: i64,
    retry_at: Instant,
    retry_pause: Duration,
}

impl Filler {
    pub async fn run(mut self, link: &Link, state: &StateTopic, health: &Health) -> Result<(), Closed> {
        let part = format!("backfill of {}", self.table);
        let writer = state.writer().await;
        let mut view = persist(health, &part, || async { StateView::new(&self.kafka) }).await;
        let mut open = HashMap::new();
        loop {
            if let Err(error) = self.look(&mut view, &mut open).await {
                tracing::debug!("{part}: {error}");
            }
            let look_at = Instant::now() + LOOK_EVERY;
            while Instant::now() < look_at {
                let Some((key, work)) = open.iter_mut().min_by_key(|(_, work)| work.retry_at) else { break };
                if work.retry_at.max(self.not_before) > look_at {
                    break;
                }
                sleep_until(work.retry_at.max(self.not_before)).await;
                if self.fetch_page(link, work).await? {
                    link.outlet.flush().await?;
                    let answer = [BackfillAnswer { request: work.request.clone(), answered_ns: now_ns() }];
                    persist(health, &part, || writer.put(&answer)).await;
                    tracing::info!(
                        "{part}: fetched {} to {} of {:?}",
                        work.request.first,
                        work.request.last,
                        work.request.key
                    );
                    let key = key.clone();
                    open.remove(&key);
                }
            }
            sleep(look_at.saturating_duration_since(Instant::now())).await;
        }
    }

    /// Makes `open` the requests of this table that have no answer.
    async fn look(&self, view: &mut StateView, open: &mut HashMap<String, Work>) -> Result<(), KafkaError> {
        view.refresh().await?;
        let mut wanted = HashMap::new();
        for request in
            view.all::<BackfillRequest>()?.into_iter().filter(|request| request.table == self.table)
        {
            let key = request.key();
            if view.get::<BackfillAnswer>(&key)?.is_none() {
                let work = open.remove(&key).unwrap_or_else(|| Work {
                    next: request.first,
                    page: self.settings.page.unwrap_or(DEFAULT_PAGE).max(1).into(),
                    retry_at: Instant::now(),
                    retry_pause: FIRST_RETRY,
                    request,
                });
                wanted.insert(key, work);
            }
        }
        *open = wanted;
        Ok(())
    }

    /// Fetches and queues the request's next page. Returns whether that was its last.
    async fn fetch_page(&mut self, link: &Link, work: &mut Work) -> Result<bool, Closed> {
        let last = work.next.saturating_add(work.page - 1).min(work.request.last);
        let fetched = match self.url(&work.request.key, work.next, last) {
            Ok(url) => self.fetcher.get(url.clone(), None).await.map(|reply| (public_url(&url), reply.body)),
            Err(error) => Err(FetchError::Transport(error.to_string())),
        };
        BACKFILL
            .with_label_values(&[self.table.as_str(), if fetched.is_ok() { "ok" } else { "failed" }])
            .inc();
        work.retry_at = Instant::now();
        self.not_before = work.retry_at + self.settings.every.map_or(DEFAULT_EVERY, |every| every.0);
        match fetched {
            Ok((_, body)) if body.is_empty() => {}
            Ok((source, body)) => {
                let origin = Origin::Backfill { table: self.table.clone(), key: work.request.key.clone() };
                let mut chunk = Chunk::new(Arc::new(Context { origin, ..link.context(source) }), now_ns());
                chunk.push(self.minter.mint(), &body);
                link.outlet.send(chunk).await?;
            }
            // Only this says that the range is gone. A 404 is as likely a mistake in the URL.
            Err(FetchError::Status { status: 410, .. }) => {}
            Err(FetchError::TooLarge { .. }) if last > work.next => {
                work.page = (last - work.next + 1) / 2;
                return Ok(false);
            }
            Err(error) => {
                tracing::warn!("backfill of {}: {error}; trying again in {:?}", self.table, work.retry_pause);
                let throttled = matches!(error, FetchError::Status { status: 418 | 429, .. });
                let pause = error.retry_after().or(throttled.then_some(work.retry_pause));
                self.not_before = self.not_before.max(work.retry_at + pause.unwrap_or_default());
                work.retry_at += work.retry_pause;
                work.retry_pause = LONGEST_RETRY.min(work.retry_pause * 2);
                return Ok(false);
            }
        }
        (work.next, work.retry_pause) = (last.saturating_add(1), FIRST_RETRY);
        Ok(last == work.request.last)
    }

    fn fill(&self, key: &[String], first: i64, last: i64) -> String {
        let (first, last) = (i128::from(first), i128::from(last));
        fill(self.settings.url.expose(), |name| match name {
            "first" => Some(first.to_string()),
            "last" => Some(last.to_string()),
            "count" => Some((last - first + 1).to_string()),
            "after" => Some((first - 1).to_string()),
            "before" => Some((last + 1).to_string()),
            "key" => Some(key.iter().map(|part| url_part(part)).collect::<Vec<_>>().join("/")),
            _ => self
                .key_columns
                .iter()
                .zip(key)
                .find(|(column, _)| *column == name)
                .map(|(_, part)| url_part(part)),
        })
    }

    fn url(&self, key: &[String], first: i64, last: i64) -> Result<Url, url::ParseError> {
        self.fill(key, first, last).parse()
    }

    /// A template that ignores the range would fetch the wrong rows, and have the gap marked as unfillable.
    fn check(&self) -> Result<(), String> {
        let key = &self.key_columns;
        if self.fill(key, 1, 1).contains('{') {
            Err("`url` may hold {first}, {last}, {count}, {after}, {before}, {key} and the key's column names".into())
        } else if self.fill(key, 1, 1) == self.fill(key, 2, 2) {
            Err("`url` must say which numbers to fetch, with {first}, {last}, {after} or {before}".into())
        } else if !self.url(key, 1, 1).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) {
            Err("expected a `url` that starts with https:// or http://".into())
        } else {
            Ok(())
        }
    }
}
