//! A finished reply, and its Chat Completions form.

use crate::request::Call;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

pub struct Reply {
    pub content: String,
    pub calls: Vec<Call>,
    /// Whether the token limit ended it.
    pub cut_short: bool,
    /// The prompt, then the reply.
    pub tokens: Vec<u32>,
    pub prompt_tokens: usize,
    pub cached_tokens: usize,
}

impl Reply {
    pub fn into_response(self, model: &str) -> Value {
        // Ids come from the conversation, so that the same run gives the same ids.
        let hash = self
            .tokens
            .iter()
            .fold(Sha256::new(), |hash, token| {
                hash.chain_update(token.to_le_bytes())
            })
            .finalize();
        let mut message = json!({"role": "assistant", "content": self.content});
        let mut finish_reason = if self.cut_short { "length" } else { "stop" };
        if !self.calls.is_empty() {
            let calls = self.calls.into_iter().enumerate().map(|(index, Call { name, arguments })| {
                let arguments = arguments.map_or_else(|raw| raw, |json| json.to_string());
                json!({"id": format!("call_{hash:.16x}{index}"), "type": "function", "function": {"name": name, "arguments": arguments}})
            });
            message["tool_calls"] = calls.collect();
            if self.content.is_empty() {
                message["content"] = Value::Null;
            }
            finish_reason = "tool_calls";
        }
        json!({
            "id": format!("chatcmpl-{hash:.24x}"),
            "object": "chat.completion",
            "created": std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(),
            "model": model,
            "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
            "usage": {
                "prompt_tokens": self.prompt_tokens,
                "completion_tokens": self.tokens.len() - self.prompt_tokens,
                "total_tokens": self.tokens.len(),
                "prompt_tokens_details": {"cached_tokens": self.cached_tokens},
            },
        })
    }
}
