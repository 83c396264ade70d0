//! `feedlog-processor`: consumes the pipeline's feeds from Kafka and stores their rows.

use std::process::ExitCode;

use clap::Parser;
use feedlog_common::{admin, program};
use feedlog_processor::Processor;
use feedlog_transform::Steps;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Consumes the pipeline's feeds from Kafka and stores their rows in ScyllaDB or Cassandra.
#[derive(Parser)]
#[command(
    name = "feedlog-processor",
    version,
    after_help = "Example:\n  feedlog-processor --config feedlog.yaml --admin 127.0.0.1:9101"
)]
struct Args {
    #[command(flatten)]
    service: program::ServiceArgs,
}

fn main() -> ExitCode {
    let Args { service } = Args::parse();
    program::main("info", async {
        let stop = program::stop_on_signal()?;
        let processor = Processor::new(&service.config.load()?, &Steps::default())?;
        admin::serve(service.admin, processor.health()).await?;
        processor.run(stop).await?;
        Ok(ExitCode::SUCCESS)
    })
}
