//! HTTP requests to the product's listeners.

use reqwest::header::HeaderMap;
use reqwest::{Client, RequestBuilder};

use crate::wait::PATIENCE;

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

pub async fn get(url: &str) -> reqwest::Result<Reply> {
    get_with(url, &[]).await
}

pub async fn get_with(url: &str, headers: &[(&str, &str)]) -> reqwest::Result<Reply> {
    send(client().get(url), headers).await
}

pub async fn post(url: &str, headers: &[(&str, &str)], body: impl Into<Vec<u8>>) -> reqwest::Result<Reply> {
    send(client().post(url).body(body.into()), headers).await
}

#[expect(deprecated, reason = "the client needs some provider, and never uses it")]
fn client() -> Client {
    // It fails when another test has already installed one.
    let _ = rustls::crypto::ring::default_provider().install_default();
    // Nothing here speaks TLS, and reading the system's certificates is slow.
    Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE).build().unwrap()
}

async fn send(request: RequestBuilder, headers: &[(&str, &str)]) -> reqwest::Result<Reply> {
    let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    let response = request.send().await?;
    let (status, headers) = (response.status().as_u16(), response.headers().clone());
    Ok(Reply { status, headers, body: response.text().await? })
}
