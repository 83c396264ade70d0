//! Tries Kafka and the database, and judges whether they can lose a server without losing data.

use feedlog_common::kafka::Protection;
use feedlog_model::Pipeline;
use feedlog_processor::provision::Needs;

use super::{Finding, Level};

const KAFKA: &str = "Kafka";
const DATABASE: &str = "database";
/// With fewer, losing one server loses data or stops the writes.
const SAFE_REPLICAS: usize = 3;

pub async fn try_both(pipeline: &Pipeline) -> Vec<Finding> {
    let failed =
        |subject| move |error: anyhow::Error| vec![Level::Failed.about(subject, format!("{error:#}"))];
    let (kafka, database) = tokio::join!(try_kafka(pipeline), try_database(pipeline));
    kafka.unwrap_or_else(failed(KAFKA)).into_iter().chain(database.unwrap_or_else(failed(DATABASE))).collect()
}

async fn try_kafka(pipeline: &Pipeline) -> anyhow::Result<Vec<Finding>> {
    let Needs { kafka, topics, .. } = Needs::of(pipeline)?;
    let foreign = pipeline.feeds.values().filter_map(|feed| Some(feed.kafka.as_ref()?.topic.as_str()));
    // Statistics are of no use a moment later, so they may be lost.
    let own = topics.iter().map(|topic| topic.name.as_str()).filter(|name| *name != kafka.stats_topic().name);
    let names: Vec<&str> = own.chain(foreign.clone()).collect();
    let survey = kafka.survey(&names).await?;
    let (brokers, existing) = (survey.brokers, survey.topics.len());
    let answer = format!(
        "{} answers; brokers: {brokers}; {existing} of {} topics exist",
        kafka.brokers(),
        names.len()
    );
    let mut findings = vec![Level::Ok.about(KAFKA, answer)];
    for absent in foreign.filter(|name| survey.topics.iter().all(|found| found.topic != *name)) {
        findings.push(
            Level::Failed.about(KAFKA, format!("the topic {absent} does not exist, or may not be read")),
        );
    }
    let mut risks: Vec<String> = Vec::new();
    if brokers < SAFE_REPLICAS {
        risks.push(format!(
            "unsafe replication: topics need {SAFE_REPLICAS} replicas, and brokers are only {brokers}"
        ));
    } else {
        risks.extend(survey.topics.iter().filter_map(risk));
    }
    findings.extend(risks.into_iter().map(|risk| Level::Warning.about(KAFKA, risk)));
    Ok(findings)
}

fn risk(&Protection { ref topic, replicas, min_in_sync, elects_unclean }: &Protection) -> Option<String> {
    let fault = match (min_in_sync, elects_unclean) {
        _ if replicas < SAFE_REPLICAS => {
            format!("replication factor {replicas}; raise it to {SAFE_REPLICAS}")
        }
        (Some(..2), _) => "min.insync.replicas=1, so one disk can hold the only copy; set it to 2".into(),
        (_, Some(true)) => {
            "unclean.leader.election.enable=true, which drops confirmed messages; turn it off".into()
        }
        (Some(least), _) if least >= replicas => {
            format!("min.insync.replicas={least} of {replicas}, so losing a broker stops it; set it to 2")
        }
        (None, _) | (_, None) => {
            return Some(format!("cannot read the settings of {topic}; that needs DescribeConfigs"));
        }
        _ => return None,
    };
    Some(format!("unsafe replication: {topic} has {fault}"))
}

async fn try_database(pipeline: &Pipeline) -> anyhow::Result<Vec<Finding>> {
    if pipeline.tables.is_empty() {
        return Ok(Vec::new());
    }
    let survey = feedlog_processor::survey(pipeline).await?;
    let (address, nodes, replicas) = (pipeline.cql.nodes.join(","), survey.nodes, survey.replicas as usize);
    let has = if survey.has_keyspace { "has" } else { "would get" };
    let factor = format!("the keyspace {} {has} replication factor {replicas}", pipeline.keyspace());
    let verdict =
        match replicas {
            _ if replicas == 0 || nodes <= replicas / 2 => Some(Level::Failed.about(
                DATABASE,
                format!("{factor}, so there can be no quorum; check `cql.datacenter` and `cql.replicas`"),
            )),
            _ if replicas.min(nodes) < SAFE_REPLICAS => Some(Level::Warning.about(
                DATABASE,
                format!("unsafe replication: {factor}; use {SAFE_REPLICAS}, on as many nodes"),
            )),
            _ => None,
        };
    Ok([Level::Ok.about(DATABASE, format!("{address} answers; nodes: {nodes}"))]
        .into_iter()
        .chain(verdict)
        .collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_three_replicas_with_two_in_sync_and_clean_elections_are_safe() {
        let judge = |replicas, least, unclean| {
            risk(&Protection {
                topic: "t".into(),
                replicas,
                min_in_sync: Some(least),
                elects_unclean: Some(unclean),
            })
        };
        assert_eq!(judge(3, 2, false), None);
        assert!(judge(2, 2, false).unwrap().contains("replication factor 2"));
        assert!(judge(3, 1, false).unwrap().contains("min.insync.replicas=1"));
        assert!(judge(3, 3, false).unwrap().contains("stops it"));
        assert!(judge(3, 2, true).unwrap().contains("unclean"));
    }
}
