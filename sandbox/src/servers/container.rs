//! A server that runs in a container. Each call returns once the engine has done it.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::executor::block_on;
use testcontainers::bollard::Docker;
use testcontainers::bollard::query_parameters::{KillContainerOptions, LogsOptions, WaitContainerOptions};
use testcontainers::{ContainerAsync, GenericImage, Image};

use super::docker::on_engine;
use crate::Error;

type Handle = Arc<ContainerAsync<GenericImage>>;

/// Dropping it removes the container.
#[derive(Debug)]
pub(super) struct Container {
    handle: Option<Handle>,
    /// For what testcontainers does not offer.
    client: Docker,
}

impl Container {
    pub fn new(container: ContainerAsync<GenericImage>, client: Docker) -> Self {
        Self { handle: Some(Arc::new(container)), client }
    }

    pub async fn launch(&self) -> Result<(), Error> {
        let (container, what) = (self.handle(), self.handle().image().name().to_owned());
        let started =
            on_engine(
                async move { if container.is_running().await? { Ok(()) } else { container.start().await } },
            );
        started.await.map_err(|cause| Error::Container { what, cause: cause.to_string() })
    }

    pub async fn terminate(&self, deadline: Duration, log: &Path) {
        let container = self.handle();
        // Both fail where there is nothing to do.
        on_engine(async move {
            let _ = container.unpause().await;
            let _ = container.stop_with_timeout(Some(deadline.as_secs() as i32)).await;
        })
        .await;
        self.save_log(log);
    }

    pub fn kill(&self) {
        let (container, client) = (self.handle(), self.client.clone());
        block_on(on_engine(async move {
            if client.kill_container(container.id(), None::<KillContainerOptions>).await.is_ok() {
                client.wait_container(container.id(), None::<WaitContainerOptions>).next().await;
            }
        }));
    }

    pub fn set_frozen(&self, frozen: bool) {
        let container = self.handle();
        // Like a signal, it does nothing to a server that has ended or is in that state.
        let _ = block_on(on_engine(async move {
            if frozen { container.pause().await } else { container.unpause().await }
        }));
    }

    /// How it ended, if it has.
    pub fn ending(&self) -> Option<String> {
        let container = self.handle();
        match block_on(on_engine(async move { container.exit_code().await })) {
            Ok(code) => code.map(|code| format!("exit status: {code}")),
            Err(error) => Some(error.to_string()),
        }
    }

    /// Copies the end of the container's output to a file, as far as that is possible.
    pub fn save_log(&self, path: &Path) {
        let (container, client) = (self.handle(), self.client.clone());
        let options = LogsOptions { stdout: true, stderr: true, tail: "10000".into(), ..Default::default() };
        let text = on_engine(async move {
            let lines = client.logs(container.id(), Some(options));
            lines.map(|line| line.map(|line| line.to_string()).unwrap_or_default()).collect::<String>().await
        });
        let _ = std::fs::write(path, block_on(text));
    }

    fn handle(&self) -> Handle {
        self.handle.clone().expect("only drop takes the handle")
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        if let Some(container) = self.handle.take() {
            block_on(on_engine(async move { drop(container) }));
        }
    }
}
