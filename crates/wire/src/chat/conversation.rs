//! Building messages that strict chat templates accept: one system message, first, and turns that alternate.

use serde_json::{Value, json};
use snaffle_core::{Call, Message, Reply};

use super::request::encode_message;
use crate::json::{add_paragraph, append_item, list, text_of_parts};

#[derive(Default)]
pub(crate) struct Conversation {
    pub messages: Vec<Value>,
}

impl Conversation {
    /// A late instruction joins the turn before it.
    pub fn system(&mut self, text: &str) {
        match self.messages.last_mut() {
            _ if text.is_empty() => {}
            None => self
                .messages
                .push(json!({"role": "system", "content": text})),
            Some(last) if last["role"] != "assistant" => {
                add_paragraph(last, "content", text, "text")
            }
            Some(_) => self.messages.push(json!({"role": "user", "content": text})),
        }
    }

    pub fn user(&mut self, mut parts: Vec<Value>) {
        if let Some(earlier) = self.messages.pop_if(|last| last["role"] == "user") {
            let text = earlier["content"]
                .as_str()
                .map(|text| json!({"type": "text", "text": text}));
            parts.splice(
                0..0,
                text.into_iter()
                    .chain(list(&earlier["content"]).iter().cloned()),
            );
        }
        let is_text = parts.iter().all(|part| part["type"] == "text");
        let content = if is_text {
            text_of_parts(&parts).into()
        } else {
            Value::from(parts)
        };
        self.messages
            .push(json!({"role": "user", "content": content}));
    }

    pub fn assistant(&mut self, text: &str, calls: Vec<Call>) {
        let mut reply = Reply::text(text);
        reply.calls = calls;
        self.messages
            .extend(encode_message(&Message::Assistant(reply)));
    }

    /// Chat Completions takes only text in a result, so images follow the turn's results as a user message.
    pub fn result(&mut self, call_id: &str, parts: Vec<Value>) {
        let is_images = |last: &mut Value| {
            last["role"] == "user" && list(&last["content"]).iter().any(is_image)
        };
        let images = self.messages.pop_if(is_images);
        self.messages.push(
            json!({"role": "tool", "tool_call_id": call_id, "content": text_of_parts(&parts)}),
        );
        let mut images = images.unwrap_or(json!({"role": "user"}));
        for image in parts.into_iter().filter(is_image) {
            append_item(&mut images, "content", image);
        }
        self.messages
            .extend(Some(images).filter(|images| images["content"].is_array()));
    }
}

fn is_image(part: &Value) -> bool {
    part["type"] == "image_url"
}

pub(crate) fn image_part(url: &str) -> Value {
    json!({"type": "image_url", "image_url": {"url": url}})
}

/// Stands in for a part that Chat Completions cannot carry, so that the model knows of it.
pub(crate) fn missing_part(kind: &str) -> Value {
    json!({"type": "text", "text": format!("[{kind}: this model cannot be shown it]")})
}
