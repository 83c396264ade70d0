//! TLS for the feeds that dial out and for those that listen. Certificates are always verified.

use std::path::Path;
use std::sync::Arc;

use feedlog_model::Pipeline;
use feedlog_model::config::{Address, ListenerTls};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::server::WebPkiClientVerifier;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use crate::redial::{Lost, OPENING_TIMEOUT, dial};
use crate::{BoxError, FeedError};

pub(crate) trait Socket: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Socket for T {}

/// Connects, with TLS if there is a connector.
pub(crate) async fn open(address: &Address, tls: Option<&TlsConnector>) -> Result<Box<dyn Socket>, Lost> {
    let stream = dial(address).await?;
    let Some(tls) = tls else { return Ok(Box::new(stream)) };
    let handshake = async {
        let connecting = tls.connect(ServerName::try_from(address.host.clone())?, stream);
        Ok::<_, BoxError>(tokio::time::timeout(OPENING_TIMEOUT, connecting).await??)
    };
    match handshake.await {
        Ok(stream) => Ok(Box::new(stream)),
        Err(error) => Err(Lost::Retry(format!("the handshake with {address} failed: {error}"))),
    }
}

#[allow(deprecated, reason = "ring lacks only post-quantum key exchange, and builds with a bare C compiler")]
pub(crate) fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// Trusts the platform's authorities and those in the PEM file `ca`. `identity` is our own certificate and key.
pub(crate) fn connector(
    ca: Option<&Path>,
    identity: Option<(&Path, &Path)>,
) -> Result<TlsConnector, FeedError> {
    let extra = ca.map(certificates).transpose()?.unwrap_or_default();
    let provider = Arc::new(provider());
    let verifier = rustls_platform_verifier::Verifier::new_with_extra_roots(extra, provider.clone());
    let config = rustls::ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(FeedError::other)?
        // This is how rustls takes any verifier but its own; this one checks chain and name.
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier.map_err(FeedError::other)?));
    let config = match identity {
        Some((cert, key)) => {
            config.with_client_auth_cert(certificates(cert)?, private_key(key)?).map_err(FeedError::other)?
        }
        None => config.with_no_client_auth(),
    };
    Ok(Arc::new(config).into())
}

pub(crate) fn acceptor(pipeline: &Pipeline, settings: &ListenerTls) -> Result<TlsAcceptor, FeedError> {
    let provider = Arc::new(provider());
    let verifier = match &settings.client_ca {
        None => WebPkiClientVerifier::no_client_auth(),
        Some(ca) => {
            let mut roots = rustls::RootCertStore::empty();
            roots.add_parsable_certificates(certificates(&pipeline.resolve(ca))?);
            let verifier =
                WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build();
            verifier.map_err(|error| FeedError::other(format!("cannot use {ca}: {error}")))?
        }
    };
    let (chain, key) =
        (certificates(&pipeline.resolve(&settings.cert))?, private_key(&pipeline.resolve(&settings.key))?);
    let config = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_client_cert_verifier(verifier).with_single_cert(chain, key))
        .map_err(|error| {
            FeedError::other(format!("cannot use {} with {}: {error}", settings.cert, settings.key))
        })?;
    Ok(Arc::new(config).into())
}

fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>, FeedError> {
    CertificateDer::pem_file_iter(file).and_then(Iterator::collect).map_err(unreadable(file))
}

fn private_key(file: &Path) -> Result<PrivateKeyDer<'static>, FeedError> {
    PrivateKeyDer::from_pem_file(file).map_err(unreadable(file))
}

fn unreadable(file: &Path) -> impl FnOnce(pem::Error) -> FeedError {
    move |error| FeedError::other(format!("cannot read {}: {error}", file.display()))
}
