//! Finding the commonest faults in how a model is served, with a few small requests.

use axum::http::Method;
use serde::Serialize;
use serde_json::{Value, json};
use snaffle_calls::{Rescue, Toolset};
use snaffle_core::{Reply, Tool, shorten};
use snaffle_wire::chat::{self, ApiError, ErrorKind};
use snaffle_wire::parse_json;

use crate::attempt::read_body;
use crate::{Backend, Outgoing};

/// Each is at least one token, so the prompt is well past 4,096.
const LONG_WORDS: u64 = 5000;
/// The probe's tool is longer than this in any tokenizer.
const TOOL_TOKENS: u64 = 15;
const PARSER_FIX: &str = "llama.cpp needs --jinja, vLLM needs --enable-auto-tool-choice and a --tool-call-parser, and Ollama needs a model with tool support";

/// A fault in the upstream's set-up.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    pub problem: String,
    pub fix: String,
}

async fn fetch(backend: &dyn Backend, outgoing: Outgoing) -> Result<Result<Value, ApiError>, String> {
    let response = backend.send(outgoing).await?;
    let is_success = response.status().is_success();
    let bytes = read_body(response.into_body()).await.map_err(|failure| failure.error.message)?;
    Ok(parse_json(&bytes)
        .ok()
        .filter(|_| is_success)
        .ok_or_else(|| chat::decode_error(&String::from_utf8_lossy(&bytes))))
}

/// Probes a Chat Completions upstream. Without a `model`, the first that it lists is used.
/// It fails if the upstream cannot answer at all.
pub async fn probe(backend: &dyn Backend, model: Option<&str>) -> Result<Vec<Finding>, String> {
    let model = match model {
        Some(model) => model.to_owned(),
        None => {
            let listing = Outgoing {
                method: Method::GET,
                path: "/models".into(),
                body: Default::default(),
                ..Outgoing::chat(&Value::Null)
            };
            let listed = fetch(backend, listing).await?.unwrap_or_default();
            listed["data"][0]["id"].as_str().ok_or("the upstream lists no model; name one with --model")?.to_owned()
        }
    };
    let ask = async |text: &str, tool: Option<&Tool>, max_tokens: u32| -> Result<Result<Reply, ApiError>, String> {
        let mut body = json!({"model": model, "messages": [{"role": "user", "content": text}], "temperature": 0, "max_tokens": max_tokens});
        tool.into_iter().for_each(|tool| body["tools"] = json!([chat::encode_tool(tool)]));
        let answer = fetch(backend, Outgoing::chat(&body)).await?;
        Ok(answer.and_then(|body| {
            chat::decode_response(&body, None).map_err(|error| ApiError::new(ErrorKind::Other, error))
        }))
    };
    let mut findings = Vec::new();
    let mut find = |problem: String, fix: &str| findings.push(Finding { problem, fix: fix.to_owned() });

    let schema = json!({"type": "object", "properties": {"city": {"type": "string", "description": "The name of a city"}}, "required": ["city"]});
    let tool = Tool::new("get_weather", "Gives the present weather in a city, with its temperature and wind.", schema);
    let question = "Use get_weather to find the weather in Lisbon.";
    let bare = ask(question, None, 1)
        .await?
        .map_err(|error| format!("the upstream refuses a plain request: {}", shorten(&error.message, 300)))?;
    let emulate = format!("{PARSER_FIX}; or pass --emulate-tools");
    match ask(question, Some(&tool), 400).await? {
        Err(error) => find(format!("the upstream refuses tools: {}", shorten(&error.message, 300)), &emulate),
        Ok(reply) if !reply.calls.is_empty() => {}
        Ok(reply) if bare.usage.input > 0 && reply.usage.input < bare.usage.input + TOOL_TOKENS => {
            find("the upstream drops the `tools` field: it never reaches the prompt".into(), &emulate);
        }
        Ok(reply) => match Toolset::new([(tool.name, tool.parameters)]).rescue(
            &reply.text,
            reply.reasoning.as_deref(),
            reply.cut_off,
        ) {
            Rescue::Text => find(
                "the model made no call when asked for one".into(),
                "try --emulate-tools, or a model trained for tools",
            ),
            _ => find(
                "the upstream has no parser for this model's calls, and leaves them in the text".into(),
                &format!("`general` rescues them; to fix the server: {PARSER_FIX}"),
            ),
        },
    }
    let context = "raise it: OLLAMA_CONTEXT_LENGTH for Ollama, --ctx-size for llama.cpp, --max-model-len for vLLM";
    match ask(&"word ".repeat(LONG_WORDS as usize), None, 1).await? {
        Err(error) if error.kind == ErrorKind::ContextFull => {
            find(format!("the context holds under {LONG_WORDS} tokens"), context)
        }
        Ok(reply) if (1..LONG_WORDS).contains(&reply.usage.input) => {
            find(
                format!("the upstream silently cut a prompt of over {LONG_WORDS} tokens to {}", reply.usage.input),
                context,
            );
        }
        _ => {}
    }
    Ok(findings)
}
