//! A proxy inside the Python process, for a wrapped client.

use std::io::Write;
use std::sync::{Arc, Mutex};

use pyo3::prelude::*;
use snaffle_model::Loader;
use snaffle_proxy::{Deployment, Gateway, Settings};
use snaffle_store::Store;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::session::Harness;
use crate::{RUNTIME, error, parse};

#[pyclass(frozen, module = "snaffle")]
pub struct Proxy {
    #[pyo3(get)]
    address: String,
    /// Dropping the sender ends the server.
    server: Mutex<Option<(oneshot::Sender<()>, JoinHandle<()>)>>,
}

#[pymethods]
impl Proxy {
    #[new]
    fn new(
        upstream: &str,
        apis: Vec<String>,
        harness: &Harness,
        grants: &str,
        observe: bool,
        store: Option<std::path::PathBuf>,
    ) -> PyResult<Self> {
        let mut loader = Loader::default();
        loader.protocols = apis
            .iter()
            .map(|api| api.parse())
            .collect::<Result<_, String>>()
            .map_err(error)?;
        let model = loader.clients_own_server(upstream).map_err(error)?;
        let mut deployment = Deployment::bare(
            model,
            Arc::new(|line| drop(writeln!(std::io::stderr(), "snaffle: {line}"))),
        );
        deployment.harness = harness.0.clone();
        deployment.grants = parse(grants)?;
        deployment.observe = observe;
        let mut settings = Settings::new(deployment);
        settings.store = store.map(Store::open).transpose().map_err(error)?;
        let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))?;
        let (address, (stop, stopped)) = (
            format!("http://{}", listener.local_addr()?),
            oneshot::channel(),
        );
        let proxy = Gateway::new(settings);
        let server = RUNTIME.spawn(async move {
            drop(
                proxy
                    .serve(listener, axum::Router::new(), async { drop(stopped.await) })
                    .await,
            )
        });
        Ok(Self {
            address,
            server: Mutex::new(Some((stop, server))),
        })
    }

    /// Waits until the last turns are in the store.
    fn close(&self, py: Python<'_>) {
        if let Some((stop, server)) = self.server.lock().ok().and_then(|mut server| server.take()) {
            drop(stop);
            py.detach(|| drop(RUNTIME.block_on(server)));
        }
    }
}
