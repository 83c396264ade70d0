//! The FIX preset, against QuickFIX/J.

use feedlog_integration_tests::{Pipeline, free_address};

use super::{COLUMNS, init, says_unready};
use crate::fix::{assert_no_reject, venue};

#[tokio::test]
async fn records_trades_and_reports_a_mistyped_symbol() {
    let (address, pipeline) = (free_address(), Pipeline::new(&init(&["fix", "SYM1", "TYPO"]).await).await);
    let venue = venue(&pipeline, &address, 8, 1000, &["Y", "FIX.4.4"]).await;
    let mut ingest = pipeline.command("feedlog-ingest");
    let ingest = pipeline
        .service(ingest.env("FIX_ADDRESS", &address).env("FIX_SENDER", "GUEST").env_remove("FIX_TARGET"));
    let _processor = pipeline.processor();
    says_unready(&ingest, "to TYPO: \"no such symbol\"").await;
    pipeline.wait_for_rows("trades", 8).await;

    let csv = pipeline
        .cli(&["query", "trades", "--format", "csv", "--key", "SYM1", "--key", "SYM2"])
        .await
        .success();
    assert_eq!(csv.lines().next(), Some(COLUMNS));
    let mut trades = Vec::from_iter(csv.lines().skip(1).map(|row| row.split_once("Z,").unwrap().1));
    trades.sort_unstable();
    assert_eq!(trades, ["1,sell,0.01,100", "2,buy,0.02,100", "5,sell,0.05,100", "6,buy,0.06,100"]);
    assert_eq!(venue.count("SUBSCRIBED SYM1"), 1);
    assert_no_reject(&venue);
}
