//! The route by which a client says how an episode went.

use std::sync::Arc;

use axum::Json;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::json;
use snaffle_store::{Listed, Selection, Store, session_hash};

use crate::failure::Failure;
use crate::journal::named::owner;
use crate::{CanaryOutcome, Shared};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Outcome {
    episode: Option<String>,
    session: Option<String>,
    reward: f64,
    #[serde(default)]
    wrong_write: bool,
}

fn unavailable(cause: impl ToString) -> Failure {
    Failure::own(StatusCode::SERVICE_UNAVAILABLE, cause.to_string())
}

pub(super) async fn receive(
    proxy: Arc<Shared>,
    headers: &HeaderMap,
    bytes: &[u8],
) -> Result<Response, Failure> {
    let outcome: Outcome = serde_json::from_slice(bytes).map_err(Failure::bad_request)?;
    if !(0.0..=1.0).contains(&outcome.reward)
        || outcome.episode.is_some() == outcome.session.is_some()
    {
        return Err(Failure::bad_request(
            "give a `reward` from 0 to 1, and either `episode` or `session`",
        ));
    }
    let store = proxy
        .settings
        .store
        .clone()
        .ok_or_else(|| unavailable("the proxy has no store"))?;
    if !proxy.journal.flush().await {
        return Err(unavailable(
            "the store is failing or busy; send the outcome again later",
        ));
    }
    let headers = headers.clone();
    let recording = tokio::task::spawn_blocking(move || record(&proxy, &store, &outcome, &headers));
    let episodes = recording.await.map_err(unavailable)??;
    Ok(Json(json!({"episodes": episodes})).into_response())
}

/// Returns how many episodes got the reward.
fn record(
    proxy: &Shared,
    store: &Store,
    outcome: &Outcome,
    headers: &HeaderMap,
) -> Result<usize, Failure> {
    let mut selection = Selection::default();
    selection.source = Some("proxy".into());
    selection.name.clone_from(&outcome.episode);
    selection.session = outcome.session.as_deref().map(session_hash);
    let mut episodes = store
        .episodes(&selection)
        .collect::<Result<Vec<Listed>, _>>()
        .map_err(unavailable)?;
    if episodes.is_empty() {
        return Err(Failure::own(
            StatusCode::NOT_FOUND,
            "no episode has that name or session",
        ));
    }
    // An episode's name is random, and only its client was told it. A session's name may be guessed, or shared by chance.
    if let Some(session) = &outcome.session {
        episodes = within_reach(episodes, &owner(session, headers), outcome.reward)?;
    }
    for episode in &episodes {
        store
            .set_reward(episode.id, outcome.reward)
            .map_err(unavailable)?;
        if outcome.wrong_write || episode.details["score"].is_object() {
            store
                .set_detail(
                    episode.id,
                    "score",
                    &json!({"wrong_write": outcome.wrong_write}),
                )
                .map_err(unavailable)?;
        }
    }
    let counted = CanaryOutcome {
        reward: outcome.reward,
        wrong_write: outcome.wrong_write,
    };
    proxy
        .count_outcome(store, &episodes, counted)
        .map_err(unavailable)?;
    Ok(episodes.len())
}

/// Those of a session's episodes that the sender may reward. A grader that lacks the client's key may give a first
/// outcome, if it is plain whose session is meant.
fn within_reach(
    mut episodes: Vec<Listed>,
    sender: &str,
    reward: f64,
) -> Result<Vec<Listed>, Failure> {
    let is_own = |episode: &Listed| episode.details["owner"] == sender;
    if episodes.iter().any(is_own) {
        episodes.retain(is_own);
        return Ok(episodes);
    }
    let refuse = |cause: &str| {
        let message = format!(
            "{cause}; send the outcome with the session's own API key, or name the `episode`"
        );
        Err(Failure::own(StatusCode::CONFLICT, message))
    };
    if episodes
        .iter()
        .any(|episode| episode.details["owner"] != episodes[0].details["owner"])
    {
        return refuse("clients with different keys have used that session name");
    }
    if episodes
        .iter()
        .any(|episode| episode.reward.is_some_and(|given| given != reward))
    {
        return refuse("that session has another outcome already");
    }
    Ok(episodes)
}
