//! What real venues demand: fresh signatures, paced requests, limited reconnection and connections that expire.

use std::time::{Duration, Instant};

use feedlog_feeds::Event;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::rig::{Rig, never, texts};
use crate::venue::Venue;

#[tokio::test]
async fn a_refusal_is_reported_in_the_venues_words_without_our_secrets_and_other_symbols_go_on() {
    let venue = Venue::open().await;
    let mut rig =
        Rig::start(&venue.feed(r#"refused: '"error"', subscribe: '{"apiKey":"hunter2","s":"BTC-USDD"}'"#));
    let mut client = venue.accept().await;
    let request = client.hear().await.unwrap();
    let unknown = r#"{"error":"BTC-USDD is not a valid product"}"#;
    client.say(unknown).await;
    assert_eq!(rig.failure(0).await, format!("the source refused: {unknown}"));
    client.say(format!("\"error\"\x1b[2J {request}")).await;
    assert_eq!(
        rig.failure(1).await,
        r#"the source refused: "error" [2J {"apiKey":"<secret>","s":"BTC-USDD"}"#
    );
    client.say("tick").await;
    assert_eq!(texts(&rig.take(2).await), [unknown, "tick"]);
    assert!(!rig.events.0.lock().iter().any(|event| matches!(event, Event::Recovered { .. })));

    drop(client);
    assert!(rig.failure(2).await.starts_with(&format!("the source refused: {unknown}; then ")));
    rig.pull();
    assert_eq!(rig.captures, [], "time with a refused symbol is blind");
}

#[tokio::test]
async fn an_old_connection_that_is_cut_after_the_next_one_works_is_let_go() {
    let venue = Venue::open().await;
    let mut rig = Rig::start(&venue.feed("subscribe: go"));
    let mut old = venue.accept().await;
    old.expect("go").await;
    rig.host.renew.notify_waiters();
    let mut new = venue.accept().await;
    new.say("1").await;
    rig.take(1).await;
    drop(old);
    never(venue.0.accept()).await;
    assert!(!rig.events.0.lock().iter().any(|event| matches!(event, Event::Failing { .. })));
}

#[tokio::test]
async fn the_next_connection_works_before_the_old_one_is_closed() {
    for keys in ["renew: 1s", "renew: 1h"] {
        let venue = Venue::open().await;
        let mut rig = Rig::start(&venue.feed(&format!("subscribe: go, {keys}")));
        let mut old = venue.accept().await;
        old.expect("go").await;
        if keys.ends_with('h') {
            rig.host.renew.notify_waiters();
        }
        let mut new = venue.accept().await;
        new.expect("go").await;
        never(old.hear()).await;
        old.say("1").await;
        rig.take(1).await;
        new.say("1").await;
        assert_eq!(old.hear().await, None);
        new.say("2").await;
        assert_eq!(texts(&rig.take(2).await), ["1", "2"]);
        assert!(!rig.events.0.lock().iter().any(|event| matches!(event, Event::Failing { .. })));
    }
}

#[tokio::test]
async fn a_connection_does_not_count_as_working_while_its_paced_requests_are_still_going_out() {
    let venue = Venue::open().await;
    let mut rig = Rig::start(&venue.feed("symbols: [A, B], subscribe: '{symbol}', pace: 1h"));
    let mut client = venue.accept().await;
    client.expect("A").await;
    client.say("tick").await;
    rig.take(1).await;
    rig.stop().await;
    assert_eq!(rig.captures, []);
    assert!(!rig.events.0.lock().iter().any(|event| matches!(event, Event::Recovered { .. })));
}

#[tokio::test]
async fn a_source_that_resumes_is_renewed_without_overlap() {
    let venue = Venue::open().await;
    let mut rig = Rig::start(&venue.feed("position: n, resume: 'after {position}'"));
    let mut old = venue.accept().await;
    old.say(r#"{"n":1}"#).await;
    rig.take(1).await;
    rig.host.renew.notify_waiters();
    never(venue.0.accept()).await;
    rig.confirm();
    assert_eq!(old.hear().await, None);
    venue.accept().await.expect("after 1").await;
}

#[tokio::test]
async fn variables_are_fetched_for_each_connection_and_stay_text() {
    let (venue, file) = (Venue::open().await, tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, r#"{"sign":"a&b=\"{n}","n":1.10}"#).unwrap();
    let keys = format!("variables: {{ command: [cat, '{}'] }}", file.path().display());
    let feed = venue.feed(&format!(
        r#"{keys}, headers: {{ X-Sign: '{{sign}}' }}, subscribe: '{{"s":"{{sign}}","n":{{n}}}}'"#
    ));
    let rig = Rig::start(&feed.replace("/',", "/?s={sign}',"));
    let mut client = venue.accept().await;
    client.expect(r#"{"s":"a&b=\"{n}","n":1.10}"#).await;

    std::fs::write(&file, r#"{"sign":"c d"}"#).unwrap();
    drop(client);
    let (mut stream, mut head) = (BufReader::new(venue.socket().await), String::new());
    while stream.read_line(&mut head).await.unwrap() > 2 {}
    assert!(head.starts_with("GET /?s=c%20d ") && head.contains("X-Sign: c d\r\n"), "{head}");

    std::fs::write(&file, r#"{"sign":"x\r\nEvil: 1"}"#).unwrap();
    drop(stream);
    assert!(rig.failure(2).await.contains("control character"));
}

#[tokio::test]
async fn requests_and_reconnections_keep_their_distance() {
    let (venue, begun) = (Venue::open().await, Instant::now());
    let _rig = Rig::start(
        &venue.feed("symbols: [A, B, C], subscribe: '{symbol}', pace: 200ms, reconnect: { min: 500ms }"),
    );
    let mut client = venue.accept().await;
    for symbol in ["A", "B", "C"] {
        client.expect(symbol).await;
    }
    assert!(begun.elapsed() >= Duration::from_millis(400));
    client.say("tick").await;
    let dropped = Instant::now();
    drop(client);
    venue.accept().await;
    assert!(dropped.elapsed() >= Duration::from_millis(500));
}
