//! Opens a WebSocket: TCP, TLS verified against the platform's authorities, and the HTTP upgrade.

use feedlog_model::config::Address;
use soketto::handshake::client::Header;
use soketto::handshake::{Client, ServerResponse};
use tokio_rustls::TlsConnector;
use tokio_util::compat::TokioAsyncReadCompatExt;
use url::{Position, Url};

use crate::BoxError;
use crate::redial::{Lost, OPENING_TIMEOUT};
use crate::tls::Socket;

/// The open socket, and the bytes that came with the handshake's reply.
pub(super) async fn open(
    url: &Url,
    headers: &[(String, String)],
    tls: Option<&TlsConnector>,
) -> Result<(Box<dyn Socket>, Vec<u8>), Lost> {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']).to_owned();
    let address = Address { host, port: url.port_or_known_default().unwrap_or_default() };
    let handshake = upgrade(crate::tls::open(&address, tls).await?, url, headers);
    let opened =
        tokio::time::timeout(OPENING_TIMEOUT, handshake).await.unwrap_or_else(|late| Err(late.into()));
    opened.map_err(|error| Lost::Retry(format!("the handshake with {address} failed: {error}")))
}

async fn upgrade(
    socket: Box<dyn Socket>,
    url: &Url,
    headers: &[(String, String)],
) -> Result<(Box<dyn Socket>, Vec<u8>), BoxError> {
    let mut headers: Vec<_> =
        headers.iter().map(|(name, value)| Header { name, value: value.as_bytes() }).collect();
    if !headers.iter().any(|header| header.name.eq_ignore_ascii_case("user-agent")) {
        headers.push(Header { name: "User-Agent", value: crate::USER_AGENT.as_bytes() });
    }
    let (host, resource) =
        (&url[Position::BeforeHost..Position::AfterPort], &url[Position::BeforePath..Position::AfterQuery]);
    let mut client = Client::new(socket.compat(), host, resource);
    match client.set_headers(&headers).handshake().await? {
        ServerResponse::Accepted { .. } => {
            let early = client.take_buffer().to_vec();
            Ok((client.into_inner().into_inner(), early))
        }
        ServerResponse::Redirect { status_code, .. } | ServerResponse::Rejected { status_code } => {
            Err(format!("the server answered HTTP {status_code}").into())
        }
    }
}
