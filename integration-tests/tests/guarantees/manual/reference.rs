//! Generates the commands' reference from their `--help`, and checks that docs/reference has it.

use expect_test::expect_file;
use feedlog_integration_tests::Program;

const INTRODUCTION: &str = "\
<!-- Generated from the code by `UPDATE_EXPECT=1 cargo test --workspace reference::`. -->
# Commands

Results go to standard output and logs to standard error; `FEEDLOG_LOG=debug` gives more of them. The exit code is 0
for success, 1 for a failure or a finding, and 2 for a wrong call or pipeline file.
";

async fn describe(call: &str) -> String {
    let (dir, mut words) = (tempfile::tempdir().unwrap(), call.split(' '));
    let mut command = Program::command(words.next().unwrap(), dir.path());
    // The help shows the values of the variables that it reads.
    std::env::vars()
        .filter(|(name, _)| name.starts_with("FEEDLOG_"))
        .for_each(|(name, _)| _ = command.env_remove(name));
    let help = Program::spawn(command.args(words).arg("-h")).finish().await.success();
    let lines: Vec<&str> = help.lines().map(str::trim_end).collect();
    let mut section = format!("\n## {call}\n\n```text\n{}\n```\n", lines.join("\n"));
    let listed = lines.iter().skip_while(|line| **line != "Commands:").skip(1);
    for name in listed.map_while(|line| line.split_whitespace().next()).filter(|name| *name != "help") {
        section += &Box::pin(describe(&format!("{call} {name}"))).await;
    }
    section
}

#[tokio::test]
async fn the_commands() {
    let mut page = INTRODUCTION.to_owned();
    for binary in ["feedlog", "feedlog-ingest", "feedlog-processor"] {
        page += &describe(binary).await;
    }
    expect_file![super::in_repository("docs/reference/commands.md")].assert_eq(&page);
}
