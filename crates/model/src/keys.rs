//! Which key goes to which server.

use std::sync::{Arc, OnceLock};

use axum::http::{HeaderMap, HeaderValue};
use reqwest::Url;
use snaffle_wire::Protocol;

use crate::Fault;

/// What an agent is given in place of a key, since SDKs refuse to start without one.
pub const PLACEHOLDER_KEY: &str = "snaffle";
const SHARED_VARIABLE: &str = "SNAFFLE_API_KEY";
const HELPER_VARIABLE: &str = "SNAFFLE_HELPER_API_KEY";
const PROPOSER_VARIABLE: &str = "SNAFFLE_PROPOSER_API_KEY";
const USER_VARIABLE: &str = "SNAFFLE_USER_API_KEY";
const KEY_HEADERS: [&str; 4] = ["authorization", "x-api-key", "api-key", "x-goog-api-key"];
/// They name the account that a key belongs to.
const ACCOUNT_HEADERS: [&str; 3] = [
    "openai-organization",
    "openai-project",
    "chatgpt-account-id",
];

pub(crate) struct Provider {
    /// Its host, or with a leading dot the end of its hosts.
    host: &'static str,
    key_variables: &'static [&'static str],
    /// Variables by which a user pairs the key with another base URL.
    url_variables: &'static [&'static str],
    /// How its keys begin, if no other provider's do.
    key_prefixes: &'static [&'static str],
    pub protocols: &'static [Protocol],
}

impl Provider {
    const fn chat(host: &'static str, key_variables: &'static [&'static str]) -> Self {
        Self {
            host,
            key_variables,
            url_variables: &[],
            key_prefixes: &[],
            protocols: &[Protocol::Chat],
        }
    }

    fn hosts(&self, url: &Url) -> bool {
        let host = url.host_str().unwrap_or_default();
        url.scheme() == "https"
            && (host == self.host || (self.host.starts_with('.') && host.ends_with(self.host)))
    }

    /// Whether its key may go to `url`.
    fn covers(&self, url: &Url) -> bool {
        let mut paired = self
            .url_variables
            .iter()
            .filter_map(|name| Url::parse(&variable(name)?).ok());
        self.hosts(url) || paired.any(|base| base.origin() == url.origin())
    }

    fn keys(&self) -> impl Iterator<Item = String> {
        self.key_variables.iter().filter_map(|name| variable(name))
    }

    fn issued(&self, key: &str) -> bool {
        self.key_prefixes
            .iter()
            .any(|prefix| key.starts_with(prefix))
            || self.keys().any(|own| own == key)
    }
}

static PROVIDERS: [Provider; 14] = [
    Provider {
        host: "api.openai.com",
        key_variables: &["OPENAI_API_KEY"],
        url_variables: &["OPENAI_BASE_URL", "OPENAI_API_BASE"],
        key_prefixes: &["sk-proj-", "sk-svcacct-"],
        protocols: &[Protocol::Chat, Protocol::Responses],
    },
    Provider {
        host: "api.anthropic.com",
        key_variables: &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
        url_variables: &["ANTHROPIC_BASE_URL"],
        key_prefixes: &["sk-ant-"],
        protocols: &[Protocol::Messages],
    },
    Provider::chat(".openai.azure.com", &["AZURE_OPENAI_API_KEY"]),
    Provider::chat(
        "generativelanguage.googleapis.com",
        &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
    ),
    Provider::chat("openrouter.ai", &["OPENROUTER_API_KEY"]),
    Provider::chat("api.deepseek.com", &["DEEPSEEK_API_KEY"]),
    Provider::chat("api.mistral.ai", &["MISTRAL_API_KEY"]),
    Provider::chat("api.groq.com", &["GROQ_API_KEY"]),
    Provider::chat("api.together.xyz", &["TOGETHER_API_KEY"]),
    Provider::chat("api.fireworks.ai", &["FIREWORKS_API_KEY"]),
    Provider::chat("api.cerebras.ai", &["CEREBRAS_API_KEY"]),
    Provider::chat("api.x.ai", &["XAI_API_KEY"]),
    Provider::chat("router.huggingface.co", &["HF_TOKEN"]),
    Provider::chat("ollama.com", &["OLLAMA_API_KEY"]),
];

pub(crate) fn provider_at(url: &Url) -> Option<&'static Provider> {
    PROVIDERS.iter().find(|provider| provider.hosts(url))
}

/// An environment variable, unless it is blank.
pub fn variable(name: &str) -> Option<String> {
    Some(std::env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}

/// Snaffle's own variables for keys. No program that it starts gets them.
pub fn key_variables() -> [&'static str; 4] {
    [
        SHARED_VARIABLE,
        HELPER_VARIABLE,
        PROPOSER_VARIABLE,
        USER_VARIABLE,
    ]
}

/// What a model is there for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Role {
    Agent,
    Helper,
    Proposer,
    User,
    /// One that a suite names, such as a judge.
    Other,
}

/// What becomes of the key that a client sends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ClientKeys {
    /// The server stands in for the client's provider.
    Dropped,
    /// The client may have been set up for this server, so all but other providers' keys go on.
    Screened,
    /// The client was made for this very server.
    Forwarded,
}

