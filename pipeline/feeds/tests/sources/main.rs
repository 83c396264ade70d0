//! The network and scheduled feeds against scripted peers on loopback, with the test deciding what is durable.
#![expect(clippy::unwrap_used, reason = "in a test's helpers, a panic is the way to fail")]

mod fix;
mod http;
mod poll;
mod queue;
mod resume;
mod rig;
mod scheduled;
mod settings;
mod stored_positions;
mod tcp;
mod tls;
mod venue;
mod venue_rules;
mod websocket;
