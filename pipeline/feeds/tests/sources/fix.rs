//! The `fix` feed on a socket: what is stored when, and what a restart asks for.

use std::sync::Arc;

use feedlog_feeds::{FeedError, MemoryPositions, Positions, Skipped};
use feedlog_model::{Pipeline, fix};
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::rig::{Rig, never, soon, texts, until};

/// A store that can be held up.
#[derive(Default)]
struct Store {
    positions: MemoryPositions,
    last: Mutex<serde_json::Value>,
    skipped: Mutex<Vec<(u64, Option<u64>)>>,
    gate: tokio::sync::Mutex<()>,
}

impl Positions for Store {
    fn load<'a>(&'a self, name: &'a str) -> BoxFuture<'a, Result<Option<Vec<u8>>, FeedError>> {
        self.positions.load(name)
    }

    fn save<'a>(&'a self, name: &'a str, value: Vec<u8>) -> BoxFuture<'a, Result<(), FeedError>> {
        Box::pin(async move {
            let _open = self.gate.lock().await;
            *self.last.lock() = serde_json::from_slice(&value).unwrap();
            self.positions.save(name, value).await
        })
    }

    fn record_skipped<'a>(
        &'a self,
        _: &'a str,
        ranges: &'a [Skipped],
    ) -> BoxFuture<'a, Result<(), FeedError>> {
        self.skipped.lock().extend(ranges.iter().map(|range| (range.first, range.last)));
        Box::pin(async { Ok(()) })
    }
}

struct Venue {
    listener: TcpListener,
    store: Arc<Store>,
}

impl Venue {
    async fn open() -> Self {
        Self { listener: TcpListener::bind("127.0.0.1:0").await.unwrap(), store: Arc::default() }
    }

    fn start(&self, extra: &str) -> Rig {
        let port = self.listener.local_addr().unwrap().port();
        let yaml = format!("fix: {{ connect: 'localhost:{port}', sender: US, target: THEM, {extra} }}");
        Rig::start_with(&yaml, |host| host.positions = self.store.clone())
    }

    async fn accept(&self) -> Peer<TcpStream> {
        Peer(soon(self.listener.accept()).await.unwrap().0)
    }

    async fn until_stored(&self, inbound: u64) {
        until(|| (self.store.last.lock()["inbound"] == inbound).then_some(())).await;
    }
}

pub fn wire(kind: &str, number: u64, fields: &str) -> String {
    let body = format!("35={kind}|34={number}|49=THEM|56=US|{fields}").replace('|', "\x01");
    let message = format!("8=FIX.4.4\x019={}\x01{body}", body.len());
    format!("{message}10={:03}\x01", message.bytes().map(u64::from).sum::<u64>() % 256)
}

pub struct Peer<Socket>(pub Socket);

impl<Socket: AsyncRead + AsyncWrite + Unpin> Peer<Socket> {
    pub async fn say(&mut self, messages: &[String]) {
        self.0.write_all(messages.concat().as_bytes()).await.unwrap();
    }

    /// Reads up to a message of this type, and returns the number in its field `tag`.
    pub async fn expect(&mut self, kind: &str, tag: u32) -> u64 {
        let mut message = Vec::new();
        loop {
            message.push(soon(self.0.read_u8()).await.unwrap());
            if message.ends_with(b"\x01") && fix::flaw(&message).is_none() {
                if fix::find(&message, 35) == Some(kind.as_bytes()) {
                    return fix::number(fix::find(&message, tag).unwrap()).unwrap();
                }
                message.clear();
            }
        }
    }
}

#[tokio::test]
async fn after_a_crash_what_was_not_durable_is_asked_for_and_keeps_its_id() {
    let venue = Venue::open().await;
    let mut rig = venue.start("");
    let mut peer = venue.accept().await;
    peer.say(&[wire("A", 1, ""), wire("8", 2, "95=6|96=|10=1||")]).await;
    assert_eq!(texts(&rig.take(1).await), [wire("8", 2, "95=6|96=|10=1||")]);
    rig.confirm();
    venue.until_stored(3).await;
    // Reading does not wait for confirmations.
    peer.say(&[wire("8", 3, ""), wire("1", 4, "112=7|")]).await;
    let unconfirmed = rig.take(1).await;
    let last_sent = peer.expect("0", 34).await;
    never(venue.until_stored(5)).await;
    drop(rig);

    let mut rig = venue.start("");
    let mut peer = venue.accept().await;
    assert!(peer.expect("A", 34).await > last_sent);
    peer.say(&[wire("A", 5, "")]).await;
    assert_eq!(peer.expect("2", 7).await, 3);
    peer.say(&[wire("8", 3, "43=Y|"), wire("4", 4, "43=Y|123=Y|36=6|")]).await;
    assert_eq!(rig.take(1).await[0].id, unconfirmed[0].id);
    rig.confirming(venue.until_stored(6)).await;
    assert_eq!(*venue.store.skipped.lock(), [(4, Some(4))]);
}

