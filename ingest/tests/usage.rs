//! Having a test here also makes `cargo test --workspace` build the binary that the integration tests run.

#[test]
fn a_missing_pipeline_file_is_a_wrong_call() {
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_feedlog-ingest"));
    let output = command.args(["--config", "absent.yaml"]).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("absent.yaml"));
}
