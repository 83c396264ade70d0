//! Polling follows its cursor, respects the server, and survives a bad round.

use std::time::{Duration, Instant};

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::rig::{Rig, never, texts};
use crate::venue::Venue;

pub struct Asked {
    stream: BufReader<TcpStream>,
    head: String,
}

impl Asked {
    /// The next request, which must be for `target`.
    pub async fn of(venue: &Venue, target: &str) -> Self {
        let (mut stream, mut head) = (BufReader::new(venue.socket().await), String::new());
        while stream.read_line(&mut head).await.unwrap() > 2 {}
        assert!(head.starts_with(&format!("GET {target} ")), "{head}");
        Self { stream, head }
    }

    /// `status` may go on with header lines.
    async fn answer(mut self, status: &str, body: &str) {
        let reply =
            format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        self.stream.write_all(reply.as_bytes()).await.unwrap();
    }
}

async fn serve(rig: &mut Rig, venue: &Venue, target: &str, body: &str) {
    rig.confirming(Asked::of(venue, target)).await.answer("200 OK", body).await;
}

pub fn feed(venue: &Venue, target: &str, keys: &str) -> String {
    format!("poll: {{ url: 'http://{}{target}', {keys} }}", venue.0.local_addr().unwrap())
}

#[tokio::test]
async fn a_cursor_moves_only_behind_durable_pages_and_outlives_a_crash() {
    let venue = Venue::open().await;
    let yaml = feed(&venue, "/t?page={cursor}&n=2", "every: 1h, cursor: next");
    let mut rig = Rig::start(&yaml);
    never(venue.0.accept()).await;
    serve(&mut rig, &venue, "/t?n=2", r#"{"next":"a&b"}"#).await;
    serve(&mut rig, &venue, "/t?page=a%26b&n=2", r#"{"next":"c"}"#).await;
    rig.take(2).await;
    never(venue.0.accept()).await;

    let positions = rig.host.positions.clone();
    drop(rig);
    let mut rig = Rig::start_with(&yaml, |host| host.positions = positions);
    serve(&mut rig, &venue, "/t?page=a%26b&n=2", r#"{"next":"c"}"#).await;
    serve(&mut rig, &venue, "/t?page=c&n=2", r#"{"next":null}"#).await;
    rig.take(2).await;
    rig.confirming(never(venue.0.accept())).await;
}

#[tokio::test]
async fn a_page_that_ends_inside_equal_times_is_asked_again_from_that_time_and_not_repeated() {
    let venue = Venue::open().await;
    let mut rig =
        Rig::start(&feed(&venue, "/?since={cursor}", "every: 20ms, cursor: { from: '*.t', start: 0 }"));
    let pages = [r#"[{"id":1,"t":4},{"id":2,"t":5}]"#, r#"[{"id":2,"t":5},{"id":3,"t":5}]"#];
    serve(&mut rig, &venue, "/?since=0", pages[0]).await;
    for _ in 0..3 {
        serve(&mut rig, &venue, "/?since=5", pages[1]).await;
    }
    assert_eq!(texts(&rig.stop().await), pages);
}

#[tokio::test]
async fn no_failure_ends_polling_and_the_server_is_obeyed() {
    let venue = Venue::open().await;
    let target = "/?key=hunter2";
    let mut rig = Rig::start(&feed(&venue, target, "every: 20ms, timeout: 1s, headers: { X-Key: k }"));
    rig.confirming(Asked::of(&venue, target)).await.answer("200 OK\r\nETag: \"v1\"", "one").await;
    let asked = Asked::of(&venue, target).await;
    assert!(
        asked.head.contains("if-none-match: \"v1\"") && asked.head.contains("x-key: k"),
        "{}",
        asked.head
    );
    asked.answer("304 Not Modified", "").await;
    drop(Asked::of(&venue, target).await);
    let _unanswered = Asked::of(&venue, target).await;
    never(venue.0.accept()).await;
    Asked::of(&venue, target).await.answer("500 Oops", "no message").await;
    Asked::of(&venue, target).await.answer("200 OK", &"x".repeat(2001)).await;
    let asked = Asked::of(&venue, target).await;
    let throttled = Instant::now();
    asked.answer("429 Slow Down\r\nRetry-After: 1", "").await;
    Asked::of(&venue, target).await.answer("200 OK", "two").await;
    assert!(throttled.elapsed() >= Duration::from_secs(1));

    let messages = rig.take(3).await;
    assert_eq!(texts(&messages), ["one", &"x".repeat(1024), "two"]);
    assert!(messages[1].context.refused.is_some());
    assert!(!format!("{messages:?} {:?}", rig.events.0.lock()).contains("hunter2"));
}
