//! Tries a feed without disturbing whoever records it.
//!
//! No message is confirmed, so nothing is acknowledged to a source and no position moves. A FIX or TCP
//! counterparty is only dialled: a logon would use up sequence numbers, and reading could take messages away.

use std::io::ErrorKind;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use feedlog_feeds::file::FileSource;
use feedlog_feeds::{Event, Host, Item, Observer, Source};
use feedlog_model::Pipeline;
use feedlog_model::config::Address;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;

use super::{Finding, Level};

const PATIENCE: Duration = Duration::from_secs(8);
const LOOK_EVERY: Duration = Duration::from_millis(50);

/// `None` for a feed that has no source of its own.
pub async fn try_feed(pipeline: &Pipeline, name: &str) -> Option<Finding> {
    let outcome = attempt(pipeline, name).await.transpose()?;
    let (level, message) = outcome.unwrap_or_else(|error| (Level::Failed, format!("{error:#}")));
    Some(level.about(&format!("feed {name}"), message))
}

async fn attempt(pipeline: &Pipeline, name: &str) -> anyhow::Result<Option<(Level, String)>> {
    let feed = &pipeline.feeds[name];
    let Some(source) = feedlog_feeds::configured(pipeline, feed)? else { return Ok(None) };
    let tcp = feed.tcp.as_ref();
    let listens = feed.http.as_ref().map(|http| &http.listen).or(tcp.and_then(|tcp| tcp.listen.as_ref()));
    let dials = feed.fix.as_ref().map(|fix| &fix.connect).or(tcp.and_then(|tcp| tcp.connect.as_ref()));
    Ok(Some(match (&feed.file, listens, dials) {
        (Some(settings), ..) => {
            let found = FileSource::new(pipeline, feed, settings.clone()).find()?;
            (Level::Ok, format!("files that match: {}", found.len()))
        }
        (_, Some(address), _) => listen(address).await?,
        (.., Some(address)) => dial(address).await?,
        _ if feed.beacon.is_some() => return Ok(None),
        _ => await_message(pipeline, name, source).await?,
    }))
}

async fn listen(address: &Address) -> anyhow::Result<(Level, String)> {
    // The feeds of one pipeline may share an address, so each lets go before the next one tries.
    static TURN: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
    let _turn = TURN.lock().await;
    match TcpListener::bind(address.to_string()).await {
        Ok(_) => Ok((Level::Ok, format!("can listen on {address}"))),
        Err(error) if error.kind() == ErrorKind::AddrInUse => {
            Ok((Level::Warning, format!("{address} is in use, as it should be only if ingest is running")))
        }
        Err(error) => bail!("cannot listen on {address}: {error}"),
    }
}

async fn dial(address: &Address) -> anyhow::Result<(Level, String)> {
    let connected = tokio::time::timeout(PATIENCE, TcpStream::connect(address.to_string())).await;
    let connected = connected.unwrap_or_else(|_| Err(ErrorKind::TimedOut.into()));
    connected.with_context(|| format!("cannot reach {address}"))?;
    Ok((Level::Ok, format!("{address} takes connections; nothing was sent")))
}

#[derive(Default)]
struct Heard {
    connected: OnceLock<()>,
    failure: OnceLock<String>,
}

impl Observer for Heard {
    fn observe(&self, _: &str, event: &Event) {
        match event {
            Event::Connected => _ = self.connected.set(()),
            Event::Failing { cause, .. } => _ = self.failure.set(cause.clone()),
            _ => {}
        }
    }
}

async fn await_message(
    pipeline: &Pipeline,
    name: &str,
    source: Arc<dyn Source>,
) -> anyhow::Result<(Level, String)> {
    let heard = Arc::new(Heard::default());
    let mut host = Host::new(pipeline, CancellationToken::new());
    host.observer = heard.clone();
    let _stop = host.cancel.clone().drop_guard();
    let (outlet, inlet) = feedlog_feeds::queue(pipeline.feeds[name].queue.0);
    let mut running = std::pin::pin!(host.run(name, source, outlet));
    let start = Instant::now();
    while start.elapsed() < PATIENCE {
        if let Ok(ended) = tokio::time::timeout(LOOK_EVERY, &mut running).await {
            ended?;
            break;
        }
        if let Some(cause) = heard.failure.get() {
            bail!("{cause}");
        }
        while let Ok(parcel) = inlet.recv_timeout(Duration::ZERO) {
            if let Item::Messages(chunk) = &parcel.item {
                return Ok((Level::Ok, format!("a message came from {}", chunk.context.source)));
            }
            // A feed that resumes waits for its barrier before it begins.
            inlet.confirmer().confirm_through(parcel.ticket);
        }
    }
    match heard.connected.get() {
        Some(()) => {
            Ok((Level::Warning, format!("connected, but no message came in {PATIENCE:?}; check `subscribe`")))
        }
        None => bail!("no message came in {PATIENCE:?}; check `url`"),
    }
}
