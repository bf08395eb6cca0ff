//! What a server tells of a model, and of what it does with a request.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use snaffle_core::{Enforcement, Prices};

/// A served model gets this many times the room that suits the embedded one.
const SERVED_ROOM: u32 = 4;
const THINKING_TOKENS: u32 = 8192;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Abilities {
    pub server: ServerKind,
    pub tools: ToolSupport,
    /// `None` if only a reply can tell which model answers.
    pub identity: Option<Identity>,
    /// The model thinks before it answers, unless it is told not to.
    pub thinks: bool,
    /// How many requests the server works on at once.
    pub slots: Option<usize>,
    /// How many tokens fit in the context, as the server is running now.
    #[serde(default)]
    pub window: Option<u64>,
}

impl Abilities {
    /// The sampling fields of a request that Snaffle itself writes, for an answer of about `answer_tokens`.
    pub fn sampling(&self, answer_tokens: u32, seed: u32) -> Map<String, Value> {
        let cap = match self.server {
            // Hosted models refuse one or another of these fields, and end their replies by themselves.
            ServerKind::Other => return Map::new(),
            ServerKind::Embedded | ServerKind::Scripted => answer_tokens,
            // A small model that loops would otherwise fill the server's whole context.
            ServerKind::LlamaServer | ServerKind::Ollama => SERVED_ROOM * answer_tokens,
        };
        let mut fields = Map::new();
        if self.is_asked_greedily() {
            fields.insert("temperature".into(), 0.0.into());
        }
        fields.insert(
            "max_tokens".into(),
            (cap + if self.thinks { THINKING_TOKENS } else { 0 }).into(),
        );
        // Some servers take a signed 32-bit seed.
        fields.insert("seed".into(), (seed & 0x7fff_ffff).into());
        fields
    }

    /// Greedy decoding makes results repeatable, but sends a thinking model into loops.
    pub fn is_asked_greedily(&self) -> bool {
        self.server != ServerKind::Other && !self.thinks
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ServerKind {
    Embedded,
    LlamaServer,
    Ollama,
    Scripted,
    #[default]
    Other,
}

impl ServerKind {
    /// On the user's own hardware a token costs time. One that is not in the cache is computed again, while a cached
    /// one only slows the reply a little.
    pub fn time_prices(self) -> Option<Prices> {
        match self {
            Self::Embedded | Self::LlamaServer | Self::Ollama => Some(Prices {
                input: 1.0,
                output: 10.0,
                cache_read: 0.05,
                cache_write: 1.0,
            }),
            Self::Scripted | Self::Other => None,
        }
    }

    pub fn enforcement(self) -> Enforcement {
        match self {
            Self::Embedded | Self::Scripted => Enforcement::Full,
            Self::LlamaServer | Self::Ollama => Enforcement::Schema,
            Self::Other => Enforcement::None,
        }
    }
}

/// Whether the server shows the model its tools and its past calls, and reads its new ones.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolSupport {
    Works,
    /// With the reason, in words that follow "the server".
    Missing(String),
    #[default]
    Unknown,
}

/// Which model a server has behind a name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// For people: a file's name, or the name in the server's replies.
    pub label: String,
    /// Changes with all that the server reports and that can change a reply: weights, template and defaults.
    pub fingerprint: String,
}

impl Identity {
    /// All that a reply's `model` field tells.
    pub fn named(label: &str) -> Self {
        Self {
            label: label.to_owned(),
            fingerprint: label.to_owned(),
        }
    }
}
