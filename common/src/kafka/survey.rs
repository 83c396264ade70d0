//! Looks at how well the cluster protects some topics, and changes nothing.

use rdkafka::admin::{AdminClient, AdminOptions, ResourceSpecifier};
use rdkafka::client::DefaultClientContext;

use super::{Client, Kafka, KafkaError, PATIENCE};

pub struct Survey {
    pub brokers: usize,
    /// Those that exist, of the topics that were asked for.
    pub topics: Vec<Protection>,
}

/// A setting is `None` where we may not read it.
pub struct Protection {
    pub topic: String,
    /// Of the partition that has the fewest.
    pub replicas: usize,
    pub min_in_sync: Option<usize>,
    pub elects_unclean: Option<bool>,
}

impl Kafka {
    pub async fn survey(&self, names: &[&str]) -> Result<Survey, KafkaError> {
        let admin = self.client(&[], &[]).create().map_err(self.failed("take our settings"))?;
        let admin: Client<AdminClient<DefaultClientContext>> = Client::new(admin);
        let metadata = self.answer(admin.ask(|admin| admin.inner().fetch_metadata(None, PATIENCE))).await?;
        let options = AdminOptions::new().request_timeout(Some(PATIENCE));
        let mut topics = Vec::new();
        for found in metadata.topics().iter().filter(|found| names.contains(&found.name())) {
            let described = admin.describe_configs([&ResourceSpecifier::Topic(found.name())], &options).await;
            let described = described.map_err(self.failed(format!("describe {}", found.name())))?;
            let setting = |key| described.first()?.as_ref().ok()?.get(key)?.value.clone();
            topics.push(Protection {
                topic: found.name().to_owned(),
                replicas: found.partitions().iter().map(|part| part.replicas().len()).min().unwrap_or(0),
                min_in_sync: setting("min.insync.replicas").and_then(|count| count.parse().ok()),
                elects_unclean: setting("unclean.leader.election.enable").map(|value| value == "true"),
            });
        }
        Ok(Survey { brokers: metadata.brokers().len(), topics })
    }
}
