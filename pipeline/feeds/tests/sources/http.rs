//! 200 means durable, and every other answer says why.

use std::io::Write;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinHandle;

use crate::rig::{Rig, never, soon, texts};

const LINES: &str = "Content-Type: application/x-ndjson\r\n";

/// Like most clients, it sends the whole body before it looks at the answer.
async fn post(rig: &Rig, headers: &str, body: impl AsRef<[u8]>) -> JoinHandle<String> {
    let (address, body) = (rig.address().await, body.as_ref());
    let head = format!(
        "POST /feeds/f HTTP/1.1\r\nHost: x\r\nConnection: close\r\nContent-Length: {}\r\n{headers}\r\n",
        body.len()
    );
    let request = [head.as_bytes(), body].concat();
    tokio::spawn(async move {
        let (mut stream, mut answer) = (TcpStream::connect(address).await.unwrap(), String::new());
        stream.write_all(&request).await.unwrap();
        soon(stream.read_to_string(&mut answer)).await.unwrap();
        answer
    })
}

async fn expect(rig: &mut Rig, headers: &str, body: impl AsRef<[u8]>, status: u16, words: &str) {
    let posting = post(rig, headers, body).await;
    let answer = rig.confirming(posting).await.unwrap();
    assert!(answer.starts_with(&format!("HTTP/1.1 {status}")) && answer.contains(words), "{answer}");
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[tokio::test]
async fn the_answer_waits_until_the_body_is_durable() {
    let mut rig = Rig::start("http: { listen: 0 }");
    let mut posting = post(&rig, "", "{\n}").await;
    assert_eq!(texts(&rig.take(1).await), ["{\n}"]);
    never(&mut posting).await;
    rig.confirm();
    assert!(posting.await.unwrap().ends_with("{\"appended\":1}\n"));
}

#[tokio::test]
async fn a_large_gzipped_body_is_cut_into_its_lines() {
    let mut rig = Rig::start("http: { listen: 0 }");
    let lines: Vec<_> = (0..50_000).map(|n| format!("[{n}]")).collect();
    let body = gzip(lines.join("\r\n\n").as_bytes());
    expect(&mut rig, &format!("{LINES}Content-Encoding: gzip\r\n"), body, 200, "50000").await;
    assert_eq!(texts(&rig.stop().await), lines);
}

#[tokio::test]
async fn a_csv_body_brings_its_own_header() {
    let mut rig = Rig::start("format: csv, http: { listen: 0 }");
    expect(&mut rig, "", "note;price\n\"a\nb\";1\nc;2\n", 200, "2").await;
    let messages = rig.stop().await;
    assert_eq!(texts(&messages), ["\"a\nb\";1", "c;2"]);
    assert_eq!(messages[0].context.csv.as_ref().unwrap().names, ["note", "price"]);
}

#[tokio::test]
async fn only_the_same_key_and_body_give_the_same_ids() {
    let mut rig = Rig::start("http: { listen: 0 }");
    for (key, body) in
        [("a", "1\n1"), ("a", "1\n1"), ("b", "1\n1"), ("a", "1\n2"), ("", "1\n1"), ("", "1\n1")]
    {
        expect(&mut rig, &format!("{LINES}Idempotency-Key: {key}\r\n"), body, 200, "").await;
    }
    let ids: Vec<_> = rig.stop().await.iter().map(|message| message.id).collect();
    assert_eq!(ids[..2], ids[2..4]);
    assert_eq!(ids.iter().collect::<std::collections::HashSet<_>>().len(), 10);
}

#[tokio::test]
async fn a_refused_request_names_its_fault_and_leaves_nothing() {
    let mut rig = Rig::start("http: { listen: 0, token: sesame, max_body: 1MB }");
    let token = "Authorization: Bearer sesame\r\n";
    let (lines, zipped) = (format!("{token}{LINES}"), format!("{token}{LINES}Content-Encoding: gzip\r\n"));
    expect(&mut rig, "", "1", 401, "Bearer").await;
    expect(&mut rig, "Authorization: Bearer sesam\r\n", "1", 401, "Bearer").await;
    expect(&mut rig, token, "", 400, "empty").await;
    expect(&mut rig, token, vec![b'x'; 20_000_000], 413, "2000 bytes (limits.message)").await;
    expect(&mut rig, &lines, format!("1\n{}\n3", "x".repeat(2001)), 413, "line 2").await;
    expect(&mut rig, &lines, format!("1\n{}\n3", "x".repeat(300_000)), 413, "line 2").await;
    expect(&mut rig, &zipped, gzip(&[b'\n'; 1_000_001]), 413, "http.max_body").await;
    let whole = gzip(b"1\n2\n");
    expect(&mut rig, &zipped, &whole[..whole.len() - 4], 400, "cannot read").await;
    expect(&mut rig, &format!("{token}Content-Encoding: br\r\n"), "1", 415, "gzip").await;
    expect(&mut rig, token, "x".repeat(2000), 200, "").await;
    assert_eq!(rig.stop().await.len(), 1);
}

#[tokio::test]
async fn a_web_page_cannot_post() {
    let mut rig = Rig::start("http: { listen: 0 }");
    expect(&mut rig, "Origin: https://example.test\r\n", "1", 403, "web page").await;
    assert_eq!(rig.stop().await, []);

    let mut rig = Rig::start("tcp: { listen: 0 }");
    assert_eq!(post(&rig, "", "1\n").await.await.unwrap(), "");
    assert_eq!(rig.stop().await, []);
}

#[tokio::test]
async fn a_stalled_output_is_a_503_and_takes_no_more_until_it_moves() {
    let mut rig = Rig::start("http: { listen: 0, timeout: 500ms }");
    for (body, words) in [("1", "Idempotency-Key"), ("2", "nothing of this one")] {
        let answer = post(&rig, "", body).await.await.unwrap();
        assert!(
            answer.starts_with("HTTP/1.1 503") && answer.contains("retry-after") && answer.contains(words)
        );
    }
    rig.pull();
    rig.confirm();
    expect(&mut rig, "", "3", 200, "").await;
    assert_eq!(texts(&rig.stop().await), ["1", "3"]);
}
