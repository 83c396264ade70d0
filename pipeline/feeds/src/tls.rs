//! TLS for the feeds that dial out. Certificates are always verified.

use std::path::Path;
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tokio_rustls::TlsConnector;

use crate::FeedError;

#[allow(deprecated, reason = "ring lacks only post-quantum key exchange, and builds with a bare C compiler")]
pub(crate) fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// Trusts the platform's authorities and those in the PEM file `ca`.
pub(crate) fn connector(ca: Option<&Path>) -> Result<TlsConnector, FeedError> {
    let read = |ca: &Path| {
        let roots = CertificateDer::pem_file_iter(ca).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        roots.map_err(|error| FeedError::other(format!("cannot read {}: {error}", ca.display())))
    };
    let extra = ca.map(read).transpose()?.unwrap_or_default();
    let provider = Arc::new(provider());
    let verifier = rustls_platform_verifier::Verifier::new_with_extra_roots(extra, provider.clone());
    let config = rustls::ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(FeedError::other)?
        // This is how rustls takes any verifier but its own; this one checks chain and name.
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier.map_err(FeedError::other)?))
        .with_no_client_auth();
    Ok(Arc::new(config).into())
}
