//! How a proxy behaves.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use snaffle_core::{Grant, Harness};
use snaffle_store::Store;

use crate::Backend;

/// Start from [`Settings::new`], and set what you need.
#[derive(Clone)]
#[non_exhaustive]
pub struct Settings {
    pub backend: Arc<dyn Backend>,
    pub harness: Arc<Harness>,
    pub grants: BTreeSet<Grant>,
    /// Change nothing, and record what would have changed.
    pub observe: bool,
    /// Show tools in the prompt and read calls from the text, for an upstream without tool support.
    pub emulate_tools: bool,
    /// Replaces the model that a request names.
    pub model: Option<String>,
    /// Lowers a request's cap on its reply to this.
    pub max_tokens: Option<u32>,
    /// The steps that a conversation may take.
    pub max_steps: Option<u32>,
    /// A cheaper model's back end and name, for rules that consult one.
    pub helper: Option<(Arc<dyn Backend>, String)>,
    /// Without one, episodes last only while they are in memory.
    pub store: Option<Store>,
    /// If false, the store and the log get counts and no text.
    pub keep_content: bool,
    /// How long the store keeps an idle episode.
    pub retention: Option<Duration>,
    /// Also record requests that offer no tools. They stay unchanged.
    pub record_plain: bool,
    /// About how many bytes of episodes stay in memory.
    pub memory: usize,
    /// What every request must present. Needed to listen on any address but loopback.
    pub token: Option<String>,
    /// Names, beyond loopback's own, by which a client without a token may address the proxy.
    pub allowed_hosts: Vec<String>,
    /// The web pages that may call it, as origins.
    pub allowed_origins: Vec<String>,
    /// The longest silence in a stream.
    pub keep_alive: Duration,
    /// Takes one line for each intervention and each warning.
    pub log: Arc<dyn Fn(&str) + Send + Sync>,
}

impl Settings {
    pub fn new(backend: Arc<dyn Backend>, harness: Arc<Harness>) -> Self {
        Self {
            backend,
            harness,
            grants: BTreeSet::new(),
            observe: false,
            emulate_tools: false,
            model: None,
            max_tokens: None,
            max_steps: None,
            helper: None,
            store: None,
            keep_content: true,
            retention: None,
            record_plain: false,
            memory: 64 << 20,
            token: None,
            allowed_hosts: Vec::new(),
            allowed_origins: Vec::new(),
            keep_alive: Duration::from_secs(5),
            log: Arc::new(|_| {}),
        }
    }
}
