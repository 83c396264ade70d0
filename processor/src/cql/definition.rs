//! The statements that create the keyspace and tables. The processor runs them, and `provision` prints them.

use super::cell::type_name;
use super::{Directory, Layout, Ranges, quote};

/// What each input's primary key was derived from when it first wrote to a table.
pub(super) const INPUTS: (&str, &str) =
    ("feedlog_inputs", "(table_ref text, input text, fingerprint text, PRIMARY KEY (table_ref, input))");
/// The name and columns of each table in which feedlog keeps track of the user's.
pub(super) const OWN_TABLES: [(&str, &str); 4] = [INPUTS, Directory::KEYS, Directory::BUCKETS, Ranges::TABLE];
/// A table's comment is this, the format version and its generation.
pub(super) const COMMENT: &str = "feedlog";
pub(super) const VERSION: u32 = 1;

/// All that a pipeline needs in an empty cluster. Without a `datacenter`, each one gets `replicas` copies.
pub(crate) fn statements(
    name: &str,
    datacenter: Option<&str>,
    replicas: u32,
    layouts: &[Layout],
) -> Vec<String> {
    let keyspace = keyspace(name, [(datacenter.unwrap_or("replication_factor"), replicas)]);
    let own = OWN_TABLES.iter().map(|(own, columns)| table(name, own, columns));
    let users = layouts.iter().map(|layout| table(name, &layout.schema.name, &columns(layout)));
    [keyspace].into_iter().chain(own).chain(users).collect()
}

/// `replicas` gives the copies in each data centre.
pub(super) fn keyspace<'a>(name: &str, replicas: impl IntoIterator<Item = (&'a str, u32)>) -> String {
    let copies =
        replicas.into_iter().map(|(place, count)| format!(", '{}': {count}", place.replace('\'', "''")));
    let replication = format!("{{'class': 'NetworkTopologyStrategy'{}}}", copies.collect::<String>());
    format!("CREATE KEYSPACE IF NOT EXISTS {} WITH replication = {replication}", quote(name))
}

/// Each call gives the table a new generation.
pub(super) fn table(keyspace: &str, name: &str, columns: &str) -> String {
    let comment = format!("{COMMENT} {VERSION} {:08x}", rand::random::<u32>());
    format!(
        "CREATE TABLE IF NOT EXISTS {}.{} {columns} WITH comment = '{comment}'",
        quote(keyspace),
        quote(name)
    )
}

pub(super) fn columns(layout: &Layout) -> String {
    let columns =
        layout.columns.iter().map(|column| format!("{} {}, ", quote(&column.name), type_name(column.ty)));
    let (partition, clustering) = (Layout::names(layout.partition_key()), Layout::names(layout.clustering()));
    let comma = if clustering.is_empty() { "" } else { ", " };
    format!("({}PRIMARY KEY (({partition}){comma}{clustering}))", columns.collect::<String>())
}
