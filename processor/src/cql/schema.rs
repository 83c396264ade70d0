//! Creates the keyspace and tables, adds new columns, and refuses changes that would double or lose rows.
//!
//! Every replica sends its schema changes to the same node, which applies them one at a time. Cassandra gives
//! a table two ids if two nodes create it at once.

use std::collections::BTreeMap;

use feedlog_model::{Pipeline, Problem};
use scylla::policies::load_balancing::{NodeIdentifier, SingleTargetLoadBalancingPolicy};
use scylla::statement::unprepared::Statement;

use super::cell::type_name;
use super::definition::{self, COMMENT, INPUTS, OWN_TABLES, VERSION};
use super::{CqlError, Database, Layout, Table, quote};
use crate::Error;

/// The name under which the bucket's length is kept among the inputs. No feed can have it.
const BUCKET: &str = "$bucket";

impl Database {
    /// Brings the database up to the pipeline. What exists already needs no right to create or alter it.
    pub async fn migrate(&self, pipeline: &Pipeline, layouts: &[Layout]) -> Result<Vec<Table>, Error> {
        self.create_keyspace(pipeline).await?;
        for (name, columns) in OWN_TABLES {
            self.create_table(name, columns).await?;
        }
        let mut tables = Vec::new();
        for layout in layouts {
            let name = &layout.schema.name;
            self.create_table(name, &definition::columns(layout)).await?;
            let (table, missing) = self.inspect(pipeline, layout).await?;
            self.register_inputs(pipeline, &table).await?;
            for (column, ty) in missing {
                let added =
                    self.change(format!("ALTER TABLE {} ADD {} {ty}", self.name(name), quote(&column))).await;
                // Another replica may have been quicker.
                if !self.stored_columns(name).await?.contains_key(&column) {
                    added?;
                }
                tracing::info!(
                    "added the column {column} to {name}; `feedlog replay` fills it in for earlier rows"
                );
            }
            tables.push(table);
        }
        Ok(tables)
    }

    /// A table for reading. Nothing is changed.
    pub async fn open(&self, pipeline: &Pipeline, layout: &Layout) -> Result<Table, Error> {
        let (table, missing) = self.inspect(pipeline, layout).await?;
        match missing.first() {
            None => Ok(table),
            Some((column, _)) => Err(Error::Other(format!(
                "the table {} has no column {column} yet; a processor adds it when it starts",
                layout.schema.name
            ))),
        }
    }

    async fn create_keyspace(&self, pipeline: &Pipeline) -> Result<(), Error> {
        let mut nodes = BTreeMap::<String, u32>::new();
        for node in self.session.get_cluster_state().get_nodes_info() {
            *nodes.entry(node.datacenter.clone().unwrap_or_default()).or_default() += 1;
        }
        // Without a home, a write and a later read could each find their quorum in another data centre.
        if !pipeline.cql.datacenter.as_ref().map_or(nodes.len() == 1, |home| nodes.contains_key(home)) {
            let names = nodes.into_keys().collect::<Vec<_>>().join(", ");
            let problem = Problem::new(
                ["cql", "datacenter"],
                format!("name one of the cluster's data centres: {names}"),
            );
            return Err(pipeline.problems(vec![problem]).into());
        }
        let find = "SELECT keyspace_name FROM system_schema.keyspaces WHERE keyspace_name = ?";
        if self.read_all::<(String,)>(&self.prepare(find.into()).await?, (&self.keyspace,)).await?.is_empty()
        {
            let copies = |count: u32| pipeline.cql.replicas.unwrap_or(count.min(3));
            let replicas = nodes.iter().map(|(datacenter, &count)| (datacenter.as_str(), copies(count)));
            let create = definition::keyspace(&self.keyspace, replicas);
            match self.change(create.clone()).await {
                Err(error) if error.needs_more_racks() => {
                    tracing::warn!("{error}; creating the keyspace without tablets");
                    self.change(create + " AND tablets = {'enabled': false}").await?;
                }
                created => created?,
            }
        }
        Ok(())
    }

    async fn create_table(&self, name: &str, columns: &str) -> Result<(), CqlError> {
        if self.generation(name).await?.is_none() {
            self.change(definition::table(&self.keyspace, name, columns)).await?;
        }
        Ok(())
    }

    async fn change(&self, text: String) -> Result<(), CqlError> {
        let cluster = self.session.get_cluster_state();
        let node = cluster
            .get_nodes_info()
            .iter()
            .filter(|node| node.is_connected())
            .min_by_key(|node| node.host_id);
        let mut statement = Statement::new(text);
        statement.set_load_balancing_policy(
            node.map(|node| SingleTargetLoadBalancingPolicy::new(NodeIdentifier::Node(node.clone()), None)),
        );
        self.session.query_unpaged(statement, ()).await?;
        Ok(())
    }

