//! The database: the connection, how rows are laid out, and the tables that keep track of them.
//!
//! Only CQL that ScyllaDB and Cassandra 5 share is used. Values are always bound, and names always quoted.

pub(crate) mod cell;
mod connect;
mod definition;
mod directory;
mod error;
mod layout;
mod ranges;
mod schema;
mod survey;
mod table;

use std::sync::Arc;

use feedlog_model::Pipeline;
use scylla::client::session::Session;
use scylla::serialize::row::SerializeRow;
use scylla::statement::batch::{Batch, BatchType};
use scylla::statement::prepared::PreparedStatement;

pub(crate) use definition::statements;
pub(crate) use directory::Directory;
pub use error::CqlError;
pub(crate) use error::Verdict;
pub(crate) use layout::{Layout, Marks, Nulls};
pub(crate) use ranges::Ranges;
pub use survey::{Survey, survey};
pub(crate) use table::Table;

/// How many CQL partitions a table's keys are spread over in the directory and in the coverage record.
const SHARDS: i32 = 16;

fn shard(key: &[u8]) -> i32 {
    (xxhash_rust::xxh3::xxh3_64(key) % SHARDS as u64) as i32
}

/// A name, made safe to stand in a statement.
fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// A connection to the cluster. Cheap to clone.
#[derive(Clone)]
pub(crate) struct Database {
    session: Arc<Session>,
    keyspace: String,
}

impl Database {
    pub async fn connect(pipeline: &Pipeline) -> Result<Self, CqlError> {
        Ok(Self { session: Arc::new(connect::session(pipeline).await?), keyspace: pipeline.keyspace() })
    }

    /// A table's name as it stands in a statement.
    pub fn name(&self, table: &str) -> String {
        format!("{}.{}", quote(&self.keyspace), quote(table))
    }

    /// Every statement of ours can be repeated harmlessly, so the driver may try it on another node.
    pub async fn prepare(&self, text: String) -> Result<PreparedStatement, CqlError> {
        let mut statement = self.session.prepare(text).await?;
        statement.set_is_idempotent(true);
        statement.set_page_size(2000);
        Ok(statement)
    }

    /// Runs `statement` for each of `rows` in one request. They must share a CQL partition.
    pub async fn write<R: SerializeRow>(
        &self,
        statement: &PreparedStatement,
        rows: &[R],
    ) -> Result<(), CqlError> {
        if let [row] = rows {
            self.session.execute_unpaged(statement, row).await?;
        } else {
            let mut batch =
                Batch::new_with_statements(BatchType::Unlogged, vec![statement.clone().into(); rows.len()]);
            batch.set_is_idempotent(true);
            self.session.batch(&batch, rows).await?;
        }
        Ok(())
    }

    /// The rows of a query, page by page. The first page has arrived when this returns.
    pub async fn read<R>(
        &self,
        statement: &PreparedStatement,
        values: impl SerializeRow,
    ) -> Result<futures::stream::BoxStream<'static, Result<R, CqlError>>, CqlError>
    where
        R: for<'frame, 'metadata> scylla::deserialize::row::DeserializeRow<'frame, 'metadata>
            + Send
            + 'static,
    {
        use futures::{StreamExt, TryStreamExt};
        let pages = self.session.execute_iter(statement.clone(), values).await?;
        Ok(pages.rows_stream::<R>().map_err(CqlError::refused)?.map_err(CqlError::reading).boxed())
    }

    pub async fn read_all<R>(
        &self,
        statement: &PreparedStatement,
        values: impl SerializeRow,
    ) -> Result<Vec<R>, CqlError>
    where
        R: for<'frame, 'metadata> scylla::deserialize::row::DeserializeRow<'frame, 'metadata>
            + Send
            + 'static,
    {
        futures::TryStreamExt::try_collect(self.read(statement, values).await?).await
    }
}
