//! The demo that `feedlog dev` runs when there is no pipeline file.
//!
//! Its table outlives a run, so the market goes on from the position at which it stopped. The noted position
//! runs ahead of the market, so that after a crash trade ids are skipped and never used twice.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Context;
use feedlog_model::Pipeline;
use feedlog_sandbox::Sandbox;
use feedlog_sandbox::exchange::{Config, Exchange, Ticks};

const PIPELINE: &str = include_str!("../../../../examples/demo/feedlog.yaml");
const SYMBOLS: u32 = 8;
const NOTED_AHEAD_SECONDS: u64 = 5;

pub struct Demo {
    pub exchange: Exchange,
    ticks: Ticks,
    position_file: PathBuf,
}

impl Demo {
    /// Starts the exchange, and writes the pipeline file with the addresses in it for other terminals to use.
    pub async fn start(dir: &Path, rate: u64, sandbox: &Sandbox) -> anyhow::Result<(Self, Pipeline)> {
        let position_file = dir.join("demo.position");
        let past = match fs::read_to_string(&position_file) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(0),
            text => text.map_err(anyhow::Error::from).and_then(|text| Ok(text.trim().parse()?)),
        };
        let past = past.with_context(|| format!("cannot read {}", position_file.display()))?;
        let ticks = Ticks { past, ..Ticks::new(1, SYMBOLS, rate) };
        let exchange = Exchange::start(Config::ticks(&ticks)).await?;

        let text = PIPELINE
            .replace("${KAFKA_BROKERS:-localhost:9092}", &sandbox.kafka())
            .replace("${CQL_NODES:-localhost:9042}", &sandbox.cql())
            .replace("${EXCHANGE_URL:-ws://127.0.0.1:9001}", &exchange.url());
        let file = dir.join("demo.yaml");
        replace(&file, &text)?;
        Ok((Self { exchange, ticks, position_file }, Pipeline::parse(&text, file)?))
    }

    /// To be called every second or so while the market is open.
    pub fn note_position(&self) -> anyhow::Result<()> {
        let ahead = self.ticks.rate.get().saturating_mul(NOTED_AHEAD_SECONDS);
        replace(&self.position_file, &self.exchange.counts().published.saturating_add(ahead).to_string())
    }

    /// Publishes nothing more, and returns how many ticks this run has published.
    pub fn close(&self) -> anyhow::Result<u64> {
        let last = self.exchange.close_market();
        replace(&self.position_file, &last.to_string())?;
        Ok(last - self.ticks.past)
    }
}

fn replace(file: &Path, text: &str) -> anyhow::Result<()> {
    let draft = file.with_extension("new");
    let written = fs::write(&draft, text).and_then(|()| fs::rename(&draft, file));
    written.with_context(|| format!("cannot write {}", file.display()))
}