#[tokio::test]
async fn a_stop_logs_out_and_the_next_run_goes_on_without_a_gap() {
    let venue = Venue::open().await;
    let mut rig = venue.start("");
    let mut peer = venue.accept().await;
    peer.say(&[wire("A", 1, "")]).await;
    peer.expect("1", 34).await;
    rig.host.cancel.cancel();
    let logout = peer.expect("5", 34).await;
    peer.say(&[wire("8", 2, ""), wire("5", 3, "")]).await;
    assert_eq!(texts(&rig.finish().await), [wire("8", 2, "")]);
    assert_eq!(venue.store.last.lock()["inbound"], 4);

    let _rig = venue.start("");
    assert_eq!(venue.accept().await.expect("A", 34).await, logout + 1);
}

#[tokio::test]
async fn a_garbled_message_is_asked_for_again_and_an_oversize_one_is_refused() {
    let venue = Venue::open().await;
    let mut rig = venue.start("");
    let mut peer = venue.accept().await;
    let [second, third, fifth] = [2, 3, 5].map(|number| wire("8", number, "58=ok|"));
    peer.say(&[wire("A", 1, ""), second.replace("ok", "no"), second.replace("ok", "longer"), third.clone()])
        .await;
    assert_eq!(peer.expect("2", 7).await, 2);
    peer.say(&[second.clone(), wire("8", 4, &format!("58={}|", "x".repeat(300_000))), fifth.clone()]).await;
    let got = rig.take(4).await;
    assert_eq!([&got[0].text, &got[1].text, &got[3].text], [&second, &third, &fifth]);
    assert!(got[2].context.refused.as_ref().unwrap().contains("limits.message"));
    assert!(got.is_sorted_by(|a, b| a.id < b.id));
}

#[tokio::test]
async fn no_number_and_no_epoch_is_used_before_it_is_stored() {
    let venue = Venue::open().await;
    let held = venue.store.gate.lock().await;
    let mut rig = venue.start("");
    never(venue.listener.accept()).await;
    drop(held);
    let mut peer = venue.accept().await;
    peer.expect("A", 34).await;

    // Within the stored block of numbers, the session does not need the store.
    let held = venue.store.gate.lock().await;
    peer.say(&[wire("A", 1, ""), wire("8", 2, ""), wire("1", 3, "112=7|")]).await;
    assert_eq!(peer.expect("0", 112).await, 7);
    let old = rig.take(1).await;
    peer.say(&[wire("A", 1, "141=Y|"), wire("8", 2, "")]).await;
    rig.confirming(never(peer.0.read_u8())).await;
    assert_eq!(rig.pull(), 0);
    drop(held);
    assert!(rig.take(1).await[0].id > old[0].id);
}

#[tokio::test]
async fn a_drop_copy_is_vouched_for_across_connections_and_a_subscription_is_not() {
    for (symbols, intervals) in [("[]", 1), ("[A]", 2)] {
        let venue = Venue::open().await;
        let mut rig = venue.start(&format!("symbols: {symbols}"));
        let mut starts = std::collections::BTreeSet::new();
        for number in [1, 3] {
            let (mut peer, since_ns) = (venue.accept().await, feedlog_model::now_ns());
            peer.say(&[wire("A", number * 1000, "")]).await;
            let first = peer.expect("2", 7).await;
            peer.say(&[wire("4", first, &format!("123=Y|36={}|", number * 1000))]).await;
            for heartbeat in number * 1000 + 1.. {
                peer.say(&[wire("0", heartbeat, "")]).await;
                tokio::time::sleep(std::time::Duration::from_millis(50)).await;
                rig.pull();
                if let Some(capture) = rig.captures.last().filter(|capture| capture.to_ns > since_ns) {
                    starts.insert(capture.from_ns);
                    break;
                }
            }
        }
        assert_eq!(starts.len(), intervals);
    }
}

