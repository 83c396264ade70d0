//! Reads a pipeline's tables with the plain driver, as a user's own program would.

use futures::TryStreamExt;
use scylla::client::execution_profile::ExecutionProfile;
use scylla::client::session::Session;
use scylla::client::session_builder::SessionBuilder;
use scylla::deserialize::row::DeserializeRow;

use crate::wait::PATIENCE;
use crate::{Pipeline, Servers, until};

impl Pipeline {
    pub async fn session(&self) -> &Session {
        self.session.get_or_init(|| connect(&self.servers)).await
    }

    /// All rows of a table, in no useful order. `CAST(price AS text)` reads a decimal exactly.
    pub async fn select<Row>(&self, columns: &str, table: &str) -> Vec<Row>
    where
        Row: for<'frame, 'metadata> DeserializeRow<'frame, 'metadata> + 'static,
    {
        let query = format!("SELECT {columns} FROM {}.{table}", self.name);
        let pages = self.session().await.query_iter(query, ()).await.unwrap();
        pages.rows_stream().unwrap().try_collect().await.unwrap()
    }

    /// The number of rows, or `None` if the table cannot be read, as before it is created.
    pub async fn count(&self, table: &str) -> Option<u64> {
        let query = format!("SELECT COUNT(*) FROM {}.{table}", self.name);
        let result = self.session().await.query_unpaged(query, ()).await.ok()?;
        Some(result.into_rows_result().unwrap().single_row::<(i64,)>().unwrap().0.cast_unsigned())
    }

    /// Waits until the table has `rows` rows, and fails if it has more.
    pub async fn wait_for_rows(&self, table: &str, rows: u64) {
        let mut found = None;
        until(&format!("{table} has {rows} rows"), async || {
            let now = self.count(table).await;
            if std::mem::replace(&mut found, now) != now {
                eprintln!("{table}: {now:?} of {rows} rows");
            }
            now >= Some(rows)
        })
        .await;
        assert_eq!(found, Some(rows), "rows in {table}");
    }
}

async fn connect(servers: &Servers) -> Session {
    let profile = ExecutionProfile::builder().request_timeout(Some(PATIENCE)).build().into_handle();
    let builder = SessionBuilder::new().known_nodes(servers.cql.split(',')).connection_timeout(PATIENCE);
    let builder = builder.fetch_schema_metadata(false).auto_await_schema_agreement(false);
    builder.default_execution_profile_handle(profile).build().await.unwrap()
}

pub(crate) async fn drop_keyspace(servers: &Servers, name: &str) {
    let _ = connect(servers).await.query_unpaged(format!("DROP KEYSPACE IF EXISTS {name}"), ()).await;
}
