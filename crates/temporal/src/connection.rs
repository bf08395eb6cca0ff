//! Reaching a Temporal server, and outlasting its outages.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use snaffle_runner::{Fault, variable};
use temporalio_client::tonic::{Code, Status};
use temporalio_client::{
    Client, ClientOptions, ClientTlsOptions, Connection, ConnectionOptions, TlsOptions, Url,
};

const HINT: &str = "give --temporal HOST:PORT of a running server; TEMPORAL_NAMESPACE, TEMPORAL_API_KEY and TEMPORAL_TLS apply";

/// A task queue on a server.
#[derive(Clone)]
pub struct Queue {
    pub(crate) client: Client,
    pub(crate) name: String,
    has_warned: Arc<AtomicBool>,
}

fn file(name: &str) -> Result<Option<Vec<u8>>, Fault> {
    variable(name)
        .map(|path| {
            std::fs::read(&path).map_err(|error| Fault::new(format!("{name}: {path}: {error}")))
        })
        .transpose()
}

/// The variables are those of Temporal's own command. A key or a certificate turns TLS on, unless it is turned off.
fn tls() -> Result<Option<TlsOptions>, Fault> {
    let authority = file("TEMPORAL_TLS_SERVER_CA_CERT_PATH")?;
    let identity =
        file("TEMPORAL_TLS_CLIENT_CERT_PATH")?.zip(file("TEMPORAL_TLS_CLIENT_KEY_PATH")?);
    let implied =
        authority.is_some() || identity.is_some() || variable("TEMPORAL_API_KEY").is_some();
    let identity = identity.map(|(certificate, key)| {
        ClientTlsOptions::builder()
            .client_cert(certificate)
            .client_private_key(key)
            .build()
    });
    let options = TlsOptions::builder()
        .maybe_server_root_ca_cert(authority)
        .maybe_client_tls_options(identity);
    let options = options
        .maybe_domain(variable("TEMPORAL_TLS_SERVER_NAME"))
        .build();
    Ok(variable("TEMPORAL_TLS")
        .map_or(implied, |value| !["false", "0"].contains(&value.as_str()))
        .then_some(options))
}

impl Queue {
    pub async fn connect(address: &str, name: &str) -> Result<Self, Fault> {
        let fault = |error: &(dyn std::error::Error + 'static)| {
            Fault::new(format!(
                "cannot reach Temporal at {address}: {}",
                snaffle_model::root_cause(error)
            ))
            .with_hint(HINT)
        };
        let tls = tls()?;
        let url = Url::parse(&format!(
            "{}://{address}",
            if tls.is_some() { "https" } else { "http" }
        ))
        .map_err(|error| fault(&error))?;
        let options = ConnectionOptions::new(url)
            .maybe_tls_options(tls)
            .maybe_api_key(variable("TEMPORAL_API_KEY"));
        let options = options
            .identity(format!("snaffle-{}", std::process::id()))
            .connect_timeout(Duration::from_secs(10));
        let connection = Connection::connect(options.dns_load_balancing(None).build())
            .await
            .map_err(|error| fault(&error))?;
        let namespace = variable("TEMPORAL_NAMESPACE").unwrap_or_else(|| "default".into());
        let client = Client::new(connection, ClientOptions::new(namespace).build())
            .map_err(|error| fault(&error))?;
        Ok(Self {
            client,
            name: name.to_owned(),
            has_warned: Arc::default(),
        })
    }

    /// Pauses before another try, unless the server has refused for good.
    pub(crate) async fn outlast(&self, status: &Status) -> Result<(), Fault> {
        let refusals = [
            Code::Unauthenticated,
            Code::PermissionDenied,
            Code::InvalidArgument,
            Code::NotFound,
            Code::Unimplemented,
        ];
        if refusals.contains(&status.code()) {
            return Err(
                Fault::new(format!("Temporal refused: {}", status.message())).with_hint(HINT),
            );
        }
        if !self.has_warned.swap(true, Relaxed) {
            let _ = writeln!(
                std::io::stderr(),
                "warning: Temporal does not answer ({}); waiting for it",
                status.message()
            );
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
        Ok(())
    }
}
