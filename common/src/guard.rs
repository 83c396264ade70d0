//! Keeps web pages of other origins, and callers without the token, away from an HTTP listener.
//!
//! A page can reach a listener in two ways. It can call it by its address, and the browser then says so in
//! `Origin` or `Sec-Fetch-Site`. Or it can point its own name at the listener's address, and that name is
//! then in `Host`. No CORS header is ever sent.

use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use feedlog_model::config::Secret;

#[derive(Debug, Clone, Default)]
pub struct Guard {
    /// Names that the listener answers to, besides addresses and names that public DNS cannot hold.
    pub hosts: Vec<String>,
    /// Whether a client that is no browser may use any name, as Prometheus does with a service's.
    pub any_host_for_programs: bool,
    /// Wanted as `Authorization: Bearer TOKEN`.
    pub token: Option<Secret>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
enum Refusal {
    #[error("this listener does not answer to that host name; use its address")]
    Host,
    #[error("requests from pages of another origin are refused")]
    Origin,
    #[error("send the token as `Authorization: Bearer TOKEN`")]
    Token,
}

impl Guard {
    /// Puts the guard before every route that `routes` has so far.
    pub fn protect<S: Clone + Send + Sync + 'static>(self, routes: Router<S>) -> Router<S> {
        routes.layer(from_fn_with_state(Arc::new(self), admit))
    }

    fn check(&self, method: &Method, headers: &HeaderMap) -> Result<(), Refusal> {
        let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or("?"));
        let host = text("host").unwrap_or_default();
        let is_own =
            |origin: &str| origin.split_once("://").is_some_and(|(_, at)| at.eq_ignore_ascii_case(host));
        // Following a link to us shows the page to the person, and nothing to the site with the link.
        let is_link = method == Method::GET && text("sec-fetch-dest") == Some("document");
        let is_foreign = text("sec-fetch-site").is_some_and(|site| !matches!(site, "same-origin" | "none"));
        if text("origin").is_some_and(|origin| !is_own(origin)) || (is_foreign && !is_link) {
            return Err(Refusal::Origin);
        }
        if let Some(token) = &self.token {
            // A page that points its name at us does not have the token, so any name will do.
            let fits = token.is_borne_by(text("authorization").unwrap_or_default());
            return if fits { Ok(()) } else { Err(Refusal::Token) };
        }
        // A page can change these headers, and cannot remove them.
        let is_browser = text("accept-language").is_some()
            || text("user-agent").is_some_and(|name| name.starts_with("Mozilla"));
        if (self.any_host_for_programs && !is_browser) || self.answers_to(host) {
            Ok(())
        } else {
            Err(Refusal::Host)
        }
    }

    fn answers_to(&self, host: &str) -> bool {
        let Ok(authority) = host.parse::<Authority>() else { return false };
        let name = authority.host().to_ascii_lowercase();
        !name.contains('.')
            || name.starts_with('[')
            || name.parse::<Ipv4Addr>().is_ok()
            || name.ends_with(".localhost")
            || self.hosts.iter().any(|known| known.eq_ignore_ascii_case(&name))
    }
}

async fn admit(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    match guard.check(request.method(), request.headers()) {
        Ok(()) => next.run(request).await,
        Err(refusal @ Refusal::Token) => {
            (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], format!("{refusal}\n"))
                .into_response()
        }
        Err(refusal @ (Refusal::Host | Refusal::Origin)) => {
            (StatusCode::FORBIDDEN, format!("{refusal}\n")).into_response()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn get(guard: &Guard, headers: &[(&'static str, &str)]) -> Result<(), Refusal> {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        guard.check(&Method::GET, &headers.collect())
    }

    #[test]
    fn a_name_that_anyone_could_point_at_us_is_refused_unless_it_is_listed() {
        let guard = Guard { hosts: vec!["Desk.example".into()], ..Guard::default() };
        for host in ["127.0.0.1:80", "[::1]:80", "localhost:80", "10.1.2.3", "pod-0:80", "desk.example:80"] {
            assert_eq!(get(&guard, &[("host", host)]), Ok(()), "{host}");
        }
        for host in ["other.example", "127.0.0.1.other.example", "localhost.other.example:80", ""] {
            assert_eq!(get(&guard, &[("host", host)]), Err(Refusal::Host), "{host}");
        }
    }

    #[test]
    fn prometheus_may_use_a_service_name_and_a_browser_may_not() {
        let guard = Guard { any_host_for_programs: true, ..Guard::default() };
        let host = ("host", "ingest.market.svc:9464");
        assert_eq!(get(&guard, &[host, ("user-agent", "Prometheus/3.5.0")]), Ok(()));
        assert_eq!(get(&guard, &[host, ("user-agent", "Mozilla/5.0")]), Err(Refusal::Host));
        assert_eq!(get(&guard, &[host, ("user-agent", "x"), ("accept-language", "")]), Err(Refusal::Host));
    }

    #[test]
    fn another_origin_may_only_link_to_us() {
        let (guard, host) = (Guard::default(), ("host", "127.0.0.1:80"));
        assert_eq!(get(&guard, &[host, ("origin", "http://127.0.0.1:80")]), Ok(()));
        for mark in [("origin", "http://127.0.0.1:81"), ("origin", "null"), ("sec-fetch-site", "same-site")] {
            assert_eq!(get(&guard, &[host, mark]), Err(Refusal::Origin), "{mark:?}");
        }
        assert_eq!(
            get(&guard, &[host, ("sec-fetch-site", "cross-site"), ("sec-fetch-dest", "document")]),
            Ok(())
        );
    }

    #[test]
    fn only_the_whole_token_is_taken() {
        let guard = Guard { token: Some(Secret::new("sesame")), ..Guard::default() };
        assert_eq!(get(&guard, &[("host", "any.example"), ("authorization", "bearer sesame")]), Ok(()));
        for offer in ["Bearer sesam", "Bearer ", "Basic sesame", "sesame"] {
            assert_eq!(get(&guard, &[("host", "localhost"), ("authorization", offer)]), Err(Refusal::Token));
        }
    }
}
