//! A server that runs as a child process, from its jars.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::sys::signal::Signal;

use super::server::log;
use crate::error::IoContext;
use crate::{Error, Process};

/// How to run Java with a server's jars.
#[derive(Clone, Debug)]
pub(super) struct Jvm {
    pub java: PathBuf,
    pub jars: PathBuf,
    pub short_lived: bool,
}

impl Jvm {
    /// Runs a main class in a server's folder, which holds its `java.options`.
    pub fn spawn(&self, dir: &Path, arguments: &[impl AsRef<OsStr>]) -> Result<Process, Error> {
        let mut command = Process::command(&self.java);
        command.current_dir(dir).env("CLASSPATH", self.jars.join("*"));
        command.args(["-XX:+UseParallelGC", "-XX:-UsePerfData", "-XX:+ExitOnOutOfMemoryError"]);
        command.args(["-Djava.net.preferIPv4Stack=true", "@java.options"]);
        command.args(self.short_lived.then_some("-XX:TieredStopAtLevel=1")).args(arguments);
        Process::spawn(&mut command, &log(dir), &log(dir)).doing("run", &self.java)
    }
}

#[derive(Debug)]
pub(super) struct JavaServer {
    jvm: Jvm,
    dir: PathBuf,
    arguments: Vec<OsString>,
    process: Option<Process>,
}

impl JavaServer {
    pub fn new(jvm: &Jvm, dir: &Path, arguments: Vec<OsString>) -> Self {
        Self { jvm: jvm.clone(), dir: dir.to_owned(), arguments, process: None }
    }

    pub fn launch(&mut self) -> Result<(), Error> {
        if self.process.as_mut().is_none_or(|process| process.status().is_some()) {
            self.process = Some(self.jvm.spawn(&self.dir, &self.arguments)?);
        }
        Ok(())
    }

    pub async fn terminate(&mut self, deadline: Duration) {
        if let Some(mut process) = self.process.take() {
            process.terminate(deadline).await;
        }
    }

    pub fn kill(&mut self) {
        self.process = None;
    }

    pub fn set_frozen(&mut self, frozen: bool) {
        if let Some(process) = &mut self.process {
            process.signal(if frozen { Signal::SIGSTOP } else { Signal::SIGCONT });
        }
    }

    /// How it ended, if it has.
    pub fn ending(&mut self) -> Option<String> {
        Some(self.process.as_mut()?.status()?.to_string())
    }
}
