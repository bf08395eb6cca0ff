//! Asking a server again in another way after a refusal, and remembering what worked. The signs and their remedies are
//! in [`snaffle_wire::adapt`].

use std::sync::Arc;

use snaffle_core::Message;
use snaffle_model::ToolSupport;
use snaffle_wire::adapt::{
    Adaptation, Adaptations, Context, Refusal, refuses_demand, refuses_tools,
};
use snaffle_wire::{ErrorKind, Protocol, parse_json};

use crate::ToolMode;
use crate::failure::Failure;
use crate::gateway::exchange::Exchange;
use crate::gateway::prepare::Prepared;
use crate::lessons::Learned;

/// Servers name one fault at a time, and a request may have several.
const MAX_REFUSALS: usize = 12;

/// The search for a form of one request that the server accepts.
pub(crate) struct Trial<'e> {
    exchange: &'e Exchange,
    /// What has been learned before, and the remedies that are being tried.
    assumed: Arc<Learned>,
    unproven: Vec<Adaptation>,
    refusals: usize,
}

impl<'e> Trial<'e> {
    pub fn new(exchange: &'e Exchange) -> Self {
        let assumed = exchange.deployment().lessons.of(exchange.request.model());
        Self {
            exchange,
            assumed,
            unproven: Vec::new(),
            refusals: 0,
        }
    }

    pub fn adaptations(&self) -> &Adaptations {
        &self.assumed.adaptations
    }

    /// Says whether the request is worth sending again.
    pub fn adapt_to(&mut self, failure: &Failure, sent: &Prepared, view: &[Message]) -> bool {
        self.may_retry(failure)
            && (self.change_tool_use(failure, sent) || self.adapt_body(failure, &sent.bytes, view))
    }

    /// The same for a request whose answer goes to the client unread.
    pub fn adapt_unread(&mut self, failure: &Failure, sent: &[u8]) -> bool {
        self.may_retry(failure) && self.adapt_body(failure, sent, &[])
    }

    fn may_retry(&mut self, failure: &Failure) -> bool {
        self.refusals += 1;
        failure.is_refusal() && !self.exchange.deployment().observe && self.refusals <= MAX_REFUSALS
    }

    /// The remedies that change how the gateway offers tools and reads calls.
    fn change_tool_use(&self, failure: &Failure, sent: &Prepared) -> bool {
        let deployment = self.exchange.deployment();
        let request = self.exchange.upstream_request();
        let lessons = &deployment.lessons;
        let model = request.model();
        if failure.error.kind != ErrorKind::Other {
            return false;
        }
        let may_emulate =
            request.protocol() == Protocol::Chat && deployment.tools == ToolMode::Automatic;
        if may_emulate && !sent.is_emulated && refuses_tools(&failure.error) {
            lessons.learn(model, |learned| {
                learned.tools = ToolSupport::Missing("refuses requests with tools".into())
            });
            return self.exchange.emulates();
        }
        if (sent.has_call_schema || sent.has_forced_choice) && refuses_demand(&failure.error) {
            lessons.learn(model, |learned| learned.refuses_constraints = true);
            lessons.say_once(&format!(
                "note: the server cannot make {model} call a tool, so a retry gives the reason"
            ));
            return true;
        }
        false
    }

    /// Takes the first remedy that is new, and that makes a difference to what was sent.
    fn adapt_body(&mut self, failure: &Failure, sent: &[u8], view: &[Message]) -> bool {
        let Ok(sent) = parse_json(sent) else {
            return false;
        };
        let protocol = self.exchange.upstream_request().protocol();
        let past_replies = self.exchange.past_replies(view);
        let refusal = Refusal {
            status: failure.status.as_u16(),
            error: &failure.error,
            protocol,
            sent: &sent,
        };
        let is_useful = |remedy: &Adaptation| {
            let mut adapted = sent.clone();
            remedy.apply(
                &mut adapted,
                Context {
                    protocol,
                    past_replies: &past_replies,
                },
            );
            adapted != sent
        };
        let overrides = &self.exchange.deployment().overrides;
        let is_allowed = |remedy: &Adaptation| match remedy {
            Adaptation::DropField { path, .. } => !overrides.sets(path),
            Adaptation::NoEffortWithTools => !overrides.sets("reasoning_effort"),
            _ => true,
        };
        let mut untried = refusal
            .remedies()
            .into_iter()
            .filter(|remedy| !self.adaptations().contains(remedy));
        let Some(remedy) = untried.find(|remedy| is_allowed(remedy) && is_useful(remedy)) else {
            return false;
        };
        Arc::make_mut(&mut self.assumed)
            .adaptations
            .insert(remedy.clone());
        self.unproven.push(remedy);
        true
    }

    /// The server has accepted the request, so later ones are adapted at once.
    pub fn remember(&mut self) {
        let deployment = self.exchange.deployment();
        let model = self.exchange.request.model();
        for remedy in self.unproven.drain(..) {
            deployment.lessons.say_once(&format!(
                "note: the server refused a request for {model}, so Snaffle {remedy}"
            ));
            deployment.lessons.learn(model, |learned| {
                if let Adaptation::FitCap(room) = &remedy {
                    learned.window = Some(room.window);
                }
                learned.adaptations.insert(remedy);
            });
        }
    }

    /// The failure as the client is to get it.
    pub fn give_up(self, failure: Failure) -> Failure {
        let deployment = self.exchange.deployment();
        if failure.status == 401 {
            let hint = &deployment.model.info().key_hint;
            deployment.lessons.say_once(&format!(
                "warning: the server wants a key, or another one: {hint}"
            ));
        }
        if failure.error.kind == ErrorKind::ContextFull
            && let Some(window) = failure.error.sizes().window
        {
            deployment
                .lessons
                .learn(self.exchange.request.model(), |learned| {
                    learned.window = Some(window)
                });
        }
        if deployment.observe {
            failure
        } else {
            failure.with_usual_overflow()
        }
    }
}
