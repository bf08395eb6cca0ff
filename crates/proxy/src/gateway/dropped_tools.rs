//! Noticing a server that takes `tools` and never shows them to the model, where it does not say so itself.
//!
//! Its count of the prompt's tokens gives it away. A count that is too small raises the doubt, and three requests for
//! one token settle it.

use serde_json::{Value, json};
use snaffle_calls::Rescue;
use snaffle_core::{Message, Tool};
use snaffle_model::{Outgoing, ToolSupport, WholeResponse};
use snaffle_wire::adapt::Context;
use snaffle_wire::{Protocol, Request, chat};

use crate::ToolMode;
use crate::gateway::attempt::Answer;
use crate::gateway::exchange::Exchange;
use crate::gateway::prepare::Prepared;

/// Few tokenizers fit more bytes of prose into a token, and none fits as many of JSON.
const BYTES_IN_A_TOKEN: f64 = 4.6;
/// A count below one token for so many bytes of plain text is no true count, or is of a prompt that was cut.
const MOST_BYTES_IN_A_TOKEN: f64 = 8.0;
const PADDING_WORDS: u64 = 60;

impl Exchange {
    /// Says whether this answer was given without sight of the tools, so that the model is to be asked again.
    pub(crate) async fn tools_were_dropped(&self, sent: &Prepared, answer: &Answer) -> bool {
        let deployment = self.deployment();
        let request = self.upstream_request();
        let may_emulate =
            deployment.tools == ToolMode::Automatic && !deployment.observe && !answer.was_relayed;
        if !may_emulate
            || sent.is_emulated
            || request.tools().is_empty()
            || request.protocol() != Protocol::Chat
        {
            return false;
        }
        let remember = |tools| {
            deployment
                .lessons
                .learn(request.model(), |learned| learned.tools = tools)
        };
        if self.tool_support() == ToolSupport::Unknown {
            if !answer.reply.calls.is_empty() {
                remember(ToolSupport::Works);
            } else if count_leaves_tools_out(&sent.bytes, answer.reply.usage.input)
                && self.rescue(&answer.reply) == Rescue::Text
            {
                let _turn = deployment.lessons.probing.lock().await;
                if self.tool_support() == ToolSupport::Unknown {
                    remember(self.probe_tools().await.unwrap_or(ToolSupport::Works));
                }
            }
        }
        self.emulates()
    }

    /// Puts the same words in a message, in a tool and in a past call, and compares the server's counts.
    async fn probe_tools(&self) -> Option<ToolSupport> {
        let padding = "word ".repeat(PADDING_WORDS as usize);
        let count = async |in_message: &str, in_tool: &str, in_call: &str| {
            let tool = Tool::new(
                "note",
                in_tool,
                json!({"type": "object", "properties": {"text": {"type": "string"}}}),
            );
            let function =
                json!({"name": "note", "arguments": json!({"text": in_call}).to_string()});
            let messages = json!([
                {"role": "user", "content": format!("Take a note. {in_message}")},
                {"role": "assistant", "content": "", "tool_calls": [{"id": "probe0001", "type": "function", "function": function}]},
                {"role": "tool", "tool_call_id": "probe0001", "content": "Noted."},
            ]);
            let tools = [chat::encode_tool(&tool)];
            self.count_prompt(
                json!({"model": self.request.model(), "messages": messages, "tools": tools, "max_tokens": 1}),
            )
            .await
        };
        let shown = count(&padding, "", "").await?;
        let is_left_out = |tokens: u64| tokens + PADDING_WORDS / 2 < shown;
        if is_left_out(count("", &padding, "").await?) {
            return Some(ToolSupport::Missing(
                "leaves tools out of the prompt".into(),
            ));
        }
        if is_left_out(count("", "", &padding).await?) {
            return Some(ToolSupport::Missing(
                "leaves past calls out of the prompt".into(),
            ));
        }
        Some(ToolSupport::Works)
    }

    async fn count_prompt(&self, body: Value) -> Option<u64> {
        let learned = self.deployment().lessons.of(self.request.model());
        let context = Context {
            protocol: Protocol::Chat,
            past_replies: &[],
        };
        let body = learned
            .adaptations
            .applied_to(&body, context)
            .unwrap_or(body);
        let outgoing = Outgoing {
            headers: self.upstream_headers(),
            ..Outgoing::post(Protocol::Chat.path(), &body)
        };
        let response = WholeResponse::read(self.deployment().model.send(outgoing).await.ok()?)
            .await
            .ok()?;
        Some(
            chat::decode_response(&response.to_json(Protocol::Chat).ok()?, None)
                .ok()?
                .usage
                .input,
        )
    }
}

/// Whether a prompt's count of tokens fits its plain text, and is too small for its tools and past calls as well.
fn count_leaves_tools_out(sent: &[u8], tokens: u64) -> bool {
    // All that was sent is more than any prompt made of it, so most counts are cleared without reading it again.
    if tokens == 0 || tokens as f64 * BYTES_IN_A_TOKEN >= sent.len() as f64 {
        return false;
    }
    let Ok(request) =
        snaffle_wire::parse_json(sent).and_then(|body| Request::read(Protocol::Chat, body))
    else {
        return false;
    };
    let mut text_bytes = request.system().len();
    let mut tool_bytes = 0;
    for tool in request.tools() {
        tool_bytes += tool.name.len() + tool.description.len() + tool.parameters.to_string().len();
    }
    for message in request.messages() {
        match message {
            Message::Assistant(reply) => {
                text_bytes += reply.text.len();
                tool_bytes += reply
                    .calls
                    .iter()
                    .map(|call| call.to_string().len())
                    .sum::<usize>();
            }
            other => text_bytes += other.to_text().len(),
        }
    }
    let tokens = tokens as f64;
    tokens * MOST_BYTES_IN_A_TOKEN >= text_bytes as f64
        && tokens * BYTES_IN_A_TOKEN < (text_bytes + tool_bytes) as f64
}
