//! A subscription that outlasts silence, drops, refusals, huge frames and a blocked output.

use std::collections::HashSet;
use std::time::Duration;

use feedlog_feeds::Share;
use feedlog_model::now_ns;
use futures::{SinkExt, StreamExt};
use tokio::net::TcpSocket;
use tokio::time::sleep;
use tokio_tungstenite::tungstenite::Message;

use crate::rig::{Rig, never, soon, texts, until};
use crate::venue::{Client, Venue};

#[tokio::test]
async fn a_silent_source_is_replaced_even_if_it_answers_pings_and_the_interval_ends_at_its_last_message() {
    for pong in [None, Some("pong"), Some(r#"{"op":"pong"}"#)] {
        let venue = Venue::open().await;
        let mut rig = Rig::start(&venue.feed("idle_timeout: 600ms, ping: { text: ping, interval: 50ms }"));
        let mut client = venue.accept().await;
        client.say("tick").await;
        rig.take(1).await;
        let silent_from_ns = now_ns();
        while client.hear().await.is_some() {
            if let Some(pong) = pong {
                let _ = client.0.send(Message::text(pong)).await;
            }
            let _ = client.0.send(Message::Pong("".into())).await;
        }
        assert!(rig.failure(0).await.contains("idle_timeout"));
        let recorded = rig.pull();
        assert_eq!(recorded > 0, pong.is_some_and(|pong| pong != "pong"), "only a bare pong is dropped");
        assert!(rig.captures.last().unwrap().to_ns <= silent_from_ns, "{:?}", rig.captures);
        venue.accept().await.say("again").await;
        assert_eq!(rig.take(recorded + 1).await[recorded].text, "again");
    }
}

#[tokio::test]
async fn every_one_of_a_hundred_connections_subscribes_once_in_order_and_alone() {
    let venue = Venue::open().await;
    let mut rig = Rig::start(&venue.feed("subscribe: [one, two]"));
    for round in 0..100 {
        let socket = venue.socket().await;
        if round % 25 == 0 {
            never(venue.0.accept()).await;
        }
        let mut client = Client::over(socket).await;
        client.expect("one").await;
        client.expect("two").await;
        client.say(round.to_string()).await;
        if round % 2 == 0 {
            client.0.close(None).await.unwrap();
            assert_eq!(client.hear().await, None);
        }
    }
    let messages = rig.take(100).await;
    assert_eq!(texts(&messages), (0..100).map(|round| round.to_string()).collect::<Vec<_>>());
    assert!(messages.is_sorted_by(|a, b| a.id < b.id));
}

#[tokio::test]
async fn the_opening_waits_for_replies_and_pings_go_on_while_the_output_is_blocked() {
    let venue = Venue::open().await;
    let keys = "subscribe: [{ send: login, expect: welcome }, trades], ping: { text: ping, interval: 500ms }";
    let mut rig = Rig::start(&format!("queue: 1B, {}", venue.feed(&format!("{keys}, idle_timeout: 1s"))));
    let mut client = venue.accept().await;
    client.expect("login").await;
    client.expect("ping").await;
    client.say("welcome, you").await;
    for n in 0..4 {
        client.say(n.to_string()).await;
    }
    client.expect("trades").await;
    for n in 4..8 {
        client.expect("ping").await;
        client.say(n.to_string()).await;
    }
    assert_eq!(texts(&rig.take(9).await), ["welcome, you", "0", "1", "2", "3", "4", "5", "6", "7"]);
    client.say("still here").await;
    assert_eq!(texts(&rig.take(1).await), ["still here"]);
}

#[tokio::test]
async fn a_ping_frame_is_echoed() {
    let venue = Venue::open().await;
    let _rig = Rig::start(&venue.feed(""));
    let mut client = venue.accept().await;
    client.0.send(Message::Ping("42".into())).await.unwrap();
    assert_eq!(soon(client.0.next()).await.unwrap().unwrap(), Message::Pong("42".into()));
}

#[tokio::test]
async fn capture_begins_after_refusals_that_outlast_every_timeout_and_no_error_shows_a_secret() {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap();
    let keys = "idle_timeout: 1s, reconnect: { min: 1s, max: 1s }";
    let mut rig = Rig::start(&format!("websocket: {{ url: 'ws://{address}/x?key=hunter2', {keys} }}"));
    // The longest time-out, for opening a connection, is 10 s.
    assert!(!rig.failure(11).await.contains("hunter2"));
    Venue(socket.listen(8).unwrap()).accept().await.say("at last").await;
    let message = rig.take(1).await.remove(0);
    assert_eq!((message.text.as_str(), message.context.source), ("at last", format!("ws://{address}/x")));
}

#[tokio::test]
async fn an_oversize_frame_becomes_a_refusal_between_its_neighbours() {
    let venue = Venue::open().await;
    let mut rig = Rig::start(&venue.feed(""));
    let mut client = venue.accept().await;
    for text in ["x".repeat(2000), "y".repeat(3_000_000), "after".into()] {
        client.say(text).await;
    }
    let messages = rig.take(3).await;
    assert_eq!(texts(&messages), [&"x".repeat(2000), &"y".repeat(1024), "after"]);
    let refusals: Vec<_> = messages.iter().map(|message| message.context.refused.as_deref()).collect();
    assert!(matches!(refusals[..], [None, Some(reason), None] if reason.contains("2000 bytes")));
}

#[tokio::test]
async fn what_is_on_its_way_at_shutdown_is_still_taken_and_vouched_for() {
    let venue = Venue::open().await;
    let mut rig = Rig::start(&venue.feed(""));
    let mut client = venue.accept().await;
    client.say("first").await;
    rig.take(1).await;
    rig.host.cancel.cancel();
    sleep(Duration::from_millis(50)).await;
    let sent_ns = now_ns();
    client.say("last").await;
    assert_eq!(client.hear().await, None);
    assert_eq!(texts(&rig.finish().await), ["last"]);
    assert!(rig.captures.last().is_some_and(|capture| capture.from_ns < sent_ns && sent_ns < capture.to_ns));
}

#[tokio::test]
async fn two_instances_each_hold_one_leg_of_every_sub_flow() {
    let venue = Venue::open().await;
    let feed = venue.feed(r#"symbols: [A, B, C], connections: 2, subscribe: '{"s":{symbols}}'"#);
    let mut held = HashSet::new();
    for instance in 0..2 {
        let share = Some(Share { instance, instances: 2 });
        let mut rig = Rig::start_with(&format!("legs: 2, {feed}"), |host| host.share = share);
        let mut clients = [venue.accept().await, venue.accept().await];
        for client in &mut clients {
            let subscription = client.hear().await.unwrap();
            client.say(subscription).await;
        }
        never(venue.0.accept()).await;
        held.extend(
            rig.take(2).await.into_iter().map(|got| (got.context.leg, got.context.subflow, got.text)),
        );
    }
    let leg = |leg| [(leg, 0, r#"{"s":["A","C"]}"#.to_owned()), (leg, 1, r#"{"s":["B"]}"#.to_owned())];
    assert_eq!(held, [leg(0), leg(1)].into_iter().flatten().collect());
}

#[tokio::test]
async fn a_quiet_connection_that_answers_pings_goes_on_being_vouched_for() {
    let venue = Venue::open().await;
    let mut rig = Rig::start(&venue.feed(""));
    let mut client = venue.accept().await;
    client.say("tick").await;
    rig.take(1).await;
    let quiet_ns = now_ns();
    let renewed = until(|| {
        rig.pull();
        rig.captures.iter().any(|capture| capture.to_ns > quiet_ns).then_some(())
    });
    tokio::select! { () = renewed => {}, heard = client.hear() => panic!("{heard:?}") }
}
