//! Downloads a server's jars with Maven, once, into the user's cache folder.
//!
//! A folder of jars is named after the pom that made it and appears by a rename, so it is whole or absent.
//! A file lock makes concurrent first users wait for one download.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use xxhash_rust::xxh3::xxh3_64;

use super::java;
use super::progress::Progress;
use crate::error::IoContext;
use crate::{Error, Process};

const COPY_DEPENDENCIES: &str = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies";
const POLL: Duration = Duration::from_millis(200);

pub(super) struct Artifact {
    pub name: &'static str,
    pub pom: &'static str,
}

/// The folder that holds the artifact and all that it needs.
pub(super) async fn fetch(artifact: &Artifact, java: &Path, progress: &Progress) -> Result<PathBuf, Error> {
    let Artifact { name, pom } = *artifact;
    let home = cache()?.join(format!("{}-{:016x}", name.to_lowercase(), xxh3_64(pom.as_bytes())));
    let jars = home.join("jars");
    if jars.is_dir() {
        return Ok(jars);
    }
    progress.step(format!("downloading {name} (once, to {})", home.display()));
    fs::create_dir_all(&home).doing("create", &home)?;
    let _lock = loop {
        match try_lock(&home)? {
            Some(lock) => break lock,
            None => tokio::time::sleep(POLL).await,
        }
    };
    if !jars.is_dir() {
        let downloaded = download(artifact, &home, java, progress).await?;
        fs::rename(downloaded, &jars).doing("create", &jars)?;
    }
    Ok(jars)
}

/// Locks a folder against other processes until the file is dropped; `None` if someone has it.
pub(super) fn try_lock(dir: &Path) -> Result<Option<File>, Error> {
    let path = dir.join("lock");
    let file = File::create(&path).doing("create", &path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error).doing("lock", &path),
    }
}

fn cache() -> Result<PathBuf, Error> {
    let chosen = std::env::var_os("FEEDLOG_CACHE").map(PathBuf::from);
    let cache = chosen.or_else(|| Some(dirs::cache_dir()?.join("feedlog"))).ok_or(Error::NoCache)?;
    std::path::absolute(&cache).doing("find", &cache)
}

async fn download(
    artifact: &Artifact,
    home: &Path,
    java: &Path,
    progress: &Progress,
) -> Result<PathBuf, Error> {
    let maven = java::on_path("mvn").into_iter().next().ok_or(Error::NoMaven { server: artifact.name })?;
    let (pom, log, partial) = (home.join("pom.xml"), home.join("maven.log"), home.join("partial"));
    fs::write(&pom, artifact.pom).doing("write", &pom)?;
    fs::write(&log, "").doing("write", &log)?;
    if partial.exists() {
        fs::remove_dir_all(&partial).doing("remove", &partial)?;
    }

    let mut command = Process::command(&maven);
    command.current_dir(home).envs(java.ancestors().nth(2).map(|home| ("JAVA_HOME", home)));
    command.args(["--batch-mode", "--strict-checksums", COPY_DEPENDENCIES]);
    command.args(["-DincludeScope=runtime", "-DoutputDirectory=partial"]);
    let mut process = Process::spawn(&mut command, &log, &log).doing("run", &maven)?;
    loop {
        match tokio::time::timeout(POLL, process.wait()).await {
            Ok(status) if status.success() => return Ok(partial),
            Ok(_) => return Err(Error::failed(format!("downloading {}", artifact.name), &log)),
            Err(_) => {
                let files = fs::read_to_string(&log).unwrap_or_default().matches("Downloaded from").count();
                progress.detail(format!("{files} files"));
            }
        }
    }
}
