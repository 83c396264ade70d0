//! Everything about a pipeline's feeds that can be wrong, found out before any of them is touched.

use std::sync::Arc;

use feedlog_common::Kafka;
use feedlog_feeds::Source;
use feedlog_model::{Problem, Problems};

use crate::Ingest;
use crate::backfill::{self, Filler};

/// One feed that has a topic of ours, as this instance runs it.
pub struct Plan {
    pub name: String,
    /// Carries the pipeline that the plan was made from.
    pub kafka: Kafka,
    pub source: Option<Arc<dyn Source>>,
    pub fillers: Vec<Filler>,
}

pub fn plans(ingest: &Ingest, kafka: &Kafka) -> Result<Vec<Plan>, Problems> {
    let (pipeline, first) = (kafka.pipeline(), ingest.share.instance == 0);
    let mut plans = Vec::new();
    for (name, feed) in pipeline.feeds.iter().filter(|(_, feed)| feed.kafka.is_none()) {
        let source = match ingest.own_sources.get(name) {
            Some(source) => Some(source.clone()),
            None if feed.file.is_some() && !first => None,
            None => feedlog_feeds::configured(pipeline, feed)
                .map_err(|error| pipeline.problems(vec![Problem::new(["feeds", name], error.to_string())]))?,
        };
        if feed.legs > ingest.share.instances {
            tracing::warn!(feed = %name, "legs share this process and end with it; run {} --instances", feed.legs);
        }
        let mut fillers = backfill::fillers(kafka, name)?;
        fillers.retain(|_| first);
        plans.push(Plan { name: name.clone(), kafka: kafka.clone(), source, fillers });
    }
    Ok(plans)
}
