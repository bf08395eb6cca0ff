use schemars::JsonSchema;
use serde::Deserialize;

use super::{Phase, Realize, Verdict, with_argument};
use crate::Call;
use crate::facts::Context;
use crate::language::Expr;
use crate::mechanisms::{Answer, Behaviour, Mechanism};

/// Quotes known names, such as columns or files, where an argument holds them bare, and corrects their spelling
/// where it differs only in case, spaces and underscores. Text in single quotes is data and is left alone.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct QuoteNames {
    /// The argument's name.
    argument: String,
    /// The list of known names.
    names: Expr,
    /// The mark that goes on both sides of a name.
    quote: char,
}

impl Mechanism for QuoteNames {
    const NAME: &str = "quote_names";
    const EXAMPLE: &str = r#"argument = "query"
names = "vars.columns | split(',')"
quote = '"'"#;

    fn build(self) -> Result<Behaviour, String> {
        Ok(Behaviour::Realization(Box::new(self)))
    }
}

impl Realize for QuoteNames {
    fn phase(&self) -> Phase {
        Phase::Rewrite
    }

    fn judge_call(&self, context: &Context, call: &Call) -> Answer<Verdict<Call>> {
        let Some(text) = call
            .argument(&self.argument)
            .and_then(|value| value.as_str())
        else {
            return Ok(None);
        };
        let names = self.names.strings(context)?;
        let names: Vec<&str> = names
            .iter()
            .map(|name| name.trim())
            .filter(|name| !name.is_empty() && !name.contains(self.quote))
            .collect();
        Ok(with_argument(
            call,
            &self.argument,
            self.quote_all(text, &names).into(),
        ))
    }
}

impl QuoteNames {
    fn quote_all(&self, text: &str, names: &[&str]) -> String {
        let mut quoted = String::with_capacity(text.len());
        let mut rest = text;
        while let Some(first) = rest.chars().next() {
            let (length, name) = if matches!(first, '\'' | '"' | '`') || first == self.quote {
                let inside = rest[first.len_utf8()..]
                    .split(first)
                    .next()
                    .unwrap_or_default();
                let length = (inside.len() + 2 * first.len_utf8()).min(rest.len());
                let whole = |name: &&str| spelled_at(inside, name) == Some(inside.len());
                let fits: Vec<&str> = names.iter().copied().filter(whole).collect();
                (
                    length,
                    (first == self.quote && fits.len() == 1).then(|| fits[0]),
                )
            } else {
                match bare_name(rest, names) {
                    Some((length, name)) => (length, Some(name)),
                    None => (
                        rest.find(|letter| !is_word(letter))
                            .unwrap_or(rest.len())
                            .max(first.len_utf8()),
                        None,
                    ),
                }
            };
            match name {
                Some(name) => quoted.push_str(&format!("{0}{name}{0}", self.quote)),
                None => quoted.push_str(&rest[..length]),
            }
            rest = &rest[length..];
        }
        quoted
    }
}

fn is_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// The longest name that `text` starts with, and the bytes that spell it.
fn bare_name<'n>(text: &str, names: &[&'n str]) -> Option<(usize, &'n str)> {
    let candidates = names.iter().filter_map(|name| {
        let length = spelled_at(text, name)?;
        let exact = &text[..length] == *name;
        let next = text[length..].chars().next();
        // A number is a value, and a lone word in another case, or before a bracket, is the language's own.
        let one_word = name.chars().all(is_word);
        let ambiguous = name.parse::<f64>().is_ok() || (one_word && (!exact || next == Some('(')));
        (!ambiguous && !next.is_some_and(is_word)).then_some((length, exact, *name))
    });
    candidates
        .max_by_key(|&(length, exact, _)| (length, exact))
        .map(|(length, _, name)| (length, name))
}

/// How many bytes at the start of `text` spell `name`, whatever their case, spaces and underscores.
fn spelled_at(text: &str, name: &str) -> Option<usize> {
    let is_gap = |letter: char| letter.is_whitespace() || letter == '_';
    let mut rest = text;
    for wanted in name.chars() {
        if is_gap(wanted) {
            rest = rest.trim_start_matches(is_gap);
        } else {
            rest =
                rest.strip_prefix(|letter: char| letter.to_lowercase().eq(wanted.to_lowercase()))?;
        }
    }
    Some(text.len() - rest.len()).filter(|length| *length > 0)
}
