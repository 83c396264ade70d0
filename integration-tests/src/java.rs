//! Compiles our own Java programs.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use feedlog_sandbox::java_with;

/// Compiles `sources` into `dir` against the jars that `pom` names. Returns `java` and its class path.
pub async fn compile_java(
    (name, pom): (&'static str, &'static str),
    sources: impl IntoIterator<Item = PathBuf>,
    dir: &Path,
) -> Result<(PathBuf, OsString)> {
    let (java, jars) = java_with(name, pom).await?;
    let class_path = std::env::join_paths([dir, &jars.join("*")])?;
    let mut javac = tokio::process::Command::new(java.with_file_name("javac"));
    javac.env("CLASSPATH", &class_path).args([
        "-J-XX:TieredStopAtLevel=1",
        "-Xlint:all",
        "-Werror",
        "-proc:none",
    ]);
    let compiled =
        javac.arg("-d").arg(dir).args(sources).output().await.context("a JDK 17 with javac is needed")?;
    ensure!(compiled.status.success(), "{}", String::from_utf8_lossy(&compiled.stderr));
    Ok((java, class_path))
}
