//! `feedlog run` beside DuckDB. Both write to a file, and their rows are compared before a time counts.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::figures::{Entry, Measure, Role, Samples};
use crate::rig::{Rig, installed, output_of, source};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Job {
    Credit,
    CreditSorted,
    Sum,
    Parquet,
}

impl Job {
    /// The input's name, the script that prints it, and its rows.
    fn input(self) -> (&'static str, &'static str, f64) {
        match self {
            Self::Credit | Self::CreditSorted => ("credit.csv", "examples/credit/generate", 3e6),
            Self::Sum => ("numbers.csv", "bench/inputs/numbers", 1e7),
            Self::Parquet => ("trades.jsonl", "bench/inputs/trades", 3e6),
        }
    }

    fn pipeline_file(self) -> String {
        let credit = include_str!("../../examples/credit/feedlog.yaml");
        match self {
            Self::Credit => credit.replace("sort: Balance", ""),
            Self::CreditSorted => credit.into(),
            Self::Sum => include_str!("../../examples/sum/feedlog.yaml").into(),
            Self::Parquet => include_str!("../inputs/trades.yaml").into(),
        }
    }

    /// DuckDB is told the types, so it neither guesses nor converts the columns that only pass through.
    fn sql(self) -> String {
        let credit = "SELECT * REPLACE (coalesce(Balance, 0) AS Balance) RENAME (Rating AS AccountRating)
            FROM read_csv('credit.csv', all_varchar = true, types = {Balance: 'DECIMAL(18,2)'})";
        match self {
            Self::Credit => format!("COPY ({credit}) TO '/dev/stdout' (FORMAT csv)"),
            Self::CreditSorted => {
                format!("COPY (FROM ({credit}) ORDER BY Balance) TO '/dev/stdout' (FORMAT csv)")
            }
            Self::Sum => "COPY (SELECT a, b, a + b FROM read_csv('numbers.csv', header = false,
                columns = {a: 'BIGINT', b: 'BIGINT'})) TO '/dev/stdout' (FORMAT csv, HEADER false)"
                .into(),
            Self::Parquet => "COPY (FROM read_ndjson('trades.jsonl', columns = {trade_id: 'BIGINT',
                product_id: 'VARCHAR', side: 'VARCHAR', price: 'DECIMAL(18,8)', size: 'DECIMAL(18,8)',
                time: 'TIMESTAMP'})) TO 'DuckDB.parquet'"
                .into(),
        }
    }

    /// A query for a digest of a contender's rows as typed values, and of the order that the job asks for.
    fn digest(self, name: &str) -> String {
        let rows = match self {
            Self::Parquet => {
                format!("(SELECT * REPLACE (epoch_us(time::TIMESTAMP_NS) AS time) FROM '{name}.parquet')")
            }
            _ => format!("'{name}.csv'"),
        };
        // Rows with equal balances may come in any order.
        let ordered = if self == Self::CreditSorted { "Balance" } else { "content" };
        format!(
            "SELECT count(*), sum(hash(content)), sum(hash(place, {ordered}))
            FROM (SELECT *, t::VARCHAR AS content, row_number() OVER () AS place FROM {rows} t)"
        )
    }

    pub fn run(self, rig: &Rig) -> Result<Vec<Entry>> {
        let (input, script, rows) = self.input();
        let rows = rig.scaled(rows).to_string();
        // Inputs are kept between runs.
        let dir = source("target/bench").join(format!("jobs-{rows}"));
        fs::create_dir_all(&dir)?;
        if !dir.join(input).exists() {
            output_of(Command::new(source(script)).arg(rows).stdout(File::create(dir.join("partial"))?))?;
            fs::rename(dir.join("partial"), dir.join(input))?;
        }
        fs::write(dir.join("feedlog.yaml"), self.pipeline_file())?;

        let mut contenders =
            vec![("feedlog", Role::Feedlog, rig.binaries.join("feedlog"), vec!["run".into()])];
        if !rig.alone {
            contenders.push(("DuckDB", Role::Peer, installed("duckdb")?, vec!["-c".into(), self.sql()]));
        }
        let mut samples: Vec<_> = contenders.iter().map(|_| Samples::default()).collect();
        for round in 0..=rig.rounds {
            for ((name, _, program, arguments), samples) in contenders.iter().zip(&mut samples) {
                let mut warm_up = Samples::default();
                time(&dir, name, program, arguments, if round == 0 { &mut warm_up } else { samples })?;
            }
        }
        if let Some((_, _, duckdb, _)) = contenders.get(1) {
            let digest =
                |name| output_of(Command::new(duckdb).current_dir(&dir).args(["-c", &self.digest(name)]));
            ensure!(digest("feedlog")? == digest("DuckDB")?, "the outputs in {} differ", dir.display());
        }
        let named = contenders.iter().zip(&mut samples);
        Ok(named.map(|((name, role, ..), samples)| samples.entry(name, *role)).collect())
    }
}

/// Runs a program to its end in `dir` under GNU time, with its standard output in `NAME.csv`.
pub fn time(
    dir: &Path,
    name: &str,
    program: &Path,
    arguments: &[String],
    samples: &mut Samples,
) -> Result<f64> {
    let [csv, parquet] = ["csv", "parquet"].map(|end| dir.join(format!("{name}.{end}")));
    for earlier in [&csv, &parquet].into_iter().filter(|file| file.exists()) {
        fs::remove_file(earlier)?;
    }
    let mut command = Command::new(installed("/usr/bin/time")?);
    command.current_dir(dir).args(["-o", "time.txt", "-f", "%U %S %M"]).arg(program).args(arguments);
    command.env_remove("INPUT").env_remove("FEEDLOG_CONFIG").stdout(File::create(csv)?);
    let started = Instant::now();
    output_of(&mut command)?;
    let seconds = started.elapsed().as_secs_f64();
    let used = fs::read_to_string(dir.join("time.txt"))?;
    let used: Vec<f64> = used.split_whitespace().map(str::parse).collect::<Result<_, _>>()?;
    let [user, system, peak_kib] = *used.first_chunk().context("GNU time printed too little")?;
    samples.add(Measure::Seconds, seconds).add(Measure::CpuSeconds, user + system);
    samples.add_peak(peak_kib as u64 * 1024);
    Ok(seconds)
}
