//! Opens the session: TLS, signing in, and saying which of them failed.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use feedlog_common::trust::TlsFiles;
use feedlog_model::Pipeline;
use feedlog_model::config::ClusterTls;
use openssl::pkey::PKey;
use openssl::ssl::{SslConnector, SslConnectorBuilder, SslMethod, SslVerifyMode, SslVersion};
use openssl::x509::store::X509StoreBuilder;
use openssl::x509::{X509Ref, X509VerifyResult};
use scylla::client::execution_profile::ExecutionProfile;
use scylla::client::session::Session;
use scylla::client::session_builder::SessionBuilder;
use scylla::policies::retry::DefaultRetryPolicy;
use scylla::statement::Consistency;

use super::CqlError;

/// OpenSSL's `X509_V_ERR_IP_ADDRESS_MISMATCH`.
const IP_ADDRESS_MISMATCH: i32 = 64;

/// Why a node's certificate was not accepted. The handshake's own error does not say.
type Rejection = Arc<OnceLock<&'static str>>;

pub(super) async fn session(pipeline: &Pipeline) -> Result<Session, CqlError> {
    let (cql, rejection) = (&pipeline.cql, Rejection::default());
    let nodes = cql.nodes.join(",");
    let profile = ExecutionProfile::builder()
        .consistency(Consistency::LocalQuorum)
        .request_timeout(Some(Duration::from_secs(15)))
        .retry_policy(Arc::new(DefaultRetryPolicy::new()));
    let mut builder = SessionBuilder::new()
        .known_nodes(nodes.split(',').map(str::trim))
        .default_execution_profile_handle(profile.build().into_handle())
        .keyspaces_to_fetch([pipeline.keyspace()]);
    if let Some(datacenter) = &cql.datacenter {
        builder = builder.prefer_datacenter(datacenter.clone());
    }
    if let (Some(username), Some(password)) = (&cql.username, &cql.password) {
        builder = builder.user(username, password.expose());
    }
    if let Some(tls) = cql.encryption() {
        let files = TlsFiles::find(pipeline, "cql", tls).map_err(CqlError::refused)?;
        let connector = connector(&files, tls, &nodes, rejection.clone())
            .map_err(|error| CqlError::refused(format!("cannot use the files of `cql.tls`: {error}")))?;
        builder = builder.tls_context(Some(connector));
    }
    // A frozen server accepts the connection and then says nothing.
    match tokio::time::timeout(Duration::from_secs(10), builder.build()).await {
        Ok(connected) => {
            connected.map_err(|error| CqlError::connecting(&nodes, &error, rejection.get().copied()))
        }
        Err(elapsed) => Err(CqlError::unreachable(&nodes, elapsed)),
    }
}

fn connector(
    files: &TlsFiles,
    tls: &ClusterTls,
    nodes: &str,
    rejection: Rejection,
) -> Result<SslConnectorBuilder, Box<dyn std::error::Error>> {
    let mut connector = SslConnector::builder(SslMethod::tls_client())?;
    connector.set_min_proto_version(Some(SslVersion::TLS1_2))?;
    connector.set_cert_store(X509StoreBuilder::new()?.build());
    connector.set_ca_file(&files.authorities)?;
    if let Some((cert, key)) = &files.identity {
        connector.set_certificate_chain_file(cert)?;
        // Without a passphrase given, OpenSSL would ask for one at the terminal.
        let key = PKey::private_key_from_pem_passphrase(&std::fs::read(key)?, b"");
        connector.set_private_key(&*key.map_err(|_| "`key` is damaged or encrypted")?)?;
        connector.check_private_key()?;
    }
    let names: Vec<String> = match &tls.name {
        Some(name) => {
            connector.verify_param_mut().set_host(name)?;
            vec![name.clone()]
        }
        None => {
            nodes.split(',').map(|node| node.trim().split(':').next().unwrap_or(node).to_owned()).collect()
        }
    };
    // The driver knows nodes only by address, and has OpenSSL look for that in the certificate.
    connector.set_verify_callback(SslVerifyMode::PEER, move |is_valid, check| {
        if is_valid {
            return true;
        }
        let is_named = check.error().as_raw() == IP_ADDRESS_MISMATCH
            && check.current_cert().is_some_and(|cert| names.iter().any(|name| holds(cert, name)));
        if is_named {
            check.set_error(X509VerifyResult::OK);
        } else {
            rejection.get_or_init(|| check.error().error_string());
        }
        is_named
    });
    Ok(connector)
}

fn holds(cert: &X509Ref, name: &str) -> bool {
    let held = cert.subject_alt_names();
    held.iter().flatten().filter_map(|held| held.dnsname()).any(|pattern| covers(pattern, name))
}

/// A wildcard stands for exactly one label, the first.
fn covers(pattern: &str, name: &str) -> bool {
    if name.parse::<std::net::IpAddr>().is_ok() {
        return false;
    }
    match (pattern.strip_prefix("*."), name.split_once('.')) {
        (Some(domain), Some((_, rest))) => domain.contains('.') && domain.eq_ignore_ascii_case(rest),
        _ => pattern.eq_ignore_ascii_case(name),
    }
}

#[cfg(test)]
mod tests {
    use super::covers;

    #[test]
    fn a_wildcard_covers_one_label_of_a_dns_name() {
        assert!(covers("db.example.com", "DB.example.com") && covers("*.example.com", "db.example.com"));
        for (pattern, name) in [
            ("*.example.com", "example.com"),
            ("*.example.com", "a.db.example.com"),
            ("*.com", "example.com"),
            ("*.0.0.1", "127.0.0.1"),
            ("db.example.com", "db.example.com.net"),
        ] {
            assert!(!covers(pattern, name), "{pattern} {name}");
        }
    }
}
