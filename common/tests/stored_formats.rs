//! The state topic's records are permanent: these keys and values must mean the same in every release.
#![cfg(test)]

use feedlog_common::kafka::Record;
use feedlog_common::records::{
    Accepted, BackfillAnswer, BackfillRequest, Capture, Overrun, Position, Skipped,
};
use feedlog_common::tuning::Setting;
use serde_json::{Value, json};

/// The record opens, has its key, and loses no field. A later release may add fields.
#[track_caller]
fn opens<R: Record>(key: &str, stored: Value) {
    let record: R = serde_json::from_value(stored.clone()).unwrap();
    assert_eq!(format!("{}/{}", R::KIND, record.key()), key);
    let again = json!(record);
    stored.as_object().unwrap().iter().for_each(|(field, value)| assert_eq!(again[field], *value, "{field}"));
}

#[test]
fn every_kind_of_version_1_record_opens() {
    let request = json!({ "table": "t", "key": ["A", "B"], "epoch": 1, "first": 2, "last": 3 });
    opens::<BackfillRequest>(r#"backfill-request/t/["A","B"]/1/2/3"#, request.clone());
    opens::<BackfillAnswer>(
        r#"backfill-answer/t/["A","B"]/1/2/3"#,
        json!({ "request": request, "answered_ns": 4 }),
    );
    let capture = json!({ "feed": "f", "subflow": 1, "subflows": 2, "leg": 3, "from_ns": 4, "to_ns": 5 });
    opens::<Capture>("capture/f/1/3/4", capture);
    opens::<Overrun>("overrun/f/1/2", json!({ "feed": "f", "partition": 1, "first": 2, "last": 3 }));
    let loss = json!({ "scope": "overrun/f/1", "first": 2, "last": 3 });
    opens::<Accepted>("accepted/overrun/f/1/2/3", json!({ "loss": loss, "note": "known", "accepted_ns": 4 }));
    opens::<Position>("position/f/0", json!({ "name": "f/0", "value": "17" }));
    let skipped = json!({ "feed": "f", "epoch": 1, "first": 2, "last": null, "from_ns": 3, "to_ns": 4 });
    opens::<Skipped>("skipped/f/1/2", skipped);
    let setting = json!({ "knob": "capture", "feed": "f", "instance": null, "value": "paused" });
    opens::<Setting>("setting/capture/f/", setting);
}
