//! The report: a store as one page. Its opening cost does not grow with the transcripts, which sit in blocks that
//! the page reads only when an episode is opened.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::Path;

use anyhow::Context;
use base64::Engine;
use serde::Serialize;
use serde_json::{Value, json};
use snaffle_core::{Prices, Usage};
use snaffle_evolve::{Grouping, diagnose, diff, evolutions};
use snaffle_store::{Listed, Selection, Store};

use crate::stored::{episodes_of, task_of};

/// The key under which the store keeps comparisons.
pub const COMPARISONS: &str = "comparison";
const PAGE: &str = include_str!("page.html");
const SCRIPTS: [&str; 4] =
    [include_str!("parts.js"), include_str!("summary.js"), include_str!("episodes.js"), include_str!("main.js")];
const BLOCK_EPISODES: usize = 50;
const GROUPS_PER_SET: usize = 8;
const REQUEST_CHARS: usize = 90;

/// The episodes of one model with one harness on one split of one environment.
#[derive(Default, Serialize)]
struct Set {
    env: String,
    split: String,
    model: String,
    harness: String,
    episodes: usize,
    scored: usize,
    successes: usize,
    wrong_writes: usize,
    usage: Usage,
    helper_usage: Usage,
    causes: BTreeMap<String, usize>,
    /// For each rule: the failures, the other episodes, and the times that it only observed.
    rules: BTreeMap<String, [usize; 3]>,
    groups: Value,
    #[serde(skip)]
    grouping: Grouping,
}

#[derive(Default)]
struct Gathered {
    sets: Vec<Set>,
    places: BTreeMap<[String; 5], usize>,
    /// `[id, set, task, reward, cause, tokens, rules, request]`
    rows: Vec<Value>,
    block: Vec<Value>,
    blocks: String,
}

/// JSON, gzipped, in base64: small, and unable to end the element that holds it.
fn packed(id: &str, data: &Value) -> anyhow::Result<String> {
    let mut zipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    zipped.write_all(&serde_json::to_vec(data)?)?;
    Ok(format!(
        "<script type=\"text/plain\" id=\"{id}\">{}</script>\n",
        base64::prelude::BASE64_STANDARD.encode(zipped.finish()?)
    ))
}

impl Gathered {
    fn add(&mut self, store: &Store, listed: &Listed, settings: &Value) -> anyhow::Result<()> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let file = listed.details["file"].as_str().and_then(|file| Path::new(file).parent()?.file_name()?.to_str());
        let env = settings["environment"]["name"].as_str().or(file).unwrap_or(&listed.source).to_owned();
        let key = [
            env,
            text(&listed.task["split"]),
            listed.model.clone(),
            listed.harness.clone(),
            text(&settings["environment"]["fingerprint"]),
        ];
        let place = *self.places.entry(key.clone()).or_insert_with(|| {
            let [env, split, model, harness, _] = key;
            self.sets.push(Set { env, split, model, harness, ..Set::default() });
            self.sets.len() - 1
        });
        let (set, conversations) = (&mut self.sets[place], episodes_of(store, listed)?);
        let (usage, is_failure) = (
            serde_json::from_value::<Usage>(listed.details["usage"].clone()).unwrap_or_default(),
            listed.reward.is_some_and(|reward| reward < 1.0),
        );
        set.episodes += 1;
        set.scored += usize::from(listed.reward.is_some());
        set.successes += usize::from(listed.reward >= Some(1.0));
        set.wrong_writes += usize::from(listed.details["score"]["wrong_write"] == true);
        set.usage += usage;
        let mut fired = BTreeSet::new();
        for episode in &conversations {
            set.grouping.add(episode);
            set.helper_usage += episode.transcript.helper_usage();
            for done in episode.transcript.interventions() {
                let counts = set.rules.entry(done.rule.clone()).or_default();
                counts[usize::from(!is_failure)] += usize::from(fired.insert(&done.rule));
                counts[2] += usize::from(!done.applied);
            }
        }
        let diagnosis = conversations.iter().find_map(diagnose);
        let cause = diagnosis.as_ref().map(|diagnosis| diagnosis.cause.to_string());
        cause.iter().for_each(|cause| *set.causes.entry(cause.clone()).or_default() += 1);
        let request = conversations
            .first()
            .map(|episode| snaffle_core::shorten(&episode.request, REQUEST_CHARS))
            .unwrap_or_default();
        self.rows.push(json!([
            listed.id,
            place,
            task_of(listed),
            listed.reward,
            cause,
            usage.input + usage.output,
            fired,
            request
        ]));
        let transcripts: Vec<_> = conversations.iter().map(|episode| &episode.transcript).collect();
        self.block
            .push(json!({"diagnosis": diagnosis, "ending": listed.details["ending"], "conversations": transcripts}));
        if self.block.len() == BLOCK_EPISODES { self.close_block() } else { Ok(()) }
    }

    fn close_block(&mut self) -> anyhow::Result<()> {
        let id = format!("block-{}", self.rows.len().saturating_sub(1) / BLOCK_EPISODES);
        if !self.block.is_empty() {
            self.blocks += &packed(&id, &std::mem::take(&mut self.block).into())?;
        }
        Ok(())
    }
}

