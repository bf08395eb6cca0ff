//! The gateway over HTTP.

mod access;
mod azure;
mod operations;
mod outcome;
mod oversize;
mod routes;

use std::time::Duration;

use axum::Router;
use axum::serve::ListenerExt;
use futures::FutureExt;
use tokio::net::TcpListener;

use crate::Gateway;

/// How long requests in flight may go on after a shutdown has begun.
const GRACE: Duration = Duration::from_secs(30);

impl Gateway {
    /// Serves until `shutdown`, then lets requests finish and saves what is left. `extra` adds routes, behind the
    /// same guard.
    pub async fn serve(
        &self,
        listener: TcpListener,
        extra: Router,
        shutdown: impl Future<Output = ()> + Send + 'static,
    ) -> std::io::Result<()> {
        if self.0.settings.token.is_none() && !listener.local_addr()?.ip().is_loopback() {
            return Err(std::io::Error::other(
                "listening on an address other than loopback needs a token",
            ));
        }
        let own = Router::new()
            .fallback(routes::dispatch)
            .with_state(self.0.clone());
        let router = extra.merge(own).layer(axum::middleware::from_fn_with_state(
            self.0.clone(),
            routes::guard,
        ));
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        let shutdown = shutdown.shared();
        // A router that is given as it is would be built again for every connection.
        let serving = axum::serve(listener, router.with_state(()).into_make_service());
        let served = tokio::select! {
            served = serving.with_graceful_shutdown(shutdown.clone()) => served,
            () = shutdown.then(|()| tokio::time::sleep(GRACE)) => Ok(()),
        };
        self.0.journal.close().await;
        served
    }
}
