//! Files of sample messages: drafting a pipeline file from one, and trying a pipeline on one.
//!
//! They are read by the `file` feed, so a sample may be anything that `feedlog run` and `feedlog load` take.

pub mod draft;
pub mod expected;
mod tree;
pub mod trial;

use std::ops::ControlFlow;
use std::sync::Arc;

use feedlog_feeds::file::FileSource;
use feedlog_feeds::{Host, Item};
use feedlog_model::{Chunk, Pipeline};
use tokio_util::sync::CancellationToken;

/// Hands `take` the chunks of `source`, until they end or it has enough.
async fn read(
    pipeline: &Pipeline,
    feed: &str,
    source: Arc<FileSource>,
    mut take: impl FnMut(&Chunk) -> anyhow::Result<ControlFlow<()>>,
) -> anyhow::Result<()> {
    let (host, name) = (Host::new(pipeline, CancellationToken::new()), feed.to_owned());
    let _stop_reading = host.cancel.clone().drop_guard();
    let (outlet, inlet) = feedlog_feeds::queue(pipeline.feeds[feed].queue.0);
    let reading = tokio::spawn(async move { host.run(&name, source, outlet).await });
    while let Some(parcel) = tokio::task::block_in_place(|| inlet.recv()) {
        if let Item::Messages(chunk) = &parcel.item
            && take(chunk)?.is_break()
        {
            return Ok(());
        }
        inlet.confirmer().confirm_through(parcel.ticket);
    }
    Ok(reading.await??)
}
