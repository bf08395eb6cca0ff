//! How a gateway keeps its episodes, and who may use it.

use std::sync::Arc;
use std::time::Duration;

use snaffle_model::Identity;
use snaffle_store::Store;

use crate::{Deployment, Gateway, ReleaseSource};

/// Takes one line at a time.
pub type Log = Arc<dyn Fn(&str) + Send + Sync>;

/// Given the model that a request names, and whether it asks for a reply: another gateway that is to take it, or none,
/// or the reason to refuse it.
pub type ModelRouter = Arc<dyn Fn(&str, bool) -> Result<Option<Gateway>, String> + Send + Sync>;

/// The model on which the harness was certified.
#[derive(Clone, Debug)]
pub struct CertifiedModel {
    pub name: String,
    /// What its server called it.
    pub reported: Option<String>,
}

/// Start from [`Settings::new`], and set what you need.
#[derive(Clone)]
#[non_exhaustive]
pub struct Settings {
    pub deployment: Deployment,
    /// What [`Gateway::reload`] reads. Until it is called, the deployment's harness is served.
    pub release: Option<ReleaseSource>,
    /// For an agent that also asks models which are not the deployment's.
    pub router: Option<ModelRouter>,
    /// Hears of each request for a reply that the gateway itself has refused, with the reason.
    pub on_refusal: Option<Log>,
    /// Hears of each server's error that has turned out to hold a call for the client.
    pub on_rescue: Option<Arc<dyn Fn() + Send + Sync>>,
    /// The log says so when another model is asked.
    pub certified_model: Option<CertifiedModel>,
    /// Without one, episodes last only while they are in memory.
    pub store: Option<Store>,
    /// If false, the store and the log get counts and no text.
    pub keep_content: bool,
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
    pub log: Log,
}

impl Settings {
    /// Says once if the harness was certified on another model than this one.
    pub fn compare_with_certified(&self, name: &str, identity: Option<&Identity>) {
        let Some(certified) = &self.certified_model else {
            return;
        };
        let (then, now) = match (&certified.reported, identity) {
            (Some(reported), Some(identity)) if *reported == identity.label => return,
            (Some(reported), Some(identity)) => (
                format!("{} ({reported})", certified.name),
                format!("{name} ({})", identity.label),
            ),
            _ => (certified.name.clone(), name.to_owned()),
        };
        if then != now {
            let line = format!(
                "warning: the harness was certified on the model {then}, and is used with {now}"
            );
            self.deployment.lessons.say_once(&line);
        }
    }

    pub fn new(deployment: Deployment) -> Self {
        Self {
            deployment,
            release: None,
            router: None,
            on_refusal: None,
            on_rescue: None,
            certified_model: None,
            store: None,
            keep_content: true,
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
