//! The admin listener: `/metrics`, `/healthz` and `/readyz`. It changes nothing.

use std::net::SocketAddr;

use anyhow::Context;
use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;

use crate::Health;
use crate::guard::Guard;

/// Binds `address`, if there is one, and serves until the process ends.
pub async fn serve(address: Option<SocketAddr>, health: Health) -> anyhow::Result<()> {
    serve_all(address, vec![health]).await
}

/// The same for several services in one process.
pub async fn serve_all(address: Option<SocketAddr>, health: Vec<Health>) -> anyhow::Result<()> {
    let Some(address) = address else { return Ok(()) };
    let listener = tokio::net::TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}"))?;
    tracing::info!("metrics and health are on http://{}", listener.local_addr()?);
    let routes = Router::new()
        .route("/metrics", get(async || crate::metrics::render()))
        .route("/healthz", get(async |State(health): State<Vec<Health>>| verdict(&health, Health::stuck)))
        .route("/readyz", get(async |State(health): State<Vec<Health>>| verdict(&health, Health::troubles)))
        .with_state(health);
    let guard = Guard { any_host_for_programs: !address.ip().is_loopback(), ..Guard::default() };
    tokio::spawn(axum::serve(listener, guard.protect(routes)).into_future());
    Ok(())
}

fn verdict(health: &[Health], ask: fn(&Health) -> Vec<String>) -> (StatusCode, String) {
    let troubles: Vec<String> = health.iter().flat_map(ask).collect();
    match troubles.as_slice() {
        [] => (StatusCode::OK, "ok\n".into()),
        _ => (StatusCode::SERVICE_UNAVAILABLE, troubles.join("\n") + "\n"),
    }
}
