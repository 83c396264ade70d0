//! Finds a Java that both servers run on.

use std::env;
use std::path::{Path, PathBuf};

use tokio::process::Command;

use crate::Error;

/// Kafka 4 needs 17 or later, and Cassandra 5 runs on nothing later.
const VERSION: u32 = 17;

/// Where packages put a JDK, as a folder of installations and the way from each to its home.
const INSTALLATIONS: [(&str, &str); 3] = [
    ("/usr/lib/jvm", ""),
    ("/Library/Java/JavaVirtualMachines", "Contents/Home"),
    ("/opt/homebrew/opt", "libexec/openjdk.jdk/Contents/Home"),
];

/// The first suitable `java` in JAVA_HOME, on PATH, or among the installed packages.
pub(super) async fn find() -> Result<PathBuf, Error> {
    let home = env::var_os("JAVA_HOME").map(PathBuf::from);
    let installed = INSTALLATIONS.iter().flat_map(|(folder, home)| {
        Path::new(folder).read_dir().into_iter().flatten().flatten().map(move |entry| entry.path().join(home))
    });
    let in_home = |home: PathBuf| home.join("bin/java");
    first_suitable(
        home.map(in_home).into_iter().chain(on_path("java")).chain(installed.map(in_home)).collect(),
    )
    .await
}

/// Every file of this name on PATH.
pub(super) fn on_path(name: &str) -> Vec<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).map(|folder| folder.join(name)).filter(|file| file.is_file()).collect()
}

async fn first_suitable(candidates: Vec<PathBuf>) -> Result<PathBuf, Error> {
    let mut others = Vec::new();
    for candidate in candidates {
        let Ok(java) = candidate.canonicalize() else { continue };
        let Ok(output) = Command::new(&java).arg("-version").output().await else { continue };
        match major_version(&String::from_utf8_lossy(&output.stderr)) {
            Some(VERSION) => return Ok(java),
            Some(other) => others.push(format!("{} is Java {other}", java.display())),
            None => {}
        }
    }
    others.sort();
    others.dedup();
    let found = if others.is_empty() { "no Java was found".to_owned() } else { others.join(", ") };
    Err(Error::NoJava { found })
}

fn major_version(banner: &str) -> Option<u32> {
    let (_, version) = banner.split_once(" version \"")?;
    let version = version.strip_prefix("1.").unwrap_or(version);
    version.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[tokio::test]
    async fn an_unsuitable_java_is_passed_over_or_named() {
        let dir = tempfile::tempdir().unwrap();
        let [old, right, new] = ["1.8.0_402", "17.0.15", "25"].map(|version| {
            let java = dir.path().canonicalize().unwrap().join(version);
            std::fs::write(&java, format!("#!/bin/sh\necho 'openjdk version \"{version}\"' >&2")).unwrap();
            std::fs::set_permissions(&java, PermissionsExt::from_mode(0o755)).unwrap();
            java
        });
        let absent = dir.path().join("absent");
        assert_eq!(first_suitable(vec![absent.clone(), new.clone(), right.clone()]).await.unwrap(), right);

        let wrong = first_suitable(vec![old, new]).await.unwrap_err().to_string();
        assert!(wrong.contains("is Java 8") && wrong.contains("is Java 25"), "{wrong}");
        let none = first_suitable(vec![absent]).await.unwrap_err().to_string();
        assert!(none.contains("no Java was found") && none.contains("apt install"), "{none}");
    }
}
