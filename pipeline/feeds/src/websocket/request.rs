//! What one connection asks for: the URL, the headers and the opening, with their templates filled.

use std::collections::{HashMap, VecDeque};
use std::path::Path;
use std::process::Stdio;

use feedlog_model::config::{Variables, WebSocket};
use feedlog_model::id::hash_parts;
use serde_json::Value;
use tokio::io::AsyncReadExt;
use url::Url;

use super::talk::Step;
use crate::error::BoxError;
use crate::redial::{Lost, OPENING_TIMEOUT};
use crate::template::{fill, json_part, position_part, url_part, with_symbols};

const MAX_VARIABLES_BYTES: u64 = 64 << 10;
/// The values of JSON fields whose names contain one of these are taken for credentials.
const SECRET_NAMES: [&str; 6] = ["key", "secret", "token", "sign", "pass", "auth"];
/// A shorter text is no credential, and hiding it would garble a venue's words.
const SHORTEST_SECRET_BYTES: usize = 6;
const LONGEST_QUOTE_CHARS: usize = 400;

/// One sub-flow's share of the symbols.
pub(super) struct Subscription {
    /// With the symbols, and without the variables.
    pub url: Url,
    url_template: String,
    symbols: Vec<String>,
}

impl Subscription {
    pub fn new(settings: &WebSocket, subflow: usize) -> Result<Self, url::ParseError> {
        let symbols: Vec<_> =
            settings.symbols.iter().skip(subflow).step_by(settings.connections as usize).cloned().collect();
        let listed =
            symbols.iter().map(|symbol| url_part(symbol)).collect::<Vec<_>>().join(&settings.separator);
        let url_template =
            fill(settings.url.expose(), |name| matches!(name, "symbols" | "symbol").then(|| listed.clone()));
        Ok(Self { url: url_template.parse()?, url_template, symbols })
    }

    /// Names the stream that a position belongs to. The host is left out, as a source may move.
    pub fn fingerprint(&self) -> u64 {
        hash_parts(&[self.url.path().as_bytes(), self.symbols.join("\n").as_bytes()]) as u64
    }

    /// The request of a connection that resumes after a position, or subscribes afresh.
    pub async fn request(
        &self,
        settings: &WebSocket,
        folder: &Path,
        resumed: Option<&str>,
    ) -> Result<Request, Lost> {
        let variables = match &settings.variables {
            Some(variables) => tokio::time::timeout(OPENING_TIMEOUT, run(variables, folder))
                .await
                .unwrap_or_else(|late| Err(late.into()))
                .map_err(|error| Lost::Retry(format!("the `variables` command failed: {error}")))?,
            None => HashMap::new(),
        };
        let in_text = |name: &str| {
            let position = resumed.and_then(|position| position_part(name, position));
            position.or_else(|| variables.get(name).map(|value| json_part(value)))
        };
        let steps = if resumed.is_some() { &settings.resume } else { &settings.subscribe };
        let steps = steps.iter().map(|step| {
            let texts = step
                .send
                .iter()
                .flat_map(|text| with_symbols(text.expose(), &self.symbols, &settings.separator));
            Step { texts: texts.map(|text| fill(&text, in_text)).collect(), expect: step.expect.clone() }
        });
        let headers = settings
            .headers
            .iter()
            .map(|(name, value)| (name.clone(), fill(value.expose(), |name| variables.get(name).cloned())));
        let url = fill(&self.url_template, |name| variables.get(name).map(|value| url_part(value)));
        let request = Request {
            url: url.parse().map_err(|error| Lost::Retry(format!("the variables spoil the URL: {error}")))?,
            headers: headers.collect(),
            steps: steps.collect(),
            variables: variables.into_values().collect(),
        };
        match request.headers.iter().find(|(_, value)| value.contains(char::is_control)) {
            Some((name, _)) => {
                Err(Lost::Retry(format!("a variable puts a control character into the header {name}")))
            }
            None => Ok(request),
        }
    }
}

/// No error shows what the command printed. Its standard error is ours.
async fn run(variables: &Variables, folder: &Path) -> Result<HashMap<String, String>, BoxError> {
    let mut words = variables.command.iter().map(|word| word.expose());
    let mut command = tokio::process::Command::new(words.next().unwrap_or_default());
    command.args(words).current_dir(folder).stdin(Stdio::null()).stdout(Stdio::piped()).kill_on_drop(true);
    let (mut child, mut printed) = (command.spawn()?, Vec::new());
    if let Some(stdout) = child.stdout.take() {
        stdout.take(MAX_VARIABLES_BYTES).read_to_end(&mut printed).await?;
    }
    let status = child.wait().await?;
    if !status.success() {
        return Err(status.to_string().into());
    }
    let values: HashMap<String, &serde_json::value::RawValue> =
        serde_json::from_slice(&printed).map_err(|_| "it must print one JSON object, of 64 KiB at most")?;
    let text = |json: &str| serde_json::from_str(json).unwrap_or_else(|_| json.to_owned());
    Ok(values.into_iter().map(|(name, value)| (name, text(value.get()))).collect())
}

pub(super) struct Request {
    pub url: Url,
    pub headers: Vec<(String, String)>,
    pub steps: VecDeque<Step>,
    variables: Vec<String>,
}

impl Request {
    pub fn secrets(&self) -> Secrets {
        let mut secrets = self.variables.clone();
        secrets
            .extend(self.headers.iter().flat_map(|(_, value)| value.rsplit(' ').next()).map(str::to_owned));
        secrets.extend(self.url.query_pairs().map(|(_, value)| value.into_owned()));
        let sent =
            self.steps.iter().flat_map(|step| &step.texts).filter_map(|text| serde_json::from_str(text).ok());
        sent.for_each(|json| find_credentials(&json, false, &mut secrets));
        secrets.retain(|secret| secret.len() >= SHORTEST_SECRET_BYTES);
        Secrets(secrets)
    }
}

fn find_credentials(json: &Value, secret: bool, found: &mut Vec<String>) {
    match json {
        Value::String(text) if secret => found.push(text.clone()),
        Value::Array(elements) => {
            elements.iter().for_each(|element| find_credentials(element, secret, found))
        }
        Value::Object(fields) => fields.iter().for_each(|(name, value)| {
            find_credentials(
                value,
                SECRET_NAMES.iter().any(|word| name.to_lowercase().contains(word)),
                found,
            );
        }),
        _ => {}
    }
}

/// What we told a venue that its complaints may echo.
pub(super) struct Secrets(Vec<String>);

impl Secrets {
    pub fn are_in(&self, message: &[u8]) -> bool {
        self.0.iter().any(|secret| memchr::memmem::find(message, secret.as_bytes()).is_some())
    }

    /// A venue's words as a log or a terminal may show them.
    pub fn quote(&self, words: &[u8]) -> String {
        let words = String::from_utf8_lossy(words).into_owned();
        let hidden = self.0.iter().fold(words, |words, secret| words.replace(secret, "<secret>"));
        hidden.chars().take(LONGEST_QUOTE_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect()
    }
}
