//! Replaces a leg's connection before the venue cuts it, or when the host asks.
//!
//! This is the one case of two sockets for a leg: the old one is closed only after the new one has been
//! bringing messages for a while. A source that resends needs no overlap and gets none.

use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::WebSocketSource;
use super::flow::{Baton, Flow};
use crate::{FeedError, Link};

/// The first message may be a mere confirmation, and the old connection may lag behind the new.
const OVERLAP: Duration = Duration::from_secs(5);

pub(super) async fn run(
    source: &WebSocketSource,
    link: &Link,
    subflow: u32,
    leg: u32,
) -> Result<(), FeedError> {
    let renew = source.settings.renew.map_or(Duration::MAX, |renew| renew.0);
    let mut flows = FuturesUnordered::new();
    let mut old: Option<CancellationToken> = None;
    let mut relieved = CancellationToken::new();
    loop {
        let (child, working) = (link.child(), std::mem::take(&mut relieved));
        let current = child.host.cancel.clone();
        let baton = Baton { working: working.clone(), relieved: relieved.clone() };
        flows.push(Flow::run(source, child, subflow, leg, baton));
        let due = async {
            let aged = sleep(renew);
            if let Some(old) = old.take() {
                working.cancelled().await;
                sleep(OVERLAP.min(renew / 2)).await;
                old.cancel();
            }
            tokio::select! { () = aged => {}, () = link.host.renew.notified() => {} }
            if source.settings.resends() {
                current.cancel();
                std::future::pending().await
            }
        };
        let all_ended = async {
            while flows.next().await.transpose()?.is_some() {}
            Ok::<_, FeedError>(())
        };
        tokio::select! {
            ended = all_ended => if link.host.cancel.is_cancelled() || ended.is_err() {
                return ended;
            },
            () = due => old = Some(current),
        }
        tracing::info!(feed = %link.feed, subflow, leg, "renewing the connection");
    }
}
