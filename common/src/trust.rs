//! Finds the PEM files of a TLS connection to Kafka or the database.
//!
//! OpenSSL is linked in, and so does not know where this system keeps its authorities.

use std::path::PathBuf;

use feedlog_model::config::ClusterTls;
use feedlog_model::{Pipeline, Problem, Problems};

/// Where macOS keeps them, which the probe does not try.
const MACOS_AUTHORITIES: &str = "/etc/ssl/cert.pem";

/// OpenSSL's words for the alerts with which a server refuses our certificate, or its absence.
pub const CERTIFICATE_REFUSED: &[&str] =
    &["certificate required", "bad certificate", "certificate unknown", "unknown ca"];

#[derive(Debug, Clone)]
pub struct TlsFiles {
    pub authorities: PathBuf,
    /// Our certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
}

impl TlsFiles {
    /// `section` is `kafka` or `cql`. Each file is read once, so that a mistake is found at start-up.
    pub fn find(pipeline: &Pipeline, section: &str, tls: &ClusterTls) -> Result<Self, Problems> {
        let problem = |key, message| pipeline.problems(vec![Problem::new([section, "tls", key], message)]);
        let file = |key, name: &Option<String>, label: &str| {
            let Some(path) = name.as_ref().map(|name| pipeline.resolve(name)) else { return Ok(None) };
            let cause = match std::fs::read(&path) {
                // The key itself in place of its path must not reach the message.
                _ if path.to_string_lossy().contains("-----") => "give the path of a PEM file".to_owned(),
                Err(error) => format!("cannot read {}: {error}", path.display()),
                Ok(bytes) if String::from_utf8_lossy(&bytes).contains(&format!("{label}-----")) => {
                    return Ok(Some(path));
                }
                Ok(_) => format!("{} holds no {} in PEM format", path.display(), label.to_lowercase()),
            };
            Err(problem(key, cause))
        };
        let system =
            || openssl_probe::probe().cert_file.or_else(|| std::fs::canonicalize(MACOS_AUTHORITIES).ok());
        let authorities = file("ca", &tls.ca, "CERTIFICATE")?.or_else(system).ok_or_else(|| {
            problem(
                "ca",
                "this system has no list of authorities; install `ca-certificates` or set `ca`".into(),
            )
        })?;
        let identity = file("cert", &tls.cert, "CERTIFICATE")?.zip(file("key", &tls.key, "PRIVATE KEY")?);
        Ok(Self { authorities, identity })
    }
}
