//! Certificates are verified, whichever side we are on.
#![allow(deprecated, reason = "the plain builders take the one provider that is compiled in")]

use std::sync::Arc;

use futures::SinkExt;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::Message;

use crate::rig::{Rig, texts};
use crate::venue::Venue;

/// A self-signed certificate for `localhost`, also as the files `cert` and `key`.
struct Identity {
    cert: CertificateDer<'static>,
    key: PrivateKeyDer<'static>,
    folder: TempDir,
}

impl Identity {
    fn new() -> Self {
        let (made, folder) =
            (rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap(), TempDir::new().unwrap());
        std::fs::write(folder.path().join("cert"), made.cert.pem()).unwrap();
        std::fs::write(folder.path().join("key"), made.signing_key.serialize_pem()).unwrap();
        Self {
            cert: made.cert.der().clone(),
            key: made.signing_key.serialize_der().try_into().unwrap(),
            folder,
        }
    }

    fn file(&self, name: &str) -> String {
        format!("'{}'", self.folder.path().join(name).display())
    }
}

#[tokio::test]
async fn a_sources_certificate_must_be_trusted_and_name_the_host() {
    let identity = Identity::new();
    let server = rustls::ServerConfig::builder().with_no_client_auth();
    let server = server.with_single_cert(vec![identity.cert.clone()], identity.key.clone_key()).unwrap();
    let (acceptor, trust) =
        (tokio_rustls::TlsAcceptor::from(Arc::new(server)), format!("ca: {}", identity.file("cert")));

    for (host, ca, accepted) in
        [("localhost", "", false), ("127.0.0.1", &trust, false), ("localhost", &trust, true)]
    {
        let venue = Venue::open().await;
        let port = venue.0.local_addr().unwrap().port();
        let mut rig = Rig::start(&format!("websocket: {{ url: 'wss://{host}:{port}', {ca} }}"));
        let secured = acceptor.accept(venue.socket().await).await;
        assert_eq!(secured.is_ok(), accepted, "{host} {ca}");
        if let Ok(socket) = secured {
            let mut client = tokio_tungstenite::accept_async(socket).await.unwrap();
            client.send(Message::text("private")).await.unwrap();
            assert_eq!(texts(&rig.take(1).await), ["private"]);
        } else {
            assert!(rig.failure(0).await.contains("certificate"));
        }
    }
}

#[tokio::test]
async fn a_listener_takes_only_senders_with_a_trusted_certificate() {
    let (server, friend, stranger) = (Identity::new(), Identity::new(), Identity::new());
    let tls = format!(
        "tls: {{ cert: {}, key: {}, client_ca: {} }}",
        server.file("cert"),
        server.file("key"),
        friend.file("cert")
    );
    let post = "POST /feeds/f HTTP/1.1\r\nHost: x\r\nContent-Length: 2\r\n\r\nhi";
    for (kind, request, answer) in [("http: {", post, "HTTP/1.1 200"), ("tcp: { ack: true,", "hi\n", "1\n")] {
        let mut rig = Rig::start(&format!("{kind} listen: 0, {tls} }}"));
        let address = rig.address().await;
        let _never_shakes_hands = TcpStream::connect(address).await.unwrap();
        for (sender, taken) in [(None, false), (Some(&stranger), false), (Some(&friend), true)] {
            let mut roots = rustls::RootCertStore::empty();
            roots.add(server.cert.clone()).unwrap();
            let client = rustls::ClientConfig::builder().with_root_certificates(roots);
            let client = match sender {
                Some(sender) => {
                    client.with_client_auth_cert(vec![sender.cert.clone()], sender.key.clone_key()).unwrap()
                }
                None => client.with_no_client_auth(),
            };
            let exchange = async {
                let (connector, socket) =
                    (tokio_rustls::TlsConnector::from(Arc::new(client)), TcpStream::connect(address).await?);
                let (mut stream, mut heard) = (
                    connector.connect("localhost".try_into().unwrap(), socket).await?,
                    vec![0; answer.len()],
                );
                stream.write_all(request.as_bytes()).await?;
                stream.read_exact(&mut heard).await.map(|_| heard)
            };
            assert_eq!(rig.confirming(exchange).await.ok(), taken.then(|| answer.into()), "{kind}");
        }
        assert_eq!(texts(&rig.stop().await), ["hi"]);
    }
}
