//! The sum job, embedded: `printf '10, 20\n30, 40\n' | cargo run -p feedlog-job --example sum`

use feedlog_job::transform::{StepError, Steps};
use feedlog_job::{Job, Pipeline};

const PIPELINE: &str = r#"
feeds:
  numbers: { file: "-", format: csv, csv: { header: false, names: [a, b] } }
tables:
  pairs: { feed: numbers, columns: { a: bigint, b: bigint }, step: add }
  sums: { columns: { a: bigint, b: bigint, sum: bigint }, file: "-", header: false }
"#;

fn main() -> Result<(), StepError> {
    let steps = Steps::new().with_fn("add", |row, out| {
        let (a, b) = (row.get("a")?, row.get("b")?);
        let sum = a.as_i64().zip(b.as_i64()).and_then(|(a, b)| a.checked_add(b)).ok_or("there is no sum")?;
        out.emit("sums", [("a", a.clone()), ("b", b.clone()), ("sum", sum.into())])
    });
    let summary = Job::new(Pipeline::parse(PIPELINE, "sum.yaml")?).steps(steps).threads(4).run()?;
    match summary.first_rejected.first() {
        Some(rejected) => Err(rejected.to_string().into()),
        None => Ok(()),
    }
}
