//! `handbook locate --batch`: one JSON line in, one out.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};
use snaffle_handbook::{Embeddings, Handbook, Kind, Language, Site, Without};

use super::meaning::{self, Model};
use crate::exit::Status;
use crate::output;

const MAX_SYMBOLS: usize = 50;

#[derive(Deserialize)]
struct Case {
    id: Value,
    request: String,
    root: PathBuf,
}

pub(super) struct Batch<'b> {
    pub store: &'b Path,
    pub model: Option<Model>,
    pub without: Without,
    pub weights: Option<&'b Path>,
    pub with_signals: bool,
}

/// The tree of the last case, which the next is likely to share.
struct OpenTree {
    root: PathBuf,
    handbook: Handbook,
    embeddings: Option<Embeddings>,
}

/// A definition. A top-level constant is one only where functions are written as constants too.
fn is_symbol(site: &Site) -> bool {
    let is_script = matches!(
        Language::of(&site.locator.path),
        Some(Language::TypeScript | Language::Tsx | Language::JavaScript)
    );
    matches!(site.locator.kind, Kind::Function | Kind::Type)
        || (site.locator.kind == Kind::Constant && is_script)
}

impl Batch<'_> {
    /// A bad line is named, and the rest are answered.
    pub fn answer_all(&self) -> anyhow::Result<Status> {
        let mut open = None;
        let mut status = Status::Done;
        let input = std::io::BufReader::new(snaffle_text::decode(std::io::stdin()));
        for (number, line) in (1..).zip(std::io::BufRead::lines(input)) {
            let line = line?;
            let line = line.trim();
            if line.is_empty() {
                continue;
            }
            match self.answer(line, &mut open) {
                Ok(answer) => output::print(super::without_control_codes(&answer.to_string()))?,
                Err(error) => {
                    output::note(output::plain(&format!("error: line {number}: {error}")));
                    status = Status::Code(2);
                }
            }
        }
        Ok(status)
    }

    fn open(&self, root: PathBuf) -> anyhow::Result<OpenTree> {
        let mut handbook = Handbook::open(&root, Some(self.store))?;
        if let Some(weights) = self.weights {
            handbook.load_weights(weights)?;
        }
        Ok(OpenTree {
            embeddings: meaning::embed(&handbook, self.model.as_ref())?,
            root,
            handbook,
        })
    }

    fn answer(&self, line: &str, open: &mut Option<OpenTree>) -> anyhow::Result<Value> {
        let Case { id, request, root } = serde_json::from_str(line)?;
        let tree = match open.take().filter(|tree| tree.root == root) {
            Some(tree) => open.insert(tree),
            None => open.insert(self.open(root)?),
        };
        tree.handbook.resync()?;
        if let Some(embeddings) = tree.embeddings.as_mut()
            && tree.handbook.files_read() > 0
        {
            meaning::update(embeddings, &tree.handbook.unit_texts())?;
        }
        let located = meaning::locate(
            &tree.handbook,
            &request,
            self.without,
            tree.embeddings.as_ref(),
        )?;
        let name = |site: &Site| format!("{}::{}", site.locator.path, site.locator.name);
        let symbols: Vec<String> = located
            .sites
            .iter()
            .filter(|site| is_symbol(site))
            .take(MAX_SYMBOLS)
            .map(name)
            .collect();
        let mut answer = json!({"id": id, "files": located.files, "symbols": symbols});
        if self.with_signals {
            let site = |site: &Site| json!({"name": name(site), "is_symbol": is_symbol(site), "signals": site.signals});
            answer["looseness"] = located.looseness.into();
            answer["sites"] = located.sites.iter().map(site).collect();
        }
        Ok(answer)
    }
}
