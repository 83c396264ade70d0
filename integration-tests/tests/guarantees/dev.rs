//! `feedlog dev` and `feedlog sandbox`: one command starts everything, loses nothing and leaves nothing behind.

use std::net::TcpStream;
use std::path::Path;
use std::time::Duration;

use feedlog_integration_tests::{OwnServers, Program, until, within};
use serde_json::Value;

/// Allows for the first download of the servers.
const START: Duration = Duration::from_secs(600);

fn feedlog(dir: &Path, arguments: &[&str]) -> Program {
    Program::spawn(Program::command("feedlog", dir).args(arguments))
}

/// The line of addresses that `--json` prints when ready.
async fn addresses(program: &mut Program) -> Value {
    within(START, "it is ready", async || program.status().is_some() || program.stdout().contains('\n'))
        .await;
    serde_json::from_str(program.stdout().lines().next().expect("it ended before it was ready")).unwrap()
}

fn listening(addresses: &Value) -> [bool; 2] {
    ["kafka", "cql"].map(|server| TcpStream::connect(addresses[server].as_str().unwrap()).is_ok())
}

/// Checks the closing line, and returns the number of ticks.
fn all_stored(stdout: &str) -> u64 {
    let totals: Value = serde_json::from_str(stdout.lines().last().unwrap()).unwrap();
    assert!(totals["sent"].as_u64() > Some(0), "{totals}");
    assert_eq!([&totals["received"], &totals["stored"]], [&totals["sent"]; 2], "{totals}");
    totals["sent"].as_u64().unwrap()
}

/// One story, because each start of the servers is costly.
#[tokio::test]
async fn the_demo_stores_every_tick_keeps_it_and_leaves_no_process() {
    let (_turn, dir) = (OwnServers::turn().await, tempfile::tempdir().unwrap());
    let dir = dir.path();

    let mut timed = feedlog(dir, &["dev", "--for", "3s", "--json"]);
    let first_addresses = addresses(&mut timed).await;
    let first = all_stored(&timed.finish().await.success());
    assert_eq!(listening(&first_addresses), [false; 2]);

    let mut interrupted = feedlog(dir, &["dev", "--json"]);
    assert_eq!(addresses(&mut interrupted).await["cql"], first_addresses["cql"]);
    let rows = async || {
        let query = ["query", "trades", "--format", "jsonl", "--config", ".feedlog/demo.yaml"];
        feedlog(dir, &query).finish().await.success().lines().count() as u64
    };
    until("another terminal sees new rows", async || rows().await > first).await;
    let rival = feedlog(dir, &["sandbox"]).finish().await;
    assert!(rival.code == Some(1) && rival.stderr.contains("another sandbox is running"), "{rival:?}");
    interrupted.interrupt();
    let second = all_stored(&interrupted.finish().await.success());

    let mut sandbox = feedlog(dir, &["sandbox", "--json"]);
    let last_addresses = addresses(&mut sandbox).await;
    assert_eq!(listening(&last_addresses), [true; 2]);
    assert_eq!(rows().await, first + second, "the rows of both runs are kept");
    sandbox.kill();
    until("the servers end with their killed parent", async || listening(&last_addresses) == [false; 2])
        .await;
}
