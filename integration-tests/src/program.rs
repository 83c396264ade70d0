//! One of the built binaries, running. It is killed when dropped, and shows its log if the test failed.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use feedlog_sandbox::Process;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use crate::wait::PATIENCE;
use crate::{get, until};

pub struct Program {
    process: Process,
    stdout: PathBuf,
    stderr: PathBuf,
    /// A service's `--admin` address.
    pub(crate) admin: Option<String>,
}

#[derive(Debug)]
pub struct Output {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Standard output, after checking that the exit code is 0.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, Some(0), "{}\n{}", self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}

impl Program {
    /// A command for a binary of the workspace, which keeps its files and its default spool in `dir`.
    pub fn command(binary: &str, dir: &Path) -> Command {
        let mut command = Process::command(built(binary));
        command.current_dir(dir).env("XDG_STATE_HOME", dir.join("state"));
        command.env("NO_COLOR", "1").env_remove("FEEDLOG_CONFIG");
        command
    }

    /// Starts a [`Program::command`].
    pub fn spawn(command: &mut Command) -> Self {
        static STARTED: AtomicUsize = AtomicUsize::new(0);
        // The shell that tethers it takes the first three arguments.
        let binary = Path::new(command.get_args().nth(3).unwrap()).file_name().unwrap().display();
        let stem = format!("{binary}-{}", STARTED.fetch_add(1, Ordering::Relaxed));
        let [stdout, stderr] =
            ["out", "log"].map(|kind| command.get_current_dir().unwrap().join(format!("{stem}.{kind}")));
        Self { process: Process::spawn(command, &stdout, &stderr).unwrap(), stdout, stderr, admin: None }
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stdout).unwrap_or_default()).into_owned()
    }

    /// Standard error so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stderr).unwrap_or_default()).into_owned()
    }

    /// How it ended, or `None` while it runs.
    pub fn status(&mut self) -> Option<ExitStatus> {
        self.process.status()
    }

    /// `kill -9`.
    pub fn kill(self) {}

    pub fn freeze(&mut self) {
        self.process.signal(Signal::SIGSTOP);
    }

    pub fn thaw(&mut self) {
        self.process.signal(Signal::SIGCONT);
    }

    /// SIGINT to the whole process group, as a terminal sends it for Ctrl-C.
    pub fn interrupt(&mut self) {
        killpg(Pid::from_raw(self.pid().cast_signed()), Signal::SIGINT).unwrap();
    }

    /// Sends SIGTERM and waits for the end.
    pub async fn terminate(mut self) -> Output {
        self.process.signal(Signal::SIGTERM);
        self.finish().await
    }

    pub async fn finish(self) -> Output {
        self.finish_within(PATIENCE).await
    }

    pub async fn finish_within(mut self, deadline: Duration) -> Output {
        let status = tokio::time::timeout(deadline, self.process.wait()).await;
        let code = status.unwrap_or_else(|_| panic!("still running after {deadline:?}")).code();
        Output { code, stdout: self.stdout(), stderr: self.log() }
    }

    /// The URL of a path on a service's admin address.
    pub fn admin_url(&self, path: &str) -> String {
        format!("http://{}{path}", self.admin.as_ref().expect("only services have an admin address"))
    }

    /// Waits until a service's `/readyz` says yes.
    pub async fn ready(mut self) -> Self {
        let url = self.admin_url("/readyz");
        until("the service is ready", async || {
            assert_eq!(self.status(), None, "the service ended");
            get(&url).await.is_ok_and(|reply| reply.status == 200)
        })
        .await;
        self
    }

    /// The sum of a service's series that begin with `name`, which may include labels; 0 if there are none.
    pub async fn metric(&self, name: &str) -> f64 {
        let page = get(&self.admin_url("/metrics")).await.map(|reply| reply.body).unwrap_or_default();
        let series = page.lines().filter_map(|line| line.strip_prefix(name));
        let whole_name = |rest: &&str| !rest.starts_with(|c: char| c == '_' || c.is_alphanumeric());
        series.filter(whole_name).map(|rest| rest.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }

    /// The most resident memory that it has had. Linux only.
    pub fn peak_memory_bytes(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        line.trim_end_matches("kB").trim().parse::<u64>().unwrap() * 1024
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            let tail = lines[lines.len().saturating_sub(25)..].join("\n");
            eprintln!("--- {} ---\n{tail}", self.stderr.display());
        }
    }
}

/// Cargo puts test executables in `deps`, one folder below the binaries.
pub(crate) fn built(binary: &str) -> PathBuf {
    let path = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join(binary);
    assert!(
        path.is_file(),
        "{} is not built: run `cargo test --workspace`, or `cargo build --workspace` first",
        path.display()
    );
    path
}

/// User and system time of all of a process's threads. Linux only.
pub fn cpu_seconds(pid: u32) -> f64 {
    const TICKS_PER_SECOND: f64 = 100.0;
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let times = stat.rsplit(") ").next().unwrap().split(' ').skip(11).take(2);
    times.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / TICKS_PER_SECOND
}