#[tokio::test]
async fn tls_verifies_the_counterparty_and_shows_our_certificate() {
    let [theirs, ours] =
        ["localhost", "us"].map(|name| rcgen::generate_simple_self_signed([name.into()]).unwrap());
    let dir = tempfile::tempdir().unwrap();
    let files =
        [("ca", theirs.cert.pem()), ("cert", ours.cert.pem()), ("key", ours.signing_key.serialize_pem())];
    let files = files.map(|(name, pem)| {
        std::fs::write(dir.path().join(name), pem).unwrap();
        format!("{name}: '{}'", dir.path().join(name).display())
    });
    let mut roots = rustls::RootCertStore::empty();
    roots.add(ours.cert.der().clone()).unwrap();
    #[allow(deprecated, reason = "they take the one provider that is compiled in")]
    let server = rustls::ServerConfig::builder().with_client_cert_verifier(
        rustls::server::WebPkiClientVerifier::builder(roots.into()).build().unwrap(),
    );
    let key = theirs.signing_key.serialize_der().try_into().unwrap();
    let server = server.with_single_cert(vec![theirs.cert.der().clone()], key).unwrap();
    let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(server));

    let venue = Venue::open().await;
    let mut rig = venue.start(&format!("tls: {{ {} }}", files.join(", ")));
    let mut peer = Peer(acceptor.accept(venue.accept().await.0).await.unwrap());
    peer.expect("A", 34).await;
    peer.say(&[wire("A", 1, ""), wire("8", 2, "")]).await;
    assert_eq!(texts(&rig.take(1).await), [wire("8", 2, "")]);

    let venue = Venue::open().await;
    let rig = venue.start("tls: true");
    acceptor.accept(venue.accept().await.0).await.unwrap_err();
    assert!(rig.failure(0).await.contains("certificate"));
}

#[tokio::test]
async fn a_place_of_version_1_is_resumed_from() {
    let venue = Venue::open().await;
    let stored = r#"{"version":1,"epoch":7,"inbound":41,"outbound":17,"first_logon_ns":8,"in_step_ns":9,
        "logged_out":false,"reset_once":null,"raised_to":null}"#;
    let session = feedlog_model::id::hash_parts(&[b"FIX.4.4", b"US", b"THEM"]) as u64;
    venue.store.save(&format!("fix/f/{session:016x}"), stored.into()).await.unwrap();
    let mut rig = venue.start("");
    let mut peer = venue.accept().await;
    assert_eq!(peer.expect("A", 34).await, 17);
    peer.say(&[wire("A", 41, ""), wire("8", 42, "")]).await;
    assert_eq!(rig.take(1).await[0].id, feedlog_model::MessageId::session(session, 7, 42));
}

#[test]
fn a_mistake_in_the_settings_is_placed_and_shows_no_credential() {
    for (extra, expected) in [
        (r#"logon: { 554: "hunter2\u0001" }"#, "fix.logon.554: a FIX value"),
        ("logon: { 141: Y }", "sets this tag itself"),
        ("logon: { password: hunter2 }", "fix.logon"),
        (r#"symbols: "A\u000155=B""#, "fix.symbols"),
        ("version: FIX.4.3", "FIX.4."),
        ("heartbeat: 500ms", "whole seconds"),
        ("entries: trades", "fix.entries"),
        ("tls: { cert: us.pem }", "go together"),
        ("reset: daily", "expected `never`"),
        ("reset: { on: sunday }", "need `at`"),
        ("reset: { at: '17:00+02:00' }", "not a time of day"),
        ("reset: { at: '17:00', zone: Mars }", "not a time zone"),
    ] {
        let yaml = format!("feeds: {{ f: {{ fix: {{ connect: 9, sender: US, target: THEM, {extra} }} }} }}");
        let problems = Pipeline::parse(&yaml, "test.yaml").unwrap_err().to_string();
        assert!(problems.contains(expected) && !problems.contains("hunter2"), "{problems}");
    }
}
