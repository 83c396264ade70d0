//! Looks at how well the database protects a pipeline's rows, and changes nothing.

use std::collections::BTreeMap;

use feedlog_model::Pipeline;
use feedlog_transform::Plan;

use super::Database;
use crate::Error;
use crate::store::layouts;

pub struct Survey {
    pub nodes: usize,
    /// Copies of a row in the data centre that counts: the keyspace's, or what a new one would get.
    pub replicas: u32,
    pub has_keyspace: bool,
}

/// Fails where a table that exists has other types or another primary key than the pipeline needs.
pub async fn survey(pipeline: &Pipeline) -> Result<Survey, Error> {
    let database = Database::connect(pipeline).await?;
    let schemas = Plan::schemas(pipeline)?;
    for layout in layouts(pipeline, &schemas)? {
        match database.open(pipeline, &layout).await {
            // A processor creates the table or column that is missing.
            Ok(_) | Err(Error::Other(_)) => {}
            Err(error) => return Err(error),
        }
    }
    let home = pipeline.cql.datacenter.as_ref();
    let cluster = database.session.get_cluster_state();
    let all = cluster.get_nodes_info().iter();
    let nodes = all.filter(|node| home.is_none() || node.datacenter.as_ref() == home).count();

    let find = "SELECT replication FROM system_schema.keyspaces WHERE keyspace_name = ?";
    let find = database.prepare(find.into()).await?;
    let found = database.read_all::<(BTreeMap<String, String>,)>(&find, (&database.keyspace,)).await?.pop();
    let stored = found.map(|(replication,)| {
        let counts = |key: &String| home.is_none_or(|home| home == key) || key == "replication_factor";
        let factors = replication.iter().filter(|(key, _)| counts(key));
        factors.filter_map(|(_, factor)| factor.parse().ok()).min().unwrap_or(0)
    });
    let replicas = stored.or(pipeline.cql.replicas).unwrap_or(nodes.min(3) as u32);
    Ok(Survey { nodes, replicas, has_keyspace: stored.is_some() })
}
