//! Skills in the Agent Skills format: a procedure, worked examples, or both.

mod example;
mod retrieval;

use std::collections::BTreeMap;

use serde::Deserialize;

pub use example::write_example;
pub(crate) use retrieval::{Index, Retrieval};

use crate::Message;
use crate::language::Expr;

const MAX_FRONT_MATTER_BYTES: usize = 16 << 10;

pub(crate) struct Skill {
    pub name: String,
    /// The text that retrieval matches.
    pub summary: String,
    pub always: bool,
    pub procedure: String,
    pub examples: Vec<Message>,
}

impl Skill {
    /// An example that calls a tool which this agent lacks would teach it to call that.
    pub fn suits(&self, facts: &crate::facts::Facts) -> bool {
        self.examples.iter().all(|message| match message {
            Message::Assistant(reply) => reply
                .calls
                .iter()
                .all(|call| facts.tool(&call.name).is_some()),
            _ => true,
        })
    }
}

#[derive(Deserialize)]
struct FrontMatter {
    name: String,
    description: String,
    #[serde(default)]
    metadata: BTreeMap<String, serde_json::Value>,
}

/// A mistake in a skill: its line, and the cause.
pub(crate) type Mistake = (usize, String);

/// Reads a `SKILL.md` in the folder `name`. Also gives its `when` condition.
pub(crate) fn parse(name: &str, text: &str) -> Result<(Skill, Option<Expr>), Mistake> {
    let lines: Vec<&str> = text.lines().collect();
    let opening = lines
        .iter()
        .position(|line| !line.trim().is_empty())
        .filter(|&at| lines[at].trim() == "---");
    let opening = opening.ok_or((
        1,
        "a skill starts with `---`, then its `name` and `description`".to_owned(),
    ))?;
    let closing = (opening + 1..lines.len()).find(|&at| lines[at].trim_end() == "---");
    let closing = closing.ok_or((
        opening + 1,
        "the front matter has no closing `---`".to_owned(),
    ))?;
    let in_front = |cause: String| (opening + 2, cause);
    let yaml = lines[opening + 1..closing].join("\n");
    if yaml.len() > MAX_FRONT_MATTER_BYTES {
        return Err(in_front(format!(
            "the front matter is over {MAX_FRONT_MATTER_BYTES} bytes"
        )));
    }
    let front: FrontMatter = serde_norway::from_str(&yaml).map_err(|error| {
        let cause = error.to_string();
        let cause = cause.split(" at line ").next().unwrap_or_default();
        (
            opening + 1 + error.location().map_or(1, |place| place.line()),
            format!("bad front matter: {cause}"),
        )
    })?;
    if front.name != name {
        return Err(in_front(format!(
            "the name `{}` must be its folder's, `{name}`",
            front.name
        )));
    }
    let setting = |key: &str| {
        front.metadata.get(key).map(|value| {
            value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned)
        })
    };
    let always = match setting("always")
        .map(|value| value.to_lowercase())
        .as_deref()
    {
        Some("true") => true,
        Some("false") | None => false,
        Some(other) => {
            return Err(in_front(format!(
                "`always` must be \"true\" or \"false\", not `{other}`"
            )));
        }
    };
    let when = setting("when")
        .map(Expr::try_from)
        .transpose()
        .map_err(in_front)?;
    let (procedure, examples) = example::split_body(name, &lines[closing + 1..], closing + 2)?;
    let summary = format!(
        "{name} {} {}",
        front.description,
        setting("keywords").unwrap_or_default()
    );
    Ok((
        Skill {
            name: front.name,
            summary,
            always,
            procedure,
            examples,
        },
        when,
    ))
}
