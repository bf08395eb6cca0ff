//! The page's HTML: its style, its scripts and its blocks of data, all in the one file.

use std::io::Write;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Serialize;
use serde_json::json;

/// A JavaScript module, which the others import as `report/NAME`.
struct Script {
    name: &'static str,
    source: &'static str,
}

macro_rules! scripts {
    ($($name:literal),* $(,)?) => {
        &[$(Script { name: $name, source: include_str!(concat!("web/", $name)) }),*]
    };
}

const SCRIPTS: &[Script] = scripts![
    "address.js",
    "answer.js",
    "charts/axes.js",
    "charts/bars.js",
    "charts/scatter.js",
    "charts/timeline.js",
    "csv.js",
    "data.js",
    "dom.js",
    "failures.js",
    "filters.js",
    "main.js",
    "place.js",
    "search.js",
    "table.js",
    "tasks.js",
    "tiles.js",
    "totals.js",
    "transcript.js",
    "turns.js",
    "views/canary.js",
    "views/candidate.js",
    "views/comparisons.js",
    "views/cost.js",
    "views/episode.js",
    "views/episodes.js",
    "views/evolution.js",
    "views/rules.js",
    "views/runs.js",
    "views/summary.js",
    "words.js",
];

pub fn head() -> String {
    format!(
        "{}<style>\n{}</style>\n",
        include_str!("web/page.html"),
        include_str!("web/style.css")
    )
}

/// An import map of `data:` addresses keeps the modules apart with no bundler and no second file.
pub fn scripts() -> String {
    let mut imports = serde_json::Map::new();
    for Script { name, source } in SCRIPTS {
        let encoded = BASE64_STANDARD.encode(format!("{source}//# sourceURL=report/{name}"));
        imports.insert(
            format!("report/{name}"),
            json!(format!(
                "data:text/javascript;charset=utf-8;base64,{encoded}"
            )),
        );
    }
    let map = json!({"imports": imports});
    format!(
        "<script type=\"importmap\">{map}</script>\n<script type=\"module\" async>import \"report/main.js\";</script>\n"
    )
}

/// JSON, gzipped, in base64: small, and unable to end the element that holds it.
pub fn packed(id: &str, data: &impl Serialize) -> anyhow::Result<String> {
    let mut zipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    zipped.write_all(&serde_json::to_vec(data)?)?;
    Ok(format!(
        "<script type=\"text/plain\" id=\"{id}\">{}</script>\n",
        BASE64_STANDARD.encode(zipped.finish()?)
    ))
}
