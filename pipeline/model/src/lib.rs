//! The pipeline file's types, the envelope, framing and paths. Nothing here does I/O.

pub mod chunk;
pub mod config;
pub mod csv;
pub mod envelope;
pub mod fix;
pub mod header;
pub mod id;
pub mod key;
pub mod path;
pub mod problem;
pub mod yaml;

pub use chunk::Chunk;
pub use config::Pipeline;
pub use envelope::{Context, CsvLayout, Message, Origin, now_ns};
pub use id::{MessageId, Minter};
pub use path::Path;
pub use problem::{Problem, Problems};

/// JSON nested deeper than this is refused.
pub const MAX_JSON_DEPTH: usize = 128;
