//! One episode of an agent that runs its own loop. It reaches the gateway over HTTP, as it would under `snaffle wrap`.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use axum::Router;
use snaffle_core::{Event, StopReason, shorten};
use snaffle_model::{Model, Outgoing, Response, Wrapper};
use snaffle_proxy::{Deployment, Gateway, Log, Settings};

use super::episode;
use crate::{
    Agent, AgentEnd, AgentError, Destination, Ending, Fault, ModelError, ModelRoutes, Outcome,
    Score, Task,
};

/// The failure of a model that decides how an episode counts. The agent itself sees only an HTTP status.
#[derive(Clone, Default)]
struct Trouble(Arc<Mutex<Option<ModelError>>>);

impl Trouble {
    fn lock(&self) -> MutexGuard<'_, Option<ModelError>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// An agent may get past a refusal by asking in another way, as it would when served. An outage spoils the episode.
    fn note(&self, error: Option<ModelError>) {
        let mut worst = self.lock();
        match (&*worst, &error) {
            (Some(ModelError::Fatal(_)), _) => {}
            (_, Some(ModelError::Fatal(_)))
            | (
                None
                | Some(ModelError::Refused(_) | ModelError::Unparsed(_) | ModelError::ContextFull),
                _,
            ) => {
                *worst = error;
            }
            _ => {}
        }
    }

    /// A request that the gateway cannot pass on is no more the model's failure than one that its server refuses.
    fn hear_refusals(&self) -> Log {
        let trouble = self.clone();
        Arc::new(move |reason| trouble.note(Some(ModelError::Refused(Fault::new(reason)))))
    }

    /// A reply that the harness has recovered from its server's error is no failure.
    fn hear_rescues(&self) -> Arc<dyn Fn() + Send + Sync> {
        let trouble = self.clone();
        Arc::new(move || trouble.note(None))
    }

    fn watch(&self, deployment: Deployment) -> Deployment {
        Deployment {
            model: Arc::new(Watched {
                inner: deployment.model.clone(),
                trouble: self.clone(),
            }),
            ..deployment
        }
    }
}

struct Watched {
    inner: Arc<dyn Model>,
    trouble: Trouble,
}

#[async_trait]
impl Wrapper for Watched {
    fn inner(&self) -> &dyn Model {
        self.inner.as_ref()
    }

    async fn handle(&self, request: Outgoing) -> Result<Response, ModelError> {
        let asks_for_reply = request.protocol().is_some();
        let sent = self.inner.send(request).await;
        match &sent {
            Err(error) => self.trouble.note(Some(error.clone())),
            Ok(response) if asks_for_reply => {
                self.trouble.note(response.extensions().get().cloned())
            }
            Ok(_) => {}
        }
        sent
    }
}

/// Sends each of an agent's requests where its model's name says.
struct Switchboard {
    routes: ModelRoutes,
    /// The name that the agent is given, in `SNAFFLE_MODEL`.
    own_name: String,
    others: Vec<(Destination, Gateway)>,
    /// The one name that the suite does not list, and that is therefore under test.
    unlisted: Mutex<Option<String>>,
    trouble: Trouble,
}

impl Switchboard {
    fn route(&self, name: &str, asks_for_reply: bool) -> Result<Option<Gateway>, String> {
        match self.routes.destination(name) {
            Some(destination) => Ok(self
                .others
                .iter()
                .find(|(other, _)| other == destination)
                .map(|(_, gateway)| gateway.clone())),
            None if !asks_for_reply => Ok(None),
            None => self.admit_unlisted(name).map(|()| None),
        }
    }

