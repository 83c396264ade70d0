//! Every metric, declared once. They are updated per batch, and no label holds a symbol or an error's text.

pub mod ingest;
pub mod processor;

/// The bounds of every histogram: fine where a healthy pipeline is, and up to an hour for a backlog.
const BUCKETS_SECONDS: [f64; 25] = [
    0.001, 0.002, 0.005, 0.0075, 0.01, 0.015, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.25, 0.5, 1.0, 2.5, 5.0,
    10.0, 15.0, 30.0, 60.0, 120.0, 300.0, 900.0, 3600.0,
];

/// A metric's declaration, for its reference page.
#[derive(Debug, Clone, Copy)]
pub struct Declared {
    pub name: &'static str,
    /// The name of its type in the `prometheus` crate.
    pub kind: &'static str,
    pub labels: &'static [&'static str],
    pub help: &'static str,
}

/// What a kind of metric is made from.
trait Options {
    fn of(options: prometheus::Opts) -> Self;
}

impl Options for prometheus::Opts {
    fn of(options: Self) -> Self {
        options
    }
}

impl Options for prometheus::HistogramOpts {
    fn of(options: prometheus::Opts) -> Self {
        Self::from(options).buckets(BUCKETS_SECONDS.into())
    }
}

/// Declares metrics as statics that register themselves on first use. The doc comment is the help text.
macro_rules! metrics {
    ($(#[doc = $help:literal] $item:ident: $kind:ident $name:literal [$($label:literal),*];)*) => {
        /// Every metric of this service.
        pub const ALL: &[super::Declared] = &[$(
            super::Declared { name: $name, kind: stringify!($kind), labels: &[$($label),*], help: $help },
        )*];
        $(
        #[doc = $help]
        pub static $item: std::sync::LazyLock<prometheus::$kind> = std::sync::LazyLock::new(|| {
            let options = prometheus::Opts::new($name, $help.trim());
            let metric = prometheus::$kind::new(super::Options::of(options), &[$($label),*]).expect("a valid metric");
            prometheus::register(Box::new(metric.clone())).expect("a metric is declared once");
            metric
        });
    )*};
}
use metrics;

/// All metrics in Prometheus's text format.
pub fn render() -> String {
    prometheus::TextEncoder::new().encode_to_string(&prometheus::gather()).unwrap_or_default()
}
