//! The beacon, and a program's own polled source.

use std::sync::Arc;
use std::time::Duration;

use feedlog_feeds::{Beacon, Round, Scheduled};

use crate::rig::{Rig, pipeline, texts};

#[tokio::test]
async fn a_seeded_beacon_repeats_itself_and_keeps_fixed_values_as_written() {
    let beacon = |seed| {
        format!(
            "beacon: {{ every: 1ms, count: 20, seed: {seed}, fields: {{ time: now, region: eu, fee: 0.10,
             load: {{ random: decimal, min: -1, max: 1 }}, id: {{ random: uuid }}, day: {{ random: date }} }} }}"
        )
    };
    let mut runs = Vec::new();
    for seed in [7, 7, 8] {
        runs.push(Rig::start(&beacon(seed)).finish().await);
    }
    assert!(texts(&runs[0]) == texts(&runs[1]) && texts(&runs[0]) != texts(&runs[2]));
    assert_eq!(runs[0].len(), 20);
    for message in &runs[0] {
        let json: serde_json::Value = serde_json::from_str(&message.text).unwrap();
        assert!(message.text.contains(r#""time":"now","region":"eu","fee":0.10,"#), "{}", message.text);
        assert!(json["host"] == message.context.host && json["load"].as_f64().unwrap().abs() <= 1.0);
    }
}

#[tokio::test]
async fn an_own_source_may_wrap_the_beacon_and_survives_its_errors_and_panics() {
    let (mut beacon, mut rounds) = (Beacon::default(), 0);
    let source = Scheduled::new(Duration::from_millis(1), move |round: &mut Round| {
        rounds += 1;
        match rounds {
            2 => return Err("the sensor is away".into()),
            3 => panic!("the sensor is on fire"),
            4 => round.finish(),
            _ => {}
        }
        let mut reading = beacon.read()?;
        reading.set("round", rounds)?;
        round.emit_json(&reading)
    });
    let mut rig = Rig::run(&pipeline(""), Arc::new(source), |_| ());
    let messages = rig.finish().await;
    assert!(
        matches!(texts(&messages)[..], [a, b] if a.ends_with(r#""round":1}"#) && b.ends_with(r#""round":4}"#))
    );
    assert_eq!([rig.failure(0).await, rig.failure(1).await], ["the sensor is away", "the source panicked"]);
}
