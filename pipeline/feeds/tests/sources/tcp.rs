//! Lines in, and counts of durable lines out.

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::rig::{Rig, never, soon, texts};
use crate::venue::Venue;

async fn send(rig: &Rig, text: &str) -> BufReader<TcpStream> {
    let mut stream = BufReader::new(TcpStream::connect(rig.address().await).await.unwrap());
    stream.write_all(text.as_bytes()).await.unwrap();
    stream
}

async fn line(stream: &mut BufReader<TcpStream>) -> String {
    let mut line = String::new();
    soon(stream.read_line(&mut line)).await.unwrap();
    line
}

#[tokio::test]
async fn the_count_covers_only_durable_lines_and_comes_after_a_half_close() {
    let mut rig = Rig::start("tcp: { listen: 0, ack: true }");
    let mut stream = send(&rig, "a\r\n\nb\nc").await;
    assert_eq!(texts(&rig.take(2).await), ["a", "b"]);
    never(line(&mut stream)).await;
    rig.confirm();
    assert_eq!(line(&mut stream).await, "3\n");
    stream.write_all(b"ut").await.unwrap();
    stream.shutdown().await.unwrap();
    assert_eq!(texts(&rig.take(1).await), ["cut"]);
    rig.confirm();
    assert_eq!([line(&mut stream).await, line(&mut stream).await], ["4\n", ""]);
}

#[tokio::test]
async fn an_oversize_line_is_refused_by_name_and_its_neighbours_pass() {
    let mut rig = Rig::start("tcp: { listen: 0, ack: true }");
    let mut stream = send(&rig, &format!("{}\r\n{}\nafter\n", "x".repeat(2000), "y".repeat(2001))).await;
    let refusal = line(&mut stream).await;
    assert!(refusal.starts_with("error: line 2: ") && refusal.contains("2000 bytes"), "{refusal}");
    let messages = rig.take(3).await;
    assert_eq!(texts(&messages), [&"x".repeat(2000), &"y".repeat(1024), "after"]);
    assert_eq!(
        messages.iter().map(|got| got.context.refused.is_some()).collect::<Vec<_>>(),
        [false, true, false]
    );
}

#[tokio::test]
async fn the_token_is_demanded_and_never_recorded() {
    let mut rig = Rig::start("tcp: { listen: 0, token: sesame }");
    assert!(line(&mut send(&rig, "guess\nstranger\n").await).await.starts_with("error: "));
    drop(send(&rig, "sesame\nfriend\n").await);
    assert_eq!(texts(&rig.take(1).await), ["friend"]);
    assert_eq!(rig.stop().await, []);
}

#[tokio::test]
async fn what_a_web_page_can_send_is_never_recorded() {
    let mut rig = Rig::start("tcp: { listen: 0 }");
    for opening in
        ["POST / HTTP/1.1\r\n\r\nbody\n", "GET /x HTTP/1.1\r\nA: b\r\n", "\x16\x03\x01hello\nrest\n"]
    {
        assert_eq!(line(&mut send(&rig, opening).await).await, "", "it hangs up");
    }
    assert_eq!(rig.stop().await, []);
}

#[tokio::test]
async fn a_full_queue_slows_the_sender_and_loses_nothing() {
    let mut rig = Rig::start("queue: 64KiB, tcp: { listen: 0 }");
    let mut stream = send(&rig, "").await;
    let lines = format!("{}\n", "x".repeat(999)).repeat(30_000);
    let mut writing = std::pin::pin!(stream.write_all(lines.as_bytes()));
    never(&mut writing).await;
    let (written, messages) = tokio::join!(writing, rig.take(30_000));
    assert!(written.is_ok() && messages.iter().all(|message| message.text.len() == 999));
}

#[tokio::test]
async fn a_dialed_source_is_dialed_again_and_a_cut_line_is_no_message() {
    let venue = Venue::open().await;
    let address = venue.0.local_addr().unwrap();
    let mut rig =
        Rig::start(&format!("format: csv, csv: {{ names: [s, p] }}, tcp: {{ connect: '{address}' }}"));
    venue.socket().await.write_all(b"A,1.25\nA,1.2").await.unwrap();
    venue.socket().await.write_all(b"A,1.27\n").await.unwrap();
    let messages = rig.take(3).await;
    assert_eq!(texts(&messages), ["A,1.25", "A,1.2", "A,1.27"]);
    assert!(messages[1].context.refused.as_ref().unwrap().contains("middle of the line"));
    assert_eq!(messages[2].context.csv.as_ref().unwrap().names, ["s", "p"]);
    assert!(!rig.captures.is_empty());
}
