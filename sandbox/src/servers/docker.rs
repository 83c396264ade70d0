//! The container engine: finding it, starting a sandbox's containers with testcontainers, and leaving none behind.
//!
//! Every call runs on one runtime of this module's. testcontainers shares its connections across the process,
//! and they would die with whichever test's runtime had opened them.

use std::collections::HashMap;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use testcontainers::bollard;
use testcontainers::bollard::models::PortBinding;
use testcontainers::core::client::docker_client_instance;
use testcontainers::core::{IntoContainerPort, Mount};
use testcontainers::runners::AsyncRunner;
use testcontainers::{ContainerRequest, GenericImage, ImageExt};
use tokio::runtime::{Builder, Runtime};

use super::container::Container;
use crate::Error;

/// Its value is the name of the run that a container belongs to.
const LABEL: &str = "feedlog.sandbox";
const PING_DEADLINE: Duration = Duration::from_secs(20);

/// Waits until our end of its input closes, which the kernel sees to however we end, and removes the run `$1`.
const SWEEPER: &str = r#"read -r _
for id in $(docker ps -aq --filter "label=$0=$1"); do docker rm -fv "$id"; done
docker network rm "$1""#;

/// Starts `call` at once. The result can be awaited on any runtime, or waited for by blocking.
pub(super) fn on_engine<T: Send + 'static>(
    call: impl Future<Output = T> + Send + 'static,
) -> impl Future<Output = T> {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        Builder::new_multi_thread().worker_threads(1).enable_all().build().expect("a thread can be started")
    });
    // A task's own handle would tie a blocked caller to the budget of the caller's runtime.
    let (call, result) = futures::FutureExt::remote_handle(call);
    RUNTIME.spawn(call);
    result
}

/// The engine that `DOCKER_HOST` names, or the usual local one. The error says why none answers.
pub(super) async fn find() -> Result<bollard::Docker, String> {
    on_engine(async {
        let client = docker_client_instance().await.map_err(|error| error.to_string())?;
        let answer = tokio::time::timeout(PING_DEADLINE, client.ping()).await;
        answer.map_err(|late| late.to_string())?.map_err(|error| error.to_string())?;
        Ok(client)
    })
    .await
}

/// What a server's container is made of.
pub(super) struct Recipe<'a> {
    /// The server's name in the sandbox.
    pub name: &'a str,
    pub image: &'a str,
    pub environment: Vec<(String, String)>,
    pub arguments: &'a [&'a str],
    /// The port inside that clients use, and the one on 127.0.0.1 that leads to it.
    pub ports: (u16, u16),
    /// The folder inside that holds the data.
    pub data: &'a str,
    /// Whether it must reach the run's other containers by [`Docker::host_name`].
    pub has_peers: bool,
}

/// One run of a sandbox on the engine.
#[derive(Debug)]
pub(super) struct Docker {
    client: bollard::Docker,
    run: String,
    /// What the names of the volumes begin with. Without it, the data ends with the containers.
    volumes: Option<String>,
    sweeper: Child,
}

impl Docker {
    pub fn new(client: bollard::Docker, volumes: Option<String>) -> Result<Self, Error> {
        let run = format!("feedlog-{:08x}", rand::random::<u32>());
        let mut sweeper = Command::new("/bin/sh");
        sweeper.args(["-c", SWEEPER, LABEL, &run]).process_group(0);
        let sweeper = sweeper.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let sweeper = sweeper.map_err(|source| Error::Io { action: "run /bin/sh".into(), source })?;
        Ok(Self { client, run, volumes, sweeper })
    }

    pub fn host_name(&self, server: &str) -> String {
        format!("{}-{server}", self.run)
    }

    /// Pulls the image if the engine lacks it, and starts a container.
    pub async fn start(&self, recipe: Recipe<'_>) -> Result<Container, Error> {
        let volume = self.volumes.as_ref().map(|prefix| format!("{prefix}-{}", recipe.name));
        let (request, client) = (self.request(&recipe, volume.as_deref()), self.client.clone());
        let started = on_engine(async move {
            if let Some(volume) = volume {
                evict(&client, volume).await;
            }
            request.start().await.map(|container| Container::new(container, client))
        });
        started
            .await
            .map_err(|cause| Error::Container { what: recipe.image.to_owned(), cause: cause.to_string() })
    }

    fn request(&self, recipe: &Recipe<'_>, volume: Option<&str>) -> ContainerRequest<GenericImage> {
        let ((name, tag), (inside, outside)) = (name_and_tag(recipe.image), recipe.ports);
        let mut request = GenericImage::new(name, tag)
            .with_container_name(self.host_name(recipe.name))
            .with_label(LABEL, &self.run)
            .with_cmd(recipe.arguments.iter().copied())
            .with_mapped_port(outside, inside.tcp())
            // The servers have no authentication, and a mapped port would be open on every address.
            .with_host_config_modifier(move |host| {
                let binding =
                    PortBinding { host_ip: Some("127.0.0.1".into()), host_port: Some(outside.to_string()) };
                host.port_bindings = Some(HashMap::from([(inside.tcp().to_string(), Some(vec![binding]))]));
            });
        if let Some(volume) = volume {
            request = request.with_mount(Mount::volume_mount(volume, recipe.data));
        }
        if recipe.has_peers {
            request = request.with_network(self.run.clone());
        }
        recipe.environment.iter().fold(request, |request, (name, value)| request.with_env_var(name, value))
    }
}

impl Drop for Docker {
    fn drop(&mut self) {
        // Waiting closes the pipe first.
        let _ = self.sweeper.wait();
    }
}

/// Removes what an earlier run left on a volume, as after a restart of the machine. The folder's lock is ours.
async fn evict(client: &bollard::Docker, volume: String) {
    use bollard::query_parameters::{ListContainersOptions, RemoveContainerOptions};
    let filters = HashMap::from([("volume".into(), vec![volume]), ("label".into(), vec![LABEL.into()])]);
    let options = ListContainersOptions { all: true, filters: Some(filters), ..Default::default() };
    for id in client.list_containers(Some(options)).await.into_iter().flatten().filter_map(|left| left.id) {
        // If this fails, the server reports that its data is locked.
        let options = RemoveContainerOptions { force: true, v: true, ..Default::default() };
        let _ = client.remove_container(&id, Some(options)).await;
    }
}

/// A colon before the last slash belongs to a registry's port.
fn name_and_tag(image: &str) -> (&str, &str) {
    image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((image, "latest"))
}

#[cfg(test)]
mod tests {
    use super::name_and_tag;

    #[test]
    fn a_registrys_port_is_not_a_tag() {
        assert_eq!(name_and_tag("mirror:5000/apache/kafka"), ("mirror:5000/apache/kafka", "latest"));
        assert_eq!(name_and_tag("mirror:5000/apache/kafka:4.4.0"), ("mirror:5000/apache/kafka", "4.4.0"));
    }
}
