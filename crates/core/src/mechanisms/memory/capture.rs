use minijinja::Value;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Learn, Learned, Source};
use crate::facts::Context;
use crate::language::Expr;
use crate::mechanisms::{Answer, Behaviour, Mechanism};
use crate::pattern::Pattern;

/// Sets variables from a message, for other rules to use: parts of the task, a tag for its kind, or a
/// candidate answer in a result. A later match overwrites an earlier one.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Capture {
    /// The first user message (default), every user message, or every result of a call that did not fail.
    #[serde(default)]
    from: Source,
    /// Each named group becomes `vars.NAME`. Without a pattern, every message matches.
    pattern: Option<Pattern>,
    /// Further variables to set on a match, each to an expression.
    #[serde(default)]
    set: std::collections::BTreeMap<String, Expr>,
}

impl Mechanism for Capture {
    const NAME: &str = "capture";
    const EXAMPLE: &str = r#"pattern = 'How many files in (?<folder>\S+)'
set = { kind = "'count'" }"#;

    fn build(self) -> Result<Behaviour, String> {
        let has_group = self
            .pattern
            .iter()
            .any(|pattern| pattern.capture_names().flatten().next().is_some());
        if !has_group && self.set.is_empty() {
            return Err("it sets nothing: give `pattern` a named group such as `(?<name>...)`, or add `set`".into());
        }
        Ok(Behaviour::Memory(Box::new(self)))
    }
}

impl Learn for Capture {
    fn learn(&self, context: &Context, source: Source, text: &str) -> Answer<Learned> {
        if source != self.from && (source, self.from) != (Source::Task, Source::User) {
            return Ok(None);
        }
        let mut vars = Vec::new();
        if let Some(pattern) = &self.pattern {
            let Some(found) = pattern.captures(text) else {
                return Ok(None);
            };
            for name in pattern.capture_names().flatten() {
                vars.extend(
                    found
                        .name(name)
                        .map(|part| (name.to_owned(), Value::from(part.as_str()))),
                );
            }
        }
        for (name, expression) in &self.set {
            vars.push((name.clone(), expression.eval(context)?));
        }
        Ok(Some(Learned::Vars(vars)))
    }
}
