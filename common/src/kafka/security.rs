//! TLS and SASL settings, and finding out why the brokers will not talk to us.
//!
//! librdkafka answers a wrong password or certificate with a timeout, and tells the cause only to a client
//! that is polled. So a question that stays unanswered gets a second client, which only listens.

use std::pin::pin;
use std::sync::atomic::Ordering;
use std::time::Duration;

use feedlog_model::config::Mechanism;
use feedlog_model::{Pipeline, Problems};
use parking_lot::Mutex;
use rdkafka::ClientContext;
use rdkafka::error::{KafkaError as ClientError, RDKafkaErrorCode as Code};
use rdkafka::producer::{BaseProducer, DeliveryResult, Producer, ProducerContext};
use tokio::time::{sleep, timeout};

use super::{Client, Kafka, KafkaError};
use crate::trust::{CERTIFICATE_REFUSED, TlsFiles};

/// How long a question may take before its cause is looked for.
const SUSPICION: Duration = Duration::from_secs(1);
const LISTEN_EVERY: Duration = Duration::from_millis(50);

/// The client settings for `kafka.tls` and `kafka.sasl`.
pub(super) fn settings(pipeline: &Pipeline) -> Result<Vec<(&'static str, String)>, Problems> {
    let (tls, sasl) = (pipeline.kafka.encryption(), pipeline.kafka.sasl.as_ref());
    let protocol = match (tls, sasl) {
        (None, None) => "plaintext",
        (Some(_), None) => "ssl",
        (None, Some(_)) => "sasl_plaintext",
        (Some(_), Some(_)) => "sasl_ssl",
    };
    // `probe` finds the system's authorities where `kafka.settings` turns TLS on.
    let mut settings = vec![("security.protocol", protocol.into()), ("ssl.ca.location", "probe".into())];
    if let Some(tls) = tls {
        let TlsFiles { authorities, identity } = TlsFiles::find(pipeline, "kafka", tls)?;
        let ours =
            identity.map(|(cert, key)| [("ssl.certificate.location", cert), ("ssl.key.location", key)]);
        let files = ours.into_iter().flatten().chain([("ssl.ca.location", authorities)]);
        settings.extend(files.map(|(key, path)| (key, path.display().to_string())));
        settings.push(("enable.ssl.certificate.verification", "true".into()));
        settings.push(("ssl.endpoint.identification.algorithm", "https".into()));
    }
    if let Some(sasl) = sasl {
        let mechanism = match sasl.mechanism {
            Mechanism::Plain => "PLAIN",
            Mechanism::ScramSha256 => "SCRAM-SHA-256",
            Mechanism::ScramSha512 => "SCRAM-SHA-512",
        };
        settings.push(("sasl.mechanisms", mechanism.into()));
        settings.push(("sasl.username", sasl.username.clone()));
        settings.push(("sasl.password", sasl.password.expose().into()));
    }
    Ok(settings)
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Cause {
    /// The client's own words, where nothing better is known.
    Vague(String),
    /// It explains a failure, and may also be a passing fault of one broker.
    Possible(String),
    /// Waiting will not help.
    Certain(String),
}

impl Cause {
    fn of(code: Code, reason: &str) -> Option<Self> {
        let said = reason.split(" (after ").next().unwrap_or(reason);
        let says = |words: &[&str]| words.iter().any(|word| said.contains(word));
        let certain = |cause: &str| Some(Self::Certain(format!("{cause} ({said})")));
        match code {
            Code::Authentication if says(&["mechanism", "SASL handshake"]) && !says(&["credentials"]) => {
                certain("it does not offer this way to sign in; check `kafka.sasl.mechanism`")
            }
            Code::Authentication if says(&["authentication error", "Authentication failed"]) => {
                certain("it refused the user name or password; check `kafka.sasl`")
            }
            _ if says(&["certificate verify failed"]) => certain(
                "its certificate is from an unknown authority, is for another name or has expired; \
                 check `kafka.tls.ca` and `kafka.brokers`",
            ),
            _ if says(CERTIFICATE_REFUSED) => {
                certain("it wants a client certificate that it trusts; check `kafka.tls.cert`")
            }
            Code::Authentication | Code::SSL | Code::BrokerTransportFailure
                if says(&["security.protocol", "SSL handshake", "SASL", "Disconnected"]) =>
            {
                let cause = "if it is up, it may expect other `kafka.tls` or `kafka.sasl` settings";
                Some(Self::Possible(format!("{cause} ({said})")))
            }
            Code::AllBrokersDown => None,
            _ => Some(Self::Vague(said.to_owned())),
        }
    }
}

#[derive(Default)]
struct Listener(Mutex<Option<Cause>>);

impl Listener {
    fn hear(&self, code: Code, reason: &str) {
        let mut heard = self.0.lock();
        *heard = heard.take().max(Cause::of(code, reason));
    }
}

impl ClientContext for Listener {
    fn error(&self, error: ClientError, reason: &str) {
        self.hear(error.rdkafka_error_code().unwrap_or(Code::Unknown), reason);
    }

    /// A broker that hangs up is only logged.
    fn log(&self, _: rdkafka::config::RDKafkaLogLevel, facility: &str, line: &str) {
        if facility == "FAIL" {
            self.hear(Code::BrokerTransportFailure, line.split_once("]: ").map_or(line, |(_, said)| said));
        }
    }
}

impl ProducerContext for Listener {
    type DeliveryOpaque = ();

    fn delivery(&self, _: &DeliveryResult<'_>, (): ()) {}
}

impl Kafka {
    /// Waits for the answer to a question that any broker can give, or for the reason why none comes.
    pub(super) async fn answer<R>(
        &self,
        question: impl Future<Output = Result<R, ClientError>>,
    ) -> Result<R, KafkaError> {
        let mut question = pin!(question);
        let outcome = match timeout(SUSPICION, &mut question).await {
            Ok(Ok(answer)) => Ok(answer),
            Ok(Err(error)) => {
                self.look_into(async {
                    sleep(SUSPICION).await;
                    Err(error)
                })
                .await
            }
            Err(_) => self.look_into(question).await,
        };
        if outcome.is_ok() {
            self.was_admitted.store(true, Ordering::Relaxed);
        }
        outcome
    }

    async fn look_into<R>(
        &self,
        question: impl Future<Output = Result<R, ClientError>>,
    ) -> Result<R, KafkaError> {
        let mut config = self.client(&[], &[("enable.sparse.connections", "false")]);
        config.set_log_level(rdkafka::config::RDKafkaLogLevel::Info);
        let client =
            config.create_with_context(Listener::default()).map_err(self.failed("take our settings"))?;
        let client: Client<BaseProducer<Listener>> = Client::new(client);
        let heard = || client.context().0.lock().clone();
        let unreachable = |cause| KafkaError::Unreachable { brokers: self.brokers().to_owned(), cause };
        let mut question = pin!(question);
        loop {
            let outcome = timeout(LISTEN_EVERY, &mut question).await;
            // One call serves one event.
            (0..16).for_each(|_| client.poll(Duration::ZERO));
            match (outcome, heard()) {
                (Ok(Ok(answer)), _) => return Ok(answer),
                (_, Some(Cause::Certain(cause))) => {
                    let error = unreachable(cause);
                    // A running service has only its own timeouts to report otherwise.
                    if self.was_admitted.swap(false, Ordering::Relaxed) {
                        tracing::error!("{error}");
                    }
                    return Err(error);
                }
                (Ok(Err(_)), Some(Cause::Possible(cause) | Cause::Vague(cause))) => {
                    return Err(unreachable(cause));
                }
                (Ok(Err(error)), None) => return Err(self.failed("answer")(error)),
                (Err(_), _) => {}
            }
        }
    }
}
