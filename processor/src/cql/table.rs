//! A user's table as it exists in the database, and the statements that write and read it.

use super::{Database, Layout, quote};

#[derive(Debug, Clone)]
pub(crate) struct Table {
    pub layout: Layout,
    /// Names it in the directory and the coverage record. A table that is dropped and created again gets
    /// another, so that nothing is claimed for rows that went with the old one.
    pub reference: String,
}

impl Table {
    /// It takes a cell for each column, the write's timestamp and, in a table with `ttl`, the seconds left.
    pub fn insert(&self, database: &Database) -> String {
        let Layout { schema, columns, .. } = &self.layout;
        let (table, names) = (database.name(&schema.name), Layout::names(columns));
        let marks = vec!["?"; columns.len()].join(", ");
        let ttl = if schema.ttl.is_some() { " AND TTL ?" } else { "" };
        format!("INSERT INTO {table} ({names}) VALUES ({marks}) USING TIMESTAMP ?{ttl}")
    }

    /// It takes the partition key and, where time orders the rows, the first and last time wanted.
    pub fn select_between(&self, database: &Database, newest_first: bool) -> String {
        let mut text = self.select(database, self.layout.key_len + 1);
        if let Some(time) = self.layout.clustering_time() {
            text += &format!(" AND {0} >= ? AND {0} <= ?", quote(&time.name));
        }
        if let Some(first) = self.layout.clustering().first().filter(|_| newest_first) {
            text += &format!(" ORDER BY {} DESC", quote(&first.name));
        }
        text
    }

    /// It takes the first `equal` columns of the primary key.
    pub fn select(&self, database: &Database, equal: usize) -> String {
        let Layout { schema, columns, .. } = &self.layout;
        let conditions: Vec<_> =
            columns[..equal].iter().map(|column| format!("{} = ?", quote(&column.name))).collect();
        format!(
            "SELECT {} FROM {} WHERE {}",
            Layout::names(columns),
            database.name(&schema.name),
            conditions.join(" AND ")
        )
    }
}
