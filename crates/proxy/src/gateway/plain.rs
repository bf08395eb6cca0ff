//! Requests that are none of a harness's business, such as those for a title or a summary. Their answers pass unread,
//! but a server refuses them for the same reasons as any other.

use axum::body::Bytes;
use axum::http::{Method, Version};
use axum::response::Response;
use snaffle_core::Steering;
use snaffle_model::Outgoing;
use snaffle_wire::adapt::{Adaptation, Context};

use crate::failure::Failure;
use crate::gateway::exchange::Exchange;
use crate::gateway::reading::read_body;
use crate::gateway::remedies::Trial;
use crate::headers;

impl Exchange {
    /// `bytes` are the request as it goes to a server that needs no adaptation.
    pub(crate) async fn forward(&self, bytes: Bytes) -> Result<Response, Failure> {
        let model = &self.deployment().model;
        let protocol = self.request.protocol();
        self.check_prompt_fits(&bytes).await?;
        let mut trial = Trial::new(self);
        loop {
            let mut adaptations = trial.adaptations().clone();
            // Nothing would give the calls of an unread answer their names back.
            if !self.request.tools().is_empty() {
                adaptations.remove(&Adaptation::PlainToolNames);
            }
            let adapted = adaptations.applied_to(
                self.request.body(),
                Context {
                    protocol,
                    past_replies: &[],
                },
            );
            let body = adapted.map_or_else(|| bytes.clone(), |adapted| adapted.to_string().into());
            let outgoing = Outgoing {
                method: Method::POST,
                path: format!("{}{}", protocol.path(), self.query),
                headers: headers::forwarded(&self.headers, model.info()),
                body: body.clone(),
                steering: Steering::default(),
            };
            let (mut head, answer) = model.send(outgoing).await?.into_parts();
            head.headers = headers::passed(&head.headers);
            if head.status.is_success() {
                trial.remember();
                head.version = Version::default();
                return Ok(Response::from_parts(head, answer));
            }
            let failure = Failure::relayed(
                protocol,
                head.status,
                head.headers,
                read_body(answer).await?,
            );
            if !trial.adapt_unread(&failure, &body) {
                return Ok(trial.give_up(failure).response(protocol));
            }
        }
    }
}
