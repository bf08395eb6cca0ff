//! Finding a model's price: in the user's own table, on the command line, or in the public table that LiteLLM keeps.

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use reqwest::Url;
use serde_json::{Map, Value};
use snaffle_core::Prices;
use tokio::sync::OnceCell;

use super::Price;
use crate::{Fault, cache_folder, client_for, digest, is_loopback, root_cause, variable};

const PUBLIC_TABLE: &str =
    "https://raw.githubusercontent.com/BerriAI/litellm/main/model_prices_and_context_window.json";
const URL_VARIABLE: &str = "SNAFFLE_PRICES_URL";
const FRESH_FOR: Duration = Duration::from_secs(24 * 3600);
const FETCH_TIMEOUT: Duration = Duration::from_secs(15);
/// The end of a host's name, and the prefix under which the public table lists its models.
const PROVIDERS: [(&str, &str); 14] = [
    ("openai.azure.com", "azure"),
    ("generativelanguage.googleapis.com", "gemini"),
    ("openrouter.ai", "openrouter"),
    ("deepseek.com", "deepseek"),
    ("mistral.ai", "mistral"),
    ("groq.com", "groq"),
    ("together.xyz", "together_ai"),
    ("fireworks.ai", "fireworks_ai"),
    ("cerebras.ai", "cerebras"),
    ("api.x.ai", "xai"),
    ("deepinfra.com", "deepinfra"),
    ("moonshot.ai", "moonshot"),
    ("aliyuncs.com", "dashscope"),
    ("novita.ai", "novita"),
];

type Table = HashMap<String, Price>;

#[derive(Debug, Default)]
pub struct PriceList {
    /// The price of the model under test, and of any other that no table lists.
    pub given: Option<Prices>,
    /// Look up models on this machine too: they may be paid ones behind a gateway.
    pub includes_loopback: bool,
    own: Table,
    /// Fetched when a price is first wanted from it.
    public: OnceCell<Table>,
}

impl PriceList {
    /// Takes the user's own table, which has the public one's format and goes before it.
    pub fn read_own_table(&mut self, text: &str) -> Result<(), String> {
        let entries: Map<String, Value> =
            serde_json::from_str(text).map_err(|error| error.to_string())?;
        for (name, entry) in entries {
            let price = if entry["output_cost_per_token"].is_number() {
                Price::from_entry(&entry)
            } else {
                None
            };
            let price = price.ok_or(format!(
                "{name:?} needs `input_cost_per_token` and `output_cost_per_token`"
            ))?;
            self.own.insert(name, price);
        }
        Ok(())
    }

    /// The price of the model `name` at `location`, which is its base URL if it has one.
    pub async fn price(&self, name: &str, location: &str, is_under_test: bool) -> Option<Price> {
        let given = self.given.map(Price::from);
        if let Some(own) = self.own.get(name) {
            return Some(*own);
        }
        if is_under_test && given.is_some() {
            return given;
        }
        let host = Url::parse(location).ok()?.host_str()?.to_owned();
        let may_be_listed =
            !is_loopback(&host) || self.includes_loopback || variable(URL_VARIABLE).is_some();
        if !may_be_listed {
            return given;
        }
        let public = self.public.get_or_init(load_public_table).await;
        let provider = PROVIDERS.iter().find(|(ending, _)| host.ends_with(ending));
        let at_provider = provider.and_then(|(_, prefix)| public.get(&format!("{prefix}/{name}")));
        at_provider.or(public.get(name)).copied().or(given)
    }
}

/// The copy in the cache while it is fresh, or while no newer one can be had.
async fn load_public_table() -> Table {
    let url = variable(URL_VARIABLE).unwrap_or(PUBLIC_TABLE.to_owned());
    let copy = cache_folder()
        .ok()
        .map(|folder| folder.join(format!("prices-{}.json", &digest(&url)[..12])));
    let cached = copy
        .as_deref()
        .and_then(|copy| parse(&std::fs::read(copy).ok()?).ok());
    let age = copy
        .as_deref()
        .and_then(|copy| copy.metadata().ok()?.modified().ok()?.elapsed().ok());
    if age.is_some_and(|age| age < FRESH_FOR)
        && let Some(table) = cached
    {
        return table;
    }
    fetch(&url, copy.as_deref()).await.unwrap_or_else(|fault| {
        let consequence = if cached.is_some() {
            "an older copy is used"
        } else {
            "its models show tokens only"
        };
        // A closed log is no reason to stop a run.
        let _ = writeln!(
            std::io::stderr(),
            "warning: the public price table cannot be had, so {consequence}: {fault}"
        );
        cached.unwrap_or_default()
    })
}

async fn fetch(url: &str, copy: Option<&Path>) -> Result<Table, Fault> {
    let url = Url::parse(url).map_err(|error| Fault::new(format!("{URL_VARIABLE}: {error}")))?;
    let request = async {
        let client = client_for(&url).timeout(FETCH_TIMEOUT).build()?;
        client
            .get(url.clone())
            .send()
            .await?
            .error_for_status()?
            .bytes()
            .await
    };
    let bytes = request
        .await
        .map_err(|error| Fault::new(root_cause(&error.without_url())))?;
    let table = parse(&bytes)?;
    if let Some(copy) = copy {
        // Without a copy, or with half of one, the next run only fetches it again.
        let _ = std::fs::create_dir_all(copy.parent().unwrap_or(copy))
            .and_then(|()| std::fs::write(copy, &bytes));
    }
    Ok(table)
}

/// The public table also lists models that are paid by the image or the second. Those are left out.
fn parse(bytes: &[u8]) -> Result<Table, Fault> {
    let entries: Map<String, Value> = serde_json::from_slice(bytes).map_err(Fault::new)?;
    Ok(entries
        .into_iter()
        .filter_map(|(name, entry)| Some((name, Price::from_entry(&entry)?)))
        .collect())
}
