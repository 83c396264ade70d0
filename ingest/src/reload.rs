//! Hands the pipeline file to a running ingest again, on SIGHUP or when its content has changed.

use std::time::Duration;

use feedlog_common::program::ConfigArgs;
use tokio::signal::unix::{SignalKind, signal};

use crate::Ingest;

/// A change counts once two looks in a row agree, so that a file is not taken half written.
const LOOK_EVERY: Duration = Duration::from_millis(500);

pub(crate) fn refuse(cause: &dyn std::fmt::Display) {
    tracing::error!("the pipeline file is not reloaded, and nothing changes: {cause}");
}

/// Returns a future that never ends. Content is compared, not times: Kubernetes swaps the file by a link.
pub fn follow_file(
    ingest: &Ingest,
    config: &ConfigArgs,
) -> std::io::Result<impl Future<Output = std::convert::Infallible>> {
    let path = &config.file.config;
    // A pipe could not be read a second time.
    let read = move || path.is_file().then(|| std::fs::read(path).ok()).flatten();
    let (mut hangups, mut taken) = (signal(SignalKind::hangup())?, read());
    Ok(async move {
        let mut seen = taken.clone();
        loop {
            let asked = tokio::time::timeout(LOOK_EVERY, hangups.recv()).await.is_ok();
            let before = std::mem::replace(&mut seen, read());
            if asked || (seen == before && seen != taken) {
                taken.clone_from(&seen);
                if let Err(cause) = config.load().and_then(|pipeline| Ok(ingest.reload(&pipeline)?)) {
                    refuse(&cause);
                }
            }
        }
    })
}