/// `prices` are for a million tokens. Without them, costs are in input tokens.
pub fn page(store: &Store, prices: Option<Prices>) -> anyhow::Result<String> {
    let runs: BTreeMap<i64, Value> = store.runs()?.into_iter().map(|run| (run.id.0, run.settings)).collect();
    let (mut gathered, mut errors) = (Gathered::default(), 0);
    for listed in store.episodes(&Selection::default()) {
        let listed = listed?;
        errors += usize::from(listed.status == "error");
        if listed.status == "finished" || listed.source == "proxy" {
            gathered.add(store, &listed, listed.run.and_then(|run| runs.get(&run.0)).unwrap_or(&Value::Null))?;
        }
    }
    gathered.close_block()?;
    for set in &mut gathered.sets {
        set.groups =
            json!(std::mem::take(&mut set.grouping).finish().into_iter().take(GROUPS_PER_SET).collect::<Vec<_>>());
    }

    let shipped = snaffle_core::Harness::shipped_names()
        .iter()
        .filter_map(|name| Some((snaffle_core::Harness::shipped(name)?.version().to_owned(), (*name).to_owned())));
    let (mut names, mut evolutions): (BTreeMap<String, String>, _) = (shipped.collect(), evolutions(store)?);
    let comparisons = store.ledger(COMPARISONS)?;
    for evolution in &mut evolutions {
        for trial in evolution["trials"].as_array_mut().into_iter().flatten() {
            let files = |version: &Value| store.harness_files(version.as_str().unwrap_or_default());
            trial["diff"] = json!(
                files(&trial["parent"])?.zip(files(&trial["version"])?).map(|(before, after)| diff(&before, &after))
            );
        }
        for version in evolution["results"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|result| result["harness_version"].as_str())
        {
            names.entry(version.to_owned()).or_insert_with(|| format!("evolved {version:.6}"));
        }
    }
    for arm in comparisons
        .iter()
        .flat_map(|comparison| comparison["cells"].as_array().into_iter().flatten())
        .map(|cell| &cell["after"])
    {
        names
            .entry(arm["version"].as_str().unwrap_or_default().to_owned())
            .or_insert_with(|| arm["name"].as_str().unwrap_or_default().to_owned());
    }
    let index = json!({
        "sets": gathered.sets,
        "rows": gathered.rows,
        "block": BLOCK_EPISODES,
        "errors": errors,
        "evolutions": evolutions,
        "comparisons": comparisons,
        "names": names,
        "prices": prices.unwrap_or_default(),
        "priced": prices.is_some(),
    });
    // The script comes before the transcripts, so the page is ready while they are still being read.
    Ok(format!("{PAGE}{}<script>\n{}</script>\n{}", packed("index", &index)?, SCRIPTS.concat(), gathered.blocks))
}

/// Like the store, the file holds whatever the agents saw, so only its owner may read it.
pub fn write(store: &Store, prices: Option<Prices>, out: &Path) -> anyhow::Result<()> {
    let page = page(store, prices)?;
    let mut options = std::fs::OpenOptions::new();
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600).write(true).create(true).truncate(true);
    options
        .open(out)
        .and_then(|mut file| file.write_all(page.as_bytes()))
        .with_context(|| format!("cannot write {}", out.display()))
}
