use schemars::JsonSchema;
use serde::Deserialize;

use super::result_id;
use super::{FAILURE, unescaped};
use crate::facts::{Context, Exchange};
use crate::mechanisms::{Answer, Behaviour, Guidance, Mechanism, Progress, Regulate};

/// A shorter quote could be found in any log.
const MIN_QUOTE_BYTES: usize = 6;

/// Has the helper model (`--helper-model`) reduce a long log to quotes. Each must be in the log, and a log that
/// shows a failure must still show one. Its last line always stays. On any doubt, and with no helper, the log goes
/// through as it is.
#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct DelegateReading {
    /// A result of more bytes than this is reduced.
    over: usize,
    /// One of more bytes than this is not, since it would not fit the helper.
    under: usize,
    /// The most quotes. If the helper gives more, those that show a failure are taken first.
    quotes: usize,
}

impl Default for DelegateReading {
    fn default() -> Self {
        Self {
            over: 4000,
            under: 200_000,
            quotes: 12,
        }
    }
}

impl Mechanism for DelegateReading {
    const NAME: &str = "delegate_reading";
    const EXAMPLE: &str = r#"when = "args.command is matching('pytest|cargo (test|build)')""#;

    fn build(self) -> Result<Behaviour, String> {
        Ok(Behaviour::Regulation(Box::new(self)))
    }
}

impl Regulate for DelegateReading {
    fn removes_text(&self) -> bool {
        true
    }

    fn consults(&self) -> bool {
        true
    }

    fn regulate(&self, context: &Context, exchange: &Exchange, _: Progress) -> Answer<Guidance> {
        if exchange.result.len() <= self.over || exchange.result.len() > self.under {
            return Ok(None);
        }
        let log = unescaped(&exchange.result);
        let question = format!(
            "<log>\n{log}\n</log>\n\nCopy the most important lines of this log, at most {}: every error or failure first, \
             then the summary. Copy each exactly, one per line, and write nothing else.",
            self.quotes
        );
        let Some(answer) = context.facts.advice.ask(question) else {
            return Ok(None);
        };
        let is_wrapping =
            |line: &str| matches!(line, "" | "<log>" | "</log>") || line.starts_with("```");
        let mut quotes: Vec<&str> = answer
            .lines()
            .map(str::trim)
            .filter(|line| !is_wrapping(line))
            .collect();
        // Small helpers copy in the log's order, and do not stop.
        quotes.sort_by_cached_key(|quote| !FAILURE.is_match(quote));
        quotes.truncate(self.quotes);
        // A part of a line could turn its meaning round, so the model is shown the whole of each.
        let line_of = |quote: &&str| {
            log.lines()
                .find(|line| quote.len() >= MIN_QUOTE_BYTES && line.contains(quote))
        };
        let Some(mut lines) = quotes.iter().map(line_of).collect::<Option<Vec<&str>>>() else {
            return Ok(None);
        };
        let hides_failure = (exchange.failed() || FAILURE.is_match(&log))
            && !lines.iter().any(|line| FAILURE.is_match(line));
        if lines.is_empty() || hides_failure {
            return Ok(None);
        }
        // A log ends with its summary, or with what to do next.
        lines.extend(log.lines().rfind(|line| !line.trim().is_empty()));
        lines.sort_by_key(|line| line.as_ptr());
        lines.dedup();
        let id = result_id(context.facts.exchanges.len() - 1);
        let status = if exchange.failed() {
            " The call failed."
        } else {
            ""
        };
        let text = format!(
            "[Exact lines from {} bytes of output.{status} For the rest, recall id {id}.]\n{}",
            log.len(),
            lines.join("\n")
        );
        Ok((text.len() < exchange.result.len() / 2).then_some(Guidance::Reshape(text)))
    }
}
