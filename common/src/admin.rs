//! The admin listener: `/metrics`, `/healthz` and `/readyz`. It changes nothing.

use std::net::SocketAddr;

use anyhow::Context;
use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;

use crate::Health;

/// Binds `address`, if there is one, and serves until the process ends.
pub async fn serve(address: Option<SocketAddr>, health: Health) -> anyhow::Result<()> {
    let Some(address) = address else { return Ok(()) };
    let listener = tokio::net::TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}"))?;
    tracing::info!("metrics and health are on http://{}", listener.local_addr()?);
    let routes = Router::new()
        .route("/metrics", get(async || crate::metrics::render()))
        .route("/healthz", get(async |State(health): State<Health>| verdict(&health.stuck())))
        .route("/readyz", get(async |State(health): State<Health>| verdict(&health.troubles())))
        .with_state(health);
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(())
}

fn verdict(troubles: &[String]) -> (StatusCode, String) {
    match troubles {
        [] => (StatusCode::OK, "ok\n".into()),
        _ => (StatusCode::SERVICE_UNAVAILABLE, troubles.join("\n") + "\n"),
    }
}
