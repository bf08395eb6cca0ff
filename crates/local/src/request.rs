//! A Chat Completions request, checked.

use crate::Error;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

const DEFAULT_MAX_TOKENS: usize = 512;

pub struct Request {
    pub messages: Vec<Message>,
    pub tools: Vec<Tool>,
    /// The tools of which one must be called, if the reply is constrained.
    pub required: Option<Vec<Tool>>,
    /// Whether call markup in the reply is read as calls.
    pub reads_calls: bool,
    pub parallel_calls: bool,
    pub avoid: Vec<Call>,
    pub temperature: f32,
    pub top_p: f32,
    pub seed: Option<i64>,
    pub max_tokens: usize,
    pub stop: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    System,
    User,
    Assistant,
    Tool,
}

pub struct Message {
    pub role: Role,
    pub text: String,
    pub calls: Vec<Call>,
}

#[derive(Clone, PartialEq)]
pub struct Call {
    pub name: String,
    /// JSON, or else the text that failed to be JSON.
    pub arguments: Result<Value, String>,
}

#[derive(Clone)]
pub struct Tool {
    pub name: String,
    /// The `function` object, as it was given.
    pub definition: Value,
}

impl Request {
    pub fn parse(body: &Value) -> Result<Request, Error> {
        let messages = list(body, "messages", Message::parse)?;
        if messages.is_empty() {
            return Err(bad("`messages` must hold at least one message"));
        }
        let tools = list(body, "tools", Tool::parse)?;
        let temperature = field(body, "temperature")?.unwrap_or(0.0);
        let top_p = field(body, "top_p")?.unwrap_or(1.0);
        if temperature < 0.0 || !(0.0..=1.0).contains(&top_p) {
            return Err(bad(
                "`temperature` must not be negative, and `top_p` must be from 0 to 1",
            ));
        }
        let max_tokens = field(body, "max_completion_tokens")?
            .or(field(body, "max_tokens")?)
            .unwrap_or(DEFAULT_MAX_TOKENS);
        if max_tokens == 0 {
            return Err(bad("`max_tokens` must be at least 1"));
        }
        let mut stop: Vec<String> = match &body["stop"] {
            Value::String(one) => vec![one.clone()],
            _ => field(body, "stop")?.unwrap_or_default(),
        };
        stop.retain(|stop| !stop.is_empty());
        Ok(Request {
            required: required_tools(body, &tools)?,
            reads_calls: !tools.is_empty() && body["tool_choice"] != "none",
            parallel_calls: field(body, "parallel_tool_calls")?.unwrap_or(true),
            avoid: list(&body["snaffle"], "avoid", Call::parse)?,
            seed: body["seed"]
                .as_u64()
                .map_or_else(|| field(body, "seed"), |seed| Ok(Some(seed as i64)))?,
            messages,
            tools,
            temperature,
            top_p,
            max_tokens,
            stop,
        })
    }
}

fn required_tools(body: &Value, declared: &[Tool]) -> Result<Option<Vec<Tool>>, Error> {
    let choice = &body["tool_choice"];
    if choice.is_null() || choice == "auto" || choice == "none" {
        return Ok(None);
    }
    let allowed = list(&body["snaffle"], "allowed_tools", Tool::parse)?;
    if choice == "required" {
        return Ok(Some(if allowed.is_empty() {
            declared.to_vec()
        } else {
            allowed
        }));
    }
    let name = choice["function"]["name"]
        .as_str()
        .ok_or_else(|| bad("`tool_choice` must be auto, none, required or a function"))?;
    match allowed
        .iter()
        .chain(declared)
        .find(|tool| tool.name == name)
    {
        Some(tool) => Ok(Some(vec![tool.clone()])),
        None => Err(bad(format!(
            "`tool_choice` names `{name}`, which is not among the tools"
        ))),
    }
}

impl Message {
    fn parse(message: &Value) -> Result<Message, Error> {
        let role = match message["role"].as_str() {
            Some("system" | "developer") => Role::System,
            Some("user") => Role::User,
            Some("assistant") => Role::Assistant,
            Some("tool" | "function") => Role::Tool,
            _ => {
                return Err(bad(format!(
                    "a message has the unknown role {}",
                    message["role"]
                )));
            }
        };
        let part = |part: &Value| {
            part["text"]
                .as_str()
                .map(str::to_owned)
                .ok_or_else(|| bad("the embedded model reads only text parts"))
        };
        let text = match &message["content"] {
            Value::String(text) => text.clone(),
            _ => list(message, "content", part)?.join("\n"),
        };
        Ok(Message {
            role,
            text,
            calls: list(message, "tool_calls", |call| Call::parse(&call["function"]))?,
        })
    }
}

impl Call {
    fn parse(call: &Value) -> Result<Call, Error> {
        let arguments = match &call["arguments"] {
            Value::Null => Ok(json!({})),
            Value::String(text) if text.trim().is_empty() => Ok(json!({})),
            Value::String(text) => serde_json::from_str(text).map_err(|_| text.clone()),
            other => Ok(other.clone()),
        };
        Ok(Call {
            name: field(call, "name")?.ok_or_else(|| bad("a call has no name"))?,
            arguments,
        })
    }
}

impl Tool {
    fn parse(tool: &Value) -> Result<Tool, Error> {
        let definition = tool["function"].clone();
        Ok(Tool {
            name: field(&definition, "name")?
                .ok_or_else(|| bad("a tool has no `function.name`"))?,
            definition,
        })
    }
}

fn field<T: DeserializeOwned>(object: &Value, name: &str) -> Result<Option<T>, Error> {
    serde::Deserialize::deserialize(&object[name])
        .map_err(|error| bad(format!("`{name}`: {error}")))
}

fn list<T>(
    object: &Value,
    name: &str,
    parse: impl Fn(&Value) -> Result<T, Error>,
) -> Result<Vec<T>, Error> {
    match &object[name] {
        Value::Null => Ok(Vec::new()),
        Value::Array(items) => items.iter().map(parse).collect(),
        _ => Err(bad(format!("`{name}` must be a list"))),
    }
}

fn bad(reason: impl Into<String>) -> Error {
    Error::BadRequest(reason.into())
}
