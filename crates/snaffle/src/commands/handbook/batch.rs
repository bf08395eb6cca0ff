//! `handbook locate --batch`: one JSON line in, one out.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};
use snaffle_handbook::{Handbook, Kind, Language, Site, Without};

use crate::exit::Status;
use crate::output;

#[derive(Deserialize)]
struct Case {
    id: Value,
    request: String,
    root: PathBuf,
}

/// A definition. A top-level constant is one only where functions are written as constants too.
fn is_symbol(site: &&Site) -> bool {
    let is_script =
        matches!(Language::of(&site.locator.path), Some(Language::TypeScript | Language::Tsx | Language::JavaScript));
    matches!(site.locator.kind, Kind::Function | Kind::Type) || (site.locator.kind == Kind::Constant && is_script)
}

/// A bad line is named, and the rest are answered.
pub(super) fn answer(store: &Path, without: Without, with_signals: bool) -> anyhow::Result<Status> {
    let (mut open, mut status) = (None::<(PathBuf, Handbook)>, Status::Done);
    for (number, line) in (1..).zip(std::io::stdin().lines()) {
        let line = line?;
        let mut answer = |line: &str| -> anyhow::Result<Value> {
            let Case { id, request, root } = serde_json::from_str(line)?;
            let (_, handbook) = match open.take().filter(|(known, _)| *known == root) {
                Some(known) => open.insert(known),
                None => open.insert((root.clone(), Handbook::open(&root, Some(store))?)),
            };
            handbook.resync()?;
            let located = handbook.locate(&request, without);
            let name = |site: &Site| format!("{}::{}", site.locator.path, site.locator.name);
            let symbols: Vec<String> = located.sites.iter().filter(is_symbol).take(50).map(name).collect();
            let mut answer = json!({"id": id, "files": located.files, "symbols": symbols});
            if with_signals {
                answer["sites"] = located
                    .sites
                    .iter()
                    .map(|site| json!({"name": name(site), "is_symbol": is_symbol(&site), "signals": site.signals}))
                    .collect();
            }
            Ok(answer)
        };
        match Some(line.trim_start_matches('\u{feff}').trim()).filter(|line| !line.is_empty()).map(&mut answer) {
            Some(Ok(answer)) => output::print(answer)?,
            Some(Err(error)) => {
                output::note(format!("error: line {number}: {error}"));
                status = Status::Code(2);
            }
            None => {}
        }
    }
    Ok(status)
}
