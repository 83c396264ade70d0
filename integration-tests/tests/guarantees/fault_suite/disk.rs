//! A small disk for the spool, which the suite can really fill.
//!
//! It is a tmpfs in a private mount namespace, reached through its holder's `/proc` entry. That needs no
//! privilege, changes no mount of the machine, and vanishes with the holder.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use feedlog_integration_tests::until;
use feedlog_sandbox::Process;

pub struct Disk {
    pub path: PathBuf,
    _holder: Process,
}

impl Disk {
    /// `None` where the system allows no user namespaces.
    pub async fn mount(dir: &Path) -> Option<Self> {
        let (point, log) = (dir.join("disk"), dir.join("disk.log"));
        fs::create_dir(&point).unwrap();
        let script = r#"mount -t tmpfs -o size=256m spool "$0" && mkdir "$0/spool" && exec sleep 86400"#;
        let mut command = Process::command("unshare");
        command.args(["--user", "--map-root-user", "--mount", "sh", "-c", script]).arg(&point);
        let mut holder = Process::spawn(&mut command, &log, &log).unwrap();
        let path = PathBuf::from(format!("/proc/{}/root{}", holder.id(), point.display()));
        until("the disk is mounted", async || holder.status().is_some() || path.join("spool").exists()).await;
        holder.status().is_none().then_some(Self { path, _holder: holder })
    }

    pub fn fill(&self) {
        let mut ballast = File::options().create(true).append(true).open(self.path.join("ballast")).unwrap();
        while let Ok(()) = io::Write::write_all(&mut ballast, &[0; 1 << 16]).inspect_err(|error| {
            assert_eq!(error.kind(), ErrorKind::StorageFull);
        }) {}
    }

    pub fn free(&self) {
        fs::remove_file(self.path.join("ballast")).unwrap();
    }
}
