//! Jobs, run through the library on files in a temporary folder.
#![cfg(test)]

mod embedding;
mod fix_logs;
mod formats;
mod order;
mod samples;
mod saved_files;
mod whole;

use std::fs;
use std::path::PathBuf;

use feedlog_job::{Job, JobError, Pipeline, Summary};
use tempfile::TempDir;

struct Folder(TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        files.iter().for_each(|(name, text)| fs::write(folder.path(name), text).unwrap());
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    fn job(&self, yaml: &str) -> Job {
        Job::new(
            Pipeline::parse(yaml, self.path("feedlog.yaml")).unwrap_or_else(|problems| panic!("{problems}")),
        )
    }

    /// A job from the CSV files `in*` to one table with these settings.
    fn csv_job(&self, table: &str) -> Job {
        self.job(&format!(
            "feeds: {{ f: {{ file: 'in*', format: csv }} }}\ntables: {{ t: {{ feed: f, {table} }} }}"
        ))
    }
}

#[track_caller]
fn run_clean(job: Job) -> Summary {
    let summary = job.run().unwrap_or_else(|error| panic!("{}", explain(&error)));
    assert_eq!(summary.first_rejected, []);
    summary
}

fn explain(error: &JobError) -> String {
    let chain = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
