//! Snaffle's HTTP server, which puts a harness in front of any agent.
//!
//! A request passes through `access`, `routes`, `exchange` (reading and answering), `turn` (the session's loop) and
//! `attempt` (the upstream). `journal` finds its episode, and records the turn.

mod access;
mod attempt;
mod backend;
mod exchange;
mod failure;
mod headers;
mod journal;
mod marks;
mod memory;
mod metrics;
mod outlet;
mod probe;
mod routes;
mod settings;
mod shown;
mod turn;
mod watch;
mod writer;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::serve::ListenerExt;
use futures::FutureExt;
use snaffle_core::Transcript;
use tokio::net::TcpListener;

pub use backend::{Backend, Outgoing, Upstream, client_for};
pub use exchange::MAX_TOOLS;
pub use probe::{Finding, probe};
pub use settings::Settings;

/// The most bytes in a request, or in a response that is not streamed.
pub const MAX_BODY_BYTES: usize = 32 << 20;
/// How long requests in flight may go on after a shutdown has begun.
const GRACE: Duration = Duration::from_secs(30);

struct Shared {
    settings: Settings,
    journal: journal::Journal,
    metrics: Arc<metrics::Metrics>,
}

/// A proxy. Clones share its episodes.
#[derive(Clone)]
pub struct Proxy(Arc<Shared>);

impl Proxy {
    pub fn new(settings: Settings) -> Self {
        let metrics = Arc::<metrics::Metrics>::default();
        ["upstream_requests_total", "cold_starts_total", "store_failures_total"]
            .into_iter()
            .for_each(|name| metrics.add(name, &[], 0));
        Self(Arc::new(Shared { journal: journal::Journal::new(&settings, &metrics), settings, metrics }))
    }

    /// Serves until `shutdown`, then lets requests finish and saves what is left. `extra` adds routes, behind the
    /// same guard.
    pub async fn serve(
        &self,
        listener: TcpListener,
        extra: Router,
        shutdown: impl Future<Output = ()> + Send + 'static,
    ) -> std::io::Result<()> {
        if self.0.settings.token.is_none() && !listener.local_addr()?.ip().is_loopback() {
            return Err(std::io::Error::other("listening on an address other than loopback needs a token"));
        }
        let own = Router::new().fallback(routes::dispatch).with_state(self.0.clone());
        let router = extra.merge(own).layer(axum::middleware::from_fn_with_state(self.0.clone(), routes::guard));
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        let shutdown = shutdown.shared();
        let served = tokio::select! {
            served = axum::serve(listener, router).with_graceful_shutdown(shutdown.clone()) => served,
            () = shutdown.then(|()| tokio::time::sleep(GRACE)) => Ok(()),
        };
        self.0.journal.flush().await;
        served
    }

    /// The conversations that are in memory, oldest first.
    pub fn transcripts(&self) -> Vec<Transcript> {
        self.0.journal.transcripts()
    }
}

/// 24 hexadecimal digits that cannot be guessed.
fn random_name() -> String {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes[..12]).expect("the system has a source of randomness");
    format!("{:024x}", u128::from_le_bytes(bytes))
}
