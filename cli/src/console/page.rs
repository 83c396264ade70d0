//! The page's files, and the headers that keep a browser from loading, running or embedding anything else.

use axum::Router;
use axum::http::{HeaderValue, header};
use axum::response::Response;
use axum::routing::get;

/// The last two directives make the browser refuse every way of turning text into markup or code.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! files {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../../console/page/", $name)))),*] };
}

const FILES: &[(&str, &str)] = files! {
    "index.html" "console.css" "icon.svg" "main.js" "api.js" "dom.js" "format.js" "chart.js" "overview.js"
    "pipeline.js" "completeness.js" "market.js" "letters.js" "tuning.js"
};

pub fn routes() -> Router {
    FILES.iter().fold(Router::new(), |routes, &(name, content)| {
        let (path, kind) = match name.rsplit_once('.') {
            Some((_, "html")) => ("", "text/html; charset=utf-8"),
            Some((_, "css")) => (name, "text/css; charset=utf-8"),
            Some((_, "svg")) => (name, "image/svg+xml"),
            _ => (name, "text/javascript; charset=utf-8"),
        };
        routes.route(&format!("/{path}"), get(async move || ([(header::CONTENT_TYPE, kind)], content)))
    })
}

/// For every response.
pub async fn restrict(mut response: Response) -> Response {
    for (name, value) in [
        ("content-security-policy", POLICY),
        ("x-content-type-options", "nosniff"),
        ("cross-origin-resource-policy", "same-origin"),
        ("referrer-policy", "same-origin"),
        ("cache-control", "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
