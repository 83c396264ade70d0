//! Lets the system come to rest, and judges its tables and its own account of them.

use std::collections::BTreeSet;
use std::time::Duration;

use feedlog_integration_tests::{Audit, Program, within};
use serde_json::Value;

use super::liars;
use super::rig::{Lie, Market, Surroundings};

/// For working off what piled up during the faults.
const RECOVERY: Duration = Duration::from_secs(if cfg!(debug_assertions) { 180 } else { 900 });

/// Every count is of messages, and all must be zero.
#[derive(Debug, Default, PartialEq)]
pub struct Violations {
    pub acknowledged_and_lost: usize,
    pub duplicated: usize,
    pub altered: usize,
    pub dead_lettered: usize,
    /// Missing from the unacknowledged feed's table, and in no range that `verify` lists.
    pub missing_and_unlisted: usize,
    /// In a range that `verify` lists, though the row is there.
    pub listed_and_present: usize,
}

impl Surroundings {
    /// Waits until ticks published from now on reach both tables.
    pub async fn wait_until_flowing(&self) {
        for market in self.markets() {
            let rounds = 2 * u64::from(market.ticks.symbols.get());
            within(RECOVERY, &format!("new ticks reach table {}", market.name), async || {
                let subscribed = market.exchange.counts();
                let position = subscribed.published + rounds;
                // That tick may be lost with a connection that is about to be cancelled: then try a later one.
                let connected = || {
                    let now = market.exchange.counts();
                    now.subscribers > 0 && now.subscriptions == subscribed.subscriptions
                };
                let settled = async || !connected() || self.has(market, position).await;
                within(RECOVERY, &format!("tick {position} of {} is stored", market.name), settled).await;
                connected()
            })
            .await;
        }
    }

    pub async fn judge(&self) -> Violations {
        // With a row after every loss, `verify` can and must name each lost tick by number.
        self.wait_until_flowing().await;
        let lasts = self.markets().map(|market| market.exchange.close_market());
        for (market, last) in self.markets().into_iter().zip(lasts) {
            within(RECOVERY, "the last tick is stored", async || self.has(market, last).await).await;
        }
        let acknowledged = async || self.acknowledged.exchange.counts().acknowledged == lasts[0];
        within(RECOVERY, "the last tick is acknowledged", acknowledged).await;
        for market in self.markets() {
            within(RECOVERY, "all offsets are committed", async || {
                self.pipeline.lag(market.name).await == Some(0)
            })
            .await;
        }
        if self.lie == Lie::EarlyCommits {
            liars::late_writes_done().await;
        }

        eprintln!("all is stored; comparing every row with the oracle");
        let audit = async |market: &Market, last| self.pipeline.audit(market.name, &market.ticks, last).await;
        let (kept, live) = tokio::join!(audit(&self.acknowledged, lasts[0]), audit(&self.live, lasts[1]));
        let verify =
            Program::spawn(self.pipeline.command("feedlog").args(["verify", "--json"])).finish().await;
        let report = verify.json();
        let [kept_listed, live_listed] = self.markets().map(|market| listed(&report, market));
        if self.lie == Lie::None && !live.missing.is_empty() {
            assert_eq!((&report["complete"], verify.code), (&false.into(), Some(1)), "ticks are missing");
        }
        eprintln!(
            "acknowledged feed: {} published, {} stored\nunacknowledged feed: {} published, {} stored, \
             {} missing; verify lists {} in {} gaps, and {} blind intervals",
            lasts[0],
            kept.rows,
            lasts[1],
            live.rows,
            live.missing.len(),
            live_listed.len(),
            report["gaps"].as_array().unwrap().len(),
            report["blind"].as_array().unwrap().len(),
        );

        let present = |listed: &BTreeSet<u64>, audit: &Audit| {
            listed.iter().filter(|position| audit.missing.binary_search(position).is_err()).count()
        };
        Violations {
            acknowledged_and_lost: kept.missing.len(),
            duplicated: kept.duplicated.len() + live.duplicated.len(),
            altered: kept.altered.len() + live.altered.len(),
            dead_lettered: self.pipeline.records("_dead-letters").await.len(),
            missing_and_unlisted: live
                .missing
                .iter()
                .filter(|position| !live_listed.contains(position))
                .count(),
            listed_and_present: present(&kept_listed, &kept) + present(&live_listed, &live),
        }
    }

    async fn has(&self, market: &Market, position: u64) -> bool {
        let tick = market.ticks.at(position);
        let (symbol, trade_id, time_ms) = (tick.symbol, tick.trade_id, tick.time_ns / 1_000_000);
        // Without the bucket, each look would scan the whole table.
        let bucket_ms = time_ms - time_ms % 3_600_000;
        let query = format!(
            "SELECT position FROM {}.{} \
             WHERE symbol = '{symbol}' AND bucket = {bucket_ms} AND time = {time_ms} AND trade_id = {trade_id}",
            self.pipeline.name, market.name,
        );
        let result = self.pipeline.session().await.query_unpaged(query, ()).await;
        result.is_ok_and(|result| result.into_rows_result().unwrap().rows_num() > 0)
    }
}

/// The positions of the ticks in the gaps that `verify` reports for a market's table.
fn listed(report: &Value, market: &Market) -> BTreeSet<u64> {
    let gaps = report["gaps"].as_array().unwrap().iter().filter(|gap| gap["table"] == market.name);
    gaps.flat_map(|gap| {
        let symbol = market.ticks.symbol(gap["key"].as_str().unwrap()).unwrap();
        let ids = gap["first"].as_u64().unwrap()..=gap["last"].as_u64().unwrap();
        ids.map(move |id| market.ticks.position_of(symbol, id))
    })
    .collect()
}
