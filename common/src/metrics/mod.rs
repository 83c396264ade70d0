//! Every metric, declared once. They are updated per batch, and no label holds a symbol or an error's text.

pub mod ingest;
pub mod processor;

/// Declares metrics as statics that register themselves on first use. The doc comment is the help text.
macro_rules! metrics {
    ($(#[doc = $help:literal] $item:ident: $kind:ident $name:literal [$($label:literal),*];)*) => {$(
        #[doc = $help]
        pub static $item: std::sync::LazyLock<prometheus::$kind> = std::sync::LazyLock::new(|| {
            let options = prometheus::Opts::new($name, $help.trim());
            let metric = prometheus::$kind::new(options.into(), &[$($label),*]).expect("a valid metric");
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
