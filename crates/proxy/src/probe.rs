//! Finding the commonest faults in how a model is served, with a few small requests. They go through the gateway, so
//! the deployment learns from any refusal.

use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};
use snaffle_calls::{Rescue, Toolset};
use snaffle_core::{Harness, Reply, Tool};
use snaffle_model::{Fault, Model, ModelError, Outgoing, WholeResponse};
use snaffle_wire::{chat, parse_json};

use crate::gateway::HOW_TO_RAISE;
use crate::{Deployment, Gateway, Settings, ToolMode};

/// Each is at least one token, so the prompt is well past 4,096.
const LONG_WORDS: u64 = 5000;
/// The probe's tool is longer than this in any tokenizer.
const TOOL_TOKENS: u64 = 15;
/// The least cap that every provider takes.
const SHORT_REPLY: u32 = 16;
const CALL_REPLY: u32 = 400;
const PARSER_FIX: &str = "llama.cpp needs --jinja and a chat template that has tools, vLLM needs --enable-auto-tool-choice and a --tool-call-parser, and Ollama needs a model with tool support";
const QUESTION: &str = "Use get_weather to find the weather in Lisbon.";

/// A fault in the upstream's set-up.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    pub problem: String,
    pub fix: String,
}

impl Finding {
    pub fn new(problem: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            problem: problem.into(),
            fix: fix.into(),
        }
    }
}

/// The first model that an upstream lists.
pub async fn first_model(upstream: &dyn Model) -> Result<String, String> {
    let response = upstream
        .send(Outgoing::get("/models"))
        .await
        .map_err(|error| error.to_string())?;
    let listed = WholeResponse::read(response)
        .await
        .map_err(|error| error.to_string())?;
    let listed = parse_json(&listed.body).unwrap_or_default();
    Ok(listed["data"][0]["id"]
        .as_str()
        .ok_or("the upstream lists no model; name one with --model")?
        .to_owned())
}

/// The deployment's model without its harness.
struct Subject {
    deployment: Deployment,
}

impl Subject {
    async fn new(deployment: &Deployment, tools: ToolMode) -> Result<Self, String> {
        let name = match &deployment.model_name {
            Some(name) => name.clone(),
            None => first_model(deployment.model.as_ref()).await?,
        };
        let harness = Arc::new(Harness::none());
        Ok(Self {
            deployment: Deployment {
                model_name: Some(name),
                harness,
                tools,
                max_steps: None,
                ..deployment.clone()
            },
        })
    }

    async fn ask(&self, body: Value) -> Result<Reply, ModelError> {
        let turn = Gateway::new(Settings::new(self.deployment.clone()))
            .turn(&body, &[])
            .await?;
        turn.reply(&body)
            .map_err(|error| ModelError::Failed(Fault::new(error)))
    }

    fn quote(&self, error: &ModelError) -> String {
        self.deployment.model.info().quote(&error.to_string())
    }
}

fn saying(text: &str, max_tokens: u32) -> Value {
    json!({"messages": [{"role": "user", "content": text}], "temperature": 0, "max_tokens": max_tokens})
}

fn weather_tool() -> Tool {
    let city = json!({"type": "string", "description": "The name of a city"});
    let schema = json!({"type": "object", "properties": {"city": city}, "required": ["city"]});
    Tool::new(
        "get_weather",
        "Gives the present weather in a city, with its temperature and wind.",
        schema,
    )
}

/// Probes a deployment's tools, call parsing and context. It fails if the upstream cannot answer at all.
pub async fn probe(deployment: &Deployment) -> Result<Vec<Finding>, String> {
    let subject = Subject::new(deployment, ToolMode::Native).await?;
    let bare = subject.ask(saying(QUESTION, SHORT_REPLY)).await;
    let bare = bare.map_err(|error| {
        format!(
            "the upstream does not answer a plain request: {}",
            subject.quote(&error)
        )
    })?;
    Ok([
        probe_tools(&subject, &bare).await,
        probe_context(&subject).await,
    ]
    .into_iter()
    .flatten()
    .collect())
}

