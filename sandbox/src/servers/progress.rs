//! Tells the user what a start is waiting for: a spinner on a terminal, a line per step elsewhere.

use std::time::Duration;

use anstream::eprintln;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

pub(super) struct Progress(Option<ProgressBar>);

impl Progress {
    pub fn new(shown: bool) -> Self {
        Self(shown.then(|| {
            let style = ProgressStyle::with_template("{spinner} {elapsed} {prefix} {wide_msg}")
                .unwrap_or_else(|_| ProgressStyle::default_spinner());
            let bar = ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear);
            bar.enable_steady_tick(Duration::from_millis(100));
            bar
        }))
    }

    pub fn step(&self, step: String) {
        match &self.0 {
            Some(bar) if bar.is_hidden() => eprintln!("{step}"),
            Some(bar) => {
                bar.set_prefix(step);
                bar.set_message("");
            }
            None => {}
        }
    }

    pub fn detail(&self, detail: String) {
        if let Some(bar) = &self.0 {
            bar.set_message(detail);
        }
    }
}
