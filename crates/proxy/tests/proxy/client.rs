//! An agent that keeps its history as each protocol's clients do.

use serde_json::{Value, json};
use snaffle_core::Reply;
use snaffle_wire::{Assembler, Delta, Protocol};

use crate::support::Rig;

#[derive(Clone)]
pub struct Client {
    pub protocol: Protocol,
    pub body: Value,
    pub key: &'static str,
    pub session: Option<&'static str>,
    pub episode: String,
    pub response: Value,
}

pub fn every_way() -> impl Iterator<Item = Client> {
    Protocol::ALL
        .into_iter()
        .flat_map(|protocol| [false, true].map(|stream| Client::new(protocol, stream)))
}

impl Client {
    pub fn new(protocol: Protocol, stream: bool) -> Self {
        let schema = |name: &str| json!({"type": "object", "properties": {name: {"type": "string"}}, "required": [name]});
        let tools = [("bash", schema("command")), ("edit", schema("path"))].map(|(name, schema)| match protocol {
            Protocol::Chat => {
                json!({"type": "function", "function": {"name": name, "description": "", "parameters": schema}})
            }
            Protocol::Messages => json!({"name": name, "input_schema": schema}),
            _ => json!({"type": "function", "name": name, "parameters": schema}),
        });
        let mut body = match protocol {
            Protocol::Chat => json!({"messages": [{"role": "system", "content": "Be brief."}]}),
            Protocol::Messages => json!({"system": "Be brief.", "max_tokens": 500, "messages": []}),
            _ => json!({"instructions": "Be brief.", "input": []}),
        };
        (body["model"], body["tools"], body["stream"]) = (json!("m"), json!(tools), json!(stream));
        let mut client = Self {
            protocol,
            body,
            key: "key-1",
            session: None,
            episode: String::new(),
            response: Value::Null,
        };
        client.user("Tidy the folder.");
        client
    }

    pub fn history(&mut self) -> &mut Vec<Value> {
        self.body[if self.protocol == Protocol::Responses {
            "input"
        } else {
            "messages"
        }]
        .as_array_mut()
        .unwrap()
    }

    pub fn user(&mut self, text: &str) {
        self.history()
            .push(json!({"role": "user", "content": text}));
    }

    pub fn results(&mut self, reply: &Reply, content: &str) {
        let ids = reply.calls.iter().map(|call| &call.id);
        let items: Vec<Value> = match self.protocol {
            Protocol::Chat => ids
                .map(|id| json!({"role": "tool", "tool_call_id": id, "content": content}))
                .collect(),
            Protocol::Messages => {
                let blocks = ids.map(
                    |id| json!({"type": "tool_result", "tool_use_id": id, "content": content}),
                );
                vec![json!({"role": "user", "content": blocks.collect::<Value>()})]
            }
            _ => ids
                .map(|id| json!({"type": "function_call_output", "call_id": id, "output": content}))
                .collect(),
        };
        self.history().extend(items);
    }

    pub async fn send(&self, rig: &Rig) -> reqwest::Response {
        let mut request = rig
            .post(self.protocol.path(), &self.body)
            .bearer_auth(self.key);
        if let Some(session) = self.session {
            request = request.header("x-snaffle-session", session);
        }
        request.send().await.unwrap()
    }

    /// Asks, and appends the reply to the history.
    pub async fn ask(&mut self, rig: &Rig) -> Reply {
        let response = self.send(rig).await;
        let status = response.status();
        self.episode = response
            .headers()
            .get("x-snaffle-episode")
            .map(|name| name.to_str().unwrap().to_owned())
            .unwrap_or_default();
        let bytes = response.bytes().await.unwrap();
        assert_eq!(status, 200, "{bytes:?}");
        let mut deltas = Vec::new();
        self.response = if self.body["stream"] == true {
            let mut assembler = Assembler::new(self.protocol);
            assembler.push(&bytes, &mut deltas).unwrap();
            assembler.finish().unwrap()
        } else {
            serde_json::from_slice(&bytes).unwrap()
        };
        let items = match self.protocol {
            Protocol::Chat => vec![self.response["choices"][0]["message"].clone()],
            Protocol::Messages => {
                vec![json!({"role": "assistant", "content": self.response["content"]})]
            }
            _ => self.response["output"].as_array().unwrap().clone(),
        };
        self.history().extend(items);
        let reply = self.protocol.read_response(&self.response, None).unwrap();
        let streamed: String = deltas
            .into_iter()
            .filter_map(|delta| {
                if let Delta::Text(text) = delta {
                    Some(text)
                } else {
                    None
                }
            })
            .collect();
        assert!(
            self.body["stream"] != true || streamed == reply.text,
            "{streamed:?} is not {:?}",
            reply.text
        );
        reply
    }

    /// Asks, and answers any calls with `content`.
    pub async fn turn(&mut self, rig: &Rig, content: &str) -> Reply {
        let reply = self.ask(rig).await;
        if !reply.calls.is_empty() {
            self.results(&reply, content);
        }
        reply
    }
}
