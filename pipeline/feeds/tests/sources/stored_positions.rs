//! Positions of version 1, under their names, are resumed from. These texts never change.

use std::sync::Arc;

use feedlog_feeds::{MemoryPositions, Positions};
use feedlog_model::MessageId;

use crate::fix::{Peer, wire};
use crate::poll::Asked;
use crate::rig::Rig;
use crate::venue::Venue;

async fn store(stored: &[(&str, &str)]) -> Arc<dyn Positions> {
    let positions = MemoryPositions::default();
    for (name, value) in stored {
        positions.save(name, value.as_bytes().to_vec()).await.unwrap();
    }
    Arc::new(positions)
}

async fn start(yaml: &str, stored: &[(&str, &str)]) -> Rig {
    let positions = store(stored).await;
    Rig::start_with(yaml, |host| host.positions = positions)
}

#[tokio::test]
async fn a_websocket_goes_on_in_its_epoch() {
    let stored = [
        ("websocket/f/8d16324c624d3cad/0/epoch", r#"{"version":1,"epoch":7,"position":"","hash":0}"#),
        (
            "websocket/f/8d16324c624d3cad/0",
            r#"{"version":1,"epoch":7,"position":"41","hash":18446744073709551615}"#,
        ),
    ];
    let venue = Venue::open().await;
    let mut rig = start(&venue.feed("position: n, resume: 'after {position}'"), &stored).await;
    let mut client = venue.accept().await;
    client.expect("after 41").await;
    client.say(r#"{"n":42}"#).await;
    assert_eq!(rig.take(1).await[0].id, MessageId::session(0x03b7c4701beba4b4, 7, 42));
}

#[tokio::test]
async fn a_poll_goes_on_from_its_cursor() {
    let stored = [("poll/f", r#"{"version":1,"cursor":"c9","page":5}"#)];
    let venue = Venue::open().await;
    let mut rig =
        start(&crate::poll::feed(&venue, "/?page={cursor}", "every: 1h, cursor: next"), &stored).await;
    rig.confirming(Asked::of(&venue, "/?page=c9")).await;
}

#[tokio::test]
async fn a_fix_session_goes_on_from_both_numbers() {
    let place = r#"{"version":1,"epoch":7,"inbound":41,"outbound":90,"first_logon_ns":8,"in_step_ns":9,
        "logged_out":false,"reset_once":null,"raised_to":null}"#;
    let venue = Venue::open().await;
    let yaml = format!("fix: {{ connect: '{}', sender: US, target: THEM }}", venue.0.local_addr().unwrap());
    let mut rig = start(&yaml, &[("fix/f/32a916d23ad63a4e", place)]).await;
    let mut peer = Peer(venue.socket().await);
    assert_eq!(peer.expect("A", 34).await, 90);
    peer.say(&[wire("A", 41, ""), wire("8", 42, "")]).await;
    assert_eq!(rig.take(1).await[0].id, MessageId::session(0x32a916d23ad63a4e, 7, 42));
}

#[tokio::test]
async fn a_position_of_a_later_version_is_refused() {
    let positions = store(&[("poll/f", r#"{"version":2,"cursor":"c9","page":5}"#)]).await;
    let error = positions.load_json::<serde_json::Value>("poll/f").await.unwrap_err();
    assert!(error.to_string().contains("version 2"), "{error}");
}
