//! Acknowledgement and resumption follow what is durable, and a resent message keeps its id.

use crate::rig::{Rig, never, texts};
use crate::venue::{Client, Venue};

const KEYS: &str = "subscribe: start, position: n, ack: 'ack {position}', resume: 'after {position}'";

async fn say(client: &mut Client, positions: impl IntoIterator<Item = u64>) {
    for n in positions {
        client.say(format!(r#"{{"n":{n}}}"#)).await;
    }
}

/// A connection on which messages 1 and 2 are acknowledged.
async fn begin(venue: &Venue) -> (Rig, Client, Vec<crate::rig::Got>) {
    let mut rig = Rig::start(&venue.feed(KEYS));
    let mut client = venue.accept().await;
    client.expect("start").await;
    say(&mut client, [1, 2]).await;
    let first = rig.take(2).await;
    never(client.hear()).await;
    rig.confirm();
    client.expect("ack 2").await;
    (rig, client, first)
}

#[tokio::test]
async fn a_new_connection_resumes_after_what_is_durable_and_skips_what_is_on_its_way() {
    let venue = Venue::open().await;
    let (mut rig, mut client, _) = begin(&venue).await;
    say(&mut client, [3, 4]).await;
    rig.take(2).await;
    drop(client);
    let mut client = venue.accept().await;
    client.expect("after 2").await;
    say(&mut client, 2..=5).await;
    assert_eq!(texts(&rig.take(1).await), [r#"{"n":5}"#]);
    rig.confirm();
    client.expect("ack 5").await;
}

#[tokio::test]
async fn after_a_crash_the_same_message_has_the_same_id() {
    let venue = Venue::open().await;
    let (mut rig, mut client, _) = begin(&venue).await;
    say(&mut client, [3]).await;
    let (before, positions) = (rig.take(1).await, rig.host.positions.clone());
    drop(rig);
    let mut rig = Rig::start_with(&venue.feed(KEYS), |host| host.positions = positions);
    let mut client = venue.accept().await;
    client.expect("after 2").await;
    say(&mut client, [3]).await;
    assert_eq!(rig.take(1).await, before);
}

#[tokio::test]
async fn a_source_that_counts_again_overwrites_nothing() {
    let venue = Venue::open().await;
    let (mut rig, client, first) = begin(&venue).await;
    drop(client);
    let mut client = venue.accept().await;
    client.expect("after 2").await;
    say(&mut client, [1, 2, 1, 1]).await;
    let all = [first, rig.take(4).await].concat();
    assert_eq!(all.iter().map(|message| message.id).collect::<std::collections::HashSet<_>>().len(), 6);
    rig.confirm();
    client.expect("ack 1").await;
}

#[tokio::test]
async fn shutdown_waits_to_acknowledge_and_store_the_last_message() {
    let venue = Venue::open().await;
    let (mut rig, mut client, _) = begin(&venue).await;
    say(&mut client, [3]).await;
    rig.take(1).await;
    rig.host.cancel.cancel();
    never(client.hear()).await;
    rig.finish().await;
    client.expect("ack 3").await;
    let _rig = Rig::start_with(&venue.feed(KEYS), |host| host.positions = rig.host.positions.clone());
    venue.accept().await.expect("after 3").await;
}

#[tokio::test]
async fn without_resume_a_redelivery_is_known_by_position_and_bytes() {
    let venue = Venue::open().await;
    let mut rig = Rig::start(&venue.feed("position: n, ack: 'ack {position}'"));
    for text in [r#"{"n":1}"#, r#"{"n":1}"#, r#"{"n":1,"reset":true}"#] {
        venue.accept().await.say(text).await;
    }
    let messages = rig.take(3).await;
    assert!(messages[0].id == messages[1].id && messages[1].id != messages[2].id);
}