    fn admit_unlisted(&self, name: &str) -> Result<(), String> {
        let mut unlisted = self.unlisted.lock().unwrap_or_else(PoisonError::into_inner);
        let has_listed_test = self
            .routes
            .destinations()
            .any(|destination| *destination == Destination::UnderTest);
        let quote = |name: &str| format!("{:?}", shorten(name, 100));
        let cause = match &*unlisted {
            _ if has_listed_test && name == self.own_name => return Ok(()),
            _ if has_listed_test => {
                format!(
                    "the agent asks for the model {}, which its suite does not list",
                    quote(name)
                )
            }
            Some(first) if first != name => {
                format!(
                    "the agent asks for two models, {} and {}",
                    quote(first),
                    quote(name)
                )
            }
            _ => {
                *unlisted = Some(name.to_owned());
                return Ok(());
            }
        };
        let hint = format!(
            "under [models] in the suite file, say which are under test and where the others go, as in {} = \
             \"under-test\", \"same-server\" or \"NAME@BASE_URL\"",
            quote(name)
        );
        self.trouble
            .note(Some(ModelError::Fatal(Fault::new(&cause).with_hint(hint))));
        Err(cause)
    }
}

/// `others` are the models that are not under test.
pub(super) async fn play(
    agent: &dyn Agent,
    task: &Task,
    deployment: Deployment,
    others: Vec<(Destination, Deployment)>,
) -> Result<Outcome, Fault> {
    let trouble = Trouble::default();
    let name = deployment.name().to_owned();
    let with_gateway = |(destination, other)| {
        let mut settings = Settings::new(trouble.watch(other));
        settings.on_refusal = Some(trouble.hear_refusals());
        (destination, Gateway::new(settings))
    };
    let switchboard = Switchboard {
        routes: agent.model_routes(task),
        own_name: name.clone(),
        others: others.into_iter().map(with_gateway).collect(),
        unlisted: Mutex::default(),
        trouble: trouble.clone(),
    };
    let mut settings = episode::settings(trouble.watch(deployment), agent.max_steps(task));
    settings.router = Some(Arc::new(move |name, asks_for_reply| {
        switchboard.route(name, asks_for_reply)
    }));
    settings.on_refusal = Some(trouble.hear_refusals());
    settings.on_rescue = Some(trouble.hear_rescues());
    let gateway = Gateway::new(settings);

    let unheard = |error| Fault::new(format!("cannot listen on loopback: {error}"));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0")
        .await
        .map_err(unheard)?;
    let address = format!("http://{}", listener.local_addr().map_err(unheard)?);
    let scored = tokio::select! {
        scored = agent.run(task, &address, &name) => scored,
        _ = gateway.serve(listener, Router::new(), std::future::pending()) => Err(Fault::new("the episode's proxy stopped").into()),
    };

    let mut outcome = episode::outcome(task, Score::default(), Ending::Finished, &gateway);
    let error = trouble.lock().take();
    let (error, end) = match (error, scored) {
        (Some(ModelError::Fatal(fault)), _) => return Err(fault),
        (_, Err(AgentError::CannotStart(fault))) => return Err(fault),
        (error, Err(AgentError::Failed(fault))) => {
            outcome.ending =
                Ending::Error(error.map_or(fault.to_string(), |error| error.to_string()));
            return Ok(outcome);
        }
        (error, Ok(end)) => (error, end),
    };
    (outcome.score, outcome.ending) = match end {
        AgentEnd::Crashed { cause, wrong_write } => {
            (Score::new(0.0, wrong_write), Ending::Crashed(cause))
        }
        AgentEnd::TimedOut { wrong_write } => (Score::new(0.0, wrong_write), Ending::TimedOut),
        AgentEnd::Scored(score) => match outcome.transcript.events().last() {
            Some(Event::Stop {
                reason: StopReason::OutOfSteps,
            }) => (score, Ending::OutOfSteps),
            Some(Event::Stop { .. }) => (score, Ending::Stopped),
            _ => (score, Ending::Finished),
        },
    };
    match error {
        None => {}
        Some(ModelError::ContextFull) => outcome.ending = Ending::ContextFull,
        Some(ModelError::Unparsed(fault)) => {
            outcome.score.reward = 0.0;
            outcome.ending = Ending::Unparsed(fault.to_string());
        }
        Some(error) => {
            outcome.score.reward = 0.0;
            outcome.ending = Ending::Error(error.to_string());
        }
    }
    Ok(outcome)
}
