//! A child process that cannot outlive this one, not even after `kill -9`.
//!
//! The child leads its own process group, so a terminal's Ctrl-C does not reach it. The group also holds
//! a shell that waits on a pipe from us and kills the group when the pipe closes, which the kernel sees to
//! however we end.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

/// The watcher ignores SIGHUP, which the kernel sends to an orphaned group that has a frozen member.
const TETHER: &str = r#"exec 3<&0
(trap '' HUP; read -r _ <&3; kill -9 0) >/dev/null 2>&1 &
exec "$@" 3<&- </dev/null"#;

/// Dropping it kills the process and all that it started.
#[derive(Debug)]
pub struct Process {
    child: Child,
}

impl Process {
    /// A command to add arguments to and pass to [`Process::spawn`].
    pub fn command(program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", TETHER, "sh"]).arg(program).stdin(Stdio::piped()).process_group(0);
        command
    }

    /// Starts a [`Process::command`], appending its output to the two files, which may be one.
    pub fn spawn(command: &mut Command, stdout: &Path, stderr: &Path) -> io::Result<Self> {
        let append = |path| File::options().create(true).append(true).open(path);
        Ok(Self { child: command.stdout(append(stdout)?).stderr(append(stderr)?).spawn()? })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// How it ended, or `None` while it runs.
    pub fn status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok().flatten()
    }

    /// Does nothing once the process has ended, when its id may be someone else's.
    pub fn signal(&mut self, signal: Signal) {
        if self.status().is_none() {
            // It can only fail if the process ended just now.
            let _ = kill(Pid::from_raw(self.id().cast_signed()), signal);
        }
    }

    pub async fn wait(&mut self) -> ExitStatus {
        loop {
            match self.status() {
                Some(status) => return status,
                None => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        }
    }

    /// Sends SIGTERM, and returns `None` if the process still runs at the deadline.
    pub async fn terminate(&mut self, deadline: Duration) -> Option<ExitStatus> {
        self.signal(Signal::SIGTERM);
        self.signal(Signal::SIGCONT);
        tokio::time::timeout(deadline, self.wait()).await.ok()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal(Signal::SIGKILL);
        // Waiting also closes the pipe, which ends the rest of the group.
        let _ = self.child.wait();
    }
}