    /// `None` where the table does not exist, and empty where someone else created it.
    async fn generation(&self, table: &str) -> Result<Option<String>, CqlError> {
        let find = "SELECT comment FROM system_schema.tables WHERE keyspace_name = ? AND table_name = ?";
        let found = self.read_all(&self.prepare(find.into()).await?, (&self.keyspace, table)).await?.pop();
        let Some((comment,)): Option<(Option<String>,)> = found else { return Ok(None) };
        match comment.unwrap_or_default().split(' ').collect::<Vec<_>>()[..] {
            [COMMENT, version, ..] if version.parse().is_ok_and(|version: u32| version > VERSION) => Err(
                CqlError::refused(format!("the table {table} has format version {version}; upgrade feedlog")),
            ),
            [COMMENT, _, generation, ..] => Ok(Some(generation.to_owned())),
            _ => Ok(Some(String::new())),
        }
    }

    /// Each column's type, kind and position among its kind.
    async fn stored_columns(&self, table: &str) -> Result<BTreeMap<String, (String, String, i32)>, CqlError> {
        let find = "SELECT column_name, type, kind, position FROM system_schema.columns \
                    WHERE keyspace_name = ? AND table_name = ?";
        let rows = self.read_all(&self.prepare(find.into()).await?, (&self.keyspace, table)).await?;
        Ok(rows.into_iter().map(|(name, ty, kind, position)| (name, (ty, kind, position))).collect())
    }

    /// Compares a table with its layout, and gives the columns that it lacks with their types.
    async fn inspect(
        &self,
        pipeline: &Pipeline,
        layout: &Layout,
    ) -> Result<(Table, Vec<(String, &str)>), Error> {
        let name = &layout.schema.name;
        let Some(generation) = self.generation(name).await? else {
            let keyspace = &self.keyspace;
            return Err(Error::Other(format!(
                "the table {keyspace}.{name} does not exist; a processor creates it"
            )));
        };
        let stored = self.stored_columns(name).await?;
        for (kind, wanted) in [("partition_key", layout.partition_key()), ("clustering", layout.clustering())]
        {
            let of_kind = stored.iter().filter(|(_, column)| column.1 == kind);
            let found: BTreeMap<_, _> = of_kind.map(|(name, column)| (column.2, quote(name))).collect();
            let (found, wanted) = (found.into_values().collect::<Vec<_>>().join(", "), Layout::names(wanted));
            if found != wanted {
                let change = format!("the primary key has ({found}) where this file needs ({wanted})");
                return Err(self.refusal(pipeline, &[name], &change));
            }
        }
        let mut missing = Vec::new();
        for column in &layout.columns {
            let wanted = type_name(column.ty);
            match stored.get(&column.name) {
                None => missing.push((column.name.clone(), wanted)),
                Some((ty, ..)) if ty == wanted => {}
                Some((ty, ..)) => {
                    let change = format!("{} is stored as {ty} and cannot become {wanted}", column.name);
                    return Err(self.refusal(pipeline, &[name, "columns", &column.name], &change));
                }
            }
        }
        Ok((Table { layout: layout.clone(), reference: format!("{name}:{generation}") }, missing))
    }

    async fn register_inputs(&self, pipeline: &Pipeline, table: &Table) -> Result<(), Error> {
        let (schema, inputs) = (&table.layout.schema, self.name(INPUTS.0));
        let select =
            self.prepare(format!("SELECT input, fingerprint FROM {inputs} WHERE table_ref = ?")).await?;
        let known: Vec<(String, String)> = self.read_all(&select, (&table.reference,)).await?;
        let bucket = (
            BUCKET.to_owned(),
            schema.bucket.map_or("none".into(), |bucket| format!("{}ms", bucket.as_millis())),
        );
        let mut new = Vec::new();
        for (input, wanted) in schema.fingerprints.iter().chain([&bucket]) {
            match known.iter().find(|(name, _)| name == input) {
                None => new.push((&table.reference, input, wanted)),
                Some((_, stored)) if stored == wanted => {}
                Some((_, stored)) => {
                    let change = format!(
                        "the primary key would be derived another way, so a replay would store each event twice \
                         ({input} was `{stored}` and is now `{wanted}`)"
                    );
                    return Err(self.refusal(pipeline, &[&schema.name], &change));
                }
            }
        }
        if !new.is_empty() {
            let insert = format!("INSERT INTO {inputs} (table_ref, input, fingerprint) VALUES (?, ?, ?)");
            self.write(&self.prepare(insert).await?, &new).await?;
        }
        Ok(())
    }

    /// `place` starts with the table's name.
    fn refusal(&self, pipeline: &Pipeline, place: &[&str], change: &str) -> Error {
        let message = format!(
            "{change}. Undo the change; or give the table a new name, or stop the processors and drop {}, and fill it with `feedlog replay`",
            self.name(place[0])
        );
        pipeline.problems(vec![Problem::new(["tables"].iter().chain(place), message)]).into()
    }
}
