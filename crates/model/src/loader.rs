//! From a model as a user writes it to the [`Model`].

use std::sync::Arc;

use axum::http::HeaderMap;
use reqwest::Url;
use snaffle_wire::Protocol;

use crate::http::Http;
use crate::keys::{ClientKeys, Keyring, provider_at};
use crate::spending::Metered;
use crate::{Fault, Meter, Model, Role, Scripted};

/// A model, and the name to ask for it by.
#[derive(Clone)]
pub struct Loaded {
    pub model: Arc<dyn Model>,
    pub name: String,
}

/// Loads the models of one command. Load the agent's first: `SNAFFLE_API_KEY` goes only to the first server.
#[derive(Clone, Debug, Default)]
pub struct Loader {
    /// What the agent's server speaks. If empty, that goes by its host.
    pub protocols: Vec<Protocol>,
    /// More headers for the agent's server.
    pub headers: HeaderMap,
    /// Counts and limits the requests of every model that [`load`](Self::load) gives.
    pub meter: Option<Arc<Meter>>,
    keyring: Keyring,
}

/// A base URL, and the options after its `#`.
struct Address {
    base: Url,
    key_variable: Option<String>,
    protocols: Vec<Protocol>,
}

impl Address {
    fn parse(text: &str) -> Result<Self, Fault> {
        let url = Url::parse(text)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut base = url.ok_or_else(|| {
            Fault::new("the base URL is not a valid http or https URL")
                .with_hint("a base URL looks like http://localhost:11434/v1")
        })?;
        let mut key_variable = None;
        let mut protocols = Vec::new();
        for option in base
            .fragment()
            .unwrap_or_default()
            .split('&')
            .filter(|option| !option.is_empty())
        {
            match option.split_once('=') {
                Some(("key", name)) => key_variable = Some(name.to_owned()),
                Some(("api", names)) => {
                    let parsed: Result<_, String> = names.split(',').map(str::parse).collect();
                    protocols = parsed
                        .map_err(|cause| Fault::new(format!("`#api=` in the base URL: {cause}")))?;
                }
                _ => {
                    return Err(
                        Fault::new("the base URL has an unknown option after its `#`").with_hint(
                            "the options are #key=VARIABLE and #api=messages, joined by &",
                        ),
                    );
                }
            }
        }
        base.set_fragment(None);
        let mut path = base.path().trim_end_matches('/');
        for protocol in Protocol::ALL {
            path = path.trim_end_matches(protocol.path());
        }
        let path = if path.is_empty() { "/v1" } else { path }.to_owned();
        base.set_path(&path);
        Ok(Self {
            base,
            key_variable,
            protocols,
        })
    }
}

impl Loader {
    /// Loads `local:REPO_OR_FOLDER`, `NAME@BASE_URL`, or the control `idle`.
    pub async fn load(&self, spec: &str, role: Role) -> Result<Loaded, Fault> {
        let loaded = self.load_unmetered(spec, role).await?;
        match &self.meter {
            Some(meter) if spec != "idle" => Metered::around(loaded, role, meter.clone()).await,
            _ => Ok(loaded),
        }
    }

    async fn load_unmetered(&self, spec: &str, role: Role) -> Result<Loaded, Fault> {
        if spec == "idle" {
            return Ok(Scripted::idle().named(spec));
        }
        if let Some(name) = spec.strip_prefix("local:") {
            return Ok(Loaded {
                model: load_embedded(name).await?,
                name: name.to_owned(),
            });
        }
        let (name, url) = Self::split(spec).ok_or_else(|| {
            // Whatever looks like an address may hold a password, so it is not repeated.
            let shown = if spec.contains(['@', '?']) { "that".to_owned() } else { format!("`{spec}`") };
            Fault::new(format!("{shown} does not name a model"))
                .with_hint("write local:REPO_OR_FOLDER, or NAME@BASE_URL as in qwen3:4b@http://localhost:11434/v1")
        })?;
        Ok(Loaded {
            model: self.connect(url, role, ClientKeys::Dropped)?,
            name: name.to_owned(),
        })
    }

    /// A server whose clients name their own models, and may bring their own keys.
    pub fn upstream(&self, base_url: &str) -> Result<Arc<dyn Model>, Fault> {
        self.connect(base_url, Role::Agent, ClientKeys::Screened)
    }

    /// The server that a client was made for. It gets that client's key and no other.
    pub fn clients_own_server(&self, base_url: &str) -> Result<Arc<dyn Model>, Fault> {
        self.connect(base_url, Role::Agent, ClientKeys::Forwarded)
    }

    /// The name and the URL of `NAME@BASE_URL`. Both may hold an `@` of their own.
    pub fn split(spec: &str) -> Option<(&str, &str)> {
        let at = ["@http://", "@https://"]
            .iter()
            .filter_map(|marker| spec.find(marker))
            .min()?;
        (at > 0).then(|| (&spec[..at], &spec[at + 1..]))
    }

    /// The name that a model is asked for by, without loading it.
    pub fn name_in(spec: &str) -> &str {
        spec.strip_prefix("local:")
            .or(Self::split(spec).map(|(name, _)| name))
            .unwrap_or(spec)
    }

    fn connect(
        &self,
        url: &str,
        role: Role,
        client_keys: ClientKeys,
    ) -> Result<Arc<dyn Model>, Fault> {
        let Address {
            base,
            key_variable,
            mut protocols,
        } = Address::parse(url)?;
        let mut headers = HeaderMap::new();
        if role == Role::Agent {
            headers.clone_from(&self.headers);
            if protocols.is_empty() {
                protocols.clone_from(&self.protocols);
            }
        }
        if protocols.is_empty() {
            protocols = provider_at(&base)
                .map_or(vec![Protocol::Chat], |provider| provider.protocols.to_vec());
        }
        let credentials =
            self.keyring
                .credentials(&base, role, key_variable.as_deref(), client_keys)?;
        Ok(Arc::new(Http::new(base, protocols, credentials, headers)?))
    }
}

#[cfg(feature = "local")]
async fn load_embedded(name: &str) -> Result<Arc<dyn Model>, Fault> {
    Ok(Arc::new(crate::embedded::Embedded::load(name).await?))
}

#[cfg(not(feature = "local"))]
async fn load_embedded(_name: &str) -> Result<Arc<dyn Model>, Fault> {
    Err(Fault::new("this build has no embedded model")
        .with_hint("build it with `--features local`, or name a server"))
}
