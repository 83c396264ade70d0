//! The web console's server: the page, which is built into the binary, and the JSON that it draws.
//!
//! Nothing that a feed sent is ever served as anything but a JSON string. The database is asked only while
//! someone is looking, and many viewers cost it little more than one.

mod cached;
mod findings;
mod page;
mod reply;
mod series;
mod tuning;

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, RawQuery, State};
use axum::middleware::map_response;
use axum::routing::get;
use feedlog_common::Kafka;
use feedlog_common::guard::Guard;
use feedlog_feeds::{FeedError, http_listener};
use feedlog_model::Pipeline;
use feedlog_model::config::{Address, ListenerTls, Secret};
use tokio::sync::watch;

use self::reply::{Failure, Reply};
use crate::live::{Picture, Watcher};

const DEFAULT_PORT: u16 = 7878;
const BODY_LIMIT_BYTES: usize = 64 << 10;

/// Who may do what.
#[derive(Debug, Default)]
pub struct Access {
    pub token: Option<Secret>,
    /// See [`Guard::hosts`].
    pub hosts: Vec<String>,
    pub read_only: bool,
    pub tls: Option<ListenerTls>,
}

struct Console {
    kafka: Kafka,
    pictures: watch::Receiver<Picture>,
    findings: findings::Findings,
    charts: series::Charts,
    controls: tuning::Controls,
}

/// Serves until the process ends, and returns the page's URL. Without an address, it is on loopback.
pub async fn serve(
    pipeline: &Pipeline,
    address: Option<SocketAddr>,
    access: Access,
) -> anyhow::Result<String> {
    let kafka = Kafka::new(pipeline)?;
    let console = Console {
        pictures: Watcher::spawn(pipeline)?,
        findings: findings::Findings::default(),
        charts: series::Charts::new(pipeline)?,
        controls: tuning::Controls::new(&kafka, access.read_only)?,
        kafka,
    };
    let api = Router::new()
        .route("/api/live", get(live))
        .route("/api/completeness", get(findings::completeness))
        .route("/api/dead-letters", get(findings::dead_letters))
        .route("/api/tables", get(series::tables))
        .route("/api/latest", get(series::latest))
        .route("/api/series", get(series::series))
        .route("/api/tuning", get(tuning::list).post(tuning::change))
        .layer(DefaultBodyLimit::max(BODY_LIMIT_BYTES))
        .with_state(Arc::new(console));
    // The page holds nothing of the pipeline's, and has to load before it can ask for the token.
    let page = match access.token {
        Some(_) => page::routes(),
        None => Guard { hosts: access.hosts.clone(), ..Guard::default() }.protect(page::routes()),
    };
    let api = Guard { hosts: access.hosts, token: access.token, ..Guard::default() }.protect(api);

    let bind = async |at: SocketAddr| {
        http_listener(pipeline, &Address { host: at.ip().to_string(), port: at.port() }, access.tls.as_ref())
            .await
    };
    let loopback = |port| SocketAddr::from(([127, 0, 0, 1], port));
    let (bound, listener) = match bind(address.unwrap_or(loopback(DEFAULT_PORT))).await {
        Err(FeedError::Listen { .. }) if address.is_none() => bind(loopback(0)).await?,
        bound => bound?,
    };
    tokio::spawn(axum::serve(listener, page.merge(api).layer(map_response(page::restrict))).into_future());
    Ok(format!("{}://{bound}", if access.tls.is_some() { "https" } else { "http" }))
}

/// The status, and the history after `since`.
async fn live(State(console): State<Arc<Console>>, query: RawQuery) -> Result<Reply, Failure> {
    let since_ms = Parameters::new(query).number("since")?.unwrap_or(i64::MIN);
    let mut picture = console.pictures.borrow().clone();
    picture.history.retain(|point| point.time_ms > since_ms);
    Reply::of(&picture)
}

/// A request's query string.
struct Parameters(HashMap<String, String>);

impl Parameters {
    fn new(RawQuery(query): RawQuery) -> Self {
        Self(url::form_urlencoded::parse(query.unwrap_or_default().as_bytes()).into_owned().collect())
    }

    fn text(&self, name: &str) -> Result<&str, Failure> {
        self.0.get(name).map(String::as_str).ok_or_else(|| Failure::refused(format!("`{name}` is missing")))
    }

    fn number(&self, name: &str) -> Result<Option<i64>, Failure> {
        let number = self.0.get(name).map(|text| text.parse()).transpose();
        number.map_err(|_| Failure::refused(format!("`{name}` must be a whole number")))
    }
}
