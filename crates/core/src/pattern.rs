//! Regular expressions and globs, as harnesses and shipped tables write them.

use std::sync::OnceLock;

use regex::{Regex, RegexBuilder, RegexSet};
use schemars::JsonSchema;
use serde::Deserialize;

/// A Unicode class such as `\w` takes about 50 kB each time that it may repeat, so `\w{1,255}` needs 13 MB.
const MAX_COMPILED_BYTES: usize = 32 << 20;

/// A regular expression. Matching takes linear time, whatever the text.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Pattern(Regex);

crate::schema::string_schema!(Pattern, "regex");

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        // The strings of TOML and of expressions read `\b` as a backspace, which is never what a pattern means by it.
        let source = source.replace('\u{8}', r"\b");
        RegexBuilder::new(&source).size_limit(MAX_COMPILED_BYTES).build().map(Self).map_err(|error| {
            if matches!(error, regex::Error::CompiledTooBig(_)) {
                return format!(
                    "the regular expression `{source}` repeats too much; write `+` for a large count, or `(?-u:\\w)` for ASCII"
                );
            }
            let error = error.to_string();
            let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            format!("bad regular expression `{source}`: {cause}")
        })
    }
}

impl std::ops::Deref for Pattern {
    type Target = Regex;

    fn deref(&self) -> &Regex {
        &self.0
    }
}

impl Pattern {
    /// Each match's first group, or the whole match if the pattern has no group.
    pub(crate) fn extract<'t>(&self, text: &'t str) -> impl Iterator<Item = &'t str> {
        self.captures_iter(text)
            .filter_map(|found| found.get(1).or(found.get(0)))
            .map(|part| part.as_str())
    }
}

/// Names in which `*` stands for any text.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "Vec<String>")]
#[schemars(inline, description = "")]
pub(crate) struct Globs(#[schemars(with = "Vec<String>")] RegexSet);

impl TryFrom<Vec<String>> for Globs {
    type Error = regex::Error;

    fn try_from(globs: Vec<String>) -> Result<Self, regex::Error> {
        let as_regex =
            |glob: &String| format!("(?i)^{}$", regex::escape(glob).replace(r"\*", ".*"));
        RegexSet::new(globs.iter().map(as_regex)).map(Self)
    }
}

impl Globs {
    pub(crate) fn matches(&self, name: &str) -> bool {
        self.0.is_match(name)
    }
}

/// A shipped regular expression. It is compiled when first used, since a process needs few of them.
#[derive(Deserialize)]
#[serde(from = "String")]
pub(crate) struct LazyPattern {
    source: String,
    compiled: OnceLock<Regex>,
}

impl From<String> for LazyPattern {
    fn from(source: String) -> Self {
        Self {
            source,
            compiled: OnceLock::new(),
        }
    }
}

impl std::ops::Deref for LazyPattern {
    type Target = Regex;

    fn deref(&self) -> &Regex {
        self.compiled
            .get_or_init(|| Regex::new(&self.source).expect("a shipped pattern compiles"))
    }
}