/// `bare` is the reply to the same question without tools.
async fn probe_tools(subject: &Subject, bare: &Reply) -> Option<Finding> {
    let tool = weather_tool();
    let mut body = saying(QUESTION, CALL_REPLY);
    body["tools"] = json!([chat::encode_tool(&tool)]);
    let emulate = format!(
        "Snaffle shows them in the prompt, as with --emulate-tools; to fix the server: {PARSER_FIX}"
    );
    let no_parser = || {
        let problem = "the upstream has no parser for this model's calls, or one that fails";
        Finding::new(
            problem,
            format!("`general` rescues them; to fix the server: {PARSER_FIX}"),
        )
    };
    let reply = match subject.ask(body).await {
        Ok(reply) if !reply.calls.is_empty() => return None,
        Ok(reply) => reply,
        Err(ModelError::Unparsed(_)) => return Some(no_parser()),
        Err(error) => {
            return Some(Finding::new(
                format!("the upstream refuses tools: {}", subject.quote(&error)),
                emulate,
            ));
        }
    };
    if bare.usage.input > 0 && reply.usage.input < bare.usage.input + TOOL_TOKENS {
        return Some(Finding::new(
            "the upstream drops the `tools` field: it never reaches the prompt",
            emulate,
        ));
    }
    let tools = Toolset::new([(tool.name, tool.parameters)]);
    Some(
        match tools.rescue(&reply.text, reply.reasoning.as_deref(), reply.cut_off) {
            Rescue::Text => Finding::new(
                "the model made no call when asked for one",
                "try --emulate-tools, or a model trained for tools",
            ),
            _ => no_parser(),
        },
    )
}

async fn probe_context(subject: &Subject) -> Option<Finding> {
    // A long prompt takes a local model minutes, so it is sent only if the server does not tell its window.
    let problem = match subject.deployment.abilities().await.window {
        Some(window) if window < LONG_WORDS => format!("the context holds only {window} tokens"),
        Some(_) => return None,
        None => match subject
            .ask(saying(&"word ".repeat(LONG_WORDS as usize), SHORT_REPLY))
            .await
        {
            Err(ModelError::ContextFull) => format!("the context holds under {LONG_WORDS} tokens"),
            Ok(reply) if (1..LONG_WORDS).contains(&reply.usage.input) => {
                format!(
                    "the upstream silently cut a prompt of over {LONG_WORDS} tokens to {}",
                    reply.usage.input
                )
            }
            _ => return None,
        },
    };
    Some(Finding::new(problem, HOW_TO_RAISE))
}

/// Sends what agents often send and strict servers refuse. What can be adapted ends up in the deployment's lessons, and
/// the rest is found.
pub async fn probe_strictness(deployment: &Deployment) -> Result<Vec<Finding>, String> {
    let subject = Subject::new(deployment, deployment.tools).await?;
    let mut findings = Vec::new();
    for (what, mut body) in awkward_requests() {
        body["max_tokens"] = SHORT_REPLY.into();
        match subject.ask(body).await {
            // A call that is cut off after so few tokens may not parse.
            Ok(_) | Err(ModelError::Unparsed(_)) => {}
            Err(error) => findings.push(Finding::new(
                format!("the upstream refuses {what}: {}", subject.quote(&error)),
                "Snaffle has no remedy for this; if your agent sends it, try another chat template or server",
            )),
        }
    }
    Ok(findings)
}

fn awkward_requests() -> [(&'static str, Value); 4] {
    let user = |text: &str| json!({"role": "user", "content": text});
    let plain = weather_tool();
    let mut bounded = weather_tool();
    bounded.parameters["properties"]["city"] =
        json!({"type": "string", "maxLength": 50_000, "pattern": "^\\w+$"});
    bounded.parameters["properties"]["days"] = json!({"$ref": "#/$defs/days"});
    bounded.parameters["$defs"] = json!({"days": {"type": "array"}});
    let call = json!({"id": "call_for_the_probe", "type": "function", "function": {"name": plain.name, "arguments": "{}"}});
    let instructions = json!([
        {"role": "developer", "content": "Be brief."},
        user("Hello."),
        {"role": "assistant", "content": "Hello."},
        {"role": "system", "content": "Be polite."},
        user("Are you there?"),
    ]);
    let interrupted = json!([
        user(QUESTION),
        {"role": "assistant", "content": null, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": "Cancelled."},
        user("Try Porto."),
    ]);
    let tools = json!([chat::encode_tool(&plain)]);
    let choice = json!({"type": "function", "function": {"name": plain.name}});
    [
        (
            "instructions after the first turn",
            json!({"messages": instructions}),
        ),
        (
            "a user's turn after a result",
            json!({"messages": interrupted, "tools": tools}),
        ),
        (
            "a demand for one tool",
            json!({"messages": [user(QUESTION)], "tools": tools, "tool_choice": choice}),
        ),
        (
            "a schema with bounds and references",
            json!({"messages": [user(QUESTION)], "tools": [chat::encode_tool(&bounded)]}),
        ),
    ]
}
