use schemars::JsonSchema;
use serde::Deserialize;
use snaffle_calls::without_thoughts;

use super::{Realize, Verdict};
use crate::Reply;
use crate::announcement::announces_action;
use crate::facts::Context;
use crate::mechanisms::{Answer, Behaviour, Mechanism};

/// The bytes at the end of a thought that the model is reminded of.
const THOUGHT_BYTES: usize = 800;

/// Asks again after a reply that does nothing. That is one which is empty, holds only a thought, spent its tokens on
/// thinking, or says what it will do and makes no call. An answer or a question is left alone, and once the retries are
/// spent the reply goes through.
#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct IdleReply {
    /// Also ask again after an announced action. It is recognised by its phrases, nearly all of them English.
    announcements: bool,
}

impl Default for IdleReply {
    fn default() -> Self {
        Self {
            announcements: true,
        }
    }
}

impl Mechanism for IdleReply {
    const NAME: &str = "idle_reply";
    const EXAMPLE: &str = "";

    fn build(self) -> Result<Behaviour, String> {
        Ok(Behaviour::Realization(Box::new(self)))
    }
}

impl Realize for IdleReply {
    fn judge_text(&self, context: &Context, reply: &Reply) -> Answer<Verdict<Reply>> {
        if reply.has_unread || context.facts.tools.is_empty() {
            return Ok(None);
        }
        let answer = without_thoughts(&reply.text);
        if answer.trim().is_empty() {
            return Ok(ask_after_silence(reply));
        }
        let reason = "You said what you would do, but made no tool call, so nothing happened. Make the call now. If the \
                      work is done, or you need something from the user, give your whole answer instead.";
        let is_idle = self.announcements && !reply.cut_off && announces_action(answer);
        Ok(is_idle.then(|| Verdict::GoOn {
            reason: reason.into(),
            stand_in: None,
        }))
    }
}

fn ask_after_silence(reply: &Reply) -> Option<Verdict<Reply>> {
    let thought = reply.reasoning.as_deref().unwrap_or(&reply.text).trim();
    // A cap of a few tokens is a client's test of the connection.
    if reply.cut_off && (1..=16).contains(&reply.usage.output) && thought.len() < 100 {
        return None;
    }
    let problem = match (reply.cut_off, thought.is_empty()) {
        (true, _) => "You ran out of tokens while thinking. Do not think it through again.",
        (false, false) => "You only thought, and neither called a tool nor answered.",
        (false, true) => {
            "Your reply was empty, or the server could not parse its tool call as JSON."
        }
    };
    let mut reason = format!("{problem} Make your next tool call now, or give your answer.");
    // Templates drop the thoughts of earlier turns, so the model would start from nothing.
    if !thought.is_empty() {
        let end =
            &thought[thought.ceil_char_boundary(thought.len().saturating_sub(THOUGHT_BYTES))..];
        reason += &format!("\nYour thought ended: {end}");
    }
    Some(Verdict::GoOn {
        reason,
        stand_in: Some("(no reply)"),
    })
}