/// Remembers the one server that `SNAFFLE_API_KEY` is for: the first that a command names.
#[derive(Clone, Debug, Default)]
pub(crate) struct Keyring(Arc<OnceLock<String>>);

/// How the requests to one server are signed.
pub(crate) struct Credentials {
    /// Replaces any key of the client's.
    own: Option<String>,
    /// Serves when the client has none that may go on.
    fallback: Option<String>,
    client_keys: ClientKeys,
    /// The providers whose keys must not reach this server.
    foreign: Vec<&'static Provider>,
    /// The providers whose keys may.
    native: Vec<&'static Provider>,
    pub hint: String,
}

impl Keyring {
    /// `named` is the variable that the model's URL names after `#key=`.
    pub fn credentials(
        &self,
        url: &Url,
        role: Role,
        named: Option<&str>,
        client_keys: ClientKeys,
    ) -> Result<Credentials, Fault> {
        let (native, foreign): (Vec<_>, Vec<_>) =
            PROVIDERS.iter().partition(|provider| provider.covers(url));
        let origin = url.origin().ascii_serialization();
        let is_first_server = *self.0.get_or_init(|| origin.clone()) == origin;
        let role_variable = match role {
            Role::Agent | Role::Other => is_first_server.then_some(SHARED_VARIABLE),
            Role::Helper => Some(HELPER_VARIABLE),
            Role::Proposer => Some(PROPOSER_VARIABLE),
            Role::User => Some(USER_VARIABLE),
        };

        let own = match named {
            Some(name) => Some(variable(name).ok_or_else(|| {
                // What does not look like a variable's name may be the key itself.
                let is_name = name
                    .chars()
                    .all(|letter| matches!(letter, 'A'..='Z' | '0'..='9' | '_'));
                let shown = if is_name {
                    name
                } else {
                    "the variable that is named after #key="
                };
                Fault::new(format!("there is no key for {origin}"))
                    .with_hint(format!("put it in {shown}"))
            })?),
            None if is_first_server => role_variable
                .and_then(variable)
                .or_else(|| variable(SHARED_VARIABLE)),
            None => role_variable.and_then(variable),
        };
        let fallback = native.iter().find_map(|provider| provider.keys().next());
        let usual = native.first().map(|provider| provider.key_variables[0]);
        let hint = match named.or(usual).or(role_variable) {
            _ if named.is_none() && own.is_some() => {
                format!(
                    "check the key in {}",
                    role_variable.unwrap_or(SHARED_VARIABLE)
                )
            }
            Some(name) => format!("put the key for {origin} in {name}"),
            None => format!(
                "end the model's URL in #key=VARIABLE, and put the key for {origin} in that variable"
            ),
        };
        let mut credentials = Credentials {
            own,
            fallback,
            client_keys,
            foreign,
            native,
            hint,
        };
        if client_keys == ClientKeys::Forwarded {
            credentials.own = None;
            credentials.fallback = None;
        }
        if credentials
            .keys()
            .any(|key| HeaderValue::from_str(key).is_err())
        {
            return Err(
                Fault::new("the API key holds characters that HTTP does not allow")
                    .with_hint(credentials.hint),
            );
        }
        if client_keys == ClientKeys::Dropped
            && provider_at(url).is_some()
            && credentials.keys().next().is_none()
        {
            return Err(
                Fault::new(format!("there is no key for {origin}")).with_hint(credentials.hint)
            );
        }
        Ok(credentials)
    }
}

impl Credentials {
    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.own.iter().chain(&self.fallback)
    }

    fn lets_through(&self, key: &str) -> bool {
        let is_from =
            |providers: &[&Provider]| providers.iter().any(|provider| provider.issued(key));
        match self.client_keys {
            ClientKeys::Dropped => false,
            ClientKeys::Screened if key == PLACEHOLDER_KEY => self.fallback.is_none(),
            ClientKeys::Screened => !is_from(&self.foreign) || is_from(&self.native),
            ClientKeys::Forwarded => true,
        }
    }

    /// Leaves `headers` with the key that this server is to get, if any, and with no other.
    pub fn sign(&self, headers: &mut HeaderMap) {
        let mut has_key = false;
        for name in KEY_HEADERS {
            let Some(value) = headers.get(name) else {
                continue;
            };
            let key = value
                .to_str()
                .unwrap_or_default()
                .trim_start_matches("Bearer ")
                .trim();
            if self.own.is_none() && self.lets_through(key) {
                has_key = true;
            } else {
                headers.remove(name);
            }
        }
        if has_key {
            return;
        }
        if self.native.is_empty() {
            for name in ACCOUNT_HEADERS {
                headers.remove(name);
            }
        }
        let Some(key) = self.keys().next() else {
            return;
        };
        let (name, text) = match headers.contains_key("anthropic-version") {
            true => ("x-api-key", key.clone()),
            false => ("authorization", format!("Bearer {key}")),
        };
        if let Ok(mut value) = HeaderValue::try_from(text) {
            value.set_sensitive(true);
            headers.insert(name, value);
        }
    }
}
