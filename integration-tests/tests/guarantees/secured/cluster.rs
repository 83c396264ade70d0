//! A sandbox with TLS, passwords and authorization switched on, and its administrator's tools.

use std::fs;
use std::path::Path;

use feedlog_integration_tests::{OwnServers, until};
use feedlog_sandbox::{Extra, free_port};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use scylla::client::session::Session;
use scylla::client::session_builder::SessionBuilder;
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

/// Every password in these tests begins with it, and no output may hold it.
pub const SECRET: &str = "hunter2";

#[derive(Clone, Copy)]
pub enum Resource {
    Topic = 2,
    Group = 3,
}

#[derive(Clone, Copy)]
pub enum Right {
    Read = 3,
    Write = 4,
    Describe = 8,
}

/// The servers' certificate is for `localhost`, and holds no address.
pub struct Cluster {
    pub servers: OwnServers,
    /// The broker's port for client certificates.
    pub mutual: u16,
    /// Its port for TLS with PLAIN or SCRAM-SHA-512.
    pub sasl_tls: u16,
    /// Its port for SCRAM-SHA-256 without TLS.
    pub sasl_only: u16,
    superuser: Session,
    keys: TempDir,
}

impl Cluster {
    pub async fn start() -> Self {
        let keys = tempfile::tempdir().unwrap();
        issue(keys.path(), "ca", &["localhost", "processor"]);
        issue(keys.path(), "other-ca", &["stranger"]);
        let [mutual, sasl_tls, sasl_only] = [(); 3].map(|()| free_port().unwrap());
        let dir = keys.path().display();
        let secured =
            format!("MUTUAL://localhost:{mutual},SIGNIN://localhost:{sasl_tls},OPEN://localhost:{sasl_only}");
        let scram = "sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;";
        let kafka = format!(
            "listeners=PLAINTEXT://127.0.0.1:{{port}},CONTROLLER://127.0.0.1:{{controller_port}},{secured}
             advertised.listeners=PLAINTEXT://127.0.0.1:{{port}},{secured}
             listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,MUTUAL:SSL,SIGNIN:SASL_SSL,OPEN:SASL_PLAINTEXT
             ssl.keystore.type=PEM
             ssl.keystore.location={dir}/localhost.both
             ssl.truststore.type=PEM
             ssl.truststore.location={dir}/ca.pem
             listener.name.mutual.ssl.client.auth=required
             listener.name.signin.sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512
             listener.name.signin.scram-sha-512.{scram}
             listener.name.signin.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_admin=\"{SECRET}-admin\";
             listener.name.open.sasl.enabled.mechanisms=SCRAM-SHA-256
             listener.name.open.scram-sha-256.{scram}
             authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
             super.users=User:ANONYMOUS;User:admin\n"
        );
        let users = [(512, "ingest"), (256, "reader")].map(|(bits, user)| {
            format!("--add-scram=SCRAM-SHA-{bits}=[name={user},password={SECRET}-{user}]")
        });
        // The superuser's connection is not encrypted. One that is must show a certificate.
        let cassandra = format!(
            "authenticator: PasswordAuthenticator\nauthorizer: CassandraAuthorizer\n\
             client_encryption_options: {{ enabled: true, optional: true, require_client_auth: true, \
             keystore: '{dir}/localhost.both', truststore: '{dir}/ca.pem', \
             ssl_context_factory: {{ class_name: org.apache.cassandra.security.PEMBasedSslContextFactory }} }}\n"
        );
        let servers = OwnServers::configured(Extra { kafka, kafka_format: users.into(), cassandra }).await;

        let mut superuser = None;
        until("the database has its superuser", async || {
            let builder = SessionBuilder::new().known_node(servers.cql()).user("cassandra", "cassandra");
            superuser = builder.fetch_schema_metadata(false).build().await.ok();
            superuser.is_some()
        })
        .await;
        Self { servers, mutual, sasl_tls, sasl_only, superuser: superuser.unwrap(), keys }
    }

    /// Fills in the ports and `{keys}`, the folder of `NAME.pem` and `NAME.key`.
    pub fn fill(&self, text: &str) -> String {
        let cql = self.servers.database.address().port();
        let ports = [
            ("{mutual}", self.mutual),
            ("{sasl_tls}", self.sasl_tls),
            ("{sasl_only}", self.sasl_only),
            ("{cql}", cql),
        ];
        let text = text.replace("{keys}", self.keys.path().to_str().unwrap()).replace("{secret}", SECRET);
        ports.iter().fold(text, |text, (name, port)| text.replace(name, &port.to_string()))
    }

    pub async fn cql(&self, statement: &str) {
        let mut statement = scylla::statement::Statement::new(self.fill(statement));
        statement.set_request_timeout(Some(std::time::Duration::from_secs(120)));
        self.superuser.query_unpaged(statement, ()).await.unwrap();
    }

    /// Adds an ACL; a `name` that ends in a dot is a prefix. rdkafka has no call for it, so this sends
    /// CreateAcls in version 1.
    pub async fn allow(&self, user: &str, right: Right, resource: Resource, name: &str) {
        const HEADER: &[u8] = &[0, 30, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1];
        const ALLOW: u8 = 3;
        let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
        let (pattern, user) = (if name.ends_with('.') { 4 } else { 3 }, text(&format!("User:{user}")));
        let request =
            [HEADER, &[resource as u8], &text(name), &[pattern], &user, &text("*"), &[right as u8, ALLOW]]
                .concat();
        let mut broker = TcpStream::connect(self.servers.kafka()).await.unwrap();
        broker.write_all(&[&(request.len() as u32).to_be_bytes()[..], &request].concat()).await.unwrap();
        let mut reply = [0; 18];
        broker.read_exact(&mut reply).await.unwrap();
        assert_eq!(reply[16..], [0, 0], "the error code");
    }
}

/// Writes an authority, and a certificate and key that it signed for each name.
fn issue(dir: &Path, authority: &str, names: &[&str]) {
    let named = |name: &str| {
        let mut params = CertificateParams::new([name.to_owned()]).unwrap();
        params.distinguished_name.push(DnType::CommonName, name);
        params
    };
    let mut params = named(authority);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    fs::write(dir.join(format!("{authority}.pem")), issuer.pem()).unwrap();
    for name in names {
        let key = KeyPair::generate().unwrap();
        let (cert, key) = (named(name).signed_by(&key, &issuer).unwrap().pem(), key.serialize_pem());
        for (kind, text) in [("both", format!("{key}{cert}")), ("pem", cert), ("key", key)] {
            fs::write(dir.join(format!("{name}.{kind}")), text).unwrap();
        }
    }
}
