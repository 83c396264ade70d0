//! What the listening feeds share: binding, and checking a token.

use feedlog_model::config::{Address, Secret};
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;

use crate::FeedError;

pub(crate) async fn bind(address: &Address) -> Result<(TcpListener, std::net::SocketAddr), FeedError> {
    let bound = TcpListener::bind((address.host.as_str(), address.port)).await;
    bound
        .and_then(|listener| listener.local_addr().map(|local| (listener, local)))
        .map_err(|cause| FeedError::Listen { address: address.to_string(), cause })
}

pub(crate) fn is_token(token: &Secret, offered: &[u8]) -> bool {
    token.expose().as_bytes().ct_eq(offered).into()
}
