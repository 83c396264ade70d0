//! The exchange's REST side: past trades by symbol and id, a page at a time, and the counts.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::{RawQuery, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use serde_json::json;

use super::Content;
use super::market::Market;

pub(super) fn routes(market: Arc<Market>) -> Router {
    let counts = async |State(market): State<Arc<Market>>| reply(StatusCode::OK, json!(market.counts()));
    Router::new().route("/trades", get(trades)).route("/counts", get(counts)).with_state(market)
}

async fn trades(State(market): State<Arc<Market>>, RawQuery(query): RawQuery) -> Response {
    market.count(|counts| counts.history_requests += 1);
    match page(&market, &query.unwrap_or_default()) {
        Ok(page) => reply(StatusCode::OK, page),
        Err(reason) => reply(StatusCode::BAD_REQUEST, json!({ "type": "error", "reason": reason })),
    }
}

fn reply(status: StatusCode, json: impl ToString) -> Response {
    (status, [(header::CONTENT_TYPE, "application/json")], json.to_string()).into_response()
}

/// The first trades with ids from `from` to `to`, leaving out those that the exchange no longer has.
fn page(market: &Market, query: &str) -> Result<String, String> {
    let Content::Ticks(ticks) = &market.config.content else {
        return Err("a recording has no history".into());
    };
    let query: HashMap<_, _> = url::form_urlencoded::parse(query.as_bytes()).collect();
    let number = |name: &str, default: u64| match query.get(name) {
        Some(text) => text.parse().map_err(|_| format!("{name} is not a whole number")),
        None => Ok(default),
    };
    let name = query.get("symbol").ok_or("symbol is missing")?;
    let symbol = ticks.symbol(name).ok_or_else(|| format!("unknown symbol {name}"))?;
    let (from, to) = (number("from", 1)?.max(1), number("to", u64::MAX)?);
    let limit = number("limit", u64::MAX)?.min(market.config.page_size);

    let (before, after) = match &market.config.missing_history {
        Some(missing) => (*missing.start(), missing.end().saturating_add(1)),
        None => (0, 0),
    };
    let head = market.head();
    let trades: Vec<_> = (from..before)
        .chain(from.max(after).max(before)..u64::MAX)
        .take_while(|id| *id <= to)
        .map(|id| ticks.position_of(symbol, id))
        .take_while(|position| *position <= head)
        .take(limit as usize)
        .map(|position| ticks.at(position).to_string())
        .collect();
    Ok(format!("{{\"trades\":[{}]}}", trades.join(",")))
}
