//! How the services encrypt their connections to Kafka and the database, and sign in there.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Cql, Kafka, Secret};
use crate::{Problem, short_form};

/// `true`, `false`, or PEM files.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(remote = "Self", default, deny_unknown_fields)]
#[schemars(!remote, extend("short" = { "type": "boolean" }))]
pub struct ClusterTls {
    #[serde(skip)]
    pub is_off: bool,
    /// The authorities to trust, in place of the system's.
    pub ca: Option<String>,
    /// Our certificate, for servers that ask for one.
    pub cert: Option<String>,
    /// The private key of `cert`.
    pub key: Option<String>,
    /// For `cql` only: a DNS name that every node's certificate must hold. Without it, a certificate must hold
    /// its node's IP address or a name from `nodes`.
    pub name: Option<String>,
}

short_form!(ClusterTls, |text: String| {
    let is_on = text.parse::<bool>().map_err(|_| "expected `true`, `false`, or `ca`, `cert` and `key`");
    is_on.map(|is_on| ClusterTls { is_off: !is_on, ..ClusterTls::default() })
});

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sasl {
    /// `scram-sha-512` by default.
    #[serde(default)]
    pub mechanism: Mechanism,
    /// The Kafka user.
    pub username: String,
    /// Write `${VAR}` or `${file:PATH}` to keep it out of the file.
    pub password: Secret,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum Mechanism {
    #[serde(rename = "plain", alias = "PLAIN")]
    Plain,
    #[serde(rename = "scram-sha-256", alias = "SCRAM-SHA-256")]
    ScramSha256,
    #[default]
    #[serde(rename = "scram-sha-512", alias = "SCRAM-SHA-512")]
    ScramSha512,
}

impl Kafka {
    /// `None` where connections are not encrypted.
    pub fn encryption(&self) -> Option<&ClusterTls> {
        self.tls.as_ref().filter(|tls| !tls.is_off)
    }

    pub(super) fn check(&self) -> Vec<Problem> {
        let sends_password = self.sasl.as_ref().is_some_and(|sasl| sasl.mechanism == Mechanism::Plain);
        let mut problems = check_tls("kafka", self.tls.as_ref(), sends_password);
        if self.tls.as_ref().is_some_and(|tls| tls.name.is_some()) {
            let message = "a broker's certificate must hold the name that it advertises; remove `name`";
            problems.push(Problem::new(["kafka", "tls", "name"], message));
        }
        if let Some(sasl) = &self.sasl {
            problems.extend(check_login(&["kafka", "sasl"], &sasl.username, &sasl.password));
        }
        if (self.tls.is_some() || self.sasl.is_some()) && self.settings.contains_key("security.protocol") {
            let message = "`tls` and `sasl` choose the protocol; remove this setting";
            problems.push(Problem::new(["kafka", "settings", "security.protocol"], message));
        }
        problems
    }
}

impl Cql {
    /// `None` where connections are not encrypted.
    pub fn encryption(&self) -> Option<&ClusterTls> {
        self.tls.as_ref().filter(|tls| !tls.is_off)
    }

    pub(super) fn check(&self) -> Vec<Problem> {
        let mut problems = check_tls("cql", self.tls.as_ref(), self.password.is_some());
        match (&self.username, &self.password) {
            (Some(username), Some(password)) => problems.extend(check_login(&["cql"], username, password)),
            (None, None) => {}
            _ => problems.push(Problem::new(["cql"], "`username` and `password` go together")),
        }
        problems
    }
}

fn check_tls(section: &str, tls: Option<&ClusterTls>, sends_password: bool) -> Vec<Problem> {
    let message = match tls {
        None if sends_password => {
            "the password would be sent unencrypted; add `tls: true`, or `tls: false` to allow that"
        }
        Some(tls) if tls.cert.is_some() != tls.key.is_some() => "`cert` and `key` go together",
        _ => return Vec::new(),
    };
    vec![Problem::new([section, "tls"], message)]
}

fn check_login(place: &[&str], username: &str, password: &Secret) -> Option<Problem> {
    let values = [("username", username), ("password", password.expose())];
    let (key, _) = values.iter().find(|(_, value)| value.is_empty() || value.contains(['\0', '\n']))?;
    Some(Problem::new(place.iter().chain([key]), format!("`{key}` must be one line, and not empty")))
}

#[cfg(test)]
mod tests {
    use crate::Pipeline;

    #[test]
    fn settings_that_would_leak_or_cannot_work_are_refused_without_showing_the_password() {
        let read = |yaml: &str| Pipeline::parse(&format!("{yaml}\nfeeds: {{ t: {{}} }}"), "p.yaml");
        for (yaml, cause) in [
            ("cql: { username: u, password: hunter2 }", "cql.tls: the password would be sent unencrypted"),
            ("kafka: { sasl: { mechanism: plain, username: u, password: hunter2 } }", "unencrypted"),
            ("cql: { tls: true, password: hunter2 }", "`username` and `password` go together"),
            ("cql: { tls: true, username: u, password: \"hunter2\\nx\" }", "cql.password: `password` must"),
            ("kafka: { tls: { cert: c.pem } }", "`cert` and `key` go together"),
            ("kafka: { tls: { name: b } }", "kafka.tls.name"),
            ("kafka: { tls: true, settings: { security.protocol: plaintext } }", "choose the protocol"),
            ("kafka: { tls: yes }", "expected `true`, `false`"),
            ("cql: { username: u, password: '${file:absent}' }", "line 1, cql.password: the file absent"),
        ] {
            let error = read(yaml).unwrap_err().to_string();
            assert!(error.contains(cause) && !error.contains("hunter2"), "{yaml}: {error}");
        }
        let open = read("cql: { tls: false, username: u, password: hunter2 }").unwrap();
        assert!(open.cql.encryption().is_none() && !format!("{open:?}").contains("hunter2"));
        assert!(read("cql: { tls: { ca: a.pem } }").unwrap().cql.encryption().is_some());
    }
}
