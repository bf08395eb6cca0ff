//! Which files are behaviour, and how each is parsed.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tree_sitter::{ParseOptions, ParseState, Parser, Tree};

/// Error recovery can take very long on a file that is not what its name says.
const PARSE_DEADLINE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Language {
    Python,
    Rust,
    TypeScript,
    Tsx,
    JavaScript,
    Go,
    Yaml,
    Toml,
    Prompt,
}

impl Language {
    pub fn of(path: &str) -> Option<Self> {
        let lower = path.to_lowercase();
        Some(match lower.rsplit_once('.')?.1 {
            "py" => Self::Python,
            "rs" => Self::Rust,
            "ts" | "mts" | "cts" => Self::TypeScript,
            "tsx" => Self::Tsx,
            "js" | "mjs" | "cjs" | "jsx" => Self::JavaScript,
            "go" => Self::Go,
            "yaml" | "yml" if !lower.contains("lock.") => Self::Yaml,
            "toml" => Self::Toml,
            "j2" | "jinja" | "jinja2" | "prompt" | "tmpl" | "hbs" | "mustache" => Self::Prompt,
            "md" | "txt"
                if ["prompt", "template", "skill", "instruction", "policy"]
                    .iter()
                    .any(|sign| lower.contains(sign)) =>
            {
                Self::Prompt
            }
            _ => return None,
        })
    }

    pub(super) fn grammar(self) -> Option<tree_sitter::Language> {
        Some(match self {
            Self::Python => tree_sitter_python::LANGUAGE.into(),
            Self::Rust => tree_sitter_rust::LANGUAGE.into(),
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(),
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX.into(),
            Self::JavaScript => tree_sitter_javascript::LANGUAGE.into(),
            Self::Go => tree_sitter_go::LANGUAGE.into(),
            Self::Yaml | Self::Toml | Self::Prompt => return None,
        })
    }

    pub fn is_code(self) -> bool {
        !matches!(self, Self::Yaml | Self::Toml | Self::Prompt)
    }

    /// Whether code in one can use a name that is defined in the other.
    pub(crate) fn links_with(self, other: Self) -> bool {
        let is_script =
            |language| matches!(language, Self::TypeScript | Self::Tsx | Self::JavaScript);
        self == other || (is_script(self) && is_script(other))
    }

    /// The syntax tree, if this language has a grammar and the parse ends in time.
    pub fn parse(self, source: &str) -> Option<Tree> {
        let mut parser = Parser::new();
        let started = Instant::now();
        parser.set_language(&self.grammar()?).ok()?;
        let mut progress = |_: &ParseState| {
            if started.elapsed() < PARSE_DEADLINE {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        };
        let mut read = |offset: usize, _| source.as_bytes().get(offset..).unwrap_or_default();
        parser.parse_with_options(
            &mut read,
            None,
            Some(ParseOptions::new().progress_callback(&mut progress)),
        )
    }
}
