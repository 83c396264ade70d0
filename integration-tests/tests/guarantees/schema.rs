//! Tables are created, grow by columns, expire rows, and refuse a change that would double or hide rows.

use std::time::{SystemTime, UNIX_EPOCH};

use feedlog_integration_tests::Pipeline;

use crate::trades::{file, process, start, trade, trade_at, verify};

#[tokio::test]
async fn replicas_start_together_and_a_new_column_is_filled_by_replay() {
    let pipeline = Pipeline::new(&file(3, "sequence: n,", "")).await;
    for processor in [pipeline.processor(), pipeline.processor(), pipeline.processor()] {
        processor.ready().await.terminate().await.success();
    }
    let processor = pipeline.processor().ready().await;
    process(&pipeline, [trade("A", 1), trade("A", 2)]).await;
    processor.terminate().await.success();

    pipeline.rewrite(&file(3, "sequence: n,", "price: decimal"));
    let _processor = pipeline.processor().ready().await;
    process(&pipeline, [trade("A", 3)]).await;
    let prices = async || pipeline.select::<(Option<String>,)>("CAST(price AS text)", "trades").await;
    assert_eq!(prices().await, [(None,), (None,), (Some("1.50".into()),)]);
    assert_eq!(pipeline.cli(&["replay", "--json"]).await.json()["rows"], 3);
    assert_eq!(prices().await, vec![(Some("1.50".into()),); 3]);

    // A corrected mapping wins over the old row, also where it gives a null.
    pipeline.rewrite(&file(3, "sequence: n,", "price: { from: none, type: decimal }"));
    assert_eq!(pipeline.cli(&["replay", "--json", "--to", "1h"]).await.json()["rows"], 0);
    pipeline.cli(&["replay", "--from", "1h"]).await.success();
    assert_eq!(prices().await, vec![(None,); 3]);
}

#[tokio::test]
async fn a_change_to_a_type_or_to_the_primary_key_is_refused_with_the_way_out() {
    let before = file(1, "sequence: n,", "price: decimal");
    let (pipeline, processor) = start(&before).await;
    process(&pipeline, [trade("A", 1), trade("A", 3)]).await;
    processor.terminate().await.success();
    let changes = [
        ("price: decimal", "price: double", "cannot become double"),
        ("unit: s", "unit: ms", "store each event twice"),
        ("sequence: n,", "sequence: n, bucket: 1d,", "store each event twice"),
        ("sequence: n,", "", "the primary key has"),
    ];
    for (old, new, cause) in changes {
        pipeline.rewrite(&before.replace(old, new));
        let refused = pipeline.processor().finish().await;
        assert_eq!(refused.code, Some(2), "{}", refused.stderr);
        assert!(
            refused.stderr.contains(cause) && refused.stderr.contains("feedlog replay"),
            "{}",
            refused.stderr
        );
    }

    // The way out: nothing is claimed for the rows that went with the dropped table.
    pipeline.session().await.query_unpaged(format!("DROP TABLE {}.trades", pipeline.name), ()).await.unwrap();
    pipeline.rewrite(&before.replace("price: decimal", "price: double"));
    pipeline.processor().ready().await.terminate().await.success();
    let report = verify(&pipeline, &["--deep"]).await;
    assert_eq!((report["gaps"].as_array().unwrap().len(), &report["deep"]["missing"]), (0, &2.into()));
    pipeline.cli(&["replay"]).await.success();
    assert_eq!(pipeline.select::<(f64,)>("price", "trades").await, [(1.5,), (1.5,)]);
}

#[tokio::test]
async fn a_row_expires_at_its_own_time_plus_the_ttl() {
    let (pipeline, processor) = start(&file(1, "sequence: n, ttl: 1h,", "price: decimal")).await;
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() as i64 - 1_798_761_600;
    process(&pipeline, [(1, 7200), (5, 7000), (6, 600)].map(|(n, age)| trade_at("A", n, now - age, "1")))
        .await;
    let [(n, left)] = pipeline.select::<(i64, i32)>("n, TTL(price)", "trades").await[..] else {
        panic!("one row")
    };
    assert!(n == 6 && (2800..=3000).contains(&left), "{n} has {left} s left");
    assert_eq!(processor.metric("feedlog_processor_skipped_rows_total").await, 2.0);
    assert_eq!(verify(&pipeline, &[]).await["complete"], true, "the gap lies among rows that have expired");
}
