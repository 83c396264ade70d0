//! Our programs on QuickFIX/J, an independent FIX engine. Their sources are in `quickfixj/`.

use std::fs;
use std::path::{Path, PathBuf};

use feedlog_sandbox::Process;

use crate::{compile_java, until};

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/quickfixj");

/// One of them, running. It is killed when dropped.
pub struct QuickFixJ {
    process: Process,
    log: PathBuf,
}

impl QuickFixJ {
    /// Compiles `class` into `dir`, where it also keeps its log, and starts it.
    pub async fn start(dir: &Path, class: &str, arguments: &[&str]) -> Self {
        let (jars, source) =
            (("QuickFIXJ", include_str!("../quickfixj/pom.xml")), format!("{SOURCES}/{class}.java"));
        let (java, class_path) = compile_java(jars, [source.into()], dir).await.unwrap();
        let mut command = Process::command(java);
        command.env("CLASSPATH", class_path).args([
            "-Xmx2g",
            "-XX:+UseParallelGC",
            "-XX:+ExitOnOutOfMemoryError",
        ]);
        // Only the long runs, made with release binaries, repay Java's optimising compiler.
        command.args(cfg!(debug_assertions).then_some("-XX:TieredStopAtLevel=1")).arg(class).args(arguments);
        let log = dir.join(format!("{class}.log"));
        Self { process: Process::spawn(&mut command, &log, &log).unwrap(), log }
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap()).into_owned()
    }

    /// How many lines of its log start with `words`.
    pub fn count(&self, words: &str) -> usize {
        self.log().lines().filter(|line| line.starts_with(words)).count()
    }

    pub async fn wait_for(&mut self, words: &str, count: usize) {
        until(&format!("QuickFIX/J has logged {words} {count} times"), async || {
            assert_eq!(self.process.status(), None, "{}", self.log());
            self.count(words) >= count
        })
        .await;
    }
}
