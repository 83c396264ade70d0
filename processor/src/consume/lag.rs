//! How far behind this processor's partitions of a feed are. It asks Kafka itself, because a paused
//! consumer hears nothing of the log's end.

use std::sync::Arc;
use std::time::Duration;

use feedlog_common::metrics::processor::{LAG, LAG_SECONDS, RETENTION};
use feedlog_model::now_ns;

use super::Feed;
use super::member::Member;

/// Runs until it is dropped.
pub(super) async fn report(feed: Arc<Feed>, member: Arc<Member>) {
    let (labels, config) = ([&feed.name], &feed.store.kafka.pipeline().feeds[&feed.name]);
    if let Some(retention) = config.retention.0.filter(|_| config.kafka.is_none()) {
        RETENTION.with_label_values(&labels).set(retention.as_secs() as i64);
    }
    loop {
        let inboxes = member.inboxes();
        let oldest_ms = inboxes.iter().filter_map(|inbox| inbox.oldest_ms()).min();
        let behind_ms = oldest_ms.map_or(0, |oldest_ms| (now_ns() / 1_000_000 - oldest_ms).max(0));
        LAG_SECONDS.with_label_values(&labels).set(behind_ms as f64 / 1000.0);

        let partitions: Vec<i32> = inboxes.iter().map(|inbox| inbox.partition).collect();
        if let Ok(logs) = feed.offsets.logs(&partitions).await {
            let lags = inboxes
                .iter()
                .zip(logs)
                .filter_map(|(inbox, log)| Some((log.end - inbox.finished()?.max(log.start)).max(0)));
            LAG.with_label_values(&labels).set(lags.sum());
        }
        drop(inboxes);
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}
