//! Lists, checks and changes the settings, for `feedlog tune` and the console.

use feedlog_model::problem::suggest;

use super::{KNOBS, Knob, PAUSED, Setting, Tuning};
use crate::kafka::{Record, State, StateView};
use crate::{Kafka, KafkaError};

#[derive(Debug, thiserror::Error)]
pub enum TuneError {
    /// Nothing was changed.
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Kafka(#[from] KafkaError),
}

pub struct Tuner {
    kafka: Kafka,
    view: StateView,
    state: State,
}

impl Tuner {
    pub fn new(kafka: &Kafka) -> Result<Self, KafkaError> {
        Ok(Self { kafka: kafka.clone(), view: StateView::new(kafka)?, state: State::new(kafka) })
    }

    /// The settings that stand. [`Tuning::resolve`] gives their effect.
    pub async fn list(&mut self) -> Result<Vec<Setting>, KafkaError> {
        self.view.refresh().await?;
        self.view.all()
    }

    /// Makes all of the changes, or refuses them all.
    pub async fn set(&mut self, changes: &[Setting]) -> Result<(), TuneError> {
        changes.iter().try_for_each(|change| self.check(change))?;
        let mut settings = self.list().await?;
        settings.extend_from_slice(changes);
        for Setting { instance, .. } in changes.iter().filter(|change| change.knob.starts_with("workers_")) {
            let Tuning { processor, .. } =
                Tuning::resolve(self.kafka.pipeline(), &settings, instance.as_deref());
            processor.check_pool().map_err(TuneError::Refused)?;
        }
        Ok(self.state.put(changes).await?)
    }

    /// Deletes the settings that `chosen` picks, and returns them.
    pub async fn reset(&mut self, chosen: impl Fn(&Setting) -> bool) -> Result<Vec<Setting>, KafkaError> {
        let mut settings = self.list().await?;
        settings.retain(chosen);
        self.state.delete(&settings).await.map(|()| settings)
    }

    /// What a change will cost, where it loses messages.
    pub fn cost(&self, change: &Setting) -> Option<String> {
        let name = change.feed.as_ref().filter(|_| change.value == PAUSED)?;
        let feed = self.kafka.pipeline().feeds.get(name)?;
        if change.knob == "processing" {
            let retention = feedlog_model::config::Period(feed.retention.0.filter(|_| feed.kafka.is_none())?);
            return Some(format!(
                "{name} waits in Kafka meanwhile, and is lost if it waits for longer than {retention}"
            ));
        }
        feed.can_miss().then(|| {
            format!("{name} cannot resend: what it publishes while no leg reads it is lost, and `verify` lists that time as blind")
        })
    }

    fn check(&self, change: &Setting) -> Result<(), TuneError> {
        let (pipeline, refuse) = (self.kafka.pipeline(), |why: String| Err(TuneError::Refused(why)));
        let Knob { name, range, per_feed, .. } = Knob::named(&change.knob).map_err(TuneError::Refused)?;
        match &change.feed {
            None if *per_feed => return refuse(format!("`{name}` needs a feed")),
            Some(_) if !per_feed => return refuse(format!("`{name}` is not set per feed")),
            Some(feed) if !pipeline.feeds.contains_key(feed) => {
                let nearest = suggest(feed, pipeline.feeds.keys().map(String::as_str));
                return refuse(format!("the pipeline has no feed `{feed}`; {nearest}"));
            }
            Some(feed) if *name == "capture" && pipeline.feeds[feed].kafka.is_some() => {
                return refuse(format!(
                    "{feed} is someone else's topic, so only its processing can be paused"
                ));
            }
            _ if change.key().len() > 256 => return refuse("that is too long for an instance's name".into()),
            _ => {}
        }
        match Tuning::of_file(pipeline).with(change) {
            Some(_) => Ok(()),
            None => refuse(format!("`{name}` takes {range}, not {:?}", change.value)),
        }
    }
}

impl Knob {
    pub fn named(name: &str) -> Result<&'static Self, String> {
        let unknown =
            || format!("there is no setting `{name}`; {}", suggest(name, KNOBS.iter().map(|knob| knob.name)));
        KNOBS.iter().find(|knob| knob.name == name).ok_or_else(unknown)
    }
}
