//! The flags that decide what a model is sent. They mean the same for every command that serves or evaluates.

use axum::http::{HeaderName, HeaderValue};
use clap::Args;
use serde_json::{Map, Value};
use snaffle_core::Grant;
use snaffle_model::{Fault, Loader};
use snaffle_proxy::{Conditions, Overrides, ToolMode};
use snaffle_wire::Protocol;

use crate::args::positive;

/// A harness reads and patches these, and a client depends on the last.
const OWN_FIELDS: [&str; 7] = [
    "model",
    "messages",
    "input",
    "system",
    "instructions",
    "tools",
    "stream",
];

#[derive(Args, Clone, Debug)]
pub struct DeploymentArgs {
    /// Let the harness act for the model: probe, force, redirect or plan; in evolve, also edit-source or unconfined
    #[arg(long, value_delimiter = ',')]
    pub grant: Vec<Grant>,
    /// A cheaper model, for rules that delegate reading, summaries or reviews
    #[arg(long, value_name = "MODEL")]
    pub helper_model: Option<String>,
    /// What the model's server speaks: any of chat, messages and responses. The others are translated. By default chat,
    /// or what OpenAI and Anthropic speak on their own hosts
    #[arg(long, value_name = "APIS", value_delimiter = ',')]
    pub upstream_api: Vec<Protocol>,
    /// Always show tools in the prompt and read calls from the text. By default, only where the server does not
    #[arg(long)]
    pub emulate_tools: bool,
    /// Never do so
    #[arg(long, conflicts_with = "emulate_tools")]
    native_tools: bool,
    /// Replace each request's temperature: from 0 (greedy) to 2
    #[arg(long, value_name = "T", value_parser = temperature)]
    temperature: Option<f64>,
    /// The most tokens in one reply. A request that asks for fewer keeps its own cap
    #[arg(long, value_name = "N", value_parser = positive::<u32>())]
    max_tokens: Option<u32>,
    /// The most model calls in one conversation, hidden retries included
    #[arg(long, value_name = "N", value_parser = positive::<u32>())]
    max_steps: Option<u32>,
    /// Set a field of each request, as in reasoning_effort=low or chat_template_kwargs.enable_thinking=false.
    /// The value is JSON, or else text; null removes the field. Give it again for several
    #[arg(long, value_name = "NAME=VALUE", value_parser = field)]
    field: Vec<Field>,
    /// Send a header with each request to the model's server. Give it again for several
    #[arg(long, value_name = "NAME: VALUE")]
    pub header: Vec<String>,
    /// The command's one loader, which knows the server that the shared key is for.
    #[arg(skip)]
    loader: Loader,
}

#[derive(Clone, Debug)]
struct Field {
    /// The objects that it lies in, from the outside.
    holders: Vec<String>,
    name: String,
    value: Value,
}

impl DeploymentArgs {
    pub fn conditions(&self) -> Conditions {
        let mut fields = Value::Object(Map::new());
        for Field {
            holders,
            name,
            value,
        } in &self.field
        {
            let mut holder = &mut fields;
            for part in holders {
                holder = &mut holder[part];
                if !holder.is_object() {
                    *holder = Map::new().into();
                }
            }
            holder[name] = value.clone();
        }
        let overrides = Overrides {
            temperature: self.temperature,
            min_temperature: None,
            max_tokens: self.max_tokens,
            fields: fields.as_object().cloned().unwrap_or_default(),
        };
        let tools = match (self.emulate_tools, self.native_tools) {
            (true, _) => ToolMode::Emulated,
            (_, true) => ToolMode::Native,
            _ => ToolMode::Automatic,
        };
        Conditions {
            grants: self.grant.iter().copied().collect(),
            overrides,
            tools,
            max_steps: self.max_steps,
        }
    }

    /// The settings as a certificate holds them, as far as they can be told without loading a model.
    pub fn describe(&self) -> Map<String, Value> {
        let mut described = self.conditions().describe();
        let headers = self.header.iter().filter_map(|line| header(line));
        described.insert(
            "header".into(),
            headers.map(|(name, _)| name.to_string()).collect(),
        );
        described.insert(
            "helper-model".into(),
            self.helper_model.as_deref().map(Loader::name_in).into(),
        );
        if !self.upstream_api.is_empty() {
            described.insert(
                "upstream-api".into(),
                self.upstream_api.iter().map(|api| api.name()).collect(),
            );
        }
        described
    }

    pub fn loader(&self) -> Result<Loader, Fault> {
        if self.emulate_tools
            && !self.upstream_api.is_empty()
            && !self.upstream_api.contains(&Protocol::Chat)
        {
            return Err(
                Fault::new("--emulate-tools needs a server that speaks chat")
                    .with_hint("add chat to --upstream-api"),
            );
        }
        let mut loader = self.loader.clone();
        loader.protocols.clone_from(&self.upstream_api);
        for (number, line) in (1..).zip(&self.header) {
            // The value may be a secret, so the message does not repeat it.
            let (name, value) = header(line).ok_or_else(|| {
                Fault::new(format!("--header number {number} is no HTTP header"))
                    .with_hint("write it as --header 'NAME: VALUE'")
            })?;
            loader.headers.append(name, value);
        }
        Ok(loader)
    }
}

fn header(line: &str) -> Option<(HeaderName, HeaderValue)> {
    let (name, value) = line.split_once(':')?;
    let mut value = HeaderValue::from_str(value.trim()).ok()?;
    value.set_sensitive(true);
    Some((name.trim().parse().ok()?, value))
}

fn temperature(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|value| (0.0..=2.0).contains(value))
        .ok_or("it must be a number from 0 to 2")
}

fn field(text: &str) -> Result<Field, String> {
    let (path, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    let mut holders: Vec<String> = path.split('.').map(|part| part.trim().to_owned()).collect();
    if holders.iter().any(String::is_empty) {
        return Err("a name is missing".into());
    }
    if OWN_FIELDS.contains(&holders[0].as_str()) {
        return Err(format!(
            "`{}` belongs to the agent, and cannot be set here",
            holders[0]
        ));
    }
    let value = match serde_json::from_str(value) {
        Ok(parsed) => parsed,
        Err(error) if value.starts_with(['{', '[', '"']) => {
            return Err(format!("the value is not JSON: {error}"));
        }
        // Python's spellings would arrive as text, which a template takes for true.
        Err(_) if ["True", "False", "None"].contains(&value) => {
            return Err("write true, false or null".into());
        }
        Err(_) => value.into(),
    };
    let name = holders.pop().unwrap_or_default();
    Ok(Field {
        holders,
        name,
        value,
    })
}
