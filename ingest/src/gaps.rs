//! `on_gap: reconnect`: subscribes again when the processor reports a new gap, to get a fresh snapshot.
//!
//! The new connection overlaps the old one, so doing this causes no gap of its own.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use feedlog_common::kafka::{Record, StateView};
use feedlog_common::records::BackfillRequest;
use feedlog_common::{Kafka, KafkaError};
use tokio::sync::Notify;
use tokio::time::sleep;

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// A venue that keeps dropping messages must not be answered with a storm of connections.
const AT_MOST_EVERY: Duration = Duration::from_secs(30);

pub async fn renew_on_gaps(kafka: Kafka, feed: String, renew: Arc<Notify>) {
    let tables =
        kafka.pipeline().tables.iter().filter(|(_, table)| table.on_gap.is_some() && table.reads(&feed));
    let tables: Vec<&String> = tables.map(|(name, _)| name).collect();
    if tables.is_empty() {
        return;
    }
    let Ok(mut view) = StateView::new(&kafka) else { return };
    // The gaps at the first look are older than the connection.
    let mut known: Option<HashSet<String>> = None;
    loop {
        match gaps(&mut view, &tables).await {
            Ok(gaps) => {
                if known.replace(gaps.clone()).is_some_and(|known| !gaps.is_subset(&known)) {
                    tracing::warn!(%feed, "a sequence has a gap; subscribing again (on_gap)");
                    renew.notify_waiters();
                    sleep(AT_MOST_EVERY).await;
                }
            }
            Err(error) => tracing::debug!(%feed, "cannot look for gaps now: {error}"),
        }
        sleep(LOOK_EVERY).await;
    }
}

async fn gaps(view: &mut StateView, tables: &[&String]) -> Result<HashSet<String>, KafkaError> {
    view.refresh().await?;
    let requests = view.all::<BackfillRequest>()?;
    Ok(requests.iter().filter(|request| tables.contains(&&request.table)).map(Record::key).collect())
}
