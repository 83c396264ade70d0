//! The `poll` feed: a URL fetched at a fixed rate, page after page.
//!
//! A cursor is used exactly as the source gave it, and stored only once its page is durable. Adding one to
//! a time would skip whatever else happened at that time; an overlap is left to the table's `id`.

use std::sync::Arc;

use feedlog_model::config::{Feed, Poll};
use feedlog_model::key::{FieldReader, Pick};
use feedlog_model::{Context, Minter, now_ns};
use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use url::Url;
use xxhash_rust::xxh3::xxh3_64;

use super::Rounds;
use crate::body::BodyFormat;
use crate::template::{public_url, url_part};
use crate::{Abilities, FeedError, FetchError, Fetcher, Link, Source, refusal};

/// A cursor that always moves, such as the server's clock, must not turn one round into an endless one.
const MAX_PAGES_PER_ROUND: usize = 100;

/// As JSON, a stored format.
#[derive(Serialize, Deserialize)]
struct Place {
    cursor: Option<String>,
    /// XXH3 of the last page that was appended, so that the same page again is not.
    page: u64,
}

pub(crate) struct PollSource {
    settings: Poll,
    format: BodyFormat,
    fetcher: Fetcher,
    cursor: Option<FieldReader>,
    more: Option<FieldReader>,
}

impl PollSource {
    pub fn new(feed: &Feed, settings: &Poll, limit_bytes: usize) -> Result<Self, FeedError> {
        let reader = |path: Option<&String>| {
            path.map(|path| FieldReader::new(path, feed.format, Pick::Last))
                .transpose()
                .map_err(FeedError::other)
        };
        Ok(Self {
            settings: settings.clone(),
            format: BodyFormat::of(feed),
            fetcher: Fetcher::new(&settings.headers, settings.timeout.0, limit_bytes)?,
            cursor: reader(settings.cursor.as_ref().map(|cursor| &cursor.from))?,
            more: reader(settings.cursor.as_ref().and_then(|cursor| cursor.more.as_ref()))?,
        })
    }

    /// Without a cursor, the query's parameters that would hold it are left out.
    fn url(&self, cursor: Option<&str>) -> Result<Url, FeedError> {
        let template = self.settings.url.expose();
        let text = match (cursor, template.split_once('?')) {
            (Some(cursor), _) => template.replace("{cursor}", &url_part(cursor)),
            (None, Some((path, query))) => {
                let kept: Vec<_> = query.split('&').filter(|pair| !pair.contains("{cursor}")).collect();
                format!("{path}?{}", kept.join("&")).trim_end_matches('?').to_owned()
            }
            (None, None) => template.to_owned(),
        };
        text.parse().map_err(FeedError::other)
    }
}

impl Source for PollSource {
    fn abilities(&self) -> Abilities {
        if self.cursor.is_some() { Abilities::PATIENT } else { Abilities::FLEETING }
    }

    fn run(self: Arc<Self>, link: Link) -> BoxFuture<'static, Result<(), FeedError>> {
        Box::pin(async move {
            if !link.host.is_first() {
                return Ok(());
            }
            let starting = link.host.cancel.run_until_cancelled(Poller::start(&self, &link));
            let Some(mut poller) = starting.await.transpose()? else { return Ok(()) };
            let mut rounds = Rounds::new(&link, self.settings.every.0);
            while rounds.next().await {
                let failure = poller.round().await?.err();
                let pause = failure.as_ref().and_then(FetchError::retry_after).unwrap_or_default();
                rounds.ended(failure.map(|error| format!("{}: {error}", poller.context.source)), pause);
            }
            Ok(())
        })
    }
}

struct Poller<'a> {
    source: &'a PollSource,
    link: &'a Link,
    name: String,
    context: Arc<Context>,
    minter: Minter,
    place: Place,
    /// The ETag of the page at the current cursor.
    etag: Option<String>,
}

impl<'a> Poller<'a> {
    async fn start(source: &'a PollSource, link: &'a Link) -> Result<Self, FeedError> {
        link.outlet.flush().await?;
        let name = format!("poll/{}", link.feed);
        let mut place = Place { cursor: None, page: 0 };
        if let Some(cursor) = &source.settings.cursor {
            place.cursor.clone_from(&cursor.start);
            place = link.host.positions.load_json(&name).await?.unwrap_or(place);
        }
        let context = Arc::new(link.context(public_url(&source.url(None)?)));
        Ok(Self { source, link, name, context, minter: Minter::new(rand::random()), place, etag: None })
    }

    /// The outer error ends the feed, and the inner one only this round.
    async fn round(&mut self) -> Result<Result<(), FetchError>, FeedError> {
        for _ in 0..MAX_PAGES_PER_ROUND {
            let fetching =
                self.source.fetcher.get(self.source.url(self.place.cursor.as_deref())?, self.etag.as_deref());
            let reply = match self.link.host.cancel.run_until_cancelled(fetching).await {
                None => break,
                Some(Ok(reply)) => reply,
                Some(Err(error)) => {
                    // With a cursor nothing is lost: the page is asked for until the limit is raised.
                    if let (FetchError::TooLarge { head, .. }, None) = (&error, &self.source.cursor) {
                        let record =
                            refusal(&self.context, self.minter.mint(), now_ns(), head, error.to_string());
                        self.link.outlet.send(record).await?;
                    }
                    return Ok(Err(error));
                }
            };
            let page = xxh3_64(&reply.body);
            if reply.body.is_empty() || (self.source.cursor.is_some() && page == self.place.page) {
                self.etag = reply.etag;
                break;
            }
            let format = &self.source.format;
            let body = match format.cut(&reply.body, format.is_many(&reply.content_type), &self.context) {
                Ok(body) => body,
                Err(ambiguity) => return Ok(Err(FetchError::Unreadable(ambiguity))),
            };
            let receipt = body.send(self.link, |_| self.minter.mint()).await?;
            self.etag = reply.etag;
            let (Some(mut receipt), Some(reader)) = (receipt, &self.source.cursor) else { break };

            let last = body.records(reply.body.len()).flatten().last().map_or(&[][..], |record| record.bytes);
            let read = |reader: &FieldReader| {
                let mut reader = reader.clone();
                reader
                    .read(last, body.context.csv.as_ref())
                    .map(|text| String::from_utf8_lossy(text).into_owned())
            };
            let next =
                read(reader).filter(|next| !next.is_empty() && Some(next) != self.place.cursor.as_ref());
            let more = next.is_some()
                && self.source.more.as_ref().is_none_or(|more| read(more).as_deref() == Some("true"));
            receipt.durable().await?;
            if next.is_some() {
                (self.place.cursor, self.etag) = (next, None);
            }
            self.place.page = page;
            self.link.host.positions.save_json(&self.name, &self.place).await?;
            if !more {
                break;
            }
        }
        Ok(Ok(()))
    }
}
