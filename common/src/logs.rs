//! Logs on standard error, at a level that can change while the program runs.

use std::io::IsTerminal;
use std::sync::OnceLock;

use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{EnvFilter, Registry, fmt, reload};

/// The way to change the filter, and the level that the program started with.
static CONTROL: OnceLock<(reload::Handle<EnvFilter, Registry>, String)> = OnceLock::new();

/// Libraries stay silent: they repeat every failed connection attempt, and may show addresses with secrets.
fn at_level(level: &str) -> EnvFilter {
    EnvFilter::new(format!("off,feedlog={level}"))
}

fn at_start(level: &str) -> EnvFilter {
    match std::env::var("FEEDLOG_LOG") {
        Ok(level) if level.parse::<tracing::Level>().is_ok() => at_level(&level),
        Ok(directives) => EnvFilter::new(directives),
        Err(_) => at_level(level),
    }
}

/// `FEEDLOG_LOG`, a level or a list of `target=level`, overrides `level`.
pub fn start(level: &str) {
    let (filter, handle) = reload::Layer::new(at_start(level));
    let format = fmt::layer().with_ansi(std::io::stderr().is_terminal()).with_target(false);
    tracing_subscriber::registry().with(filter).with(format.with_writer(std::io::stderr)).init();
    CONTROL.get_or_init(|| (handle, level.to_owned()));
}

/// `None` goes back to the level at the start. A program that set up its own logs is left alone.
pub(crate) fn set_level(level: Option<&str>) {
    if let Some((handle, first)) = CONTROL.get() {
        // It fails only once the subscriber is gone.
        let _ = handle.reload(level.map_or_else(|| at_start(first), at_level));
    }
}
