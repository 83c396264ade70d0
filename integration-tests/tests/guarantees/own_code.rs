//! A program's own step and source give the same rows in a job as through Kafka and the database.

use feedlog_integration_tests::{Pipeline, Program};

const EXAMPLE: &str = include_str!("../../../cli/examples/ledger/feedlog.yaml");
const POSTINGS: u64 = 100;

#[tokio::test]
async fn a_step_and_a_source_run_unchanged_with_and_without_servers() {
    let pipeline = Pipeline::new(EXAMPLE.strip_prefix("name: ledger").unwrap()).await;
    let ledger = |role: &str| Program::spawn(pipeline.command("examples/ledger").arg(role));
    let written = ledger("job").finish().await.success();
    let mut written: Vec<&str> = written.lines().skip(1).collect();
    assert_eq!(written.len() as u64, POSTINGS);

    let _services = (ledger("ingest"), ledger("processor"));
    pipeline.wait_for_rows("postings", POSTINGS).await;
    let stored =
        pipeline.select::<(i64, String, String)>("fill, account, CAST(amount AS text)", "postings").await;
    let mut stored: Vec<_> =
        stored.iter().map(|(fill, account, amount)| format!("{fill},{account},{amount}")).collect();
    written.sort_unstable();
    stored.sort_unstable();
    assert_eq!(stored, written);
}
