//! A range of any length is recorded with a write timestamp that ScyllaDB accepts.

use std::time::UNIX_EPOCH;

use crate::trades::{file, process, start, verify};

#[tokio::test]
async fn a_vast_range_grows_and_is_not_written_into_the_future() {
    const VAST: i64 = 1 << 60;
    let (pipeline, _processor) = start(&file(1, "sequence: { first: m, last: n },", "m: bigint")).await;
    for (first, last) in [(1, VAST), (VAST + 1, VAST + 5)] {
        process(&pipeline, [format!(r#"{{"symbol":"A","time":1798761600,"m":{first},"n":{last}}}"#)]).await;
    }
    let stored: Vec<(i64, i64)> = pipeline.select("last, WRITETIME(last)", "feedlog_coverage").await;
    let now = UNIX_EPOCH.elapsed().unwrap().as_micros() as i64;
    assert!(matches!(stored[..], [(last, written)] if last == VAST + 5 && written < now), "{stored:?}");
    assert_eq!(verify(&pipeline, &[]).await["complete"], true);
}
