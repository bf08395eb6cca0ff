//! Clients that send only their newest messages, and name the rest by `previous_response_id`.
//!
//! The upstream has stored its own replies, and not the harness's refusals or rescued calls. A conversation that goes
//! on from one of those is written out again from the episode.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;

use snaffle_core::{Message, Outline, Piece, Reply};
use snaffle_store::Mark;
use snaffle_wire::Protocol;

use crate::failure::Failure;
use crate::gateway::attempt::Answer;
use crate::gateway::exchange::Exchange;
use crate::gateway::history::{Found, History};
use crate::journal::Episode;
use crate::journal::marks::{Chain, Point};

fn mark_of_unstored(id: &str, chain: &Chain) -> Mark {
    chain.mark_of_response(&format!("unstored {id}"))
}

impl Exchange {
    pub(crate) fn may_be_stored(&self) -> bool {
        self.is_native() && self.request.protocol() == Protocol::Responses
    }

    /// A mark for each id that the client may have got for the reply `handed`. A stream has that of its first attempt.
    pub(crate) fn marks_of_responses(
        &self,
        last: Option<&Answer>,
        attempts: Vec<String>,
        handed: &Reply,
        chain: &Chain,
    ) -> Vec<Mark> {
        if !self.may_be_stored() {
            return Vec::new();
        }
        let has_same_calls = |answer: &&Answer| {
            answer
                .reply
                .calls
                .iter()
                .map(|call| &call.id)
                .eq(handed.calls.iter().map(|call| &call.id))
        };
        let own = format!("resp_{}", self.stamp.id);
        let stored = last
            .filter(has_same_calls)
            .and_then(|answer| answer.response["id"].as_str())
            .filter(|id| *id != own);
        let mut ids: BTreeSet<String> = attempts.into_iter().collect();
        if stored.is_none() || self.request.is_streamed() {
            ids.insert(own);
        }
        let mark = |id: &String| {
            if stored == Some(id) {
                chain.mark_of_response(id)
            } else {
                mark_of_unstored(id, chain)
            }
        };
        ids.iter().map(mark).collect()
    }

    /// The request holds only the newest messages, so the earlier ones are taken from the episode.
    pub(crate) async fn find_by_response(
        &self,
        id: &str,
        chain: Chain,
    ) -> Result<Found<'_>, Failure> {
        for (mark, is_restated) in [
            (chain.mark_of_response(id), false),
            (mark_of_unstored(id, &chain), true),
        ] {
            let point = Point {
                covered: 0,
                marks: vec![mark],
            };
            let Some((mut episode, _)) = self.proxy.journal.resume(vec![point]).await else {
                continue;
            };
            let tools = self.request.tools();
            if !episode.session.has_tools(tools) && !episode.session.is_text_only() {
                episode.session.change_tools(tools);
            }
            self.is_restated.store(is_restated, Relaxed);
            let history = History::after(
                episode.session.transcript().client_view().messages,
                &self.request,
                is_restated,
            );
            return Ok(Found {
                episode,
                history,
                chain,
            });
        }
        Err(self.cannot_judge("a `previous_response_id` whose conversation it does not have"))
    }
}

/// Has the outline write out the client's `earlier` messages, and what the request's `system` lacks of the episode's.
pub(crate) fn restate(
    outline: &mut Outline,
    earlier: &[&Message],
    system: &str,
    episode: &Episode,
) {
    if let Some(rest) = episode.session.view().system.strip_prefix(system) {
        rest.trim_start().clone_into(&mut outline.system);
    }
    let mut earlier = earlier.iter().copied();
    for piece in std::mem::take(&mut outline.pieces) {
        let message = if matches!(piece, Piece::Own(_)) {
            None
        } else {
            earlier.next()
        };
        outline.pieces.push(match (piece, message) {
            (piece, None) => piece,
            (Piece::Dropped, _) => continue,
            (Piece::Shown(text), Some(Message::Tool { call_id, .. })) => {
                Piece::Own(Message::tool(call_id, text))
            }
            (Piece::Shown(text), _) => Piece::Own(Message::user(text)),
            (_, Some(message)) => Piece::Own(message.clone()),
        });
    }
}
