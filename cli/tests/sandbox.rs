//! What `sandbox`, `dev` and `simulate` say when they cannot start. None of this needs a server.
#![cfg(test)]

use std::path::Path;
use std::process::Command;

/// The exit code and standard error, on a machine with an empty cache, nothing on PATH and no Docker.
fn feedlog(dir: &Path, arguments: &[&str]) -> (Option<i32>, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_feedlog"));
    command.args(arguments).current_dir(dir).env("PATH", dir).env("FEEDLOG_CACHE", dir.join("cache"));
    command.env("DOCKER_HOST", format!("unix://{}/absent", dir.display())).env_remove("FEEDLOG_BACKEND");
    let output = command.env_remove("FEEDLOG_CONFIG").output().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn a_missing_tool_is_named_with_the_way_to_install_it() {
    let dir = tempfile::tempdir().unwrap();
    let (code, error) = feedlog(dir.path(), &["sandbox"]);
    assert_eq!(code, Some(1));
    // Java may still be found among the installed packages.
    assert!(error.contains("apt install maven") || error.contains("apt install openjdk-17"), "{error}");
    assert!(error.contains("no Docker engine answers"), "{error}");

    let (code, error) = feedlog(dir.path(), &["sandbox", "--backend", "containers"]);
    assert!(code == Some(1) && error.contains("DOCKER_HOST") && !error.contains("Java"), "{error}");
}

#[test]
fn a_wrong_call_is_refused_before_any_server_starts() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("feedlog.yaml"), "feds: {}").unwrap();
    let calls: [(&[&str], &str); 5] = [
        (&["dev"], "feeds"),
        (&["dev", "--config", "absent.yaml"], "absent.yaml"),
        (&["sandbox", "--brokers", "2"], "1, 3"),
        (&["simulate", "--recording", "absent.jsonl"], "absent.jsonl"),
        (&["simulate", "--missing-history", "9-3"], "100-199"),
    ];
    for (arguments, expected) in calls {
        let (code, error) = feedlog(dir.path(), arguments);
        assert!(code == Some(2) && error.contains(expected), "{arguments:?}: {code:?} {error}");
    }
}
