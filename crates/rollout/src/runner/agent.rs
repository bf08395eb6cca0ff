//! One episode of an agent that runs its own loop, behind a proxy of that episode's own.

use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use serde_json::json;
use snaffle_core::{Event, Harness, Message, Setup, StopReason, View};
use snaffle_proxy::{Backend, Outgoing, Proxy, Settings};
use snaffle_wire::chat::{ApiError, ErrorKind};
use snaffle_wire::{Protocol, Request, Stamp, parse_json};

use super::episode::Player;
use crate::{Agent, Ending, Fault, ModelError, Outcome, Score, Task};

/// The fields of an agent's request that still apply. The runner decides the model and how to sample.
const OPTIONS: [&str; 4] = ["stop", "response_format", "parallel_tool_calls", "tool_choice"];

/// A player as a Chat Completions server.
struct Served {
    player: Arc<dyn Player>,
    is_helper: bool,
    model: String,
    setback: Mutex<Option<ModelError>>,
}

impl Served {
    async fn answer(&self, outgoing: Outgoing) -> Result<Response, ApiError> {
        let other = |cause: &dyn ToString| ApiError::new(ErrorKind::Other, cause.to_string());
        let request = parse_json(&outgoing.body)
            .and_then(|body| Request::read(Protocol::Chat, body))
            .map_err(|error| other(&error))?;
        let mut steering = outgoing.steering;
        let given =
            OPTIONS.into_iter().filter(|name| !request.body()[name].is_null() && request.body()[name] != "auto");
        let given: Vec<_> = given.filter(|name| *name != "tool_choice" || !steering.must_call).collect();
        steering.options.extend(given.into_iter().map(|name| (name.to_owned(), request.body()[name].clone())));
        let view = View::new(request.system(), request.tools().to_vec(), request.messages().cloned().collect());
        let reply = match view.messages.first() {
            Some(Message::User { text }) if self.is_helper => Ok(self.player.consult(text.clone()).await),
            _ => self.player.reply(&view, &steering).await,
        };
        let reply = reply.map_err(|error| {
            let kind = if error == ModelError::ContextFull { ErrorKind::ContextFull } else { ErrorKind::Other };
            let refusal = ApiError::new(kind, &error);
            self.setback.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(error);
            refusal
        })?;
        let reply = reply
            .or((!self.is_helper).then(|| snaffle_core::Reply::text("Done.")))
            .ok_or_else(|| other(&"no answer"))?;
        Ok(Json(request.respond(&reply, None, &Stamp { id: view.messages.len().to_string(), created: 0 }))
            .into_response())
    }
}

#[async_trait]
impl Backend for Served {
    fn steers(&self) -> bool {
        true
    }

    async fn send(&self, outgoing: Outgoing) -> Result<Response, String> {
        if outgoing.path.starts_with("/models") {
            return Ok(Json(json!({"object": "list", "data": [{"id": self.model, "object": "model"}]})).into_response());
        }
        // The runner has retried already, so the status is one that SDKs do not retry.
        let refuse = |error| (StatusCode::BAD_REQUEST, Json(Protocol::Chat.write_error(400, &error))).into_response();
        Ok(self.answer(outgoing).await.unwrap_or_else(refuse))
    }
}

pub(super) async fn play(
    agent: &dyn Agent,
    task: &Task,
    harness: Arc<Harness>,
    setup: Setup,
    player: Arc<dyn Player>,
) -> Result<Outcome, Fault> {
    let serve = |is_helper| {
        Arc::new(Served { player: player.clone(), is_helper, model: setup.model.clone(), setback: Mutex::default() })
    };
    let served = serve(false);
    let mut settings = Settings::new(served.clone(), harness);
    settings.helper = setup.has_helper.then(|| (serve(true) as Arc<dyn Backend>, String::new()));
    (settings.model, settings.grants, settings.max_steps) =
        (Some(setup.model.clone()), setup.grants, agent.max_steps(task));
    (settings.record_plain, settings.memory) = (true, usize::MAX / 2);
    let proxy = Proxy::new(settings);

    let unheard = |error| Fault::new(format!("cannot listen on loopback: {error}"));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.map_err(unheard)?;
    let address = format!("http://{}", listener.local_addr().map_err(unheard)?);
    let scored = tokio::select! {
        scored = agent.run(task, &address, &setup.model) => scored,
        _ = proxy.serve(listener, Router::new(), std::future::pending()) => Err(Fault::new("the episode's proxy stopped")),
    };

    let events: Vec<Event> = proxy.transcripts().iter().flat_map(|transcript| transcript.events().to_vec()).collect();
    let steps =
        events.iter().filter(|event| matches!(event, Event::Generated { .. } | Event::Issued { .. })).count() as u32;
    let setback = served.setback.lock().unwrap_or_else(PoisonError::into_inner).take();
    let (score, ending) = match (setback, scored, events.last()) {
        (Some(ModelError::Fatal(fault)), ..) => return Err(fault),
        // A command that cannot start will not start for the next task either.
        (_, Err(fault), _) if fault.hint().is_some() => return Err(fault),
        (Some(ModelError::ContextFull), scored, _) => (scored.ok().flatten().unwrap_or_default(), Ending::ContextFull),
        (Some(ModelError::Failed(fault)), ..) | (_, Err(fault), _) => {
            (Score::default(), Ending::Error(fault.to_string()))
        }
        (_, Ok(None), _) => (Score::default(), Ending::TimedOut),
        (_, Ok(Some(score)), Some(Event::Stop { reason: StopReason::OutOfSteps })) => (score, Ending::OutOfSteps),
        (_, Ok(Some(score)), Some(Event::Stop { .. })) => (score, Ending::Stopped),
        (_, Ok(Some(score)), _) => (score, Ending::Finished),
    };
    let transcript = events.into();
    player.record(&transcript).await?;
    Ok(Outcome::new(task.clone(), score, ending, transcript, steps))
}
