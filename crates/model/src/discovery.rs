//! Asking llama-server and Ollama about themselves, by their own routes. No request here runs the model.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use axum::http::HeaderMap;
use reqwest::{Client, Url};
use serde_json::{Value, json};

use crate::{Abilities, Identity, ServerKind, ToolSupport, digest};

const PATIENCE: Duration = Duration::from_secs(10);
/// A local server may be started again with another model while a proxy runs.
const FRESH_FOR: Duration = Duration::from_secs(30);
const UNLOADED_FRESH_FOR: Duration = Duration::from_secs(1);
/// Clients choose the model's name, so the number of answers needs a bound.
const MAX_MODELS: usize = 64;

#[derive(Default)]
struct Known {
    by_name: HashMap<String, Answer>,
    /// The server has answered, and is neither of the two.
    is_other: bool,
}

struct Answer {
    abilities: Abilities,
    asked_at: Instant,
}

pub(crate) struct Discovery {
    client: Client,
    /// The base URL without its `/v1`.
    root: Url,
    known: Mutex<Known>,
    /// Requests that arrive together ask once.
    asking: tokio::sync::Mutex<()>,
}

/// The server gave no answer that says anything of it: it is down, loading or wants a key.
struct NoAnswer;

impl Discovery {
    pub fn new(client: Client, base: &Url, is_known_provider: bool) -> Self {
        let mut root = base.clone();
        root.set_path(base.path().trim_end_matches("/v1"));
        let is_azure = base.path().contains("/openai/deployments/");
        let known = Known {
            is_other: is_known_provider || is_azure,
            ..Known::default()
        };
        Self {
            client,
            root,
            known: Mutex::new(known),
            asking: tokio::sync::Mutex::default(),
        }
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn recall(&self, name: &str) -> Option<Abilities> {
        let known = self.known();
        if known.is_other {
            return Some(Abilities::default());
        }
        let Answer {
            abilities,
            asked_at,
        } = known.by_name.get(name)?;
        // Ollama tells a model's context only once it has loaded it.
        let is_unloaded = abilities.server == ServerKind::Ollama && abilities.window.is_none();
        (asked_at.elapsed()
            < if is_unloaded {
                UNLOADED_FRESH_FOR
            } else {
                FRESH_FOR
            })
        .then(|| abilities.clone())
    }

    pub async fn ask(&self, name: &str, headers: HeaderMap) -> Abilities {
        let _turn = self.asking.lock().await;
        if let Some(abilities) = self.recall(name) {
            return abilities;
        }
        let found = self.describe(name, &headers).await;
        let mut known = self.known();
        let abilities = match found {
            Ok(Some(abilities)) => abilities,
            Ok(None) => {
                known.is_other = known
                    .by_name
                    .values()
                    .all(|earlier| earlier.abilities.server == ServerKind::Other);
                Abilities::default()
            }
            Err(NoAnswer) => match known.by_name.get(name) {
                Some(earlier) => earlier.abilities.clone(),
                None => return Abilities::default(),
            },
        };
        if known.by_name.len() >= MAX_MODELS {
            known.by_name.clear();
        }
        known.by_name.insert(
            name.to_owned(),
            Answer {
                abilities: abilities.clone(),
                asked_at: Instant::now(),
            },
        );
        abilities
    }

    async fn describe(
        &self,
        name: &str,
        headers: &HeaderMap,
    ) -> Result<Option<Abilities>, NoAnswer> {
        let mut props = self.fetch(self.url("/props"), None, headers).await?;
        if props["role"] == "router" {
            let mut url = self.url("/props");
            url.query_pairs_mut().append_pair("model", name);
            props = self.fetch(url, None, headers).await?;
        }
        if props["chat_template_caps"].is_object() || props["chat_template"].is_string() {
            let models = self.fetch(self.url("/v1/models"), None, headers).await?;
            return Ok(Some(llama_server(&props, &models)));
        }
        if self.fetch(self.url("/api/version"), None, headers).await?["version"].is_string() {
            let shown = self
                .fetch(self.url("/api/show"), Some(json!({"model": name})), headers)
                .await?;
            let running = self.fetch(self.url("/api/ps"), None, headers).await?;
            return Ok(Some(Abilities {
                window: ollama_window(name, &running),
                ..ollama(name, &shown)
            }));
        }
        Ok(None)
    }

    /// Ollama shows the prompt after it has dropped what does not fit. A version that cannot is asked for one token.
    pub async fn render(&self, body: &Value, headers: HeaderMap) -> Option<String> {
        let mut asked = json!({"_debug_render_only": true, "max_tokens": 1});
        for name in ["model", "messages", "tools", "reasoning_effort"]
            .into_iter()
            .filter(|name| !body[name].is_null())
        {
            asked[name] = body[name].clone();
        }
        // It may have to load the model first, which takes as long as it takes.
        let response = self
            .client
            .post(self.url("/v1/chat/completions"))
            .headers(headers)
            .json(&asked)
            .send()
            .await
            .ok()?;
        let answer: Value = response.json().await.ok()?;
        answer["_debug_info"]["rendered_template"]
            .as_str()
            .map(str::to_owned)
    }

    fn url(&self, route: &str) -> Url {
        let mut url = self.root.clone();
        url.set_path(&format!(
            "{}{route}",
            self.root.path().trim_end_matches('/')
        ));
        url
    }

    /// Null if the server has no such route.
    async fn fetch(
        &self,
        url: Url,
        body: Option<Value>,
        headers: &HeaderMap,
    ) -> Result<Value, NoAnswer> {
        let request = match body {
            Some(body) => self.client.post(url).json(&body),
            None => self.client.get(url),
        };
        match request
            .headers(headers.clone())
            .timeout(PATIENCE)
            .send()
            .await
        {
            Ok(response) if response.status().is_success() => {
                Ok(response.json().await.unwrap_or_default())
            }
            // llama-server's answer while it loads its model.
            Ok(response) if response.status() == 503 => Err(NoAnswer),
            Err(error) if error.is_connect() => Err(NoAnswer),
            _ => Ok(Value::Null),
        }
    }
}

fn llama_server(props: &Value, models: &Value) -> Abilities {
    let capabilities = &props["chat_template_caps"];
    let template = props["chat_template"].as_str().unwrap_or_default();
    // It derives its parser from how the template writes past calls, so those decide both.
    let tools = match (
        capabilities["supports_tools"].as_bool(),
        capabilities["supports_tool_calls"].as_bool(),
    ) {
        (Some(false), _) => {
            ToolSupport::Missing("has a chat template that leaves tools out".into())
        }
        (_, Some(false)) => {
            ToolSupport::Missing("has a chat template that leaves past calls out".into())
        }
        (Some(true), Some(true)) => ToolSupport::Works,
        _ => ToolSupport::Unknown,
    };
    let identity = props["model_path"].as_str().map(|path| {
        let sizes = models["data"]
            .as_array()
            .filter(|listed| listed.len() == 1)
            .map(|listed| &listed[0]["meta"]);
        let reported = json!([
            path,
            sizes,
            template,
            props["default_generation_settings"],
            props["build_info"]
        ]);
        let file_name = path.rsplit(['/', '\\']).next().unwrap_or(path);
        Identity {
            label: file_name.to_owned(),
            fingerprint: digest(&reported.to_string()),
        }
    });
    Abilities {
        server: ServerKind::LlamaServer,
        tools,
        identity,
        thinks: ["think", "reasoning"]
            .iter()
            .any(|word| template.contains(word)),
        slots: props["total_slots"]
            .as_u64()
            .and_then(|slots| slots.try_into().ok()),
        window: props["default_generation_settings"]["n_ctx"]
            .as_u64()
            .filter(|window| *window > 0),
    }
}

fn ollama(name: &str, shown: &Value) -> Abilities {
    let text = |field: &str| shown[field].as_str().unwrap_or_default();
    let has = |capability: &str| {
        shown["capabilities"]
            .as_array()
            .is_some_and(|all| all.contains(&capability.into()))
    };
    // A model with a renderer has no template of its own, and a hosted one none that is used here.
    let has_own_template =
        !text("modelfile").contains("\nRENDERER ") && text("template").contains(".Tools");
    let tools = if !shown["capabilities"].is_array() {
        ToolSupport::Unknown
    } else if !has("tools") {
        ToolSupport::Missing("has no template with tools for this model".into())
    } else if has_own_template && !text("template").contains(".ToolCalls") {
        ToolSupport::Missing("has a template that leaves past calls out".into())
    } else {
        ToolSupport::Works
    };
    // The model file names the weights by their hash. Its parameters come in no fixed order.
    let identity = shown["modelfile"].as_str().map(|model_file| {
        let mut lines: Vec<&str> = model_file
            .lines()
            .filter(|line| !line.starts_with("# "))
            .collect();
        lines.sort_unstable();
        let weights = model_file
            .split_once("sha256-")
            .and_then(|(_, hash)| hash.get(..12));
        let label = weights.map_or_else(|| name.to_owned(), |hash| format!("sha256-{hash}"));
        Identity {
            label,
            fingerprint: digest(&json!([lines, text("template")]).to_string()),
        }
    });
    // It does not report how many requests it takes at once; by default that is one.
    Abilities {
        server: ServerKind::Ollama,
        tools,
        identity,
        thinks: has("thinking"),
        slots: Some(1),
        window: None,
    }
}

/// Ollama settles a model's context when it loads it.
fn ollama_window(name: &str, running: &Value) -> Option<u64> {
    let is_meant =
        |model: &&Value| model["name"] == name || model["name"] == format!("{name}:latest");
    running["models"].as_array()?.iter().find(is_meant)?["context_length"].as_u64()
}
