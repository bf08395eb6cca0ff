//! What must be true before an edge is taken.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Position, Runbook};
use crate::facts::Context;
use crate::language::{EvalError, Expr, Template};
use crate::verify::{self, Verdict};
use crate::{Call, shorten};

/// How many of the latest calls a reviewer reads, and how much of each result.
const REVIEWED_CALLS: usize = 12;
const REVIEWED_CHARS: usize = 600;

/// Where a check is in its runbook.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CheckId {
    pub state: usize,
    pub edge: usize,
    pub place: usize,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub(crate) struct Check {
    require: Option<Expr>,
    seen: Option<Expr>,
    pub command: Option<String>,
    pub tests: Option<TestCommand>,
    checklist: Option<Vec<String>>,
    pub review: Option<String>,
    message: Option<Template>,
}

/// `true` for the command that the conversation shows, or the command itself.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "`tests` is `true` or a command")]
#[schemars(inline)]
pub(crate) enum TestCommand {
    Found(bool),
    Given(String),
}

impl TestCommand {
    pub fn given(&self) -> Option<&str> {
        match self {
            Self::Found(_) => None,
            Self::Given(command) => Some(command),
        }
    }

    pub(super) fn is_usable(&self) -> bool {
        match self {
            Self::Found(is_on) => *is_on,
            Self::Given(command) => verify::is_checkable(command),
        }
    }
}

pub(crate) enum Finding {
    Passed,
    Failed(String),
    /// The agent has something to do first, which the call would do for it.
    Open(String, Option<Call>),
    /// Like `Open`, but it counts as a failure, so that asking comes to an end.
    Missing(String, Option<Call>),
}

impl Check {
    pub(super) fn kinds(&self) -> usize {
        let given = [
            self.require.is_some(),
            self.seen.is_some(),
            self.command.is_some(),
            self.tests.is_some(),
            self.checklist.is_some(),
            self.review.is_some(),
        ];
        given.into_iter().filter(|given| *given).count()
    }

    /// What the newest result shows for this check, if anything.
    pub fn observe(
        &self,
        runbook: &Runbook,
        context: &Context,
    ) -> Result<Option<Result<(), String>>, EvalError> {
        if let Some(seen) = &self.seen {
            return Ok(seen.holds(context)?.then_some(Ok(())));
        }
        let (Some(command), Some(exchange)) = (&self.command, context.facts.newest()) else {
            return Ok(None);
        };
        // Only the very command counts: `echo make test` and `make test || true` prove nothing.
        let ran = runbook
            .shell
            .find(context.facts)
            .is_some_and(|(tool, argument)| {
                exchange.call.name == tool
                    && exchange
                        .call
                        .argument(argument)
                        .and_then(|line| line.as_str())
                        .map(str::trim)
                        == Some(command.trim())
            });
        Ok(ran.then(|| {
            if exchange.failed() {
                Err(format!("`{command}` failed."))
            } else {
                Ok(())
            }
        }))
    }

    pub fn judge(
        &self,
        id: CheckId,
        runbook: &Runbook,
        position: &mut Position,
        context: &Context,
    ) -> Result<Finding, EvalError> {
        let finding = match (position.evidence.get(&id), self) {
            (
                _,
                Self {
                    require: Some(require),
                    ..
                },
            ) if require.holds(context)? => Finding::Passed,
            (
                _,
                Self {
                    require: Some(require),
                    ..
                },
            ) => Finding::Failed(format!("It must hold that {}.", require.source())),
            (
                _,
                Self {
                    tests: Some(tests), ..
                },
            ) => match verify::verdict(context.facts, tests.given()) {
                Verdict::Passed => Finding::Passed,
                Verdict::Failed(reason) => Finding::Failed(reason),
                Verdict::Unknown(reason) => Finding::Missing(
                    reason,
                    tests
                        .given()
                        .and_then(|command| runbook.shell.call(context.facts, command, "")),
                ),
            },
            (Some(Ok(())), _) => Finding::Passed,
            (Some(Err(reason)), _) => Finding::Failed(reason.clone()),
            (
                None,
                Self {
                    command: Some(command),
                    ..
                },
            ) => Finding::Open(
                format!("`{command}` must run, exactly so, and pass."),
                runbook.shell.call(context.facts, command, ""),
            ),
            (
                None,
                Self {
                    checklist: Some(items),
                    ..
                },
            ) => {
                position.evidence.insert(id, Ok(()));
                Finding::Open(
                    format!(
                        "Confirm each of these, or put it right:\n- {}",
                        items.join("\n- ")
                    ),
                    None,
                )
            }
            (
                None,
                Self {
                    review: Some(question),
                    ..
                },
            ) => review(question, context),
            (None, _) => {
                Finding::Failed("A required step has not succeeded since your last edit.".into())
            }
        };
        Ok(match (finding, &self.message) {
            (Finding::Failed(detail), Some(message)) => {
                Finding::Failed(message.render(&Context {
                    detail: Some(&detail),
                    ..*context
                })?)
            }
            (finding, _) => finding,
        })
    }
}

fn review(question: &str, context: &Context) -> Finding {
    let facts = context.facts;
    let latest = &facts.exchanges[facts.exchanges.len().saturating_sub(REVIEWED_CALLS)..];
    let step = |exchange: &std::sync::Arc<crate::facts::Exchange>| {
        format!(
            "{}\n-> {}\n",
            shorten(&exchange.call.to_string(), REVIEWED_CHARS),
            shorten(&exchange.result, REVIEWED_CHARS)
        )
    };
    let task = facts.user_turns.last().map_or("", |task| task);
    let steps = latest.iter().map(step).collect::<String>();
    let closing = context.reply.map_or("", |reply| &reply.text);
    let question = format!(
        "<task>\n{task}\n</task>\n<steps>\n{steps}{closing}\n</steps>\n\n{question}\nAnswer PASS, or FAIL and the reason."
    );
    match facts.advice.ask(question).map(str::trim) {
        Some(answer)
            if answer
                .to_uppercase()
                .trim_start_matches('*')
                .starts_with("PASS") =>
        {
            Finding::Passed
        }
        Some(answer) => Finding::Failed(format!(
            "A review objects: {}",
            shorten(answer, REVIEWED_CHARS)
        )),
        None => Finding::Failed("The work needs a review, and no helper model gave one.".into()),
    }
}
